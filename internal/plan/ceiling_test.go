package plan_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/table"
	"github.com/lent-inference/lent/internal/jobtest"
)

// A job that stays keeps every state, since a change may need it, so it is the oracle for one that drops some.
func TestDroppingHopelessStatesKeepsTheBestAssignment(t *testing.T) {
	const side, states = 8, 4
	narrower := 0
	for seed := range uint64(6) {
		random, g := rand.New(rand.NewPCG(seed, 9)), &factornode.Graph{}
		for range side * side {
			_, err := g.AddVariables(factornode.Family{}, factornode.Discrete(states))
			jobtest.Must(t, err)
		}
		var tables [][]float64
		links := factornode.Wired(2)
		for v := range factornode.Var(side * side) {
			for _, before := range []factornode.Var{v - 1, v - side} {
				if before < 0 || before == v-1 && v%side == 0 {
					continue
				}
				weights := make([]float64, states*states)
				for i := range weights {
					// The stronger one variable's own preference, the tighter the ceiling.
					weights[i] = math.Exp(random.NormFloat64() + float64(seed)*math.Sin(float64(int(v)*states+i/states))/2)
				}
				tables, links.Vars = append(tables, weights), append(links.Vars, v, before)
			}
		}
		_, err := g.AddFactors(factornode.Indexed("link"), table.NewDense(tables...), links)
		jobtest.Must(t, err)

		options := factornode.DefaultOptions()
		options.Temperature = belief.Max
		made, got, status, err := solve(g, options)
		jobtest.Must(t, err)
		options.Stay = true
		whole, want, wantStatus, err := solve(g, options)
		jobtest.Must(t, err)
		near(t, "the best value", status.Figures[factornode.MapLogValue], wantStatus.Figures[factornode.MapLogValue])
		for v := range factornode.Var(side * side) {
			near(t, "a state", got.Variable(factornode.Values, v)[0], want.Variable(factornode.Values, v)[0])
		}
		if made.Cost.Work < whole.Cost.Work/2 {
			narrower++
		}
	}
	if narrower < 3 {
		t.Errorf("only %d plans became much cheaper", narrower)
	}
}
