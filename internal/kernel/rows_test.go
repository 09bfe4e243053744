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
			results[level] = slices.Concat([]float64{least}, shifted, peaks, sums, totals, joint, manyRows(matrix, start, logs, rows))
		}
		for level, got := range results {
			if want := results[isa.Portable]; !floats.EqualApprox(got, want, 1e-13) {
				t.Errorf("width %d at %v: got %v, want %v", width, level, got, want)
			}
		}
	}
}

// manyRows returns what the kernels for many short rows make of three matrices of five rows, and a number for each row.
func manyRows(a, b, logs, perRow []float64) []float64 {
	width := len(a) / len(perRow)
	w := int32(width)
	totals, scaled, multiplied, added := slices.Clone(perRow), slices.Clone(a), slices.Clone(a), slices.Clone(b)
	peaks := make([]float64, width)
	MaxRows(peaks, logs, perRow)
	TotalRows(totals, a)
	ScaleRows(scaled, a, perRow)
	at := []int32{2 * w, 0, 0, 0, 2 * w, 0, 4 * w, 0, w}
	MulPicked(multiplied, a, Picked{Values: b, At: at, Step: 2, Width: width})
	AddToPicked(Picked{Values: added, At: at, Step: 2, Width: width}, a)

	weights, expected := make([]float64, len(a)), make([]float64, 3)
	Exp(weights, logs)
	Expect(expected, weights, []int32{0, 1, 3 * w, 5 * w}, logs, []int32{0, 1, 3 * w})

	matrix := make([]float64, width*width)
	for i := range matrix {
		matrix[i] = 1 / float64(1+i%7)
	}
	Exp(weights, a)
	x, weighed, passed, scales := slices.Concat(weights, weights[:width]), slices.Clone(a), slices.Clone(a), slices.Clone(perRow)
	Forward(x, weighed, weights, matrix, scales)
	back := slices.Clone(x)
	Backward(back, passed, weights, matrix, scales)
	return slices.Concat(peaks, totals, scaled, multiplied, added, expected, x, weighed, scales, back, passed)
}
