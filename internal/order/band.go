package order

import (
	"slices"

	"github.com/lent-inference/lent/internal/adjacency"
	"github.com/lent-inference/lent/internal/memory"
)

const (
	// leastBand is the fewest vertices for which the other orderers take a time worth saving.
	leastBand = 4096
	// A band has at most widestBand freedoms in a level. Its fronts take about bandPivots each, or chainPivots if each level is one number.
	widestBand, bandPivots, chainPivots = 12, 12, 8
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
	if b := (band{sizes: g.Sizes}); g.Len() >= leastBand && b.search(g) {
		return b.build()
	}
	return nil
}

// givenBandTree is bandTree for scopes that are thin in the given order of their vertices. It needs no graph.
func givenBandTree(scopes adjacency.Lists, sizes []int32) *CliqueTree {
	if len(sizes) < leastBand {
		return nil
	}
	width, most := int32(1), widestBand/max(slices.Max(sizes), 1)
	for f := range int32(scopes.Len()) {
		scope := scopes.Of(f)
		for i := 1; i < len(scope); i++ {
			for _, u := range scope[:i] {
				width = max(width, scope[i]-u, u-scope[i])
			}
		}
		if width > most {
			return nil
		}
	}
	b, n := band{sizes: sizes}, int32(len(sizes))
	b.levels = adjacency.Lists{Starts: memory.Make[int32](int((n+width-1)/width + 1)), Items: memory.Make[int32](len(sizes))}
	for level := range b.levels.Starts {
		b.levels.Starts[level] = min(int32(level)*width, n)
	}
	for v := range n {
		b.levels.Items[v] = v
	}
	return b.build()
}

func (b *band) build() *CliqueTree {
	n := len(b.sizes)
	b.stretch, b.tree = int32(max(n/bandStretches, 4*bandPivots)), &CliqueTree{Order: memory.Make[int32](n)}
	b.tree.Cliques = adjacency.Lists{Starts: []int32{0}, Items: memory.Make[int32](n + n/4)[:0]}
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
		for from, freedoms := level, int32(0); level < end && freedoms < bandPivots && (freedoms < chainPivots || freedoms > level-from); level++ {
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
