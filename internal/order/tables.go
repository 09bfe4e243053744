package order

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/lent-inference/lent/internal/adjacency"
)

const (
	// widest is the most vertices in a clique that is still measured. No table is near it.
	widest = 128
	// mostSearched is the most vertices of a core that is searched as a matrix of bits.
	mostSearched = 2500
	// searchShare is how much of the work at stake may go into looking for a better order.
	searchShare = 0.25
	// mostHarmlessDegree is the most neighbours of a vertex that is peeled off before any search.
	mostHarmlessDegree = 12
)

// TableSearch looks for an order that keeps tables small, with effort in
// proportion to the work at stake. Its result depends on the graph and the seed alone.
type TableSearch struct {
	// Price is the work of cliques of that size, or else Budget times the factor by which they overrun any limit.
	Price  func(TableSize) float64
	Budget float64
	// MostWork, unless it is 0, caps that of the search, whatever is at stake.
	MostWork float64
	Seed     uint64
	Parallel func(tiles int, do func(tile int))
}

// WideCore is a piece of a graph for which no order within the budget was found.
type WideCore struct {
	// Vertex is one of its vertices.
	Vertex int32
	// Size is that of the best order found, for the piece or for a sample of it that is too wide already.
	Size TableSize
}

// Order returns an order of all vertices, and the pieces that are too wide in it.
// It may reorder each vertex's list of neighbours.
func (s TableSearch) Order(g *adjacency.Graph) (order []int32, wide []WideCore) {
	p := newPeeler(g)
	p.peel(mostHarmlessDegree, 0, p.harmless)
	order = p.order
	for vertices, core := range p.cores {
		best := s.orderCore(core, vertices)
		if best.price > s.Budget {
			wide = append(wide, WideCore{Vertex: vertices[0], Size: best.size})
		}
		order = appendThrough(order, best.order, vertices)
	}
	return order, wide
}

// appendThrough appends the vertices in an order of their indices, or as they are if there is none.
func appendThrough(dst, order, vertices []int32) []int32 {
	if order == nil {
		return append(dst, vertices...)
	}
	for _, i := range order {
		dst = append(dst, vertices[i])
	}
	return dst
}

type candidate struct {
	order []int32
	size  TableSize
	price float64
}

func (s TableSearch) measure(g *adjacency.Graph, order []int32) candidate {
	measured := candidate{order: order}
	if tree := Cliques(g, order, widest); tree != nil {
		measured.size = tree.TableSize(g.Sizes)
	} else {
		measured.size = TableSize{Entries: math.Exp2(widest), Messages: math.Exp2(widest - 1), Width: widest}
	}
	measured.price = s.Price(measured.size)
	return measured
}

func (c *candidate) offer(other candidate) {
	if other.price < c.price {
		*c = other
	}
}

// race measures the orders that the makers give, side by side, and returns the best.
func (s TableSearch) race(g *adjacency.Graph, makers ...func() []int32) candidate {
	results := make([]candidate, len(makers))
	s.Parallel(len(makers), func(i int) { results[i] = s.measure(g, makers[i]()) })
	return slices.MinFunc(results, func(a, b candidate) int { return cmp.Compare(a.price, b.price) })
}

func (s TableSearch) random(stream int) *rand.Rand {
	return rand.New(rand.NewPCG(s.Seed, uint64(stream)))
}

// worth tells whether that much more search is in proportion to the work at stake.
func (s TableSearch) worth(work float64, best candidate) bool {
	return work <= searchShare*min(best.price, s.Budget) && (s.MostWork == 0 || work <= s.MostWork)
}

// asGiven is the order in which a core's vertices were numbered. People number a lattice
// row by row and a network through time, which greedy orders seldom find again.
func asGiven(vertices []int32) []int32 {
	order := adjacency.Identity(len(vertices))
	slices.SortFunc(order, func(a, b int32) int { return cmp.Compare(vertices[a], vertices[b]) })
	return order
}

// fromBothEnds turns the second half of an order round, so that the halves of a long strip can run side by side.
func fromBothEnds(order []int32) []int32 {
	slices.Reverse(order[len(order)/2:])
	return order
}

// orderCore orders g, whose vertices have those numbers in the whole graph.
func (s TableSearch) orderCore(g *adjacency.Graph, vertices []int32) candidate {
	if g.Len() > mostSearched {
		return s.orderLargeCore(g, vertices)
	}
	greedy := func(weighted bool, stream int) func() []int32 {
		return func() []int32 { return minFill(g, weighted, s.random(stream)) }
	}
	greedyWork := 400 * float64(len(g.Items))
	best := s.measure(g, greedy(true, 0)())
	if !s.worth(2*greedyWork, best) {
		return best
	}
	given := func() []int32 { return asGiven(vertices) }
	best.offer(s.race(g, greedy(false, 1), func() []int32 { return sweep(g) }, given, func() []int32 { return fromBothEnds(given()) }))
	if s.worth(50*greedyWork, best) {
		best.offer(s.race(g, greedy(true, 2), func() []int32 { return Dissection(g, s.Seed, s.Parallel) }))
	}
	if best.size.Width >= widest {
		return best
	}
	return s.anneal(g, best, 3*greedyWork)
}

