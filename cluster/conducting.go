package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/lent-inference/lent/actors"
	"github.com/lent-inference/lent/checkpoint"
	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/transport"
)

// conducting is what the first share of a run does beside hosting cells: it has
// the driver, times the checkpoints and tells the controller. It is the job's actors.Ensemble.
type conducting struct {
	run       *run
	conductor *actors.Conductor
	// keeper is nil unless the job stays.
	keeper *keeper
	// started is set after conductor. It is when the rounds would have started, had no epoch been lost. limit stops them.
	started atomic.Pointer[time.Time]
	limit   *time.Timer

	tickets tickets
	taps    taps
	// moves counts the rounds and the ends, for the taps.
	moves atomic.Int64

	// receipts takes each share's trouble with a task, or "".
	receipts      [tasks]chan string
	accountsAsked chan struct{}
	// saveWanted asks for a checkpoint before the next round. It is not set again until that one is over.
	saveWanted atomic.Bool
	// overdue asks for one at rest, and stays set until that is begun. The channels tell that each was set.
	overdue               atomic.Bool
	saveAsked, overdueSet chan struct{}
	// milestones takes one checkpoint and the end, so that the conductor's actor never waits.
	milestones chan milestone
	// lastRound belongs to the conductor's actor.
	lastRound int64
}

// milestone is a checkpoint or the results, which the shares have been told to store. One without tasks declines a checkpoint.
type milestone struct {
	tasks []task
	// blobs has the conductor's own.
	blobs map[checkpoint.Kind][]byte
	news  state.Command
}

func newConducting(r *run) *conducting {
	c := &conducting{
		run: r, accountsAsked: make(chan struct{}, 1), saveAsked: make(chan struct{}, 1), overdueSet: make(chan struct{}, 1), milestones: make(chan milestone, 2),
	}
	for task := range c.receipts {
		c.receipts[task] = make(chan string, len(r.job.Placement))
	}
	if r.job.Stay {
		c.keeper = newKeeper(c)
	}
	return c
}

// conduct returns when the job has ended or is held, or with the error that cost the epoch.
func (c *conducting) conduct(ctx context.Context, site *actors.Site) (err error) {
	defer factornode.Recover(&err)
	job := c.run.job
	var position actors.Position
	if err := c.run.read(ctx, job.Blob(checkpoint.Position, 0), &position); err != nil {
		return err
	}
	c.conductor = site.Conduct(position, c)
	if c.keeper != nil {
		if err := c.keeper.open(ctx); err != nil {
			return err
		}
	}
	if err := c.awaitReceipts(ctx, loadCells); err != nil {
		return err
	}
	c.startClock(job.Progress.Elapsed)
	defer c.stopClock()
	tapAt(job).Serve(c.run.service, c.tap)
	c.conductor.Start()
	if job.Phase == state.Recovering {
		c.run.service.Go(func() { c.run.tell(state.Command{Op: state.Start}) })
	}
	if c.keeper != nil {
		return c.keeper.keep(ctx)
	}
	return c.supervise(ctx)
}

// startClock counts the running time on from what has elapsed, and stops the job at its limit.
func (c *conducting) startClock(elapsed time.Duration) {
	c.started.Store(new(time.Now().Add(-elapsed)))
	if limit := c.run.job.Limit; limit > 0 {
		c.limit = time.AfterFunc(limit-elapsed, func() { c.conductor.Ask(factornode.Requests{Stop: true}) })
	}
}

func (c *conducting) stopClock() {
	if c.limit != nil {
		c.limit.Stop()
	}
}

func (c *conducting) supervise(ctx context.Context) error {
	node, served := c.run.node, c.run.job.Served
	timer := time.NewTimer(node.config.CheckpointEvery)
	defer timer.Stop()
	for due, saving := false, false; ; {
		v := node.machine.view()
		if job := v.Job(c.run.job.Number); !saving && job != nil && (due || c.overdue.Load() || job.Stopping() || job.Asked > served) {
			saving = true
			c.saveWanted.Store(true)
			signal(c.saveAsked)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-v.outdated:
		case <-c.overdueSet:
		case <-timer.C:
			due = true
		case <-c.accountsAsked:
			c.conductor.Ask(factornode.Requests{Accounts: true})
		case m := <-c.milestones:
			if err := c.commit(ctx, m); err != nil || m.news.Op == state.Finish || m.news.Held {
				return err
			}
			served, due, saving = m.news.Serves, false, false
			timer.Reset(node.config.CheckpointEvery)
		}
	}
}

