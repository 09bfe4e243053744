// Package ceiling finds states that no best assignment of some tables can have.
//
// It moves log weight between the tables and their variables, which changes the value of no assignment, so that
// the sum of their peaks falls. That sum is a ceiling on every value. The moves are Kolmogorov's sequential
// reweighted message passing, and each pass also reads off an assignment. A state whose own ceiling is below the
// value of that assignment is ruled out. Where the linear relaxation is tight, as in most labellings of
// images, one state of each variable is left after a few passes.
package ceiling

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/internal/adjacency"
)

// Tables is log weights over ascending scopes, the last variable changing fastest.
type Tables struct {
	Scopes adjacency.Lists
	Sizes  []int32
	// Logs has the tables, each from its item of Starts on.
	Logs   []float64
	Starts []int
}

var impossible = math.Inf(-1)

// Survivors returns, for each variable, states that between them have a best assignment, or nil if it found
// no assignment. It takes at most so many passes, fewer if they stop paying, and overwrites the logs.
func (t Tables) Survivors(passes int) [][]int32 {
	// Passes go on while every few close a share of the gap.
	const passesToLook, leastClosed = 6, 0.15
	a := newAscent(t)
	lastGap := math.Inf(1)
	for pass := 0; pass < passes && !a.closed(); pass++ {
		if a.sweep(pass); a.ceiling == impossible {
			return nil
		}
		if gap := a.ceiling - a.value; pass%passesToLook == 1 {
			if pass > 1 && !(gap < (1-leastClosed)*lastGap) {
				break
			}
			lastGap = gap
		}
	}
	if a.value == impossible {
		return nil
	}
	survivors := make([][]int32, len(t.Sizes))
	for v := range survivors {
		for state, log := range a.own(int32(v)) {
			if int32(state) == a.best[v] || log > impossible && !a.closed() {
				survivors[v] = append(survivors[v], int32(state))
			}
		}
	}
	return survivors
}

type ascent struct {
	Tables
	// edges has those of each variable, from its item of firstEdge on, and logs its own log weights, from firstLog on.
	edges               []edge
	logs                []float64
	firstEdge, firstLog []int
	// rounding bounds what the moves may have changed in any value.
	ceiling, rounding float64
	// best is the best assignment so far, and value its value.
	best  []int32
	value float64

	// trial is the assignment that is being read off, and entry has where in each table its states so far lead.
	trial []int32
	entry []int
	peaks []float64
}

// edge is a variable's place in a table. The table is runs of so many entries, which have the variable's states in turn.
type edge struct {
	table       int32
	run         int32
	first, last bool
}

func newAscent(t Tables) *ascent {
	n := len(t.Sizes)
	a := &ascent{
		Tables: t, firstEdge: make([]int, n+1), firstLog: make([]int, n+1), ceiling: math.Inf(1), value: impossible,
		trial: make([]int32, n), entry: make([]int, t.Scopes.Len()), peaks: make([]float64, slices.Max(t.Sizes)),
	}
	holders := t.Scopes.Transpose(n)
	for v := range int32(n) {
		for _, table := range holders.Of(v) {
			scope := t.Scopes.Of(table)
			e := edge{table: table, run: 1, first: scope[0] == v, last: scope[len(scope)-1] == v}
			for _, later := range scope[slices.Index(scope, v)+1:] {
				e.run *= t.Sizes[later]
			}
			a.edges = append(a.edges, e)
		}
		a.firstEdge[v+1], a.firstLog[v+1] = len(a.edges), a.firstLog[v]+int(t.Sizes[v])
	}
	a.logs = make([]float64, a.firstLog[n])
	for table := range int32(t.Scopes.Len()) {
		largest := 0.0
		for _, log := range a.table(table) {
			if size := math.Abs(log); size > largest && log > impossible {
				largest = size
			}
		}
		a.rounding += 1e-13 * largest
	}
	return a
}

func (a *ascent) own(v int32) []float64 { return a.logs[a.firstLog[v]:a.firstLog[v+1]] }

func (a *ascent) table(i int32) []float64 { return a.Logs[a.Starts[i]:a.Starts[i+1]] }

