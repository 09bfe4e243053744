// Package partition cuts the factors of a graph into cells that share few variables.
//
// Each factor goes with its variable of least degree, so a hub is split among the
// cells of its neighbours and no other variable is drawn after it. The variables
// are put in a line, and the line is cut into runs of equal work. It takes a few
// passes over the edges, since a cut must cost less than the sweeps that it speeds up.
package partition

import (
	"iter"
	"math"
	"slices"

	"github.com/lent-inference/lent/internal/adjacency"
	"github.com/lent-inference/lent/internal/memory"
)

// Graph is what is cut.
type Graph struct {
	// Scopes has the variables of each factor.
	Scopes    adjacency.Lists
	Variables int
	// Work returns the nanoseconds that a factor over these variables takes in a sweep.
	Work func(scope []int32) float64
	// Parallel calls do for each tile, on any threads.
	Parallel func(tiles int, do func(tile int))
}

// Cells is a cut. Cells that are neighbours tend to have close numbers.
type Cells struct {
	// Factors has the factors of each cell, with neighbours close together.
	Factors adjacency.Lists
	// Owned has the variables that live in each cell, and Owners the cell of each
	// variable: that of the first factor to go with it or, if none does, with the next in line.
	Owned  adjacency.Lists
	Owners []int32
	// Copies has, for each cell, the variables of other cells that its factors touch.
	Copies adjacency.Lists
	// Work has the work of each cell.
	Work []float64
}

const (
	// A cell's sweep takes at least leastWork, to outweigh its messages. Past
	// severalCells it takes about usualWork, which keeps its variables in cache.
	leastWork, usualWork = 40e3, 200e3
	severalCells         = 8
	// A cut is good if it makes a copy for every goodCut edges or more, and poor below poorCut.
	goodCut, poorCut = 32, 10
	// A graph with only poor cuts gets fewestCells, of at most mostFactors each.
	fewestCells, mostFactors = 4, 2 << 20
	// Passes over the factors are shared out in up to mostTiles, and cells end on one of mostPieces.
	mostTiles, mostPieces = 16, 1 << 16
)

// Cut cuts g into cells of grain factors or, at 0, into as many as is fastest.
func Cut(g Graph, grain int) Cells {
	homes := findHomes(g)
	line := homes.lineUp(nil, grain)
	count := line.cellsWanted(grain)
	cells := line.cut(count)
	edges := len(g.Scopes.Items)
	shapeless := false
	if len(cells.Copies.Items) > edges/goodCut && grain != 1 {
		order := homes.grow(count)
		if shapeless = order == nil; !shapeless {
			grown := homes.lineUp(order, grain)
			// The graph's own order is kinder to the cache, so another must be clearly better.
			if other := grown.cut(count); len(other.Copies.Items) < len(cells.Copies.Items)*3/4 {
				line, cells = grown, other
			}
		}
	}
	fewest := even(max(fewestCells, g.Scopes.Len()/mostFactors))
	for grain == 0 && count > fewest && len(cells.Copies.Items) > edges/poorCut {
		// Copies fall at best in proportion to the cells, and in a graph without neighbourhoods hardly at all.
		count = max(fewest, even(min(count/2, count*(edges/poorCut)/len(cells.Copies.Items))))
		if shapeless {
			count = fewest
		}
		cells = line.cut(count)
	}
	return cells
}

func even(n int) int { return n + n%2 }

// inTiles calls do for runs that cover the items from 0 up to count.
func (g *Graph) inTiles(count int, do func(tile, first, end int)) {
	tiles := min(count, mostTiles)
	g.Parallel(tiles, func(tile int) { do(tile, tile*count/tiles, (tile+1)*count/tiles) })
}

// scopesOf yields the scopes of factors, a few at a time. Fetching them apart from their
// use lets the cache misses overlap, which is several times faster when the factors are scattered.
func (g *Graph) scopesOf(factors []int32) iter.Seq[*adjacency.Lists] {
	return func(yield func(*adjacency.Lists) bool) {
		const few = 128
		var firsts, ends, starts [few + 1]int32
		var room [4 * few]int32
		items := room[:0]
		for some := range slices.Chunk(factors, few) {
			for i, f := range some {
				firsts[i], ends[i] = g.Scopes.Starts[f], g.Scopes.Starts[f+1]
			}
			items = items[:0]
			for i := range some {
				for _, v := range g.Scopes.Items[firsts[i]:ends[i]] { //nolint:staticcheck // A call to copy two numbers would stall on each miss.
					items = append(items, v)
				}
				starts[i+1] = int32(len(items))
			}
			if !yield(&adjacency.Lists{Starts: starts[:len(some)+1], Items: items}) {
				return
			}
		}
	}
}

// homes says with which variable each factor goes. A factor without variables
// goes with one more, which follows the graph's own.
type homes struct {
	Graph
	of []int32
	// degrees counts the factors on each variable, and guests those that go with it.
	degrees, guests []int32
}

