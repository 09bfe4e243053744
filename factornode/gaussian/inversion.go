package gaussian

import (
	"github.com/lent-inference/lent/factornode/newton"
	"github.com/lent-inference/lent/internal/dense"
)

// inversion is the algebra of selected inversion. It only goes down, and a message is the covariance of a separator.
type inversion struct {
	*walk
	op int32
	// accountant is nil in a diagnosis.
	accountant *newton.Accountant
	// columns and ofNumbers are the accountant's Columns and Variances.
	columns   [][]float64
	ofNumbers []float64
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
	v.accountForFactors(node)
	z, pivots := w.front.Inverse(), w.Cliques.Of(node)[:w.Pivots[node]]
	for i, variable := range pivots {
		if v.ofNumbers == nil {
			v.accountant.Variable(variable, v.covariance(rowsOf(w, pivots[i:i+1])), w.Degrees[variable])
		} else if slot := z.Slot(w.placeOf[variable]); w.offsets[variable] < w.offsets[variable+1] {
			v.ofNumbers[variable] = z.At(slot, slot)
		}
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

func (v *inversion) accountForFactors(node int32) {
	w, z, factors := v.walk, v.front.Inverse(), v.Factors(node)
	for i := len(factors) - 1; i >= 0; i-- {
		slot := factors[i]
		scope := w.problem.Terms[slot.Group].Scope(slot.Index)
		column, n := v.columns[slot.Group], len(scope)
		if column == nil || !w.free(scope) {
			places := rowsOf(w, scope)
			v.accountant.Factor(slot, v.covariance(places), len(places))
			continue
		}
		s, a := column[int(slot.Index)*n*n:][:n*n], z.Slot(w.placeOf[scope[0]])
		switch s[0] = z.At(a, a); n {
		case 1:
		case 2:
			b := z.Slot(w.placeOf[scope[1]])
			s[1], s[2], s[3] = z.At(a, b), z.At(a, b), z.At(b, b)
		default:
			b, c := z.Slot(w.placeOf[scope[1]]), z.Slot(w.placeOf[scope[2]])
			s[1], s[2], s[4], s[5], s[8] = z.At(a, b), z.At(a, c), z.At(b, b), z.At(b, c), z.At(c, c)
			s[3], s[6], s[7] = s[1], s[2], s[5]
		}
	}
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
