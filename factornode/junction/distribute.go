package junction

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/internal/kernel"
	"github.com/lent-inference/lent/internal/tensor"
)

// Distribute implements elimination.Algebra. A message going down is the
// posterior of the separator divided by the message that came up, so the product
// of all that meets in a clique is its posterior.
func (q *clique) Distribute(node int32) error {
	if node < q.first || node >= q.end {
		q.enter(node, true)
	}
	if !q.closed && node < q.undistributed {
		q.undistributed = q.distribute(node)
	}
	return nil
}

// distribute takes a node down, or a stretch that ends at it, and returns the first node that it took.
func (q *clique) distribute(last int32) (first int32) {
	if first = last + 1; q.continuing[last] {
		first = q.distributeStretch(last)
	}
	if first > last {
		q.take(last)
		if first = last; q.temperature == belief.Max {
			q.assign(last)
			return first
		}
		q.distributeNode(last)
	}
	if first == q.first {
		q.settle()
	}
	return first
}

func (q *clique) distributeNode(node int32) {
	above, divisor := fromMessage(q.Messages[node]), q.divisors[node]
	if divisor.plain {
		q.loadPlain(node)
		if scale := powerOfTwo(-int(divisor.amount)); q.isSmall() {
			q.distributeSmall(node, above.values, scale)
		} else {
			q.distributeTensor(node, above.values, tensor.SumProduct, scale)
		}
	} else {
		q.loadLogs(node)
		q.distributeTensor(node, q.logsOfMessage(node), tensor.SumExp, -divisor.amount)
	}
}

func (q *clique) distributeTensor(node int32, above []float64, ring tensor.Ring, scale float64) {
	// Messages over the same axes share one posterior.
	repeats := func(input int) bool {
		return input > len(q.factors) && slices.Equal(q.inputs.axes[input], q.inputs.axes[input-1])
	}
	for i := range len(q.factors) + len(q.children) {
		if !repeats(i) {
			q.outputs.add(q.inputs.axes[i], q.work.Scratch(len(q.inputs.values[i])))
		}
	}
	pivots := q.Cliques.Of(node)[:q.shape.pivots]
	if q.rehearsal {
		pivots = nil
	}
	for axis := range pivots {
		q.outputs.add(q.withCases(allAxes[axis:axis+1]), q.work.Scratch(q.dims[axis]*q.lanes()))
	}
	q.inputs.add(q.separatorAxes(), above)
	q.contract(ring, scale)

	posteriors := q.outputs.values
	for i, slot := range q.factors {
		sum := q.posteriorOf(slot)[:len(posteriors[i])]
		kernel.Add(sum, sum, posteriors[i])
	}
	posteriors = posteriors[len(q.factors):]
	var posterior []float64
	for i, child := range q.children {
		if !repeats(len(q.factors) + i) {
			posterior, posteriors = posteriors[0], posteriors[1:]
		}
		q.divide(fromMessage(q.Messages[child]), posterior)
	}
	for axis, v := range pivots {
		if q.cases == nil {
			q.record(factornode.Var(v), posteriors[axis])
		} else {
			q.recordCases(factornode.Var(v), posteriors[axis])
		}
	}
}

// divide replaces the weights that came up by the posterior over them.
func (q *clique) divide(up weights, posterior []float64) {
	if !up.logs() {
		kernel.Ratio(up.values, posterior, up.values)
		return
	}
	logs := q.logsOf(factornode.Table{Values: posterior})
	for i, weight := range up.values {
		if !math.IsInf(weight, -1) {
			up.values[i] = logs[i] - weight
		}
	}
}
