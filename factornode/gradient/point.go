package gradient

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/learning"
)

// firstSpread is the standard deviation at which a belief starts: small, so that its mean finds a fit before noise hides it.
const firstSpread = 0.003

// space is the numbers that are learned: the chart's coordinates, and then the log of each standard deviation of a belief over one.
type space struct {
	parameters []factornode.Parameter
	chart      learning.Chart
	// beliefs has the parameters that are a Posterior, and the place of each one's first standard deviation.
	beliefs []spread
	// coordinates counts the chart's, and size all.
	coordinates, size int
}

type spread struct{ parameter, first, count int }

func newSpace(parameters []factornode.Parameter) space {
	s := space{parameters: parameters, chart: learning.NewChart(parameters)}
	s.coordinates, s.size = s.chart.Coordinates(), s.chart.Coordinates()
	for i, p := range parameters {
		if count := p.Count * p.Size; p.Posterior {
			s.beliefs, s.size = append(s.beliefs, spread{i, s.size, count}), s.size+count
		}
	}
	return s
}

func (s *space) learns() bool {
	return slices.ContainsFunc(s.parameters, func(p factornode.Parameter) bool { return !p.Frozen && p.Count > 0 })
}

func (s *space) start(view *factornode.View, seed uint64) []float64 {
	x := s.chart.Start(view.Graph, seed)
	for _, b := range s.beliefs {
		p := &s.parameters[b.parameter]
		for i := range b.count {
			sd := firstSpread
			if p.Spreads > 0 && view.Graph.Start(p.Spreads-1) != nil {
				sd = view.Graph.Start(p.Spreads - 1 + factornode.Var(i/p.Size))[i%p.Size]
			}
			x = append(x, math.Log(sd))
		}
	}
	return x
}

// draw returns the coordinates of one draw from the beliefs at x, in the memory of dst if there are any.
func (s *space) draw(dst, x []float64, key uint64) []float64 {
	if len(s.beliefs) == 0 {
		return x
	}
	dst = append(dst[:0], x[:s.coordinates]...)
	random := rand.New(rand.NewPCG(key, 0))
	for _, b := range s.beliefs {
		own := s.chart.Of(b.parameter, dst)
		for i, logSpread := range x[b.first:][:b.count] {
			own[i] += math.Exp(logSpread) * random.NormFloat64()
		}
	}
	return dst
}

// pullSpreads completes the slope of a draw, which has that by its coordinates, along the path to the standard
// deviations. It takes off a share of the slope of the entropy.
func (s *space) pullSpreads(slope, x, drawn []float64, share float64) {
	for _, b := range s.beliefs {
		p, own, bySpread := &s.parameters[b.parameter], s.chart.Of(b.parameter, slope), slope[b.first:][:b.count]
		if clear(bySpread); p.Frozen {
			continue
		}
		means := s.chart.Of(b.parameter, x)
		for i, value := range s.chart.Of(b.parameter, drawn) {
			bySpread[i], own[i] = own[i]*(value-means[i])-share, own[i]-share*stretch(p)
		}
	}
}

// stretch is the log of a Positive value for a coordinate of 1, and 0 for a value that is its own coordinate.
func stretch(p *factornode.Parameter) float64 {
	if p.Constraint == factornode.Positive {
		return -2 / p.Power
	}
	return 0
}

// entropy is that of the beliefs over the values.
func (s *space) entropy(x []float64) (entropy float64) {
	for _, b := range s.beliefs {
		k, means := stretch(&s.parameters[b.parameter]), s.chart.Of(b.parameter, x)
		for i, logSpread := range x[b.first:][:b.count] {
			if entropy += belief.GaussianEntropy(1, 2*logSpread); k != 0 {
				entropy += k*means[i] + math.Log(math.Abs(k))
			}
		}
	}
	return entropy
}

// rows returns the estimates, and the moments of the beliefs. A belief is also saved among
// the estimates, as the value at its centre and its standard deviation.
func (s *space) rows(x []float64) (rows factornode.Output) {
	slots := make([]float64, s.chart.Slots())
	s.chart.Expose(factornode.Serial{}, slots, x)
	for _, p := range s.parameters {
		for i := 0; i < p.Count && (!p.Posterior || p.Spreads > 0); i++ {
			rows.Section(factornode.Estimates).Add(int32(p.First)+int32(i), slots[p.Offset+i*p.Slots():][:p.Components()]...)
		}
	}
	for _, b := range s.beliefs {
		p := &s.parameters[b.parameter]
		for i := range p.Count {
			means, spreads, variances := slices.Clone(slots[p.Offset+i*p.Slots():][:p.Size]), make([]float64, p.Size), make([]float64, p.Size)
			for k := range spreads {
				spreads[k] = math.Exp(x[b.first+i*p.Size+k])
				if variances[k] = spreads[k] * spreads[k]; stretch(p) != 0 {
					ofLog := variances[k] * stretch(p) * stretch(p)
					means[k] *= math.Exp(ofLog / 2)
					variances[k] = means[k] * means[k] * math.Expm1(ofLog)
				}
			}
			if addMoments(&rows, p.First+factornode.Var(i), means, variances); p.Spreads > 0 {
				rows.Section(factornode.Estimates).Add(int32(p.Spreads)-1+int32(i), spreads...)
			}
		}
	}
	rows.Entry.VariableEntropy = -s.entropy(x)
	return rows
}
