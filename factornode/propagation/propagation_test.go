package propagation_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/clamp"
	"github.com/lent-inference/lent/factornode/table"
	"github.com/lent-inference/lent/internal/adjacency"
	"github.com/lent-inference/lent/internal/jobtest"
	"github.com/lent-inference/lent/internal/kernel/isa"
	"github.com/lent-inference/lent/internal/plan"
)

type solved struct {
	*factornode.Answer
	factornode.Status
}

func solve(g *factornode.Graph, change func(*factornode.Options)) (solved, error) {
	options := factornode.DefaultOptions()
	options.Method, options.Accounts = factornode.Loopy, true
	if change != nil {
		change(&options)
	}
	made, err := plan.Make(g, options, factornode.Serial{})
	if err != nil {
		return solved{}, err
	}
	answer, status, err := jobtest.Run(g, made.Program, options.Seed)
	if err == nil {
		err = answer.Add(made.Known)
	}
	return solved{answer, status}, err
}

func mustSolve(t *testing.T, g *factornode.Graph, change func(*factornode.Options)) solved {
	t.Helper()
	result, err := solve(g, change)
	jobtest.Must(t, err)
	return result
}

func (s solved) probability(v, state int) float64 {
	return s.Variable(factornode.Probabilities, factornode.Var(v))[state]
}

