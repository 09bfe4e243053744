package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/internal/kernel/isa"
)

func TestRowKernelsAgreeWithThePortablePath(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	numbers := func(n int) []float64 {
		a := make([]float64, n)
		for i := range a {
			a[i] = random.NormFloat64() - 3
		}
		return a
	}
	for width := 1; width < 20; width++ {
		const height = 5
		matrix, rows, columns, start := numbers(height*width), numbers(height), numbers(width), numbers(height*width)
		logs := slices.Clone(matrix)
		for i := range width + 1 {
			logs[width+i] = math.Inf(-1)
		}
		results := map[isa.Level][]float64{}
		for level := range isa.Each {
			shifted, peaks, sums, totals, joint := slices.Clone(logs), numbers(height), numbers(width), numbers(height), slices.Clone(start)
			least := ShiftRows(shifted, shifted, peaks)
			SumRows(sums, matrix, rows)
			WeighRows(totals, joint, matrix, rows, columns, 0.5)
			results[level] = slices.Concat([]float64{least}, shifted, peaks, sums, totals, joint)
		}
		for level, got := range results {
			if want := results[isa.Portable]; !floats.EqualApprox(got, want, 1e-13) {
				t.Errorf("width %d at %v: got %v, want %v", width, level, got, want)
			}
		}
	}
}
