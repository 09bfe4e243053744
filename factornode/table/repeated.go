package table

import (
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/kernel"
)

func init() { factornode.Kinds.Register(func() factornode.Batch { return &Repeated{} }) }

// Repeated is any number of factors that all have one table. It takes no memory for each.
type Repeated struct {
	// one has the table, and the number of factors.
	one Stack
	// tile gives the messages of up to mostLanes factors.
	tile factornode.Messaging
}

// mostLanes is the most factors that a method is expected to ask for at once.
const mostLanes = 256

// NewRepeated returns count factors over channels with the given numbers of states. The weights are copied.
func NewRepeated(sizes []int32, count int, weights []float64) *Repeated {
	r := &Repeated{one: *NewStack(sizes, count, factornode.Table{Values: weights})}
	r.tile = r.copies(min(count, mostLanes))
	return r
}

// copies returns that many of the factors, in the kind whose messages are quickest.
func (r *Repeated) copies(count int) factornode.Messaging {
	sizes, weights := r.one.sizes, r.one.values
	if len(sizes) != 2 || sizes[0] != sizes[1] || sizes[0] < 2 || !r.one.shared() {
		return &r.one
	}
	if same, differ, ok := AsPotts(weights, int(sizes[0])); ok {
		return &Potts{States: int(sizes[0]), Same: slices.Repeat([]float64{same}, count), Differ: slices.Repeat([]float64{differ}, count)}
	}
	if sizes[0] == 2 {
		return NewStack(sizes, count, factornode.Table{Values: slices.Repeat(weights, count)})
	}
	return &r.one
}

// Kind implements factornode.Batch.
func (*Repeated) Kind() string { return "repeated-table" }

// Len implements factornode.Batch.
func (r *Repeated) Len() int { return r.one.count }

// Table implements factornode.Tabular.
func (r *Repeated) Table(int, []float64) factornode.Table {
	return factornode.Table{Values: r.one.values}
}

// Range implements factornode.Ranged.
func (r *Repeated) Range(int, int) (least, most float64) { return kernel.Range(r.one.values) }

// Check implements factornode.Batch.
func (r *Repeated) Check(factor int, channels []factornode.Space) error {
	if err := checkSizes(r.one.sizes, channels); err != nil || factor > 0 {
		return err
	}
	return NewDense(r.one.values).Check(0, channels)
}

// Messages implements factornode.Messaging.
func (r *Repeated) Messages(run *factornode.Tile) {
	first := run.First
	run.First = 0
	r.tileOf(run.Count).Messages(run)
	run.First = first
}

// Energies implements factornode.Messaging.
func (r *Repeated) Energies(run *factornode.Tile, energies []float64) {
	first := run.First
	run.First = 0
	r.tileOf(run.Count).Energies(run, energies)
	run.First = first
}

func (r *Repeated) tileOf(count int) factornode.Messaging {
	if count > mostLanes {
		return r.copies(count)
	}
	return r.tile
}

// Select implements factornode.Batch.
func (r *Repeated) Select(factors []int32) factornode.Batch {
	return NewRepeated(r.one.sizes, len(factors), r.one.values)
}

// Code implements factornode.Batch.
func (r *Repeated) Code(c *codec.Codec) {
	if r.one.Code(c); c.Reading() {
		r.tile = r.copies(min(max(r.one.count, 0), mostLanes))
	}
}
