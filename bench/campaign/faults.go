//go:build linux

package main

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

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

// fault is given a machine that belongs to the cluster, and returns what ends it.
type fault struct {
	name   string
	strike func(n *nemesis, m *machine) healer
}

var processFaults = []fault{
	{"kill", func(_ *nemesis, m *machine) healer { m.stop(syscall.SIGKILL); return m.start }},
	{"terminate", func(_ *nemesis, m *machine) healer { m.signal(syscall.SIGTERM); return m.restart }},
	{"kill all", func(n *nemesis, _ *machine) healer { return n.stopAll(syscall.SIGKILL) }},
	{"terminate all", func(n *nemesis, _ *machine) healer { return n.stopAll(syscall.SIGTERM) }},
	{"freeze", (*nemesis).freeze},
	{"wipe a folder", (*nemesis).wipe},
	{"flip bits", (*nemesis).flip},
}

var isolatedFaults = []fault{
	{"cut off", func(n *nemesis, m *machine) healer {
		return n.network.strike(linkFault{from: m.alone(), to: everyone, loss: 1}, linkFault{from: everyone, to: m.alone(), loss: 1})
	}},
	{"deafen", func(n *nemesis, m *machine) healer {
		return n.network.strike(linkFault{from: everyone, to: m.alone(), loss: 1})
	}},
	{"cut one link, one way", func(n *nemesis, m *machine) healer {
		return n.network.strike(linkFault{from: m.alone(), to: n.pick(m).alone(), loss: 1})
	}},
	{"lose and delay packets", func(n *nemesis, _ *machine) healer {
		return n.network.strike(linkFault{from: everyone, to: everyone, loss: 0.05, delay: 20 * time.Millisecond})
	}},
	{"fill a disk", func(n *nemesis, m *machine) healer { return n.fill(m) }},
	{"fill all disks", func(n *nemesis, _ *machine) healer { return n.fill(n.members()...) }},
}

var everyone = []int{0, 1, 2, 3, 4, clients}

func (m *machine) alone() []int { return []int{m.index} }

func (n *nemesis) members() []*machine {
	return slices.DeleteFunc(slices.Clone(n.machines[:]), func(m *machine) bool { return !m.wanted || slices.Contains(n.draining, m) })
}

// pick returns any member but one, which may be nil.
func (n *nemesis) pick(but *machine) *machine {
	members := slices.DeleteFunc(n.members(), func(m *machine) bool { return m == but })
	return members[n.random.IntN(len(members))]
}

// possible lists the faults that can strike now. Drains leave three members, so that each blob has a copy off the flaky machine.
func (n *nemesis) possible() []fault {
	faults := slices.Clone(processFaults)
	if n.isolated {
		faults = append(faults, isolatedFaults...)
	}
	if !n.machines[machines-1].wanted {
		faults = append(faults, fault{"join", (*nemesis).join})
	}
	if len(n.members()) > founders {
		faults = append(faults, fault{"drain", (*nemesis).retire}, fault{"drain", (*nemesis).retire})
	}
	return faults
}

const timeFormat = "15:04:05.000"

// rage strikes one fault after another, each at a moment of the workload, leaves some to overlap the next, and ends them all.
func (n *nemesis) rage(ctx context.Context, w *workload, t *tally, logf func(string, ...any)) (err error) {
	upTo := func(most time.Duration) time.Duration { return time.Duration(n.random.Int64N(int64(most))) }
	overlapping := healed
	for range n.faults {
		faults := n.possible()
		f, m, at := faults[n.random.IntN(len(faults))], n.pick(nil), moments[n.random.IntN(len(moments))]
		if !at.reach(ctx, w, upTo(n.callTime()), n.random.Int()) {
			at.name = missed
		}
		logf("%s %s (machine %d) during: %s", time.Now().Format(timeFormat), f.name, m.index, at.name)
		heal := f.strike(n, m)
		t.strike(f.name, at.name, 1)
		time.Sleep(upTo(3 * time.Second))
		if err, overlapping = errors.Join(err, overlapping()), healed; n.random.IntN(3) == 0 {
			overlapping = heal
		} else {
			err = errors.Join(err, heal())
		}
	}
	return errors.Join(err, overlapping(), n.startWanted())
}

// callTime is about what an upload or a checkpoint takes.
func (n *nemesis) callTime() time.Duration {
	if n.isolated {
		return 20 * latency
	}
	return 10 * time.Millisecond
}

func (n *nemesis) stopAll(signal syscall.Signal) healer {
	for _, m := range n.machines {
		m.signal(signal)
	}
	return func() (err error) {
		for _, m := range n.machines {
			err = errors.Join(err, m.restart())
		}
		return err
	}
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
	for _, path := range n.flaky.blobs() {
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

func (n *nemesis) join(*machine) healer {
	spare := n.machines[slices.IndexFunc(n.machines[:], func(m *machine) bool { return !m.wanted })]
	spare.wanted = true
	err := spare.start()
	return func() error { return err }
}

func (n *nemesis) retire(*machine) healer {
	m := n.pick(n.flaky)
	n.draining = append(n.draining, m)
	n.drain(m.address)
	return healed
}

func (n *nemesis) fill(full ...*machine) healer {
	var ballast []string
	var err error
	for _, m := range full {
		var disk unix.Statfs_t
		file, createErr := os.CreateTemp(m.disk(), "ballast")
		if err = errors.Join(err, createErr, unix.Statfs(m.disk(), &disk)); createErr != nil {
			continue
		}
		// The node may be writing too, so the last blocks are taken one by one.
		_ = unix.Fallocate(int(file.Fd()), 0, 0, int64(disk.Bavail)*disk.Bsize-1<<18)
		_, writeErr := file.Seek(0, io.SeekEnd)
		for block := make([]byte, disk.Bsize); writeErr == nil; {
			_, writeErr = file.Write(block)
		}
		ballast, err = append(ballast, file.Name()), errors.Join(err, file.Close())
	}
	return func() error {
		for _, path := range ballast {
			err = errors.Join(err, os.Remove(path))
		}
		for _, m := range full {
			err = errors.Join(err, m.start())
		}
		return err
	}
}
