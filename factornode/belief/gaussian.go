package belief

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// LogTwoPi is log(2π).
const LogTwoPi = 1.8378770664093454835606594728112

// Gaussian is the measure exp(LogScale + h'x - x'Px/2) on vectors, or on the
// steps of a pose. It is improper unless P is positive definite.
type Gaussian struct {
	Grade
	// Precision is P, row by row, and Shift is h.
	Precision, Shift []float64
	LogScale         float64
}

// Flat returns the measure with density 1 everywhere: the unit of Combine.
func Flat(components int, at Temperature) Gaussian {
	return Gaussian{
		Grade:     Grade{Temperature: at, Exact: true},
		Precision: make([]float64, components*components), Shift: make([]float64, components),
	}
}

// Normal returns the density with a mean and a covariance, or false if the covariance is not positive definite.
func Normal(mean, covariance []float64, at Temperature) (Gaussian, bool) {
	// The two forms are dual, so the moments of one are the parameters of the other.
	shift, precision, logDeterminant, ok := Gaussian{Precision: covariance, Shift: mean}.solve()
	if !ok {
		return Gaussian{}, false
	}
	logScale := -(floats.Dot(mean, shift) + logDeterminant + float64(len(mean))*LogTwoPi) / 2
	return Gaussian{Grade: Grade{Temperature: at, Exact: true}, Precision: precision, Shift: shift, LogScale: logScale}, true
}

// Moments returns the mean and the covariance, or false for an improper belief.
func (g Gaussian) Moments() (mean, covariance []float64, proper bool) {
	mean, covariance, _, proper = g.solve()
	return mean, covariance, proper
}

// solve also returns the log determinant of the precision.
func (g Gaussian) solve() (mean, covariance []float64, logDeterminant float64, proper bool) {
	n := len(g.Shift)
	var root mat.Cholesky
	if n == 0 || !root.Factorize(mat.NewSymDense(n, g.Precision)) {
		return nil, nil, 0, n == 0
	}
	var inverse mat.SymDense
	// An error only warns of a large condition number, which the scales of the components alone can cause.
	_ = root.InverseTo(&inverse)
	mean, covariance = make([]float64, n), mat.DenseCopyOf(&inverse).RawMatrix().Data
	for i := range mean {
		mean[i] = floats.Dot(covariance[i*n:(i+1)*n], g.Shift)
	}
	return mean, covariance, root.LogDet(), true
}

// LogMass is +Inf for an improper belief.
func (g Gaussian) LogMass() float64 {
	mean, _, logDeterminant, proper := g.solve()
	if !proper {
		return math.Inf(1)
	}
	peak := g.LogScale + floats.Dot(g.Shift, mean)/2
	if g.Temperature == Max {
		return peak
	}
	return peak + (float64(len(mean))*LogTwoPi-logDeterminant)/2
}

// Proper tells whether every direction is constrained.
func (g Gaussian) Proper() bool { return !math.IsInf(g.LogMass(), 0) }

// Combine adds the parameters.
func (g Gaussian) Combine(other Belief) (Belief, error) {
	with, ok := other.(Gaussian)
	if !ok || len(with.Shift) != len(g.Shift) {
		return combinePoints(g, other)
	}
	grade, err := g.Meet(with.Grade)
	if err != nil {
		return nil, err
	}
	product := Gaussian{Grade: grade, Precision: slices.Clone(g.Precision), Shift: slices.Clone(g.Shift), LogScale: g.LogScale + with.LogScale}
	floats.Add(product.Precision, with.Precision)
	floats.Add(product.Shift, with.Shift)
	return product, nil
}

// At reads the same density at another temperature, which is never exact.
func (g Gaussian) At(t Temperature) Gaussian {
	g.Grade = g.at(t)
	return g
}

// GaussianEntropy returns the entropy of a Gaussian from the log determinant of its covariance.
func GaussianEntropy(components int, logDeterminant float64) float64 {
	return (float64(components)*(1+LogTwoPi) + logDeterminant) / 2
}
