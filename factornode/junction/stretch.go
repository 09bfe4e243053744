package junction

import (
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/kernel"
)

// A stretch is consecutive small nodes that differ only in their numbers: the
// links of a chain, or variables that stand alone. Its tables lie evenly in
// memory, so it is set up once and then does the arithmetic of small.go alone.
type stretch struct {
	// along has the factors on the pivots, and across the one that reaches the separator, if any.
	along  []stream
	across stream
	// chained tells that each node has the one before it as its child.
	chained bool
}

// shortestStretch is the fewest nodes that repay the setting up.
const shortestStretch = 4

// stream is one factor of each node of a stretch. A stride is 0 where all share the memory.
type stream struct {
	weights, posteriors     []float64
	stride, posteriorStride int
}

// continues tells whether a node can be in one stretch with the node before it.
func (q *clique) continues(node int32) bool {
	s := q.shapes[node]
	if s != q.shapes[node-1] || !s.small || len(s.across) > 1 || len(s.along) == 0 ||
		slices.ContainsFunc(s.along, func(p placed) bool { return !p.direct || len(s.inputs[p.input]) != s.pivots }) {
		return false
	}
	factors := q.Factors(node)
	for _, n := range [2]int32{node - 1, node} {
		if children := q.Children.Of(n); len(children) > 1 || len(children) == 1 && children[0] != n-1 {
			return false
		}
	}
	return (len(s.across) == 0 || s.across[0].input < len(factors)) &&
		slices.EqualFunc(factors, q.Factors(node-1), func(a, b factornode.Slot) bool { return a.Group == b.Group })
}

// openStretch readies the stretch that starts at a node, unless its tables lie unevenly.
func (q *clique) openStretch(first int32, down bool) bool {
	q.take(first)
	st, next := &q.stretch, q.Factors(first+1)
	st.along, st.across, st.chained = st.along[:0], stream{}, len(q.children) == 1
	for input, slot := range q.factors {
		run, table := q.tableAt(slot)
		if len(run.shifts) != 1 && len(run.shifts) != len(run.tables) {
			return false
		}
		_, nextTable := q.tableAt(next[input])
		s := stream{weights: run.weights[run.starts[table]:], stride: int(run.starts[nextTable] - run.starts[table])}
		if down {
			s.posteriors = q.posteriorOf(slot)
			s.posteriorStride = len(s.posteriors) - len(q.posteriorOf(next[input]))
		}
		if len(q.shape.across) == 0 || q.shape.across[0].input != input {
			st.along = append(st.along, s)
		} else {
			st.across = s
		}
	}
	q.staged = nil
	return true
}

// at returns the k-th node of the stretch as factorise would, and its child's message.
func (q *clique) at(k int, node int32, laidOut bool) (vector, matrix, child []float64) {
	st, s := &q.stretch, q.shape
	if st.chained {
		child = q.Messages[node-1][:s.rows]
		vector = child
	}
	for i := range st.along {
		if weights := st.along[i].weights[k*st.along[i].stride:][:s.rows]; vector == nil {
			vector = weights
		} else {
			kernel.Mul(q.vector[:s.rows], vector, weights)
			vector = q.vector[:s.rows]
		}
	}
	if len(s.across) == 0 {
		return vector, nil, child
	}
	if matrix = st.across.weights[k*st.across.stride:]; !s.across[0].direct {
		if !laidOut || st.across.stride != 0 {
			for e, entry := range s.across[0].index {
				q.matrix[e] = matrix[entry]
			}
		}
		matrix = q.matrix[:]
	}
	return vector, matrix, child
}

// collectStretch collects nodes from first on while their sums are safe, and returns the first that is left.
func (q *clique) collectStretch(first int32) int32 {
	end := first + 1
	for end < q.end && q.continuing[end] {
		end++
	}
	if end-first < shortestStretch || !q.openStretch(first, false) || q.stretch.chained && fromMessage(q.Messages[first-1]).logs() {
		return first
	}
	for node := first; node < end; node++ {
		vector, matrix, _ := q.at(int(node-first), node, node > first)
		message := q.Messages[node]
		if sums := message[:len(message)-1]; matrix == nil {
			sums[0] = total(vector)
		} else {
			kernel.SumRows(sums, matrix, vector)
		}
		if !q.finishPlain(node, message, safeDepth+1) {
			return node
		}
	}
	return end
}

// distributeStretch distributes plain nodes from last down, and returns the last that it did, or last+1.
func (q *clique) distributeStretch(last int32) int32 {
	first := last
	for q.continuing[first] && q.divisors[first-1].plain {
		first--
	}
	if last+1-first < shortestStretch || !q.divisors[last].plain || !q.openStretch(first, true) {
		return last + 1
	}
	st, s := &q.stretch, q.shape
	onRows := q.sums[:s.rows]
	for node := last; node >= first; node-- {
		k := int(node - first)
		vector, matrix, child := q.at(k, node, node < last)
		above, scale := q.Messages[node][:s.columns], powerOfTwo(-int(q.divisors[node].amount))
		if matrix == nil {
			kernel.Scale(onRows, vector, scale*above[0])
		} else {
			joint := q.jointFor(&s.across[0], st.across.posteriors[k*st.across.posteriorStride:])
			kernel.WeighRows(onRows, joint, matrix, vector, above, scale)
		}
		for i := range st.along {
			posterior := st.along[i].posteriors[k*st.along[i].posteriorStride:][:s.rows]
			kernel.Add(posterior, posterior, onRows)
		}
		if child != nil {
			kernel.Ratio(child, onRows, child)
		}
		if !q.rehearsal {
			q.recordSmall(node, onRows)
		}
	}
	return first
}
