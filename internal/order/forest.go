package order

import (
	"github.com/lent-inference/lent/internal/adjacency"
	"github.com/lent-inference/lent/internal/memory"
)

// Forest returns the best clique tree of scopes that join their vertices in a forest, and nil for
// any others. It takes a fraction of the time of a search, since it needs no lists of neighbours.
func Forest(scopes adjacency.Lists, vertices int) *CliqueTree {
	links := linksOf(scopes, vertices)
	if links == nil {
		return nil
	}
	order := peelLeaves(links)
	if len(order) < vertices {
		return nil
	}
	parents := func(order []int32) []int32 {
		parent, position := memory.Make[int32](vertices), Inverse(order)
		for p, v := range order {
			if parent[p] = none; links[v].degree > 0 {
				parent[p] = position[links[v].neighbours]
			}
		}
		return parent
	}
	tree := &CliqueTree{Order: postorder(order, parents(order)), Pivots: order}
	tree.Parent = parents(tree.Order)
	starts, items := memory.Make[int32](vertices+1), memory.Make[int32](2 * vertices)[:0]
	for p, parent := range tree.Parent {
		if items = append(items, int32(p)); parent != none {
			items = append(items, parent)
		}
		tree.Pivots[p], starts[p+1] = 1, int32(len(items))
	}
	tree.Cliques = adjacency.Lists{Starts: starts, Items: items}
	return tree
}

// links counts the neighbours of a vertex, and has their exclusive or. That of a leaf is its neighbour.
type links struct{ degree, neighbours int32 }

// linksOf returns nil if a scope is more than a pair, or if there are too many pairs for a forest.
func linksOf(scopes adjacency.Lists, vertices int) []links {
	all, pairs := memory.Make[links](vertices), 0
	for i := range int32(scopes.Len()) {
		scope := scopes.Of(i)
		if len(scope) < 2 {
			continue
		}
		if pairs++; len(scope) > 2 || pairs >= vertices {
			return nil
		}
		a, b := &all[scope[0]], &all[scope[1]]
		a.degree, a.neighbours = a.degree+1, a.neighbours^scope[1]
		b.degree, b.neighbours = b.degree+1, b.neighbours^scope[0]
	}
	return all
}

// peelLeaves returns the vertices that come off as leaves, each still linked to the one that it hung on.
// Leaves take turns, so a chain is eaten from both ends, which can then run side by side.
func peelLeaves(all []links) []int32 {
	order := memory.Make[int32](len(all))[:0]
	for v := range all {
		if all[v].degree <= 1 {
			order = append(order, int32(v))
		}
	}
	for next := 0; next < len(order); next++ {
		if v := order[next]; all[v].degree == 1 {
			parent := &all[all[v].neighbours]
			if parent.degree, parent.neighbours = parent.degree-1, parent.neighbours^v; parent.degree == 1 {
				order = append(order, all[v].neighbours)
			}
		}
	}
	return order
}
