package junction

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/energy"
	"github.com/lent-inference/lent/internal/kernel"
	"github.com/lent-inference/lent/internal/tensor"
)

// Distribute implements elimination.Algebra. A message going down is the
// posterior of the separator divided by the message that came up, so the product
// of all that meets in a clique is its posterior.
func (q *clique) Distribute(node int32) error {
	if err := q.load(node); err != nil {
		return err
	}
	if q.temperature == belief.Max {
		q.assign(node)
		return nil
	}
	for i, axes := range q.inputs.axes {
		if !q.repeats(i) {
			q.outputs.add(axes, q.work.Scratch(len(q.inputs.values[i])))
		}
	}
	pivots := q.Cliques.Of(node)[:q.Pivots[node]]
	for axis := range pivots {
		q.outputs.add(allAxes[axis:axis+1], q.work.Scratch(q.dims[axis]))
	}
	above := fromMessage(q.Messages[node])
	q.addInput(q.separatorAxes(node), above)
	if q.plain[node] == 1 && !above.logs() {
		q.contract(tensor.SumProduct, math.Exp(-q.shifts[node]))
	} else {
		q.takeLogs()
		q.contract(tensor.SumExp, -q.shifts[node])
	}

	posteriors := q.outputs.values
	for i, slot := range q.Factors(node) {
		q.charge(slot, q.tables[i], posteriors[i])
	}
	posteriors = posteriors[len(q.tables):]
	var posterior []float64
	for i, child := range q.Children.Of(node) {
		if !q.repeats(len(q.tables) + i) {
			posterior, posteriors = posteriors[0], posteriors[1:]
		}
		q.divide(fromMessage(q.Messages[child]), posterior)
	}
	for axis, v := range pivots {
		q.record(factornode.Var(v), posteriors[axis])
	}
	return nil
}

// repeats tells whether an input is a message over the same axes as the one before, whose posterior it can share.
func (q *clique) repeats(input int) bool {
	return input > len(q.tables) && slices.Equal(q.inputs.axes[input], q.inputs.axes[input-1])
}

// divide replaces the weights that came up by the posterior over them.
func (q *clique) divide(up weights, posterior []float64) {
	if !up.logs() {
		kernel.Ratio(up.values, posterior, up.values)
		return
	}
	logs := q.work.Scratch(len(posterior))
	kernel.Log(logs, posterior)
	for i, weight := range up.values {
		if !math.IsInf(weight, -1) {
			up.values[i] = logs[i] - weight
		}
	}
}

func (q *clique) record(v factornode.Var, posterior []float64) {
	total := 0.0
	for _, p := range posterior {
		total += p
	}
	for i := range posterior {
		posterior[i] /= total
	}
	rows := q.output.Section(factornode.Probabilities)
	rows.Keys, rows.Values = append(rows.Keys, int32(q.Variables[v])), q.Widen(rows.Values, v, posterior)
	if others := q.Degrees[v] - 1; others != 0 {
		q.output.Entry.VariableEntropy -= float64(others) * q.expectedLog(posterior, factornode.Table{Values: posterior})
	}
}

// charge takes a factor's account. A table has the identity scalarisation, so it has no gap and no defect.
func (q *clique) charge(slot factornode.Slot, table factornode.Table, posterior []float64) {
	paid := 0 - q.expectedLog(posterior, table)
	entropy := max(0, -q.expectedLog(posterior, factornode.Table{Values: posterior}))
	q.output.Charge(q.Groups[slot.Group].ID(int(slot.Index)), energy.Account{Loss: paid, Energy: paid, Entropy: entropy}, q.itemised)
}

func (q *clique) expectedLog(posterior []float64, table factornode.Table) float64 {
	logs := table.Values
	if !table.Logs {
		logs = q.work.Scratch(len(logs))
		kernel.Log(logs, table.Values)
	}
	expected := 0.0
	for i, p := range posterior {
		if p > 0 {
			expected += p * logs[i]
		}
	}
	return expected
}
