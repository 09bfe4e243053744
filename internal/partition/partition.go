// Package partition cuts the factors of a graph into cells that share few variables.
//
// Each factor goes with its variable of least degree, so a hub is split among the
// cells of its neighbours and no other variable is drawn after it. The variables
// are put in a line, and the line is cut into runs of equal work. It takes a few
// passes over the edges, since a cut must cost less than the sweeps that it speeds up.
package partition

import (
	"math"

	"github.com/lent-inference/lent/internal/adjacency"
)

// Graph is what is cut.
type Graph struct {
	// Scopes has the variables of each factor.
	Scopes    adjacency.Lists
	Variables int
	// Work returns the nanoseconds that a factor over these variables takes in a sweep.
	Work func(scope []int32) float64
}

// Cells is a cut. Cells that are neighbours tend to have close numbers.
type Cells struct {
	// Factors has the factors of each cell, with neighbours close together.
	Factors adjacency.Lists
	// Variables has the variables that each cell's factors touch.
	Variables adjacency.Lists
	// Owners has, for each variable, the cell of its first factor.
	Owners []int32
	// Work has the work of each cell.
	Work []float64
}

// Copies counts the variables of cells beyond their owners.
func (c *Cells) Copies() int { return len(c.Variables.Items) - len(c.Owners) }

const (
	// A cell's sweep takes at least leastWork, to outweigh its messages. Past
	// severalCells it takes about usualWork, which keeps its variables in cache.
	leastWork, usualWork = 40e3, 250e3
	severalCells         = 8
	// A cut is good if it makes a copy for every goodCut edges or more, and poor below poorCut.
	goodCut, poorCut = 32, 10
	// A graph with only poor cuts gets fewestCells, of at most mostFactors each.
	fewestCells, mostFactors = 4, 2 << 20
)

// Cut cuts g into cells of grain factors or, at 0, into as many as is fastest.
// Every variable must be in a factor.
func Cut(g Graph, grain int) Cells {
	homes := findHomes(g)
	count := homes.cellsWanted(grain)
	line := homes.lineUp(nil)
	cells := line.cut(count, grain)
	edges := len(g.Scopes.Items)
	if cells.Copies() > edges/goodCut && grain != 1 {
		grown := homes.lineUp(homes.grow(count))
		if other := grown.cut(count, grain); other.Copies() < cells.Copies() {
			line, cells = grown, other
		}
	}
	fewest := even(max(fewestCells, g.Scopes.Len()/mostFactors))
	for grain == 0 && count > fewest && cells.Copies() > edges/poorCut {
		// Copies fall at best in proportion to the cells.
		count = max(fewest, even(int(float64(count)*min(0.5, float64(edges/poorCut)/float64(cells.Copies())))))
		if cells.Copies() > edges/2 {
			count = fewest
		}
		cells = line.cut(count, grain)
	}
	return cells
}

func even(n int) int { return n + n%2 }

// homes says with which variable each factor goes. A factor without variables
// goes with one more, which follows the graph's own.
type homes struct {
	Graph
	of      []int32
	tallies []tally
	work    float64
}

// tally is what is known of a variable.
type tally struct {
	degree, firstFactor int32
	// factors and work are those that go with the variable.
	factors int32
	work    float32
}

func findHomes(g Graph) *homes {
	h := &homes{Graph: g, of: make([]int32, g.Scopes.Len()), tallies: make([]tally, g.Variables+1)}
	tallies := h.tallies
	for _, v := range g.Scopes.Items {
		tallies[v].degree++
	}
	for f := int32(len(h.of)) - 1; f >= 0; f-- {
		scope := g.Scopes.Of(f)
		home, least := int32(g.Variables), int32(math.MaxInt32)
		for _, v := range scope {
			t := &tallies[v]
			t.firstFactor = f
			if t.degree < least {
				home, least = v, t.degree
			}
		}
		h.of[f] = home
		tallies[home].factors++
		tallies[home].work += float32(g.Work(scope))
	}
	for i := range tallies {
		h.work += float64(tallies[i].work)
	}
	return h
}

func (h *homes) cellsWanted(grain int) int {
	if grain > 0 {
		return (len(h.of) + grain - 1) / grain
	}
	count := int(min(h.work/leastWork, max(severalCells, h.work/usualWork), 1<<16, float64(len(h.of))))
	return max(1, count-count%2)
}

// line is the factors in the order of their homes.
type line struct {
	*homes
	// order is nil for the graph's own order of variables.
	order, factors []int32
}

func (l *line) variable(rank int) int32 {
	if rank < len(l.order) {
		return l.order[rank]
	}
	return int32(rank)
}

func (h *homes) lineUp(order []int32) *line {
	l := &line{homes: h, order: order, factors: make([]int32, len(h.of))}
	next := make([]int32, len(h.tallies))
	place := int32(0)
	for rank := range next {
		v := l.variable(rank)
		next[v] = place
		place += h.tallies[v].factors
	}
	for f, home := range h.of {
		l.factors[next[home]] = int32(f)
		next[home]++
	}
	return l
}

func (l *line) cut(count, grain int) Cells {
	cells := Cells{Factors: adjacency.Lists{Items: l.factors}, Owners: make([]int32, l.Variables)}
	cells.Factors.Starts, cells.Work = l.runs(count, grain)
	members := make([]int32, 0, l.Variables+l.Variables/8)
	starts := make([]int32, 1, len(cells.Work)+1)
	// lastIn has 1 + the last cell that touched each variable.
	lastIn := make([]int32, l.Variables)
	for cell := range int32(len(cells.Work)) {
		for _, f := range cells.Factors.Of(cell) {
			for _, v := range l.Scopes.Of(f) {
				if lastIn[v] != cell+1 {
					lastIn[v], members = cell+1, append(members, v)
				}
				if l.tallies[v].firstFactor == f {
					cells.Owners[v] = cell
				}
			}
		}
		starts = append(starts, int32(len(members)))
	}
	cells.Variables = adjacency.Lists{Starts: starts, Items: members}
	return cells
}

// runs returns where each cell starts in the line, and its work. A run may end among the factors of one home.
func (l *line) runs(count, grain int) (starts []int32, work []float64) {
	starts, work = []int32{0}, []float64{0}
	place, done := int32(0), 0.0
	for rank := range l.tallies {
		t := &l.tallies[l.variable(rank)]
		each := float64(t.work) / float64(t.factors)
		for left := t.factors; left > 0; {
			cell := len(work) - 1
			room := float64(grain) - float64(place-starts[cell])
			if grain == 0 {
				room = math.Ceil((l.work*float64(cell+1)/float64(count) - done) / each)
			}
			if cell == count-1 {
				room = float64(left)
			}
			if room <= 0 && place > starts[cell] {
				starts, work = append(starts, place), append(work, 0)
				continue
			}
			taken := int32(min(max(room, 1), float64(left)))
			place, left = place+taken, left-taken
			done += each * float64(taken)
			work[cell] += each * float64(taken)
		}
	}
	return append(starts, place), work
}
