package factornode

import (
	"math"

	"github.com/lent-inference/lent/internal/kernel"
)

// Projected is a kind over vectors whose weight depends on them only through one
// number, its argument: an offset plus a weighted sum of all their components.
// Expectation propagation takes such kinds. No method allocates.
type Projected interface {
	Continuous
	// Project sets, for each factor from first up to end in turn, a weight for each
	// component of each channel, and an offset.
	Project(first, end int, weights, offsets []float64)
	// Tilt multiplies a Gaussian over the argument by the weight, for a factor after another from first on.
	Tilt(first int, tilt Tilt)
}

// Tilt has a number for each of some factors, in each column.
type Tilt struct {
	// Means and Variances give the Gaussians that come in. A variance may be 0.
	Means, Variances []float64
	// Precisions and Shifts are for the site exp(shift*x - precision*x²/2): the
	// Gaussian stand-in for the weight, which gives the product the same mean and
	// variance. At a variance of 0 it matches the first two derivatives of the log weight.
	Precisions, Shifts []float64
	// LogMasses, unless it is nil, is for the log of the product's integral.
	LogMasses []float64
}

// TiltColumns counts the columns of a Tilt.
const TiltColumns = 5

// NewTilt cuts numbers into the columns of a tilt.
func NewTilt(numbers []float64) Tilt {
	n := len(numbers) / TiltColumns
	column := func(i int) []float64 { return numbers[i*n : (i+1)*n : (i+1)*n] }
	return Tilt{Means: column(0), Variances: column(1), Precisions: column(2), Shifts: column(3), LogMasses: column(4)}
}

// Energies sets dst to the expectation of minus each log weight under a Gaussian over its argument,
// by the three-point rule of Gauss and Hermite. It uses t as scratch, and calls ask to have the kind tilt it.
func (t *Tilt) Energies(dst, means, variances []float64, ask func()) {
	clear(dst)
	clear(t.Variances)
	for _, node := range [3]struct{ place, weight float64 }{{-math.Sqrt(3), 1.0 / 6}, {0, 2.0 / 3}, {math.Sqrt(3), 1.0 / 6}} {
		for i := range t.Means {
			t.Means[i] = means[i] + node.place*math.Sqrt(variances[i])
		}
		ask()
		kernel.ScaleAdd(dst, t.LogMasses, -node.weight)
	}
}

// SetSite sets a site from the first derivative of the log mass by the mean, and from minus the second.
func (t *Tilt) SetSite(i int, slope, curvature float64) {
	// That share is the product's variance over the one that came in. Rounding must not make it 0.
	const leastShare = 1e-15
	share := 1 - curvature*t.Variances[i]
	if share < leastShare {
		share = leastShare
	}
	scale := 1 / share
	t.Precisions[i], t.Shifts[i] = curvature*scale, (slope+curvature*t.Means[i])*scale
}

// Surrogate is a Residual kind that stands in for factors of another kind. They pay their own energy, with no gap or defect.
type Surrogate interface {
	Residual
	Energy(factor int) float64
}
