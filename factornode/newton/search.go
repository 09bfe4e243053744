package newton

import (
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/codec"
)

const (
	// A start is good if its chi2 is at most goodFit for each row, and no rotation is far off.
	goodFit = 10
	// Sightings come in by the length of the loop that they close, from firstHorizon poses on.
	firstHorizon, horizonGrowth = 16, 2
	// A graduated loss loses this share of its slack at each stage, down to leastSlack.
	slackKept, leastSlack = 1 / 1.4, 1e-3
	// A stage of either ends after stageSteps, or with a step that gains less than stageGain of the cost.
	stageSteps, stageGain = 4, 0.05
	// leastLeft is the least share of the error that a step is taken to have left.
	leastLeft = 0.3
	// fineRate is a relative error of a linear solve that is not worth refining.
	fineRate = 1e-11
	// reusedWork is the work of a step from which keeping its matrix pays.
	reusedWork = 1e5
)

// ending is why a search ended.
type ending uint8

const (
	running ending = iota
	solved
	withinTolerance
	withinRounding
	stalled
	outOfSweeps
	stopped
)

// Search is the driver's half: a pure function from each result to the next task.
type Search struct {
	traits      Traits
	temperature belief.Temperature
	tolerance   float64
	mostSweeps  int64
	mayReuse    bool

	// Task is the last task. Once the search has ended, it has only the last move.
	Task    Task
	descent descent
	begun   bool
	ending  ending
	sweeps  int64
	// steps counts those of the current stage.
	steps int
	// cost is that of the current point, and remaining the estimate of its error.
	cost, remaining float64
	// asideCost is the cost of the point that was set aside, or +Inf.
	asideCost float64
	// restarted tells that a start of its own has been tried, and ownStart that it led to the current point.
	restarted, ownStart bool
	// trusted tells that the matrix is known not to be singular.
	trusted bool
	// worst and rounding are those of an earlier result.
	worst, rounding float64
	// invalid is 1 + the factor that left its domain in the last step that failed, or 0.
	invalid float64
}

// NewSearch returns the search of a model, given the work of one step.
func (m *Model) NewSearch(options factornode.Options, work float64) Search {
	s := Search{
		traits: m.Traits, temperature: options.Temperature, tolerance: options.Tolerance, mostSweeps: options.Sweeps,
		mayReuse: work > reusedWork, asideCost: math.Inf(1), trusted: m.determined, remaining: 1,
	}
	if s.mostSweeps == 0 {
		s.mostSweeps = int64(min(max(options.Budget.Work/(work+1), 300), 5000))
	}
	return s
}

// Code implements codec.Coder.
func (s *Search) Code(c *codec.Codec) {
	s.traits.Code(c)
	s.Task.Code(c)
	s.descent.code(c)
	codec.Number(c, &s.temperature)
	codec.Number(c, &s.ending)
	codec.Number(c, &s.mostSweeps, &s.sweeps)
	codec.Number(c, &s.steps)
	codec.Number(c, &s.tolerance, &s.cost, &s.remaining, &s.asideCost, &s.worst, &s.rounding, &s.invalid)
	c.Bool(&s.mayReuse, &s.begun, &s.restarted, &s.ownStart, &s.trusted)
}

// Next takes the result of the last task, or anything before the first. It sets
// Task, and tells whether the search goes on. When it does not, and unless it was
// stopped or maximises, the last matrix was made for the end point, without damping.
func (s *Search) Next(r Result) bool {
	switch {
	case !s.begun:
		if s.begun = true; !s.traits.anchored && !s.traits.graduated {
			s.step(Stay)
		}
	case s.Task.System == None:
		s.cost, s.worst = r.trial, r.worst
		if s.traits.anchored && r.invalid == 0 && (r.twisted > 0 || r.trial > goodFit*s.traits.rows) {
			s.restart(Stay)
		} else {
			s.descend(Stay)
		}
	case s.Task.System != Steps && r.Weak > 0:
		s.descend(Stay)
	case s.Task.System == Rotations:
		s.Task = Task{System: Positions, Horizon: s.firstHorizon()}
	case s.Task.System == Positions:
		s.placed(&r)
	case s.traits.Linear:
		s.refine(&r)
	default:
		s.stepped(&r)
	}
	return s.ending == running
}

