package newton

import (
	"math"

	"github.com/lent-inference/lent/factornode/codec"
)

const (
	// mostFailures is how many steps in a row may fail before the descent has stalled.
	mostFailures = 40
	// mostIdle is how many steps may pass without progress.
	mostIdle = 100
	// slowReuse is the contraction past which an old matrix is no longer worth its saving.
	slowReuse = 0.35
	// A matrix serves another step if its own missed the predicted gain by less than this share of the cost.
	nearlyLinear = 1e-5
	// A step is kept if it achieves leastGain of its predicted gain.
	leastGain = 1e-3
	// mostVentures is how many steps may follow one that raised the cost, to make up for it.
	mostVentures = 4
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
	rate float64
	// surprise is the share by which the last step that was kept missed its predicted gain.
	surprise float64
	failures int
	// ventures counts the steps since the cost rose above baseCost. If they fail, baseDamping comes next.
	ventures              int
	baseCost, baseDamping float64
	// idle counts the steps since the cost fell below lowest, or an undamped decrement below half of shortest.
	idle             int
	lowest, shortest float64
	// reuse tells that the last matrix is good for another step.
	reuse bool
	// checking tells that damping is left out once, to measure the error.
	checking bool
	// eased tells that damping has just been lowered, which makes the next step longer.
	eased bool
}

func (d *descent) code(c *codec.Codec) {
	codec.Number(c, &d.damping, &d.helped, &d.floor, &d.last, &d.rate, &d.surprise, &d.baseCost, &d.baseDamping, &d.lowest, &d.shortest)
	codec.Number(c, &d.failures, &d.ventures, &d.idle)
	c.Bool(&d.reuse, &d.checking, &d.eased)
}

// nextDamping returns the damping of the next step.
func (d *descent) nextDamping() float64 {
	if d.checking {
		return d.floor
	}
	return d.floor + d.damping
}

// watch counts a step as idle unless it shows progress.
func (d *descent) watch(task Task, r *Result) {
	d.idle++
	if d.shortest == 0 || r.cost < d.lowest-r.noise() {
		d.idle, d.lowest, d.shortest = 0, r.cost, math.MaxFloat64
	}
	if task.Damping <= d.floor && r.Decrement < d.shortest/2 {
		d.idle, d.shortest = 0, r.Decrement
	}
}

func (d *descent) stalled() bool { return d.failures >= mostFailures || d.idle >= mostIdle }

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

// gain returns the share of its predicted gain that a step achieved.
func (d *descent) gain(task Task, r *Result) float64 {
	predicted := r.Decrement + task.Damping*r.length
	switch {
	case predicted > r.noise() || !(r.trial <= r.cost+r.noise()):
		return (r.cost - r.trial) / predicted
	// Where the cost is too coarse to show progress, shrinking steps show it.
	case d.last > 0 && r.Decrement > d.last && !d.checking && !d.eased:
		return 0
	default:
		return 1
	}
}

// judge returns what becomes of the trial of a task, and chooses how the next step is made.
func (d *descent) judge(task Task, r *Result, mayVenture bool) Move {
	gain := d.gain(task, r)
	defer func() { d.checking = false }()
	switch {
	case d.ventures > 0:
		return d.venture(r)
	case gain > leastGain:
		d.succeed(task, r, gain)
		return Keep
	}
	d.rate, d.last, d.reuse = 0, 0, false
	d.failures++
	if task.Reuse || d.checking {
		return Stay
	}
	// A damping as large as the curvature along the step about halves it.
	damping := max(2*d.damping+r.Decrement/r.length*float64(d.failures), d.helped/4)
	if mayVenture && d.damping == 0 && finite(r.trial) && r.Decrement > r.noise() {
		d.ventures, d.baseCost, d.baseDamping = 1, r.cost, damping
		return Venture
	}
	d.damping = damping
	return Stay
}

// venture judges a step after one that raised the cost. A long step bends stiff
// factors that the next straightens again, whereas damping would creep.
func (d *descent) venture(r *Result) Move {
	switch {
	case r.trial < d.baseCost:
		d.ventures, d.failures = 0, 0
		return Keep
	case d.ventures < mostVentures && finite(r.trial):
		d.ventures++
		return Keep
	default:
		return d.retreat()
	}
}

func (d *descent) retreat() Move {
	d.ventures, d.damping = 0, d.baseDamping
	return Retreat
}

func (d *descent) succeed(task Task, r *Result, gain float64) {
	d.surprise = math.Abs(1 - gain)
	d.rate = min(d.surprise, 0.5)
	if d.last > 0 && !d.checking {
		d.rate = min(math.Sqrt(r.Decrement/d.last), 0.999)
	}
	d.last, d.failures, d.reuse, d.eased = r.Decrement, 0, false, task.Damping > d.floor && gain > 0.5
	switch {
	case task.Reuse:
		d.reuse = d.surprise < slowReuse && d.rate < slowReuse
	case task.Damping > d.floor:
		if d.helped = d.damping; r.Decrement <= r.noise() {
			d.helped /= 16 // On a plateau, only far less damping leads anywhere.
		}
		if d.damping *= max(1./5, 1-math.Pow(2*min(gain, 1)-1, 3)); gain > 0.75 && d.damping*r.length < r.Decrement/100 {
			d.damping = 0
		}
	case gain < 0.25:
		d.damping = r.Decrement / r.length / 2
	default:
		d.damping, d.reuse = 0, d.surprise*r.Decrement < nearlyLinear*math.Abs(r.trial) && d.surprise < slowReuse
	}
}
