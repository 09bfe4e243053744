package order

import (
	"math"

	"github.com/lent-inference/lent/internal/adjacency"
	"github.com/lent-inference/lent/internal/dense"
	"github.com/lent-inference/lent/internal/memory"
)

// MinimumDegree returns the vertices in approximate minimum degree order, where
// a vertex counts as its size. Vertices with very many neighbours come last.
func MinimumDegree(g *adjacency.Graph) []int32 {
	return new(quotient).order(g, g.Len(), math.Inf(1), make([]int32, 0, g.Len()))
}

// quotient is the graph that is left during elimination, after Amestoy, Davis and
// Duff. An eliminated vertex becomes an element, which stands for the clique of its
// neighbours; vertices with the same neighbours merge; and degrees are upper bounds.
type quotient struct {
	nodes []quotientNode
	// pool has the list of every node, and gaps where lists have shrunk.
	pool []int32
	// byDegree and byHash have the first vertex of each bucket, or none.
	byDegree, byHash []int32
	// follower links the vertices that have merged, in a ring.
	follower []int32
	// free counts the vertices that may be eliminated. The others only add to degrees.
	free int32
	// left is the weight that is not eliminated, and least the lowest bucket that may hold a vertex.
	left, least int32
	// Every mark is below stamp when a step starts. widest is the largest weight of any element.
	stamp, widest int32
}

// quotientNode is a vertex or an element, in half a cache line.
type quotientNode struct {
	// A vertex lists its elements first and then its vertices. An element lists its vertices.
	start, length, elements int32
	// weight is 0 unless the node is a vertex that is left, and negated while it is in the new element.
	weight int32
	// degree is, for an element, the weight of its vertices.
	degree int32
	// mark is 0 for an element that was absorbed.
	mark           int32
	next, previous int32
}

const none = -1

// order appends the first free vertices of g to eliminated. It returns nil once
// the Cholesky factorisation in that order is sure to take over mostFlops.
func (q *quotient) order(g *adjacency.Graph, free int, mostFlops float64, eliminated []int32) []int32 {
	hubs := q.load(g, int32(free))
	end := len(eliminated) + free - len(hubs)
	for flops := 0.0; len(eliminated) < end; {
		pivot, before := q.lightest(), q.left
		eliminated = q.eliminate(pivot, eliminated)
		rest := int(q.nodes[pivot].degree)
		flops += dense.Shape{Pivots: int(before - q.left), Rest: rest}.Flops()
		// The rest is a clique, so it must cost at least its own factorisation.
		if flops+(dense.Shape{Pivots: rest}).Flops() > mostFlops {
			return nil
		}
	}
	return append(eliminated, hubs...)
}

// lightest returns a vertex of the least degree. There must be one left.
func (q *quotient) lightest() int32 {
	for q.byDegree[q.least] == none {
		q.least++
	}
	return q.byDegree[q.least]
}

// eliminate appends the pivot to the order, with every vertex that goes with it.
func (q *quotient) eliminate(pivot int32, eliminated []int32) []int32 {
	q.unlist(pivot)
	eliminated = q.retire(pivot, eliminated)
	q.formElement(pivot)
	q.weighOutside(pivot)
	eliminated = q.boundDegrees(pivot, eliminated)
	q.mergeTwins(pivot)
	q.relist(pivot)
	return eliminated
}

// load starts from g, and returns the vertices that it leaves out for having too many neighbours.
func (q *quotient) load(g *adjacency.Graph, free int32) (hubs []int32) {
	n := g.Len()
	q.nodes, q.follower = memory.Resize(q.nodes, n), memory.Resize(q.follower, n)
	q.pool = memory.Resize(q.pool, len(g.Items)+len(g.Items)/2+2*n)[:len(g.Items)]
	copy(q.pool, g.Items)
	q.free, q.left, q.least, q.stamp, q.widest = free, 0, 0, 2, 0
	crowded, weigh := int32(max(16, 10*math.Sqrt(float64(n)))), weigher(g.Sizes)
	for v := range int32(n) {
		node := quotientNode{start: g.Starts[v], length: g.Starts[v+1] - g.Starts[v], weight: weigh(v), mark: 1}
		if node.length > crowded && v < free {
			node.weight, node.length, hubs = 0, 0, append(hubs, v)
		}
		q.nodes[v], q.follower[v], q.left = node, v, q.left+node.weight
	}
	q.byDegree, q.byHash = nones(q.byDegree, min(int(q.left), 6*n)+1), nones(q.byHash, hashBuckets(n))
	for v := range int32(n) {
		if node := &q.nodes[v]; node.weight > 0 {
			for _, u := range q.list(node) {
				node.degree += q.nodes[u].weight
			}
			q.enlist(v)
		}
	}
	return hubs
}

