package newton

import (
	"math"

	"github.com/lent-inference/lent/factornode/codec"
)

const (
	// mostFailures is how many steps in a row may fail before the descent has stalled.
	mostFailures = 40
	// slowReuse is the contraction past which an old matrix is no longer worth its saving.
	slowReuse = 0.35
)

// descent is Gauss-Newton with Levenberg-Marquardt damping for as long as steps fail.
type descent struct {
	// damping is 0 while steps succeed. helped is the last damping under which one did.
	damping, helped float64
	// floor is the damping that the matrix needs to be factored at all.
	floor float64
	// last is the decrement of the step before, if that was kept, or else 0.
	last float64
	// rate estimates the ratio of each step's length to that of the one before.
	rate     float64
	failures int
	// reuse tells that the last matrix is good for another step.
	reuse bool
	// checking tells that damping is left out once, to measure the error.
	checking bool
}

func (d *descent) code(c *codec.Codec) {
	codec.Number(c, &d.damping, &d.helped, &d.floor, &d.last, &d.rate)
	codec.Number(c, &d.failures)
	c.Bool(&d.reuse, &d.checking)
}

// nextDamping returns the damping of the next step.
func (d *descent) nextDamping() float64 {
	if d.checking {
		return d.floor
	}
	return d.floor + d.damping
}

// raiseFloor answers a matrix that could not be factored.
func (d *descent) raiseFloor(least float64) {
	d.floor, d.reuse = max(16*d.floor, least), false
	d.failures++
}

// noise bounds the rounding error of a cost.
func (r *Result) noise() float64 {
	return 1e-13*math.Abs(r.cost) + 16*(math.Sqrt(r.rounding*math.Abs(r.cost))+r.rounding)
}

// lost tells that the step is no longer than rounding alone would make it.
func (r *Result) lost() bool {
	return r.Decrement <= 16*(r.rounding+epsilon*epsilon*math.Abs(r.cost))
}

// judge tells whether to keep the step of a task, and chooses how the next is made.
func (d *descent) judge(task Task, r *Result) (keep bool) {
	predicted := r.Decrement + task.Damping*r.length
	gain := (r.cost - r.trial) / predicted
	// Where the cost is too coarse to show progress, shrinking steps show it.
	if blind := predicted <= r.noise() && r.trial <= r.cost+r.noise(); blind {
		if gain = 1; d.last > 0 && r.Decrement > d.last && !d.checking {
			gain = 0
		}
	}
	keep = gain > 1e-3
	damped, checking := task.Damping > d.floor, d.checking
	d.checking = false
	if !keep {
		d.rate, d.last, d.reuse = 0, 0, false
		if d.failures++; !task.Reuse && !checking {
			// A damping as large as the curvature along the step about halves it.
			d.damping = max(2*d.damping+r.Decrement/r.length*float64(d.failures), d.helped/4)
		}
		return false
	}

	d.rate = min(math.Abs(1-gain), 0.5)
	if d.last > 0 && !checking {
		d.rate = min(math.Sqrt(r.Decrement/d.last), 0.999)
	}
	d.last, d.failures = r.Decrement, 0
	d.reuse = !damped && math.Abs(1-gain) < slowReuse && (!task.Reuse || d.rate < slowReuse)
	switch {
	case damped:
		d.helped = d.damping
		if d.damping *= max(1./5, 1-math.Pow(2*min(gain, 1)-1, 3)); gain > 0.75 && d.damping*r.length < r.Decrement/100 {
			d.damping = 0
		}
		d.last *= 4 // Less damping makes the next step longer.
	case gain < 0.25:
		d.damping = r.Decrement / r.length / 2
	default:
		d.damping = 0
	}
	return true
}
