package adjacency

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/internal/memory"
)

// Minor is a small graph that is no wider than the one that it was made of. Each of its vertices stands for some connected variables.
type Minor struct {
	*Graph
	// Variables has one of the variables of each vertex.
	Variables []int32
}

// Busiest returns the graph on up to count variables of the highest degrees. Of those that tie it
// takes the first, which in a lattice are neighbours. In a power-law graph the hubs are.
func (w *Wiring) Busiest(count int) Minor {
	degrees, _ := w.Degrees()
	withDegree := make([]int32, MostDegree+1)
	for _, degree := range degrees {
		withDegree[degree]++
	}
	least := uint16(MostDegree)
	for ; least > 1 && int(withDegree[least]) < count; least-- {
		count -= int(withDegree[least])
	}
	var variables, sizes []int32
	chosen := NewBits(len(degrees))
	for v, degree := range degrees {
		if degree == least {
			count--
		}
		if degree > least || degree == least && count >= 0 {
			chosen.Add(int32(v))
			variables, sizes = append(variables, int32(v)), append(sizes, w.Sizes[v])
		}
	}
	return Minor{Graph: FromScopes(w.among(chosen, chosen.Places(), math.MaxInt), sizes), Variables: variables}
}

// Scattered tells whether many factors join variables whose numbers are far apart, by a sample.
func (w *Wiring) Scattered() bool {
	const sampled, far, many = 1024, 16, 128
	found := 0
	for f := range w.Sample(sampled) {
		if scope := w.BatchOf(f).Of(f); len(scope) > 1 && far*int(max(scope[0]-scope[1], scope[1]-scope[0])) > len(w.Sizes) {
			found++
		}
	}
	return found >= many
}

// Contracted returns the graph of clusters of up to that many variables, which are joined in the order of the factors.
// It suits a Scattered graph, where that order is as good as random, and so clusters are compact.
func (w *Wiring) Contracted(largest int32) Minor {
	sets, members := w.cluster(largest)
	var variables, sizes []int32
	// A cluster's count gives way to its vertex. Its lowest variable comes first, so the others find that done.
	vertexOf, chosen := members, NewBits(len(sets))
	for v := range int32(len(sets)) {
		switch leader := sets.Find(v); {
		case leader == v && 4*members[v] > largest && w.Sizes[v] > 0:
			vertexOf[v], variables, sizes = int32(len(variables)), append(variables, v), append(sizes, w.Sizes[v])
			chosen.Add(v)
		case leader != v && chosen.Has(leader):
			vertex := vertexOf[leader]
			vertexOf[v], sizes[vertex] = vertex, min(sizes[vertex], w.Sizes[v])
			chosen.Add(v)
		}
	}
	// That many edges show the width, and a random graph would else keep nearly all of its own.
	const edgesOfVertex = 64
	return Minor{Graph: FromScopes(w.among(chosen, func(v int32) int32 { return vertexOf[v] }, edgesOfVertex*len(variables)), sizes), Variables: variables}
}

// cluster also counts the members of each set, at its lowest index.
func (w *Wiring) cluster(largest int32) (sets Sets, members []int32) {
	sets, members = NewSets(len(w.Sizes)), memory.Make[int32](len(w.Sizes))
	for v := range members {
		members[v] = 1
	}
	for batch, factors := range w.ByBatch(w.Factors) {
		for _, f := range factors {
			scope := batch.Of(f)
			for i := 1; i < len(scope); i++ {
				if w.Sizes[scope[i-1]] == 0 || w.Sizes[scope[i]] == 0 {
					continue
				}
				a, b := sets.Find(scope[i-1]), sets.Find(scope[i])
				if both := members[a] + members[b]; both <= largest && sets.Join(a, b) {
					members[min(a, b)] = both
				}
			}
		}
	}
	return sets, members
}

// among returns up to most scopes that have several vertices, where each chosen variable stands for a vertex.
func (w *Wiring) among(chosen Bits, vertexOf func(v int32) int32, most int) Lists {
	scopes := Lists{Starts: []int32{0}}
	for batch, factors := range w.ByBatch(w.Factors) {
		if batch.Starts == nil && batch.Arity < 2 {
			continue
		}
		for _, f := range factors {
			before := len(scopes.Items)
			for _, v := range batch.Of(f) {
				if chosen.Has(v) && !slices.Contains(scopes.Items[before:], vertexOf(v)) {
					scopes.Items = append(scopes.Items, vertexOf(v))
				}
			}
			if len(scopes.Items) < before+2 {
				scopes.Items = scopes.Items[:before]
			} else if scopes.End(); scopes.Len() >= most {
				return scopes
			}
		}
	}
	return scopes
}
