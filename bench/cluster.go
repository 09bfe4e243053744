package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/cluster"
	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/transport"
)

const (
	largeGrid = "grid --width 2000 --height 2000"
	// clusterSweeps take a few seconds on that grid.
	clusterSweeps = 300
)

// nodes is a cluster of lent-node processes on loopback, with one thread each.
type nodes struct {
	*bench
	*lent.Client
	ctx       context.Context
	dir       string
	addresses []string
	processes []*exec.Cmd
	claims    []io.Closer
}

// onNodes returns a contender that is measured on a new cluster. Its memory is that of the client and all nodes.
func (b *bench) onNodes(count int, measure func(*nodes) (measurement, error)) contender {
	return contender{"lent", func() (m measurement, err error) {
		ctx, release := context.WithTimeout(context.Background(), b.timeout)
		defer release()
		n := &nodes{bench: b, ctx: ctx}
		if err = n.start(count); err == nil {
			m, err = measure(n)
		}
		m.bytes += n.stop()
		return m, errors.Join(err, os.RemoveAll(n.dir))
	}}
}

func (n *nodes) start(count int) (err error) {
	program := filepath.Join(filepath.Dir(n.lent), "lent-node")
	if n.dir, err = os.MkdirTemp(n.work, "cluster-"); err != nil {
		return err
	}
	if err := cluster.Init(n.dir); err != nil {
		return err
	}
	for range count {
		address, claim, err := transport.ReserveLoopback()
		if err != nil {
			return err
		}
		n.addresses, n.claims = append(n.addresses, string(address)), append(n.claims, claim)
	}
	for i, address := range n.addresses {
		cmd := exec.Command(program, "--data", filepath.Join(n.dir, fmt.Sprint(i)), "--listen", address, "--threads", "1",
			"--peers", strings.Join(n.addresses, ","), "--credentials", cluster.CredentialsFile(n.dir, transport.Node))
		if err := cmd.Start(); err != nil {
			return err
		}
		n.processes = append(n.processes, cmd)
	}
	for n.Client == nil && transport.Sleep(n.ctx, 100*time.Millisecond) == nil {
		n.Client, err = lent.Dial(cluster.CredentialsFile(n.dir, transport.Client), cluster.Addresses(n.addresses)...)
	}
	if err == nil {
		_, err = n.Nodes(n.ctx)
	}
	return err
}

// stop returns the peak memory of all nodes together.
func (n *nodes) stop() (bytes float64) {
	if n.Client != nil {
		n.Close()
	}
	for _, cmd := range n.processes {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		bytes += peakBytes(cmd.ProcessState)
	}
	for _, claim := range n.claims {
		_ = claim.Close()
	}
	return bytes
}

func (n *nodes) submit(args ...string) (finished, error) { return n.control("submit", args...) }

// control runs a command of lent-ctl on the cluster.
func (n *nodes) control(command string, args ...string) (finished, error) {
	return n.execute(nil, slices.Concat([]string{
		n.lent, command, "--server", strings.Join(n.addresses, ","), "--credentials", cluster.CredentialsFile(n.dir, transport.Client),
	}, args)...)
}

// solve takes the best of several jobs. One that stops at its limit of sweeps counts.
func (n *nodes) solve(runs int, args []string, read func(ran) measurement) (measurement, error) {
	return summarised(runs, func() (finished, error) {
		return n.submit(append(slices.Clip(args), "--wait", "--json")...)
	}, func(r ran) (measurement, error) { return read(r), nil })
}