func (s *Search) firstHorizon() float64 {
	if s.traits.longest > firstHorizon {
		return firstHorizon
	}
	return 0
}

// restart looks for a start of the search's own.
func (s *Search) restart(move Move) {
	s.restarted, s.Task = true, Task{Move: move, System: Rotations}
}

// placed adopts that start. Outliers bend it, so under a robust loss it must also fit better.
func (s *Search) placed(r *Result) {
	if !finite(r.trial) || s.traits.robust && s.Task.Horizon == 0 && r.trial >= s.cost {
		s.Task.Horizon = 0
		s.descend(Stay)
		return
	}
	s.asideCost, s.cost, s.worst, s.ownStart = s.cost, r.trial, max(s.worst, r.worst), true
	s.descend(Switch)
}

func (s *Search) descend(move Move) {
	s.descent, s.steps = descent{}, 0
	if s.traits.graduated {
		s.Task.Slack = max(2*s.worst-1, 0)
	}
	s.step(move)
	s.Task.Rescale = true
}

func (s *Search) step(move Move) {
	s.Task = Task{
		Move: move, System: Steps, Reuse: s.mayReuse && s.descent.reuse, Doubt: !s.trusted,
		Damping: s.descent.nextDamping(), Horizon: s.Task.Horizon, Slack: s.Task.Slack,
	}
}

func (s *Search) end(move Move, why ending) { s.Task, s.ending = Task{Move: move}, why }

// suspect tells that rounding may be all that holds some direction of the matrix.
func (s *Search) suspect(r *Result) bool {
	return r.Weak > 0 || !finite(r.Decrement) ||
		s.Task.Doubt && s.Task.Damping == 0 && !(r.Spread < 1e11*math.Sqrt(s.traits.freedoms+1))
}

// refine solves a linear problem again, for the error that rounding left, while that may matter.
func (s *Search) refine(r *Result) {
	s.sweeps = 1
	if !s.Task.Reuse && s.suspect(r) {
		s.descent.floor = 1
		s.end(Stay, stalled)
		return
	}
	d, length := &s.descent, math.Sqrt(math.Abs(r.Decrement))
	switch {
	case s.Task.Reuse:
		d.rate = length / d.last
	case s.Task.Doubt:
		d.rate = epsilon * r.Spread / math.Sqrt(s.traits.freedoms+1)
	default:
		d.rate = 0.1
	}
	if s.remaining, d.last = d.rate*length, length; !(s.remaining > s.tolerance/100 && d.rate > fineRate && d.rate < 0.5) {
		s.remaining = 0
		s.end(Keep, solved)
		return
	}
	s.Task = Task{Move: Keep, System: Steps, Reuse: true}
}

func (s *Search) stepped(r *Result) {
	task, d := s.Task, &s.descent
	if s.sweeps++; task.Reuse {
		r.rounding = s.rounding
	}
	s.rounding = r.rounding
	move, measured := s.judge(r)
	easing := task.Horizon > 0 || task.Slack > 0
	settled := s.tolerance > 0 && (s.remaining <= s.tolerance || r.lost())
	switch {
	case settled && measured && !easing:
		s.arrive(move, r)
	case s.sweeps >= s.mostSweeps:
		s.giveUp(move, outOfSweeps)
	case easing:
		s.ease(move, r)
	case d.failures >= mostFailures && s.tolerance > 0:
		s.giveUp(move, stalled)
	default:
		// A damped step says little about the error.
		d.checking = settled && d.failures < 2 && d.damping > 0
		if s.temperature == belief.Sum {
			// The last step must have a matrix of its own, for the covariances.
			d.reuse = d.reuse && s.remaining*d.rate > s.tolerance
		} else if move == Keep && !task.Reuse && d.damping == 0 && d.last > 0 {
			// An old matrix is enough to confirm that the error is small.
			d.reuse = d.reuse || s.estimate(d.last*d.surprise) <= s.tolerance
		}
		s.step(move)
	}
}

