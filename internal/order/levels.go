package order

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/lent-inference/lent/internal/adjacency"
	"github.com/lent-inference/lent/internal/memory"
)

const (
	// landmarks counts the vertices from which distances are measured.
	landmarks = 4
	// leafFreedoms is the size of a region that is left whole, as one dense front.
	leafFreedoms = 14
	// deepestCut ends a dissection whose cuts are so uneven that it would take quadratic time.
	deepestCut = 96
	// sharedRegion is the fewest vertices that are worth a thread of their own.
	sharedRegion = 4096
)

// levelDissection is nested dissection along level sets. Neighbours differ by at
// most 1 in their distance from a landmark, so the vertices at one distance
// separate any region. A few searches thus serve many cuts, and a cut takes only a
// count and a partition. It is many times as fast as Dissection, and on a lattice
// it is better too, since its cuts are diagonal.
type levelDissection struct {
	g        *adjacency.Graph
	parallel func(tiles int, do func(int))
	// distances has, once a vertex is placed, the complement of its position first.
	// A region borders only on placed vertices, so threads never write what another reads.
	distances [][landmarks]int32
	// order has the vertices of each region in the region's run of positions. spare is scratch, cut up likewise.
	order, spare []int32
	leaf         int32
	// widest is the largest front that is worth going on for.
	widest int
	failed atomic.Bool
}

// region is a run of positions whose vertices are still to be ordered.
type region struct {
	first, end int32
	// low and high bound the distances in the region.
	low, high [landmarks]int32
	// fields counts the landmarks in use.
	fields int
	// above has the sizes of the last two cuts since distances were measured, the newer first, or zeros.
	above [2]int32
	depth int
}

// dissectByLevels returns the tree whose nodes are the cuts and the leaves, or nil if a front would have over widest vertices.
func dissectByLevels(g *adjacency.Graph, widest int, parallel func(tiles int, do func(int))) *CliqueTree {
	n := g.Len()
	d := &levelDissection{
		g: g, parallel: parallel, widest: widest, leaf: int32(max(2, leafFreedoms/meanSize(g))),
		distances: memory.Make[[landmarks]int32](n), order: memory.Make[int32](n), spare: memory.Make[int32](n),
	}
	for v := range d.order {
		d.order[v] = int32(v)
	}
	whole, worker := region{end: int32(n)}, &levelWorker{levelDissection: d}
	if whole.end > d.leaf {
		d.measure(&whole)
	}
	worker.dissect(whole)
	if d.failed.Load() {
		return nil
	}
	return joinForests(d.order, d.spare, append(worker.done, worker.forest))
}

// measure chooses landmarks in a region and finds the distances from them.
func (d *levelDissection) measure(r *region) {
	vertices := d.order[r.first:r.end]
	for _, v := range vertices {
		d.distances[v] = [landmarks]int32{unreached, unreached, unreached, unreached}
	}
	r.low, r.high, r.above = [landmarks]int32{}, [landmarks]int32{}, [2]int32{}
	wanted := landmarks
	for r.fields = 0; r.fields < wanted; r.fields++ {
		landmark := d.nextLandmark(vertices, r.high[:r.fields])
		r.high[r.fields] = d.search(vertices, d.spare[r.first:r.end], landmark, r.fields)
		if r.fields == 0 && r.depth == 0 && d.isSheet(landmark, int(r.high[0])) {
			wanted = 2
		}
	}
}

// isSheet tells whether the graph is flat and has corners, from its first landmark
// and the greatest distance from that. Two directions then make all its cuts.
func (d *levelDissection) isSheet(landmark int32, diameter int) bool {
	n := d.g.Len()
	return diameter*diameter > 3*n && 3*len(d.g.Of(landmark))*n < 2*len(d.g.Items)
}

const unreached = math.MaxInt32

// nextLandmark prefers a vertex with few neighbours, as in a corner, that is far
// from both ends of every earlier search: its level sets then cross theirs.
func (d *levelDissection) nextLandmark(vertices, farthest []int32) (landmark int32) {
	bestRoom, bestCrowd := int64(-1), int64(1)
	for _, v := range vertices {
		room := int32(unreached)
		for field, end := range farthest {
			room = min(room, d.distances[v][field], end-d.distances[v][field])
		}
		degree := int64(min(d.g.Starts[v+1]-d.g.Starts[v], 1<<15))
		if crowd := max(degree*degree, 1); int64(room)*bestCrowd > bestRoom*crowd {
			landmark, bestRoom, bestCrowd = v, int64(room), crowd
		}
	}
	return landmark
}

