package order

import (
	"github.com/lent-inference/lent/internal/adjacency"
	"github.com/lent-inference/lent/internal/memory"
)

const (
	// leastBand is the fewest vertices for which the other orderers take a time worth saving.
	leastBand = 4096
	// A band has at most widestBand freedoms in a level. Its fronts take about bandPivots each.
	widestBand, bandPivots = 12, 12
	// A band is cut into bandStretches or more that can be eliminated at the same time.
	bandStretches = 256
)

// band is a long, thin graph such as a time series, in the levels of one breadth-first search.
type band struct {
	tree   *CliqueTree
	sizes  []int32
	levels adjacency.Lists
	// stretch is the most vertices that are eliminated from one end to the other.
	stretch int32
}

// bandTree returns the amalgamated tree of a thin graph, in a fraction of the
// time that any search takes. It returns nil as soon as the graph turns out to be wide.
func bandTree(g *adjacency.Graph) *CliqueTree {
	if g.Len() < leastBand {
		return nil
	}
	b := band{sizes: g.Sizes, stretch: int32(max(g.Len()/bandStretches, 4*bandPivots))}
	if !b.search(g) {
		return nil
	}
	b.tree = &CliqueTree{Order: memory.Make[int32](g.Len())}
	b.tree.Cliques = adjacency.Lists{Starts: []int32{0}, Items: memory.Make[int32](g.Len() + g.Len()/4)[:0]}
	b.dissect(0, int32(b.levels.Len()), 0, span{}, span{})
	return b.tree
}

// search starts each component at its first vertex, which is an end of most series.
func (b *band) search(g *adjacency.Graph) (thin bool) {
	n := g.Len()
	seen, queue, starts := make([]bool, n), memory.Make[int32](n)[:0], memory.Make[int32](n + 1)[:1]
	for head, unseen := 0, int32(0); head < n; {
		if head == len(queue) {
			for seen[unseen] {
				unseen++
			}
			seen[unseen], queue = true, append(queue, unseen)
		}
		freedoms := int32(0)
		for end := len(queue); head < end; head++ {
			freedoms += g.Sizes[queue[head]]
			for _, u := range g.Of(queue[head]) {
				if !seen[u] {
					seen[u], queue = true, append(queue, u)
				}
			}
		}
		if starts = append(starts, int32(head)); freedoms > widestBand {
			return false
		}
	}
	b.levels = adjacency.Lists{Starts: starts, Items: queue}
	return true
}

// span is a run of positions.
type span struct{ first, end int32 }

// dissect gives the levels from first up to end the positions from at on. The levels
// on either side of them have the positions left and right. It returns their last node.
func (b *band) dissect(first, end, at int32, left, right span) (root int32) {
	starts := b.levels.Starts
	if starts[end]-starts[first] <= b.stretch || end-first < 3 {
		return b.sweep(first, end, at, left, right)
	}
	middle := (first + end) / 2
	cut := span{end: at + starts[end] - starts[first]}
	cut.first = cut.end - int32(copy(b.tree.Order[cut.end-starts[middle+1]+starts[middle]:], b.levels.Of(middle)))
	below := b.dissect(first, middle, at, left, cut)
	above := b.dissect(middle+1, end, at+starts[middle]-starts[first], cut, right)
	root = b.add(cut, left, right)
	b.tree.Parent[below], b.tree.Parent[above] = root, root
	return root
}

// sweep is dissect for levels that are eliminated in their order.
func (b *band) sweep(first, end, at int32, left, right span) (root int32) {
	starts := b.levels.Starts
	copy(b.tree.Order[at:], b.levels.Items[starts[first]:starts[end]])
	shift := at - starts[first]
	for level := first; level < end; {
		pivots := span{first: starts[level] + shift}
		for freedoms := int32(0); level < end && freedoms < bandPivots; level++ {
			for _, v := range b.levels.Of(level) {
				freedoms += b.sizes[v]
			}
		}
		pivots.end = starts[level] + shift
		if level == end {
			return b.add(pivots, left, right)
		}
		root = b.add(pivots, left, span{pivots.end, starts[level+1] + shift})
		b.tree.Parent[root] = root + 1
	}
	return root
}

func (b *band) add(pivots, one, other span) (node int32) {
	if one.first > other.first {
		one, other = other, one
	}
	t := b.tree
	for _, s := range [...]span{pivots, one, other} {
		for position := s.first; position < s.end; position++ {
			t.Cliques.Items = append(t.Cliques.Items, position)
		}
	}
	t.Cliques.End()
	t.Pivots, t.Parent = append(t.Pivots, pivots.end-pivots.first), append(t.Parent, none)
	return int32(len(t.Pivots) - 1)
}
