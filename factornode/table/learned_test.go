package table_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/clamp"
	"github.com/lent-inference/lent/factornode/table"
	"github.com/lent-inference/lent/internal/jobtest"
	"github.com/lent-inference/lent/internal/plan"
)

// One step of EM makes each row its expected counts, which enumeration gives case by case.
func TestALearnedTableIsItsExpectedCounts(t *testing.T) {
	const cases, pseudocount = 30, 0.5
	g := &factornode.Graph{}
	_, err := g.AddVariables(factornode.Family{}, factornode.Discrete(2), factornode.Discrete(3), factornode.Discrete(2))
	jobtest.Must(t, err)
	tables := [][]float64{{0.3, 0.7}, {0.2, 0.8, 0, 0.1, 0.4, 0.5}, {0.9, 0.1, 0.5, 0.5, 0.3, 0.7}}
	for f, scope := range [][]factornode.Var{{0}, {0, 1}, {1, 2}} {
		jobtest.Must(t, table.Add(g, string(rune('a'+f)), scope, tables[f]...))
	}
	random := rand.New(rand.NewPCG(1, 1))
	data := factornode.Cases{Count: cases, Variables: []factornode.Var{0, 2}, States: make([][]int32, 2)}
	counts := [][]float64{make([]float64, 2), make([]float64, 6), make([]float64, 6)}
	for range cases {
		alone := g.Clone()
		for column, v := range data.Variables {
			state := random.Int32N(3) - 1
			if data.States[column] = append(data.States[column], state); state != factornode.Missing {
				jobtest.Must(t, clamp.Observe(alone, v, float64(state)))
			}
		}
		for f, joint := range jobtest.Enumerate(alone).Factors[:len(tables)] {
			for entry, p := range joint {
				counts[f][entry] += p
			}
		}
	}
	jobtest.Must(t, g.SetCases(data))

	for _, grain := range []int{0, 1} {
		learnable, err := table.Learnable(g, pseudocount)
		jobtest.Must(t, err)
		options := factornode.DefaultOptions()
		options.Tolerance, options.Sweeps, options.Grain = 0, 1, grain
		made, err := plan.Make(learnable, options, factornode.Serial{})
		jobtest.Must(t, err)
		answer, _, err := jobtest.Run(learnable, made.Program, 1)
		jobtest.Must(t, err)
		for f, states := range []int{2, 3, 2} {
			fitted := table.Fitted(answer, factornode.FactorID(f))
			smoothed := func(entry int) float64 { return counts[f][entry] + pseudocount*math.Ceil(tables[f][entry]) }
			for entry := range tables[f] {
				total := 0.0
				for state := range states {
					total += smoothed(entry/states*states + state)
				}
				if want := smoothed(entry) / total; !(math.Abs(fitted[entry]-want) < 1e-12) {
					t.Errorf("grain %d: entry %d of table %d is %v, want %v", grain, entry, f, fitted[entry], want)
				}
			}
		}
	}
}
