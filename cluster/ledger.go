package cluster

import (
	"context"
	"maps"
	"math"
	"sync"
	"time"

	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/factornode/energy"
	"github.com/lent-inference/lent/transport"
)

const (
	// finalRound stamps the posting that a cell makes with its output.
	finalRound = math.MaxInt64
	// freshWithin is how long a user's request waits for every cell to post.
	freshWithin = time.Second
)

// postings is some of the newest postings of one node's cells.
type postings struct {
	Job, Epoch int64
	Postings   []energy.Posting
}

// ledgers has the ledger of each job that is placed. They are in the leader's
// memory alone: a new leader is sent every posting again.
type ledgers struct {
	mu    sync.Mutex
	byJob map[int64]*ledger
}

// ledger has the postings of one epoch, those of the end apart from the others.
type ledger struct {
	mu             sync.Mutex
	epoch          int64
	running, final energy.Ledger
	// sum is the balance of running, or nil after a posting.
	sum *energy.Balance
}

// with calls use with the ledger of a job's epoch, which is empty for one that is over.
func (l *ledgers) with(job *state.Job, use func(*ledger)) {
	l.mu.Lock()
	held := l.byJob[job.Number]
	if held == nil || held.epoch < job.Epoch {
		if l.byJob == nil {
			l.byJob = map[int64]*ledger{}
		}
		held = &ledger{epoch: job.Epoch}
		l.byJob[job.Number] = held
	} else if held.epoch > job.Epoch {
		held = &ledger{}
	}
	l.mu.Unlock()
	held.mu.Lock()
	defer held.mu.Unlock()
	use(held)
}

// balance returns the running totals, or the committed ones while those cover more cells.
func (l *ledgers) balance(job *state.Job) energy.Balance {
	balance := job.Balance
	if job.Placed() && job.Phase != state.Live {
		l.with(job, func(held *ledger) {
			if held.sum == nil {
				held.sum = new(held.running.Balance())
			}
			if held.sum.Cells >= balance.Cells {
				balance = *held.sum
			}
		})
	}
	return balance
}

func (l *ledgers) final(job *state.Job) (balance energy.Balance) {
	l.with(job, func(held *ledger) { balance = held.final.Balance() })
	return balance
}

func (l *ledgers) prune(s state.State) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.byJob, func(number int64, _ *ledger) bool {
		job := s.Job(number)
		return job == nil || !job.Placed()
	})
}

func (c *controller) post(_ context.Context, batch postings) (term uint64, err error) {
	job, err := c.placedIn(batch.Job, batch.Epoch)
	if job != nil {
		c.ledgers.with(job, func(held *ledger) {
			for _, posting := range batch.Postings {
				if posting.Round == finalRound {
					held.final.Post(posting)
				} else {
					held.running.Post(posting)
					held.sum = nil
				}
			}
		})
	}
	return c.term, err
}

// freshLedger asks a job's cells for their accounts, and answers when all have posted or the time is up.
func (c *controller) freshLedger(ctx context.Context, reference string) (jobAnswer, error) {
	first, err := c.job(ctx, jobQuery{Reference: reference})
	if err != nil || !first.Record.Placed() || first.Record.Phase == state.Live {
		return first, err
	}
	accountsAt(first.Record.Placement[0].Node).Announce(c.conn, first.Record.Number)
	ctx, cancel := context.WithTimeout(ctx, freshWithin)
	defer cancel()
	for transport.Sleep(ctx, 10*time.Millisecond) == nil {
		job := c.machine.view().Job(first.Record.Number)
		if job == nil || !job.Placed() || job.Phase == state.Live {
			break
		}
		if balance := c.ledgers.balance(job); balance.Cells == int64(first.Status.Cells) && balance.FirstSweep >= first.Status.Sweeps {
			break
		}
	}
	return c.job(ctx, jobQuery{Reference: first.Status.Job})
}
