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

// Identity is the scalarisation of an energy that is a number already.
type Identity struct{}

// Apply returns the one component.
func (Identity) Apply(vector []float64) float64 { return vector[0] }

// Linear is true.
func (Identity) Linear() bool { return true }

// WeightedSum weighs each component.
type WeightedSum []float64

// Apply returns the inner product with the weights.
func (w WeightedSum) Apply(vector []float64) float64 { return floats.Dot(w, vector) }

// Linear is true.
func (WeightedSum) Linear() bool { return true }

// SquaredNorm is the scalarisation of a whitened residual.
type SquaredNorm struct{}

// Apply returns half the squared length.
func (SquaredNorm) Apply(vector []float64) float64 { return floats.Dot(vector, vector) / 2 }

// Linear is false.
func (SquaredNorm) Linear() bool { return false }