// await polls the job that has the name "timed".
func (n *nodes) await(condition func(lent.JobStatus) bool) (lent.JobStatus, error) {
	for {
		status, err := n.Status(n.ctx, "timed")
		if err != nil || condition(status) {
			return status, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// launch submits a job and returns once it sweeps.
func (n *nodes) launch(args []string) error {
	_, err := n.submit(append(slices.Clip(args), "--name", "timed")...)
	if err == nil {
		_, err = n.await(func(s lent.JobStatus) bool { return s.Sweeps > 0 })
	}
	return err
}

// recovery is the time from kill -9 until the job runs again from a checkpoint.
func (n *nodes) recovery(grid string, leader bool) (measurement, error) {
	if err := n.launch(sweeping(grid, 1000*clusterSweeps)); err != nil {
		return measurement{}, err
	}
	before, saveErr := n.Checkpoint(n.ctx, "timed")
	members, err := n.Nodes(n.ctx)
	if err = errors.Join(saveErr, err); err != nil {
		return measurement{}, err
	}
	victim := members[slices.IndexFunc(members, func(m cluster.NodeStatus) bool { return m.Leader == leader })]
	began := time.Now()
	if err = n.processes[slices.Index(n.addresses, string(victim.Address))].Process.Kill(); err == nil {
		_, err = n.await(func(s lent.JobStatus) bool { return s.Epoch > before.Epoch && s.State == state.Running })
	}
	return measurement{value: time.Since(began).Seconds()}, err
}

// checkpointCost compares the rate of sweeps while checkpoints are taken back to back with the rate before and after.
func (n *nodes) checkpointCost(grid string) (measurement, error) {
	const checkpoints, calm = 8, 3 * time.Second
	err := n.launch(sweeping(grid, 1000*clusterSweeps))
	span := func(during func()) (sweeps, seconds float64) {
		from, fromErr := n.Status(n.ctx, "timed")
		during()
		time.Sleep(calm)
		to, toErr := n.Status(n.ctx, "timed")
		err = errors.Join(err, fromErr, toErr)
		return float64(to.Sweeps - from.Sweeps), to.Seconds - from.Seconds
	}
	time.Sleep(time.Second)
	sweepsBefore, secondsBefore := span(func() {})
	sweeps, took := span(func() {
		for range checkpoints {
			_, failure := n.Checkpoint(n.ctx, "timed")
			err = errors.Join(err, failure)
		}
	})
	sweepsAfter, secondsAfter := span(func() {})
	each := (took - sweeps*(secondsBefore+secondsAfter)/(sweepsBefore+sweepsAfter)) / checkpoints
	return measurement{value: each, remark: fmt.Sprintf("%.1f%% of 30 s", 100*each/30)}, err
}

func rounds(r ran) measurement {
	return measurement{value: r.Seconds.Solve, remark: "whole process " + seconds(r.seconds)}
}

// besideRun gives a cluster's measurement, and then those of run with two threads and with one.
func (b *bench) besideRun(count, runs int, args []string, read func(ran) measurement) []contender {
	contenders := []contender{b.onNodes(count, func(n *nodes) (measurement, error) { return n.solve(runs, args, read) })}
	for _, threads := range []string{"2", "1"} {
		contenders = append(contenders, contender{"run --threads " + threads, func() (measurement, error) {
			return b.runLent(runs, append(slices.Clip(args), "--threads", threads), func(r ran) (measurement, error) { return read(r), nil })
		}})
	}
	return contenders
}

func clusterRows(b *bench) ([]row, error) {
	onGrid := func(name string, contenders func(grid string) []contender) row {
		return row{name: name, unit: seconds, prepare: func() ([]contender, error) {
			grid, err := b.field(largeGrid)
			return contenders(grid), err
		}}
	}
	recovery := func(leader bool) func(string) []contender {
		return func(grid string) []contender {
			return []contender{b.onNodes(3, func(n *nodes) (measurement, error) { return n.recovery(grid, leader) })}
		}
	}
	return []row{
		{name: "submit --wait of asia.bif on three nodes, whole process", unit: seconds, prepare: func() ([]contender, error) {
			asia := filepath.Join(b.shared, "data", "discrete", "bif", "asia.bif")
			return b.besideRun(3, 5*b.runs, []string{asia}, func(r ran) measurement { return measurement{value: r.seconds} }), nil
		}},
		onGrid(fmt.Sprintf("%d sweeps of a 2000x2000 grid on two nodes", clusterSweeps), func(grid string) []contender {
			return b.besideRun(2, b.runs, sweeping(grid, clusterSweeps), rounds)
		}),
		{name: "elimination of a 1000x1000 lattice on two nodes", unit: seconds, prepare: func() ([]contender, error) {
			prefix, err := b.generated("1000x1000", "make_gmrf.py", "1000x1000", output)
			return b.besideRun(2, b.runs, []string{prefix + ".precision.mtx", "--data", "rhs=" + prefix + ".rhs.mtx"}, rounds), err
		}},
		onGrid("a checkpoint of that grid on three nodes", func(grid string) []contender {
			return []contender{b.onNodes(3, func(n *nodes) (measurement, error) { return n.checkpointCost(grid) })}
		}),
		onGrid("that grid running again after a worker's death", recovery(false)),
		onGrid("that grid running again after the leader's death", recovery(true)),
	}, nil
}
