package expectation

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
)

// checkAnchored refuses a component whose factors see only differences, such as
// matches without a prior. Its variables can all rise together, so it has no
// posterior, and yet messages round its loops would settle on finite variances.
func checkAnchored(part factornode.Part) error {
	componentOf, count, _ := part.Wiring().Components()
	anchored, floating := make([]bool, count), count
	var w workspace
	for group, ids := range part.Groups() {
		if _, learns := group.Batch.(factornode.Attentive); learns {
			// Its weights are not known until its parameters are.
			return nil
		}
		t := newTerm(group)
		for _, id := range ids {
			scope := group.Scopes.Of(int(id - group.ID(0)))
			free := slices.IndexFunc(scope, part.Free)
			if free < 0 || anchored[componentOf[scope[free]]] {
				continue
			}
			if w.load(&t, int(id-group.ID(0)), 1); w.feelsShift(&t, &part.Domains) {
				anchored[componentOf[scope[free]]] = true
				if floating--; floating == 0 {
					return nil
				}
			}
		}
	}
	var variables []factornode.Var
	for _, v := range part.Variables {
		if !anchored[componentOf[v]] {
			variables = append(variables, v)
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
