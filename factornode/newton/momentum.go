package newton

import (
	"math"

	"github.com/lent-inference/lent/factornode/codec"
)

const (
	// Momentum starts after leastPatience slow steps: each gained under slowGain of the cost, and was over slowRate of the one before.
	leastPatience, slowGain, slowRate = 3, 0.02, 0.5
	// A line search ends where the slope is under flatSlope of the first, or after mostProbes.
	flatSlope, mostProbes = 0.1, 6
	// A line that ends before leastAlong of a step that would gain over farGain of
	// the cost is in a curved valley, which damping follows better.
	leastAlong, farGain = 0.02, 1e-3
	// mostStale is how many lines in a row may pass with no gain that the cost or the steps can show.
	mostStale = 25
)

// momentum is the nonlinear conjugate gradient method of Polak and Ribière, with
// the Gauss-Newton matrix as its preconditioner. Where residuals stay large, or
// weights follow them, that matrix has the curvature wrong: its steps are too short
// in some directions and too long in others, and damping helps with only the latter.
// Lines are searched by their slope, which rounding hides much later than the cost.
type momentum struct {
	// slow counts slow steps, and failures the times that momentum had to be given up.
	slow, failures int
	active         bool
	// decrement is that of the line's step, and square the squared length of its direction, in standard deviations.
	decrement, square float64
	// slope is that at the start of the line. The minimum is between near and far, or beyond near if far is 0.
	slope     float64
	near, far probe
	probes    int
	// along is how far the last line went.
	along float64
	// shortest is the least decrement so far, and stale counts the lines since the last gain.
	shortest float64
	stale    int
	// reach is the most times longer than its step that a move has been. It bounds the error in the same way.
	reach float64
}

// probe is a place on a line, and how steeply the cost falls there.
type probe struct{ along, slope float64 }

func (m *momentum) code(c *codec.Codec) {
	codec.Number(c, &m.slow, &m.failures, &m.probes, &m.stale)
	c.Bool(&m.active)
	codec.Number(c, &m.decrement, &m.square, &m.slope, &m.along, &m.shortest, &m.reach,
		&m.near.along, &m.near.slope, &m.far.along, &m.far.slope)
}

// watch starts momentum once steps have been slow for long enough. Each failure doubles that time.
func (m *momentum) watch(r *Result, before float64) {
	if r.Decrement < slowGain*math.Abs(r.cost) && r.Decrement > slowRate*slowRate*before {
		m.slow++
	}
	if m.slow >= leastPatience<<min(m.failures, 8) {
		*m = momentum{failures: m.failures, active: true, shortest: math.Inf(1), along: 1, reach: max(m.reach, 2)}
	}
}

func (m *momentum) giveUp() { *m = momentum{failures: m.failures + 1, reach: m.reach} }

// startLine takes the result of a step, and asks for the first probe of its line.
func (s *Search) startLine(r *Result) {
	m := &s.momentum
	if m.stale++; r.Decrement < m.shortest {
		m.shortest, m.stale = r.Decrement, 0
	}
	s.cost, s.descent.rate, s.stashed = r.cost, 1-1/m.reach, *r
	s.remaining = s.estimate(r.Decrement)
	switch {
	case s.settled(r):
		s.arrive(Stay, r)
	case s.sweeps >= s.mostSweeps:
		s.giveUp(Stay, outOfSweeps)
	case m.stale > mostStale:
		s.dropMomentum()
	default:
		share := 0.0
		if m.decrement > 0 {
			share = max((r.Decrement-r.overlap)/m.decrement, 0)
		}
		if r.Decrement+share*r.slope < r.Decrement/2 {
			share = 0
		}
		m.decrement, m.square, m.slope = r.Decrement, r.Decrement+share*share*m.square, r.Decrement+share*r.slope
		m.near, m.far, m.probes = probe{slope: m.slope}, probe{}, 0
		s.Task = Task{conjugate: true, along: m.along, momentum: share}
	}
}

// probed takes the result of a probe, and moves there or asks for another.
func (s *Search) probed(r *Result) {
	m, step := &s.momentum, &s.stashed
	here, lower := probe{s.Task.along, r.slope}, r.trial <= step.cost+step.noise() && finite(r.slope)
	m.probes++
	switch {
	case lower && (math.Abs(here.slope) <= flatSlope*m.slope || m.probes >= mostProbes):
		if r.trial < step.cost-step.noise() {
			m.stale = 0
		}
		m.along, m.reach = min(here.along, 2), min(max(m.reach, here.along*math.Sqrt(m.square/m.decrement)), 1e3)
		s.cost = r.trial
		s.step(Keep)
	case m.probes >= mostProbes:
		s.dropMomentum()
	default:
		if s.Task.along = m.nextProbe(here, lower); s.Task.along < leastAlong && step.Decrement > farGain*math.Abs(step.cost) {
			s.dropMomentum()
		}
	}
}

// nextProbe goes to where a secant puts the slope at 0, within bounds.
func (m *momentum) nextProbe(here probe, lower bool) float64 {
	zero := func(a, b probe) float64 { return a.along + (b.along-a.along)*a.slope/(a.slope-b.slope) }
	before := m.near
	switch {
	case lower && here.slope > 0:
		m.near = here
	case here.slope < 0:
		m.far = here
	default:
		m.far = probe{here.along, -3 * m.near.slope}
	}
	if m.far.along > 0 {
		width := m.far.along - m.near.along
		return min(max(zero(m.near, m.far), m.near.along+width/10), m.far.along-width/20)
	}
	if here.slope >= before.slope {
		return 8 * here.along
	}
	return min(zero(before, here), 8*here.along)
}

func (s *Search) dropMomentum() {
	s.momentum.giveUp()
	s.descent.last, s.descent.reuse = 0, false
	s.step(Stay)
}
