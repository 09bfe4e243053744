package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/lent-inference/lent/factornode/energy"
	"github.com/lent-inference/lent/transport"
)

const (
	// postingBatch is the most postings in a request, each with up to two full rankings.
	postingBatch = 256
	// postingTimeout is short, since postings are only stored in memory and may be repeated freely.
	postingTimeout = 500 * time.Millisecond
)

// poster carries the postings of one node's cells to the controller. A cell never waits for it.
type poster struct {
	node       *Node
	job, epoch int64
	posted     chan struct{}

	mu sync.Mutex
	// newest has the last posting of each cell, and unsent the cells whose last one the leader may lack.
	newest map[int32]energy.Posting
	unsent []int32
	queued map[int32]bool
	// flushed, if not nil, is closed once nothing is unsent.
	flushed chan struct{}
}

func newPoster(node *Node, job, epoch int64) *poster {
	return &poster{node: node, job: job, epoch: epoch, posted: make(chan struct{}, 1), newest: map[int32]energy.Posting{}, queued: map[int32]bool{}}
}

func (p *poster) post(posting energy.Posting) {
	posting.Epoch = p.epoch
	p.mu.Lock()
	p.newest[posting.Cell] = posting
	p.queue(posting.Cell)
	p.mu.Unlock()
	signal(p.posted)
}

func (p *poster) queue(cell int32) {
	if !p.queued[cell] {
		p.queued[cell], p.unsent = true, append(p.unsent, cell)
	}
}

// flush returns a channel that is closed when all that is posted has been acknowledged.
func (p *poster) flush() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flushed = make(chan struct{})
	signal(p.posted)
	return p.flushed
}

// deliver sends each batch until it is acknowledged, and everything again in each new term.
func (p *poster) deliver(ctx context.Context) {
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	var term uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.posted:
		case <-ticker.C:
		}
		for {
			current := p.node.raft.CurrentTerm()
			batch := p.take(current != term)
			if term = current; len(batch) == 0 {
				break
			}
			answered, err := postingsAPI.Insist(ctx, p.node.conn, postingTimeout, postings{Job: p.job, Epoch: p.epoch, Postings: batch})
			if err != nil {
				return
			}
			// An answer from a deposed leader counts for nothing.
			if term = min(term, answered); term != current && transport.Sleep(ctx, tickEvery) != nil {
				return
			}
		}
	}
}

func (p *poster) take(all bool) (batch []energy.Posting) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if all {
		for cell := range p.newest {
			p.queue(cell)
		}
	}
	for ; len(batch) < postingBatch && len(p.unsent) > 0; p.unsent = p.unsent[1:] {
		delete(p.queued, p.unsent[0])
		batch = append(batch, p.newest[p.unsent[0]])
	}
	if len(batch) == 0 && p.flushed != nil {
		close(p.flushed)
		p.flushed = nil
	}
	return batch
}
