package link

import (
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/normal"
)

// A probit adds noise of variance 1 to its argument and cuts the sum off, so its
// tilt is that of a cut normal distribution, in units of the sum's deviation.

func tiltProbit(t factornode.Tilt, _ []float64) {
	n := len(t.Means)
	variances, pulls, shrinks := t.Variances[:n], t.Shifts[:n], t.Precisions[:n]
	standardise(pulls, t.Means, variances)
	for i := range t.LogMasses {
		t.LogMasses[i] = normal.LogBelow(pulls[i])
	}
	normal.CutAll(pulls, shrinks, pulls)
	cutSites(pulls, shrinks, t.Means, variances)
}

func standardisePortable(zs, means, variances []float64) {
	for i := range zs {
		zs[i] = means[i] / math.Sqrt(1+variances[i])
	}
}

// cutSitesPortable replaces each pull and shrink by the shift and the precision of the site.
func cutSitesPortable(pulls, shrinks, means, variances []float64) {
	for i, shrink := range shrinks {
		shrinks[i], pulls[i] = cutSite(means[i], variances[i], pulls[i], 1-shrink, shrink)
	}
}

// cutSite takes how far the cut moves the sum's mean, and the shares of its variance that it leaves and removes.
func cutSite(mean, variance, pull, left, shrink float64) (precision, shift float64) {
	scale := 1 / (1 + variance*max(left, 0))
	return shrink * scale, (pull*math.Sqrt(1+variance) + shrink*mean) * scale
}

func tiltWithin(t factornode.Tilt, margins []float64) {
	for i, mean := range t.Means {
		deviation := math.Sqrt(1 + t.Variances[i])
		logMass, centre, variance := between(-math.Abs(mean)/deviation, margins[i%len(margins)]/deviation)
		t.Precisions[i], t.Shifts[i] = cutSite(mean, t.Variances[i], math.Copysign(centre, -mean), variance, 1-variance)
		if t.LogMasses != nil {
			t.LogMasses[i] = logMass
		}
	}
}

// between describes a standard normal number that is within reach of a middle, which is not positive.
func between(middle, reach float64) (logMass, mean, variance float64) {
	// Over so short a range the density is nearly a straight line, and the two tails nearly cancel.
	const short = 5e-3
	if reach*max(1, -middle) < short {
		variance = reach * reach / 3
		return math.Log(2*reach) + normal.LogDensity(middle) + variance*(middle*middle-1)/2, middle * (1 - variance), variance
	}
	high, low := middle+reach, middle-reach
	highPull, highShrink := normal.Cut(high)
	lowPull, lowShrink := normal.Cut(low)
	logBelow := normal.LogBelow(high)
	logShare := normal.LogBelow(low) - logBelow
	if high < 0 {
		// The two logs are large and close, but their difference has a closed form.
		logShare = 2*middle*reach + math.Log(highPull/lowPull)
	}
	// What is below the range is taken out of what is below its top, as from a mixture.
	share, rest := math.Exp(logShare), -math.Expm1(logShare)
	apart := (lowPull - highPull) / rest
	return logBelow + math.Log(rest), share*apart - highPull, (1-highShrink-share*(1-lowShrink))/rest - share*apart*apart
}
