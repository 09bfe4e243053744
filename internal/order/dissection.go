package order

import (
	"math"
	"math/rand/v2"

	"github.com/lent-inference/lent/internal/adjacency"
	"github.com/lent-inference/lent/internal/memory"
)

// leafVertices is the size of a region that minimum degree orders better than further cuts would.
const leafVertices = 160

// Dissection returns the vertices in nested dissection order: a small set that
// splits the graph comes last, and each side is ordered likewise. The sets are
// found on coarsened graphs and refined on the way back, as by Karypis and Kumar.
// A vertex counts as its size.
func Dissection(g *adjacency.Graph, seed uint64, parallel func(tiles int, do func(int))) []int32 {
	n := g.Len()
	d := &dissection{g: g, seed: seed, parallel: parallel, weigh: weigher(g.Sizes), order: make([]int32, n), index: make([]int32, n)}
	for v := range d.order {
		d.order[v] = int32(v)
	}
	(&dissector{dissection: d}).dissect(0, n)
	return d.order
}

type dissection struct {
	g        *adjacency.Graph
	seed     uint64
	parallel func(tiles int, do func(int))
	weigh    func(v int32) int32
	// order has the vertices of each region in the region's run of positions.
	order []int32
	// index has each vertex's index in its region, or none once it is in a cut. A
	// region borders only on cuts, so threads never write what another reads.
	index []int32
}

// dissector is one thread's scratch.
type dissector struct {
	*dissection
	separator
	quotient quotient
	leaf     adjacency.Graph
	halo     map[int32]int32
	scratch  []int32
}

func (d *dissector) dissect(first, end int) {
	vertices := d.order[first:end]
	for i, v := range vertices {
		d.index[v] = int32(i)
	}
	if len(vertices) <= min(leafVertices, len(d.order)/4) || len(vertices) < 4 {
		d.orderLeaf(vertices)
		return
	}
	d.induce(vertices)
	sides := d.separate(rand.New(rand.NewPCG(d.seed, uint64(first)<<32|uint64(end))))

	d.scratch = d.scratch[:0]
	var ends [3]int
	for side := range uint8(3) {
		for i, v := range vertices {
			if sides[i] == side {
				d.scratch = append(d.scratch, v)
			}
		}
		ends[side] = first + len(d.scratch)
	}
	if ends[0] == first || ends[1] == ends[0] {
		d.orderLeaf(vertices)
		return
	}
	copy(vertices, d.scratch)
	for _, v := range d.order[ends[1]:end] {
		d.index[v] = none
	}
	if len(vertices) < max(4*leafVertices, len(d.order)/32) {
		d.dissect(first, ends[0])
		d.dissect(ends[0], ends[1])
		return
	}
	d.parallel(2, func(half int) {
		if half == 0 {
			d.dissect(first, ends[0])
		} else {
			(&dissector{dissection: d.dissection}).dissect(ends[0], ends[1])
		}
	})
}

// induce makes the subgraph of a region the finest level of the separator.
func (d *dissector) induce(vertices []int32) {
	arcs := 0
	for _, v := range vertices {
		arcs += len(d.g.Of(v))
	}
	finest := d.level(0, len(vertices), arcs)
	for i, v := range vertices {
		for _, u := range d.g.Of(v) {
			if j := d.index[u]; j != none {
				finest.arcs = append(finest.arcs, arc{to: j, weight: 1})
			}
		}
		finest.starts[i+1], finest.weights[i] = int32(len(finest.arcs)), d.weigh(v)
	}
}

// orderLeaf orders a region by minimum degree. The cuts around it take part as
// vertices that are never eliminated, so that the region's edge is left for last.
func (d *dissector) orderLeaf(vertices []int32) {
	if d.halo == nil {
		d.halo = map[int32]int32{}
	}
	clear(d.halo)
	g := &d.leaf
	g.Starts, g.Items, g.Sizes = append(g.Starts[:0], 0), g.Items[:0], g.Sizes[:0]
	for _, v := range vertices {
		g.Sizes = append(g.Sizes, d.g.Sizes[v])
	}
	for _, v := range vertices {
		for _, u := range d.g.Of(v) {
			j := d.index[u]
			if j == none {
				if j = d.halo[u]; j == 0 {
					j, g.Sizes = int32(len(g.Sizes)), append(g.Sizes, d.g.Sizes[u])
					d.halo[u] = j
				}
			}
			g.Items = append(g.Items, j)
		}
		g.End()
	}
	holders, inner := g.Transpose(len(g.Sizes)), int32(len(g.Items))
	g.Items = append(g.Items, holders.Items[holders.Starts[len(vertices)]:]...)
	for _, end := range holders.Starts[len(vertices)+1:] {
		g.Starts = append(g.Starts, inner+end-holders.Starts[len(vertices)])
	}
	d.scratch = d.quotient.order(g, len(vertices), math.Inf(1), memory.Resize(d.scratch, len(vertices))[:0])
	for i, j := range d.scratch {
		d.scratch[i] = vertices[j]
	}
	copy(vertices, d.scratch)
}
