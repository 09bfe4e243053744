package iteration

import (
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/adjacency"
	"github.com/lent-inference/lent/internal/memory"
	"github.com/lent-inference/lent/internal/partition"
)

// The turns of a round in which sums cross the edges between cells.
const (
	sharesToOwners = iota
	totalsToCopies
	totalsArrived
)

// Exchange adds up the sums of variables that several cells touch. Each copy
// sends its share to the variable's owner, which adds them in cell order and
// sends the total back. A buffer goes there and back, so a sweep allocates nothing.
type Exchange struct {
	// owners ascend, and their runs follow each other from the start of the border.
	owners []owner
	// holders ascend, as the inbox does.
	holders []holder
}

// owner is a cell that owns some of this cell's copies.
type owner struct {
	cell    factornode.CellID
	numbers int32
	buffer  []float64
}

// holder is a cell with copies of this cell's variables.
type holder struct {
	cell factornode.CellID
	// places has, for each number that it sends, the index in this cell's border.
	places []int32
}

// Sum takes one turn of a round that turns a cell's border, in place, into the sums
// of all cells. Until it is done, the turn must end with the outcome that it returns.
func (e *Exchange) Sum(host factornode.Host, turn factornode.Turn, border []float64) (outcome factornode.Outcome, done bool) {
	switch turn.Phase {
	case sharesToOwners:
		return e.sendShares(host, border), false
	case totalsToCopies:
		return e.sendTotals(host, border, turn.Inbox), false
	default:
		e.takeTotals(border, turn.Inbox)
		return factornode.Outcome{}, true
	}
}

func (e *Exchange) sendShares(host factornode.Host, border []float64) factornode.Outcome {
	for i := range e.owners {
		o := &e.owners[i]
		host.Send(o.cell, totalsToCopies, append(o.buffer[:0], border[:o.numbers]...))
		o.buffer, border = nil, border[o.numbers:]
	}
	return factornode.Await(len(e.holders))
}

func (e *Exchange) sendTotals(host factornode.Host, border []float64, inbox []factornode.Message) factornode.Outcome {
	for i, h := range e.holders {
		shares := inbox[i].Values[:len(h.places)]
		for j, place := range h.places {
			border[place] += shares[j]
		}
	}
	for i, h := range e.holders {
		totals := inbox[i].Values[:len(h.places)]
		for j, place := range h.places {
			totals[j] = border[place]
		}
		host.Send(h.cell, totalsArrived, totals)
	}
	return factornode.Await(len(e.owners))
}

func (e *Exchange) takeTotals(border []float64, inbox []factornode.Message) {
	for i := range e.owners {
		e.owners[i].buffer = inbox[i].Values
		border = border[copy(border, inbox[i].Values):]
	}
}

func (e *Exchange) bytes() float64 {
	const perLink = 48
	bytes := perLink * (len(e.owners) + len(e.holders))
	for _, o := range e.owners {
		bytes += 8 * int(o.numbers)
	}
	for _, h := range e.holders {
		bytes += 4 * len(h.places)
	}
	return float64(bytes)
}

// Code implements codec.Coder.
func (e *Exchange) Code(c *codec.Codec) {
	codec.Slice(c, &e.owners, func(o *owner, c *codec.Codec) {
		codec.Number(c, &o.cell)
		codec.Number(c, &o.numbers)
	})
	codec.Slice(c, &e.holders, func(h *holder, c *codec.Codec) {
		codec.Number(c, &h.cell)
		codec.Numbers(c, &h.places)
	})
}

// borders has the variables that cells have in common.
type borders struct {
	cut *partition.Cells
	// copies has, for each cell, the variables that others own, by owner. lent has
	// those that it owns and others copy, ascending.
	copies, lent adjacency.Lists
	// rank has 1 + the index of each variable in lent.Items, or 0.
	rank      []int32
	exchanges []Exchange
}

func findBorders(cut *partition.Cells, width func(v int32) int) *borders {
	count := cut.Factors.Len()
	b := &borders{cut: cut, rank: memory.Make[int32](len(cut.Owners)), exchanges: make([]Exchange, count)}
	copied := adjacency.Lists{Starts: cut.Copies.Starts, Items: slices.Clone(cut.Copies.Items)}
	for _, v := range copied.Items {
		b.rank[v] = 1
	}
	var common, owners []int32
	for v, rank := range b.rank {
		if rank != 0 {
			common, owners = append(common, int32(v)), append(owners, cut.Owners[v])
		}
	}
	b.lent = adjacency.Group(owners, count)
	// offsets has the place of each lent variable's numbers, counted over all cells.
	offsets := make([]int, len(common)+1)
	for i, index := range b.lent.Items {
		v := common[index]
		b.lent.Items[i], b.rank[v], offsets[i+1] = v, int32(i)+1, offsets[i]+width(v)
	}

	// Transposing twice sorts each cell's copies by rank, and so by owner.
	for i, v := range copied.Items {
		copied.Items[i] = b.rank[v] - 1
	}
	holders := copied.Transpose(len(common))
	b.copies = holders.Transpose(count)
	b.link(offsets)
	for i, rank := range b.copies.Items {
		b.copies.Items[i] = b.lent.Items[rank]
	}
	return b
}

// link makes the exchanges, while copies still holds ranks.
func (b *borders) link(offsets []int) {
	// shifts turns an offset into a place in the owner's border, where its copies come first.
	shifts := make([]int, len(b.exchanges))
	numbers := 0
	for cell := range shifts {
		for _, rank := range b.copies.Of(int32(cell)) {
			shifts[cell] += offsets[rank+1] - offsets[rank]
		}
		numbers += shifts[cell]
		shifts[cell] -= offsets[b.lent.Starts[cell]]
	}
	places := make([]int32, 0, numbers)
	for cell := range b.exchanges {
		for ranks := b.copies.Of(int32(cell)); len(ranks) > 0; {
			by := b.cut.Owners[b.lent.Items[ranks[0]]]
			run, _ := slices.BinarySearch(ranks, b.lent.Starts[by+1])
			for _, rank := range ranks[:run] {
				for offset := offsets[rank]; offset < offsets[rank+1]; offset++ {
					places = append(places, int32(offset+shifts[by]))
				}
			}
			mine, theirs := &b.exchanges[cell], &b.exchanges[by]
			mine.owners = append(mine.owners, owner{cell: factornode.CellID(by), numbers: int32(len(places))})
			theirs.holders = append(theirs.holders, holder{cell: factornode.CellID(cell), places: places})
			ranks, places = ranks[run:], places[len(places):]
		}
	}
}
