package expression

import (
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/formula"
)

// Projection is a factor that depends on its channels through one affine function of them.
type Projection struct {
	// Argument is that function, and Variance its variance under the source's Covariance, which only learning needs.
	Argument, Variance formula.Node
	// Link, if not nil, has the same factors, and tilts them. Otherwise Log is
	// their log weight, as a formula of the input At, which stands for the argument.
	Link    factornode.Projected
	Log, At formula.Node
}

// Sites is factors for expectation propagation whose argument, or whose weight, is a formula.
type Sites struct {
	rows
	// projection gives the weights and the offset. moments gives the argument's mean and variance
	// under a cavity, and slopes takes also the derivatives of the log mass by those two.
	projection, moments, slopes *formula.Program
	link                        factornode.Batch
	weight                      quadrature
}

// NewSites returns the factors of a projection.
func NewSites(source Source, p Projection) *Sites {
	zeros := map[formula.Node]formula.Node{}
	for _, input := range source.Point {
		zeros[input] = formula.Zero
	}
	s := &Sites{rows: source.rows()}
	s.projection = source.Compile(source.Inputs, append(source.Gradient(p.Argument, source.Point), source.Substitute(zeros)(p.Argument))...)
	if s.link = p.Link; p.Link == nil {
		s.weight = newQuadrature(source, p.Log, p.At)
	}
	if source.Covariance != nil {
		inputs, byMean, byVariance := slices.Concat(source.Inputs, source.Point, source.Covariance), source.Input(Real), source.Input(Real)
		s.moments = source.Compile(inputs, p.Argument, p.Variance)
		s.slopes = slopeProgram(source.Builder, append(inputs, byMean, byVariance), source.Add(source.Mul(byMean, p.Argument), source.Mul(byVariance, p.Variance)))
	}
	return s
}

// Kind implements factornode.Batch.
func (*Sites) Kind() string { return "expression-site" }

// Signature implements factornode.Continuous.
func (s *Sites) Signature() factornode.Signature { return s.spaces }

// Project implements factornode.Projected.
func (s *Sites) Project(first, end int, weights, offsets []float64) {
	width := s.spaces.Freedoms()
	s.sweep(s.projection, job{first: first, count: end - first}, func(m *formula.Machine, lane, n int) {
		interleave(weights[lane*width:], m, 0, width, n)
		copy(offsets[lane:], m.Output(width)[:n])
	})
}

// Tilt implements factornode.Projected.
func (s *Sites) Tilt(first int, tilt factornode.Tilt) {
	if s.link != nil {
		s.link.(factornode.Projected).Tilt(first, tilt)
	} else {
		s.weight.tilt(&s.rows, first, tilt, nil)
	}
}

// Attend implements factornode.Attentive. The gradient of the approximate evidence is that of each tilted mass, with its cavity held.
func (s *Sites) Attend(factors []int32, cavities []float64, tally *factornode.Tally) {
	if s.moments == nil {
		return
	}
	n, j := len(factors), s.withMoments(factors, cavities)
	columns := make([]float64, 4*n)
	s.sweep(s.moments, j, func(m *formula.Machine, lane, count int) {
		copy(columns[lane:], m.Output(0)[:count])
		copy(columns[n+lane:], m.Output(1)[:count])
	})
	for first, end := 0, 0; first < n; first = end {
		for end = first + 1; end < n && factors[end] == factors[end-1]+1; {
			end++
		}
		tilt := factornode.Tilt{
			Means: columns[first:end], Variances: columns[n+first : n+end], Precisions: columns[2*n+first : 2*n+end], Shifts: columns[3*n+first : 3*n+end],
		}
		if s.link != nil {
			s.Tilt(int(factors[first]), tilt)
		} else {
			s.weight.tilt(&s.rows, int(factors[first]), tilt, tally.Gradient)
		}
	}
	given := make([]float64, 0, n*(j.width+2))
	for i := range n {
		mean, variance, precision, shift := columns[i], columns[n+i], columns[2*n+i], columns[3*n+i]
		slope, curvature := (shift-precision*mean)/(1+precision*variance), precision/(1+precision*variance)
		given = append(append(given, cavities[i*j.width:][:j.width]...), slope, (slope*slope-curvature)/2)
	}
	j.given, j.width = given, j.width+2
	s.addSlopes(s.slopes, j, nil, tally.Gradient)
}

// Select implements factornode.Batch.
func (s *Sites) Select(factors []int32) factornode.Batch {
	selected := *s
	if selected.rows = s.pick(factors); s.link != nil {
		selected.link = s.link.Select(factors)
	}
	return &selected
}

// Code implements factornode.Batch.
func (s *Sites) Code(c *codec.Codec) {
	s.code(c)
	formula.CodeOptional(c, &s.projection, &s.moments, &s.slopes, &s.weight.logs, &s.weight.derivatives, &s.weight.slopes)
	if s.weight.logs == nil {
		factornode.Kinds.Code(&s.link, c)
	}
}