func (a *ascent) closed() bool { return a.ceiling-a.value <= a.rounding }

// sweep goes forward on even passes and back on odd ones. It leaves the peak of every table at 0 or below.
func (a *ascent) sweep(pass int) {
	forward, ceiling := pass%2 == 0, 0.0
	clear(a.entry)
	for i := range int32(len(a.Sizes)) {
		v := i
		if !forward {
			v = int32(len(a.Sizes)) - 1 - i
		}
		edges, own := a.edges[a.firstEdge[v]:a.firstEdge[v+1]], a.own(v)
		if forward {
			a.choose(v, edges)
		}
		a.visit(edges, own, forward, pass == 0)
		ceiling += own[peakOf(own)]
	}
	if a.ceiling = ceiling; forward {
		a.judgeTrial()
	}
}

// visit draws into a variable what its tables say of it, and hands that on to the tables that the pass has yet to finish.
func (a *ascent) visit(edges []edge, own []float64, forward, firstPass bool) {
	behind, ahead := 0, 0
	for _, e := range edges {
		begins, ends := e.first, e.last
		if !forward {
			begins, ends = ends, begins
		}
		// The last pass ended each table at the variable where this one begins it, and left nothing to draw.
		if firstPass || !begins {
			a.draw(e, own)
		}
		behind, ahead = behind+oneIf(!begins), ahead+oneIf(!ends)
	}
	least := own[peakOf(own)] - (a.ceiling - a.value) - a.rounding
	for state, log := range own {
		if log < least {
			own[state] = impossible
		}
	}
	if ahead == 0 {
		return
	}
	share, handed := 1/float64(max(behind, ahead)), a.peaks[:len(own)]
	for state, log := range own {
		if handed[state] = share * log; log > impossible {
			own[state] -= float64(ahead) * handed[state]
		}
	}
	for _, e := range edges {
		if forward && !e.last || !forward && !e.first {
			a.add(e, handed)
		}
	}
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// draw moves the peak of a table at each state of a variable into that variable.
func (a *ascent) draw(e edge, own []float64) {
	peaks := a.peaks[:len(own)]
	peaksByState(peaks, a.table(e.table), int(e.run))
	for state, peak := range peaks {
		if own[state], peaks[state] = own[state]+peak, -peak; peak == impossible {
			peaks[state] = 0
		}
	}
	a.add(e, peaks)
}

func peaksByState(peaks, table []float64, run int) {
	for state := range peaks {
		peaks[state] = impossible
	}
	for at := 0; at < len(table); {
		for state, peak := range peaks {
			for end := at + run; at < end; at++ {
				peak = max(peak, table[at])
			}
			peaks[state] = peak
		}
	}
}

func (a *ascent) add(e edge, byState []float64) {
	table, run := a.table(e.table), int(e.run)
	for at := 0; at < len(table); {
		for _, log := range byState {
			for end := at + run; at < end; at++ {
				table[at] += log
			}
		}
	}
}

// choose gives a variable the state that looks best, given those of the variables before it.
func (a *ascent) choose(v int32, edges []edge) {
	var room [64]float64
	scores := append(room[:0], a.own(v)...)
	peaks := a.peaks[:len(scores)]
	for _, e := range edges {
		peaksByState(peaks, a.table(e.table)[a.entry[e.table]:][:len(peaks)*int(e.run)], int(e.run))
		for state, peak := range peaks {
			scores[state] += peak
		}
	}
	a.trial[v] = int32(peakOf(scores))
	for _, e := range edges {
		a.entry[e.table] += int(a.trial[v] * e.run)
	}
}

func peakOf(logs []float64) (best int) {
	for state, log := range logs {
		if log > logs[best] {
			best = state
		}
	}
	return best
}

func (a *ascent) judgeTrial() {
	value := 0.0
	for v, state := range a.trial {
		value += a.own(int32(v))[state]
	}
	for table, entry := range a.entry {
		value += a.table(int32(table))[entry]
	}
	if value > a.value {
		a.value, a.best = value, append(a.best[:0], a.trial...)
	}
}
