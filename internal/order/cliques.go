package order

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/internal/adjacency"
	"github.com/lent-inference/lent/internal/memory"
)

// CliqueTree is what eliminating a graph in some order gives. Its nodes are in
// postorder, so each subtree is a run of nodes that ends at its root.
type CliqueTree struct {
	// Order lists the vertices as they are eliminated. A vertex's index here is its position.
	Order []int32
	// Cliques has the positions in each node, ascending: first the Pivots that it
	// eliminates, which are consecutive, and then its separator.
	Cliques adjacency.Lists
	Pivots  []int32
	// Parent is -1 for a root.
	Parent []int32
}

// Separator returns the positions that a node shares with its parent.
func (t *CliqueTree) Separator(node int32) []int32 { return t.Cliques.Of(node)[t.Pivots[node]:] }

// Unlimited lets Cliques build cliques of any size.
const Unlimited = math.MaxInt32

// Cliques eliminates g symbolically. A vertex joins the node of the one before it
// if that adds no fill. It returns nil as soon as a clique has more than most
// vertices, or when the cliques outgrow their 32-bit offsets.
func Cliques(g *adjacency.Graph, order []int32, most int) *CliqueTree {
	n := len(order)
	tree := &CliqueTree{Order: postorder(order, eliminationParents(g, order)), Pivots: memory.Make[int32](n)[:0], Parent: memory.Make[int32](n)[:0]}
	tree.Cliques = adjacency.Lists{Starts: memory.Make[int32](n + 1)[:1], Items: memory.Make[int32](2*n + 2*len(g.Items))[:0]}
	b := cliqueBuilder{CliqueTree: tree, g: g, position: Inverse(tree.Order), inNode: memory.Make[int32](n)}
	// waiting has the nodes without a parent yet. Those of the next vertex are on top.
	var waiting []int32
	for p := range int32(n) {
		first := len(waiting)
		for first > 0 && tree.Separator(waiting[first-1])[0] == p {
			first--
		}
		node := b.eliminate(p, waiting[first:])
		if len(tree.Cliques.Items) > math.MaxInt32 || len(tree.Cliques.Of(node)) > most {
			return nil
		}
		if waiting = waiting[:first]; len(tree.Separator(node)) > 0 {
			waiting = append(waiting, node)
		}
	}
	return tree
}

type cliqueBuilder struct {
	*CliqueTree
	g        *adjacency.Graph
	position []int32
	// inNode has 1 + the last node whose clique holds each position.
	inNode []int32
	added  []int32
}

// eliminate returns the node of position p, given the nodes whose separators start with it.
func (b *cliqueBuilder) eliminate(p int32, children []int32) int32 {
	last := int32(len(b.Pivots)) - 1
	node, others := last+1, children
	// If p has children, the last node is one, and only what its clique lacks need be gathered.
	inherited := []int32{p}
	if len(children) > 0 {
		inherited, others = b.Separator(last), children[:len(children)-1]
		b.gather(p, others, last+1)
	} else {
		b.gather(p, nil, node+1)
	}
	if len(children) > 0 && len(b.added) == 0 {
		node, children = last, others
		b.Pivots[node]++
	} else {
		slices.Sort(b.added)
		start := len(b.Cliques.Items)
		b.Cliques.Items = appendUnion(b.Cliques.Items, inherited, b.added)
		for _, q := range b.Cliques.Items[start:] {
			b.inNode[q] = node + 1
		}
		b.Cliques.End()
		b.Pivots, b.Parent = append(b.Pivots, 1), append(b.Parent, -1)
	}
	for _, child := range children {
		b.Parent[child] = node
	}
	return node
}

// gather lists in added the later neighbours of p and the separators of children, but for what has the stamp.
func (b *cliqueBuilder) gather(p int32, children []int32, stamp int32) {
	b.added = b.added[:0]
	add := func(q int32) {
		if b.inNode[q] != stamp {
			b.inNode[q], b.added = stamp, append(b.added, q)
		}
	}
	for _, child := range children {
		for _, q := range b.Separator(child) {
			add(q)
		}
	}
	for _, u := range b.g.Of(b.Order[p]) {
		if b.position[u] > p {
			add(b.position[u])
		}
	}
}

// appendUnion appends the items of two ascending lists in ascending order, and one that both have only once.
func appendUnion(dst, a, b []int32) []int32 {
	for len(a) > 0 && len(b) > 0 {
		least := min(a[0], b[0])
		dst = append(dst, least)
		if a[0] == least {
			a = a[1:]
		}
		if b[0] == least {
			b = b[1:]
		}
	}
	return append(append(dst, a...), b...)
}

// Inverse returns the index of each vertex in a permutation.
func Inverse(order []int32) []int32 {
	position := memory.Make[int32](len(order))
	for p, v := range order {
		position[v] = int32(p)
	}
	return position
}

// eliminationParents returns, for each position, the first later one that its
// elimination touches, or -1. This is Liu's algorithm, with path compression.
func eliminationParents(g *adjacency.Graph, order []int32) []int32 {
	position := Inverse(order)
	parent, ancestor := memory.Make[int32](len(order)), memory.Make[int32](len(order))
	for p := range int32(len(order)) {
		parent[p], ancestor[p] = -1, p
		for _, u := range g.Of(order[p]) {
			for q := position[u]; q < p; {
				next := ancestor[q]
				ancestor[q] = p
				if next == q {
					parent[q] = p
					break
				}
				q = next
			}
		}
	}
	return parent
}

// postorder returns the order with the same fill in which each subtree is a run.
func postorder(order, parent []int32) []int32 {
	// end first has the size of each subtree, and then the end of what is left of its run.
	end := memory.Make[int32](len(order))
	for p := range order {
		if end[p]++; parent[p] >= 0 {
			end[parent[p]] += end[p]
		}
	}
	reordered := memory.Make[int32](len(order))
	rootsEnd := int32(len(order))
	for p := len(order) - 1; p >= 0; p-- {
		room := &rootsEnd
		if parent[p] >= 0 {
			room = &end[parent[p]]
		}
		size := end[p]
		end[p] = *room - 1
		reordered[end[p]] = order[p]
		*room -= size
	}
	return reordered
}
