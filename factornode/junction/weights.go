package junction

import (
	"math"

	"github.com/lent-inference/lent/factornode/codec"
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

// binaryOrder is the exponent of x, or a bound below it for a subnormal.
func binaryOrder(x float64) int {
	if field := int(math.Float64bits(x) >> 52); field > 0 {
		return field - 1023
	}
	return -1074
}

func powerOfTwo(exponent int) float64 {
	if exponent < -1022 {
		return math.Ldexp(1, exponent)
	}
	return math.Float64frombits(uint64(exponent+1023) << 52)
}

// short is the most numbers for which a plain loop beats a call to a kernel.
const short = 4

// span is kernel.Span. Numbers that are not negative are ordered as their bits are, which needs no branch.
func span(values []float64) (least, most float64) {
	if len(values) > short {
		return kernel.Span(values)
	}
	const sign = 1 << 63
	below, top := uint64(sign), uint64(0)
	for _, x := range values {
		bits := math.Float64bits(x) &^ sign
		below, top = min(below, bits-1), max(top, bits)
	}
	return math.Float64frombits(below + 1), math.Float64frombits(top)
}

// scale sets dst, which may be values, to plain weights divided by 2^exponent.
func scale(dst, values []float64) (exponent, depth int) {
	least, most := span(values)
	return scaleWithin(dst, values, least, most)
}

// scaleWithin is scale for weights whose span is known.
func scaleWithin(dst, values []float64, least, most float64) (exponent, depth int) {
	// A long table is left some room to grow, so that it is not scaled at every node.
	const drift, long = 24, 1024
	low, high := binaryOrder(least), max(binaryOrder(most)+1, -1000)
	switch {
	case most == 0:
		clear(dst)
		return 0, 0
	case most <= 1 && high >= -drift:
		if &dst[0] != &values[0] {
			copy(dst, values)
		}
		return 0, -low
	case len(values) >= long:
		high += drift / 2
	}
	if by := powerOfTwo(-high); len(values) > short {
		kernel.Scale(dst, values, by)
	} else {
		for i, x := range values {
			dst[i] = x * by
		}
	}
	return high, high - low
}

// depthOfLogs returns the depth of weights whose logs go from least to 0.
func depthOfLogs(least float64) int { return int(min(-least*math.Log2E, safeDepth)) + 1 }

// logProduct is the log of a product of very many terms.
type logProduct struct {
	// sum and lost are Neumaier's compensated sum.
	sum, lost float64
	// pending is a product of plain terms whose log has not been taken yet, or 0.
	pending float64
	// exponent is that of a power of two.
	exponent int
}

func (p *logProduct) Code(c *codec.Codec) {
	codec.Number(c, &p.sum, &p.lost, &p.pending)
	codec.Number(c, &p.exponent)
}

func (p *logProduct) add(log float64) {
	next := p.sum + log
	if math.Abs(p.sum) >= math.Abs(log) {
		p.lost += p.sum - next + log
	} else {
		p.lost += log - next + p.sum
	}
	p.sum = next
}

// multiply takes a term from leastSafe to 2^64.
func (p *logProduct) multiply(term float64) {
	if p.pending != 0 {
		term *= p.pending
	}
	if p.pending = term; term < 0x1p-100 || term > 0x1p100 {
		p.add(math.Log(term))
		p.pending = 0
	}
}

func (p *logProduct) total() float64 {
	whole := *p
	if whole.add(float64(p.exponent) * math.Ln2); p.pending != 0 {
		whole.add(math.Log(p.pending))
	}
	return whole.sum + whole.lost
}
