package result

import (
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/manifold"
)

// Belief is what a result says of one variable. Fields that do not apply are empty.
type Belief struct {
	Variable string `json:"variable"`
	// Revision counts the changes to a live job that it reflects.
	Revision int64 `json:"revision"`
	// States has the keys of Probabilities in the model's order.
	States        []string           `json:"states,omitempty"`
	Probabilities map[string]float64 `json:"probabilities,omitempty"`
	// State is that of a discrete variable in the best assignment.
	State string `json:"state,omitempty"`
	// Mean has the components of a continuous variable's mean or best value. Its Covariance goes row by row.
	Mean       []float64 `json:"mean,omitempty"`
	Covariance []float64 `json:"covariance,omitempty"`
	// Estimate is the value that was learned for a parameter, a matrix row by row.
	Estimate []float64 `json:"estimate,omitempty"`
}

// BeliefOf returns the belief that a variable's rows give. It shares their memory.
func BeliefOf(g *factornode.Graph, v factornode.Var, rowOf func(factornode.Topic, factornode.Var) []float64) Belief {
	belief := Belief{Variable: g.VariableName(v), Covariance: rowOf(factornode.Covariances, v), Estimate: rowOf(factornode.Estimates, v)}
	if row := rowOf(factornode.Probabilities, v); row != nil {
		belief.States, belief.Probabilities = make([]string, len(row)), make(map[string]float64, len(row))
		for state, probability := range row {
			belief.States[state] = g.StateName(v, state)
			belief.Probabilities[belief.States[state]] = probability
		}
	}
	switch value, space := rowOf(factornode.Values, v), g.Spaces()[v]; {
	case value == nil:
	case space.IsDiscrete():
		belief.State = g.StateName(v, int(value[0]))
	default:
		belief.Mean = manifold.AppendComponents(nil, space, value)
	}
	return belief
}
