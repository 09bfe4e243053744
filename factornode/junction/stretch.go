package junction

import (
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/kernel"
	"github.com/lent-inference/lent/internal/memory"
)

// A stretch is consecutive small nodes that differ only in their numbers: the links of a
// chain, the leaves of a star, or variables that stand alone. It is set up once, and what
// its nodes do not need from each other is done for all of them in one call of a kernel.
type stretch struct {
	first, end int32
	*shape
	// along has the factors on the pivots, and across the one that reaches the separator, if any.
	along  []stream
	across stream
	// chained tells that each node has the one before it as its child.
	chained bool
	// local has a row for each node, with the product of its along factors.
	local []float64
	// laidOut is the table of across that matrix holds, or nil.
	laidOut *float64

	// The rest is scratch. posteriors has a row for each node, and perNode a number.
	products, matrix, posteriors, perNode, inverses []float64
	chainScratch
}

// shortestStretch is the fewest nodes that repay the setting up.
const shortestStretch = 4

// stream is one factor of each node of a stretch: every step-th of a run, from first on.
type stream struct {
	run         *groupRun
	first, step int
}

func (s stream) weights(width int) kernel.Picked {
	return kernel.Picked{Values: s.run.weights, At: s.run.at[s.first:], Step: s.step, Width: width}
}

func (s stream) posteriors(width int) kernel.Picked {
	return kernel.Picked{Values: s.run.posteriors, At: s.run.posteriorAt[s.first:], Step: s.step, Width: width}
}

// dense tells whether the stream's tables follow each other in memory, and likewise its posteriors.
func (s stream) dense() bool { return s.step == 1 && len(s.run.shifts) == len(s.run.tables) }

func (st *stretch) count() int { return int(st.end - st.first) }

