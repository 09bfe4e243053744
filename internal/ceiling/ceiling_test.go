package ceiling_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lent-inference/lent/internal/ceiling"
)

// randomTables has some zeros, and on odd seeds whole logs, which tie.
func randomTables(seed uint64) ceiling.Tables {
	random, t := rand.New(rand.NewPCG(seed, 1)), ceiling.Tables{Starts: []int{0}}
	for range 7 {
		t.Sizes = append(t.Sizes, 2+random.Int32N(2))
	}
	for range 4 + random.IntN(14) {
		entries := 1
		for _, v := range slices.Sorted(slices.Values(random.Perm(len(t.Sizes))[:1+random.IntN(3)])) {
			t.Scopes.Items, entries = append(t.Scopes.Items, int32(v)), entries*int(t.Sizes[v])
		}
		for range entries {
			log := 2 * random.NormFloat64()
			if random.IntN(14) == 0 {
				log = math.Inf(-1)
			} else if seed%2 == 1 {
				log = math.Round(log)
			}
			t.Logs = append(t.Logs, log)
		}
		t.Scopes.End()
		t.Starts = append(t.Starts, len(t.Logs))
	}
	return t
}

// bestValue enumerates the assignments that go on from some states, within those allowed, or all if that is nil.
func bestValue(t ceiling.Tables, allowed [][]int32, states []int32) float64 {
	if v := len(states); v < len(t.Sizes) {
		best := math.Inf(-1)
		for state := range t.Sizes[v] {
			if allowed == nil || slices.Contains(allowed[v], state) {
				best = max(best, bestValue(t, allowed, append(states, state)))
			}
		}
		return best
	}
	value := 0.0
	for table := range int32(t.Scopes.Len()) {
		entry := int32(0)
		for _, v := range t.Scopes.Of(table) {
			entry = entry*t.Sizes[v] + states[v]
		}
		value += t.Logs[t.Starts[table]+int(entry)]
	}
	return value
}

func TestABestAssignmentSurvives(t *testing.T) {
	settled, narrowed := 0, 0
	for seed := range uint64(600) {
		tables := randomTables(seed)
		survivors := randomTables(seed).Survivors(1 + int(seed%30))
		if got, want := bestValue(tables, survivors, nil), bestValue(tables, nil, nil); got != want && !(math.Abs(got-want) < 1e-10) {
			t.Fatalf("seed %d: the best that is left is %v, and the best is %v", seed, got, want)
		}
		all := int32(0)
		for _, size := range tables.Sizes {
			all += size
		}
		if left := len(slices.Concat(survivors...)); left == len(tables.Sizes) {
			settled++
		} else if left > 0 && left < int(all) {
			narrowed++
		}
	}
	if settled < 100 || narrowed < 20 {
		t.Errorf("only %d models were settled, and %d more narrowed", settled, narrowed)
	}
}
