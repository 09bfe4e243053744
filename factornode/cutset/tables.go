package cutset

import (
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
)

func init() { factornode.Kinds.Register(func() factornode.Batch { return &tables{} }) }

// tables is the kind that elimination is given. Its slots hold the states of the
// conditioned variables, which pick a slice of a table, or the log biases of the clones.
type tables struct {
	factors []factor
	slots   []float64
}

type factor struct {
	id factornode.FactorID
	// logs is over all the channels, the conditioned ones too.
	logs     []float64
	channels []channel
	// latest is the posterior of the last run, and blend a mixture of all runs. The cell codes them.
	latest, blend []float64
}

const none = -1

type channel struct {
	// variable is an index into the part's variables.
	variable, size int32
	// degree counts the variable's factors on the one channel that answers for it, and is 0 on the others.
	degree int32
	// stateAt is the slot of a conditioned variable, and biasAt the first of a clone's, on one of its channels.
	stateAt, biasAt int32
}

// slice visits the entries that agree with the conditioned states, in order, with the sum of their biases.
func (f *factor) slice(slots []float64, from, entry int, bias float64, visit func(entry int, bias float64)) {
	if from == len(f.channels) {
		visit(entry, bias)
		return
	}
	on := f.channels[from]
	entry *= int(on.size)
	if on.stateAt != none {
		f.slice(slots, from+1, entry+int(slots[on.stateAt]), bias, visit)
		return
	}
	for state := range int(on.size) {
		own := 0.0
		if on.biasAt != none {
			own = slots[int(on.biasAt)+state]
		}
		f.slice(slots, from+1, entry+state, bias+own, visit)
	}
}

// marginal appends one channel's share of a table of probabilities to dst.
func (f *factor) marginal(dst, joint []float64, channel int) []float64 {
	size, stride := int(f.channels[channel].size), 1
	for _, later := range f.channels[channel+1:] {
		stride *= int(later.size)
	}
	dst = append(dst, make([]float64, size)...)
	for entry, p := range joint {
		dst[len(dst)-size+entry/stride%size] += p
	}
	return dst
}

func (t *tables) Table(row int, scratch []float64) factornode.Table {
	f, filled := &t.factors[row], scratch[:0]
	f.slice(t.slots, 0, 0, 0, func(entry int, bias float64) { filled = append(filled, f.logs[entry]+bias) })
	return factornode.Table{Values: filled, Logs: true}
}

func (t *tables) Tune(slots []float64) { t.slots = slots }

func (t *tables) Attend(rows []int32, posteriors []float64, _ *factornode.Tally) {
	for _, row := range rows {
		f := &t.factors[row]
		f.latest = append(f.latest[:0], make([]float64, len(f.logs))...)
		f.slice(t.slots, 0, 0, 0, func(entry int, _ float64) { f.latest[entry], posteriors = posteriors[0], posteriors[1:] })
	}
}

func (*tables) Kind() string { return "cutset-table" }

func (t *tables) Len() int { return len(t.factors) }

// Check has nothing to add to that of the graph from which the tables came.
func (*tables) Check(int, []factornode.Space) error { return nil }

func (t *tables) Select(rows []int32) factornode.Batch {
	return &tables{factors: factornode.Pick(t.factors, 1, rows)}
}

func (t *tables) Code(c *codec.Codec) {
	codec.Slice(c, &t.factors, func(f *factor, c *codec.Codec) {
		codec.Number(c, &f.id)
		codec.Numbers(c, &f.logs)
		codec.Slice(c, &f.channels, func(on *channel, c *codec.Codec) {
			codec.Number(c, &on.variable, &on.size, &on.degree, &on.stateAt, &on.biasAt)
		})
	})
}
