package order

import (
	"github.com/lent-inference/lent/internal/adjacency"
	"github.com/lent-inference/lent/internal/dense"
	"github.com/lent-inference/lent/internal/memory"
)

// Shapes returns the front of each node, with one right-hand side, for vertices of the given sizes.
func (t *CliqueTree) Shapes(sizes []int32) []dense.Shape {
	shapes := make([]dense.Shape, len(t.Pivots))
	uniform := len(sizes) > 0
	for _, size := range sizes {
		uniform = uniform && size == sizes[0]
	}
	freedoms := func(positions []int32) (total int) {
		if uniform {
			return len(positions) * int(sizes[0])
		}
		for _, p := range positions {
			total += int(sizes[t.Order[p]])
		}
		return total
	}
	for node, pivots := range t.Pivots {
		clique := t.Cliques.Of(int32(node))
		shapes[node] = dense.Shape{Pivots: freedoms(clique[:pivots]), Rest: freedoms(clique[pivots:]), Sides: 1}
	}
	return shapes
}

// zeroWork is the work that is worth spending to keep an entry out of the factor. It saves 7% of a pose graph's memory, for 1% more work.
const zeroWork = 4

// absorbChildren merges a node into its parent wherever one front, zeros and all,
// takes less work than two. It returns the node that each is now part of, and the work of all that are left.
func absorbChildren(t *CliqueTree, shapes []dense.Shape) (tops []int32, work float64) {
	tops = make([]int32, len(shapes))
	for node, parent := range t.Parent {
		tops[node] = int32(node)
		own := shapes[node].Work()
		if parent != none {
			merged := shapes[parent]
			merged.Pivots += shapes[node].Pivots
			added := merged.FactorLen() - shapes[node].FactorLen() - shapes[parent].FactorLen()
			if merged.Work()+zeroWork*float64(added) < own+shapes[parent].Work() {
				tops[node], shapes[parent] = parent, merged
				continue
			}
		}
		work += own
	}
	for node := len(tops) - 1; node >= 0; node-- {
		tops[node] = tops[tops[node]]
	}
	return tops, work
}

// amalgamate returns the tree, in postorder, in which each node is part of its top.
func amalgamate(t *CliqueTree, tops []int32) *CliqueTree {
	// A separator lies on one path to the root, whose order does not change, so it still ascends.
	kept, parents := make([]int32, 0, len(tops)), make([]int32, len(tops))
	index := make([]int32, len(tops))
	for node, top := range tops {
		if top == int32(node) {
			index[node], kept = int32(len(kept)), append(kept, top)
		}
	}
	for i, node := range kept {
		if parents[i] = t.Parent[node]; parents[i] != none {
			parents[i] = index[tops[parents[i]]]
		}
	}
	kept = postorder(kept, parents)
	for i, node := range kept {
		index[node] = int32(i)
	}

	merged := &CliqueTree{Order: memory.Make[int32](len(t.Order)), Pivots: make([]int32, len(kept)), Parent: parents[:len(kept)]}
	for node, top := range tops {
		merged.Pivots[index[top]] += t.Pivots[node]
	}
	// next has the first position of each node that is not yet given out.
	next, starts := make([]int32, len(kept)+1), make([]int32, len(kept)+1)
	for i, node := range kept {
		next[i+1], starts[i+1] = next[i]+merged.Pivots[i], starts[i]+merged.Pivots[i]+int32(len(t.Separator(node)))
	}
	moved := memory.Make[int32](len(t.Order))
	for node, top := range tops {
		position := &next[index[top]]
		for _, p := range t.Cliques.Of(int32(node))[:t.Pivots[node]] {
			moved[p], merged.Order[*position] = *position, t.Order[p]
			*position++
		}
	}
	merged.Cliques = adjacency.Lists{Starts: starts, Items: memory.Make[int32](int(starts[len(kept)]))}
	for i, node := range kept {
		clique, pivots := merged.Cliques.Of(int32(i)), merged.Pivots[i]
		for j := range pivots {
			clique[j] = next[i] - pivots + j
		}
		for j, p := range t.Separator(node) {
			clique[int(pivots)+j] = moved[p]
		}
		if merged.Parent[i] = t.Parent[node]; merged.Parent[i] != none {
			merged.Parent[i] = index[tops[t.Parent[node]]]
		}
	}
	return merged
}
