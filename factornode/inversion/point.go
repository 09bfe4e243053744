package inversion

import (
	"errors"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/circuit"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/memory"
)

// Search is what the inversions that look for one best vector have. The outputs of
// its circuit are a whitened residual, which it wants small.
type Search struct {
	Edge
	// Start, if it has steps, gives the point at which the search starts. Otherwise that is 0.
	Start circuit.Circuit
	// Iterations limits the search.
	Iterations int
}

// Temperature implements factornode.Inverting.
func (*Search) Temperature() belief.Temperature { return belief.Max }

// Check implements factornode.Batch.
func (s *Search) Check(factor int, channels []factornode.Space) error {
	switch err := s.Edge.Check(factor, channels); {
	case err != nil:
		return err
	case s.space().Type != factornode.RealSpace || s.Iterations < 1:
		return errors.New("expected a vector to search for, and at least one step")
	case s.Coupled == factornode.Score || s.Coupled == factornode.BareScore:
		return errors.New("a best point has no density to take the score of")
	case len(s.Start.Steps) == 0:
		return nil
	case s.Start.Outputs() != s.space().Coordinates():
		return errors.New("expected a start for each component of the output")
	}
	return s.Start.Check(factor, channels)
}

func (s *Search) pick(factors []int32) Search {
	return Search{Edge: s.Edge.pick(factors), Start: s.Start.Pick(factors), Iterations: s.Iterations}
}

// Code implements codec.Coder.
func (s *Search) Code(c *codec.Codec) {
	s.Edge.Code(c)
	s.Start.Code(c)
	codec.Number(c, &s.Iterations)
}

// searcher evaluates the residual at points of its own choosing. A slice of points has a row for each factor of the pass.
type searcher struct {
	*Search
	residual, start factornode.Tape
	// n counts the unknowns of a row.
	n int
	// quiet is the pass without a gradient, and in full precision.
	quiet                       factornode.Pass
	inputs, cotangents, outputs []float64
}

func (s *Search) searcher() searcher {
	t := searcher{Search: s, residual: s.Circuit.Tape(), n: s.space().Coordinates()}
	if len(s.Start.Steps) > 0 {
		t.start = s.Start.Tape()
	}
	return t
}

// begin takes the inputs of a pass, and returns the starts.
func (t *searcher) begin(pass *factornode.Pass, inputs []float64) []float64 {
	t.quiet, t.inputs, t.cotangents = *pass, append(t.inputs[:0], inputs...), memory.Resize(t.cotangents, len(inputs))
	if t.quiet.Gradient, t.quiet.Coarse = nil, false; t.start != nil {
		return slices.Clone(t.start.Forward(&t.quiet, inputs))
	}
	return make([]float64, len(pass.Factors)*t.n)
}

func (t *searcher) row(points []float64, row int) []float64 { return points[row*t.n:][:t.n] }

// residuals returns them at points. They are valid until the next call.
func (t *searcher) residuals(points []float64) []float64 {
	for row := range t.quiet.Factors {
		copy(t.own(t.inputs, row), t.row(points, row))
	}
	return t.residual.Forward(&t.quiet, t.inputs)
}

// pull sets dst to the cotangents of the unknowns for seeds on the last residuals.
func (t *searcher) pull(dst, seeds []float64) {
	t.residual.Backward(&t.quiet, seeds, t.cotangents)
	for row := range t.quiet.Factors {
		copy(t.row(dst, row), t.own(t.cotangents, row))
	}
}

// slope returns the gradient of half the squared residual at points.
func (t *searcher) slope(points []float64) []float64 {
	slope := make([]float64, len(points))
	t.pull(slope, t.residuals(points))
	return slope
}

// answer returns the outputs of an Inverting kind for point masses.
func (t *searcher) answer(points []float64) []float64 {
	width := t.Outputs()
	t.outputs = memory.Resize(t.outputs, len(t.quiet.Factors)*width)
	clear(t.outputs)
	for row := range t.quiet.Factors {
		copy(t.outputs[row*width:], t.row(points, row))
		copy(t.outputs[row*width+t.n+2:], t.row(points, row))
	}
	return t.outputs
}