// search goes breadth first and returns the greatest distance. It leaves an empty level between components.
func (d *levelDissection) search(vertices, queue []int32, source int32, field int) (farthest int32) {
	distances, starts, items := d.distances, d.g.Starts, d.g.Items
	field &= landmarks - 1
	for head, tail, unseen := 0, 0, 0; ; farthest += 2 {
		distances[source][field], queue[tail] = farthest, source
		for tail++; head < tail; head++ {
			v := queue[head]
			farthest = distances[v][field]
			for _, u := range items[starts[v]:starts[v+1]] {
				if distances[u][field] == unreached {
					distances[u][field], queue[tail] = farthest+1, u
					tail++
				}
			}
		}
		if tail == len(vertices) {
			return farthest
		}
		for distances[vertices[unseen]][field] != unreached {
			unseen++
		}
		source = vertices[unseen]
	}
}

// levelWorker is one thread's share of a dissection.
type levelWorker struct {
	*levelDissection
	// done has the forests that come before the one in hand.
	done []forest
	forest
	counts [][landmarks]int32
	// borders is a stack with, for each region that is ordered, the later positions that it touches.
	borders, merged []int32
}

// dissect orders a region, adds its nodes to the forest and pushes its border.
func (w *levelWorker) dissect(r region) {
	if w.failed.Load() {
		return
	}
	base, cut := len(w.borders), r.first
	middle := base
	if r.end-r.first > w.leaf {
		below, above := w.split(r)
		cut = above.end
		if int(r.end-cut) > w.widest || r.depth > deepestCut {
			w.failed.Store(true)
			return
		}
		w.place(cut, r.end)
		middle = w.dissectBoth(below, above)
	} else {
		w.place(cut, r.end)
	}

	own := len(w.borders)
	for _, v := range w.order[cut:r.end] {
		for _, u := range w.g.Of(v) {
			if position := ^w.distances[u][0]; position >= r.end {
				w.borders = append(w.borders, position)
			}
		}
	}
	slices.Sort(w.borders[own:])
	touched := slices.Compact(w.borders[own:])
	if own > base {
		w.merged = appendUnion(w.merged[:0], from(w.borders[base:middle], r.end), from(w.borders[middle:own], r.end))
		children := len(w.merged)
		w.merged = appendUnion(w.merged, w.merged[:children], touched)
		touched = w.merged[children:]
	}
	w.borders = append(w.borders[:base], touched...)
	if int(r.end-cut)+len(touched) > w.widest {
		w.failed.Store(true)
	} else if cut < r.end {
		w.add(cut, r.end, w.borders[base:])
	}
}

// dissectBoth returns where the second border starts on the stack.
func (w *levelWorker) dissectBoth(below, above region) (middle int) {
	if min(below.end-below.first, above.end-above.first) < max(sharedRegion, int32(len(w.order)/64)) {
		w.dissect(below)
		middle = len(w.borders)
		w.dissect(above)
		return middle
	}
	halves := [2]region{below, above}
	workers := [2]*levelWorker{{levelDissection: w.levelDissection}, {levelDissection: w.levelDissection}}
	w.parallel(2, func(half int) { workers[half].dissect(halves[half]) })
	w.done, w.forest = append(w.done, w.forest), forest{}
	for _, worker := range workers {
		middle = len(w.borders)
		w.done, w.borders = append(append(w.done, worker.done...), worker.forest), append(w.borders, worker.borders...)
	}
	return middle
}

func (d *levelDissection) place(first, end int32) {
	for position := first; position < end; position++ {
		d.distances[d.order[position]] = [landmarks]int32{^position, none, none, none}
	}
}

// split moves the two sides of the best cut to the front of a region, and the cut to its end.
func (w *levelWorker) split(r region) (below, above region) {
	count := r.end - r.first
	if int(r.span()) > 4*int(count) {
		w.measure(&r)
	}
	field, level, size := w.bestLevel(&r)
	// Cuts shrink on the way down, unless the level sets here all run the same way.
	if r.above[1] > 0 && 4*size > 3*r.above[1] && count > 16*w.leaf && 4*int(size)*int(size) > int(count) {
		w.measure(&r)
		field, level, size = w.bestLevel(&r)
	}

	vertices, spare := w.order[r.first:r.end], w.spare[r.first:r.end]
	low, high, cut := 0, 0, len(spare)
	for _, v := range vertices {
		switch distance := w.distances[v][field]; {
		case distance > level:
			spare[high] = v
			high++
		case distance < level || !w.reaches(v, field, level+1):
			vertices[low] = v
			low++
		default:
			cut--
			spare[cut] = v
		}
	}
	if low == len(vertices) {
		// One level holds the whole region, so it is its own cut.
		return region{first: r.first, end: r.first}, region{first: r.first, end: r.first}
	}
	copy(vertices[low:], spare[:high])
	copy(vertices[cut:], spare[cut:])
	r.above, r.depth = [2]int32{max(size, 1), r.above[0]}, r.depth+1
	below, above = r, r
	below.end, below.high[field] = r.first+int32(low), level
	above.first, above.end, above.low[field] = below.end, r.first+int32(cut), level+1
	return below, above
}

