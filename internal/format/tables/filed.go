package tables

import (
	"fmt"
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/table"
	"github.com/lent-inference/lent/internal/kernel"
	"github.com/lent-inference/lent/internal/memory"
	"github.com/lent-inference/lent/internal/spool"
)

// MostHeld is the most weights of one batch that a reader keeps in memory. Tests lower it.
var MostHeld = 16 << 20

// Filer puts the weights of a large batch in a temporary file as they are read. They must be finite and not negative.
type Filer struct {
	out         *spool.ColumnWriter
	least, most float64
}

// NewFiler returns nil if that many weights are to stay in memory.
func NewFiler(weights int) *Filer {
	if weights <= MostHeld {
		return nil
	}
	out := spool.NewColumnWriter()
	if out == nil {
		return nil
	}
	return &Filer{out: out, least: math.Inf(1)}
}

// Append adds the next weights.
func (f *Filer) Append(weights []float64) {
	if len(weights) > 0 {
		least, most := kernel.Range(weights)
		f.least, f.most = min(f.least, least), max(f.most, most)
		f.out.Append(weights)
	}
}

func (f *Filer) finish(count, width int, starts []int) (filed, error) {
	column, err := f.out.Column()
	return filed{column: column, count: count, width: width, starts: starts, least: f.least, most: f.most}, err
}

// Tables ends the filing of count tables with that many entries each.
func (f *Filer) Tables(count, entries int) (factornode.Batch, error) {
	rows, err := f.finish(count, entries, nil)
	return &filedDense{rows}, err
}

// filed has a row of weights for each factor, in a file. A batch made of it stands for one of
// package table: it has that kind's name and bytes, and Select gives that kind, in memory.
type filed struct {
	column *spool.Column
	count  int
	// Each row has width weights, unless starts has the offset of each, and then their end.
	width       int
	starts      []int
	least, most float64
}

func (f *filed) Len() int { return f.count }

func (f *filed) start(row int) int {
	if f.starts != nil {
		return f.starts[row]
	}
	return row * f.width
}

// Range implements factornode.Ranged. It reads the weights only if they may have a zero, or are those of one factor.
func (f *filed) Range(first, end int) (least, most float64) {
	if end-first == f.count || f.least > 0 && end-first > 1 {
		return f.least, f.most
	}
	var some [64]float64
	least = math.Inf(1)
	for at, last := f.start(first), f.start(end); at < last; at += len(some) {
		weights := some[:min(len(some), last-at)]
		f.column.Read(weights, at)
		for _, weight := range weights {
			least, most = min(least, weight), max(most, weight)
		}
	}
	return least, most
}

func rowsFrom(first, count int) []int32 {
	rows := make([]int32, count)
	for i := range rows {
		rows[i] = int32(first + i)
	}
	return rows
}

func checkEntries(entries int, channels []factornode.Space) error {
	expected := 1
	for _, space := range channels {
		expected *= int(space.Size)
	}
	if entries != expected {
		return fmt.Errorf("expected a table of %d entries, found %d", expected, entries)
	}
	return nil
}

// filedDense stands for a table.Dense.
type filedDense struct{ filed }

func (*filedDense) Kind() string { return (*table.Dense).Kind(nil) }

func (d *filedDense) Code(c *codec.Codec) { d.Select(rowsFrom(0, d.count)).Code(c) }

func (d *filedDense) Check(factor int, channels []factornode.Space) error {
	return checkEntries(d.start(factor+1)-d.start(factor), channels)
}

func (d *filedDense) Table(factor int, scratch []float64) factornode.Table {
	d.column.Read(scratch, d.start(factor))
	return factornode.Table{Values: scratch}
}

func (d *filedDense) Select(factors []int32) factornode.Batch {
	dense := &table.Dense{Starts: make([]int, len(factors)+1)}
	for i, factor := range factors {
		dense.Starts[i+1] = dense.Starts[i] + d.start(int(factor)+1) - d.start(int(factor))
	}
	dense.Values = memory.Make[float64](dense.Starts[len(factors)])
	for i, factor := range factors {
		d.Table(int(factor), dense.Values[dense.Starts[i]:dense.Starts[i+1]])
	}
	return dense
}

// filedPotts stands for a table.Potts. A row has the weight of states that agree, and then of those that differ.
type filedPotts struct {
	filed
	states int
}

func (*filedPotts) Kind() string { return (*table.Potts).Kind(nil) }

func (p *filedPotts) Code(c *codec.Codec) { p.Select(rowsFrom(0, p.count)).Code(c) }

func (p *filedPotts) Check(_ int, channels []factornode.Space) error {
	return checkEntries(p.states*p.states, channels)
}

func (p *filedPotts) Select(factors []int32) factornode.Batch { return p.pick(factors...) }

func (p *filedPotts) pick(factors ...int32) *table.Potts {
	potts := &table.Potts{States: p.states, Same: memory.Make[float64](len(factors)), Differ: memory.Make[float64](len(factors))}
	var row [2]float64
	for i, factor := range factors {
		p.column.Read(row[:], 2*int(factor))
		potts.Same[i], potts.Differ[i] = row[0], row[1]
	}
	return potts
}

func (p *filedPotts) Table(factor int, scratch []float64) factornode.Table {
	return p.pick(int32(factor)).Table(0, scratch)
}

// Messages implements factornode.Messaging, so that a planner selects the factors and does not list their tables.
func (p *filedPotts) Messages(run *factornode.Tile) {
	potts, own := p.load(run)
	potts.Messages(own)
}

func (p *filedPotts) Energies(run *factornode.Tile, energies []float64) {
	potts, own := p.load(run)
	potts.Energies(own, energies)
}

// load returns the factors of a tile, and the tile as they number it.
func (p *filedPotts) load(run *factornode.Tile) (*table.Potts, *factornode.Tile) {
	own := *run
	own.First = 0
	return p.pick(rowsFrom(run.First, run.Count)...), &own
}