// errNotStored costs a job its epoch but never its checkpoint: it ends as soon as the disks have room.
var errNotStored = errors.New("the results could not be stored")

// commit waits until all blobs of a milestone are durable, and only then tells the controller.
func (c *conducting) commit(ctx context.Context, m milestone) (err error) {
	for kind, blob := range m.blobs {
		err = cmp.Or(err, c.run.write(ctx, kind, m.news.Round, 0, blob))
	}
	for _, task := range m.tasks {
		err = cmp.Or(err, c.awaitReceipts(ctx, task))
	}
	if m.tasks == nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil && m.news.Op == state.Finish {
		return fmt.Errorf("%w: %w", errNotStored, err)
	}
	if err != nil {
		m.news.Fault = transport.Fault(fmt.Errorf("the checkpoint failed, and the last good one is kept: %v", err.Error()))
	}
	if c.run.tell(m.news); m.news.AtRest {
		deposit(c.keeper.saved, err)
	}
	return nil
}

// awaitReceipts returns the first trouble, once every share has answered.
func (c *conducting) awaitReceipts(ctx context.Context, task task) (err error) {
	for range c.run.job.Placement {
		trouble, ok := receive(ctx, c.receipts[task])
		if !ok {
			return ctx.Err()
		}
		if trouble != "" && err == nil {
			err = errors.New(trouble)
		}
	}
	return err
}

// Begin implements actors.Ensemble. A checkpoint holds up the round only while cells copy their states.
func (c *conducting) Begin(round *actors.Round, driver factornode.Driver) {
	c.lastRound = round.Number
	c.moves.Add(1)
	o := order{round: *round, begin: true}
	if c.keeper != nil {
		c.keeper.note(round)
	}
	if c.saveWanted.Load() && (c.keeper == nil || c.keeper.maySaveMidway()) && c.saveWanted.Swap(false) {
		m := c.checkpoint(actors.Position{Driver: driver, Next: *round})
		o.task, o.begin = storeStates, !m.news.Held
		c.milestones <- m
	}
	c.order(&o)
}

// checkpoint returns the milestone of a position.
func (c *conducting) checkpoint(position actors.Position) milestone {
	m := milestone{tasks: []task{storeStates}, blobs: map[checkpoint.Kind][]byte{checkpoint.Position: codec.Marshal(&position)}}
	m.news = state.Command{Op: state.Save, Round: position.Next.Number, Progress: new(c.summarise(position.Driver.Status()))}
	if job := c.run.node.machine.view().Job(c.run.job.Number); job != nil {
		m.news.Serves, m.news.Held = job.Asked, job.Stopping()
	}
	if c.keeper != nil {
		m.news.Revision, m.blobs[checkpoint.Edits] = c.keeper.revision, codec.Marshal(c.keeper.model.Edits())
	}
	return m
}

// End implements actors.Ensemble.
func (c *conducting) End(status factornode.Status) {
	if c.moves.Add(1); c.keeper != nil {
		c.keeper.ends <- status
		return
	}
	o := order{round: actors.Round{Number: c.lastRound + 1, Sweep: status.Sweeps}, task: storeOutputs}
	news := state.Command{Op: state.Finish, Round: o.round.Number, Progress: new(c.summarise(status))}
	c.milestones <- milestone{tasks: []task{o.task}, blobs: map[checkpoint.Kind][]byte{checkpoint.Verdict: codec.Marshal(&status)}, news: news}
	c.order(&o)
}

func (c *conducting) order(o *order) {
	for share := 1; share < len(c.run.job.Placement); share++ {
		if first, end := c.run.taking(share, &o.round); first < end || o.task != noTask {
			c.run.send(share, "order", orderTag, o)
		}
	}
	c.run.obey(o)
}

func (c *conducting) summarise(status factornode.Status) state.Progress {
	return summarise(status, time.Since(*c.started.Load()))
}

// progress is nil until the driver has been asked for it.
func (c *conducting) progress() *state.Progress {
	if c.started.Load() == nil || c.conductor.Status().Method == "" {
		return nil
	}
	return new(c.summarise(c.conductor.Status()))
}
