package newton

import (
	"math"

	"github.com/lent-inference/lent/factornode/belief"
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
)

// surveyed takes the fit of the given start.
func (s *Search) surveyed(r *Result) {
	s.cost, s.worst = r.trial, r.worst
	if s.traits.anchored && r.invalid == 0 && (r.twisted > 0 || r.trial > goodFit*s.traits.rows) {
		s.restart(Stay)
	} else {
		s.descend(Stay)
	}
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

// ease takes the next step of a stage, or starts the next stage.
func (s *Search) ease(move Move, r *Result) {
	s.steps++
	if move == Keep && s.descent.ventures == 0 && (s.steps >= stageSteps || r.Decrement <= stageGain*s.cost) || r.lost() || s.descent.stalled() {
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
	case s.temperature == belief.Sum && s.Task.Reuse || s.imprecise():
		s.descent.reuse, s.roots.used = false, s.roots.used || s.imprecise()
		s.step(move)
	case s.remaining <= s.tolerance:
		s.end(move, withinTolerance)
	default:
		s.remaining = math.Sqrt(math.Abs(r.Decrement))
		s.end(move, withinRounding)
	}
}