// continues tells whether a node can be in one stretch with the node before it.
func (q *clique) continues(node int32) bool {
	s := q.shapes[node]
	if s != q.shapes[node-1] || !s.repeatable {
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

// openStretch makes the nodes from first up to end the stretch in hand, unless they are that already.
func (q *clique) openStretch(first, end int32) *stretch {
	st := &q.stretch
	if st.first == first && st.end == end {
		return st
	}
	q.take(first)
	st.first, st.end, st.shape, st.chained = first, end, q.shape, len(q.children) == 1
	st.along, st.across, st.laidOut = st.along[:0], stream{}, nil
	for input, slot := range q.factors {
		run := &q.runs[q.runOf[slot.Group]]
		s := stream{run: run, first: int(slot.Index - run.first), step: int(q.Factors(first + 1)[input].Index - slot.Index)}
		if len(q.shape.across) == 0 || q.shape.across[0].input != input {
			st.along = append(st.along, s)
		} else {
			st.across = s
		}
	}
	st.multiplyAlong()
	st.perNode, st.posteriors = memory.Resize(st.perNode, st.count()), memory.Resize(st.posteriors, len(st.local))
	return st
}

func (st *stretch) multiplyAlong() {
	st.products, st.local = memory.Resize(st.products, st.count()*st.rows), nil
	for _, s := range st.along {
		if !s.dense() {
			continue
		}
		if weights := s.run.weights[s.run.at[s.first]:][:len(st.products)]; st.local == nil {
			st.local = weights
		} else {
			kernel.Mul(st.products, st.local, weights)
			st.local = st.products
		}
	}
	if st.local == nil {
		clear(st.products)
		kernel.Shift(st.products, st.products, 1)
		st.local = st.products
	}
	for _, s := range st.along {
		if !s.dense() {
			kernel.MulPicked(st.products, st.local, s.weights(st.rows))
			st.local = st.products
		}
	}
}

// matrixAt returns the across factor of the k-th node, laid out as the clique is.
func (st *stretch) matrixAt(k int) []float64 {
	s, place := st.across, &st.shape.across[0]
	table := s.run.weights[s.run.at[s.first+k*s.step]:]
	if place.direct {
		return table[:len(place.index)]
	}
	if st.laidOut != &table[0] {
		st.matrix, st.laidOut = memory.Resize(st.matrix, len(place.index)), &table[0]
		for e, entry := range place.index {
			st.matrix[e] = table[entry]
		}
	}
	return st.matrix
}

// vectorAt returns the product of all that lies along the rows of the k-th node.
func (q *clique) vectorAt(k int) []float64 {
	st := &q.stretch
	local := st.local[k*st.rows:][:st.rows]
	if !st.chained {
		return local
	}
	kernel.Mul(q.vector[:st.rows], local, q.Messages[st.first+int32(k)-1])
	return q.vector[:st.rows]
}

// collectStretch collects the stretch that starts at a node, if it is long enough, and returns the first node that is left.
func (q *clique) collectStretch(first int32) (int32, error) {
	end := first + 1
	for end < q.end && q.continuing[end] {
		end++
	}
	if end-first < shortestStretch {
		return first, nil
	}
	st := q.openStretch(first, end)
	if st.across.run == nil && q.collectAlone() || st.isUniformChain() && q.collectChain() {
		return end, nil
	}
	for node := first; node < end; node++ {
		if message := q.Messages[node]; st.across.run != nil && !(st.chained && fromMessage(q.Messages[node-1]).logs()) {
			kernel.SumRows(message[:st.columns], st.matrixAt(int(node-first)), q.vectorAt(int(node-first)))
			if q.finishPlain(node, message, safeDepth+1) {
				continue
			}
		}
		if err := q.collectNode(node); err != nil {
			return end, err
		}
	}
	return end, nil
}

// collectAlone is finishPlain for a stretch of roots, if all their sums are safe.
func (q *clique) collectAlone() bool {
	st := &q.stretch
	totals := st.perNode
	kernel.TotalRows(totals, st.local)
	if least, _ := kernel.Range(totals); least < leastSafe || st.chained {
		return false
	}
	if q.closed && st.first == q.first && st.end == q.end {
		// The block is this stretch and no more, so it goes down at once and needs no messages.
		st.inverses = memory.Resize(st.inverses, len(totals))
		for k, total := range totals {
			st.inverses[k] = 1 / total
		}
		kernel.ScaleRows(st.posteriors, st.local, st.inverses)
		q.finishStretch()
		q.settle()
		q.settled = true
	} else {
		divisors := q.divisors[st.first:st.end]
		for k, message := range q.Messages[st.first:st.end] {
			message[0], message[1], divisors[k] = 1/totals[k], 0, divisor{plain: true}
		}
	}
	kernel.Log(totals, totals)
	q.logMass.add(kernel.Sum(totals))
	return true
}

// distributeStretch distributes plain nodes from last down, and returns the last that it did, or last+1.
func (q *clique) distributeStretch(last int32) int32 {
	first := last
	for q.divisors[last].plain && q.continuing[first] && q.divisors[first-1].plain {
		first--
	}
	if last+1-first < shortestStretch || len(q.shapes[last].across) == 0 && len(q.Children.Of(last)) > 0 {
		return last + 1
	}
	st := q.openStretch(first, last+1)
	scales := st.perNode
	for k, divisor := range q.divisors[st.first:st.end] {
		scales[k] = powerOfTwo(-int(divisor.amount))
	}
	switch {
	case st.across.run == nil:
		for k, above := range q.Messages[st.first:st.end] {
			scales[k] *= above[0]
		}
		kernel.ScaleRows(st.posteriors, st.local, scales)
	case st.isUniformChain() && !q.accounted():
		q.distributeChain(scales)
	default:
		q.distributeInTurn(scales)
	}
	q.finishStretch()
	return first
}

// finishStretch hands the posteriors of the pivots to the factors along them, and to the output.
func (q *clique) finishStretch() {
	st := &q.stretch
	for _, s := range st.along {
		if to := s.posteriors(st.rows); s.dense() {
			sums := to.Values[to.At[0]:][:len(st.posteriors)]
			kernel.Add(sums, sums, st.posteriors)
		} else {
			kernel.AddToPicked(to, st.posteriors)
		}
	}
	q.shape = st.shape
	for k := st.count() - 1; k >= 0 && !q.rehearsal; k-- {
		q.recordSmall(st.first+int32(k), st.posteriors[k*st.rows:][:st.rows])
	}
}

// distributeInTurn gives each node's across factor a posterior of its own.
func (q *clique) distributeInTurn(scales []float64) {
	st := &q.stretch
	joints := st.across.posteriors(0)
	for k := st.count() - 1; k >= 0; k-- {
		node, onRows := st.first+int32(k), st.posteriors[k*st.rows:][:st.rows]
		joint := q.jointFor(&st.shape.across[0], joints.Values[joints.At[k*joints.Step]:])
		kernel.WeighRows(onRows, joint, st.matrixAt(k), q.vectorAt(k), q.Messages[node][:st.columns], scales[k])
		if st.chained {
			child := q.Messages[node-1][:st.rows]
			kernel.Ratio(child, onRows, child)
		}
	}
}
