package order

import (
	"slices"

	"github.com/lent-inference/lent/internal/adjacency"
	"github.com/lent-inference/lent/internal/memory"
)

const (
	// leastReduced is the fewest vertices for which a second pass over the graph can pay.
	leastReduced = 50_000
	// thinDegree is the most neighbours of a vertex that minimum degree takes before any other orderer is asked.
	thinDegree = 6
)

// reduction is a graph without its thin parts, such as the chains and ladders of
// a pose graph. Every good order starts with those, and they are most of its vertices.
type reduction struct {
	quotient *quotient
	// eliminated comes before the core, and hubs after it.
	eliminated, hubs []int32
	// core is the graph that is left, and vertices has the vertex of the quotient that each of its own stands for.
	core     *adjacency.Graph
	vertices []int32
}

func reduce(g *adjacency.Graph) reduction {
	q := new(quotient)
	r := reduction{quotient: q, hubs: q.load(g, int32(g.Len())), eliminated: memory.Make[int32](g.Len())[:0]}
	r.eliminated = q.dropSatellites(g, r.eliminated)
	for thin := int32(thinDegree * meanSize(g)); q.left > 0; {
		pivot := q.lightest()
		if q.nodes[pivot].degree > thin {
			break
		}
		r.eliminated = q.eliminate(pivot, r.eliminated)
	}

	// The links of the buckets are of no more use, so next takes each vertex's index in the core.
	var sizes []int32
	for v := range q.nodes {
		if node := &q.nodes[v]; node.weight > 0 {
			node.next, r.vertices, sizes = int32(len(sizes)), append(r.vertices, int32(v)), append(sizes, node.weight)
		}
	}
	var scopes adjacency.Lists
	for v := range q.nodes {
		node := &q.nodes[v]
		if node.weight == 0 {
			scopes.Items = q.appendLeft(scopes.Items, q.list(node))
			if node.length > 0 {
				scopes.End()
			}
			continue
		}
		for _, u := range q.list(node)[node.elements:] {
			if u > int32(v) && q.nodes[u].weight > 0 {
				scopes.Items = append(scopes.Items, node.next, q.nodes[u].next)
				scopes.End()
			}
		}
	}
	r.core = adjacency.FromScopes(scopes, sizes)
	return r
}

// dropSatellites eliminates, all at once, each vertex whose few neighbours all have many, as a
// point has among cameras. One at a time, each would cost a pass over those long lists.
func (q *quotient) dropSatellites(g *adjacency.Graph, eliminated []int32) []int32 {
	const few, many = 16, 64
	isSmall := func(v int32) bool { return len(g.Of(v)) < many }
	before := len(eliminated)
	for v := range int32(g.Len()) {
		if node := &q.nodes[v]; node.length > 0 && node.length <= few && !slices.ContainsFunc(g.Of(v), isSmall) {
			// Its list and its degree are already those of the element that it becomes.
			q.unlist(v)
			eliminated, q.widest = q.retire(v, eliminated), max(q.widest, node.degree)
		}
	}
	for v := int32(0); len(eliminated) > before && int(v) < g.Len(); v++ {
		node := &q.nodes[v]
		if node.weight == 0 || isSmall(v) {
			continue
		}
		list, degree := q.list(node), 0
		for i, u := range list {
			if other := &q.nodes[u]; other.weight == 0 && other.length > 0 {
				list[i], list[node.elements] = list[node.elements], u
				node.elements, degree = node.elements+1, degree+int(other.degree-node.weight)
			} else {
				degree += int(other.weight)
			}
		}
		q.unlist(v)
		node.degree = int32(min(degree, int(q.left-node.weight)))
		q.enlist(v)
	}
	return eliminated
}

func (q *quotient) appendLeft(dst, vertices []int32) []int32 {
	for _, v := range vertices {
		if node := &q.nodes[v]; node.weight > 0 {
			dst = append(dst, node.next)
		}
	}
	return dst
}

// order returns that of the whole graph, given that of the core.
func (r *reduction) order(core []int32) []int32 {
	order := r.eliminated
	for _, v := range core {
		order = r.quotient.retire(r.vertices[v], order)
	}
	return append(order, r.hubs...)
}