// hashBuckets is a power of two that stays in cache: only the vertices of one element are hashed at a time.
func hashBuckets(vertices int) int {
	buckets := 16
	for buckets < min(vertices, 1<<13) {
		buckets *= 2
	}
	return buckets
}

// weigher returns the weight of each vertex: its size, capped so that sums stay far from overflow.
func weigher(sizes []int32) func(v int32) int32 {
	most := int32(max(1, (1<<28)/(len(sizes)+1)))
	return func(v int32) int32 { return max(1, min(sizes[v], most)) }
}

// nones returns n times none, in the memory of scratch if they fit.
func nones(scratch []int32, n int) []int32 {
	scratch = memory.Resize(scratch, n)
	for i := range scratch {
		scratch[i] = none
	}
	return scratch
}

func (q *quotient) list(node *quotientNode) []int32 {
	return q.pool[node.start : node.start+node.length]
}

func (q *quotient) bucket(node *quotientNode) int32 {
	return min(node.degree, int32(len(q.byDegree)-1))
}

func (q *quotient) enlist(v int32) {
	if v >= q.free {
		return
	}
	node := &q.nodes[v]
	bucket := q.bucket(node)
	node.next, node.previous = q.byDegree[bucket], none
	if node.next != none {
		q.nodes[node.next].previous = v
	}
	q.byDegree[bucket], q.least = v, min(q.least, bucket)
}

func (q *quotient) unlist(v int32) {
	if v >= q.free {
		return
	}
	node := &q.nodes[v]
	if node.next != none {
		q.nodes[node.next].previous = node.previous
	}
	if node.previous != none {
		q.nodes[node.previous].next = node.next
	} else {
		q.byDegree[q.bucket(node)] = node.next
	}
}

// retire appends a vertex, and all that merged with it, to the order.
func (q *quotient) retire(v int32, eliminated []int32) []int32 {
	node := &q.nodes[v]
	q.left -= max(node.weight, -node.weight)
	node.weight = 0
	eliminated = append(eliminated, v)
	for u := q.follower[v]; u != v; u = q.follower[u] {
		eliminated = append(eliminated, u)
	}
	return eliminated
}

// formElement gives the pivot the list of all its neighbours, and absorbs its elements.
func (q *quotient) formElement(pivot int32) {
	node := &q.nodes[pivot]
	if cap(q.pool)-len(q.pool) < len(q.nodes) {
		q.compact()
	}
	own, start := q.list(node), len(q.pool)
	members, weight := q.pool[start:], int32(0)
	if node.elements == 0 {
		members = own[:0]
	}
	for i := range node.elements + 1 {
		vertices := own[node.elements:]
		if i < node.elements {
			element := &q.nodes[own[i]]
			vertices, element.mark, element.length = q.list(element), 0, 0
		}
		for _, v := range vertices {
			if member := &q.nodes[v]; member.weight > 0 {
				weight += member.weight
				member.weight = -member.weight
				members = append(members, v)
				q.unlist(v)
			}
		}
	}
	if node.elements > 0 {
		node.start, q.pool = int32(start), q.pool[:start+len(members)]
	}
	node.length, node.degree = int32(len(members)), weight
}

// compact moves the lists to a pool without gaps.
func (q *quotient) compact() {
	pool := memory.Make[int32](cap(q.pool))[:0]
	for v := range q.nodes {
		node := &q.nodes[v]
		pool = append(pool, q.list(node)...)
		node.start = int32(len(pool)) - node.length
	}
	q.pool = pool
}

