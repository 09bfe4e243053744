package junction

import (
	"math"

	"github.com/lent-inference/lent/internal/kernel"
)

// Weights are plain numbers wherever that is safe, and logs elsewhere. A plain
// table is scaled to at most 1, so no product overflows, and knows its depth: how
// many binary orders its nonzero entries go below 1. If the depths in a node add
// up to at most safeDepth, nothing underflows either. If they do not, but each
// sum still comes out within safeDepth, what underflowed was far below rounding.
// Any other node works in logs.
const (
	safeDepth = 900
	leastSafe = 0x1p-900
	// inLogs is the depth of a table of log weights.
	inLogs = math.MaxInt32
)

// weights is a table up to a constant factor.
type weights struct {
	values []float64
	depth  int
}

func (w weights) logs() bool { return w.depth == inLogs }

// A message is a table followed by its depth.
func fromMessage(message []float64) weights {
	last := len(message) - 1
	return weights{values: message[:last], depth: int(message[last])}
}

// binaryOrder is the exponent of x. That of a subnormal is too high, but beyond any safe depth.
func binaryOrder(x float64) int { return int(math.Float64bits(x)>>52) - 1023 }

func span(values []float64) (least, most float64) {
	if len(values) > 8 {
		return kernel.Span(values)
	}
	least = math.Inf(1)
	for _, x := range values {
		if x > most {
			most = x
		}
		if x > 0 && x < least {
			least = x
		}
	}
	return least, most
}

// scaled divides plain weights by a power of two, unless their largest is just
// below 1 already. It returns the log of that divisor, or -Inf if all are zero.
// The result is values itself, or else is in the memory that room gives.
func scaled(values []float64, room func(n int) []float64) (w weights, shift float64) {
	// A long table is left some room to grow, so that it is not scaled at every node.
	const drift, long = 24, 1024
	least, most := span(values)
	low, high := binaryOrder(least), binaryOrder(most)+1
	switch {
	case most == 0:
		return weights{values: values}, math.Inf(-1)
	case most <= 1 && high >= -drift && low >= -safeDepth:
		return weights{values: values, depth: -low}, 0
	case high-low > safeDepth || low < -safeDepth || high > safeDepth:
		logs := room(len(values))
		kernel.Log(logs, values)
		return scaledLogs(logs, func(int) []float64 { return logs }, true)
	case len(values) >= long:
		high += drift / 2
	}
	w = weights{values: room(len(values)), depth: high - low}
	kernel.Scale(w.values, values, math.Float64frombits(uint64(1023-high)<<52))
	return w, float64(high) * math.Ln2
}

// scaledLogs is scaled for log weights. If mayLeaveLogs, a table of safe depth becomes plain.
func scaledLogs(logs []float64, room func(n int) []float64, mayLeaveLogs bool) (w weights, shift float64) {
	least, most := math.Inf(1), math.Inf(-1)
	for _, x := range logs {
		if x > most {
			most = x
		}
		if x < least && x >= -math.MaxFloat64 {
			least = x
		}
	}
	if math.IsInf(most, -1) {
		return weights{values: logs, depth: inLogs}, most
	}
	w = weights{values: room(len(logs)), depth: inLogs}
	kernel.Shift(w.values, logs, -most)
	if depth := (most-least)/math.Ln2 + 1; mayLeaveLogs && depth <= safeDepth {
		kernel.Exp(w.values, w.values)
		w.depth = int(depth)
	}
	return w, most
}

// compensated adds up many logs without losing their last digits (Neumaier's sum).
type compensated struct{ sum, lost float64 }

func (c *compensated) add(x float64) {
	next := c.sum + x
	if math.Abs(c.sum) >= math.Abs(x) {
		c.lost += c.sum - next + x
	} else {
		c.lost += x - next + c.sum
	}
	c.sum = next
}

func (c *compensated) total() float64 { return c.sum + c.lost }
