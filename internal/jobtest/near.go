package jobtest

import (
	"math"
	"slices"
	"testing"
)

// Near fails the test unless each number is within a tolerance of the one that is wanted, relative to it above 1.
func Near(t testing.TB, what string, tolerance float64, got []float64, want ...float64) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(x, y float64) bool { return x == y || math.Abs(x-y) <= tolerance*max(1, math.Abs(y)) }) {
		t.Fatalf("%s: got %v, want %v within %g", what, got, want, tolerance)
	}
}
