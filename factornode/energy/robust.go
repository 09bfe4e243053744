package energy

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/lent-inference/lent/factornode/codec"
)

// Tail is how a robust loss grows for large residuals.
type Tail uint8

// The tails. Their numbers are stored.
const (
	// Squared is the tail of the plain squared norm.
	Squared Tail = iota
	// Huber grows linearly beyond the scale.
	Huber
	// Cauchy grows as a logarithm beyond the scale.
	Cauchy
	// Graduated stops growing at the scale. Methods approach it through a series of smoother losses.
	Graduated
)

// Robust is a scalarisation of a whitened residual that grows more slowly than
// its square. The zero Robust is the squared norm itself.
type Robust struct {
	Tail Tail
	// Scale is the length of residual at which the tail starts. At 0, it is the root of OutlierCut.
	Scale float64
}

// ParseRobust reads "huber:K", "cauchy:K", "graduated" or "graduated:K".
func ParseRobust(text string) (Robust, error) {
	name, scale, scaled := strings.Cut(strings.ToLower(text), ":")
	tail, known := map[string]Tail{"huber": Huber, "cauchy": Cauchy, "graduated": Graduated}[name]
	if tail == Graduated && !scaled {
		return Robust{Tail: tail}, nil
	}
	k, err := strconv.ParseFloat(scale, 64)
	if !known || err != nil || !(k > 1e-100 && k < 1e100) {
		return Robust{}, fmt.Errorf("expected huber:K, cauchy:K or graduated, with K above 0, found %q", text)
	}
	return Robust{Tail: tail, Scale: k}, nil
}

// OutlierCut returns the squared length that one in a thousand whitened residuals with that many rows exceeds.
func OutlierCut(rows int) float64 { return distuv.ChiSquared{K: float64(rows)}.Quantile(0.999) }

// For returns the loss with its scale set for residuals with that many rows.
func (r Robust) For(rows int) Robust {
	if r.Tail != Squared && r.Scale == 0 {
		r.Scale = math.Sqrt(OutlierCut(rows))
	}
	return r
}

// Weigh takes the squared length of a residual. It returns twice the loss, and
// the derivative of that, which is the residual's weight in least squares.
// Slack softens the corner of a graduated loss: it is exact at 0, and nearly convex when large.
func (r Robust) Weigh(chi2, slack float64) (cost, weight float64) {
	square := r.Scale * r.Scale
	switch {
	case r.Tail == Huber && chi2 > square:
		length := math.Sqrt(chi2)
		return 2*r.Scale*length - square, r.Scale / length
	case r.Tail == Cauchy:
		return square * math.Log1p(chi2/square), square / (square + chi2)
	case r.Tail == Graduated && chi2 >= square*(1+slack):
		return square, 0
	case r.Tail == Graduated && chi2*(1+slack) > square:
		root := math.Sqrt(chi2 * square * (1 + slack))
		return (2*root - square - chi2) / slack, (root/chi2 - 1) / slack
	default:
		return chi2, 1
	}
}

// Apply implements Scalarisation.
func (r Robust) Apply(vector []float64) float64 {
	cost, _ := r.For(len(vector)).Weigh(floats.Dot(vector, vector), 0)
	return cost / 2
}

// Linear is false.
func (Robust) Linear() bool { return false }

// Code implements codec.Coder.
func (r *Robust) Code(c *codec.Codec) {
	codec.Number(c, &r.Tail)
	codec.Number(c, &r.Scale)
}
