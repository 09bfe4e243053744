package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// closingPatience bounds the wait of a node that is told to stop for the checkpoints of its jobs.
	closingPatience = time.Minute
	// leaderlessTicks is how long it waits meanwhile for a leader, without which none can be committed.
	leaderlessTicks = 15
)

// checkpointJobs returns once the node can stop without costing a job any work, or that is not to be had.
func (n *Node) checkpointJobs() {
	mayStop := func(v *view) bool { return v.MayStop(n.self.ID) }
	if mayStop(n.machine.view()) {
		return
	}
	n.log.Info("waiting for the checkpoints of running jobs; a second signal stops the node at once")
	n.closing.Store(true)
	heartbeatsOf(n.self.ID).Announce(n.conn, n.heartbeat())
	ctx, cancel := context.WithTimeout(n.ctx, closingPatience)
	defer cancel()
	for leaderless := 0; ctx.Err() == nil && leaderless < leaderlessTicks; leaderless++ {
		tick, release := context.WithTimeout(ctx, tickEvery)
		_, done := n.machine.await(tick, mayStop)
		if release(); done {
			return
		}
		if n.Ready() {
			leaderless = 0
		}
	}
	n.log.Warn("no checkpoint was committed in time, so jobs go on from their last ones")
}

// snapshot spares the next process the replay of the log. That may be another release, which would apply old commands by new rules.
func (n *Node) snapshot() {
	if err := n.raft.Snapshot().Error(); err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
		n.log.Warn("no snapshot was taken, so the next start replays the log", "error", err)
	}
}

// leave tells the others that the node is going, so that they need not wait for its silence.
func (n *Node) leave() {
	if n.config.throwaway || n.retired() || len(n.machine.view().Living()) < 2 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	goodbye := n.heartbeat()
	goodbye.Leaving = true
	heartbeatsOf(n.self.ID).Announce(n.conn, goodbye)
	if n.raft.State() == raft.Leader {
		// If this fails, the others hold an election.
		n.raft.LeadershipTransfer()
	}
	n.machine.await(ctx, func(v *view) bool { return !n.admitted(v) })
}
