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
	tree := &CliqueTree{Order: postorder(order, eliminationParents(g, order))}
	tree.Cliques = adjacency.Lists{Starts: make([]int32, 1, len(order)+1), Items: make([]int32, 0, len(order)+len(g.Items))}
	position := Inverse(tree.Order)
	// inNode has 1 + the last node whose clique holds each position.
	inNode := make([]int32, len(order))
	// waiting has the nodes without a parent yet. Those of the next vertex are on top.
	var waiting, clique []int32
	var stamp int32
	add := func(p int32) {
		if inNode[p] != stamp {
			inNode[p], clique = stamp, append(clique, p)
		}
	}
	for p := range int32(len(order)) {
		first := len(waiting)
		for first > 0 && tree.Separator(waiting[first-1])[0] == p {
			first--
		}
		children, last := waiting[first:], int32(len(tree.Pivots))-1
		gather := func(children []int32) {
			for _, child := range children {
				for _, q := range tree.Separator(child) {
					add(q)
				}
			}
			for _, u := range g.Of(tree.Order[p]) {
				if position[u] > p {
					add(position[u])
				}
			}
		}

		clique = clique[:0]
		node := last
		if len(children) > 0 {
			// The stamps still mark the last child's clique, so this gathers only what it lacks.
			gather(children[:len(children)-1])
		}
		if len(children) > 0 && len(clique) == 0 {
			tree.Pivots[last]++
			children = children[:len(children)-1]
		} else {
			node, stamp = last+1, last+2
			if len(children) == 0 {
				add(p)
				gather(nil)
			}
			slices.Sort(clique)
			start := len(tree.Cliques.Items)
			if len(children) == 0 {
				tree.Cliques.Items = append(tree.Cliques.Items, clique...)
			} else {
				tree.Cliques.Items = appendUnion(tree.Cliques.Items, tree.Separator(last), clique)
			}
			if len(tree.Cliques.Items)-start > most || len(tree.Cliques.Items) > math.MaxInt32 {
				return nil
			}
			for _, q := range tree.Cliques.Items[start:] {
				inNode[q] = stamp
			}
			tree.Cliques.End()
			tree.Pivots, tree.Parent = append(tree.Pivots, 1), append(tree.Parent, -1)
		}
		for _, child := range children {
			tree.Parent[child] = node
		}
		if waiting = waiting[:first]; len(tree.Separator(node)) > 0 {
			waiting = append(waiting, node)
		}
	}
	return tree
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
	parent, ancestor := make([]int32, len(order)), make([]int32, len(order))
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
	end := make([]int32, len(order))
	for p := range order {
		if end[p]++; parent[p] >= 0 {
			end[parent[p]] += end[p]
		}
	}
	reordered := make([]int32, len(order))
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
