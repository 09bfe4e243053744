package kernel_test

import (
	"math"
	"slices"
	"testing"

	"github.com/lent-inference/lent/internal/kernel"
	"github.com/lent-inference/lent/internal/kernel/isa"
)

func TestTrainingKernels(t *testing.T) {
	a := []float64{-800, -20, -3, -1, -0.1, -1e-9, 0, 1e-9, 0.2, 0.5, 1, 2, 4, 8, 16, 30, 400, 800, 5}
	ones := slices.Repeat([]float64{1}, len(a))
	for level := range isa.Each {
		tanh, gated, x, mean, square := slices.Clone(a), slices.Clone(a), slices.Clone(ones), slices.Clone(ones), slices.Clone(ones)
		kernel.Tanh(tanh, tanh)
		kernel.Gate(gated, ones, gated)
		kernel.Adam(x, mean, square, a, 0.5, 0.1, 0.01, 2)
		for i, g := range a {
			want := 1 - 0.5*(0.9+0.1*g)/(math.Sqrt(0.99+0.01*g*g)+2)
			if math.Abs(tanh[i]-math.Tanh(g)) > 4e-16 || (gated[i] == 1) != (g > 0) || math.Abs(x[i]-want) > 1e-14 {
				t.Errorf("%v at %v: tanh %v, gate %v, Adam %v", level, g, tanh[i], gated[i], x[i])
			}
		}
	}
}
