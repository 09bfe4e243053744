package expression

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/formula"
)

// A standard normal number is integrated over this many evenly spaced points, out to eight standard deviations.
const (
	normalPoints  = 257
	normalSpacing = 1.0 / 16
)

// Prediction is what the probes of a batch predict.
type Prediction struct {
	// Variables has the Predicted variable of each probe, and Space is theirs.
	Variables []int32
	Space     factornode.Space
	// Given has, for given values on the channels, the probability of each
	// state, or else the mean and then the covariance.
	Given []formula.Node
	// Noise, unless it is formula.Zero, is the input by which Given takes a standard normal number.
	Noise formula.Node
}

// probes is factors of weight 1, which change no posterior. Through them the
// method gives the joint posterior of the variables that a prediction reads.
type probes struct {
	rows
	variables []int32
	space     factornode.Space
	given     *formula.Program
}

func (p *probes) pick(factors []int32) probes {
	return probes{rows: p.rows.pick(factors), variables: factornode.Pick(p.variables, 1, factors), space: p.space, given: p.given}
}

// Probes implements factornode.Probing.
func (*probes) Probes() {}

// Code implements factornode.Batch.
func (p *probes) Code(c *codec.Codec) {
	p.code(c)
	codec.Numbers(c, &p.variables)
	p.space.Code(c)
	formula.CodeOptional(c, &p.given)
}

// mix adds a prediction for each factor of a job: the mixture of its lanes, by their weights.
func (p *probes) mix(j job, weight func(lane int) float64, output *factornode.Output) {
	each, size := entries(j.states), int(p.space.Size)
	mixed, deviation := make([]float64, p.given.Outputs()), make([]float64, size)
	var total float64
	p.sweep(p.given, j, func(m *formula.Machine, first, n int) {
		for i := range n {
			if w := weight(first + i); w > 0 {
				// The running form keeps a variance that is small beside its mean.
				total += w
				share := w / total
				for a := range size {
					deviation[a] = m.Output(a)[i] - mixed[a]
				}
				floats.AddScaled(mixed[:size], share, deviation)
				for at := size; at < len(mixed); at++ {
					between := share * (1 - share) * deviation[at/size-1] * deviation[at%size]
					mixed[at] += share*(m.Output(at)[i]-mixed[at]) + between
				}
			}
			if (first+i+1)%each == 0 {
				p.publish(p.variables[j.factors[(first+i)/each]], mixed, output)
				clear(mixed)
				total = 0
			}
		}
	})
}

func (p *probes) publish(v int32, mixed []float64, output *factornode.Output) {
	switch size := int(p.space.Size); {
	case factornode.CheckFinite(mixed) != nil:
		panic(factornode.Errorf(factornode.NoAnswer, "the prediction {variables} has no finite value").WithVariables(factornode.Var(v)))
	case p.space.IsDiscrete():
		output.Section(factornode.Probabilities).Add(v, mixed...)
	default:
		output.Section(factornode.Values).Add(v, mixed[:size]...)
		output.Section(factornode.Covariances).Add(v, mixed[size:]...)
	}
}

// TableProbes predicts from discrete variables, or from none.
type TableProbes struct{ probes }

// NewTableProbes returns the probes of a prediction.
func NewTableProbes(source Source, p Prediction) *TableProbes {
	return &TableProbes{probes{source.rows(), p.Variables, p.Space, source.Compile(slices.Concat(source.Inputs, source.Point), p.Given...)}}
}

// Kind implements factornode.Batch.
func (*TableProbes) Kind() string { return "table-prediction" }

// Table implements factornode.Tabular.
func (*TableProbes) Table(_ int, scratch []float64) factornode.Table {
	clear(scratch)
	return factornode.Table{Values: scratch, Logs: true}
}

// Attend implements factornode.Attentive.
func (t *TableProbes) Attend(factors []int32, posteriors []float64, tally *factornode.Tally) {
	if tally.Rehearsal {
		return
	}
	j := listed(factors)
	j.states = t.spaces
	t.mix(j, func(lane int) float64 { return posteriors[lane] }, &tally.Predictions)
}

// Select implements factornode.Batch.
func (t *TableProbes) Select(factors []int32) factornode.Batch { return &TableProbes{t.pick(factors)} }

// MomentProbes predicts from the mean and covariance of continuous variables.
type MomentProbes struct {
	probes
	points int32
}

// NewMomentProbes returns the probes of a prediction, whose formulas take the mean as the source's Point.
func NewMomentProbes(source Source, p Prediction) *MomentProbes {
	point, points, given := source.Input(State), int32(1), slices.Clone(p.Given)
	if p.Noise != formula.Zero {
		points = normalPoints
		spaced := source.Substitute(map[formula.Node]formula.Node{p.Noise: source.Scale(normalSpacing, source.Shift(-(normalPoints/2), point))})
		for i := range given {
			given[i] = spaced(given[i])
		}
	}
	inputs := slices.Concat(source.Inputs, source.Point, source.Covariance, []formula.Node{point})
	return &MomentProbes{probes{source.rows(), p.Variables, p.Space, source.Compile(inputs, given...)}, points}
}

// Kind implements factornode.Batch.
func (*MomentProbes) Kind() string { return "moment-prediction" }

// Signature implements factornode.Continuous.
func (m *MomentProbes) Signature() factornode.Signature { return m.spaces }

// Rows implements factornode.Residual.
func (*MomentProbes) Rows() int { return 1 }

// Linear implements factornode.Residual.
func (*MomentProbes) Linear() bool { return true }

// LogNormaliser implements factornode.Residual.
func (*MomentProbes) LogNormaliser(int) float64 { return 0 }

// Linearise implements factornode.Residual.
func (m *MomentProbes) Linearise(first, end int, _, residuals, jacobians []float64) {
	if clear(residuals[:end-first]); jacobians != nil {
		clear(jacobians[:(end-first)*m.spaces.Freedoms()])
	}
}

// Attend implements factornode.Attentive.
func (m *MomentProbes) Attend(factors []int32, posteriors []float64, tally *factornode.Tally) {
	if tally.Rehearsal {
		return
	}
	j := m.withMoments(factors, posteriors)
	j.states = factornode.Signature{factornode.Discrete(int(m.points))}
	m.mix(j, func(lane int) float64 {
		z := float64(lane%int(m.points)-int(m.points/2)) * normalSpacing
		return math.Exp(-z * z / 2)
	}, &tally.Predictions)
}

// Select implements factornode.Batch.
func (m *MomentProbes) Select(factors []int32) factornode.Batch {
	return &MomentProbes{m.pick(factors), m.points}
}

// Code implements factornode.Batch.
func (m *MomentProbes) Code(c *codec.Codec) {
	m.probes.Code(c)
	codec.Number(c, &m.points)
}