// anneal doubles its effort from round to round. Each round anneals the best order so far, and a new one.
func (s TableSearch) anneal(g *adjacency.Graph, best candidate, spent float64) candidate {
	// Inverse temperatures, for a move that doubles its cliques.
	const hot, warm, cold = 1.5, 3, 12
	a := newAnnealer(g)
	for round, sweeps := 0, 48; a.leafCount > 2; round, sweeps = round+1, 2*sweeps {
		spent += 2 * float64(sweeps) * a.sweepWork()
		// An order seldom gains more than a few binary orders from each doubling that is left.
		doublingsLeft := math.Log2(searchShare * s.Budget / spent)
		if !s.worth(spent, best) || math.Log2(best.price/s.Budget) > 2*(1+doublingsLeft) {
			break
		}
		chain := func(start func(*rand.Rand) []int32, coldness float64, stream int) func() []int32 {
			return func() []int32 {
				random := s.random(stream)
				tree := a.treeOf(start(random))
				tree.anneal(coldness, cold, sweeps, random)
				return tree.order()
			}
		}
		again := func(*rand.Rand) []int32 { return best.order }
		afresh := func(random *rand.Rand) []int32 { return minFill(g, round%2 == 0, random) }
		best.offer(s.race(g, chain(again, warm, 10+2*round), chain(afresh, hot, 11+2*round)))
	}
	return best
}

// Hopeless returns the large pieces of a graph that a sample shows to be far too wide, without a search for an order.
// So is any graph that contains one. It may reorder each vertex's list of neighbours.
func (s TableSearch) Hopeless(g *adjacency.Graph) (wide []WideCore) {
	p := newPeeler(g)
	p.peel(mostHarmlessDegree, 0, p.harmless)
	for vertices, core := range p.cores {
		if core.Len() <= mostSearched {
			continue
		}
		if found, tooWide := s.sampleTooWide(core); tooWide {
			wide = append(wide, WideCore{Vertex: vertices[0], Size: found.size})
		}
	}
	return wide
}

// sampleTooWide looks for a piece of a large core that is far too wide on its own,
// among the busiest vertices and around one vertex. Most large cores have one.
func (s TableSearch) sampleTooWide(g *adjacency.Graph) (found candidate, tooWide bool) {
	const busiest, around, hopeless = 1500, 8000, 1e4
	rank := make([]int32, g.Len())
	for v := range rank {
		rank[v] = int32(widest - min(len(g.Of(int32(v))), widest))
	}
	piece := g.Induced(adjacency.Group(rank, widest+1).Items[:busiest])
	found = s.measure(piece, minFill(piece, false, s.random(0)))
	if found.price <= hopeless*s.Budget && g.Len() > 2*around {
		piece = g.Induced(g.Reach(int32(g.Len()/2), around))
		found = s.race(piece, func() []int32 { return sweep(piece) }, func() []int32 { return Dissection(piece, s.Seed, s.Parallel) })
	}
	found.order = nil
	return found, found.price > hopeless*s.Budget
}

func (s TableSearch) orderLargeCore(g *adjacency.Graph, vertices []int32) candidate {
	const mostPeeledDegree = 22
	if found, tooWide := s.sampleTooWide(g); tooWide {
		return found
	}
	best := s.race(g, func() []int32 { return fromBothEnds(sweep(g)) }, func() []int32 { return fromBothEnds(asGiven(vertices)) })
	if best.size.Width < widest && s.worth(100*float64(len(g.Items)), best) {
		best.offer(s.measure(g, MinimumDegree(g)))
	}
	if !s.worth(1000*float64(len(g.Items)), best) {
		return best
	}
	peeled := func() []int32 {
		p := newPeeler(g)
		p.peel(mostPeeledDegree, mostSearched, func(int32, []int32) bool { return true })
		order := p.order
		for vertices, core := range p.cores {
			var found candidate
			if core.Len() <= mostSearched {
				found = s.orderCore(core, vertices)
			}
			order = appendThrough(order, found.order, vertices)
		}
		return order
	}
	best.offer(s.measure(g, peeled()))
	if best.size.Width < widest && s.worth(2000*float64(len(g.Items)), best) {
		best.offer(s.measure(g, Dissection(g, s.Seed, s.Parallel)))
	}
	return best
}
