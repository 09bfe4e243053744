package gaussian

import (
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/dense"
)

// weakRoot is weakPivot for a front of roots.
const weakRoot = 1e-28

// rootFactorisation is factorisation by QR of the Jacobians. Its messages have the roots of Schur complements.
type rootFactorisation struct{ factorisation }

// Collect implements elimination.Algebra.
func (f rootFactorisation) Collect(node int32) error {
	w, front := f.walk, &f.rootFront
	shape, first := w.enter(node)
	front.Begin(shape)
	for _, slot := range w.Factors(node) {
		if jacobian, places := w.jacobianOf(slot); len(jacobian) > 0 {
			front.AddGram(jacobian, places)
		}
	}
	for _, child := range slices.Backward(w.Children.Of(node)) {
		front.ExtendAdd(w.updateOf(child, shape))
	}
	w.eliminate(front, node, shape, first, weakRoot)
	return nil
}

// rootInversion is inversion for a factor that came from roots. Its messages are roots of covariances.
type rootInversion struct{ *inversion }

// Distribute implements elimination.Algebra.
func (v rootInversion) Distribute(node int32) error {
	w := v.walk
	v.invert(&w.rootFront, node)
	rootOf := func(variables []factornode.Var) (root []float64, n int) {
		places := rowsOf(w, variables)
		root = w.scratch(len(places) * len(places))
		w.rootFront.Block(places, root)
		return root, len(places)
	}
	for _, slot := range slices.Backward(w.Factors(node)) {
		root, n := rootOf(w.problem.Terms[slot.Group].Scope(slot.Index))
		v.accountant.Factor(slot, root, n)
	}
	for _, variable := range w.Cliques.Of(node)[:w.Pivots[node]] {
		root, _ := rootOf([]factornode.Var{factornode.Var(variable)})
		v.accountant.Variable(variable, root, w.Degrees[variable])
	}
	return nil
}

// anyFront is what both sorts of front do.
type anyFront interface {
	AddDiagonal(row int, value float64)
	AddSide(index, first int, values []float64)
	Eliminate(floors, factor, update []float64) (logDeterminant float64, weak []dense.WeakPivot)
	Invert(shape dense.Shape, factor, given []float64)
	Extract(places []int32, triangle []float64)
}
