package factornode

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

// SetSite sets a site from the first derivative of the log mass by the mean, and from minus the second.
func (t *Tilt) SetSite(i int, slope, curvature float64) {
	// That share is the product's variance over the one that came in. Rounding must not make it 0.
	const leastShare = 1e-15
	scale := 1 / max(1-curvature*t.Variances[i], leastShare)
	t.Precisions[i], t.Shifts[i] = curvature*scale, (slope+curvature*t.Means[i])*scale
}
