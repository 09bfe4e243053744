// Package energy holds what factors pay: vector energies graded by factor, the
// scalarisations that turn them into numbers, and the ledger that adds up the
// accounts and chain-rule defects of a job.
package energy

import "gonum.org/v1/gonum/floats"

// Scalarisation turns a vector energy into a number.
type Scalarisation interface {
	Apply(vector []float64) float64
	// Linear tells whether Apply commutes with expectation, so that no gap or defect can arise.
	Linear() bool
}

// Smooth is a scalarisation whose gradient is known and affine, so that it has one curvature everywhere.
type Smooth interface {
	Scalarisation
	// Slope sets dst to the gradient at a vector.
	Slope(dst, vector []float64)
}

// Identity is the scalarisation of an energy that is a number already.
type Identity struct{}

// Apply returns the one component.
func (Identity) Apply(vector []float64) float64 { return vector[0] }

// Slope implements Smooth.
func (Identity) Slope(dst, _ []float64) { dst[0] = 1 }

// Linear is true.
func (Identity) Linear() bool { return true }

// WeightedSum weighs each component.
type WeightedSum []float64

// Apply returns the inner product with the weights.
func (w WeightedSum) Apply(vector []float64) float64 { return floats.Dot(w, vector) }

// Slope implements Smooth.
func (w WeightedSum) Slope(dst, _ []float64) { copy(dst, w) }

// Linear is true.
func (WeightedSum) Linear() bool { return true }

// SquaredNorm is the scalarisation of a whitened residual.
type SquaredNorm struct{}

// Apply returns half the squared length.
func (SquaredNorm) Apply(vector []float64) float64 { return floats.Dot(vector, vector) / 2 }

// Slope implements Smooth.
func (SquaredNorm) Slope(dst, vector []float64) { copy(dst, vector) }

// Linear is false.
func (SquaredNorm) Linear() bool { return false }

// Metric is the squared norm under a symmetric matrix M, given row by row.
type Metric []float64

// Apply returns v'Mv/2.
func (m Metric) Apply(vector []float64) float64 {
	total := 0.0
	for i, x := range vector {
		total += x * floats.Dot(m[i*len(vector):][:len(vector)], vector)
	}
	return total / 2
}

// Slope implements Smooth.
func (m Metric) Slope(dst, vector []float64) {
	for i := range dst {
		dst[i] = floats.Dot(m[i*len(vector):][:len(vector)], vector)
	}
}

// Linear is false.
func (Metric) Linear() bool { return false }
