package expression

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/formula"
	"github.com/lent-inference/lent/internal/kernel"
)

// Tables is factors over discrete channels, or over none, whose log weights are a formula.
type Tables struct {
	rows
	logs, slopes *formula.Program
	product      product
	// listed has each distinct table, where they are few.
	listed []float64
}

// NewTables returns the factors with a log weight.
func NewTables(source Source, log formula.Node) *Tables {
	inputs := slices.Concat(source.Inputs, source.Point)
	t := &Tables{rows: source.rows(), logs: source.Compile(inputs, log), slopes: slopeProgram(source.Builder, inputs, log)}
	if t.share(); t.which == nil && t.slopes != nil {
		t.product = separate(source, log)
	}
	return t
}

// Kind implements factornode.Batch.
func (*Tables) Kind() string { return "expression-table" }

// Sharing implements factornode.Computed.
func (t *Tables) Sharing() (which []int32, count int) { return t.which, t.distinct }

// Tune implements factornode.Attentive.
func (t *Tables) Tune(slots []float64) {
	const mostListed = 1 << 12
	t.slots, t.listed = slots, nil
	if size := t.distinct * entries(t.spaces); t.which != nil && size <= mostListed {
		t.listed = make([]float64, size)
		t.evaluate(t.distinctRows(), job{count: t.distinct}, t.listed)
	}
	t.product.tune(&t.rows)
}

func (t *Tables) distinctRows() *rows { return &rows{columns: t.columns, slots: t.slots} }

// Table implements factornode.Tabular.
func (t *Tables) Table(factor int, scratch []float64) factornode.Table {
	if t.listed != nil {
		return factornode.Table{Values: t.listed[int(t.which[factor])*len(scratch):][:len(scratch)], Logs: true}
	}
	t.evaluate(&t.rows, job{first: factor, count: 1}, scratch)
	return factornode.Table{Values: scratch, Logs: true}
}

// LogTables implements factornode.Computed.
func (t *Tables) LogTables(factors []int32, dst []float64) {
	switch size := entries(t.spaces); {
	case t.listed != nil:
		for i, factor := range factors {
			copy(dst[i*size:][:size], t.listed[int(t.which[factor])*size:])
		}
	case t.product.serves(factors):
		t.product.logTables(&t.rows, factors, dst)
	default:
		t.evaluate(&t.rows, listed(factors), dst)
	}
}

func (t *Tables) evaluate(r *rows, j job, dst []float64) {
	j.states = t.spaces
	r.sweep(t.logs, j, func(m *formula.Machine, lane, n int) {
		for i, log := range m.Output(0)[:n] {
			if !(log <= math.MaxFloat64) && t.slopes != nil {
				log = -undefined
			}
			dst[lane+i] = log
		}
	})
}

// Attend implements factornode.Attentive.
func (t *Tables) Attend(factors []int32, posteriors []float64, tally *factornode.Tally) {
	switch size := entries(t.spaces); {
	case t.listed != nil:
		sums := tally.Sums(t, len(t.listed))
		for i, factor := range factors {
			sum := sums[int(t.which[factor])*size:][:size]
			kernel.Add(sum, sum, posteriors[i*size:])
		}
	case t.product.serves(factors):
		t.product.attend(&t.rows, factors, posteriors, tally.Sums(t, t.product.sums(&t.rows)))
	default:
		t.addSlopes(t.slopes, job{factors: factors, count: len(factors), states: t.spaces}, posteriors, tally.Gradient)
	}
}

// Settle implements factornode.Summing.
func (t *Tables) Settle(sums, gradient []float64) {
	if t.listed != nil {
		t.distinctRows().addSlopes(t.slopes, job{count: t.distinct, states: t.spaces}, sums, gradient)
	} else {
		t.product.pullBack(&t.rows, sums, gradient)
	}
}

// Select implements factornode.Batch.
func (t *Tables) Select(factors []int32) factornode.Batch {
	return &Tables{rows: t.pick(factors), logs: t.logs, slopes: t.slopes, product: t.product}
}

// Code implements factornode.Batch.
func (t *Tables) Code(c *codec.Codec) {
	t.code(c)
	formula.CodeOptional(c, &t.logs, &t.slopes)
	t.product.code(c)
}
