package iteration

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode/codec"
)

// monitor estimates the remaining error from the steps of recent sweeps. If each
// step is at most rate times the last, all that are to come add up to at most
// step/(1 - rate).
type monitor struct {
	// steps has the latest since the damping changed or messages were mixed.
	steps []float64
	// gain is the largest ratio of error to step that acceleration has brought to light.
	gain float64
}

const (
	keptSteps = 256
	// mostGain is assumed while steps do not shrink, so that rounding noise counts as settled.
	mostGain = 1e6
	// margin allows for a slow mode that a faster one still hides.
	margin = 4
)

func (m *monitor) add(step float64) {
	if len(m.steps) == keptSteps {
		m.steps = slices.Delete(m.steps, 0, keptSteps/2)
	}
	m.steps = append(m.steps, step)
}

func (m *monitor) restart() { m.steps = m.steps[:0] }

// step returns the larger of the two steps that end ago sweeps ago. Flooding a
// graph with two sides interleaves two sequences, and one may be far ahead.
func (m *monitor) step(ago int) float64 {
	last := len(m.steps) - 1 - ago
	return max(m.steps[last], m.steps[last-1])
}

// rate returns the slowest contraction over a short, a middling and a long look back, or 1.
func (m *monitor) rate() float64 {
	n := len(m.steps)
	if n < 4 {
		return 1
	}
	rate := 0.0
	// Steps that spiral in do not shrink at every sweep, so the short look grows with the run.
	for _, lag := range []int{2 + n/16, 2 + n/8, n / 2} {
		before := m.step(lag)
		if before <= m.step(0) {
			return 1
		}
		rate = max(rate, math.Pow(m.step(0)/before, 1/float64(lag)))
	}
	return rate
}

// remaining returns the estimate of the error, and false if there is none yet.
func (m *monitor) remaining(accelerated bool) (float64, bool) {
	if len(m.steps) < 3 {
		return 0, false
	}
	return m.step(0) * min(margin*m.shownGain(accelerated), mostGain), true
}

// shownGain returns the ratio of error to step that the run has shown. Steps that have ended show none.
func (m *monitor) shownGain(accelerated bool) float64 {
	if accelerated || len(m.steps) < 2 || m.step(0) == 0 {
		return m.gain
	}
	return min(max(m.gain, 1/(1-m.rate())), mostGain)
}

func (m *monitor) Code(c *codec.Codec) {
	codec.Numbers(c, &m.steps)
	codec.Number(c, &m.gain)
}

// watch looks for oscillation, a window of sweeps at a time. Beliefs oscillate
// if they take long steps and yet end near where they began.
type watch struct {
	// sweeps, path and peak are the count, the sum and the largest of the window's steps.
	sweeps     int
	path, peak float64
	// lastPeak is that of the window before, and lowestPeak that of any.
	lastPeak, lowestPeak float64
	// marked tells that the cells noted their beliefs when the window began.
	marked bool
	// futile counts the windows that oscillated since the peak last fell.
	futile int
}

// add tells whether the step ends a window.
func (w *watch) add(step, damping float64) bool {
	const undamped = 16
	w.sweeps, w.path, w.peak = w.sweeps+1, w.path+step, max(w.peak, step)
	return float64(w.sweeps)*(1-damping) >= undamped
}

// slow tells whether the window's steps are not much shorter than those of the one before.
func (w *watch) slow() bool { return w.lastPeak > 0 && w.peak > w.lastPeak/2 }

// oscillated tells it from how far beliefs drifted in the window.
func (w *watch) oscillated(drift float64) bool { return w.marked && drift < w.path/4 }

func (w *watch) next(marked, oscillated bool) {
	if w.lowestPeak == 0 || w.peak < 0.9*w.lowestPeak {
		w.lowestPeak, w.futile = w.peak, 0
	} else if oscillated {
		w.futile++
	}
	w.sweeps, w.path, w.peak, w.lastPeak, w.marked = 0, 0, 0, w.peak, marked
}

func (w *watch) Code(c *codec.Codec) {
	codec.Number(c, &w.sweeps, &w.futile)
	codec.Number(c, &w.path, &w.peak, &w.lastPeak, &w.lowestPeak)
	c.Bool(&w.marked)
}
