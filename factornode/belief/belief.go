// Package belief holds the values that flow along edges. A belief is an
// unnormalised measure that carries its log mass, the temperature at which it
// was made, and whether every step that made it was exact.
package belief

import (
	"errors"
	"fmt"
)

// Temperature tells how alternatives are pooled.
type Temperature uint8

const (
	// Sum adds alternatives up (T = 1), which gives posteriors and evidence.
	Sum Temperature = iota
	// Max keeps the best alternative (T = 0), which gives the best assignment.
	Max
)

func (t Temperature) String() string {
	if t == Max {
		return "T = 0"
	}
	return "T = 1"
}

// ErrTemperature reports a summed value that met a maximised one.
var ErrTemperature = errors.New("a value at T = 1 cannot be combined with one at T = 0: convert one of them first")

// Grade is what is known about how a belief or an energy was made.
type Grade struct {
	Temperature Temperature
	// Exact is false unless every step was exact.
	Exact bool
}

// Graded returns g, so that a type that embeds a Grade exposes it.
func (g Grade) Graded() Grade { return g }

// Meet returns the grade of a value made from values graded g and other.
func (g Grade) Meet(other Grade) (Grade, error) {
	if g.Temperature != other.Temperature {
		return Grade{}, ErrTemperature
	}
	return Grade{Temperature: g.Temperature, Exact: g.Exact && other.Exact}, nil
}

// at returns the grade of the same numbers read at another temperature, which is never exact.
func (g Grade) at(t Temperature) Grade {
	return Grade{Temperature: t, Exact: g.Exact && t == g.Temperature}
}

// Belief is an unnormalised measure on the space of a channel.
type Belief interface {
	Graded() Grade
	// LogMass is the log of the measure's total at T = 1, and of its peak at T = 0.
	LogMass() float64
	// Proper tells whether the mass is positive and finite, so that the belief can be normalised.
	Proper() bool
	// Combine multiplies two measures on one space.
	Combine(other Belief) (Belief, error)
}

func mismatch(a, b Belief) error {
	return fmt.Errorf("a %T and a %T are not on the same space, so they cannot be combined", a, b)
}

// combinePoints multiplies a density by a belief of another form, which must be made of points.
func combinePoints(density, other Belief) (Belief, error) {
	switch other.(type) {
	case Dirac, Samples:
		return other.Combine(density)
	}
	return nil, mismatch(density, other)
}
