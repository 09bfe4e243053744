package belief

import (
	"math"
	"slices"
)

// Discrete is a measure on finitely many states. It is kept in logs, so no
// product of beliefs underflows.
type Discrete struct {
	Grade
	// Logs has the log weight of each state, -Inf for one that is ruled out.
	Logs []float64
}

// Uniform returns the measure that gives each state the weight 1: the unit of Combine.
func Uniform(states int, at Temperature) Discrete {
	return Discrete{Grade: Grade{Temperature: at, Exact: true}, Logs: make([]float64, states)}
}

// Point returns the measure with weight 1 on one state: what a clamp carries.
func Point(state, states int, at Temperature) Discrete {
	point := Uniform(states, at)
	for s := range point.Logs {
		if s != state {
			point.Logs[s] = math.Inf(-1)
		}
	}
	return point
}

// LogMass pools the weights of all states.
func (d Discrete) LogMass() float64 {
	mass := math.Inf(-1)
	for _, weight := range d.Logs {
		mass = d.Temperature.Pool(mass, weight)
	}
	return mass
}

// Proper tells whether some state is possible.
func (d Discrete) Proper() bool { return !math.IsInf(d.LogMass(), 0) }

// Combine multiplies state by state.
func (d Discrete) Combine(other Belief) (Belief, error) {
	with, ok := other.(Discrete)
	if !ok || len(with.Logs) != len(d.Logs) {
		return nil, mismatch(d, other)
	}
	grade, err := d.Meet(with.Grade)
	if err != nil {
		return nil, err
	}
	product := Discrete{Grade: grade, Logs: slices.Clone(d.Logs)}
	for s, weight := range with.Logs {
		product.Logs[s] += weight
	}
	return product, nil
}

// At reads the same weights at another temperature. What was pooled to make
// them cannot be pooled again, so a change of temperature is never exact.
func (d Discrete) At(t Temperature) Discrete {
	return Discrete{Grade: Grade{Temperature: t, Exact: d.Exact && t == d.Temperature}, Logs: d.Logs}
}

// Normalised returns the weights divided by the mass, or zeros for an improper belief.
func (d Discrete) Normalised() []float64 {
	shares := make([]float64, len(d.Logs))
	if mass := d.LogMass(); !math.IsInf(mass, 0) {
		for s, weight := range d.Logs {
			shares[s] = math.Exp(weight - mass)
		}
	}
	return shares
}

// Pool returns the log weight of two alternatives with log weights a and b.
func (t Temperature) Pool(a, b float64) float64 {
	if a < b {
		a, b = b, a
	}
	if t == Max || math.IsInf(b, -1) {
		return a
	}
	return a + math.Log1p(math.Exp(b-a))
}

// Entropy returns the entropy of probabilities, in nats.
func Entropy(probabilities []float64) float64 {
	entropy := 0.0
	for _, p := range probabilities {
		if p > 0 {
			entropy -= p * math.Log(p)
		}
	}
	return entropy
}