func (r *region) span() (widest int32) {
	for field, low := range r.low {
		widest = max(widest, r.high[field]-low+1)
	}
	return widest
}

// reaches tells whether v has a neighbour at a level. If not, the cut before that level does without it.
func (d *levelDissection) reaches(v int32, field int, level int32) bool {
	for _, u := range d.g.Of(v) {
		if d.distances[u][field] == level {
			return true
		}
	}
	return false
}

// bestLevel returns the level set that is smallest for the balance that it gives, and tightens the region's bounds.
func (w *levelWorker) bestLevel(r *region) (field int, level, size int32) {
	w.counts = memory.Resize(w.counts, int(r.span()))
	counts, low, fields, distances := w.counts, r.low, r.fields, w.distances
	clear(counts)
	for _, v := range w.order[r.first:r.end] {
		distance := &distances[v]
		counts[distance[0]-low[0]][0]++
		counts[distance[1]-low[1]][1]++
		if fields > 2 {
			counts[distance[2]-low[2]][2]++
			counts[distance[3]-low[3]][3]++
		}
	}
	total := r.end - r.first
	bestCost, bestGain := 1.0, 0.0
	for f := range fields {
		at, before := int32(0), int32(0)
		for counts[at][f] == 0 {
			at++
		}
		r.low[f] += at
		if f == 0 {
			level, size = r.low[0], counts[at][0]
		}
		for ; before+counts[at][f] < total; at++ {
			here := counts[at][f]
			cost, gain := float64(here)+0.5, float64(before)*float64(total-before-here)
			if cost*bestGain < bestCost*gain {
				field, level, size, bestCost, bestGain = f, low[f]+at, here, cost, gain
			}
			before += here
		}
		r.high[f] = low[f] + at
	}
	return field, level, size
}

// from returns the part of an ascending list that is at least first.
func from(list []int32, first int32) []int32 {
	at, _ := slices.BinarySearch(list, first)
	return list[at:]
}

// forest is a run of the nodes of a clique tree.
type forest struct {
	pivots, lengths, items []int32
}

func (f *forest) add(first, end int32, separator []int32) {
	for position := first; position < end; position++ {
		f.items = append(f.items, position)
	}
	f.items = append(f.items, separator...)
	f.pivots, f.lengths = append(f.pivots, end-first), append(f.lengths, end-first+int32(len(separator)))
}

// joinForests makes one tree of runs of nodes. Children come before parents, but a subtree need not be a run.
func joinForests(order, spare []int32, forests []forest) *CliqueTree {
	nodes, items := 0, 0
	for _, f := range forests {
		nodes, items = nodes+len(f.pivots), items+len(f.items)
	}
	if items > math.MaxInt32 {
		return nil
	}
	tree := &CliqueTree{Order: order, Pivots: make([]int32, 0, nodes), Parent: make([]int32, nodes)}
	tree.Cliques = adjacency.Lists{Starts: make([]int32, 1, nodes+1), Items: memory.Make[int32](items)[:0]}
	for _, f := range forests {
		tree.Pivots, tree.Cliques.Items = append(tree.Pivots, f.pivots...), append(tree.Cliques.Items, f.items...)
		for _, length := range f.lengths {
			tree.Cliques.Starts = append(tree.Cliques.Starts, tree.Cliques.Starts[len(tree.Cliques.Starts)-1]+length)
		}
	}
	// Parents come later, so they have marked their pivots by the time that a child looks.
	nodeAt := spare
	for node := int32(nodes) - 1; node >= 0; node-- {
		for _, p := range tree.Cliques.Of(node)[:tree.Pivots[node]] {
			nodeAt[p] = node
		}
		tree.Parent[node] = none
		if separator := tree.Separator(node); len(separator) > 0 {
			tree.Parent[node] = nodeAt[separator[0]]
		}
	}
	return tree
}
