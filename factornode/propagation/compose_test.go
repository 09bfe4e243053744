package propagation_test

import (
	"math/rand/v2"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/clamp"
	"github.com/lent-inference/lent/factornode/table"
	"github.com/lent-inference/lent/internal/jobtest"
)

// combs returns a forest of variables with one space, whose factors alternate between two strides. Runs of them
// have general tables, Potts tables or one table for all, and now and then a variable is clamped or loses a state.
func combs(t *testing.T, random *rand.Rand, states int) *factornode.Graph {
	const spine, inComb, inRun = 3000, 12, 40
	g := &factornode.Graph{}
	_, err := g.AddAlike(factornode.Family{}, factornode.Discrete(states), 2*spine)
	jobtest.Must(t, err)
	weights := func(count int) (weights []float64) {
		for range count {
			weights = append(weights, 0.5+random.Float64())
		}
		return weights
	}
	var singles, pairs []factornode.Var
	var priors, tables [][]float64
	for v := range factornode.Var(spine) {
		if pairs = append(pairs, v, v+spine); v%inComb > 0 {
			pairs = append(pairs, v-1, v)
		}
		if singles, priors = append(singles, v), append(priors, weights(states)); states > 2 && random.IntN(100) == 0 {
			priors[v][random.IntN(states)] = 0
		}
		if random.IntN(100) == 0 {
			jobtest.Must(t, clamp.ObserveAll(g, []factornode.Var{v + spine}, []float64{1}))
		}
	}
	listed := len(pairs) / 4
	for f := range listed {
		if tables = append(tables, weights(states*states)); f/inRun%2 == 0 {
			(&table.Potts{States: states, Same: weights(1), Differ: weights(1)}).Table(0, tables[f])
		}
	}
	add(t, g, table.NewDense(priors...), 1, singles...)
	add(t, g, table.NewDense(tables...), 2, pairs[:2*listed]...)
	add(t, g, table.NewRepeated([]int32{int32(states), int32(states)}, len(pairs)/2-listed, weights(states*states)), 2, pairs[2*listed:]...)
	return g
}

func TestLongRunsOfFactorsArePackedWithTheirOwnTables(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 9))
	for _, states := range []int{2, 3} {
		g := combs(t, random, states)
		want := mustSolve(t, g, func(o *factornode.Options) { o.Method = factornode.Exact })
		got := mustSolve(t, g, func(o *factornode.Options) { o.Grain, o.Tolerance = 5000, 1e-10 })
		for v := range g.Spaces() {
			for state := range states {
				near(t, "a probability", got.probability(v, state), want.probability(v, state), 1e-9)
			}
		}
		for f := range factornode.FactorID(g.Factors()) {
			for i, figure := range want.Factor(factornode.Accounts, f) {
				near(t, "an account", got.Factor(factornode.Accounts, f)[i], figure, 1e-8)
			}
		}
	}
}