func findHomes(g Graph) *homes {
	of, degrees, guests := memory.Make[int32](g.Scopes.Len()), memory.Make[int32](g.Variables), memory.Make[int32](g.Variables+1)
	for _, v := range g.Scopes.Items {
		degrees[v]++
	}
	g.inTiles(len(of), func(_, first, end int) {
		for f := first; f < end; f++ {
			home, least := int32(g.Variables), int32(math.MaxInt32)
			for _, v := range g.Scopes.Of(int32(f)) {
				if degree := degrees[v]; degree < least {
					home, least = v, degree
				}
			}
			of[f] = home
		}
	})
	for _, home := range of {
		guests[home]++
	}
	return &homes{Graph: g, of: of, degrees: degrees, guests: guests}
}

// line is the variables in some order, and the factors in the order of their homes.
type line struct {
	*homes
	order, factors []int32
	// A cell is made of whole pieces of piece factors each, and work has that of each piece.
	piece int
	work  []float64
}

// lineUp takes a nil order for the graph's own.
func (h *homes) lineUp(order []int32, grain int) *line {
	if order == nil {
		order = memory.Make[int32](h.Variables)
		for v := range order {
			order[v] = int32(v)
		}
	}
	factors, next, place := memory.Make[int32](len(h.of)), memory.Make[int32](len(h.guests)), int32(0)
	for _, v := range order {
		next[v], place = place, place+h.guests[v]
	}
	next[h.Variables] = place
	for f, home := range h.of {
		factors[next[home]] = int32(f)
		next[home]++
	}

	l := &line{homes: h, order: order, factors: factors, piece: grain}
	if grain == 0 {
		l.piece = len(factors)/mostPieces + 1
	}
	l.work = make([]float64, (len(factors)+l.piece-1)/l.piece)
	h.inTiles(len(l.work), func(_, first, end int) {
		piece, left := first, l.piece
		for scopes := range h.scopesOf(factors[first*l.piece : min(end*l.piece, len(factors))]) {
			for i := range int32(scopes.Len()) {
				l.work[piece] += h.Work(scopes.Of(i))
				if left--; left == 0 {
					piece, left = piece+1, l.piece
				}
			}
		}
	})
	return l
}

func (l *line) total() (work float64) {
	for _, piece := range l.work {
		work += piece
	}
	return work
}

func (l *line) cellsWanted(grain int) int {
	if grain > 0 {
		return len(l.work)
	}
	work := l.total()
	count := int(min(work/leastWork, max(severalCells, work/usualWork), float64(len(l.work)/severalCells+1)))
	return max(1, count-count%2)
}

func (l *line) cut(count int) Cells {
	cells := Cells{Factors: adjacency.Lists{Starts: []int32{0}, Items: l.factors}, Owners: memory.Make[int32](l.Variables)}
	total, done, work := l.total(), 0.0, 0.0
	for piece, more := range l.work {
		done, work = done+more, work+more
		closed := len(cells.Work) + 1
		if count == len(l.work) || piece == len(l.work)-1 || closed < count && done >= total*float64(closed)/float64(count) {
			cells.Factors.Starts = append(cells.Factors.Starts, int32(min((piece+1)*l.piece, len(l.factors))))
			cells.Work, work = append(cells.Work, work), 0
		}
	}

	cells.Owned = adjacency.Lists{Starts: slices.Repeat([]int32{int32(l.Variables)}, len(cells.Work)+1), Items: l.order}
	cells.Owned.Starts[0] = 0
	cell, place := 0, int32(0)
	for rank, v := range l.order {
		for cell+1 < len(cells.Work) && place >= cells.Factors.Starts[cell+1] {
			cell++
			cells.Owned.Starts[cell] = int32(rank)
		}
		cells.Owners[v], place = int32(cell), place+l.guests[v]
	}
	l.findCopies(&cells)
	return cells
}

func (l *line) findCopies(cells *Cells) {
	var found [mostTiles][]int32
	starts := make([]int32, len(cells.Work)+1)
	l.inTiles(len(cells.Work), func(tile, first, end int) {
		var copies []int32
		seen := make([]uint64, l.Variables/64+1)
		for cell := int32(first); cell < int32(end); cell++ {
			before := len(copies)
			for scopes := range l.scopesOf(cells.Factors.Of(cell)) {
				for _, v := range scopes.Items {
					if bit := uint64(1) << (v & 63); cells.Owners[v] != cell && seen[v>>6]&bit == 0 {
						seen[v>>6], copies = seen[v>>6]|bit, append(copies, v)
					}
				}
			}
			for _, v := range copies[before:] {
				seen[v>>6] = 0
			}
			starts[cell+1] = int32(len(copies) - before)
		}
		found[tile] = copies
	})
	for cell := range cells.Work {
		starts[cell+1] += starts[cell]
	}
	cells.Copies = adjacency.Lists{Starts: starts, Items: slices.Concat(found[:]...)}
}
