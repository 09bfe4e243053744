package partition

import (
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/lent-inference/lent/internal/adjacency"
	"github.com/lent-inference/lent/internal/memory"
)

// homes says with which variable each factor goes.
type homes struct {
	Graph
	degrees []uint16
	// edges and variables count those that take part.
	edges, variables int
	// nowhere follows the graph's variables, and is the home of a factor without one.
	nowhere int32
	// workOf has the work of a factor by its number of variables, if they all have one size.
	workOf []float64
}

func newHomes(g Graph) *homes {
	h := &homes{Graph: g, nowhere: int32(len(g.Sizes))}
	h.degrees, h.edges = g.Degrees()
	some, alike := 0, true
	for v, size := range g.Sizes {
		if size > 0 {
			alike = alike && (h.variables == 0 || size == g.Sizes[some])
			some, h.variables = v, h.variables+1
		}
	}
	if h.variables > 0 && alike {
		const usualArities = 8
		for arity := range usualArities {
			h.workOf = append(h.workOf, g.Work(slices.Repeat([]int32{int32(some)}, arity)))
		}
	}
	return h
}

// homeOf also counts the variables that take part.
func (h *homes) homeOf(scope []int32) (home int32, free int) {
	home, least := h.nowhere, uint16(math.MaxUint16)
	for _, v := range scope {
		// The degree 0 of a variable that takes no part wraps round, and is never the least.
		degree := h.degrees[v] - 1
		if degree < least {
			home, least = v, degree
		}
		if degree != math.MaxUint16 {
			free++
		}
	}
	return home, free
}

// line is the variables in some order, and the factors in the order of their homes.
// A variable's place in it is its rank, and 1<<shift ranks make a bucket.
type line struct {
	*homes
	// order and ranks are nil for the graph's own order.
	order, ranks []int32
	shift        uint
	// exact tells that each variable has a bucket of its own, for cells of any size.
	exact   bool
	buckets []bucket
	work    float64
}

// bucket counts the factors that go with some variables, and their work.
type bucket struct {
	guests int32
	work   float64
}

func (l *line) rankOf(v int32) int32 {
	if l.ranks != nil {
		return l.ranks[v]
	}
	return v
}

func (l *line) bucketOf(v int32) int32 { return l.rankOf(v) >> (l.shift & 31) }

// tiles says among how many threads a pass may be shared out.
func (l *line) tiles() int {
	const most, inTile = 16, 1 << 15
	if l.exact {
		return 1
	}
	return min(most, len(l.Factors)/inTile+1)
}

// inTiles calls do with runs that cover the factors.
func (l *line) inTiles(tiles int, do func(tile int, factors []int32)) {
	count := len(l.Factors)
	l.Parallel(tiles, func(tile int) { do(tile, l.Factors[tile*count/tiles:(tile+1)*count/tiles]) })
}

// lineUp takes a nil order for the graph's own.
func (h *homes) lineUp(order []int32, exact bool) *line {
	l := &line{homes: h, order: order, exact: exact}
	if order != nil {
		l.ranks = memory.Make[int32](len(h.Sizes) + 1)
		for rank, v := range order {
			l.ranks[v] = int32(rank)
		}
		l.ranks[h.nowhere] = int32(len(order))
	}
	if !exact {
		const leastBuckets, factorsInBucket = 1 << 13, 128
		l.shift = uint(bits.Len(uint(int(l.rankOf(h.nowhere)) / max(leastBuckets, len(h.Factors)/factorsInBucket))))
	}
	weighed := make([][]bucket, l.tiles())
	l.inTiles(len(weighed), func(tile int, factors []int32) { weighed[tile] = l.weigh(factors) })
	l.buckets = weighed[0]
	for i := range l.buckets {
		for _, more := range weighed[1:] {
			l.buckets[i].guests += more[i].guests
			l.buckets[i].work += more[i].work
		}
		l.work += l.buckets[i].work
	}
	return l
}

// inChunk is few enough factors that a clamp seldom takes them off the quick way.
const inChunk = 64

// inChunks is ByBatch for at most inChunk factors at a time.
func (l *line) inChunks(factors []int32) iter.Seq2[*adjacency.Batch, []int32] {
	return func(yield func(*adjacency.Batch, []int32) bool) {
		for batch, some := range l.ByBatch(factors) {
			for chunk := range slices.Chunk(some, inChunk) {
				if !yield(batch, chunk) {
					return
				}
			}
		}
	}
}

// ends has the ranks of the home of some factors, and of their other variable, or again of the home.
type ends struct{ homes, others [inChunk]int32 }

// find is the quick way, for factors over one or two variables that all take part. It returns false for any others.
func (e *ends) find(l *line, batch *adjacency.Batch, factors []int32) bool {
	if batch.Starts != nil || batch.Arity < 1 || batch.Arity > 2 {
		return false
	}
	items, degrees, arity, least := batch.Items, l.degrees, batch.Arity, uint16(1)
	homes, others := e.homes[:len(factors)], e.others[:len(factors)]
	for i, f := range factors {
		at := int(f-batch.First) * arity
		home, other := items[at], items[at+arity-1]
		ofHome, ofOther := degrees[home], degrees[other]
		// A swap by mask, since a branch would be mispredicted in half of an irregular graph.
		swap := (home ^ other) & ((int32(ofOther) - int32(ofHome)) >> 31)
		homes[i], others[i], least = home^swap, other^swap, min(least, ofHome, ofOther)
	}
	for i := 0; l.ranks != nil && i < len(homes); i++ {
		homes[i], others[i] = l.ranks[homes[i]], l.ranks[others[i]]
	}
	return least > 0
}

func (l *line) weigh(factors []int32) []bucket {
	buckets := make([]bucket, l.bucketOf(l.nowhere)+1)
	var freed []int32
	var ends ends
	for batch, some := range l.inChunks(factors) {
		if l.workOf != nil && ends.find(l, batch, some) {
			for i := 0; i < len(some); {
				first, index := i, ends.homes[i]>>(l.shift&31)
				for i++; i < len(some) && ends.homes[i]>>(l.shift&31) == index; {
					i++
				}
				buckets[index].guests += int32(i - first)
				buckets[index].work += float64(i-first) * l.workOf[batch.Arity]
			}
			continue
		}
		for _, f := range some {
			scope := batch.Of(f)
			home, free := l.homeOf(scope)
			b := &buckets[l.bucketOf(home)]
			if b.guests++; free < len(l.workOf) {
				b.work += l.workOf[free]
				continue
			}
			if free < len(scope) {
				freed = slices.DeleteFunc(append(freed[:0], scope...), func(v int32) bool { return l.degrees[v] == 0 })
				scope = freed
			}
			b.work += l.Work(scope)
		}
	}
	return buckets
}
