// Package kindtest checks kinds of factors, for the tests of those who write them.
package kindtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats/scalar"
	"gonum.org/v1/gonum/mat"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/manifold"
)

// Points returns a random value for each channel of each factor, as Linearise takes them.
func Points(kind factornode.Continuous, random *rand.Rand) []float64 {
	var points []float64
	for range kind.Len() {
		for _, space := range kind.Signature() {
			components := make([]float64, space.Size)
			for i := range components {
				components[i] = random.NormFloat64()
			}
			points = manifold.AppendCoordinates(points, space, components)
		}
	}
	return points
}

// Jacobians linearises a whole batch at points, and returns an error for the
// first entry that differs from central differences of that factor's residual.
func Jacobians(kind factornode.Residual, points []float64) error {
	rows, columns, width := kind.Rows(), kind.Signature().Freedoms(), kind.Signature().Coordinates()
	// An entry that the kind forgets to set stays NaN.
	residuals := slices.Repeat([]float64{math.NaN()}, kind.Len()*rows)
	jacobians := slices.Repeat([]float64{math.NaN()}, kind.Len()*rows*columns)
	kind.Linearise(0, kind.Len(), points, residuals, jacobians)
	for factor := range kind.Len() {
		point := points[factor*width:][:width]
		evaluate := func(residual, step []float64) {
			kind.Linearise(factor, factor+1, moved(kind.Signature(), point, step), residual, nil)
		}
		alone, numeric := make([]float64, rows), mat.NewDense(rows, columns, nil)
		evaluate(alone, make([]float64, columns))
		fd.Jacobian(numeric, evaluate, make([]float64, columns), &fd.JacobianSettings{Formula: fd.Central})
		for row := range rows {
			if given := residuals[factor*rows+row]; !scalar.EqualWithinAbsOrRel(given, alone[row], 1e-9, 1e-9) {
				return fmt.Errorf("factor %d at %v: residual %d is %v with Jacobians and %v without", factor, point, row, given, alone[row])
			}
			tolerance := 1e-6 * (mat.Norm(numeric.RowView(row), math.Inf(1)) + math.Abs(alone[row]) + 1e-3)
			for column, given := range jacobians[(factor*rows+row)*columns:][:columns] {
				if want := numeric.At(row, column); !(math.Abs(given-want) <= tolerance) {
					return fmt.Errorf("factor %d at %v: the Jacobian has %v in row %d and column %d, and differences give %v",
						factor, point, given, row, column, want)
				}
			}
		}
	}
	return nil
}

func moved(signature factornode.Signature, point, step []float64) []float64 {
	to := slices.Clone(point)
	rest := to
	for _, space := range signature {
		channel := rest[:space.Coordinates()]
		manifold.Retract(space, channel, channel, step)
		rest, step = rest[len(channel):], step[space.Size:]
	}
	return to
}
