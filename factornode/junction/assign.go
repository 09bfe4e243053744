package junction

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/energy"
	"github.com/lent-inference/lent/internal/tensor"
)

// assign is the pass down at T = 0, where a message lists the states of the
// separator. It fixes those, and then each pivot in turn at its best state.
func (q *clique) assign(node int32) {
	pivots := int(q.Pivots[node])
	var chosen [tensor.MaxAxes]int
	for i := range q.dims[pivots:] {
		chosen[pivots+i] = int(q.Messages[node][i])
	}
	factors := q.Factors(node)
	// Fixing axes changes the inputs, so the factors' own axes and lengths are kept for their accounts.
	factorAxes := append(q.spareAxes[:0], q.inputs.axes[:len(factors)]...)
	dims := append(q.spareDims[:0], q.dims...)
	q.spareAxes, q.spareDims = factorAxes, dims

	q.fix(pivots, len(dims), chosen[:])
	q.takeLogs()
	for axis, v := range q.Cliques.Of(node)[:pivots] {
		best := q.work.Scratch(dims[axis])
		q.outputs.reset()
		q.outputs.add(allAxes[:1], best)
		q.contract(tensor.MaxSum, 0)
		chosen[axis] = slices.Index(best, slices.Max(best))
		if axis < pivots-1 {
			q.fix(0, 1, chosen[axis:])
		}
		q.output.Section(factornode.Values).Add(int32(q.Variables[v]), float64(q.State(factornode.Var(v), chosen[axis])))
	}

	for i, slot := range factors {
		entry := 0
		for _, axis := range factorAxes[i] {
			entry = entry*dims[axis] + chosen[axis]
		}
		logWeight := q.tables[i].Values[entry]
		if !q.tables[i].Logs {
			logWeight = math.Log(logWeight)
		}
		paid := 0 - logWeight
		q.output.Charge(q.Groups[slot.Group].ID(int(slot.Index)), energy.Account{Loss: paid, Energy: paid}, q.itemised)
	}
	for _, child := range q.Children.Of(node) {
		states := q.Messages[child][:0]
		for _, v := range q.Separator(child) {
			states = append(states, float64(chosen[q.axisOf[v]]))
		}
		q.Messages[child] = states
	}
}

// fix removes the axes from first up to end from the clique, holding each at its state.
func (q *clique) fix(first, end int, states []int) {
	for i, axes := range q.inputs.axes {
		start, offset, stride, size := len(q.axes), 0, len(q.inputs.values[i]), 1
		var lengths, strides [tensor.MaxAxes]int
		for _, axis := range axes {
			stride /= q.dims[axis]
			if int(axis) >= first && int(axis) < end {
				offset += states[axis] * stride
				continue
			}
			lengths[len(q.axes)-start], strides[len(q.axes)-start], size = q.dims[axis], stride, size*q.dims[axis]
			if int(axis) >= end {
				axis -= uint8(end - first)
			}
			q.axes = append(q.axes, axis)
		}
		kept := q.axes[start:]
		if values := q.inputs.values[i][offset:]; len(kept) == 0 || strides[len(kept)-1] == 1 && strides[0]*lengths[0] == size {
			q.inputs.values[i] = values[:size]
		} else {
			q.inputs.values[i] = gather(q.work.Scratch(size)[:0], values, lengths[:len(kept)], strides[:len(kept)])
		}
		q.inputs.axes[i] = kept
	}
	q.dims = slices.Delete(q.dims, first, end)
}

func gather(dst, values []float64, lengths, strides []int) []float64 {
	for state := range lengths[0] {
		if len(lengths) == 1 {
			dst = append(dst, values[state*strides[0]])
		} else {
			dst = gather(dst, values[state*strides[0]:], lengths[1:], strides[1:])
		}
	}
	return dst
}
