package conjugate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/adjacency"
)

// groups is a cell's share of the coarse space, which has a vector of ones on each group of neighbouring numbers.
type groups struct {
	// of has the group of each row, counted over all cells. Until the driver has numbered them, it is for owned rows and counts from 0.
	of []int32
	// The cell's own groups are count of them from first on.
	first, count int32
}

func (g *groups) code(c *codec.Codec) {
	codec.Numbers(c, &g.of)
	codec.Number(c, &g.first, &g.count)
}

// grow makes groups of about that many owned rows, each by a breadth-first search. Scraps join a neighbour.
func (g *groups) grow(m *matrix, size int) {
	const none = -1
	later := m.pattern.Transpose(m.rows())
	g.of, g.first, g.count = slices.Repeat([]int32{none}, m.rows()), 0, 0
	var queue []int32
	for seed := range int32(m.owned) {
		if g.of[seed] != none {
			continue
		}
		neighbour := g.count - 1
		queue, g.of[seed] = append(queue[:0], seed), g.count
		for head := 0; head < len(queue) && len(queue) < size; head++ {
			for _, lists := range [...]*adjacency.Lists{&m.pattern, &later} {
				for _, row := range lists.Of(queue[head]) {
					if other := g.of[row]; other == none && int(row) < m.owned {
						queue, g.of[row] = append(queue, row), g.count
					} else if other != none && other != g.count {
						neighbour = other
					}
				}
			}
		}
		if 3*len(queue) >= size || neighbour < 0 {
			g.count++
			continue
		}
		for _, row := range queue {
			g.of[row] = neighbour
		}
	}
}

// number counts the groups from first on, and puts those of the owned rows in q for the cells that have copies.
func (g *groups) number(m *matrix, first int32, q []lanes) {
	clear(q)
	for row := range m.owned {
		q[row][0] = float64(g.of[row] - g.first + first)
	}
	g.first = first
}

// project takes the groups of all rows from q. It appends the sweeps' matrix on the
// cell's own groups, row by row, and then each entry of the cell's share of the coarse matrix after its row and column.
func (g *groups) project(report []float64, m *matrix, q []lanes) []float64 {
	for row := range q {
		g.of[row] = int32(q[row][0])
	}
	count, start := int(g.count), len(report)
	report = append(report, make([]float64, count*count)...)
	sums, units := make([]lanes, count), make([]lanes, g.first+g.count)
	for first := 0; first < count; first += laneCount {
		clear(q)
		clear(units)
		width := min(laneCount, count-first)
		for lane := range width {
			units[int(g.first)+first+lane][lane] = 1
		}
		g.spread(q[:m.owned], units)
		m.multiplySweeps(q)
		g.gather(sums, q[:m.owned])
		for i := range sums {
			copy(report[start+i*count+first:], sums[i][:width])
		}
	}
	return g.appendEntries(report, m)
}

func (g *groups) appendEntries(report []float64, m *matrix) []float64 {
	entries := map[[2]int32]float64{}
	var group int32
	within := 0.0
	for row, own := range g.of {
		if own != group {
			entries[[2]int32{group, group}] += within
			group, within = own, 0
		}
		columns, values := m.row(row)
		within += m.diagonal[row]
		for k, column := range columns {
			if other := g.of[column]; other == own {
				within += 2 * values[k]
			} else {
				entries[[2]int32{max(own, other), min(own, other)}] += values[k]
			}
		}
	}
	entries[[2]int32{group, group}] += within
	for _, at := range slices.SortedFunc(maps.Keys(entries), func(a, b [2]int32) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) }) {
		report = append(report, float64(at[0]), float64(at[1]), entries[at])
	}
	return report
}

// gather sets sums to those of the owned rows over each of the cell's own groups.
func (g *groups) gather(sums, owned []lanes) {
	clear(sums)
	for row := 0; row < len(owned); {
		// A run of one group is added up in registers.
		group := g.of[row]
		var a, b, c, d float64
		for ; row < len(owned) && g.of[row] == group; row++ {
			x := &owned[row]
			a, b, c, d = a+x[0], b+x[1], c+x[2], d+x[3]
		}
		sum := &sums[group-g.first]
		sum[0], sum[1], sum[2], sum[3] = sum[0]+a, sum[1]+b, sum[2]+c, sum[3]+d
	}
}

// spread adds to each row the value of its group.
func (g *groups) spread(rows, values []lanes) {
	for row, group := range g.of[:len(rows)] {
		x, y := &rows[row], &values[group]
		x[0], x[1], x[2], x[3] = x[0]+y[0], x[1]+y[1], x[2]+y[2], x[3]+y[3]
	}
}
