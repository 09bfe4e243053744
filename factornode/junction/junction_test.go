package junction_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/clamp"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/table"
	"github.com/lent-inference/lent/internal/jobtest"
	"github.com/lent-inference/lent/internal/plan"
)

func solve(t *testing.T, g *factornode.Graph, options factornode.Options) (*factornode.Answer, factornode.Status) {
	t.Helper()
	options.Method = factornode.Exact
	made, err := plan.Make(g, options, factornode.Serial{})
	jobtest.Must(t, err)
	answer, status, err := jobtest.Run(g, made.Program, 1)
	jobtest.Must(t, err)
	jobtest.Must(t, answer.Add(made.Known))
	return answer, status
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 1e-9*max(1, math.Abs(want))) {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

// agrees solves g for both tasks, and compares with enumeration.
func agrees(t *testing.T, g *factornode.Graph, options factornode.Options) {
	t.Helper()
	want := jobtest.Enumerate(g)
	answer, status := solve(t, g, options)
	near(t, "the log evidence", status.Figures[factornode.LogEvidence], want.LogEvidence)
	for v, posterior := range want.Variables {
		for state, p := range posterior {
			near(t, "a probability", answer.Variable(factornode.Probabilities, factornode.Var(v))[state], p)
		}
	}
	options.Temperature = belief.Max
	answer, _ = solve(t, g, options)
	states := make([]int, len(want.Variables))
	for v := range states {
		states[v] = int(answer.Variable(factornode.Values, factornode.Var(v))[0])
	}
	near(t, "the value of the assignment", jobtest.LogValue(g, states), want.MapLogValue)
}

func binaryVariables(t *testing.T, count int) *factornode.Graph {
	g := &factornode.Graph{}
	_, err := g.AddVariables(factornode.Family{}, slices.Repeat([]factornode.Space{factornode.Discrete(2)}, count)...)
	jobtest.Must(t, err)
	return g
}

// These cliques are too large to be small matrices, and at the wider spreads too deep for plain weights.
func TestLargeCliquesAgreeWithEnumeration(t *testing.T) {
	const variables = 12
	for seed, spread := range []float64{1, 30, 120, 600} {
		random, g := rand.New(rand.NewPCG(uint64(seed), 3)), binaryVariables(t, variables)
		for f := range 30 {
			var scope []factornode.Var
			for _, v := range random.Perm(variables)[:3] {
				scope = append(scope, factornode.Var(v))
			}
			weights := make([]float64, 8)
			for i := range weights {
				weights[i] = math.Exp(spread * (2*random.Float64() - 1))
			}
			weights[random.IntN(8)] *= float64(f % 5)
			jobtest.Must(t, table.Add(g, strconv.Itoa(f), scope, weights...))
		}
		options := factornode.DefaultOptions()
		agrees(t, g, options)
		// A small budget cuts each pass into many rounds.
		options.Grain, options.Budget.Work = 2, 6e4
		agrees(t, g, options)
	}
}

// energies is a kind that computes log weights, and shares them among factors.
type energies struct {
	which []int32
	logs  []float64
	// broken makes a factor with that table panic.
	broken int32
}

func init() { factornode.Kinds.Register(func() factornode.Batch { return &energies{} }) }

func (*energies) Kind() string                        { return "test-energies" }
func (e *energies) Len() int                          { return len(e.which) }
func (*energies) Check(int, []factornode.Space) error { return nil }
func (e *energies) Sharing() ([]int32, int)           { return e.which, len(e.logs) / 4 }

func (e *energies) Select(factors []int32) factornode.Batch {
	return &energies{which: factornode.Pick(e.which, 1, factors), logs: e.logs, broken: e.broken}
}

func (e *energies) Code(c *codec.Codec) {
	codec.Numbers(c, &e.which)
	codec.Numbers(c, &e.logs)
	codec.Number(c, &e.broken)
}

func (e *energies) LogTables(factors []int32, dst []float64) {
	for i, factor := range factors {
		if e.which[factor] == e.broken {
			panic("out of order")
		}
		copy(dst[4*i:][:4], e.logs[4*e.which[factor]:])
	}
}

func (e *energies) Table(factor int, scratch []float64) factornode.Table {
	e.LogTables([]int32{int32(factor)}, scratch)
	return factornode.Table{Values: scratch, Logs: true}
}

func ringOfEnergies(t *testing.T, spread float64, broken int32) *factornode.Graph {
	const variables = 10
	random, g := rand.New(rand.NewPCG(4, 4)), binaryVariables(t, variables)
	kind, scopes := &energies{broken: broken}, factornode.Wired(2)
	for range 3 * 4 {
		kind.logs = append(kind.logs, spread*random.NormFloat64())
	}
	kind.logs[1] = math.Inf(-1)
	for v := range factornode.Var(variables) {
		kind.which, scopes.Vars = append(kind.which, int32(v%2+v/7*(2-v%2))), append(scopes.Vars, v, (v+1)%variables)
	}
	_, err := g.AddFactors(factornode.Indexed("link"), kind, scopes)
	jobtest.Must(t, err)
	return g
}

func TestComputedAndSharedTablesAgreeWithEnumeration(t *testing.T) {
	for _, spread := range []float64{1, 2000} {
		g := ringOfEnergies(t, spread, -1)
		agrees(t, g, factornode.DefaultOptions())
		jobtest.Must(t, clamp.Observe(g, 3, 1))
		agrees(t, g, factornode.DefaultOptions())
	}
}

func TestAPanicInAKindNamesTheFactor(t *testing.T) {
	_, err := plan.Make(ringOfEnergies(t, 1, 2), factornode.DefaultOptions(), factornode.Serial{})
	if err == nil || !strings.Contains(err.Error(), "link[7]") || !strings.Contains(err.Error(), "out of order") {
		t.Errorf("got %v", err)
	}
}

// Each half of this chain pulls its shared state by a factor far beyond a float64, and the two nearly cancel.
func TestEvidenceThatCancelsAlongAChainIsNotLost(t *testing.T) {
	const length = 6000
	g := binaryVariables(t, length)
	pulls, links := &table.Shared{Tables: *table.NewDense([]float64{1, 2}, []float64{2, 1}, []float64{3, 2})}, factornode.Wired(2)
	each := factornode.Wired(1)
	for v := range factornode.Var(length) {
		pulls.Which, each.Vars = append(pulls.Which, int32(2*v/length)), append(each.Vars, v)
		if v > 0 {
			links.Vars = append(links.Vars, v-1, v)
		}
	}
	pulls.Which, each.Vars = append(pulls.Which, 2), append(each.Vars, 0)
	_, err := g.AddFactors(factornode.Indexed("pull"), pulls, each)
	jobtest.Must(t, err)
	_, err = g.AddFactors(factornode.Indexed("same"), table.NewShared(length-1, []float64{1, 0, 0, 1}), links)
	jobtest.Must(t, err)

	answer, status := solve(t, g, factornode.DefaultOptions())
	near(t, "the log evidence", status.Figures[factornode.LogEvidence], length/2*math.Ln2+math.Log(5))
	near(t, "the Bethe free energy of a tree", answer.Entry.FreeEnergy(), -status.Figures[factornode.LogEvidence])
	for v := range factornode.Var(length) {
		near(t, "a probability", answer.Variable(factornode.Probabilities, v)[0], 0.6)
	}
}

// No single table shows that three switches cannot all differ.
func TestAContradictionAroundALoopNamesItsVariables(t *testing.T) {
	g := binaryVariables(t, 3)
	_, err := g.AddFactors(factornode.Indexed("differ"), table.NewShared(3, []float64{0, 1, 1, 0}), factornode.Wired(2, 0, 1, 1, 2, 2, 0))
	jobtest.Must(t, err)
	made, err := plan.Make(g, factornode.DefaultOptions(), factornode.Serial{})
	jobtest.Must(t, err)
	_, _, err = jobtest.Run(g, made.Program, 1)
	if fault, ok := errors.AsType[*factornode.Error](err); !ok || fault.Class != factornode.NoAnswer || len(fault.Variables) != 3 {
		t.Errorf("got %v", err)
	}
}

// Long runs of like nodes take a path of their own, which an actor for each factor never does.
func TestStretchesAgreeWithSingleNodes(t *testing.T) {
	const length = 60
	for seed := range uint64(16) {
		random, g := rand.New(rand.NewPCG(seed, 5)), binaryVariables(t, length)
		shared, linked, spread := seed&1 == 0, seed&2 == 0, []float64{1, 1, 30, 500}[seed/4]
		weights := func(entries int) (tables [][]float64) {
			for range length {
				tables = append(tables, make([]float64, entries))
				for i := range entries {
					tables[len(tables)-1][i] = math.Exp(spread * (2*random.Float64() - 1))
				}
			}
			return tables
		}
		add := func(name string, tables [][]float64, shared bool, scopes factornode.Scopes) {
			var batch factornode.Batch = table.NewDense(tables...)
			if shared {
				batch = table.NewShared(len(tables), tables[0])
			}
			_, err := g.AddFactors(factornode.Indexed(name), batch, scopes)
			jobtest.Must(t, err)
		}
		each, links := factornode.Wired(1), factornode.Wired(2)
		for v := range factornode.Var(length) {
			each.Vars, links.Vars = append(each.Vars, v), append(links.Vars, v, v+1)
		}
		add("prior", weights(2), shared, each)
		add("seen", weights(2), false, each)
		if links.Vars = links.Vars[:2*length-2]; linked {
			add("link", weights(4)[1:], shared, links)
		}
		options := factornode.DefaultOptions()
		options.Accounts = true
		got, gotStatus := solve(t, g, options)
		options.Grain = 1
		want, wantStatus := solve(t, g, options)
		near(t, "the log evidence", gotStatus.Figures[factornode.LogEvidence], wantStatus.Figures[factornode.LogEvidence])
		for v := range factornode.Var(length) {
			near(t, "a probability", got.Variable(factornode.Probabilities, v)[0], want.Variable(factornode.Probabilities, v)[0])
		}
		for f := range factornode.FactorID(g.Factors()) {
			near(t, "an energy", got.Factor(factornode.Accounts, f)[2], want.Factor(factornode.Accounts, f)[2])
		}
	}
}
