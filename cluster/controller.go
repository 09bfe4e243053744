package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/internal/release"
	"github.com/lent-inference/lent/transport"
)

// controller is what a node does while it is the raft leader, in one term.
type controller struct {
	*Node
	term    uint64
	ledgers ledgers
	// unshared has a token when followers have yet to learn of a commit.
	unshared chan struct{}
	// mended has the circumstances in which every job last had all its copies.
	mended atomic.Value
	// unmended, unless it is nil, says why some job has not.
	unmended atomic.Pointer[string]
}

// lead runs a controller whenever the node is the leader.
func (n *Node) lead(ctx context.Context) {
	resign := func() {}
	for {
		select {
		case <-ctx.Done():
			resign()
			return
		case leading := <-n.raft.LeaderCh():
			resign()
			resign = func() {}
			if leading {
				service := transport.NewService(ctx, n.conn)
				c := &controller{Node: n, term: n.raft.CurrentTerm(), unshared: make(chan struct{}, 1)}
				service.Go(func() { c.control(service) })
				resign = service.Close
			}
		}
	}
}

func (c *controller) control(service *transport.Service) {
	ctx := service.Context()
	// The state must have all that earlier leaders committed.
	if c.raft.Barrier(0).Error() != nil {
		return
	}
	c.log.Info("elected leader", "term", c.term)
	c.controller.Store(c)
	defer c.controller.Store(nil)
	service.Go(func() { c.share(ctx) })
	service.Go(func() { c.mend(ctx) })
	service.Go(func() { c.relieve(ctx) })
	for serving := false; ; {
		v := c.machine.view()
		certain, err := c.reviewMembers()
		if certain && err == nil {
			err = errors.Join(c.decide(), c.retireDrained())
		}
		if err != nil {
			c.log.Warn("a decision was not committed", "error", err)
		} else if !serving && c.admitted(c.machine.view()) {
			serving = true
			c.serve(service)
		}
		c.ledgers.prune(c.machine.view().State)
		select {
		case <-ctx.Done():
			return
		case <-v.outdated:
		case <-c.gossip.changed:
		}
	}
}

func (c *controller) decide() error {
	if command, due := c.machine.view().Decide(time.Now()); due {
		_, err := c.propose(command)
		return err
	}
	return nil
}

// propose commits a command, and returns the job that it concerns.
func (c *controller) propose(command state.Command) (*state.Job, error) {
	command.At = time.Now()
	future := c.raft.Apply(seal(entryFormat, command), 0)
	if future.Error() != nil {
		return nil, transport.ErrUnavailable
	}
	// Nodes act on a job as soon as it is placed, which follows at once. None waits for a change.
	if command.Op != state.Submit && command.Op != state.Amend && command.Op != state.Settle {
		signal(c.unshared)
	}
	outcome, _ := future.Response().(applied)
	if outcome.err == nil {
		c.logCommand(command, outcome.job)
	}
	if job := outcome.job; command.Op == state.Place && job != nil && job.Phase == state.Recovering && job.Placed() {
		c.recoveries.Add(1)
	}
	return outcome.job, outcome.err
}

func (c *controller) logCommand(command state.Command, job *state.Job) {
	log := c.log.With("op", command.Op)
	if command.Member != nil {
		log = log.With("node", command.Member.ID, "address", command.Member.Address)
	}
	if job != nil {
		log = log.With("job", job.ID(), "state", job.Phase, "epoch", job.Epoch)
	}
	switch {
	case command.Fault != nil:
		log.Warn("committed", "error", command.Fault.Error())
	case command.Op == state.Lose:
		log.Warn("committed")
	case command.Op == state.Amend || command.Op == state.Settle:
		log.Debug("committed")
	default:
		log.Info("committed")
	}
}

// share follows commits with an empty entry. Raft tells followers of a commit with its next entry, or else only after its CommitTimeout.
func (c *controller) share(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.unshared:
			c.raft.Barrier(0)
		}
	}
}

// current returns the state, once a quorum has confirmed that this node still leads.
func (c *controller) current() (*view, error) {
	if c.raft.VerifyLeader().Error() != nil || c.raft.CurrentTerm() != c.term {
		return nil, transport.ErrUnavailable
	}
	return c.machine.view(), nil
}

