package expression

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/formula"
)

// Tables is factors over discrete channels, or over none, whose log weights are a formula.
type Tables struct {
	rows
	logs, slopes *formula.Program
	product      product
	outcomes     [][]float64
}

// NewTables returns the factors with a log weight. Outcomes are the inputs that they explain, if any.
func NewTables(source Source, log formula.Node, outcomes []formula.Node) *Tables {
	inputs := slices.Concat(source.Inputs, source.Point)
	t := &Tables{rows: source.rows(), logs: source.Compile(inputs, log), slopes: slopeProgram(source.Builder, inputs, log)}
	for _, outcome := range outcomes {
		if at := slices.Index(source.Inputs, outcome); at >= 0 {
			t.outcomes = append(t.outcomes, source.Columns[at])
		}
	}
	if t.share(); t.which == nil && t.slopes != nil {
		t.product = separate(source, log)
	}
	return t
}

// Kind implements factornode.Batch.
func (*Tables) Kind() string { return "expression-table" }

// Outcomes implements learning.Observed.
func (t *Tables) Outcomes() [][]float64 { return t.outcomes }

// Sharing implements factornode.Computed.
func (t *Tables) Sharing() (which []int32, count int) { return t.which, t.distinct }

// Tune implements factornode.Attentive.
func (t *Tables) Tune(slots []float64) {
	t.slots = slots
	t.product.tune(&t.rows)
}

// Table implements factornode.Tabular.
func (t *Tables) Table(factor int, scratch []float64) factornode.Table {
	t.evaluate(job{first: factor, count: 1}, scratch)
	return factornode.Table{Values: scratch, Logs: true}
}

// LogTables implements factornode.Computed.
func (t *Tables) LogTables(factors []int32, dst []float64) {
	if t.product.serves(factors) {
		t.product.logTables(&t.rows, factors, dst)
	} else {
		t.evaluate(listed(factors), dst)
	}
}

func (t *Tables) evaluate(j job, dst []float64) {
	j.states = t.spaces
	t.sweep(t.logs, j, func(m *formula.Machine, lane, n int) {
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
	if t.product.serves(factors) {
		t.product.attend(&t.rows, factors, posteriors, tally.Sums(t, t.product.sums(&t.rows)))
		return
	}
	j := listed(factors)
	j.states = t.spaces
	t.addSlopes(t.slopes, j, posteriors, tally.Gradient)
}

// Settle implements factornode.Summing.
func (t *Tables) Settle(sums, gradient []float64) { t.product.pullBack(&t.rows, sums, gradient) }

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
