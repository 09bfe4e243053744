package plan_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/clamp"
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

// randomCases observes some states of some variables, and returns the cases with each one's own graph.
func randomCases(t *testing.T, g *factornode.Graph, seed uint64) (cases factornode.Cases, alone []*factornode.Graph) {
	random := rand.New(rand.NewPCG(seed, 2))
	cases.Count = []int{1, 5, 20, 40}[seed%4]
	for range cases.Count {
		alone = append(alone, g.Clone())
	}
	for v, space := range g.Spaces() {
		if random.IntN(3) == 0 {
			continue
		}
		column := slices.Repeat([]int32{factornode.Missing}, cases.Count)
		for c := range column {
			if random.IntN(2) == 0 {
				column[c] = random.Int32N(space.Size)
				jobtest.Must(t, clamp.Observe(alone[c], factornode.Var(v), float64(column[c])))
			}
		}
		cases.Variables, cases.States = append(cases.Variables, factornode.Var(v)), append(cases.States, column)
	}
	return cases, alone
}

func TestCasesAgreeWithEnumerationOfEach(t *testing.T) {
	for seed := range uint64(80) {
		g := jobtest.RandomTables(t, seed)
		if math.IsInf(jobtest.Enumerate(g).LogEvidence, -1) {
			continue
		}
		cases, alone := randomCases(t, g, seed)
		jobtest.Must(t, g.SetCases(cases))
		options := factornode.DefaultOptions()
		options.Temperature, options.Grain = belief.Temperature(seed/4%2), int(seed%3)
		_, answer, status, err := solve(g, options)
		if err != nil || !status.Exact {
			t.Fatalf("seed %d: %v, %+v", seed, err, status)
		}
		total := 0.0
		for c := range alone {
			if log := checkCase(t, answer, c, alone[c], options.Temperature); !math.IsInf(log, -1) {
				total += log
			}
		}
		near(t, "the free energy of the possible cases", status.Figures[factornode.FreeEnergy], -total)
	}
}

func checkCase(t *testing.T, answer *factornode.Answer, c int, alone *factornode.Graph, at belief.Temperature) float64 {
	t.Helper()
	want := jobtest.Enumerate(alone)
	log, reached := answer.CaseLogValue(c)
	if !reached || math.IsInf(log, -1) != math.IsInf(want.LogEvidence, -1) {
		t.Fatalf("case %d has the log value %v, and the log evidence is %v", c, log, want.LogEvidence)
	}
	if math.IsInf(log, -1) {
		return log
	}
	states := make([]int, len(want.Variables))
	for v, posterior := range want.Variables {
		if at == belief.Max {
			states[v] = int(answer.Case(factornode.Values, c, factornode.Var(v))[0])
			continue
		}
		for state, p := range posterior {
			near(t, "a case's probability", answer.Case(factornode.Probabilities, c, factornode.Var(v))[state], p)
		}
	}
	if at == belief.Max {
		near(t, "the value of a case's assignment", jobtest.LogValue(alone, states), want.MapLogValue)
		near(t, "a case's reported value", log, want.MapLogValue)
	} else {
		near(t, "a case's log evidence", log, want.LogEvidence)
	}
	return log
}
