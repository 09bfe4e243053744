package gaussian

import (
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/elimination"
	"github.com/lent-inference/lent/factornode/newton"
)

// warmth is what the cell of a live job keeps from run to run. A nonlinear search goes on from its
// last point. A linear one starts from the origin each time, so that its first pass up depends on the
// factors below a cell alone: only the cells on the way from a change to the root factor again.
type warmth struct {
	elimination.Memory
	// amended tells that the cell's factors and clamps are part of its state.
	amended bool
	// tasks counts those of this run, and ended tells that the cell has its output.
	tasks int
	ended bool
	// These are what the cell reported when it last factored in a first task.
	result         newton.Result
	logDeterminant float64
	tail           []float64
}

// Amend implements factornode.Amendable.
func (c *cell) Amend(change *factornode.Change) (amendment factornode.Amendment) {
	if !c.stays {
		return factornode.Amendment{Refused: true}
	}
	if amendment = change.Adjusts(&c.Composite); amendment.Taken() {
		change.Adjust(&c.Composite)
		c.problem.Restart()
		c.warmth.amended, c.warmth.Current = true, false
	}
	return amendment
}

// resume starts another run, and reports the degrees of freedom that the cell's own variables have lost to clamps.
func (c *cell) resume() factornode.Outcome {
	c.problem.Open(&c.Composite)
	c.warmth.tasks, c.warmth.ended, c.output = 0, false, factornode.Output{}
	return factornode.Finish([]float64{float64(c.problem.Resume())})
}

// remembers tells whether the cell's factor may serve the next run.
func (c *cell) remembers() bool { return c.stays && c.problem.Linear() }

// upAgain takes a turn of a pass up, and leaves out a first factorisation that would come out as it did.
func (c *cell) upAgain(host factornode.Host, turn factornode.Turn, slice int) error {
	m := &c.warmth
	if c.problem.Task.Reuse || m.tasks > 1 {
		m.Current = m.Current && c.problem.Task.Reuse
		return c.up(host, turn, slice)
	}
	whole, due := m.Up(&c.Passes, host, turn, slice)
	if !due {
		if c.Fires(slice) {
			c.problem.Result, c.logDeterminant, c.tail = m.result, m.logDeterminant, m.tail
		}
		return nil
	}
	err := c.up(host, whole, elimination.EverySlice)
	m.result, m.logDeterminant, m.tail = c.problem.Result, c.logDeterminant, c.tail
	return err
}

// codeWarmth codes what a live job adds to the cell's state. All cells leave their memories out once the first task is over.
func (c *cell) codeWarmth(coder *codec.Codec) {
	m := &c.warmth
	if coder.Bool(&m.amended, &m.ended); m.amended {
		c.Composite.Code(coder)
	}
	if codec.Number(coder, &m.tasks); c.stays && m.tasks <= 1 {
		m.Memory.Code(coder)
		m.result.Code(coder)
		codec.Number(coder, &m.logDeterminant)
		codec.Numbers(coder, &m.tail)
	}
}

// Resume implements factornode.Resumable.
func (d *driver) Resume(*factornode.Change, []factornode.CellID) bool {
	*d = driver{linear: d.linear, temperature: d.temperature, slices: d.slices, planned: d.planned, stage: amended}
	return codec.Unmarshal(d.planned, &d.search) == nil
}

// resume takes the first round after a change, which has the cells count what is clamped. It returns false once that is over.
func (d *driver) resume(reports [][]float64) bool {
	if d.stage == amended {
		d.stage = counting
		return true
	}
	for _, report := range reports {
		d.search.Clamp(report[0])
	}
	d.stage = fresh
	return false
}
