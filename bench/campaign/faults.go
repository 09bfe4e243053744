//go:build linux

package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/lent-inference/lent"
)

// healer ends a fault.
type healer = func() error

func healed() error { return nil }

// nemesis strikes a fleet.
type nemesis struct {
	*fleet
	random *rand.Rand
	// flaky is the one machine that loses or spoils what it has stored. A cluster of three is built to outlive one such.
	flaky *machine
	// draining lists the machines whose drain was asked for, and drain asks.
	draining []*machine
	drain    func(lent.Address)
}

// fault returns what ends it. It is given a machine that belongs to the cluster.
type fault struct {
	name   string
	strike func(n *nemesis, m *machine) healer
}

var processFaults = []fault{
	{"kill", func(_ *nemesis, m *machine) healer { m.stop(syscall.SIGKILL); return m.start }},
	{"terminate", func(_ *nemesis, m *machine) healer { m.stop(syscall.SIGTERM); return m.start }},
	{"kill all", (*nemesis).killAll},
	{"freeze", (*nemesis).freeze},
	{"wipe the flaky machine", (*nemesis).wipe},
	{"flip bits on the flaky machine", (*nemesis).flip},
	{"join or drain", (*nemesis).joinOrDrain},
	{"join or drain", (*nemesis).joinOrDrain},
}

var isolatedFaults = []fault{
	{"cut off", func(n *nemesis, m *machine) healer {
		return n.network.strike(linkFault{from: m.alone(), to: everyone, loss: 1}, linkFault{from: everyone, to: m.alone(), loss: 1})
	}},
	{"deafen", func(n *nemesis, m *machine) healer {
		return n.network.strike(linkFault{from: everyone, to: m.alone(), loss: 1})
	}},
	{"cut one link, one way", func(n *nemesis, m *machine) healer {
		return n.network.strike(linkFault{from: m.alone(), to: n.pick().alone(), loss: 1})
	}},
	{"lose and delay packets", func(n *nemesis, _ *machine) healer {
		return n.network.strike(linkFault{from: everyone, to: everyone, loss: 0.05, delay: 20 * time.Millisecond})
	}},
	{"fill the disk", (*nemesis).fill},
}

var everyone = []int{0, 1, 2, 3, 4, clients}

func (m *machine) alone() []int { return []int{m.index} }

func (n *nemesis) members() []*machine {
	return slices.DeleteFunc(slices.Clone(n.machines[:]), func(m *machine) bool { return !m.wanted || slices.Contains(n.draining, m) })
}

func (n *nemesis) pick() *machine {
	members := n.members()
	return members[n.random.IntN(len(members))]
}

// rage strikes one fault after another, leaves some to overlap the next, and ends them all.
func (n *nemesis) rage(logf func(string, ...any)) (err error) {
	faults := processFaults
	if n.isolated {
		faults = slices.Concat(faults, isolatedFaults)
	}
	pause := func(most time.Duration) { time.Sleep(time.Duration(n.random.Int64N(int64(most)))) }
	overlapping := healed
	for range n.faults {
		pause(time.Second)
		f, m := faults[n.random.IntN(len(faults))], n.pick()
		logf("%s %s (machine %d)", time.Now().Format("15:04:05.000"), f.name, m.index)
		heal := f.strike(n, m)
		pause(3 * time.Second)
		if err, overlapping = errors.Join(err, overlapping()), healed; n.random.IntN(3) == 0 {
			overlapping = heal
		} else {
			err = errors.Join(err, heal())
		}
	}
	return errors.Join(err, overlapping(), n.startWanted())
}

func (n *nemesis) killAll(*machine) healer {
	for _, m := range n.machines {
		m.stop(syscall.SIGKILL)
	}
	return n.startWanted
}

func (*nemesis) freeze(m *machine) healer {
	m.signal(syscall.SIGSTOP)
	return func() error { m.signal(syscall.SIGCONT); return nil }
}

func (n *nemesis) wipe(*machine) healer {
	n.flaky.stop(syscall.SIGKILL)
	err := os.RemoveAll(n.flaky.data())
	return func() error { return errors.Join(err, n.flaky.start()) }
}

// flip spoils a third of the blobs. It draws from a generator of its own, since their number differs from run to run.
func (n *nemesis) flip(*machine) healer {
	random := rand.New(rand.NewPCG(n.random.Uint64(), 0))
	paths, _ := filepath.Glob(filepath.Join(n.flaky.data(), "blobs", "*", "*"))
	for _, path := range paths {
		// A blob may be collected at any moment.
		if file, err := os.OpenFile(path, os.O_RDWR, 0); err == nil {
			if info, err := file.Stat(); err == nil && info.Size() > 0 && random.IntN(3) == 0 {
				at, one := random.Int64N(info.Size()), []byte{0}
				_, _ = file.ReadAt(one, at)
				_, _ = file.WriteAt([]byte{one[0] ^ 1<<random.IntN(8)}, at)
			}
			_ = file.Close()
		}
	}
	return healed
}

// joinOrDrain keeps three members or more, so that each blob has a copy off the flaky machine.
func (n *nemesis) joinOrDrain(m *machine) healer {
	if len(n.members()) > founders && m != n.flaky {
		n.draining = append(n.draining, m)
		n.drain(m.address)
		return healed
	}
	for _, spare := range n.machines {
		if !spare.wanted {
			spare.wanted = true
			err := spare.start()
			return func() error { return err }
		}
	}
	return healed
}

func (*nemesis) fill(m *machine) healer {
	path := filepath.Join(m.disk(), fmt.Sprint("ballast", time.Now().UnixNano()))
	file, err := os.Create(path)
	if err != nil {
		return healed
	}
	for block := make([]byte, 1<<16); err == nil; {
		_, err = file.Write(block)
	}
	return func() error { return errors.Join(file.Close(), os.Remove(path), m.start()) }
}
