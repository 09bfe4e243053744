package actors

import (
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
)

// Round is a command with its place in the job. It does not change once announced.
type Round struct {
	// Number counts rounds from 1.
	Number int64
	// Sweep is the driver's count of sweeps when it was last asked.
	Sweep   int64
	Command factornode.Command
}

// Code implements codec.Coder.
func (r *Round) Code(c *codec.Codec) {
	codec.Number(c, &r.Number, &r.Sweep)
	r.Command.Code(c)
}

// Position is a job between two rounds. With the states of the cells, it is a checkpoint.
type Position struct {
	Driver factornode.Driver
	// Next is the round that the driver has decided on. Its number is 0 before the first.
	Next Round
}

// Code implements codec.Coder.
func (p *Position) Code(c *codec.Codec) {
	factornode.Drivers.Code(&p.Driver, c)
	p.Next.Code(c)
}

// Ensemble is all the sites of a job, as its conductor sees them. The conductor's
// actor calls these methods between rounds, and they must not wait for the network.
type Ensemble interface {
	// Begin starts a round at every site. The driver may be read during the call.
	Begin(round *Round, driver factornode.Driver)
	// End tells that the driver has ended, so the cells have their outputs.
	End(status factornode.Status)
}

// Conductor is the actor that drives a job. Its methods are safe for concurrent use.
type Conductor struct {
	mailbox  mailbox
	site     *Site
	pid      *actor.PID
	ensemble Ensemble
	driver   factornode.Driver
	round    *Round

	reports    [][]float64
	unreported atomic.Int32

	stop, accounts atomic.Bool
	status         atomic.Pointer[factornode.Status]
	statusExpires  time.Time
}

type (
	started  struct{}
	reported struct{}
)

// Conduct gives the site the job's conductor, which waits for Start.
func (s *Site) Conduct(from Position, ensemble Ensemble) *Conductor {
	c := &Conductor{site: s, ensemble: ensemble, driver: from.Driver, round: &from.Next, reports: make([][]float64, len(s.actors))}
	c.status.Store(&factornode.Status{})
	c.pid, s.conductor = s.spawner(0)(c, &c.mailbox), c
	return c
}

// Start begins the job, or takes it up at its position.
func (c *Conductor) Start() { actorSystem().Root.Send(c.pid, started{}) }

// Report takes the report of a cell of any site. The last of a round wakes the driver.
func (c *Conductor) Report(cell factornode.CellID, report []float64) {
	c.reports[c.round.Command.Before(cell)] = report
	if c.unreported.Add(-1) == 0 {
		actorSystem().Root.Send(c.pid, reported{})
	}
}

// Ask passes requests to the driver when the current round ends.
func (c *Conductor) Ask(requests factornode.Requests) {
	if requests.Stop {
		c.stop.Store(true)
	}
	if requests.Accounts {
		c.accounts.Store(true)
	}
}

// Rest returns the position of a job that has ended, from which it ends again at once. Each call counts as a round without cells.
func (c *Conductor) Rest() Position {
	c.round = &Round{Number: c.round.Number + 1}
	return Position{Driver: c.driver, Next: *c.round}
}

// Resume has a job that has ended go on after a change to some cells, unless its driver cannot hold that.
// Neither it nor Rest may be called again before the next end.
func (c *Conductor) Resume(change *factornode.Change, amended []factornode.CellID) bool {
	if !factornode.Resume(c.driver, change, amended) {
		return false
	}
	c.round, c.statusExpires = &Round{Number: c.round.Number}, time.Time{}
	c.stop.Store(false)
	actorSystem().Root.Send(c.pid, reported{})
	return true
}

// Status returns where the job stood after a recent round.
func (c *Conductor) Status() factornode.Status { return *c.status.Load() }

// Receive implements actor.Actor.
func (c *Conductor) Receive(ctx actor.Context) {
	switch ctx.Message().(type) {
	case started:
		c.site.check(c.advance(c.round.Number == 0))
	case reported:
		c.site.check(c.advance(true))
	case *actor.Stopped:
		c.site.living.Done()
	}
}

// advance begins a round: a new one if decide is set, or else the one that is decided already.
func (c *Conductor) advance(decide bool) (err error) {
	defer factornode.Recover(&err)
	if c.site.halted.Load() {
		return nil
	}
	if decide {
		var reports [][]float64
		if c.round.Number > 0 {
			reports = c.reports[:c.round.Command.Taking()]
		}
		command, more, err := c.driver.Next(reports, factornode.Requests{Stop: c.stop.Load(), Accounts: c.accounts.Swap(false), Threads: c.site.pool})
		if err != nil {
			return err
		}
		if !more {
			c.status.Store(new(c.driver.Status()))
			c.ensemble.End(c.Status())
			return nil
		}
		c.round = &Round{Number: c.round.Number + 1, Command: command}
	}
	c.refreshStatus()
	c.round.Sweep = c.status.Load().Sweeps
	// The extra count ends a round that has no cells.
	c.unreported.Store(int32(c.round.Command.Taking()) + 1)
	c.ensemble.Begin(c.round, c.driver)
	if c.unreported.Add(-1) == 0 {
		actorSystem().Root.Send(c.pid, reported{})
	}
	return nil
}

// refreshStatus asks the driver as often as it can in a 200th of the time.
func (c *Conductor) refreshStatus() {
	if start := time.Now(); start.After(c.statusExpires) {
		c.status.Store(new(c.driver.Status()))
		c.statusExpires = start.Add(min(200*time.Since(start), time.Second))
	}
}
