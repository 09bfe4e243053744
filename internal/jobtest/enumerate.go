package jobtest

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/clamp"
	"github.com/lent-inference/lent/factornode/table"
)

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// RandomTables returns a seeded graph that is small enough to enumerate. Among
// seeds it has zeros, clamps, one-state variables, variables in no factor,
// constant factors, hubs, several components, and weights whose products leave
// the range of a float64. Some have probability zero.
func RandomTables(t testing.TB, seed uint64) *factornode.Graph {
	random := rand.New(rand.NewPCG(seed, 1))
	g := &factornode.Graph{}
	spaces := make([]factornode.Space, 1+random.IntN(9))
	for v := range spaces {
		spaces[v] = factornode.Discrete([]int{1, 2, 2, 2, 3, 3, 4}[random.IntN(7)])
	}
	_, err := g.AddVariables(factornode.Family{}, spaces...)
	Must(t, err)
	zeros := []float64{0, 0, 0.1, 0.25}[random.IntN(4)]
	spread := []float64{1, 1, 5, 600}[random.IntN(4)]
	hub := random.IntN(3) == 0
	for f := range random.IntN(2 * len(spaces)) {
		var scope []factornode.Var
		entries := 1
		picked := random.Perm(len(spaces))
		for _, v := range picked[:min(len(spaces), []int{0, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4}[random.IntN(11)])] {
			if hub && v == 0 {
				continue
			}
			scope, entries = append(scope, factornode.Var(v)), entries*int(spaces[v].Size)
		}
		if hub {
			scope, entries = append(scope, 0), entries*int(spaces[0].Size)
		}
		weights := make([]float64, entries)
		for i := range weights {
			if random.Float64() >= zeros {
				weights[i] = math.Exp(spread * (2*random.Float64() - 1))
			}
		}
		Must(t, table.Add(g, "f"+strconv.Itoa(f), scope, weights...))
	}
	for v, space := range spaces {
		if random.IntN(7) == 0 {
			Must(t, clamp.Observe(g, factornode.Var(v), float64(random.IntN(int(space.Size)))))
		}
	}
	return g
}

// Enumeration is the answer to a discrete graph, found by visiting every joint state.
type Enumeration struct {
	// LogEvidence is -Inf for a graph of probability zero, whose other fields mean nothing.
	LogEvidence, MapLogValue float64
	// Variables has each posterior, and Factors each joint posterior in the order of the factor's table.
	Variables, Factors [][]float64
}

// Enumerate solves a graph of tables and clamps.
func Enumerate(g *factornode.Graph) Enumeration {
	result := Enumeration{LogEvidence: math.Inf(-1), MapLogValue: math.Inf(-1)}
	eachState(g, func(states []int) {
		value := LogValue(g, states)
		result.LogEvidence = belief.Sum.Pool(result.LogEvidence, value)
		result.MapLogValue = max(result.MapLogValue, value)
	})
	domains := factornode.Domains{Spaces: g.Spaces()}
	for _, space := range g.Spaces() {
		result.Variables = append(result.Variables, make([]float64, space.Size))
	}
	for f := range factornode.FactorID(g.Factors()) {
		result.Factors = append(result.Factors, make([]float64, domains.Entries(g.Scope(f))))
	}
	eachState(g, func(states []int) {
		p := math.Exp(LogValue(g, states) - result.LogEvidence)
		for v, state := range states {
			result.Variables[v][state] += p
		}
		for f := range factornode.FactorID(g.Factors()) {
			result.Factors[f][entryOf(g, g.Scope(f), states)] += p
		}
	})
	return result
}

// LogValue returns the log of the product of all factors at one joint state.
func LogValue(g *factornode.Graph, states []int) float64 {
	domains := factornode.Domains{Spaces: g.Spaces()}
	value := 0.0
	for f := range factornode.FactorID(g.Factors()) {
		group, i := g.Locate(f)
		scope := group.Scopes.Of(i)
		if clamps, ok := group.Batch.(factornode.Clamping); ok {
			if int(clamps.Value(i)[0]) != states[scope[0]] {
				return math.Inf(-1)
			}
			continue
		}
		weights := group.Table(i, make([]float64, domains.Entries(scope)))
		if weight := weights.Values[entryOf(g, scope, states)]; weights.Logs {
			value += weight
		} else {
			value += math.Log(weight)
		}
	}
	return value
}

func entryOf(g *factornode.Graph, scope []factornode.Var, states []int) int {
	entry := 0
	for _, v := range scope {
		entry = entry*int(g.Spaces()[v].Size) + states[v]
	}
	return entry
}

func eachState(g *factornode.Graph, visit func(states []int)) {
	states := make([]int, len(g.Spaces()))
	for {
		visit(states)
		v := 0
		for ; v < len(states); v++ {
			if states[v]++; states[v] < int(g.Spaces()[v].Size) {
				break
			}
			states[v] = 0
		}
		if v == len(states) {
			return
		}
	}
}