// judge returns what becomes of a trial, and whether its step measured the error.
func (s *Search) judge(r *Result) (move Move, measured bool) {
	task, d := s.Task, &s.descent
	switch {
	case task.Reuse || !s.suspect(r):
	case d.ventures > 0:
		return d.retreat(), false
	case s.trusted:
		d.raiseFloor(1e-15)
		return Stay, false
	default:
		d.raiseFloor(1e-12)
		return Stay, false
	}
	venturing := d.ventures > 0
	move = d.judge(task, r, s.traits.relative && s.estimate(r.Decrement) > s.tolerance)
	switch {
	case d.ventures > 0 || move == Retreat:
		s.cost = d.baseCost
	case move == Keep:
		s.cost = r.trial
	default:
		s.cost, s.invalid = r.cost, r.invalid
	}
	if venturing || move == Venture {
		return move, false
	}
	decrement := r.Decrement
	if move == Keep {
		// The step takes some of the error away. Rates rise as fast errors die out, so this one is doubled.
		left := min(max(2*d.rate, math.Sqrt(d.surprise), leastLeft), 1)
		decrement *= left * left
	}
	s.remaining = s.estimate(decrement)
	return move, task.Damping <= d.floor
}

// estimate bounds the error before a step with that decrement, by the sum of all steps from there on.
// It is relative for the chi2 of a pose graph's optimum, and else in standard deviations.
func (s *Search) estimate(decrement float64) float64 {
	decrement, left := math.Abs(decrement), 1-s.descent.rate
	distance := math.Sqrt(decrement) / left
	if s.temperature == belief.Max && s.traits.relative && s.cost > 0 {
		return min(distance, decrement/left/s.cost)
	}
	return distance
}

// ease takes the next step of a stage, or starts the next stage.
func (s *Search) ease(move Move, r *Result) {
	s.steps++
	if move == Keep && s.descent.ventures == 0 && (s.steps >= stageSteps || r.Decrement <= stageGain*s.cost) || r.lost() || s.descent.failures >= mostFailures {
		s.steps, s.descent = 0, descent{floor: s.descent.floor}
		if s.Task.Horizon > 0 {
			if s.Task.Horizon *= horizonGrowth; s.Task.Horizon >= s.traits.longest {
				s.Task.Horizon = 0
			}
		} else if s.Task.Slack *= slackKept; r.undecided == 0 || s.Task.Slack < leastSlack {
			s.Task.Slack = 0
		}
	}
	s.step(move)
}

// misfit tells that chi2 is far above its degrees of freedom.
func (t *Traits) misfit(chi2 float64) bool {
	freedoms := max(t.rows-t.freedoms, 0)
	return chi2 > 1.2*freedoms+8*math.Sqrt(2*freedoms)+10
}

// arrive ends at a minimum, unless another start may lead to a lower one.
func (s *Search) arrive(move Move, r *Result) {
	switch {
	case s.traits.anchored && !s.restarted && !s.traits.robust && s.traits.misfit(s.cost):
		s.restart(move)
	case s.cost > s.asideCost+max(s.tolerance, 1e-9)*s.cost:
		s.asideCost, s.ownStart, s.worst = math.Inf(1), false, 0
		s.descend(Return)
	case s.temperature == belief.Sum && s.Task.Reuse:
		s.descent.reuse = false
		s.step(move)
	case s.remaining <= s.tolerance:
		s.end(move, withinTolerance)
	default:
		s.remaining = math.Sqrt(math.Abs(r.Decrement))
		s.end(move, withinRounding)
	}
}

// giveUp ends at the best point so far.
func (s *Search) giveUp(move Move, why ending) {
	switch {
	case s.cost > s.asideCost:
		move, s.ownStart = Return, false
	case move == Venture:
		move = Stay
	case s.descent.ventures > 0:
		move = Retreat
	}
	s.end(move, why)
}

// Stop ends a search that has not ended, after Next or in the middle of a task.
// Started tells whether the cells have been given Task.
func (s *Search) Stop(started bool) {
	move := s.Task.Move
	if started {
		move = Stay
	}
	s.giveUp(move, stopped)
}

// Converged tells whether the search has ended at the optimum.
func (s *Search) Converged() bool {
	return s.ending == solved || s.ending == withinTolerance || s.ending == withinRounding
}

// Doubtful tells that the search has ended on a matrix that may be singular.
func (s *Search) Doubtful() bool { return s.descent.floor > 0 && !s.trusted }

// Floor returns the damping that the last matrix needed to be factored.
func (s *Search) Floor() float64 { return s.descent.floor }

// Trust goes on with a search that was doubtful, from where it ended: its matrix is not singular.
func (s *Search) Trust() {
	s.trusted, s.ending, s.descent = true, running, descent{}
	s.step(Stay)
}