// reviewMembers brings the members into line with the heartbeats. It is certain once each is either heard or lost.
func (c *controller) reviewMembers() (certain bool, err error) {
	heard, settled := c.gossip.all()
	heard = c.meshed(heard)
	for _, h := range heard {
		if err := c.reviewNode(h); err != nil {
			return false, err
		}
	}
	certain = true
	for _, server := range c.raftServers() {
		id, address := splitRaftAddress(server.Address)
		member := c.machine.view().Member(id)
		switch {
		case member != nil && !member.Alive, c.machine.view().IsRetired(id), slices.ContainsFunc(heard, func(h heartbeat) bool { return h.Member.ID == id }):
		case !settled:
			certain = false
		default:
			if _, err := c.propose(state.Command{Op: state.Lose, Member: &state.Member{ID: id, Address: address}}); err != nil {
				return false, err
			}
		}
	}
	return certain, nil
}

// meshed leaves out one of each two nodes that cannot reach each other. NATS
// does not relay between routes, so a job that had both would stand still.
func (c *controller) meshed(heard []heartbeat) []heartbeat {
	living, out := c.machine.view().Living(), map[string]bool{}
	for _, h := range heard {
		for _, other := range h.Unheard {
			switch own := h.Member.ID; {
			case out[own] || out[other] || !c.gossip.isFresh(other):
			case own != c.self.ID && (other == c.self.ID || !slices.Contains(living, own) || slices.Contains(living, other)):
				out[own] = true
			default:
				out[other] = true
			}
		}
	}
	return slices.DeleteFunc(heard, func(h heartbeat) bool { return out[h.Member.ID] })
}

func (c *controller) reviewNode(h heartbeat) (err error) {
	if c.machine.view().IsRetired(h.Member.ID) {
		// A leader cannot take its own seat away and go on.
		if h.Member.ID == c.self.ID {
			return cmp.Or(c.raft.LeadershipTransfer().Error(), errRetired)
		}
		return nil
	}
	admitted := slices.Contains(c.machine.view().Members, h.Member)
	switch {
	case h.Leaving && admitted:
		_, err = c.propose(state.Command{Op: state.Leave, Member: &h.Member})
	case h.Closing && admitted && !c.machine.view().IsClosing(h.Member.ID):
		_, err = c.propose(state.Command{Op: state.Close, Member: &h.Member})
	case h.Leaving:
	default:
		if err = c.seat(h); err == nil && !admitted {
			err = c.admit(h.Member)
		}
	}
	return err
}

func (c *controller) admit(member state.Member) error {
	if release.Compare(member.Version, c.self.Version) == release.Doubtful {
		c.log.Warn("a node is another build, which may not work with this one", "address", member.Address, "its_version", member.Version, "version", c.self.Version)
	}
	_, err := c.propose(state.Command{Op: state.Join, Member: &member})
	return err
}

// seat gives a node its place in raft, and takes away that of any node that had its address.
func (c *controller) seat(h heartbeat) error {
	id, address := raft.ServerID(h.Member.ID), raftAddress(h.Member.ID, h.Member.Address)
	var own raft.Server
	for _, server := range c.raftServers() {
		if _, at := splitRaftAddress(server.Address); server.ID == id {
			own = server
		} else if at == h.Member.Address {
			if err := c.raft.RemoveServer(server.ID, 0, 0).Error(); err != nil {
				return err
			}
		}
	}
	switch {
	case own.Address != address:
		// This leaves a voter a voter.
		return c.raft.AddNonvoter(id, address, 0, 0).Error()
	// A node votes only once the log is seen to reach it.
	case own.Suffrage != raft.Voter && !h.Empty && !c.machine.view().IsDraining(h.Member.ID) && c.lacksVoter():
		return c.raft.AddVoter(id, address, 0, 0).Error()
	}
	return nil
}

// lacksVoter tells whether fewer of the nodes that are to stay have a vote than should.
func (c *controller) lacksVoter() bool {
	v, staying, voters := c.machine.view(), 0, 0
	for _, server := range c.raftServers() {
		if id := string(server.ID); v.IsDraining(id) || v.IsRetired(id) {
			continue
		}
		if staying++; server.Suffrage == raft.Voter {
			voters++
		}
	}
	return voters < state.Voters(staying)
}

// progress returns how far a job is, by its conductor's heartbeat or else by its checkpoint.
func (c *controller) progress(job *state.Job) state.Progress {
	if job.Placed() && job.Phase != state.Live {
		if live, _ := c.live(job.Placement[0].Node, job); live.Progress != nil {
			return *live.Progress
		}
	}
	return job.Progress
}

// live returns what a node last said of its share in a job's current epoch.
func (c *controller) live(node string, job *state.Job) (liveShare, bool) {
	h, _ := c.gossip.peer(node)
	for _, live := range h.Jobs {
		if live.Job == job.Number && live.Epoch == job.Epoch {
			return live, true
		}
	}
	return liveShare{}, false
}
