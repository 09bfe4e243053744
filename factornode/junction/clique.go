package junction

import (
	"sync"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/internal/kernel"
	"github.com/lent-inference/lent/internal/tensor"
)

// clique is the algebra of a cell during one turn: the node in hand, the tables
// that meet there, and memory that is reused from node to node.
type clique struct {
	*cell
	parallel tensor.Parallel
	// audience is nil unless kinds learn or predict. A rehearsal needs no output.
	audience  factornode.Audience
	tally     *factornode.Tally
	rehearsal bool

	shapeCache
	blockTables
	smallScratch
	// A stretch runs ahead of the pass. The nodes below collected have come up, and those from undistributed on have gone down.
	collected, undistributed int32
	// work has the scratch of the node in hand.
	work     *tensor.Workspace
	shape    *shape
	factors  []factornode.Slot
	children []int32
	// dims are the shape's, and then the axis of the cases if there are any.
	dims []int
	// The inputs are the node's factors, its children's messages, and what the cases observe.
	inputs, outputs tableList
	// axes backs the lists of axes that the shape does not have.
	axes []uint8
	// recorded has the variables whose entropy is not yet in the accounts.
	recorded []factornode.Var
	// chosen has the states of an assignment, and whole the inputs before any axis is fixed.
	chosen []int
	whole  tableList
}

var cliques = sync.Pool{New: func() any {
	return &clique{shapeCache: shapeCache{byKey: map[string]*shape{}, indices: map[string][]int32{}}}
}}

// withClique lends use the cell's algebra.
func (c *cell) withClique(host factornode.Host, use func(q *clique) error) error {
	q := cliques.Get().(*clique)
	q.cell, q.parallel, q.work, q.block, q.tally = c, host.Parallel, tensor.Borrow(c.budget), block{}, nil
	q.collected, q.undistributed = 0, c.Nodes()
	q.audience, _ = host.(factornode.Audience)
	q.rehearsal = q.audience != nil && q.audience.Rehearsal()
	q.axisOf = append(q.axisOf[:0], make([]uint8, len(c.Variables))...)
	q.runOf = append(q.runOf[:0], make([]int32, len(c.Groups))...)
	if err := use(q); err != nil {
		return err
	}
	q.work.Return()
	// The pool must not keep a finished job's memory alive.
	q.cell, q.parallel, q.audience, q.tally = nil, nil, nil, nil
	clear(q.inputs.values[:cap(q.inputs.values)])
	q.factors, q.children = nil, nil
	clear(q.whole.values[:cap(q.whole.values)])
	for i := range q.runs[:cap(q.runs)] {
		q.runs[:cap(q.runs)][i].source = nil
	}
	cliques.Put(q)
	return nil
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

// take makes a node the one in hand.
func (q *clique) take(node int32) {
	q.factors, q.children, q.shape = q.Factors(node), q.Children.Of(node), q.shapes[node]
}

// isSmall tells whether the node in hand is worked as a small matrix.
func (q *clique) isSmall() bool { return q.shape.small && q.cases == nil }

// loadPlain lists the plain inputs of a node, and returns their total depth. It fails if a message is in logs.
func (q *clique) loadPlain(node int32) (depth int, ok bool) {
	values := q.inputs.values[:0]
	for _, slot := range q.factors {
		run, table := q.tableAt(slot)
		values, depth = append(values, run.weights[run.starts[table]:run.starts[table+1]]), depth+int(run.depths[table])
	}
	for _, child := range q.children {
		up := fromMessage(q.Messages[child])
		if up.logs() {
			return 0, false
		}
		values, depth = append(values, up.values), depth+up.depth
	}
	if q.inputs.values = values; !q.isSmall() {
		q.work.Release()
		q.loadAxes(node, false)
	}
	return depth, true
}

// loadLogs lists the inputs of a node as logs, with nothing divided out of the factors.
func (q *clique) loadLogs(node int32) {
	q.work.Release()
	values := q.inputs.values[:0]
	for _, slot := range q.factors {
		run, table := q.tableAt(slot)
		values = append(values, q.logsOf(run.rawTable(table)))
	}
	for _, child := range q.children {
		values = append(values, q.logsOfMessage(child))
	}
	if q.inputs.values = values; q.temperature == belief.Sum || !q.isSmall() {
		q.loadAxes(node, true)
	}
}

func (q *clique) logsOf(table factornode.Table) []float64 {
	if table.Logs {
		return table.Values
	}
	logs := q.work.Scratch(len(table.Values))
	kernel.Log(logs, table.Values)
	return logs
}

func (q *clique) logsOfMessage(node int32) []float64 {
	w := fromMessage(q.Messages[node])
	return q.logsOf(factornode.Table{Values: w.values, Logs: w.logs()})
}

// loadAxes readies the inputs for a contraction.
func (q *clique) loadAxes(node int32, logs bool) {
	q.dims, q.inputs.axes, q.axes = append(q.dims[:0], q.shape.dims...), append(q.inputs.axes[:0], q.shape.inputs...), q.axes[:0]
	q.outputs.reset()
	if q.cases != nil {
		q.loadCases(node, logs)
	}
}

// separatorAxes returns the axes of the node's own message.
func (q *clique) separatorAxes() tensor.Axes { return allAxes[q.shape.pivots:len(q.dims)] }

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
	for _, slot := range q.factors {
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
