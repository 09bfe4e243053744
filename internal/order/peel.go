package order

import (
	"slices"

	"github.com/lent-inference/lent/internal/adjacency"
)

// peeler eliminates vertices of low degree from a graph of any size, in linear time.
type peeler struct {
	g      *adjacency.Graph
	order  []int32
	gone   []bool
	degree []int32
	// fillOf has the edges that elimination added to each vertex. Those of a long list are also in longFill.
	fillOf   [][]int32
	longFill map[[2]int32]struct{}
	around   []int32
}

// A list of neighbours longer than this is sorted and searched, not scanned.
const longList = 24

func newPeeler(g *adjacency.Graph) *peeler {
	n := g.Len()
	p := &peeler{g: g, order: make([]int32, 0, n), gone: make([]bool, n), degree: make([]int32, n), longFill: map[[2]int32]struct{}{}}
	for v := range int32(n) {
		if p.degree[v] = int32(len(g.Of(v))); p.degree[v] > longList {
			slices.Sort(g.Of(v))
		}
	}
	return p
}

func (p *peeler) adjacent(a, b int32) (found bool) {
	if len(p.g.Of(b)) < len(p.g.Of(a)) {
		a, b = b, a
	}
	if list := p.g.Of(a); len(list) > longList {
		_, found = slices.BinarySearch(list, b)
	} else {
		found = slices.Contains(list, b)
	}
	if found || p.fillOf == nil {
		return found
	}
	if len(p.fillOf[b]) < len(p.fillOf[a]) {
		a, b = b, a
	}
	if len(p.fillOf[a]) <= longList {
		return slices.Contains(p.fillOf[a], b)
	}
	_, found = p.longFill[[2]int32{a, b}]
	return found
}

func (p *peeler) addFill(from, to int32) {
	if p.fillOf == nil {
		p.fillOf = make([][]int32, p.g.Len())
	}
	list := append(p.fillOf[from], to)
	if p.fillOf[from] = list; len(list) > longList+1 {
		list = list[len(list)-1:]
	} else if len(list) <= longList {
		list = nil
	}
	for _, u := range list {
		p.longFill[[2]int32{from, u}] = struct{}{}
	}
	p.degree[from]++
}

// neighbours returns the vertices left around v, which are valid until the next call.
func (p *peeler) neighbours(v int32) []int32 {
	p.around = p.around[:0]
	lists := [2][]int32{p.g.Of(v)}
	if p.fillOf != nil {
		lists[1] = p.fillOf[v]
	}
	for _, list := range lists {
		for _, u := range list {
			if !p.gone[u] {
				p.around = append(p.around, u)
			}
		}
	}
	return p.around
}

// harmless tells whether eliminating v now costs no more than at any later time:
// its neighbours are all joined, or it is a link in a chain with no fewer states than one of its ends.
func (p *peeler) harmless(v int32, around []int32) bool {
	if sizes := p.g.Sizes; len(around) == 2 && sizes[v] >= min(sizes[around[0]], sizes[around[1]]) {
		return true
	}
	for i, a := range around {
		for _, b := range around[:i] {
			if !p.adjacent(a, b) {
				return false
			}
		}
	}
	return true
}

// peel eliminates what allowed accepts, lowest degree first and up to mostDegree,
// until only keep vertices are left. Equal degrees take turns, so a chain is
// eaten from both ends, which can then run side by side.
func (p *peeler) peel(mostDegree int32, keep int, allowed func(v int32, around []int32) bool) {
	queues := make([][]int32, mostDegree+1)
	lowest := int32(0)
	offer := func(v int32) {
		if degree := p.degree[v]; degree <= mostDegree {
			queues[degree], lowest = append(queues[degree], v), min(lowest, degree)
		}
	}
	for v := range int32(p.g.Len()) {
		offer(v)
	}
	for lowest <= mostDegree && p.g.Len()-len(p.order) > keep {
		if len(queues[lowest]) == 0 {
			lowest++
			continue
		}
		v := queues[lowest][0]
		queues[lowest] = queues[lowest][1:]
		if p.gone[v] || p.degree[v] != lowest {
			continue
		}
		if around := p.neighbours(v); allowed(v, around) {
			p.eliminate(v, around)
			for _, u := range around {
				offer(u)
			}
		}
	}
}

func (p *peeler) eliminate(v int32, around []int32) {
	p.gone[v], p.order = true, append(p.order, v)
	for i, a := range around {
		p.degree[a]--
		for _, b := range around[:i] {
			if !p.adjacent(a, b) {
				p.addFill(a, b)
				p.addFill(b, a)
			}
		}
	}
}

// cores yields each connected piece that is left, as its vertices and as a graph of
// its own. Both are valid until the next.
func (p *peeler) cores(yield func(vertices []int32, core *adjacency.Graph) bool) {
	if len(p.order) == p.g.Len() {
		return
	}
	// index has 1 + the number of each vertex within its core.
	index, left, arcs := make([]int32, p.g.Len()), p.g.Len()-len(p.order), 0
	for v, degree := range p.degree {
		if !p.gone[v] {
			arcs += int(degree)
		}
	}
	vertices := make([]int32, 0, left)
	core := &adjacency.Graph{Lists: adjacency.Lists{Starts: make([]int32, 1, left+1), Items: make([]int32, 0, arcs)}, Sizes: make([]int32, 0, left)}
	for start := range int32(p.g.Len()) {
		if p.gone[start] || index[start] > 0 {
			continue
		}
		index[start] = 1
		vertices = append(vertices[:0], start)
		core.Starts, core.Items, core.Sizes = core.Starts[:1], core.Items[:0], core.Sizes[:0]
		for next := 0; next < len(vertices); next++ {
			for _, u := range p.neighbours(vertices[next]) {
				if index[u] == 0 {
					vertices = append(vertices, u)
					index[u] = int32(len(vertices))
				}
				core.Items = append(core.Items, index[u]-1)
			}
			core.End()
			core.Sizes = append(core.Sizes, p.g.Sizes[vertices[next]])
		}
		if !yield(vertices, core) {
			return
		}
	}
}
