package junction

import (
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/internal/kernel"
	"github.com/lent-inference/lent/internal/tensor"
)

// clique is the node in hand: its axes, and the tables that meet there. Its
// memory is reused from node to node.
type clique struct {
	*cell
	work     *tensor.Workspace
	parallel tensor.Parallel

	dims []int
	// axisOf has the axis of each of the cell's variables that is in the clique.
	axisOf []uint8
	// The inputs are the node's factors, and then its children's messages.
	inputs tableList
	depths []int
	// tables has each factor's table over the states that are left, before scaling.
	tables []factornode.Table
	// factorShift is the log of all that was divided out of the factors.
	factorShift float64
	outputs     tableList

	axes      []uint8
	channels  []int
	spareAxes []tensor.Axes
	spareDims []int
}

// tableList is tables with their axes, as a contraction takes them.
type tableList struct {
	axes   []tensor.Axes
	values [][]float64
}

func (l *tableList) reset() { l.axes, l.values = l.axes[:0], l.values[:0] }

func (l *tableList) add(axes tensor.Axes, values []float64) {
	l.axes, l.values = append(l.axes, axes), append(l.values, values)
}

// allAxes gives any run of axes without allocating.
var allAxes = func() (axes [tensor.MaxAxes]uint8) {
	for i := range axes {
		axes[i] = uint8(i)
	}
	return axes
}()

func (q *clique) separatorAxes(node int32) tensor.Axes { return allAxes[q.Pivots[node]:len(q.dims)] }

// load gathers the inputs of a node. A factor that is zero everywhere is an error.
func (q *clique) load(node int32) error {
	q.work.Release()
	q.inputs.reset()
	q.outputs.reset()
	q.dims, q.depths, q.tables, q.axes, q.factorShift = q.dims[:0], q.depths[:0], q.tables[:0], q.axes[:0], 0
	for axis, v := range q.Cliques.Of(node) {
		q.dims, q.axisOf[v] = append(q.dims, q.Size(factornode.Var(v))), uint8(axis)
	}
	for _, slot := range q.Factors(node) {
		if !q.loadFactor(&q.Groups[slot.Group], int(slot.Index)) {
			return q.impossible(node)
		}
	}
	for _, child := range q.Children.Of(node) {
		first := len(q.axes)
		for _, v := range q.Separator(child) {
			q.axes = append(q.axes, q.axisOf[v])
		}
		q.addInput(q.axes[first:], fromMessage(q.Messages[child]))
	}
	return nil
}

func (q *clique) addInput(axes tensor.Axes, w weights) {
	q.inputs.add(axes, w.values)
	q.depths = append(q.depths, w.depth)
}

func (q *clique) loadFactor(group *factornode.Group, factor int) (possible bool) {
	scope := group.Scopes.Of(factor)
	first, entries, left := len(q.axes), 1, 1
	q.channels = q.channels[:0]
	for channel, v := range scope {
		entries *= int(q.Spaces[v].Size)
		if size := q.Size(v); size > 1 {
			q.axes, q.channels, left = append(q.axes, q.axisOf[v]), append(q.channels, channel), left*size
		}
	}
	table := group.Table(factor, q.work.Scratch(entries))
	if left < entries {
		table.Values = q.Restrict(q.work.Scratch(left)[:0], table.Values, scope, q.channels)
	}
	q.tables = append(q.tables, table)

	var w weights
	var shift float64
	if table.Logs {
		w, shift = scaledLogs(table.Values, q.work.Scratch, q.temperature == belief.Sum)
	} else {
		w, shift = scaled(table.Values, q.work.Scratch)
	}
	q.addInput(q.axes[first:], w)
	q.factorShift += shift
	return !math.IsInf(shift, -1)
}

// takeLogs replaces each plain input by its logs, in scratch memory.
func (q *clique) takeLogs() {
	for i, depth := range q.depths {
		if plain := q.inputs.values[i]; depth != inLogs {
			q.inputs.values[i] = q.work.Scratch(len(plain))
			kernel.Log(q.inputs.values[i], plain)
		}
	}
}

func (q *clique) contract(ring tensor.Ring, scale float64) {
	plan := q.work.Plan(q.dims, q.inputs.axes, q.outputs.axes)
	q.work.Run(plan, ring, scale, q.inputs.values, q.outputs.values, q.parallel)
}

func (q *clique) impossible(node int32) error {
	fault := factornode.Errorf(factornode.NoAnswer,
		"the model and its evidence have probability zero: every state of {variables} is ruled out by the factors around them")
	for _, v := range q.Cliques.Of(node) {
		fault.Variables = append(fault.Variables, q.Variables[v])
	}
	for _, slot := range q.Factors(node) {
		fault.Factors = append(fault.Factors, q.Groups[slot.Group].ID(int(slot.Index)))
	}
	switch {
	case len(fault.Variables) == 0:
		fault.Message = "the model and its evidence have probability zero: one of {factors} is zero"
	case len(fault.Factors) > 0:
		fault.Message += ", among them {factors}"
	}
	return fault
}
