package factornode

import (
	"maps"
	"slices"

	"github.com/lent-inference/lent/factornode/codec"
)

// Driver is the half of a method that decides: a pure function from the reports
// of one round to the command of the next. It is coded whole in each checkpoint.
type Driver interface {
	codec.Kinded
	// Next takes the last round's reports in cell order (none before the first
	// round), which it must not keep. It returns false when the job has ended.
	Next(reports [][]float64, asked Requests) (command Command, more bool, err error)
	// Status says where the job stands, and after its end, how it ended.
	Status() Status
}

// Drivers knows how to read each kind of driver.
var Drivers codec.Registry[Driver]

// Requests is what the outside world asks of a driver. None of it may change
// the bits of an answer that converges.
type Requests struct {
	// Stop asks it to end as soon as the cells can give what they have. It stays set.
	Stop bool
	// Accounts asks that the cells post their accounts to the ledger soon.
	Accounts bool
	// Tolerance, where it is above the method's own, is all that the asker needs of this run.
	Tolerance float64
	// Threads, unless nil, is lent to the driver until Next returns.
	Threads Runner
}

// Command starts a round. All cells share it, so none may change its values.
type Command struct {
	// Op and Values mean what the method says.
	Op     int32
	Values []float64
	// First and Count give the cells that take part, which count their peers from First. A method
	// counts within its stage, and leaves them at 0 for all of it.
	First, Count CellID
	// Only, unless it is nil, leaves all but these out, and the round has their reports alone. They ascend, and count from First.
	Only []CellID
}

// Taking counts the cells that take part.
func (m *Command) Taking() int {
	if m.Only != nil {
		return len(m.Only)
	}
	return int(m.Count)
}

// Cell returns the index in the job of the i-th cell that takes part.
func (m *Command) Cell(i int) CellID {
	if m.Only != nil {
		return m.First + m.Only[i]
	}
	return m.First + CellID(i)
}

// Before counts the cells that take part and come before one of the job.
func (m *Command) Before(cell CellID) int {
	if m.Only != nil {
		before, _ := slices.BinarySearch(m.Only, cell-m.First)
		return before
	}
	return int(min(max(cell-m.First, 0), m.Count))
}

// Code implements codec.Coder.
func (m *Command) Code(c *codec.Codec) {
	codec.Number(c, &m.Op)
	codec.Numbers(c, &m.Values)
	codec.Number(c, &m.First, &m.Count)
	codec.Numbers(c, &m.Only)
}

// Figure names a number of the summary that adds up over independent parts of a graph.
type Figure string

// The figures that several methods give.
const (
	LogEvidence    Figure = "log_evidence"
	FreeEnergy     Figure = "free_energy"
	MapLogValue    Figure = "map_log_value"
	Chi2           Figure = "chi2"
	LogDeterminant Figure = "log_determinant"
)

// Status is where a job stands.
type Status struct {
	// Method names the method, and Reason says why it stopped.
	Method, Reason string
	// Converged and Exact stay false until they are known to be true.
	Converged, Exact bool
	Sweeps           int64
	// Residual is the estimate of the remaining error, on the scale of the tolerance. It is finite.
	Residual float64
	// Progress estimates the share of the work that is done, from 0 to 1.
	Progress float64
	// Figures has what the method knows. One that it lacks has no value for the whole graph.
	Figures map[Figure]float64
	// Notes are sentences for the user: what to doubt and what to try.
	Notes []Note
	// History has some of the sweeps, once a driver that is Recorded has ended.
	History []Mark
}

// Note is a sentence that may name variables and factors, as an Error does.
type Note = Error

// Code implements codec.Coder.
func (s *Status) Code(c *codec.Codec) {
	c.String(&s.Method, &s.Reason)
	c.Bool(&s.Converged, &s.Exact)
	codec.Number(c, &s.Sweeps)
	codec.Number(c, &s.Residual, &s.Progress)
	figures := slices.Sorted(maps.Keys(s.Figures))
	if c.Reading() {
		s.Figures = map[Figure]float64{}
	}
	codec.Slice(c, &figures, func(figure *Figure, c *codec.Codec) {
		c.String((*string)(figure))
		value := s.Figures[*figure]
		codec.Number(c, &value)
		if c.Reading() {
			s.Figures[*figure] = value
		}
	})
	codec.Slice(c, &s.Notes, (*Note).Code)
	codec.Slice(c, &s.History, (*Mark).Code)
}
