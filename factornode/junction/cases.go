package junction

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/tensor"
)

// caseShare is the cases of one copy of the tree. They go through it in batches,
// one a round. The case is one more axis of every message, which nothing
// eliminates, so a batch is solved by the same contractions as a single case.
type caseShare struct {
	// base is the first cell of this copy.
	base factornode.CellID
	// first and count give the cases, and batchSize how many go through at once.
	first, count, batchSize int32
	// states has, for each of the cell's variables that it eliminates and that some case
	// observes, the index among the states left of what each case observes, or a mark.
	states [][]int32
	// excluded, in the cell of the root, has 1 for each case that observes a state that is not left.
	excluded []uint8

	// batchFirst, within the share, and lanes give the batch in hand.
	batchFirst, lanes int
}

func (s *caseShare) Code(c *codec.Codec) {
	codec.Number(c, &s.base)
	codec.Number(c, &s.first, &s.count, &s.batchSize)
	codec.Slice(c, &s.states, func(column *[]int32, c *codec.Codec) { codec.Numbers(c, column) })
	codec.Numbers(c, &s.excluded)
}

// take makes a batch the one in hand, and tells whether it has any case.
func (s *caseShare) take(batch int) bool {
	s.batchFirst = batch * int(s.batchSize)
	s.lanes = min(int(s.batchSize), int(s.count)-s.batchFirst)
	return s.lanes > 0
}

// copyHost lets a copy of the tree address its cells as the original does.
type copyHost struct {
	factornode.Host
	base factornode.CellID
}

func (h copyHost) Send(to factornode.CellID, phase int, values []float64) {
	h.Host.Send(h.base+to, phase, values)
}

// lanes counts the cases in hand. A graph without cases is one.
func (c *cell) lanes() int {
	if c.cases == nil {
		return 1
	}
	return c.cases.lanes
}

// withCases returns axes followed by that of the cases, if there is one.
func (q *clique) withCases(axes tensor.Axes) tensor.Axes {
	if q.cases == nil {
		return axes
	}
	first := len(q.axes)
	q.axes = append(append(q.axes, axes...), uint8(len(q.shape.dims)))
	return q.axes[first:]
}

// loadCases adds the axis of the cases, and an input for each pivot that they observe.
func (q *clique) loadCases(node int32, logs bool) {
	share, lanes := q.cases, q.cases.lanes
	q.dims = append(q.dims, lanes)
	for i := len(q.factors); i < len(q.inputs.axes); i++ {
		q.inputs.axes[i] = q.withCases(q.inputs.axes[i])
	}
	// The weights of a state that is ruled out, and of one that is not.
	weight := [2]float64{0, 1}
	if logs {
		weight = [2]float64{math.Inf(-1), 0}
	}
	for axis, v := range q.Cliques.Of(node)[:q.shape.pivots] {
		if share.states[v] == nil {
			continue
		}
		table := q.work.Scratch(q.dims[axis] * lanes)
		for state := range q.dims[axis] {
			row := table[state*lanes:][:lanes]
			for lane, observed := range share.states[v][share.batchFirst:][:lanes] {
				row[lane] = weight[oneIf(observed == int32(state))|oneIf(observed == factornode.Missing)]
			}
		}
		q.inputs.add(q.withCases(allAxes[axis:axis+1]), table)
	}
	if share.excluded != nil && node == q.Nodes()-1 {
		table := q.work.Scratch(lanes)
		for lane, excluded := range share.excluded[share.batchFirst:][:lanes] {
			table[lane] = weight[1-excluded]
		}
		q.inputs.add(q.withCases(nil), table)
	}
}

func oneIf(condition bool) uint8 {
	if condition {
		return 1
	}
	return 0
}

// finishCases takes each case's mass from the message of the root, and makes that the message from above.
func (q *clique) finishCases(message []float64) {
	up := fromMessage(message)
	q.caseLogs = slices.Clone(q.logsOf(factornode.Table{Values: up.values, Logs: up.logs()}))
	if q.temperature == belief.Sum {
		q.divide(up, slices.Repeat([]float64{1}, len(up.values)))
	}
}

// caseTerms returns the cell's term of the log evidence of each case in hand.
func (c *cell) caseTerms() []float64 {
	terms := slices.Repeat([]float64{c.logMass.total()}, c.cases.lanes)
	for lane, log := range c.caseLogs {
		terms[lane] += log
	}
	return terms
}

// recordCases gives a variable its rows, from a posterior in which the case changes fastest.
func (q *clique) recordCases(v factornode.Var, posterior []float64) {
	rows, lanes, states := q.rows(), q.cases.lanes, int(q.Spaces[v].Size)
	totals := q.work.Scratch(lanes)
	clear(totals)
	for row := range slices.Chunk(posterior, lanes) {
		for lane, p := range row {
			totals[lane] += p
		}
	}
	first := len(rows.Values)
	rows.Keys, rows.Values = append(rows.Keys, int32(q.Variables[v])), append(rows.Values, make([]float64, states*lanes)...)
	for i := range q.Size(v) {
		column := rows.Values[first+q.State(v, i):]
		for lane, p := range posterior[i*lanes:][:lanes] {
			if p > 0 {
				column[lane*states] = p / totals[lane]
			}
		}
	}
}
