// Package normal has the tail of the standard normal distribution, in forms that
// keep their digits however far out they are taken.
package normal

//go:generate go run ./gen

import (
	"math"

	"github.com/lent-inference/lent/internal/normal/mills"
)

// LogDensity returns the log of the density at z.
func LogDensity(z float64) float64 { return -z*z/2 - 0.5*math.Log(2*math.Pi) }

// LogBelow returns the log of the probability below z.
func LogBelow(z float64) float64 {
	const farTail = -30
	switch {
	case z < farTail:
		return LogDensity(z) - math.Log(mills.Excess(-z)-z)
	case z < 0:
		return math.Log(math.Erfc(-z/math.Sqrt2) / 2)
	default:
		return math.Log1p(-math.Erfc(z/math.Sqrt2) / 2)
	}
}

// Cut describes the distribution cut off above z. Its mean is -pull, and its
// variance 1 - shrink. They are the first derivative of LogBelow and minus the second.
func Cut(z float64) (pull, shrink float64) {
	if z < 0 {
		excess := mills.Excess(-z)
		return excess - z, (excess - z) * excess
	}
	pull = math.Exp(LogDensity(z)) / (1 - math.Erfc(z/math.Sqrt2)/2)
	return pull, pull * (pull + z)
}

// CutAll is Cut for many numbers. Either result may be the same slice as zs.
func CutAll(pulls, shrinks, zs []float64) { cut(pulls[:len(zs)], shrinks[:len(zs)], zs) }

func cutPortable(pulls, shrinks, zs []float64) {
	for i, z := range zs {
		pulls[i], shrinks[i] = Cut(z)
	}
}
