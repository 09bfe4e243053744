package order

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/lent-inference/lent/internal/adjacency"
)

// bitRows is a matrix of bits, with a row for each vertex or for each node of a tree.
type bitRows struct {
	words int
	bits  []uint64
}

func newBitRows(rows, words int) bitRows { return bitRows{words, make([]uint64, rows*words)} }

func (b bitRows) row(i int32) bitRow { return b.bits[int(i)*b.words:][:b.words] }

type bitRow []uint64

func (r bitRow) set(i int32)      { r[i/64] |= 1 << (i % 64) }
func (r bitRow) unset(i int32)    { r[i/64] &^= 1 << (i % 64) }
func (r bitRow) has(i int32) bool { return r[i/64]>>(i%64)&1 != 0 }

func (r bitRow) appendTo(dst []int32) []int32 {
	for w, word := range r {
		dst = appendBits(dst, w, word)
	}
	return dst
}

func appendBits(dst []int32, w int, word uint64) []int32 {
	for ; word != 0; word &= word - 1 {
		dst = append(dst, int32(64*w+bits.TrailingZeros64(word)))
	}
	return dst
}

func adjacencyBits(g *adjacency.Graph) bitRows {
	rows := newBitRows(g.Len(), (g.Len()+63)/64)
	for v := range int32(g.Len()) {
		for _, u := range g.Of(v) {
			rows.row(v).set(u)
		}
	}
	return rows
}

// filler is a graph under elimination that keeps, for each vertex, the weight of
// the edges that eliminating it would add.
type filler struct {
	rows bitRows
	// An edge weighs the product of the weights of its ends.
	weight, fill []float64
	scratch      []int32
}

// minFill eliminates the vertex that adds the fewest edges, again and again. If
// weighted, an edge counts by the states at its ends. Ties fall at random. Once
// a clique passes widest vertices the order is of no use, and the rest is not ordered.
func minFill(g *adjacency.Graph, weighted bool, random *rand.Rand) []int32 {
	n := int32(g.Len())
	f := filler{rows: adjacencyBits(g), weight: make([]float64, n), fill: make([]float64, n)}
	left := make([]int32, n)
	for v := range n {
		if f.weight[v], left[v] = 1, v; weighted {
			f.weight[v] = float64(g.Sizes[v])
		}
	}
	for v := range n {
		for _, u := range g.Of(v) {
			f.fill[v] += f.weight[u] * (f.weightOutside(v, u) - f.weight[u]) / 2
		}
	}
	random.Shuffle(len(left), func(i, j int) { left[i], left[j] = left[j], left[i] })
	var around []int32
	for done := range left {
		best, least := done, math.Inf(1)
		for i := done; i < len(left) && least > 0; i++ {
			if fill := f.fill[left[i]]; fill < least {
				best, least = i, fill
			}
		}
		left[done], left[best] = left[best], left[done]
		if around = f.rows.row(left[done]).appendTo(around[:0]); len(around) >= widest {
			break
		}
		f.eliminate(left[done], around)
	}
	return left
}

// weightOutside weighs the neighbours of a that are not neighbours of b.
func (f *filler) weightOutside(a, b int32) (weight float64) {
	other := f.rows.row(b)
	for w, word := range f.rows.row(a) {
		for word &^= other[w]; word != 0; word &= word - 1 {
			weight += f.weight[64*w+bits.TrailingZeros64(word)]
		}
	}
	return weight
}

func (f *filler) eliminate(v int32, around []int32) {
	for i, a := range around {
		for _, b := range around[:i] {
			if !f.rows.row(a).has(b) {
				f.join(a, b)
			}
		}
	}
	for _, u := range around {
		f.rows.row(u).unset(v)
		f.fill[u] -= f.weight[v] * f.weightOutside(u, v)
	}
}

func (f *filler) join(a, b int32) {
	f.fill[a] += f.weight[b] * f.weightOutside(a, b)
	f.fill[b] += f.weight[a] * f.weightOutside(b, a)
	f.scratch = f.scratch[:0]
	for w, word := range f.rows.row(a) {
		f.scratch = appendBits(f.scratch, w, word&f.rows.row(b)[w])
	}
	for _, common := range f.scratch {
		f.fill[common] -= f.weight[a] * f.weight[b]
	}
	f.rows.row(a).set(b)
	f.rows.row(b).set(a)
}

// sweep eliminates a connected graph as a wave from one of its far ends, which suits strips and lattices.
func sweep(g *adjacency.Graph) []int32 {
	wave := []int32{0}
	for range 3 {
		wave = g.Reach(wave[len(wave)-1], g.Len())
	}
	slices.Reverse(wave)
	return wave
}