// weighOutside marks each element that meets the new one with stamp plus its weight outside the new one.
func (q *quotient) weighOutside(pivot int32) {
	if int(q.stamp)+2*len(q.nodes) > 1<<30 {
		for v := range q.nodes {
			q.nodes[v].mark = min(q.nodes[v].mark, 1)
		}
		q.stamp = 2
	}
	nodes, stamp := q.nodes, q.stamp
	for _, v := range q.list(&nodes[pivot]) {
		member := &nodes[v]
		for _, e := range q.pool[member.start : member.start+member.elements] {
			if element := &nodes[e]; element.mark >= stamp {
				element.mark += member.weight
			} else if element.mark != 0 {
				element.mark = stamp + element.degree + member.weight
			}
		}
	}
}

// boundDegrees prunes the list of each vertex of the new element, bounds its
// degree outside that element and hashes it. One with nothing outside goes with the pivot.
func (q *quotient) boundDegrees(pivot int32, eliminated []int32) []int32 {
	nodes, stamp := q.nodes, q.stamp
	q.widest = max(q.widest, nodes[pivot].degree)
	for _, v := range q.list(&nodes[pivot]) {
		member := &nodes[v]
		list := q.list(member)
		kept, outside, hash := 0, 0, int32(0)
		for _, e := range list[:member.elements] {
			if element := &nodes[e]; element.mark > stamp {
				list[kept], kept, outside, hash = e, kept+1, outside+int(element.mark-stamp), hash+e
			} else {
				element.mark, element.length = 0, 0
			}
		}
		elements := kept
		for _, u := range list[member.elements:] {
			if weight := nodes[u].weight; weight > 0 {
				list[kept], kept, outside, hash = u, kept+1, outside+int(weight), hash+u
			}
		}
		if kept == 0 && v < q.free {
			nodes[pivot].degree += member.weight
			member.length = 0
			eliminated = q.retire(v, eliminated)
			continue
		}
		// There is room, since the list has lost the pivot or one of its elements.
		list[kept] = list[elements]
		list[elements] = list[0]
		list[0] = pivot
		member.length, member.elements = int32(kept+1), int32(elements+1)
		member.degree = int32(min(int(member.degree), outside))
		member.previous = hash & int32(len(q.byHash)-1)
		member.next, q.byHash[member.previous] = q.byHash[member.previous], v
	}
	q.stamp += q.widest + 1
	return eliminated
}

// mergeTwins merges the vertices of the new element that have the same list.
func (q *quotient) mergeTwins(pivot int32) {
	nodes := q.nodes
	for _, first := range q.list(&nodes[pivot]) {
		if nodes[first].weight == 0 {
			continue
		}
		v := q.byHash[nodes[first].previous]
		q.byHash[nodes[first].previous] = none
		for ; v != none && nodes[v].next != none; v = nodes[v].next {
			keeper := &nodes[v]
			for _, u := range q.list(keeper)[1:] {
				nodes[u].mark = q.stamp
			}
			for link := &keeper.next; *link != none; {
				u := *link
				if twin := &nodes[u]; (u < q.free) == (v < q.free) && q.matches(twin, keeper) {
					keeper.weight += twin.weight
					twin.weight, twin.length, *link = 0, 0, twin.next
					q.follower[v], q.follower[u] = q.follower[u], q.follower[v]
				} else {
					link = &twin.next
				}
			}
			q.stamp++
		}
	}
}

// matches tells whether a vertex has the list of another, whose items have the current stamp.
func (q *quotient) matches(node, marked *quotientNode) bool {
	if node.length != marked.length || node.elements != marked.elements {
		return false
	}
	for _, u := range q.list(node)[1:] {
		if q.nodes[u].mark != q.stamp {
			return false
		}
	}
	return true
}

// relist puts the vertices that are left in the new element back in their buckets.
func (q *quotient) relist(pivot int32) {
	element := &q.nodes[pivot]
	members := q.list(element)
	element.length = 0
	for _, v := range members {
		if member := &q.nodes[v]; member.weight != 0 {
			member.weight = -member.weight
			member.degree = min(member.degree+element.degree, q.left) - member.weight
			q.enlist(v)
			members[element.length] = v
			element.length++
		}
	}
}
