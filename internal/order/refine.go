package order

import "github.com/lent-inference/lent/internal/memory"

// refiner shrinks a vertex separator in the manner of Fiduccia and Mattheyses. A
// pass moves vertices of the cut to one side, which pulls their neighbours on the
// other side into the cut, and goes on through worse cuts for a while.
type refiner struct {
	// heaviest is the most that a side may weigh.
	heaviest int32
	// gains has, for a vertex of the cut, by how much its move would lighten the cut.
	gains []int32
	cut   []int32
	moves []sideChange
	// heap has a gain and an index into offered, so the latest of equal offers wins. Gains only rise
	// within a pass, so an offer that is out of date comes up after its vertex has moved.
	heap    []int64
	offered []int32
}

type sideChange struct {
	vertex int32
	from   uint8
}

func (r *refiner) prepare(vertices int, heaviest int32) {
	r.gains, r.heaviest = memory.Resize(r.gains, vertices), heaviest
}

// better prefers a balanced cut, then a light one, then an even one.
func (r *refiner) better(load, than [3]int32) bool {
	larger, otherLarger := max(load[0], load[1]), max(than[0], than[1])
	if load[inCut] == than[inCut] || max(larger, otherLarger) > r.heaviest {
		return larger < otherLarger
	}
	return load[inCut] < than[inCut]
}

func (r *refiner) refine(l *level) {
	r.cut = r.cut[:0]
	for v, side := range l.sides {
		if side == inCut {
			r.cut = append(r.cut, int32(v))
		}
	}
	to := uint8(0)
	if l.load[1] < l.load[0] {
		to = 1
	}
	const mostPasses = 20
	for pass, idle := 0, 0; pass < mostPasses && idle < 2; pass, to = pass+1, 1-to {
		before := l.load[inCut]
		r.pass(l, to)
		if idle++; l.load[inCut] < before {
			idle = 0
		}
	}
}

func (r *refiner) pass(l *level, to uint8) {
	r.heap, r.offered, r.moves = r.heap[:0], r.offered[:0], r.moves[:0]
	for _, v := range r.cut {
		r.gains[v] = l.weights[v]
		for _, a := range l.of(v) {
			if l.sides[a.to] == 1-to {
				r.gains[v] -= l.weights[a.to]
			}
		}
		r.offer(v)
	}
	best, kept, patience := l.load, 0, min(3*len(r.cut), 400)
	for worse := 0; len(r.heap) > 0 && worse < patience; {
		v := r.take()
		if l.sides[v] != inCut {
			continue
		}
		if l.load[to]+l.weights[v] > r.heaviest {
			break
		}
		r.moves = append(r.moves, sideChange{v, inCut})
		l.move(v, to)
		for _, a := range l.of(v) {
			if l.sides[a.to] == 1-to {
				r.pull(l, a.to, 1-to)
			}
		}
		if worse++; r.better(l.load, best) {
			best, kept, worse = l.load, len(r.moves), 0
		}
	}
	for i := len(r.moves) - 1; i >= kept; i-- {
		l.move(r.moves[i].vertex, r.moves[i].from)
	}
	for _, change := range r.moves[:kept] {
		if change.from != inCut {
			r.cut = append(r.cut, change.vertex)
		}
	}
	cut := r.cut[:0]
	for _, v := range r.cut {
		if l.sides[v] == inCut {
			cut = append(cut, v)
		}
	}
	r.cut = cut
}

// pull takes v from a side into the cut, which makes its neighbours there cheaper to move.
func (r *refiner) pull(l *level, v int32, from uint8) {
	r.moves = append(r.moves, sideChange{v, from})
	l.move(v, inCut)
	gain := l.weights[v]
	for _, a := range l.of(v) {
		switch l.sides[a.to] {
		case from:
			gain -= l.weights[a.to]
		case inCut:
			r.gains[a.to] += l.weights[v]
			r.offer(a.to)
		}
	}
	r.gains[v] = gain
	r.offer(v)
}

func (r *refiner) offer(v int32) {
	key := int64(r.gains[v])<<32 | int64(len(r.offered))
	r.offered, r.heap = append(r.offered, v), append(r.heap, key)
	at := len(r.heap) - 1
	for ; at > 0 && r.heap[(at-1)/2] < key; at = (at - 1) / 2 {
		r.heap[at] = r.heap[(at-1)/2]
	}
	r.heap[at] = key
}

func (r *refiner) take() int32 {
	heap := r.heap
	top, last := heap[0], len(heap)-1
	key, at := heap[last], 0
	for child := 1; child < last; child = 2*at + 1 {
		if heap[child+1] > heap[child] {
			child++
		}
		if heap[child] <= key {
			break
		}
		heap[at], at = heap[child], child
	}
	heap[at], r.heap = key, heap[:last]
	return r.offered[uint32(top)]
}
