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
	// started is set after conductor, when the rounds start.
	started atomic.Pointer[time.Time]

	// receipts takes each share's trouble with a task, or "".
	receipts      [tasks]chan string
	accountsAsked chan struct{}
	// saveWanted asks for a checkpoint before the next round. It is not set again until that one is over.
	saveWanted atomic.Bool
	// milestones takes one checkpoint and the end, so that the conductor's actor never waits.
	milestones chan milestone
	// lastRound belongs to the conductor's actor.
	lastRound int64
}

// milestone is a checkpoint or the results, which the shares have been told to store.
type milestone struct {
	task task
	// own is the conductor's blob.
	kind checkpoint.Kind
	own  []byte
	news state.Command
}

func newConducting(r *run) *conducting {
	c := &conducting{run: r, accountsAsked: make(chan struct{}, 1), milestones: make(chan milestone, 2)}
	for task := range c.receipts {
		c.receipts[task] = make(chan string, len(r.job.Placement))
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
	if err := c.awaitReceipts(ctx, loadCells); err != nil {
		return err
	}
	if job.Limit > 0 {
		stop := time.AfterFunc(job.Limit-job.Progress.Elapsed, func() { c.conductor.Ask(factornode.Requests{Stop: true}) })
		defer stop.Stop()
	}
	c.started.Store(new(time.Now()))
	c.conductor.Start()
	if job.Phase == state.Recovering {
		c.run.service.Go(func() { c.run.tell(state.Command{Op: state.Start}) })
	}
	return c.supervise(ctx)
}

func (c *conducting) supervise(ctx context.Context) error {
	node, served := c.run.node, c.run.job.Served
	timer := time.NewTimer(node.config.CheckpointEvery)
	defer timer.Stop()
	for due, saving := false, false; ; {
		v := node.machine.view()
		if job := v.Job(c.run.job.Number); !saving && job != nil && (due || job.Stopping() || job.Asked > served) {
			saving = true
			c.saveWanted.Store(true)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-v.outdated:
		case <-timer.C:
			due = true
		case <-c.accountsAsked:
			c.conductor.Ask(factornode.Requests{Accounts: true})
		case m := <-c.milestones:
			if err := c.commit(ctx, m); err != nil || m.task == storeOutputs || m.news.Held {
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
func (c *conducting) commit(ctx context.Context, m milestone) error {
	err := cmp.Or(c.run.write(ctx, m.kind, m.news.Round, 0, m.own), c.awaitReceipts(ctx, m.task))
	if err != nil && m.task == storeOutputs {
		return fmt.Errorf("%w: %w", errNotStored, err)
	}
	if err != nil {
		m.news.Fault = transport.Fault(fmt.Errorf("the checkpoint failed, and the last good one is kept: %v", err.Error()))
	}
	c.run.tell(m.news)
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
	o := order{round: *round, begin: true}
	if c.saveWanted.Swap(false) {
		news := state.Command{Op: state.Save, Round: round.Number, Progress: new(c.summarise(driver.Status()))}
		if job := c.run.node.machine.view().Job(c.run.job.Number); job != nil {
			news.Serves, news.Held = job.Asked, job.Stopping()
		}
		o.task, o.begin = storeStates, !news.Held
		c.milestones <- milestone{task: o.task, kind: checkpoint.Position, own: codec.Marshal(&actors.Position{Driver: driver, Next: *round}), news: news}
	}
	c.order(&o)
}

// End implements actors.Ensemble.
func (c *conducting) End(status factornode.Status) {
	o := order{round: actors.Round{Number: c.lastRound + 1, Sweep: status.Sweeps}, task: storeOutputs}
	news := state.Command{Op: state.Finish, Round: o.round.Number, Progress: new(c.summarise(status))}
	c.milestones <- milestone{task: o.task, kind: checkpoint.Verdict, own: codec.Marshal(&status), news: news}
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
	return summarise(status, c.run.job.Progress.Elapsed+time.Since(*c.started.Load()))
}

// progress is nil until the driver has been asked for it.
func (c *conducting) progress() *state.Progress {
	if c.started.Load() == nil || c.conductor.Status().Method == "" {
		return nil
	}
	return new(c.summarise(c.conductor.Status()))
}
