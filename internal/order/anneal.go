package order

import (
	"cmp"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/lent-inference/lent/internal/adjacency"
)

// annealer improves an order by simulated annealing on a binary tree whose
// leaves cover the edges of the graph. A vertex is eliminated where the last of
// its leaves meet, and a move swaps a subtree with its uncle, which changes two
// cliques only (Kalachev, Panteleev and Yung's search for tensor networks).
type annealer struct {
	// Each word of a row holds vertices with about equally many states, so that
	// counting bits sizes a clique. logStates has their log2, in logUnits.
	bitOf, vertexOf []int32
	logStates       []int
	leaves          bitRows
	leafCount       int32
}

const logUnits = 16

// entriesOfLog undoes a sum of logStates.
var entriesOfLog = func() (entries [256 * logUnits]float32) {
	for i := range entries {
		// Past the range of a float32 the sizes need only keep growing.
		entries[i] = float32(math.Exp2(min(float64(i)/logUnits, 100+float64(i)/logUnits/10)))
	}
	return entries
}()

func newAnnealer(g *adjacency.Graph) *annealer {
	n := int32(g.Len())
	a := &annealer{bitOf: make([]int32, n)}
	bySize := adjacency.Identity(int(n))
	slices.SortStableFunc(bySize, func(u, v int32) int { return cmp.Compare(g.Sizes[u], g.Sizes[v]) })
	for len(bySize) > 0 {
		count, logs := 0, 0.0
		for ; count < min(64, len(bySize)) && 4*g.Sizes[bySize[count]] <= 5*g.Sizes[bySize[0]]; count++ {
			a.bitOf[bySize[count]] = int32(len(a.vertexOf) + count)
			logs += math.Log2(float64(g.Sizes[bySize[count]]))
		}
		a.vertexOf = append(append(a.vertexOf, bySize[:count]...), make([]int32, 64-count)...)
		a.logStates = append(a.logStates, int(math.Round(logUnits*logs/float64(count))))
		bySize = bySize[count:]
	}
	a.coverEdges(g)
	return a
}

// coverEdges makes a leaf of each clique in a greedy cover of the edges.
func (a *annealer) coverEdges(g *adjacency.Graph) {
	edges, uncovered := adjacencyBits(g), adjacencyBits(g)
	a.leaves.words = len(a.logStates)
	var clique []int32
	for v := range int32(g.Len()) {
		for _, u := range g.Of(v) {
			if !uncovered.row(v).has(u) {
				continue
			}
			clique = append(clique[:0], v, u)
			for _, w := range g.Of(v) {
				if !slices.ContainsFunc(clique, func(x int32) bool { return !edges.row(w).has(x) }) {
					clique = append(clique, w)
				}
			}
			a.leaves.bits = append(a.leaves.bits, make([]uint64, a.leaves.words)...)
			for _, x := range clique {
				a.leaves.row(a.leafCount).set(a.bitOf[x])
				for _, y := range clique {
					uncovered.row(x).unset(y)
				}
			}
			a.leafCount++
		}
	}
}

// sweepWork estimates the operations of one attempt to move each node.
func (a *annealer) sweepWork() float64 { return float64(a.leafCount) * float64(20+3*a.leaves.words) }

// joinTree is a binary tree over the leaves. Nodes from leafCount on have two children.
type joinTree struct {
	*annealer
	children [][2]int32
	root     int32
	// open has the vertices of each subtree that are needed outside it.
	open bitRows
	// entries has the size of each node's clique, which is what its children leave open.
	entries []float32
}

// treeOf joins the leaves as eliminating in the given order would.
func (a *annealer) treeOf(order []int32) *joinTree {
	nodes := 2*a.leafCount - 1
	t := &joinTree{
		annealer: a, children: make([][2]int32, a.leafCount, nodes),
		open: newBitRows(int(nodes), a.leaves.words), entries: make([]float32, nodes), root: nodes - 1,
	}
	copy(t.open.bits, a.leaves.bits)
	position := Inverse(order)
	buckets := make([][]int32, len(order)+1)
	var held []int32
	file := func(node, after int32) {
		first := int32(len(order))
		held = t.open.row(node).appendTo(held[:0])
		for _, bit := range held {
			if p := position[a.vertexOf[bit]]; p > after {
				first = min(first, p)
			}
		}
		buckets[first] = append(buckets[first], node)
	}
	for leaf := range a.leafCount {
		file(leaf, -1)
	}
	for p := range int32(len(buckets)) {
		if len(buckets[p]) == 0 {
			continue
		}
		node := buckets[p][0]
		for _, other := range buckets[p][1:] {
			joined := int32(len(t.children))
			for w := range t.open.words {
				t.open.row(joined)[w] = t.open.row(node)[w] | t.open.row(other)[w]
			}
			t.children, node = append(t.children, [2]int32{node, other}), joined
		}
		if int(p) < len(order) {
			t.open.row(node).unset(a.bitOf[order[p]])
			file(node, p)
		}
	}
	// A leaf keeps all its vertices, so that each is eliminated at an inner node.
	copy(t.open.bits, a.leaves.bits)
	t.close()
	return t
}

