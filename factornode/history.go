package factornode

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode/codec"
)

// Mark is where a job stood after one sweep.
type Mark struct {
	Sweep    int64
	Residual float64
	// Value is that of Figure, which is empty if the method had none at hand.
	Figure Figure
	Value  float64
}

// Code implements codec.Coder.
func (m *Mark) Code(c *codec.Codec) {
	codec.Number(c, &m.Sweep)
	c.String((*string)(&m.Figure))
	codec.Number(c, &m.Residual, &m.Value)
}

// marksApart is the share of the sweeps so far that lies between two marks, so that a million sweeps leave about 150.
const marksApart = 12

// Recorded returns a driver that decides as driver does, and whose last status has a History.
func Recorded(driver Driver) Driver { return &recorder{driver: driver, due: 1} }

func init() { Drivers.Register(func() Driver { return &recorder{} }) }

type recorder struct {
	driver Driver
	marks  []Mark
	// due is the sweep of the next mark. A status costs as much as a tiny round, so none is asked for in the next idle rounds.
	due, idle int64
	ended     bool
}

func (*recorder) Kind() string { return "recorder" }

func (r *recorder) Next(reports [][]float64, asked Requests) (Command, bool, error) {
	command, more, err := r.driver.Next(reports, asked)
	r.ended = !more
	if r.idle--; err != nil || more && r.idle > 0 {
		return command, more, err
	}
	status := r.driver.Status()
	if status.Sweeps >= r.due || !more {
		r.mark(status)
		r.due = status.Sweeps + 1 + status.Sweeps/marksApart
	}
	r.idle = r.due - status.Sweeps
	return command, more, nil
}

// Resume implements Resumable. The history is that of the last change.
func (r *recorder) Resume(change *Change, amended []CellID) bool {
	*r = recorder{driver: r.driver, due: 1}
	return Resume(r.driver, change, amended)
}

func (r *recorder) mark(status Status) {
	mark := Mark{Sweep: status.Sweeps, Residual: status.Residual}
	for _, figure := range []Figure{FreeEnergy, Chi2} {
		if value, known := status.Figures[figure]; known && !math.IsNaN(value) {
			mark.Figure, mark.Value = figure, value
		}
	}
	r.marks = append(slices.DeleteFunc(r.marks, func(old Mark) bool { return old.Sweep == mark.Sweep }), mark)
}

func (r *recorder) Status() Status {
	status := r.driver.Status()
	if r.ended {
		status.History = slices.Clone(r.marks)
	}
	return status
}

func (r *recorder) Code(c *codec.Codec) {
	Drivers.Code(&r.driver, c)
	codec.Slice(c, &r.marks, (*Mark).Code)
	codec.Number(c, &r.due, &r.idle)
	c.Bool(&r.ended)
}
