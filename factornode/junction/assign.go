package junction

import (
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/energy"
	"github.com/lent-inference/lent/internal/tensor"
)

// assign is the pass down at T = 0, where a message lists the states of the separator, case after case.
func (q *clique) assign(node int32) {
	s, lanes := q.shape, q.lanes()
	// chosen has, for each case, the state on each axis and then the case itself.
	width := len(s.dims) + 1
	q.chosen = slices.Grow(q.chosen[:0], lanes*width)[:lanes*width]
	q.loadLogs(node)
	if !q.isSmall() {
		q.whole.reset()
		for i, axes := range q.inputs.axes {
			q.whole.add(axes, q.inputs.values[i])
		}
	}
	for lane := range lanes {
		chosen, above := q.chosen[lane*width:][:width], q.Messages[node][lane*(len(s.dims)-s.pivots):]
		for axis := s.pivots; axis < len(s.dims); axis++ {
			chosen[axis] = int(above[axis-s.pivots])
		}
		if chosen[len(s.dims)] = lane; q.isSmall() {
			q.chooseSmall(chosen)
		} else {
			q.chooseTensor(chosen)
		}
	}

	for i, child := range q.children {
		states := q.Messages[child][:0]
		for lane := range lanes {
			for _, axis := range s.inputs[len(q.factors)+i] {
				states = append(states, float64(q.chosen[lane*width+int(axis)]))
			}
		}
	}
	rows := q.rows()
	for axis, v := range q.Cliques.Of(node)[:s.pivots] {
		rows.Keys = append(rows.Keys, int32(q.Variables[v]))
		for lane := range lanes {
			rows.Values = append(rows.Values, float64(q.State(factornode.Var(v), q.chosen[lane*width+axis])))
		}
	}
	if q.accounted() {
		q.chargeAssignment()
	}
}

func (q *clique) chargeAssignment() {
	for i, slot := range q.factors {
		entry := 0
		for _, axis := range q.shape.inputs[i] {
			entry = entry*q.shape.dims[axis] + q.chosen[axis]
		}
		run, table := q.tableAt(slot)
		paid := 0 - run.rawTable(table).Values[entry]
		if kind, probing := run.source.Batch.(factornode.Probing); probing && q.audience != nil {
			q.probeAt(kind, run.source.Scopes.Of(int(slot.Index)), slot.Index, entry)
		}
		q.output.Charge(q.Groups[slot.Group].ID(int(slot.Index)), energy.Account{Loss: paid, Energy: paid}, q.itemised)
	}
}

// probeAt has a probe predict from the best assignment, which is an entry of its table over the states that are left.
func (q *clique) probeAt(kind factornode.Probing, scope []factornode.Var, factor int32, entry int) {
	if q.tally == nil {
		q.tally = &q.audience.Tallies(1)[0]
	}
	_, left := q.freeChannels(scope)
	point := make([]float64, left)
	point[entry] = 1
	run := groupRun{source: &factornode.Group{Scopes: factornode.Wired(len(scope), scope...)}, attended: []int32{0}, posteriors: point}
	kind.Attend([]int32{factor}, q.widen(&run), q.tally)
}

// chooseTensor is chooseSmall for any clique. It fixes the separator, and then each pivot in turn at its best state.
func (q *clique) chooseTensor(chosen []int) {
	pivots := q.shape.pivots
	if q.dims = append(q.dims[:0], q.shape.dims...); q.cases != nil {
		q.dims = append(q.dims, q.lanes())
	}
	copy(q.inputs.axes, q.whole.axes)
	copy(q.inputs.values, q.whole.values)
	q.fix(pivots, len(q.dims), chosen)
	for axis := range pivots {
		best := q.work.Scratch(q.dims[0])
		q.outputs.reset()
		q.outputs.add(allAxes[:1], best)
		q.contract(tensor.MaxSum, 0)
		if chosen[axis] = slices.Index(best, slices.Max(best)); axis < pivots-1 {
			q.fix(0, 1, chosen[axis:])
		}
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
