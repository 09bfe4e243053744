package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/internal/release"
	"github.com/lent-inference/lent/transport"
)

const (
	// A node is lost once it has been silent for more than silentTicks ticks.
	tickEvery   = 200 * time.Millisecond
	silentTicks = 7
	// eagerEvery is the least time between the heartbeats of a node that has just started.
	eagerEvery = 5 * time.Millisecond
)

// heartbeat is what each node tells all others several times a second.
type heartbeat struct {
	Member  state.Member
	Cluster string
	// Ticks is the age of the process.
	Ticks int64
	// Founders is set while the node's raft log is empty, which Empty tells.
	Founders []transport.Address
	Empty    bool
	// Closing tells that the node waits for checkpoints in order to stop, and Leaving that it stops now.
	Closing, Leaving bool
	// Unheard lists the members from which the node hears nothing.
	Unheard []string
	// Evacuated tells that a draining node has handed over its blobs. Dismissed names retired nodes that should stop.
	Evacuated bool
	Dismissed []string
	// Jobs has the shares that the node works on.
	Jobs []liveShare
}

func (h *heartbeat) flags() [4]bool { return [...]bool{h.Empty, h.Closing, h.Leaving, h.Evacuated} }

type liveShare struct {
	Job, Epoch int64
	// Busy is the time that the node's threads have spent on the share.
	Busy time.Duration
	// Progress is nil but from the conductor.
	Progress *state.Progress
}

// heartbeatsOf takes a node's id, or "*" for all.
func heartbeatsOf(node string) transport.Topic[heartbeat] {
	return transport.Topic[heartbeat]("lent.heartbeat." + node)
}

// gossip is the latest heartbeat of each node that is alive, this one included.
//
// Its clock is the echo of this node's own heartbeats. So a node that was itself
// frozen, starved or behind with its messages does not blame the others.
type gossip struct {
	// changed has a token after a node has come, gone or changed.
	changed chan struct{}

	mu    sync.Mutex
	peers map[string]peer
	// now counts the echoes that were heard, and echoed is the Ticks of the last.
	now, echoed int64
}

type peer struct {
	heartbeat
	heard int64
}

func newGossip() *gossip { return &gossip{changed: make(chan struct{}, 1), peers: map[string]peer{}} }

func signal(tokens chan<- struct{}) { deposit(tokens, struct{}{}) }

// deposit puts a value in a channel unless that is full.
func deposit[T any](channel chan<- T, value T) {
	select {
	case channel <- value:
	default:
	}
}

func (g *gossip) hear(h heartbeat, own bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if own && h.Ticks > g.echoed {
		g.now, g.echoed = g.now+1, h.Ticks
	}
	if old := g.peers[h.Member.ID]; own || old.Member != h.Member || old.flags() != h.flags() {
		signal(g.changed)
		maps.DeleteFunc(g.peers, func(_ string, p peer) bool {
			return g.now-p.heard > silentTicks || p.Member.Address == h.Member.Address
		})
	}
	g.peers[h.Member.ID] = peer{heartbeat: h, heard: g.now}
}

func (g *gossip) peer(id string) (heartbeat, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	p, found := g.peers[id]
	return p.heartbeat, found
}

// all lists the heartbeats by address. If settled, this node has listened for so long that any other is lost.
func (g *gossip) all() (heard []heartbeat, settled bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range g.peers {
		heard = append(heard, p.heartbeat)
	}
	slices.SortFunc(heard, func(a, b heartbeat) int { return cmp.Compare(a.Member.Address, b.Member.Address) })
	return heard, g.now > silentTicks
}

func (g *gossip) unheard(members []state.Member) (ids []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, member := range members {
		if _, heard := g.peers[member.ID]; !heard && g.now > silentTicks {
			ids = append(ids, member.ID)
		}
	}
	return ids
}

// isFresh tells whether a node was heard so lately that another's not hearing it cannot mean that it has died.
func (g *gossip) isFresh(id string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	p, found := g.peers[id]
	return found && g.now-p.heard <= silentTicks/2
}

// hear takes a heartbeat, unless it is from a node that this one cannot work with. Of two such, the younger process stops.
func (n *Node) hear(h heartbeat) {
	if err := n.conflictWith(h); err != nil {
		if h.Ticks > n.ticks.Load() {
			n.stop(err)
		}
		return
	}
	if slices.Contains(h.Dismissed, n.self.ID) {
		n.stop(errRetired)
	}
	n.gossip.hear(h, h.Member == n.self)
}

func (n *Node) conflictWith(h heartbeat) error {
	if ours := *n.cluster.Load(); ours != "" && h.Cluster != "" && h.Cluster != ours {
		return fmt.Errorf("the data folder %s belongs to another cluster than that of %s: with an empty folder and --join the node joins as a new member",
			n.config.Data, h.Member.Address)
	}
	if release.Compare(h.Member.Version, n.self.Version) == release.Incompatible {
		return fmt.Errorf("incompatible versions: the node at %s is lent %s, and this one %s; to change the major or minor version, stop all nodes first",
			h.Member.Address, h.Member.Version, n.self.Version)
	}
	return nil
}

func (n *Node) heartbeat() heartbeat {
	h := heartbeat{Member: n.self, Cluster: *n.cluster.Load(), Ticks: n.ticks.Load(), Empty: n.raft.LastIndex() == 0, Jobs: n.worker.shares()}
	h.Unheard = n.gossip.unheard(n.machine.view().Members)
	h.Closing, h.Evacuated, h.Dismissed = n.closing.Load(), n.evacuated.Load(), n.dismissed()
	if h.Empty {
		h.Founders = n.config.Peers
	}
	return h
}

// beat sends heartbeats, and founds the cluster if that falls to this node.
func (n *Node) beat(ctx context.Context) {
	began := time.Now()
	for ticked := began; ; {
		if time.Since(ticked) >= tickEvery {
			ticked = time.Now()
			n.ticks.Add(1)
		}
		h := n.heartbeat()
		heartbeatsOf(n.self.ID).Announce(n.conn, h)
		if h.Empty {
			if err := n.found(); err != nil {
				n.log.Warn("founding the cluster failed", "error", err)
			}
		}
		pause := tickEvery
		if h.Ticks < silentTicks && !n.Ready() {
			pause = min(max(time.Since(began)/4, eagerEvery), tickEvery)
		}
		if transport.Sleep(ctx, pause) != nil {
			return
		}
	}
}

// found has the first founder start the log, once all founders are heard and no node has one.
func (n *Node) found() error {
	founders := n.config.Peers
	if len(founders) == 0 || founders[0] != n.self.Address {
		return nil
	}
	var servers []raft.Server
	heard, _ := n.gossip.all()
	for _, h := range heard {
		if !h.Empty {
			return nil
		}
		if slices.Equal(h.Founders, founders) {
			server := raft.Server{ID: raft.ServerID(h.Member.ID), Address: raftAddress(h.Member.ID, h.Member.Address)}
			if len(servers) >= state.Voters(len(founders)) {
				server.Suffrage = raft.Nonvoter
			}
			servers = append(servers, server)
		}
	}
	if len(servers) != len(founders) {
		return nil
	}
	n.log.Info("founding the cluster", "founders", founders)
	if err := n.raft.BootstrapCluster(raft.Configuration{Servers: servers}).Error(); err != nil {
		return err
	}
	return n.standNow()
}
