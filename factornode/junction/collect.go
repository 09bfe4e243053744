package junction

import (
	"math"
	"slices"
	"sort"

	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/internal/kernel"
	"github.com/lent-inference/lent/internal/tensor"
)

// enter makes the block of a node the one in hand.
func (q *clique) enter(node int32, down bool) {
	b := q.blocks[sort.Search(len(q.blocks), func(i int) bool { return q.blocks[i].end > node })]
	if q.block, q.staged, q.stretch.end, q.settled = b, nil, 0, false; down && b.closed {
		return
	}
	if q.shapes[b.first] == nil {
		for node := b.first; node < b.end; node++ {
			q.shapes[node] = q.findShape(node)
			q.continuing[node] = node > b.first && q.cases == nil && q.temperature == belief.Sum && q.continues(node)
		}
	}
	q.fetch(down || b.closed)
	if !down && q.temperature == belief.Sum {
		for i := range q.runs {
			q.logMass.add(q.runs[i].totalShift())
		}
	}
}

// Collect implements elimination.Algebra.
func (q *clique) Collect(node int32) (err error) {
	if node >= q.end {
		q.enter(node, false)
	}
	if node >= q.collected && node+1 < q.end && q.continuing[node+1] {
		q.collected, err = q.collectStretch(node)
	}
	if node >= q.collected {
		err = q.collectNode(node)
	}
	if err != nil {
		return err
	}
	if q.closed && !q.settled && node == q.end-1 {
		for node >= q.first {
			node = q.distribute(node) - 1
		}
	}
	return nil
}

func (q *clique) collectNode(node int32) error {
	q.take(node)
	message := q.Messages[node]
	if possible := q.collectPlain(node, message) || q.collectLogs(node, message); !possible {
		return q.impossible(node)
	}
	if q.cases != nil && node == q.Nodes()-1 && !q.HasParent() {
		q.finishCases(message)
	}
	return nil
}

// collectPlain makes the node's message from plain weights, if the result can be trusted and is not all zero.
func (q *clique) collectPlain(node int32, message []float64) bool {
	if q.temperature == belief.Max {
		return false
	}
	depth, plain := q.loadPlain(node)
	if !plain {
		return false
	}
	sums := message[:len(message)-1]
	if q.isSmall() {
		q.sumSmall(sums)
	} else {
		q.outputs.add(q.separatorAxes(), sums)
		q.contract(tensor.SumProduct, 1)
	}
	return q.finishPlain(node, message, depth)
}

// finishPlain scales a message that holds plain sums, unless they are all zero or, for inputs of that depth, not to be trusted.
func (q *clique) finishPlain(node int32, message []float64, depth int) bool {
	sums, exponent := message[:len(message)-1], 0
	least, most := sums[0], sums[0]
	if len(sums) > 1 {
		least, most = kernel.Range(sums)
	}
	switch {
	case most == 0 || depth > safeDepth && least < leastSafe:
		return false
	case len(sums) == 1 && q.cases == nil:
		// This is a root. It gives up its mass, and sends itself the message from above.
		q.logMass.multiply(most)
		sums[0], depth = 1/most, 0
	case least == 0:
		exponent, depth = scale(sums, sums)
	default:
		exponent, depth = scaleWithin(sums, sums, least, most)
	}
	message[len(sums)], q.divisors[node] = float64(depth), divisor{plain: true, amount: float64(exponent)}
	q.logMass.exponent += exponent
	return true
}

// collectLogs makes the node's message from logs, and tells whether any of its entries is possible.
func (q *clique) collectLogs(node int32, message []float64) bool {
	q.loadLogs(node)
	logs := message[:len(message)-1]
	if q.temperature == belief.Max && q.isSmall() {
		q.maximiseSmall(logs)
	} else {
		q.outputs.add(q.separatorAxes(), logs)
		q.contract(tensor.MaxSum, 0)
	}
	if q.temperature == belief.Sum {
		q.sumBelowPeaks(logs)
	}
	peak := q.work.Scratch(1)
	depth := depthOfLogs(kernel.ShiftRows(logs, logs, peak))
	possible := slices.Contains(logs, 0)
	if !possible && q.lenient {
		q.logMass.add(math.Inf(-1))
	}
	if q.temperature == belief.Sum && depth <= safeDepth {
		kernel.Exp(logs, logs)
	} else {
		depth = inLogs
	}
	message[len(logs)], q.divisors[node] = float64(depth), divisor{amount: peak[0]}
	q.logMass.add(peak[0])
	if q.temperature == belief.Sum {
		// The factors' shifts were counted with their block, and these logs still had them.
		for _, slot := range q.factors {
			run, table := q.tableAt(slot)
			q.logMass.add(-run.shifts[table])
		}
	}
	// Among cases, an impossible one is an answer like any other.
	return possible || q.cases != nil || q.lenient
}

// sumBelowPeaks turns the log of each sum's largest term into the log of the sum.
func (q *clique) sumBelowPeaks(logs []float64) {
	negated := q.work.Scratch(len(logs))
	for i, peak := range logs {
		if negated[i] = -peak; math.IsInf(peak, -1) {
			negated[i] = 0
		}
	}
	q.inputs.add(q.separatorAxes(), negated)
	q.contract(tensor.SumExp, 0)
	kernel.Log(logs, logs)
	kernel.Sub(logs, logs, negated)
}
