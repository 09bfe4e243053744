package order

import (
	"math/rand/v2"

	"github.com/lent-inference/lent/internal/memory"
)

const (
	// inCut is the side of a vertex in the separator. The other sides are 0 and 1.
	inCut = 2
	// coarsestVertices is the size at which coarsening stops, and firstCuts how many cuts are then tried.
	coarsestVertices = 80
	firstCuts        = 5
	// heaviestSide is the largest share of the weight that one side may have.
	heaviestSide = 0.62
)

type arc struct{ to, weight int32 }

// level is a graph at one degree of coarseness, with a cut.
type level struct {
	starts, weights []int32
	arcs            []arc
	// coarse has the vertex of the next level that each vertex is part of.
	coarse []int32
	sides  []uint8
	load   [3]int32
}

func (l *level) of(v int32) []arc { return l.arcs[l.starts[v]:l.starts[v+1]] }

// separator finds vertex separators. It keeps its memory from one graph to the next.
type separator struct {
	levels []*level
	refiner
	mates, slots, queue []int32
	best                []uint8
}

// level returns the level at a depth, with room for a graph and no arcs yet.
func (s *separator) level(depth, vertices, arcs int) *level {
	if depth == len(s.levels) {
		s.levels = append(s.levels, &level{})
	}
	l := s.levels[depth]
	l.starts, l.weights, l.coarse = memory.Resize(l.starts, vertices+1), memory.Resize(l.weights, vertices), memory.Resize(l.coarse, vertices)
	l.arcs, l.sides = memory.Resize(l.arcs, arcs)[:0], memory.Resize(l.sides, vertices)
	return l
}

// separate returns the side of each vertex of the finest level.
func (s *separator) separate(random *rand.Rand) []uint8 {
	finest, total := s.levels[0], int32(0)
	for _, weight := range finest.weights {
		total += weight
	}
	depth := 0
	for len(s.levels[depth].weights) > coarsestVertices && s.coarsen(depth, 2+2*(total/coarsestVertices), random) {
		depth++
	}
	s.prepare(len(finest.weights), int32(heaviestSide*float64(total))+1)
	s.cutCoarsest(s.levels[depth], total, random)
	for ; depth > 0; depth-- {
		fine, coarse := s.levels[depth-1], s.levels[depth]
		for v, c := range fine.coarse {
			fine.sides[v] = coarse.sides[c]
		}
		fine.load = coarse.load
		s.refine(fine)
	}
	return finest.sides
}

// coarsen joins pairs of vertices along heavy arcs. It tells whether that shrank the graph by much.
func (s *separator) coarsen(depth int, heaviest int32, random *rand.Rand) bool {
	fine := s.levels[depth]
	count := s.match(fine, heaviest, random)
	if 10*count > 9*len(fine.weights) {
		return false
	}
	coarse := s.level(depth+1, count, len(fine.arcs))
	// slots has the index of the latest arc to each coarse vertex.
	s.slots = nones(s.slots, count)
	arcs, slots := coarse.arcs, s.slots
	for v, mate := range s.mates {
		if mate < int32(v) {
			continue
		}
		c, start, weight := fine.coarse[v], int32(len(arcs)), int32(0)
		for member := int32(v); ; member = mate {
			weight += fine.weights[member]
			for _, a := range fine.of(member) {
				if to := fine.coarse[a.to]; slots[to] >= start {
					arcs[slots[to]].weight += a.weight
				} else if to != c {
					slots[to], arcs = int32(len(arcs)), append(arcs, arc{to: to, weight: a.weight})
				}
			}
			if member == mate {
				break
			}
		}
		coarse.starts[c+1], coarse.weights[c] = int32(len(arcs)), weight
	}
	coarse.arcs = arcs
	return true
}

// match gives each vertex a mate, or itself, and numbers the pairs.
func (s *separator) match(fine *level, heaviest int32, random *rand.Rand) (pairs int) {
	n := len(fine.weights)
	s.mates, s.queue = nones(s.mates, n), memory.Resize(s.queue, n)
	mates, visits := s.mates, s.queue
	// Shuffling within a window is random enough, and stays in cache.
	const window = 1024
	for i := range visits {
		j := i - int(uint64(random.Uint32())*uint64(min(i+1, window))>>32)
		visits[i] = visits[j]
		visits[j] = int32(i)
	}
	// lonely waits for another vertex that has no free neighbour and the same first one, as the leaves of a hub do.
	s.slots = nones(s.slots, n+1)
	for _, v := range visits {
		if mates[v] != none {
			continue
		}
		mate, strongest, room, arcs := v, float32(0), heaviest-fine.weights[v], fine.of(v)
		for _, a := range arcs {
			if weight := fine.weights[a.to]; mates[a.to] == none && weight <= room {
				if strength := float32(a.weight) * float32(a.weight) / float32(weight); strength > strongest {
					mate, strongest = a.to, strength
				}
			}
		}
		if mate == v && len(arcs) <= 2 {
			lonely := &s.slots[n]
			if len(arcs) > 0 {
				lonely = &s.slots[arcs[0].to]
			}
			if *lonely != none && fine.weights[*lonely] <= room {
				mate, *lonely = *lonely, none
			} else {
				*lonely = v
			}
		}
		mates[v], mates[mate] = mate, v
	}
	for v, mate := range mates {
		if mate >= int32(v) {
			fine.coarse[v], fine.coarse[mate] = int32(pairs), int32(pairs)
			pairs++
		}
	}
	return pairs
}

// cutCoarsest grows a side from each of a few random vertices, and keeps the best cut that they refine to.
func (s *separator) cutCoarsest(l *level, total int32, random *rand.Rand) {
	var bestLoad [3]int32
	for try := range firstCuts {
		s.grow(l, total, random.Int32N(int32(len(l.weights))))
		s.refine(l)
		if try == 0 || s.better(l.load, bestLoad) {
			s.best, bestLoad = append(s.best[:0], l.sides...), l.load
		}
	}
	copy(l.sides, s.best)
	l.load = bestLoad
}

// grow searches breadth first until side 0 outweighs side 1. The frontier is the cut.
func (s *separator) grow(l *level, total, seed int32) {
	for v := range l.sides {
		l.sides[v] = 1
	}
	l.load = [3]int32{1: total}
	queue := s.queue[:0]
	for head := 0; l.load[0] < l.load[1]; head++ {
		if head == len(queue) {
			if 3*l.load[0] > total {
				return
			}
			for l.sides[seed] != 1 {
				seed = (seed + 1) % int32(len(l.sides))
			}
			queue = append(queue, seed)
		}
		l.move(queue[head], 0)
		for _, a := range l.of(queue[head]) {
			if l.sides[a.to] == 1 {
				l.move(a.to, inCut)
				queue = append(queue, a.to)
			}
		}
	}
}

func (l *level) move(v int32, side uint8) {
	l.load[l.sides[v]] -= l.weights[v]
	l.load[side] += l.weights[v]
	l.sides[v] = side
}
