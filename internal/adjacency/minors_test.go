package adjacency

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// randomWiring has factors over one to three variables. Some variables and some factors take no part.
func randomWiring(random *rand.Rand, variables, factors int) *Wiring {
	scopes := Lists{Starts: []int32{0}}
	w := &Wiring{}
	for f := range int32(factors) {
		for _, v := range random.Perm(variables)[:1+random.IntN(3)] {
			scopes.Items = append(scopes.Items, int32(v))
		}
		if scopes.End(); random.IntN(10) > 0 {
			w.Factors = append(w.Factors, f)
		}
	}
	for range variables {
		w.Sizes = append(w.Sizes, []int32{0, 2, 2, 3, 4, 5}[random.IntN(6)])
	}
	w.Batches = []Batch{{End: int32(factors), Items: scopes.Items, Starts: scopes.Starts}}
	return w
}

// structureOf copies what takes part, in the graph's numbering.
func structureOf(w *Wiring) (scopes Lists) {
	for _, f := range w.Factors {
		scopes.Items = append(scopes.Items, slices.DeleteFunc(slices.Clone(w.BatchOf(f).Of(f)), func(v int32) bool { return w.Sizes[v] == 0 })...)
		scopes.End()
	}
	return scopes
}

func TestAWiringAgreesWithACopyOfItsStructure(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		w := randomWiring(random, 40, 10+random.IntN(40))
		scopes := structureOf(w)
		holders, whole := scopes.Transpose(len(w.Sizes)), FromScopes(scopes, w.Sizes)
		wanted, _ := Components(scopes, len(w.Sizes))
		degrees, edges := w.Degrees()
		component, _, constants := w.Components()
		for v := range int32(len(w.Sizes)) {
			if int(degrees[v]) != len(holders.Of(v)) || edges != len(scopes.Items) || (component[v] < 0) != (w.Sizes[v] == 0) {
				t.Fatalf("variable %d has the degree %d and the component %d", v, degrees[v], component[v])
			}
			for u := range v {
				if component[v] >= 0 && (component[u] == component[v]) != (wanted[u] == wanted[v]) {
					t.Fatalf("%d and %d have the wrong components", u, v)
				}
			}
		}
		for i, f := range w.Factors {
			if slices.Contains(constants, f) != (len(scopes.Of(int32(i))) == 0) {
				t.Fatalf("the constants are %v", constants)
			}
		}
		busiest := w.Busiest(12)
		induced := whole.Induced(busiest.Variables)
		for vertex := range int32(busiest.Len()) {
			if !slices.Equal(slices.Sorted(slices.Values(busiest.Of(vertex))), slices.Sorted(slices.Values(induced.Of(vertex)))) {
				t.Fatalf("vertex %d has the neighbours %v, want %v", vertex, busiest.Of(vertex), induced.Of(vertex))
			}
		}
	}
}

// A contraction that were wider than its graph would deny that graph its exact answer.
func TestAContractionIsAMinor(t *testing.T) {
	const largest = 5
	random, arcs := rand.New(rand.NewPCG(2, 2)), 0
	for range 200 {
		w := randomWiring(random, 60, 90)
		whole, minor := FromScopes(structureOf(w), w.Sizes), w.Contracted(largest)
		sets, _ := w.cluster(largest)
		members := map[int32][]int32{}
		for v := range int32(len(sets)) {
			members[sets.Find(v)] = append(members[sets.Find(v)], v)
		}
		for vertex, leader := range minor.Variables {
			own := members[leader]
			if len(own) > largest || len(whole.Induced(own).Reach(0, largest)) != len(own) ||
				slices.ContainsFunc(own, func(v int32) bool { return w.Sizes[v] < minor.Sizes[vertex] }) {
				t.Fatalf("the cluster %v is too large, in pieces, or has too many states", own)
			}
			for _, other := range minor.Of(int32(vertex)) {
				touches := func(v int32) bool {
					return slices.ContainsFunc(whole.Of(v), func(u int32) bool { return sets.Find(u) == minor.Variables[other] })
				}
				if arcs++; int(other) == vertex || !slices.ContainsFunc(own, touches) {
					t.Fatalf("no edge joins the clusters of %d and %d", leader, minor.Variables[other])
				}
			}
		}
	}
	if arcs == 0 {
		t.Error("no minor has an edge")
	}
}
