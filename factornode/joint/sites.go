package joint

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
)

func init() { factornode.Kinds.Register(func() factornode.Batch { return &sites{} }) }

// sites stands in for the factors of a Projected kind. A factor's site is exp(shift*x - precision*x²/2)
// on its argument x, scaled to have the factor's own mass under the cavity.
type sites struct {
	link factornode.Projected

	precisions, shifts, normalisers []float64
	// means and variances are the posterior of each argument. In the last sweep its mean came from origins, by moves.
	means, variances, origins, moves []float64
	// energies is nil until the last run.
	energies []float64

	// weights and offsets are the link's projections, or nil if they are yet to be read.
	weights, offsets []float64
	// progress adds up what Attend has seen since the sites were renewed.
	progress progress
}

func (*sites) Kind() string { return "site" }

func (s *sites) Len() int { return s.link.Len() }

func (s *sites) Check(factor int, channels []factornode.Space) error {
	return s.link.Check(factor, channels)
}

func (s *sites) Select(factors []int32) factornode.Batch {
	return &sites{link: s.link.Select(factors).(factornode.Projected)}
}

func (s *sites) Code(c *codec.Codec) {
	var link factornode.Batch = s.link
	factornode.Kinds.Code(&link, c)
	s.link, _ = link.(factornode.Projected)
}

func (s *sites) codeState(c *codec.Codec) {
	codec.Numbers(c, &s.precisions, &s.shifts, &s.normalisers, &s.means, &s.variances, &s.origins, &s.moves, &s.energies)
	codec.Number(c, &s.progress.step, &s.progress.along, &s.progress.before)
}

// cost is what the sites add to a sweep.
func (s *sites) cost() factornode.Cost {
	const tiltWork, columns = 150, 9
	count, width := float64(s.Len()), float64(s.Signature().Freedoms())
	return factornode.Cost{Work: count * (tiltWork + width*width), Bytes: 8 * count * (columns + width)}
}

func (s *sites) Signature() factornode.Signature { return s.link.Signature() }

func (*sites) Rows() int { return 1 }

func (*sites) Linear() bool { return true }

func (s *sites) LogNormaliser(factor int) float64 { return s.normalisers[factor] }

// Energy implements factornode.Surrogate.
func (s *sites) Energy(factor int) float64 {
	if len(s.energies) == 0 {
		return 0
	}
	return s.energies[factor]
}

// project reads the link's projections, if it was tuned since they were last read.
func (s *sites) project() {
	if s.offsets == nil {
		s.weights, s.offsets = make([]float64, s.Len()*s.Signature().Freedoms()), make([]float64, s.Len())
		s.link.Project(0, s.Len(), s.weights, s.offsets)
	}
}

func (s *sites) Linearise(first, end int, points, residuals, jacobians []float64) {
	width := s.Signature().Freedoms()
	for i := range end - first {
		f := first + i
		weights, root := s.weights[f*width:][:width], math.Sqrt(s.precisions[f])
		residuals[i] = root*(s.offsets[f]+floats.Dot(weights, points[i*width:][:width])) - s.shifts[f]/root
		if jacobians != nil {
			floats.ScaleTo(jacobians[i*width:][:width], root, weights)
		}
	}
}

// Tune implements factornode.Attentive.
func (s *sites) Tune(slots []float64) {
	if link, attentive := s.link.(factornode.Attentive); attentive {
		link.Tune(slots)
		s.weights, s.offsets = nil, nil
	}
}

// Attend implements factornode.Attentive. It notes the posterior of each argument or, in
// the last run, turns the posteriors into cavities for a link that learns.
func (s *sites) Attend(factors []int32, posteriors []float64, tally *factornode.Tally) {
	link, learns := s.link.(factornode.Attentive)
	last := len(s.energies) > 0
	if last && !learns {
		return
	}
	width := s.Signature().Freedoms()
	// gains has the covariance of each component with the argument.
	gains := make([]float64, width)
	for i, f := range factors {
		posterior := posteriors[i*(width+width*width):]
		means, covariance, weights := posterior[:width], posterior[width:], s.weights[int(f)*width:][:width]
		for j := range gains {
			gains[j] = floats.Dot(covariance[j*width:][:width], weights)
		}
		mean, variance := s.offsets[f]+floats.Dot(weights, means), max(floats.Dot(weights, gains), 0)
		if !last {
			s.note(f, mean, variance)
			continue
		}
		share := cavityShare(s.precisions[f], variance)
		floats.AddScaled(means, (s.precisions[f]*mean-s.shifts[f])/share, gains)
		for j, gain := range gains {
			floats.AddScaled(covariance[j*width:][:width], gain*s.precisions[f]/share, gains)
		}
	}
	if last {
		link.Attend(factors, posteriors, tally)
	}
}

// note keeps the posterior of an argument, and measures its move in standard deviations.
func (s *sites) note(f int32, mean, variance float64) {
	const rounding = 1e-14
	move, p := mean-s.means[f], &s.progress
	if math.Abs(move) <= rounding*math.Abs(mean) {
		move = 0
	}
	if variance > 0 {
		move /= math.Sqrt(variance)
		p.step = max(p.step, math.Abs(variance-s.variances[f])/(variance+s.variances[f]))
	} else {
		// At T = 0 only the site has a scale. One that has gone flat must not hide an argument that runs away.
		const leastScale = 1e-3
		move *= max(math.Hypot(math.Sqrt(s.precisions[f]), s.shifts[f]-s.precisions[f]*mean), leastScale)
	}
	p.add(progress{step: math.Abs(move), along: move * s.moves[f], before: s.moves[f] * s.moves[f]})
	s.origins[f], s.means[f], s.variances[f], s.moves[f] = s.means[f], mean, variance, move
}
