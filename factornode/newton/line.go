package newton

import (
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/kernel"
)

// line is a cell's share of a line search.
type line struct {
	// step is the last Gauss-Newton step, direction that of its line, and before that of the line before.
	step, direction, before []float64
}

func (l *line) code(c *codec.Codec) { codec.Numbers(c, &l.step, &l.direction, &l.before) }

// gradientAt returns the cell's share of the gradient at some points, which a solver may have used up.
func (p *Problem) gradientAt(points []float64) []float64 {
	task, result, current := p.Task, p.Result, p.points
	p.Task.System, p.Task.Reuse, p.points = Steps, true, points
	p.Linearise()
	p.Task, p.Result, p.points = task, result, current
	return p.Gradient
}

// startLine keeps Solution, and measures how it lies to the line before.
func (p *Problem) startLine() {
	l, n := &p.line, p.Unknowns()
	if len(l.step) == 0 {
		l.step, l.direction, l.before = make([]float64, n), make([]float64, n), make([]float64, n)
	}
	l.direction, l.before = l.before, l.direction
	gradient := p.gradientAt(p.points)
	p.Result.overlap, p.Result.slope = kernel.Dot(gradient, l.step), kernel.Dot(gradient, l.before)
	copy(l.step, p.Solution)
}

// probe is Try for a point on the line.
func (p *Problem) probe() {
	l := &p.line
	copy(l.direction, l.step)
	kernel.ScaleAdd(l.direction, l.before, p.Task.momentum)
	kernel.Scale(p.Solution[:len(l.step)], l.direction, p.Task.along)
	p.step(p.trial, p.Solution)
	if p.measure(p.trial); finite(p.Result.trial) {
		p.Result.slope = kernel.Dot(p.gradientAt(p.trial), l.direction)
	}
}
