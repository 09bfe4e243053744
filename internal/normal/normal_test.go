package normal

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats/scalar"

	"github.com/lent-inference/lent/internal/kernel/isa"
)

func TestCutIsTheDerivativesOfLogBelow(t *testing.T) {
	for z := -50.0; z < 6; z += 0.37 {
		const h = 1e-3
		pull, shrink := Cut(z)
		below, at, above := LogBelow(z-h), LogBelow(z), LogBelow(z+h)
		if !scalar.EqualWithinRel(pull, (above-below)/(2*h), 1e-5) || !scalar.EqualWithinRel(shrink, (2*at-above-below)/(h*h), 1e-5) {
			t.Fatalf("at %v: got %v and %v", z, pull, shrink)
		}
	}
}

func TestEveryLevelAgreesFarIntoTheTails(t *testing.T) {
	zs := []float64{0, -1e150, 1e150}
	for a := 1e-3; a < 1e9; a *= 1.03 {
		zs = append(zs, a, -a)
	}
	pulls, shrinks := make([]float64, len(zs)), make([]float64, len(zs))
	for level := range isa.Each {
		CutAll(pulls, shrinks, zs)
		for i, z := range zs {
			pull, shrink := Cut(z)
			if !scalar.EqualWithinAbsOrRel(pulls[i], pull, 1e-100, 1e-12) || !scalar.EqualWithinAbsOrRel(shrinks[i], shrink, 1e-100, 1e-12) || math.IsNaN(pull) {
				t.Fatalf("%v at %v: got %v and %v, want %v and %v", level, z, pulls[i], shrinks[i], pull, shrink)
			}
		}
	}
}