// close works out what each inner node leaves open, and the size of its clique.
func (t *joinTree) close() {
	words := t.open.words
	for node := t.leafCount; node <= t.root; node++ {
		for w := range words {
			t.open.row(node)[w] = t.open.row(t.children[node][0])[w] | t.open.row(t.children[node][1])[w]
		}
	}
	clear(t.open.row(t.root))
	for node := t.root; node >= t.leafCount; node-- {
		left, right, logs := t.children[node][0], t.children[node][1], 0
		for w, above := range t.open.row(node) {
			l, r := &t.open.row(left)[w], &t.open.row(right)[w]
			needed := above | *l&*r
			if left >= t.leafCount {
				*l &= needed
			}
			if right >= t.leafCount {
				*r &= needed
			}
			logs += t.logStates[w] * bits.OnesCount64(*l|*r)
		}
		t.entries[node] = entriesOfLog[min(logs, len(entriesOfLog)-1)]
	}
}

// anneal cools the tree from one inverse temperature to another, over that many sweeps.
func (t *joinTree) anneal(from, to float64, sweeps int, random *rand.Rand) {
	const stages = 24
	// A move is taken if it multiplies the size of its two cliques by less than a random allowance.
	var allowances [256]float32
	state := random.Uint64() | 1
	for stage := range stages {
		coldness := from * math.Pow(to/from, float64(stage)/(stages-1))
		for i := range allowances {
			allowances[i] = float32(math.Exp2(-math.Log((float64(i)+0.5)/float64(len(allowances))) / coldness))
		}
		for range (sweeps + stage) / stages {
			for node := t.leafCount; node <= t.root; node++ {
				state ^= state << 13
				state ^= state >> 7
				state ^= state << 17
				t.tryMove(node, state>>8, allowances[uint8(state)])
			}
		}
	}
}

// tryMove turns node = (inner = (stays, rises), sinks) into (inner = (stays, sinks), rises).
func (t *joinTree) tryMove(node int32, choice uint64, allowance float32) {
	side := choice & 1
	if t.children[node][side] < t.leafCount {
		side ^= 1
	}
	inner, sinks := t.children[node][side], t.children[node][side^1]
	if inner < t.leafCount {
		return
	}
	innerSide := choice >> 1 & 1
	rises := t.children[inner][innerSide]
	stay, rise, sink, above := t.open.row(t.children[inner][innerSide^1]), t.open.row(rises), t.open.row(sinks), t.open.row(node)
	rise, sink, above = rise[:len(stay)], sink[:len(stay)], above[:len(stay)]
	lower, upper := 0, 0
	for w, logStates := range t.logStates[:len(stay)] {
		joined := stay[w] | sink[w]
		lower += logStates * bits.OnesCount64(joined)
		upper += logStates * bits.OnesCount64(joined&above[w]|rise[w])
	}
	lowerEntries, upperEntries := entriesOfLog[min(lower, len(entriesOfLog)-1)], entriesOfLog[min(upper, len(entriesOfLog)-1)]
	if lowerEntries+upperEntries > allowance*(t.entries[inner]+t.entries[node]) {
		return
	}
	open := t.open.row(inner)[:len(stay)]
	for w := range open {
		open[w] = (stay[w] | sink[w]) & (rise[w] | above[w])
	}
	t.entries[inner], t.entries[node] = lowerEntries, upperEntries
	t.children[inner][innerSide], t.children[node][side^1] = sinks, rises
}

// order lists the vertices as the tree eliminates them.
func (t *joinTree) order() []int32 {
	var order []int32
	for nodes := []int32{t.root}; len(nodes) > 0; {
		node := nodes[len(nodes)-1]
		if nodes = nodes[:len(nodes)-1]; node < t.leafCount {
			continue
		}
		left, right := t.open.row(t.children[node][0]), t.open.row(t.children[node][1])
		for w, above := range t.open.row(node) {
			order = appendBits(order, w, (left[w]|right[w])&^above)
		}
		nodes = append(nodes, t.children[node][:]...)
	}
	for i, bit := range order {
		order[i] = t.vertexOf[bit]
	}
	slices.Reverse(order)
	return order
}
