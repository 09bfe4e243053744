package joint

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
)

const (
	// tile is how many factors are tilted at a time.
	tile = 256
	// startingVariance is that of the first cavities, around 0: a link's argument has a natural scale.
	startingVariance, startingPrecision = 4, 0.04
	// steepestFall is the least share of its precision that a site keeps in a sweep. Where a weight is flat or bends
	// up, as in the tails of Student's t, that keeps the step from going anywhere.
	steepestFall = 0.25
	// mostMisfit bounds the square of a site's residual, which its normaliser must cancel.
	mostMisfit = 1e7
	// leastPrecision stands in for none, and leastShare for the share of an improper cavity.
	leastPrecision, leastShare = 1e-100, 1e-12
)

// cavityShare returns the share of an argument's precision that is not its own site's.
func cavityShare(precision, variance float64) float64 { return max(1-precision*variance, leastShare) }

// start gives the factors their first sites, unless an earlier run has left them some.
func (s *sites) start(runner factornode.Runner) {
	if s.energies = nil; len(s.precisions) > 0 {
		return
	}
	column := func(value float64) []float64 { return slices.Repeat([]float64{value}, s.Len()) }
	s.precisions, s.shifts, s.normalisers = column(startingPrecision), column(0), column(0)
	s.means, s.variances, s.moves = column(0), column(1/(1.0/startingVariance+startingPrecision)), column(0)
	s.origins = column(0)
	s.renew(runner, 0)
}

// eachTile calls do with the first factor and the count of each tile.
func (s *sites) eachTile(runner factornode.Runner, do func(first, count int)) {
	runner.Parallel((s.Len()+tile-1)/tile, func(i int) { do(i*tile, min(tile, s.Len()-i*tile)) })
}

// renew moves each site towards the one that matches the moments of its factor times its cavity.
func (s *sites) renew(runner factornode.Runner, damping float64) {
	s.eachTile(runner, func(first, count int) {
		t := factornode.NewTilt(make([]float64, factornode.TiltColumns*count))
		for i := range count {
			f := first + i
			share := cavityShare(s.precisions[f], s.variances[f])
			t.Means[i], t.Variances[i] = s.means[f]+(s.precisions[f]*s.means[f]-s.shifts[f])*s.variances[f]/share, s.variances[f]/share
		}
		s.link.Tilt(first, t)
		for i := range count {
			s.set(first+i, &t, i, damping)
		}
	})
}

// set takes one row of a tilt. A site that must be given more precision than it asks for still gives the right mean.
func (s *sites) set(f int, t *factornode.Tilt, row int, damping float64) {
	cavity, spread := t.Means[row], t.Variances[row]
	slope := (t.Shifts[row] - t.Precisions[row]*cavity) / (1 + t.Precisions[row]*spread)
	precision := max(t.Precisions[row], steepestFall*s.precisions[f], slope*slope/mostMisfit, leastPrecision)
	if way := cavity - s.origins[f]; spread == 0 && way != 0 {
		// A point feels no kink or bend that the last step went over, but the change of the slope shows it.
		if before := s.shifts[f] - s.precisions[f]*s.origins[f]; before*slope < 0 {
			precision = max(precision, (before-slope)/way)
		}
	}
	shift := slope + precision*(cavity+slope*spread)

	precision, shift = damping*s.precisions[f]+(1-damping)*precision, damping*s.shifts[f]+(1-damping)*shift
	apart, widened := cavity-shift/precision, 1+precision*spread
	s.precisions[f], s.shifts[f] = precision, shift
	s.normalisers[f] = -(precision*apart*apart/widened+math.Log(widened))/2 - t.LogMasses[row]
}

// close readies the sites for the last run. Unless that is a rehearsal, it works out what each factor pays.
func (s *sites) close(runner factornode.Runner, rehearsal bool) {
	if s.energies = make([]float64, s.Len()); rehearsal {
		return
	}
	s.eachTile(runner, func(first, count int) {
		points := factornode.NewTilt(make([]float64, factornode.TiltColumns*count))
		points.Energies(s.energies[first:first+count], s.means[first:], s.variances[first:], func() { s.link.Tilt(first, points) })
	})
}
