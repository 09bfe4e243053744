package partition

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/internal/adjacency"
)

// Cells is a cut. Cells that are neighbours tend to have close numbers. It knows
// variables by their ranks, in whose order each cell owns a run of them.
type Cells struct {
	// Work has the work of each cell.
	Work []float64
	// Owned has the rank of each cell's first variable, and then the end of the ranks.
	Owned []int32
	// Copies has, for each cell, the ranks of the variables of other cells that its factors touch, ascending.
	Copies [][]int32

	line *line
	// hands has, for each tile of the factors, those that fell to each cell.
	hands [][]hand
}

// hand is some factors of a cell.
type hand struct {
	// factors ascend. A negative number stands for that many that follow the one before it.
	factors []int32
	// foreign has the ranks that they need copies of, with repeats.
	foreign []int32
}

func (h *hand) add(first, count int32) {
	if h.factors = append(h.factors, first); count > 1 {
		h.factors = append(h.factors, 1-count)
	}
}

// Variable returns the variable of a rank, and whether it takes part.
func (c *Cells) Variable(rank int32) (v int32, takesPart bool) {
	if c.line.order != nil {
		rank = c.line.order[rank]
	}
	return rank, c.line.Sizes[rank] > 0
}

// Factors appends the factors of a cell to dst, batch after batch, with neighbours close together.
func (c *Cells) Factors(dst []int32, cell int) []int32 {
	start := len(dst)
	for _, hands := range c.hands {
		for _, f := range hands[cell].factors {
			if f >= 0 {
				dst = append(dst, f)
				continue
			}
			for next, end := dst[len(dst)-1]+1, dst[len(dst)-1]-f; next <= end; next++ {
				dst = append(dst, next)
			}
		}
	}
	for batch, factors := range c.line.ByBatch(dst[start:]) {
		if c.scattered(batch, factors) {
			c.sortByHome(batch, factors, cell)
		}
	}
	return dst
}

func (c *Cells) rankOfHome(batch *adjacency.Batch, factor int32) int32 {
	home, _ := c.line.homeOf(batch.Of(factor))
	return c.line.rankOf(home)
}

// scattered tells whether the homes of a sample of factors often go back. Any other order is the file's own, and may be regular.
func (c *Cells) scattered(batch *adjacency.Batch, factors []int32) bool {
	const sample, often = 256, 64
	if len(factors) <= sample {
		return false
	}
	back, last := 0, int32(0)
	for _, f := range factors[(len(factors)-sample)/2:][:sample] {
		rank := c.rankOfHome(batch, f)
		if rank < last {
			back++
		}
		last = rank
	}
	return back >= often
}

func (c *Cells) sortByHome(batch *adjacency.Batch, factors []int32, cell int) {
	// Key 0 is for a home that an earlier cell owns, and the last one for nowhere.
	first, keys := c.Owned[cell]-1, make([]int32, len(factors))
	for i, f := range factors {
		keys[i] = max(c.rankOfHome(batch, f)-first, 0)
	}
	for i, index := range adjacency.Group(keys, int(slices.Max(keys))+1).Items {
		keys[i] = factors[index]
	}
	copy(factors, keys)
}

// deal gives each factor to its cell.
func (c *cut) deal() *Cells {
	cells := &Cells{Work: c.workOfCells(), Owned: c.firstRanks(), Copies: make([][]int32, c.count()), line: c.line}
	tiles := c.tiles()
	if c.splits {
		// The cell of a factor then depends on how many came before it.
		tiles = 1
	}
	cells.hands = make([][]hand, tiles)
	c.inTiles(tiles, func(tile int, factors []int32) { cells.hands[tile] = c.dealSome(factors) })
	tiles = min(c.tiles(), c.count())
	c.Parallel(tiles, func(tile int) {
		seen := adjacency.NewBits(int(c.rankOf(c.nowhere)))
		for cell := tile * c.count() / tiles; cell < (tile+1)*c.count()/tiles; cell++ {
			cells.Copies[cell] = cells.takeForeign(cell, seen)
		}
	})
	return cells
}

// dealer deals factors that ascend.
type dealer struct {
	*cut
	hands []hand
	// turns is nil unless the cut splits buckets.
	turns []turn
	// The factors from first up to end have fallen to the cell held, and are not in its hand yet.
	held, first, end int32
}

func (c *cut) dealSome(factors []int32) []hand {
	d := dealer{cut: c, hands: make([]hand, c.count())}
	if c.splits {
		d.turns = c.firstTurns()
	}
	var ends ends
	for batch, some := range c.inChunks(factors) {
		if d.turns == nil && ends.find(c.line, batch, some) {
			d.dealEnds(&ends, some)
		} else {
			d.dealAny(batch, some)
		}
	}
	d.hold(0, 0)
	return d.hands
}

// hold starts a run of factors.
func (d *dealer) hold(cell, first int32) {
	if d.end > d.first {
		d.hands[d.held].add(d.first, d.end-d.first)
	}
	d.held, d.first = cell, first
}

func (d *dealer) dealEnds(ends *ends, factors []int32) {
	owners, shift, end := d.owners, d.shift&31, d.end
	homes, others := ends.homes[:len(factors)], ends.others[:len(factors)]
	for i, f := range factors {
		cell := owners[homes[i]>>shift]
		if cell != d.held || f != end {
			d.end = end
			d.hold(cell, f)
		}
		if end = f + 1; owners[others[i]>>shift] != cell {
			d.hands[cell].foreign = append(d.hands[cell].foreign, others[i])
		}
	}
	d.end = end
}

func (d *dealer) dealAny(batch *adjacency.Batch, factors []int32) {
	for _, f := range factors {
		scope := batch.Of(f)
		home, _ := d.homeOf(scope)
		cell := d.owners[d.bucketOf(home)]
		if d.turns != nil {
			cell = d.turns[d.bucketOf(home)].take(d.starts)
		}
		if cell != d.held || f != d.end {
			d.hold(cell, f)
		}
		d.end = f + 1
		for _, v := range scope {
			if d.owners[d.bucketOf(v)] != cell && d.degrees[v] > 0 {
				d.hands[cell].foreign = append(d.hands[cell].foreign, d.rankOf(v))
			}
		}
	}
}

// turn is the place of a bucket's next factor, and the cell of its last.
type turn struct{ place, cell int32 }

func (c *cut) firstTurns() []turn {
	turns, place := make([]turn, len(c.buckets)), int32(0)
	for i, bucket := range c.buckets {
		turns[i], place = turn{place: place, cell: c.owners[i]}, place+bucket.guests
	}
	return turns
}

func (t *turn) take(starts []int32) (cell int32) {
	if t.place == starts[t.cell+1] {
		t.cell++
	}
	t.place++
	return t.cell
}

// takeForeign returns the distinct ranks that a cell's hands need. seen is empty before and after.
func (c *Cells) takeForeign(cell int, seen adjacency.Bits) []int32 {
	var ranks []int32
	for _, hands := range c.hands {
		ranks, hands[cell].foreign = append(ranks, hands[cell].foreign...), nil
	}
	least, most := int32(math.MaxInt32), int32(0)
	for _, rank := range ranks {
		least, most = min(least, rank), max(most, rank)
	}
	// Sorting is quicker than reading a set that is nearly all empty.
	const sparse = 1024
	if int(most-least) >= sparse*len(ranks) {
		slices.Sort(ranks)
		return slices.Compact(ranks)
	}
	for _, rank := range ranks {
		seen.Add(rank)
	}
	return slices.Clone(seen.Drain(ranks[:0], least, most))
}