func (s solved) states() []int {
	states := make([]int, len(s.Graph.Spaces()))
	for v := range states {
		states[v] = int(s.Variable(factornode.Values, factornode.Var(v))[0])
	}
	return states
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance*max(1, math.Abs(want))) {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func nearPosteriors(t *testing.T, got solved, want [][]float64, tolerance float64) {
	t.Helper()
	for v, posterior := range want {
		for state, p := range posterior {
			near(t, "a probability", got.probability(v, state), p, tolerance)
		}
	}
}

func discrete(t testing.TB, sizes ...int) *factornode.Graph {
	g := &factornode.Graph{}
	spaces := make([]factornode.Space, len(sizes))
	for v, size := range sizes {
		spaces[v] = factornode.Discrete(size)
	}
	_, err := g.AddVariables(factornode.Family{}, spaces...)
	jobtest.Must(t, err)
	return g
}

func add(t testing.TB, g *factornode.Graph, batch factornode.Batch, arity int, vars ...factornode.Var) {
	_, err := g.AddFactors(factornode.Indexed("f"), batch, factornode.Wired(arity, vars...))
	jobtest.Must(t, err)
}

func isForest(t *testing.T, g *factornode.Graph) bool {
	view, err := factornode.NewView(g)
	jobtest.Must(t, err)
	scopes, sizes := view.Whole().Structure()
	_, components := adjacency.Components(scopes, len(sizes))
	joins := 0
	for f := range int32(scopes.Len()) {
		joins += max(len(scopes.Of(f))-1, 0)
	}
	return joins == len(sizes)-components
}

// checkTree compares both tasks with enumeration.
func checkTree(t *testing.T, g *factornode.Graph, want jobtest.Enumeration, grain int) {
	t.Helper()
	got := mustSolve(t, g, func(o *factornode.Options) { o.Grain = grain })
	nearPosteriors(t, got, want.Variables, 1e-8)
	near(t, "the log evidence", got.Figures[factornode.LogEvidence], want.LogEvidence, 1e-8)
	near(t, "the ledger's free energy", got.Entry.FreeEnergy(), -want.LogEvidence, 1e-8)
	for f, joint := range want.Factors {
		if account := got.Factor(factornode.Accounts, factornode.FactorID(f)); account != nil {
			near(t, "a factor's entropy", account[3], belief.Entropy(joint), 1e-8)
		}
	}
	best := mustSolve(t, g, func(o *factornode.Options) { o.Grain, o.Temperature = grain, belief.Max })
	near(t, "the reported best value", best.Figures[factornode.MapLogValue], want.MapLogValue, 1e-8)
	if !got.Converged || !best.Converged {
		t.Fatalf("a tree did not converge: %q, %q", got.Reason, best.Reason)
	}
}

func TestTreesAgreeWithEnumerationAndLoopsStayFinite(t *testing.T) {
	trees := 0
	for seed := range uint64(500) {
		g := jobtest.RandomTables(t, seed)
		want := jobtest.Enumerate(g)
		switch forest := isForest(t, g); {
		case forest && math.IsInf(want.LogEvidence, -1):
			if _, err := solve(g, nil); !hasNoAnswer(err) {
				t.Fatalf("seed %d has probability zero, but gave %v", seed, err)
			}
		case forest:
			trees++
			checkTree(t, g, want, int(seed%3))
		case !math.IsInf(want.LogEvidence, -1):
			got := mustSolve(t, g, func(o *factornode.Options) { o.Sweeps = 20 })
			nearPosteriors(t, got, want.Variables, 1)
			if _, finite := got.Figures[factornode.LogEvidence]; !finite || got.Exact && strings.Contains(got.Method, "loopy") {
				t.Fatalf("seed %d: %+v", seed, got.Status)
			}
			best := mustSolve(t, g, func(o *factornode.Options) { o.Sweeps, o.Temperature = 40, belief.Max })
			if value, found := best.Figures[factornode.MapLogValue]; found {
				near(t, "the value of the assignment", value, jobtest.LogValue(g, best.states()), 1e-9)
			} else if best.Converged {
				t.Fatalf("seed %d converged without a possible assignment", seed)
			}
		}
	}
	if trees < 100 {
		t.Errorf("only %d graphs were trees", trees)
	}
}

func hasNoAnswer(err error) bool {
	fault, ok := errors.AsType[*factornode.Error](err)
	return ok && fault.Class == factornode.NoAnswer
}

func randomWeights(random *rand.Rand, n int, spread float64) []float64 {
	weights := make([]float64, n)
	for i := range weights {
		weights[i] = math.Exp(spread * (2*random.Float64() - 1))
	}
	return weights
}

// tangle returns a graph with loops and a hub, and enough tables of each sort to fill several tiles.
func tangle(t *testing.T, seed uint64) *factornode.Graph {
	const count = 120
	random := rand.New(rand.NewPCG(seed, 7))
	g := discrete(t, slices.Concat(slices.Repeat([]int{2}, count), slices.Repeat([]int{4}, count), []int{6, 6})...)
	pairs := func(n, from, to int) (vars []factornode.Var) {
		for range n {
			picked := random.Perm(count)
			vars = append(vars, factornode.Var(from+picked[0]), factornode.Var(to+picked[1]))
		}
		return vars
	}
	dense := func(n, entries int) *table.Dense {
		tables := make([][]float64, n)
		for i := range tables {
			tables[i] = randomWeights(random, entries, 0.3)
		}
		return table.NewDense(tables...)
	}
	var singles, spokes []factornode.Var
	for v := range factornode.Var(count) {
		if singles = append(singles, v); v > 0 {
			spokes = append(spokes, 0, v)
		}
	}
	add(t, g, dense(20, 36), 2, slices.Repeat([]factornode.Var{2 * count, 2*count + 1}, 20)...)
	add(t, g, dense(count, 2), 1, singles...)
	add(t, g, dense(count-1, 4), 2, spokes...)
	add(t, g, dense(150, 4), 2, pairs(150, 0, 0)...)
	add(t, g, dense(70, 8), 2, pairs(70, 0, count)...)
	add(t, g, dense(70, 16), 2, pairs(70, count, count)...)
	add(t, g, table.NewShared(70, randomWeights(random, 16, 0.3)), 2, pairs(70, count, count)...)
	add(t, g, &table.Potts{States: 2, Same: randomWeights(random, 70, 0.3), Differ: randomWeights(random, 70, 0.3)}, 2, pairs(70, 0, 0)...)
	add(t, g, &table.Potts{States: 4, Same: randomWeights(random, 70, 0.3), Differ: randomWeights(random, 70, 0.3)}, 2, pairs(70, count, count)...)
	// A chain has regular stretches, and tables with a tiny weight keep their messages in logs.
	var chain []factornode.Var
	for v := range factornode.Var(count - 1) {
		chain = append(chain, v, v+1)
	}
	add(t, g, dense(count-1, 4), 2, chain...)
	sparse := dense(40, 16)
	for i := range sparse.Len() {
		sparse.Values[16*i+random.IntN(16)] = 1e-12
	}
	add(t, g, sparse, 2, pairs(40, count, count)...)
	add(t, g, dense(2, 16), 3, 1, count, 2, 3, count+1, 4)
	return g
}

// textbook floods a graph without clamps or zeros in the plainest way.
func textbook(g *factornode.Graph, at belief.Temperature, sweeps int) [][]float64 {
	type edge struct {
		f factornode.FactorID
		v factornode.Var
	}
	messages := map[edge][]float64{}
	var beliefs [][]float64
	for sweep := -1; ; sweep++ {
		beliefs = nil
		for _, space := range g.Spaces() {
			beliefs = append(beliefs, make([]float64, space.Size))
		}
		for e, message := range messages {
			for state, log := range message {
				beliefs[e.v][state] += log
			}
		}
		if sweep == sweeps {
			break
		}
		next := map[edge][]float64{}
		for f := range factornode.FactorID(g.Factors()) {
			group, i := g.Locate(f)
			scope := g.Scope(f)
			if sweep < 0 && len(scope) > 1 {
				continue
			}
			weights := group.Table(i, make([]float64, (&factornode.Domains{Spaces: g.Spaces()}).Entries(scope))).Values
			for _, to := range scope {
				message := slices.Repeat([]float64{math.Inf(-1)}, len(beliefs[to]))
				for entry, weight := range weights {
					log, target := math.Log(weight), 0
					for _, v := range slices.Backward(scope) {
						state := entry % len(beliefs[v])
						if entry /= len(beliefs[v]); v == to {
							target = state
						} else if log += beliefs[v][state]; messages[edge{f, v}] != nil {
							log -= messages[edge{f, v}][state]
						}
					}
					message[target] = at.Pool(message[target], log)
				}
				for state := range slices.Backward(message) {
					message[state] -= message[0]
				}
				next[edge{f, to}] = message
			}
		}
		messages = next
	}
	for v, logs := range beliefs {
		beliefs[v] = belief.Discrete{Logs: logs}.Normalised()
	}
	return beliefs
}

func TestEveryKernelAndGrainFollowsTheTextbook(t *testing.T) {
	const sweeps = 4
	g := tangle(t, 1)
	want, wantMax := textbook(g, belief.Sum, sweeps), textbook(g, belief.Max, sweeps)
	for range isa.Each {
		for _, grain := range []int{0, 1, 50} {
			limit := func(o *factornode.Options) { o.Grain, o.Sweeps, o.Tolerance, o.Damping = grain, sweeps, 0, 0 }
			got := mustSolve(t, g, limit)
			if nearPosteriors(t, got, want, 1e-12); got.Converged || got.Sweeps != sweeps {
				t.Fatalf("at tolerance 0: %+v", got.Status)
			}
			best := mustSolve(t, g, func(o *factornode.Options) { limit(o); o.Temperature = belief.Max })
			for v, state := range best.states() {
				near(t, "the belief in the decoded state", wantMax[v][state], slices.Max(wantMax[v]), 1e-4)
			}
		}
	}
}

func TestDampingAndGrainLeaveTheFixedPoint(t *testing.T) {
	g := tangle(t, 2)
	want := textbook(g, belief.Sum, 40)
	evidence := mustSolve(t, g, nil).Figures[factornode.LogEvidence]
	for level := range isa.Each {
		got := mustSolve(t, g, func(o *factornode.Options) { o.Damping, o.Grain = 0.3, 100*int(level) })
		nearPosteriors(t, got, want, 1e-6)
		near(t, "the log evidence", got.Figures[factornode.LogEvidence], evidence, 1e-8)
	}
}

func TestTheOrderOfTurnsChangesNoBit(t *testing.T) {
	g := tangle(t, 3)
	run := func(seed uint64) solved {
		return mustSolve(t, g, func(o *factornode.Options) { o.Seed, o.Grain = seed, 90 })
	}
	one, other := run(1), run(2)
	for v := range g.Spaces() {
		near(t, "a probability", one.probability(v, 1), other.probability(v, 1), 0)
	}
	near(t, "the log evidence", one.Figures[factornode.LogEvidence], other.Figures[factornode.LogEvidence], 0)
}

// clique returns spins in a field, each coupled to all the others.
func clique(t *testing.T, spins int, field, coupling float64) *factornode.Graph {
	g := discrete(t, slices.Repeat([]int{2}, spins)...)
	for v := range factornode.Var(spins) {
		add(t, g, table.NewDense([]float64{math.Exp(-field), math.Exp(field)}), 1, v)
		for u := range v {
			add(t, g, &table.Potts{States: 2, Same: []float64{math.Exp(coupling)}, Differ: []float64{math.Exp(-coupling)}}, 2, u, v)
		}
	}
	return g
}

func TestOscillationIsDampedOrReported(t *testing.T) {
	g := clique(t, 4, 0.1, -1)
	got := mustSolve(t, g, nil)
	if near(t, "a probability", got.probability(0, 1), 0.5047, 1e-4); !got.Converged {
		t.Errorf("automatic damping ended with %q", got.Reason)
	}
	got = mustSolve(t, g, func(o *factornode.Options) { o.Damping = 0 })
	if got.Converged || !strings.Contains(got.Reason, "oscillate") {
		t.Errorf("no damping ended with %q", got.Reason)
	}
}

// nearlyCritical returns a graph on which each step is a hundredth of what remains, and its fixed point.
func nearlyCritical(t *testing.T) (g *factornode.Graph, probability float64) {
	const field = 1e-3
	coupling := math.Atanh(0.495)
	cavity := 0.0
	pull := func() float64 { return math.Atanh(math.Tanh(coupling) * math.Tanh(cavity)) }
	for range 100000 {
		cavity = field + 2*pull()
	}
	return clique(t, 4, field, coupling), (1 + math.Tanh(field+3*pull())) / 2
}

func TestTheToleranceBoundsTheErrorOfASlowMode(t *testing.T) {
	g, want := nearlyCritical(t)
	got := mustSolve(t, g, func(o *factornode.Options) { o.Tolerance = 1e-3 })
	if near(t, "a probability", got.probability(0, 1), want, 1e-3); !got.Converged {
		t.Errorf("ended with %q", got.Reason)
	}
}

func TestAHubDoesNotUnderflow(t *testing.T) {
	// Half of the leaves pull each way, with a product far beyond a float64.
	const leaves = 2000
	for _, states := range []int{2, 3} {
		g := discrete(t, slices.Repeat([]int{states}, leaves+1)...)
		var spokes, clamped []factornode.Var
		var priors [][]float64
		for leaf := range factornode.Var(leaves) {
			spokes, clamped = append(spokes, 0, leaf+1), append(clamped, leaf+1)
			priors = append(priors, slices.Repeat([]float64{1e-9}, states))
			priors[leaf][leaf/(leaves/2)] = 1
		}
		add(t, g, table.NewDense([]float64{3, 1, 1}[:states]), 1, 0)
		add(t, g, table.NewDense(priors...), 1, clamped...)
		add(t, g, &table.Potts{States: states, Same: slices.Repeat([]float64{1}, leaves), Differ: slices.Repeat([]float64{1e-3}, leaves)}, 2, spokes...)
		want := mustSolve(t, g, func(o *factornode.Options) { o.Method = factornode.Exact })
		for _, grain := range []int{0, 300} {
			got := mustSolve(t, g, func(o *factornode.Options) { o.Grain = grain })
			near(t, "the hub's probability", got.probability(0, 0), 0.75, 1e-9)
			near(t, "the log evidence", got.Figures[factornode.LogEvidence], want.Figures[factornode.LogEvidence], 1e-10)
		}
	}
}

func TestTiesGiveOneConsistentAssignment(t *testing.T) {
	const length = 12
	g := discrete(t, slices.Repeat([]int{2}, length)...)
	for v := range factornode.Var(length - 1) {
		add(t, g, table.NewDense([]float64{0, 1, 1, 0}), 2, v, v+1)
	}
	got := mustSolve(t, g, func(o *factornode.Options) { o.Temperature = belief.Max })
	near(t, "the value of the assignment", jobtest.LogValue(g, got.states()), 0, 0)
}

func TestEvidenceNarrowsAKindWithItsOwnMessages(t *testing.T) {
	g := discrete(t, 3, 3, 3)
	add(t, g, &table.Potts{States: 3, Same: []float64{2, 0}, Differ: []float64{1, 3}}, 2, 0, 1, 1, 2)
	jobtest.Must(t, clamp.Observe(g, 2, 1))
	checkTree(t, g, jobtest.Enumerate(g), 0)
}

func TestReinforcementMakesAGoodAssignmentOfOscillatingMessages(t *testing.T) {
	const side = 12
	random := rand.New(rand.NewPCG(4, 4))
	g := discrete(t, slices.Repeat([]int{2}, side*side)...)
	for v := range factornode.Var(side * side) {
		add(t, g, table.NewDense(randomWeights(random, 2, 0.2)), 1, v)
		for _, u := range []factornode.Var{v - 1, v - side} {
			if same := randomWeights(random, 1, 2); u >= 0 && (u == v-side || v%side > 0) {
				add(t, g, &table.Potts{States: 2, Same: same, Differ: []float64{1 / same[0]}}, 2, u, v)
			}
		}
	}
	value := func(change func(*factornode.Options)) (float64, solved) {
		got := mustSolve(t, g, func(o *factornode.Options) { o.Temperature = belief.Max; change(o) })
		near(t, "the reported value", got.Figures[factornode.MapLogValue], jobtest.LogValue(g, got.states()), 1e-9)
		return got.Figures[factornode.MapLogValue], got
	}
	best, _ := value(func(o *factornode.Options) { o.Method = factornode.Exact })
	plain, _ := value(func(o *factornode.Options) { o.Sweeps, o.Tolerance = 600, 0 })
	for _, grain := range []int{0, 100} {
		found, got := value(func(o *factornode.Options) { o.Sweeps, o.Grain = 600, grain })
		if got.Converged || !strings.Contains(got.Reason, "reinforced") || best-found > (best-plain)/4 {
			t.Errorf("found %v and ended with %q; the best is %v, and plain sweeps find %v", found, got.Reason, best, plain)
		}
	}
}
