// Package mills has the function behind package normal, whose generator fits a polynomial to it.
package mills

import "math"

// Excess returns how far beyond a, which is not negative, a standard normal
// number lies on average, given that it lies beyond a. That is the inverse Mills ratio less a.
func Excess(a float64) float64 {
	const near = 3
	if a < near {
		return math.Sqrt(2/math.Pi)*math.Exp(-a*a/2)/math.Erfc(a/math.Sqrt2) - a
	}
	// Laplace's continued fraction has no subtraction, and converges faster the further out it is.
	rest := 0.0
	for k := 8 + math.Floor(170/a); k >= 1; k-- {
		rest = k / (a + rest)
	}
	return rest
}
