package expectation

import (
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/adjacency"
)

// checkAnchored refuses a component whose factors see only differences, such as
// matches without a prior. Its variables can all rise together, so it has no
// posterior, and yet messages round its loops would settle on finite variances.
func checkAnchored(part factornode.Part) error {
	scopes, sizes := part.Structure()
	componentOf, count := adjacency.Components(scopes, len(sizes))
	anchored, floating, done := make([]bool, count), count, int32(0)
	var w workspace
	for group, ids := range part.Groups() {
		if _, learns := group.Batch.(factornode.Attentive); learns {
			// Its weights are not known until its parameters are.
			return nil
		}
		t := newTerm(group)
		for i, id := range ids {
			scope := scopes.Of(done + int32(i))
			if len(scope) == 0 || anchored[componentOf[scope[0]]] {
				continue
			}
			if w.load(&t, int(id-group.ID(0)), 1); w.feelsShift(&t, &part.Domains) {
				anchored[componentOf[scope[0]]] = true
				if floating--; floating == 0 {
					return nil
				}
			}
		}
		done += int32(len(ids))
	}
	var variables []factornode.Var
	for i, component := range componentOf {
		if !anchored[component] {
			variables = append(variables, part.Variables[i])
		}
	}
	if len(variables) == 0 {
		return nil
	}
	return factornode.Errorf(factornode.NoAnswer, "nothing keeps {variables} from moving together: a prior on one of each connected set would fix it").
		WithVariables(variables...)
}

// feelsShift tells whether the one factor in hand changes when every free component rises alike.
func (w *workspace) feelsShift(t *term, domains *factornode.Domains) bool {
	weights := w.weights
	for range t.rows {
		w.scratch = w.scratch[:0]
		for channel, v := range t.Scopes.Of(w.first) {
			if domains.Free(v) {
				w.scratch = append(w.scratch, weights[:t.sizes[channel]]...)
			}
			weights = weights[t.sizes[channel]:]
		}
		if !balanced(w.scratch) {
			return true
		}
	}
	return false
}

// Compares tells whether some factors of a Projected group all see only differences of their variables, as matches do.
func Compares(group *factornode.Group, ids []factornode.FactorID) bool {
	t := newTerm(group)
	var w workspace
	for _, id := range ids {
		factor := int(id - group.ID(0))
		if factor >= w.first+w.count {
			w.load(&t, factor, min(t.lanes, t.count-factor))
		}
		if !balanced(w.weights[(factor-w.first)*t.columns:][:t.columns]) {
			return false
		}
	}
	return true
}

// balanced tells whether weights add up to 0, but for rounding.
func balanced(weights []float64) bool {
	sum, size := 0.0, 0.0
	for _, weight := range weights {
		sum, size = sum+weight, size+math.Abs(weight)
	}
	return math.Abs(sum) <= 1e-12*size
}
