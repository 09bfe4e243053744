package conjugate

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/factornode/codec"
)

// lanczos is the course of conjugate gradients in one lane. Its numbers make the
// tridiagonal T to which the preconditioned matrix A reduces on the Krylov space
// of the lane's start. A function of T stands for the same function of A there.
type lanczos struct {
	// norms has r'z before each step and after the last, and lengths the length of each.
	norms, lengths []float64
	// direction is p'Mp for the direction in hand.
	direction float64
}

func (l *lanczos) Code(c *codec.Codec) {
	codec.Numbers(c, &l.norms, &l.lengths)
	codec.Number(c, &l.direction)
}

func (l *lanczos) norm() float64 { return l.norms[len(l.norms)-1] }

// spent tells that nothing is left to solve, so that the lane takes no more steps.
func (l *lanczos) spent() bool { return l.norm() <= 1e-60*l.norms[0] }

// keep returns the share of the last direction that the direction of a step keeps.
func (l *lanczos) keep(step int) float64 {
	if step == 0 {
		return 0
	}
	return l.norms[step] / l.norms[step-1]
}

// decrement returns b'x for the solution so far.
func (l *lanczos) decrement() (sum float64) {
	for step, length := range l.lengths {
		sum += length * l.norms[step]
	}
	return sum
}

// entries returns the diagonal entry of T in a row, and the square of the one to its left.
func (l *lanczos) entries(row int) (diagonal, leftSquared float64) {
	if row == 0 {
		return 1 / l.lengths[0], 0
	}
	ratio := l.keep(row) / l.lengths[row-1]
	return 1/l.lengths[row] + ratio, ratio / l.lengths[row-1]
}

// pivots sets those of the factorisation of T + shift, and tells whether all are positive.
func (l *lanczos) pivots(dst []float64, shift float64) bool {
	pivot := 1.0
	for row := range l.lengths {
		diagonal, leftSquared := l.entries(row)
		if pivot = diagonal + shift - leftSquared/pivot; !(pivot > 0) {
			return false
		}
		dst[row] = pivot
	}
	return true
}

// lowest returns the least eigenvalue of T, to within a tenth from below, or 1 if that is less.
func (l *lanczos) lowest() float64 {
	low, high, scratch := 1e-18, 1.0, make([]float64, len(l.lengths))
	for high > 1.1*low {
		if middle := math.Sqrt(low * high); l.pivots(scratch, -middle) {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}

// resolvents calls visit with the first column of inv(T + s), and a weight, for
// shifts s that are evenly spaced in log s. The weighted sum is the integral over
// s, and the trapezoidal rule is exact to about 1e-7 for the functions used here.
func (l *lanczos) resolvents(visit func(shift, weight float64, column []float64)) {
	const spacing, first, last = 1.0, -80.0, 40.0
	pivots, column := make([]float64, len(l.lengths)), make([]float64, len(l.lengths))
	below := func(row int) float64 { return -math.Sqrt(l.keep(row+1)) / l.lengths[row] / pivots[row] }
	for exponent := first; exponent <= last && len(column) > 0; exponent += spacing {
		shift := math.Exp(exponent)
		if !l.pivots(pivots, shift) {
			continue
		}
		forward := 1.0
		for row := range column {
			column[row], forward = forward/pivots[row], -below(row)*forward
		}
		for row := len(column) - 2; row >= 0; row-- {
			column[row] -= below(row) * column[row+1]
		}
		visit(shift, spacing*shift, column)
	}
}

// logForm returns v' log(A) v for the lane's start v. For a probe, its mean is the
// log determinant of A, and its variance is the mean of 2 |log(A) v|².
func (l *lanczos) logForm() (form, variance float64) {
	logColumn := make([]float64, len(l.lengths))
	l.resolvents(func(shift, weight float64, column []float64) {
		// At large shifts the two terms differ by less than their rounding.
		if shift < 1e9 {
			column[0] -= 1 / (1 + shift)
			floats.AddScaled(logColumn, -weight, column)
		}
	})
	if len(logColumn) == 0 {
		return 0, 0
	}
	return l.norms[0] * logColumn[0], 2 * l.norms[0] * floats.Dot(logColumn, logColumn)
}

// rootWeights returns the weight of each direction in inv(sqrt(A)) v. For a probe,
// that is a sample of the posterior less its mean. Each direction is used as it comes,
// so the lane is run a second time rather than have them all stored.
func (l *lanczos) rootWeights() []float64 {
	weights := make([]float64, len(l.lengths))
	l.resolvents(func(shift, weight float64, column []float64) {
		for row, value := range column {
			weights[row] += weight / math.Sqrt(shift) / math.Pi * value
		}
	})
	// Those are the weights of the unit vectors along each z, and z = p - keep * (the p before).
	for row := range weights {
		weights[row] *= math.Sqrt(l.norms[0] / l.norms[row])
		if row > 0 {
			weights[row-1] -= l.keep(row) * weights[row]
		}
	}
	return weights
}
