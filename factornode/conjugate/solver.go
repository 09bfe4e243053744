package conjugate

import (
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
)

const (
	// seenAll is the r'z below which a probe has met every direction of the
	// matrix. It starts with about 1 in each, and few start with less than this.
	seenAll = 1e-6
	// A direction whose curvature is at most noCurvature, against that of the preconditioner, is held by rounding alone.
	noCurvature = 1e-14
)

// goal says when a solve has ended.
type goal struct {
	// The error of each side, in standard deviations, must be within absolute, or within relative times its solution.
	absolute, relative float64
	// thorough waits for the probes too.
	thorough bool
	// most limits the iterations.
	most int
}

// solver orders the rounds of one run of conjugate gradients.
type solver struct {
	goal  goal
	sides int
	seed  uint32
	lanes [laneCount]lanczos
	// lowest is the last estimate of the least eigenvalue of the preconditioned matrix. It only falls.
	lowest     float64
	iterations int
	reached    bool
	// faulty is 1 + the lane that met a direction without positive curvature, or 0. negative tells its sign.
	faulty   int
	negative bool
	// A replay runs the lanes again, and adds their directions up into samples with these weights.
	weights   [laneCount][]float64
	replaying bool
}

func (s *solver) Code(c *codec.Codec) {
	codec.Number(c, &s.goal.absolute, &s.goal.relative, &s.lowest)
	codec.Number(c, &s.goal.most, &s.sides, &s.iterations, &s.faulty)
	codec.Number(c, &s.seed)
	c.Bool(&s.goal.thorough, &s.reached, &s.negative, &s.replaying)
	for lane := range s.lanes {
		s.lanes[lane].Code(c)
		codec.Numbers(c, &s.weights[lane])
	}
}

func (s *solver) start() factornode.Command {
	s.iterations = 0
	return factornode.Command{Op: opStart, Values: []float64{float64(s.sides), float64(s.seed)}}
}

// replay starts the lanes again, for as many steps as they took.
func (s *solver) replay() factornode.Command {
	s.replaying, s.goal.most = true, s.iterations
	for lane := range s.lanes {
		s.weights[lane] = s.lanes[lane].rootWeights()
	}
	return s.start()
}

// next takes the reports of a round, and returns false when the solve has ended.
func (s *solver) next(op int32, reports [][]float64, space *coarse) (command factornode.Command, more bool) {
	if op == opStart && space.size() > 0 {
		return factornode.Command{Op: opRedraw, Values: space.redraw(reports, s.sides, s.seed)}, true
	}
	var sums lanes
	for _, report := range reports {
		for lane := range sums {
			sums[lane] += report[lane]
		}
	}
	if op == opMultiply {
		return s.descend(sums)
	}
	if op == opDescend {
		s.iterations++
	}
	var correction []float64
	if space.size() > 0 {
		correction = space.correct(reports, &sums)
	}
	if !s.replaying {
		for lane := range s.lanes {
			if l := &s.lanes[lane]; len(l.lengths) == len(l.norms) {
				l.norms = append(l.norms, sums[lane])
				keep := l.keep(len(l.lengths))
				l.direction = l.norm() + keep*keep*l.direction
			}
		}
		if s.reached = s.within(); s.reached {
			return command, false
		}
	}
	command = factornode.Command{Op: opMultiply, Values: append(make([]float64, laneCount), correction...)}
	for lane := range s.lanes {
		if l := &s.lanes[lane]; s.iterations < len(l.norms) {
			command.Values[lane] = l.keep(s.iterations)
		}
	}
	return command, s.iterations < s.goal.most
}

func (s *solver) descend(curvature lanes) (command factornode.Command, more bool) {
	command = factornode.Command{Op: opDescend, Values: make([]float64, 2*laneCount)}
	// Probes come first, since theirs is the direction to blame.
	for lane := laneCount - 1; lane >= 0; lane-- {
		l := &s.lanes[lane]
		if !s.replaying && !l.spent() {
			if !(curvature[lane] > noCurvature*l.direction) {
				s.faulty, s.negative = lane+1, curvature[lane] < -1e4*noCurvature*l.direction
				return command, false
			}
			l.lengths = append(l.lengths, l.norm()/curvature[lane])
		}
		if s.iterations >= len(l.lengths) {
			continue
		}
		command.Values[lane] = l.lengths[s.iterations]
		if s.replaying {
			command.Values[laneCount+lane] = s.weights[lane][s.iterations]
		} else if lane < s.sides {
			command.Values[laneCount+lane] = l.lengths[s.iterations]
		}
	}
	return command, true
}

// within tells whether the goal is met. It looks for a lower eigenvalue only when the last one says so.
func (s *solver) within() bool {
	for lane := s.sides; lane < laneCount && s.goal.thorough; lane++ {
		if s.lanes[lane].norm() > seenAll {
			return false
		}
	}
	if !s.sidesWithin() {
		return false
	}
	for lane := range s.lanes {
		s.lowest = min(s.lowest, s.lanes[lane].lowest())
	}
	return s.sidesWithin()
}

func (s *solver) sidesWithin() bool {
	for side := range s.sides {
		allowed := s.goal.absolute
		if s.goal.relative > 0 {
			allowed = max(allowed, s.goal.relative*math.Sqrt(s.lanes[side].decrement()))
		}
		if !(s.remaining(side) <= allowed) {
			return false
		}
	}
	return true
}

// remaining bounds the error of a side in the norm of the matrix, which bounds
// that of each unknown in its standard deviations.
func (s *solver) remaining(side int) float64 { return math.Sqrt(s.lanes[side].norm() / s.lowest) }
