package report

import (
	"cmp"
	"slices"

	"github.com/lent-inference/lent/internal/format/result"
)

// node is a vertex of a drawing in layers, or a bend where a link crosses a layer.
type node struct {
	layer        int
	x, width     float64
	above, below []*node
}

// link is the nodes that it passes, from the top down.
type link struct {
	nodes []*node
	// arrow is 1 if it points down, -1 if it points up, and else 0.
	arrow int
}

// layered is a graph laid out after Sugiyama: layers, an order within each, and then positions.
type layered struct {
	vertices []*node
	layers   [][]*node
	links    []link
	width    float64
}

// depths puts each vertex below its parents, and away from its neighbours. A link that closes a cycle points up.
func depths(vertices []result.Vertex) []int {
	depth, adjacent := make([]int, len(vertices)), make([][]int, len(vertices))
	for v, vertex := range vertices {
		for _, u := range vertex.Neighbours {
			adjacent[u], adjacent[v] = append(adjacent[u], v), append(adjacent[v], u)
		}
	}
	// Neighbours come in the order of a breadth-first walk.
	above, seen := make([][]int, len(vertices)), make([]bool, len(vertices))
	for start := range vertices {
		for queue := []int{start}; len(queue) > 0; queue = queue[1:] {
			if v := queue[0]; !seen[v] {
				seen[v], queue = true, append(queue, adjacent[v]...)
				above[v] = slices.Concat(vertices[v].Parents, slices.DeleteFunc(slices.Clone(adjacent[v]), func(u int) bool { return !seen[u] }))
			}
		}
	}
	clear(seen)
	var sink func(v int)
	sink = func(v int) {
		if !seen[v] {
			seen[v] = true
			for _, u := range above[v] {
				sink(u)
				depth[v] = max(depth[v], depth[u]+1)
			}
		}
	}
	below := make([][]int, len(vertices))
	for v := range vertices {
		sink(v)
		for _, u := range above[v] {
			below[u] = append(below[u], v)
		}
	}
	// Links get shorter if a vertex with more children than parents sits just above them.
	for range vertices {
		for v, children := range below {
			if len(children) > len(above[v]) {
				highest := slices.MinFunc(children, func(a, b int) int { return cmp.Compare(depth[a], depth[b]) })
				depth[v] = max(depth[v], depth[highest]-1)
			}
		}
	}
	return depth
}

func layOut(vertices []result.Vertex, width, gap float64) *layered {
	g := &layered{}
	for _, depth := range depths(vertices) {
		g.vertices = append(g.vertices, g.add(depth, width+gap))
	}
	for v, vertex := range vertices {
		for i, u := range slices.Concat(vertex.Parents, vertex.Neighbours) {
			g.connect(g.vertices[u], g.vertices[v], i < len(vertex.Parents), gap/2)
		}
	}
	const sorting, easing = 12, 12
	for pass := range sorting + easing {
		for i := range g.layers {
			if pass%2 == 1 {
				i = len(g.layers) - 1 - i
			}
			settle(g.layers[i], pass < sorting, func(n *node) []*node {
				if pass >= sorting {
					return slices.Concat(n.above, n.below)
				}
				return [][]*node{n.above, n.below}[pass%2]
			})
		}
	}
	g.straighten()
	var within extent
	for _, n := range slices.Concat(g.layers...) {
		within.cover(n.x-n.width/2, n.x+n.width/2)
	}
	for _, n := range slices.Concat(g.layers...) {
		n.x -= within.low
	}
	g.width = within.length()
	return g
}

// straighten puts each bend below the node before it, where its layer has room.
func (g *layered) straighten() {
	for _, layer := range g.layers {
		for i, n := range layer {
			if slices.Contains(g.vertices, n) {
				continue
			}
			x := n.above[0].x
			if (i == 0 || layer[i-1].x+(layer[i-1].width+n.width)/2 <= x) && (i == len(layer)-1 || x <= layer[i+1].x-(layer[i+1].width+n.width)/2) {
				n.x = x
			}
		}
	}
}

func (g *layered) add(layer int, width float64) *node {
	for len(g.layers) <= layer {
		g.layers = append(g.layers, nil)
	}
	n := &node{layer: layer, width: width}
	g.layers[layer] = append(g.layers[layer], n)
	return n
}

func (g *layered) connect(from, to *node, directed bool, width float64) {
	var l link
	if directed {
		l.arrow = cmp.Compare(to.layer, from.layer)
	}
	if from.layer > to.layer {
		from, to = to, from
	}
	l.nodes = []*node{from}
	for layer := from.layer + 1; layer < to.layer; layer++ {
		l.nodes = append(l.nodes, g.add(layer, width))
	}
	l.nodes = append(l.nodes, to)
	for i, n := range l.nodes[1:] {
		n.above, l.nodes[i].below = append(n.above, l.nodes[i]), append(l.nodes[i].below, n)
	}
	g.links = append(g.links, l)
}

// settle moves each node of a layer as near to the mean of those that pull it as the others allow.
func settle(layer []*node, reorder bool, pulls func(*node) []*node) {
	for _, n := range layer {
		if others := pulls(n); len(others) > 0 {
			n.x = 0
			for _, other := range others {
				n.x += other.x / float64(len(others))
			}
		}
	}
	if reorder {
		slices.SortStableFunc(layer, func(a, b *node) int { return cmp.Compare(a.x, b.x) })
	}
	// Nodes that overlap join in a block, which is centred on what they want.
	type block struct {
		first, end  int
		left, width float64
	}
	var blocks []block
	for i, n := range layer {
		b := block{i, i + 1, n.x - n.width/2, n.width}
		for len(blocks) > 0 && blocks[len(blocks)-1].left+blocks[len(blocks)-1].width > b.left {
			a := blocks[len(blocks)-1]
			share := float64(b.end-b.first) / float64(b.end-a.first)
			b = block{a.first, b.end, a.left + share*(b.left-a.width-a.left), a.width + b.width}
			blocks = blocks[:len(blocks)-1]
		}
		blocks = append(blocks, b)
	}
	for _, b := range blocks {
		for _, n := range layer[b.first:b.end] {
			n.x, b.left = b.left+n.width/2, b.left+n.width
		}
	}
}
