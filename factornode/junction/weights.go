package junction

import (
	"math"

	"github.com/lent-inference/lent/internal/kernel"
)

// Weights are plain numbers wherever that is safe, and logs elsewhere. Each table
// is scaled to lie around 1, and knows its reach: how many binary orders its
// nonzero entries stray from 1. A node whose reaches add up to at most safeReach
// can neither overflow nor underflow, in either pass. Any other works in logs.
const (
	safeReach = 480
	// A table is not rescaled while its centre is within this many binary orders of 1.
	driftAllowed = 24
	// inLogs is the reach of a table of log weights.
	inLogs = math.MaxInt32
)

// weights is a table up to a constant factor.
type weights struct {
	values []float64
	reach  int
}

func (w weights) logs() bool { return w.reach == inLogs }

// A message is a table followed by its reach.
func fromMessage(message []float64) weights {
	last := len(message) - 1
	return weights{values: message[:last], reach: int(message[last])}
}

// binaryOrder is the exponent of x. That of a subnormal is too high, but beyond any safe reach.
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

// centred divides plain weights by a power of two if they have drifted from 1.
// It returns the log of that divisor, or -Inf if all are zero. The result is
// values itself, or else is in the memory that room gives.
func centred(values []float64, room func(n int) []float64) (w weights, shift float64) {
	least, most := span(values)
	if most == 0 {
		return weights{values: values}, math.Inf(-1)
	}
	low, high := binaryOrder(least), binaryOrder(most)+1
	centre := (low + high) / 2
	if -driftAllowed <= centre && centre <= driftAllowed || low < -2*safeReach || high > 2*safeReach {
		return weights{values: values, reach: max(-low, high)}, 0
	}
	scaled := room(len(values))
	kernel.Scale(scaled, values, math.Ldexp(1, -centre))
	return weights{values: scaled, reach: max(centre-low, high-centre)}, float64(centre) * math.Ln2
}

// centredLogs is centred for log weights. If mayLeaveLogs, a table of safe reach becomes plain.
func centredLogs(logs []float64, room func(n int) []float64, mayLeaveLogs bool) (w weights, shift float64) {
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
		return weights{values: logs, reach: inLogs}, most
	}
	scaled := room(len(logs))
	if reach := (most-least)/2/math.Ln2 + 1; mayLeaveLogs && reach <= safeReach {
		shift = least + (most-least)/2
		kernel.Shift(scaled, logs, -shift)
		kernel.Exp(scaled, scaled)
		return weights{values: scaled, reach: int(reach)}, shift
	}
	kernel.Shift(scaled, logs, -most)
	return weights{values: scaled, reach: inLogs}, most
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
