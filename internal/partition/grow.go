package partition

import (
	"slices"

	"github.com/lent-inference/lent/internal/adjacency"
	"github.com/lent-inference/lent/internal/memory"
)

// grow returns the variables as compact regions, one after another, each with
// the factors of one of count cells. A region grows breadth first from the edge of
// those before it, and never through a hub, whose neighbours are not near each other.
func (h *homes) grow(count int) []int32 {
	// queuedIn has 0, the last region (from 1) that queued the variable, or placed.
	const placed = -1
	queuedIn := make([]int32, len(h.Sizes))
	for v, size := range h.Sizes {
		if size == 0 {
			queuedIn[v] = placed
		}
	}
	factorsOf := h.Holders()
	order := make([]int32, 0, h.variables)
	// spread marks the factors whose variables are all queued or among the seeds.
	spread := adjacency.NewBits(int(h.Factors[len(h.Factors)-1]))
	var queue, seeds []int32
	region, done, unseen := int32(1), 0, int32(0)
	for len(order) < h.variables {
		var v int32
		switch {
		case len(queue) > 0:
			v, queue = queue[0], queue[1:]
		case len(seeds) > 0:
			v, seeds = seeds[0], seeds[1:]
		default:
			v, unseen = unseen, unseen+1
		}
		if queuedIn[v] == placed {
			continue
		}
		queuedIn[v], order = placed, append(order, v)
		for _, f := range factorsOf.Of(v) {
			scope := h.BatchOf(f).Of(f)
			if home, _ := h.homeOf(scope); home == v {
				done++
			}
			if spread.Has(f) || h.isHub(v) {
				continue
			}
			spread.Add(f)
			for _, u := range scope {
				if queuedIn[u] != placed && queuedIn[u] != region {
					queuedIn[u], queue = region, append(queue, u)
				}
			}
		}
		if done*count >= len(h.Factors)*int(region) {
			region, seeds, queue = region+1, append(seeds, queue...), queue[:0]
		}
	}
	return order
}

func (h *homes) isHub(v int32) bool {
	const leastHub = 16
	return (int(h.degrees[v])-leastHub)*h.variables >= 4*h.edges
}

// shapeless tells whether regions are all edge, as in a random graph, so that no order helps. It grows a few
// of them, with a pass over the factors for each step, for as long as they nearly double.
func (l *line) shapeless() bool {
	const seeds, large, leastGrowth = 4, 1024, 1.9
	ball, rim := adjacency.NewBits(len(l.Sizes)), adjacency.NewBits(len(l.Sizes))
	found := make([][]int32, l.tiles())
	for seed := range seeds {
		f := l.Factors[(2*seed+1)*len(l.Factors)/(2*seeds)]
		found[0] = append(found[0], l.BatchOf(f).Of(f)...)
	}
	for size := 0; ; {
		before := size
		clear(rim)
		for _, v := range slices.Concat(found...) {
			if l.degrees[v] > 0 && !ball.Has(v) {
				ball.Add(v)
				if size++; !l.isHub(v) {
					rim.Add(v)
				}
			}
		}
		if float64(size) <= leastGrowth*float64(before) {
			return false
		}
		if size >= seeds*large {
			return true
		}
		l.inTiles(len(found), func(tile int, factors []int32) { found[tile] = l.around(rim, factors, found[tile][:0]) })
	}
}

// around appends the variables of those factors that touch a set.
func (l *line) around(set adjacency.Bits, factors, dst []int32) []int32 {
	for batch, some := range l.ByBatch(factors) {
		if batch.Starts == nil && batch.Arity < 2 {
			continue
		}
		for _, f := range some {
			scope := batch.Of(f)
			for _, v := range scope {
				if set.Has(v) {
					dst = append(dst, scope...)
					break
				}
			}
		}
	}
	return dst
}

// inTurns returns the variables as count regions that are all alike, by giving each a short run of them in turn.
func (h *homes) inTurns(count int) []int32 {
	const longest, leastTurns = 1024, 64
	run := max(1, min(longest, len(h.Sizes)/(count*leastTurns)))
	order := memory.Make[int32](h.variables)[:0]
	for region := range count {
		for first := region * run; first < len(h.Sizes); first += count * run {
			for v := first; v < min(first+run, len(h.Sizes)); v++ {
				if h.Sizes[v] > 0 {
					order = append(order, int32(v))
				}
			}
		}
	}
	return order
}
