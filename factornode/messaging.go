package factornode

import (
	"slices"

	"github.com/lent-inference/lent/factornode/belief"
)

// Columns has a weight for each channel, each state of it, and each factor of a tile, in that order.
type Columns [][][]float64

// Tile is consecutive factors of a batch, all of one shape, with the beliefs that come in to them.
type Tile struct {
	First, Count int
	Temperature  belief.Temperature
	// In has the incoming beliefs, in any scale. Out is for the messages. No two columns of Out overlap.
	In, Out Columns
	scratch []float64
}

// Scratch returns n numbers with any values, which are valid until the next call.
func (t *Tile) Scratch(n int) []float64 {
	t.scratch = slices.Grow(t.scratch[:0], n)
	return t.scratch[:n]
}

// Messaging is a kind over discrete channels that gives its own messages, which
// lets it use its structure. Propagation makes any other Tabular kind one.
type Messaging interface {
	Batch
	// Messages sets, for each channel and state, the factor's weight times the
	// incoming beliefs of the other channels, summed over their states, or at
	// T = 0 maximised. It allocates nothing.
	Messages(tile *Tile)
	// Energies sets, for each factor, -w log w times all incoming beliefs, summed
	// over the joint states, where w is the weight. It may overwrite Out.
	Energies(tile *Tile, energies []float64)
}

// SingleMessaging is Messaging for one factor at a time, which is simpler to
// write and slower. Beliefs and messages are indexed by channel and then by state.
type SingleMessaging interface {
	Batch
	MessagesOf(factor int, at belief.Temperature, in, out [][]float64)
	EnergyOf(factor int, in [][]float64) float64
}

// AsMessaging returns a kind's messages in either form as those of a batch, or
// nil if it gives none. The result is for one goroutine.
func AsMessaging(batch Batch) Messaging {
	switch kind := batch.(type) {
	case Messaging:
		return kind
	case SingleMessaging:
		return &oneByOne{SingleMessaging: kind}
	default:
		return nil
	}
}

type oneByOne struct {
	SingleMessaging
	in, out [][]float64
}

func (o *oneByOne) Messages(tile *Tile) {
	for i := range tile.Count {
		o.in, o.out = tile.In.row(o.in, i), tile.Out.row(o.out, i)
		o.MessagesOf(tile.First+i, tile.Temperature, o.in, o.out)
		for channel, message := range o.out {
			for state, weight := range message {
				tile.Out[channel][state][i] = weight
			}
		}
	}
}

func (o *oneByOne) Energies(tile *Tile, energies []float64) {
	for i := range tile.Count {
		o.in = tile.In.row(o.in, i)
		energies[i] = o.EnergyOf(tile.First+i, o.in)
	}
}

// row copies one factor's weights into the memory of dst.
func (c Columns) row(dst [][]float64, factor int) [][]float64 {
	dst = slices.Grow(dst[:0], len(c))[:len(c)]
	for channel, states := range c {
		dst[channel] = dst[channel][:0]
		for _, column := range states {
			dst[channel] = append(dst[channel], column[factor])
		}
	}
	return dst
}
