package inversion

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/circuit"
	"github.com/lent-inference/lent/factornode/codec"
)

func init() { factornode.Kinds.Register(func() factornode.Batch { return &Proximal{} }) }

// Proximal is the inversion of RED-Diff. It lowers half the squared residual, which is the
// misfit to the data, plus a prior that is known only through a denoiser. At the noise level
// σ the prior's gradient is the mean of (predicted noise - noise)/σ over noisy copies of the
// point, and the denoiser itself is not differentiated. Each iteration takes a step along that
// gradient, and then the proximal step of the misfit.
//
// The result is a mode under a blurred prior, and no cotangent goes back through it.
type Proximal struct {
	Search
	// Denoiser predicts the noise in a noisy point. Its channels are the inversion's, the last one noisy, and then σ.
	Denoiser circuit.Circuit
	// Levels has each σ.
	Levels []float64
	// Together takes the mean over all levels in each iteration. Otherwise they take turns, and the last decides.
	Together bool
	// Strength multiplies the prior.
	Strength float64
}

// Kind implements factornode.Batch.
func (*Proximal) Kind() string { return "proximal" }

// Select implements factornode.Batch.
func (p *Proximal) Select(factors []int32) factornode.Batch {
	selected := *p
	selected.Search, selected.Denoiser = p.pick(factors), p.Denoiser.Pick(factors)
	return &selected
}

// Check implements factornode.Batch.
func (p *Proximal) Check(factor int, channels []factornode.Space) error {
	err := errors.Join(p.Search.Check(factor, channels), p.Denoiser.Check(factor, append(slices.Clip(channels), factornode.Real(1))))
	switch {
	case err != nil:
		return err
	case p.Coupled != factornode.Diagonal:
		return errors.New("no cotangent goes back through a proximal inversion, so its coupling must be diagonal")
	case p.Denoiser.Outputs() != p.space().Coordinates():
		return errors.New("expected the denoiser to predict the noise of each component")
	case len(p.Levels) == 0 || !(slices.Min(p.Levels) > 0) || !(p.Strength > 0):
		return errors.New("expected noise levels and a strength above 0")
	}
	return nil
}

// Work implements factornode.Inverting.
func (p *Proximal) Work() float64 {
	return float64(p.Iterations*len(p.Levels)) * (p.Denoiser.Work() + 3*p.Circuit.Work())
}

// Code implements factornode.Batch.
func (p *Proximal) Code(c *codec.Codec) {
	p.Search.Code(c)
	p.Denoiser.Code(c)
	codec.Numbers(c, &p.Levels)
	c.Bool(&p.Together)
	codec.Number(c, &p.Strength)
}

// Tape implements factornode.Inverting.
func (p *Proximal) Tape() factornode.Tape {
	return &proximalTape{searcher: p.searcher(), kind: p, denoiser: p.Denoiser.Tape()}
}

type proximalTape struct {
	searcher
	kind     *Proximal
	denoiser factornode.Tape
	// streams has the noise of each row.
	streams []*rand.Rand
	noisy   []float64
}

// Forward runs Iterations at each level in turn, or at all together, and returns the mean of the last half of the last run.
func (t *proximalTape) Forward(pass *factornode.Pass, inputs []float64) []float64 {
	t.streams = t.streams[:0]
	for row := range pass.Factors {
		t.streams = append(t.streams, rand.New(rand.NewPCG(math.Float64bits(t.own(inputs, row)[0]), 0)))
	}
	points, size := t.begin(pass, inputs), 1
	if t.kind.Together {
		size = len(t.kind.Levels)
	}
	mean, kept := make([]float64, len(points)), (t.Iterations+1)/2
	for levels := range slices.Chunk(t.kind.Levels, size) {
		// A prior blurred by σ has a curvature of at most 1/σ², so this step is stable.
		curvature := 0.0
		for _, level := range levels {
			curvature += 1 / (level * level)
		}
		clear(mean)
		for iteration := range t.Iterations {
			centres := slices.Clone(points)
			for _, level := range levels {
				t.denoise(centres, points, level, -1/(curvature*level))
			}
			if points = t.prox(centres, t.kind.Strength*curvature/float64(len(levels))); iteration >= t.Iterations-kept {
				floats.AddScaled(mean, 1/float64(kept), points)
			}
		}
	}
	return t.answer(mean)
}

// denoise adds to dst a multiple of the noise that is predicted around the points.
// It takes opposite noises in pairs, whose own sum is 0, and which give a linear denoiser its exact mean.
func (t *proximalTape) denoise(dst, points []float64, level, multiple float64) {
	noise, width := make([]float64, len(points)), t.Signature().Coordinates()
	for at := range noise {
		noise[at] = level * t.streams[at/t.n].NormFloat64()
	}
	for _, sign := range []float64{1, -1} {
		t.noisy = t.noisy[:0]
		for row := range t.streams {
			t.noisy = append(t.noisy, t.inputs[row*width:][:width]...)
			floats.AddScaledTo(t.noisy[len(t.noisy)-t.n:], t.row(points, row), sign, t.row(noise, row))
			t.noisy = append(t.noisy, level)
		}
		floats.AddScaled(dst, multiple/2, t.denoiser.Forward(&t.quiet, t.noisy))
	}
}

// prox minimises the misfit plus precision/2 times the squared distance from the centres, by
// conjugate gradients. It is exact for a linear misfit with a few distinct weights, as a mask has.
func (t *proximalTape) prox(centres []float64, precision float64) []float64 {
	const mostSteps = 12
	atCentres := t.slope(centres)
	points, left := slices.Clone(centres), floats.ScaleTo(make([]float64, len(centres)), -1, atCentres)
	directions, lengths, busy := slices.Clone(left), make([]float64, len(t.streams)), true
	for step := 0; step < min(mostSteps, t.n) && busy; step++ {
		probes := slices.Clone(centres)
		for row := range lengths {
			lengths[row] = 1e3 * floats.Norm(t.row(directions, row), 2)
			floats.AddScaled(t.row(probes, row), 1/max(lengths[row], 1e-300), t.row(directions, row))
		}
		products := t.slope(probes)
		floats.Sub(products, atCentres)
		busy = false
		for row, length := range lengths {
			direction, product, rest := t.row(directions, row), t.row(products, row), t.row(left, row)
			floats.Scale(length, product)
			floats.AddScaled(product, precision, direction)
			before, bend := floats.Dot(rest, rest), floats.Dot(direction, product)
			floor := 1e-20 * floats.Dot(t.row(atCentres, row), t.row(atCentres, row))
			if !(bend > 0 && before > floor) {
				continue
			}
			floats.AddScaled(t.row(points, row), before/bend, direction)
			floats.AddScaled(rest, -before/bend, product)
			floats.AddScaledTo(direction, rest, floats.Dot(rest, rest)/before, direction)
			busy = busy || floats.Dot(rest, rest) > floor
		}
	}
	return points
}

func (*proximalTape) Backward(_ *factornode.Pass, _, cotangents []float64) { clear(cotangents) }
