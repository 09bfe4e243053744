package junction

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/internal/kernel"
	"github.com/lent-inference/lent/internal/tensor"
)

// Collect implements elimination.Algebra.
func (q *clique) Collect(node int32) error {
	if err := q.load(node); err != nil {
		return err
	}
	message := q.Messages[node]
	values := message[:len(message)-1]
	inPlace := func(int) []float64 { return values }
	q.outputs.add(q.separatorAxes(node), values)

	var w weights
	var shift float64
	switch {
	case q.temperature == belief.Max:
		q.takeLogs()
		q.contract(tensor.MaxSum, 0)
		w, shift = scaledLogs(values, inPlace, false)
	case q.sumPlainly(values):
		q.plain[node] = 1
		w, shift = scaled(values, inPlace)
	default:
		q.sumInLogs(values)
		w, shift = scaledLogs(values, inPlace, true)
	}
	if math.IsInf(shift, -1) {
		return q.impossible(node)
	}
	if len(q.Separator(node)) == 0 && !w.logs() {
		// A root gives up all its mass. What is left, 1, is then the message that it needs from above.
		shift, values[0] = shift+math.Log(values[0]), 1
	}
	message[len(values)] = float64(w.depth)
	q.shifts[node] = shift
	q.logMass.add(shift + q.factorShift)
	return nil
}

// sumPlainly multiplies plain weights, and tells whether the sums can be trusted.
func (q *clique) sumPlainly(sums []float64) bool {
	depth := 0
	for _, d := range q.depths {
		if d == inLogs {
			return false
		}
		depth += d
	}
	q.contract(tensor.SumProduct, 1)
	return depth <= safeDepth || !slices.ContainsFunc(sums, func(sum float64) bool { return sum < leastSafe })
}

// sumInLogs gives the log of each sum, which it takes relative to its own largest term.
func (q *clique) sumInLogs(logs []float64) {
	q.takeLogs()
	q.contract(tensor.MaxSum, 0)
	negated := q.work.Scratch(len(logs))
	for i, peak := range logs {
		if negated[i] = -peak; math.IsInf(peak, -1) {
			negated[i] = 0
		}
	}
	q.inputs.add(q.outputs.axes[0], negated)
	q.contract(tensor.SumExp, 0)
	kernel.Log(logs, logs)
	kernel.Sub(logs, logs, negated)
}
