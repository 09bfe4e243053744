package gaussian

import (
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/newton"
	"github.com/lent-inference/lent/internal/dense"
)

// inversion is the algebra of selected inversion. It only goes down, and a message is the covariance of a separator.
type inversion struct {
	*walk
	op int32
	// accountant is nil in a diagnosis.
	accountant *newton.Accountant
}

// Collect is that of factorisation.
func (v *inversion) Collect(node int32) error { return factorisation{v.walk}.Collect(node) }

// MessageLen implements elimination.Sized.
func (v *inversion) MessageLen(node int32) int { return dense.TriangleLen(v.restLen(node)) }

// Distribute implements elimination.Algebra.
func (v *inversion) Distribute(node int32) error {
	w := v.walk
	if shape, first := v.invert(&w.front, node); v.accountant == nil {
		v.diagnose(node, shape, first)
		return nil
	}
	factors, pivots := w.Factors(node), w.Cliques.Of(node)[:w.Pivots[node]]
	for i := len(factors) - 1; i >= 0; i-- {
		v.accountFor(factors[i])
	}
	for i, variable := range pivots {
		covariance := w.scratch(1)
		if row := int(w.placeOf[variable]); w.offsets[variable+1] == w.offsets[variable]+1 {
			covariance[0] = w.front.Covariance(row, row)
		} else {
			covariance = v.covariance(rowsOf(w, pivots[i:i+1]))
		}
		v.accountant.Variable(variable, covariance, w.Degrees[variable])
	}
	return nil
}

// invert takes a node in hand, inverts its front and sets the messages of its children.
func (v *inversion) invert(front anyFront, node int32) (shape dense.Shape, first int) {
	w := v.walk
	shape, first = w.enter(node)
	if w.meetRoot(node) {
		front.Invert(shape, w.columnsDown(shape), w.Messages[node])
	} else {
		front.Invert(shape, w.columnsDown(shape), w.pop(dense.TriangleLen(shape.Rest)))
	}
	for _, child := range w.Children.Of(node) {
		places := rowsOf(w, w.Separator(child))
		if size := dense.TriangleLen(len(places)); child >= w.Stubs {
			front.Extract(places, w.push(size))
		} else {
			front.Extract(places, w.Messages[child])
		}
	}
	return shape, first
}

func (v *inversion) accountFor(slot factornode.Slot) {
	w, term := v.walk, &v.problem.Terms[slot.Group]
	scope := term.Scope(slot.Index)
	if term.Scalar {
		if first, last, free := w.scalarRows(scope); free {
			covariance := w.scratch(4)
			if covariance[0] = w.front.Covariance(first, first); first != last {
				shared := w.front.Covariance(first, last)
				covariance[1], covariance[2], covariance[3] = shared, shared, w.front.Covariance(last, last)
			}
			v.accountant.Factor(slot, covariance[:len(scope)*len(scope)], len(scope))
			return
		}
	}
	places := rowsOf(w, scope)
	v.accountant.Factor(slot, v.covariance(places), len(places))
}

// covariance returns that of some rows of the front in hand, row by row.
func (v *inversion) covariance(places []int32) []float64 {
	block := v.scratch(len(places) * len(places))
	v.front.Block(places, block)
	return block
}

// diagnose compares variances under two dampings. Where nothing else holds a
// variable, its variance is about the reciprocal of the damping.
func (v *inversion) diagnose(node int32, shape dense.Shape, first int) {
	if len(v.variances) == 0 {
		v.variances = make([]float64, v.problem.Unknowns())
	}
	for j := range shape.Pivots {
		variance := v.front.Covariance(j, j)
		if v.op&opCompare != 0 && v.variances[first+j] > 2*variance {
			v.blame(node, first+j)
		}
		v.variances[first+j] = variance
	}
}
