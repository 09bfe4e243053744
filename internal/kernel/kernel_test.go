package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats/scalar"

	"github.com/lent-inference/lent/internal/kernel/isa"
)

var kernels = map[string]func(dst, a, b []float64){
	"Mul": Mul, "MulAdd": MulAdd, "Add": Add, "Sub": Sub, "Max": Max, "Ratio": Ratio,
	"Scale":    func(dst, a, _ []float64) { Scale(dst, a, 1.7) },
	"ScaleAdd": func(dst, a, _ []float64) { ScaleAdd(dst, a, 1.7) },
	"Shift":    func(dst, a, _ []float64) { Shift(dst, a, 1.7) },
	"Log":      func(dst, a, _ []float64) { Log(dst, a) },
	"Exp":      func(dst, a, _ []float64) { Exp(dst, a) },
	"Sum":      func(dst, a, _ []float64) { copy(dst, []float64{Sum(a)}) },
	"Dot":      func(dst, a, b []float64) { copy(dst, []float64{Dot(a, b)}) },
	"Range": func(dst, a, _ []float64) {
		least, most := Range(a)
		copy(dst, []float64{least, most})
	},
	"Span": func(dst, a, _ []float64) {
		least, most := Span(a)
		copy(dst, []float64{least, most})
	},
}

func weights(random *rand.Rand, n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		if random.IntN(5) > 0 {
			values[i] = 10 * random.Float64()
		}
	}
	return values
}

// agree runs a kernel at every level, on the first n numbers of a copy of start.
func agree(t *testing.T, name string, n int, ulps uint, start, a, b []float64) {
	t.Helper()
	var want []float64
	for level := range isa.Each {
		got := slices.Clone(start)
		kernels[name](got[:n], a[:n], b[:n])
		if level == isa.Portable {
			want = got
		}
		for i := range got {
			if !scalar.EqualWithinULP(got[i], want[i], ulps) {
				t.Fatalf("%s in %v, item %d of %d, from %v: got %v, want %v", name, level, i, n, a[i], got[i], want[i])
			}
		}
	}
}

func TestEveryLevelAgreesWithPortableAndKeepsToItsLength(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name := range kernels {
		for n := range 100 {
			agree(t, name, n, 8, weights(random, n+9), weights(random, n+9), weights(random, n+9))
		}
	}
}

func TestLogAndExpOverTheirWholeRange(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	logs := []float64{math.Inf(-1), math.Inf(1), -1e300, 1e300, -746, -745, -720, 0, 1e-20, 709.4, 710}
	values := []float64{0, 5e-324, 1e-310, 0x1p-1022, 1, 1 + 1e-15, 1 - 1e-15, math.MaxFloat64, math.Inf(1)}
	for range 20000 {
		logs = append(logs, 1450*random.Float64()-745, random.NormFloat64())
		values = append(values, math.Exp(1450*random.Float64()-745), 2*random.Float64())
	}
	agree(t, "Exp", len(logs), 3, logs, logs, logs)
	agree(t, "Log", len(values), 3, values, values, values)
}

func BenchmarkKernels(b *testing.B) {
	random := rand.New(rand.NewPCG(5, 6))
	dst, x, y := weights(random, 1000), weights(random, 1000), weights(random, 1000)
	for name, kernel := range kernels {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				kernel(dst, x, y)
			}
		})
	}
}
