//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/cluster"
	"github.com/lent-inference/lent/transport"
)

// The first machines found the cluster, and the others may join it.
const (
	founders = 3
	machines = 5
	diskSize = "24m"
)

// fleet is the machines of a run. One goroutine uses it.
type fleet struct {
	settings
	machines [machines]*machine
	// network is nil unless the run is isolated.
	network *network
	claims  []io.Closer
}

// machine is a disk and an address, and the node that may be running there.
type machine struct {
	fleet   *fleet
	index   int
	address lent.Address
	// wanted tells that it belongs to the cluster, whether it runs or not.
	wanted  bool
	process *os.Process
	exited  chan struct{}
	// ending tells that the process has been told to end.
	ending bool
}

func newFleet(s settings) (f *fleet, err error) {
	f = &fleet{settings: s}
	if s.isolated {
		if f.network, err = newNetwork(s.seed); err != nil {
			return nil, err
		}
	}
	for i := range f.machines {
		m := &machine{fleet: f, index: i, address: lent.Address(host(i) + ":4710"), wanted: i < f.firstMembers()}
		f.machines[i], err = m, errors.Join(err, os.Mkdir(m.disk(), 0o700))
		if s.isolated {
			err = errors.Join(err, unix.Mount("lent", m.disk(), "tmpfs", 0, "size="+diskSize))
			continue
		}
		address, claim, reserveErr := transport.ReserveLoopback()
		if reserveErr != nil {
			return nil, reserveErr
		}
		m.address, f.claims = address, append(f.claims, claim)
	}
	return f, errors.Join(err, cluster.Init(f.dir))
}

// firstMembers counts the nodes that are there before any fault.
func (f *fleet) firstMembers() int { return founders + int(f.seed%2) }

func (f *fleet) addresses(count int) (addresses []string) {
	for _, m := range f.machines[:count] {
		addresses = append(addresses, string(m.address))
	}
	return addresses
}

// startWanted starts each node that should be running and is not, such as one that died of a full disk.
func (f *fleet) startWanted() (err error) {
	for _, m := range f.machines {
		err = errors.Join(err, m.start())
	}
	return err
}

func (f *fleet) close() {
	for _, m := range f.machines {
		m.stop(syscall.SIGKILL)
	}
	for _, claim := range f.claims {
		_ = claim.Close()
	}
}

func (m *machine) disk() string { return filepath.Join(m.fleet.dir, fmt.Sprint("disk", m.index)) }

func (m *machine) data() string { return filepath.Join(m.disk(), "data") }

func (m *machine) log() string { return filepath.Join(m.fleet.dir, fmt.Sprint("log", m.index)) }

func (m *machine) blobs() []string {
	paths, _ := filepath.Glob(filepath.Join(m.data(), "blobs", "*", "*"))
	return paths
}

func (m *machine) running() bool {
	select {
	case <-m.exited:
		return false
	default:
		return m.process != nil
	}
}

func (m *machine) start() error {
	if m.running() || !m.wanted {
		return nil
	}
	f := m.fleet
	args := []string{
		f.node, "--data", m.data(), "--listen", string(m.address), "--credentials", cluster.CredentialsFile(f.dir, transport.Node),
		"--threads", "1", "--checkpoint-every", "700ms", "--peers", strings.Join(f.addresses(founders), ","),
	}
	if m.index >= founders {
		args[len(args)-2], args[len(args)-1] = "--join", strings.Join(f.addresses(machines), ",")
	}
	if f.isolated {
		args = append([]string{"ip", "netns", "exec", namespace(m.index)}, args...)
	}
	log, err := os.OpenFile(m.log(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = []string{}, log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := errors.Join(cmd.Start(), log.Close()); err != nil {
		return err
	}
	exited := make(chan struct{})
	m.process, m.exited, m.ending = cmd.Process, exited, false
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	return nil
}

// signal does nothing to a node that has exited.
func (m *machine) signal(signal syscall.Signal) {
	if m.running() {
		_ = m.process.Signal(signal)
		m.ending = m.ending || signal == syscall.SIGTERM || signal == syscall.SIGKILL
	}
}

func (m *machine) stop(signal syscall.Signal) {
	if m.running() {
		m.signal(signal)
		m.signal(syscall.SIGCONT)
		<-m.exited
	}
}

// restart gives a node that was told to end a few seconds, as a supervisor would, and starts it again.
func (m *machine) restart() error {
	if m.ending {
		m.signal(syscall.SIGCONT)
		select {
		case <-m.exited:
		case <-time.After(5 * time.Second):
			m.stop(syscall.SIGKILL)
		}
	}
	return m.start()
}
