package gaussian

import (
	"fmt"
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/newton"
)

const (
	// leastShift is just enough damping to outweigh rounding. A matrix that needs more than mostShift is indefinite.
	leastShift, mostShift = 1e-14, 1e-10
	shiftRatio            = 16
)

// diagnosis factors and inverts a doubtful matrix under two slight dampings. Each
// direction that nothing else holds multiplies the determinant by their ratio, and
// divides the variances of the variables in it likewise. Nothing else changes.
type diagnosis struct {
	// weaker is the log determinant under the weaker damping.
	weaker float64
}

func (g *diagnosis) code(c *codec.Codec) { codec.Number(c, &g.weaker) }

func (d *driver) startDiagnosis(move newton.Move) { d.shift(move, leastShift, opRemember) }

func (d *driver) shift(move newton.Move, damping float64, op int32) {
	d.begin(diagnosing, opPrepare|opUp|opInvert|op, newton.Task{Move: move, System: newton.Steps, Damping: damping, Rescale: true})
}

func (d *driver) diagnose() error {
	damping := d.task.Damping * shiftRatio
	switch {
	case d.result.Weak > 0 && damping > mostShift:
		return notDefinite(d.blamed)
	case d.result.Weak > 0:
		d.shift(newton.Stay, damping, opRemember)
	case d.op&opRemember != 0:
		d.diagnosis.weaker = d.logDeterminant
		d.shift(newton.Stay, damping, opCompare)
	case len(d.blamed) > 0:
		return d.singular(max(int(math.Round((d.logDeterminant-d.diagnosis.weaker)/math.Log(shiftRatio))), 1))
	default:
		d.search.Trust()
		d.solve()
	}
	return nil
}

func (d *driver) singular(directions int) error {
	message := fmt.Sprintf("{variables} can move together in %d directions without changing any factor; priors or observations that hold each direction would fix them", directions)
	switch {
	case len(d.blamed) == 1:
		message = "{variables} can move without changing any factor; a prior on it would fix it"
	case directions == 1:
		message = "{variables} can move together in one direction without changing any factor; a prior on one of them would fix it"
	}
	if !d.linear {
		message += " (this holds at the point that the search reached, so another start may also help)"
	}
	return factornode.Errorf(factornode.NoAnswer, "%s", message).WithVariables(d.blamed...)
}

func notDefinite(variables []factornode.Var) error {
	return factornode.Errorf(factornode.NoAnswer,
		"the precision matrix is not positive definite, so the model has no mean: elimination finds no positive pivot at {variables}").WithVariables(variables...)
}
