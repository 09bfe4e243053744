package plan_test

import (
	"errors"
	"math"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/internal/jobtest"
	"github.com/lent-inference/lent/internal/plan"
)

func solve(g *factornode.Graph, options factornode.Options) (*plan.Plan, *factornode.Answer, factornode.Status, error) {
	made, err := plan.Make(g, options, factornode.Serial{})
	if err != nil {
		return nil, nil, factornode.Status{}, err
	}
	answer, status, err := jobtest.Run(g, made.Program, options.Seed)
	if err == nil {
		err = answer.Add(made.Known)
	}
	return made, answer, status, err
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 1e-9*max(1, math.Abs(want))) {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func hasNoAnswer(err error) bool {
	fault, ok := errors.AsType[*factornode.Error](err)
	return ok && fault.Class == factornode.NoAnswer
}

func TestEliminationAgreesWithEnumeration(t *testing.T) {
	impossible := 0
	for seed := range uint64(600) {
		g := jobtest.RandomTables(t, seed)
		want := jobtest.Enumerate(g)
		for _, at := range []belief.Temperature{belief.Sum, belief.Max} {
			options := factornode.DefaultOptions()
			options.Temperature, options.Grain, options.Seed, options.Accounts = at, int(seed%3), seed, true
			made, answer, status, err := solve(g, options)
			if math.IsInf(want.LogEvidence, -1) {
				if impossible++; !hasNoAnswer(err) {
					t.Fatalf("seed %d has probability zero, but gave %v", seed, err)
				}
				continue
			}
			if err != nil || !status.Exact || !status.Converged {
				t.Fatalf("seed %d: %v, %+v", seed, err, status)
			}
			if cells := len(made.Program.Cells); options.Grain == 1 && cells != max(made.Factors, 1) {
				t.Fatalf("seed %d: %d cells for %d factors at grain 1", seed, cells, made.Factors)
			}
			if at == belief.Sum {
				checkPosteriors(t, answer, status, want)
			} else {
				checkAssignment(t, answer, status, want)
			}
		}
	}
	if impossible == 0 {
		t.Error("no graph had probability zero")
	}
}

func checkPosteriors(t *testing.T, answer *factornode.Answer, status factornode.Status, want jobtest.Enumeration) {
	t.Helper()
	near(t, "the log evidence", status.Figures[factornode.LogEvidence], want.LogEvidence)
	for v, posterior := range want.Variables {
		for state, p := range posterior {
			near(t, "a probability", answer.Variable(factornode.Probabilities, factornode.Var(v))[state], p)
		}
	}
	g := answer.Graph
	for f, joint := range want.Factors {
		group, i := g.Locate(factornode.FactorID(f))
		if _, clamps := group.Batch.(factornode.Clamping); clamps {
			continue
		}
		energy := 0.0
		for entry, weight := range group.Table(i, make([]float64, len(joint))).Values {
			if joint[entry] > 0 {
				energy -= joint[entry] * math.Log(weight)
			}
		}
		account := answer.Factor(factornode.Accounts, factornode.FactorID(f))
		near(t, "a factor's energy", account[2], energy)
		near(t, "a factor's entropy", account[3], belief.Entropy(joint))
	}
}

func checkAssignment(t *testing.T, answer *factornode.Answer, status factornode.Status, want jobtest.Enumeration) {
	t.Helper()
	states := make([]int, len(want.Variables))
	for v := range states {
		states[v] = int(answer.Variable(factornode.Values, factornode.Var(v))[0])
	}
	near(t, "the reported value", status.Figures[factornode.MapLogValue], want.MapLogValue)
	near(t, "the value of the assignment", jobtest.LogValue(answer.Graph, states), want.MapLogValue)
	near(t, "the total energy", answer.Entry.Total.Energy, -want.MapLogValue)
}
