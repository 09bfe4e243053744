package dense_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/lent-inference/lent/internal/dense"
	"github.com/lent-inference/lent/internal/kernel/isa"
)

// operand returns a random matrix for both libraries.
func operand(random *rand.Rand, rows, columns int, transposed bool) (dense.Matrix, mat.Matrix) {
	values := make([]float64, rows*columns)
	for i := range values {
		values[i] = random.NormFloat64()
	}
	if transposed {
		return dense.ByRows(values, columns, rows).Transposed(), mat.NewDense(columns, rows, values).T()
	}
	return dense.ByRows(values, rows, columns), mat.NewDense(rows, columns, values)
}

func TestProductsAgreeWithGonum(t *testing.T) {
	for level := range isa.Each {
		random := rand.New(rand.NewPCG(1, 2))
		m := dense.Multiplier{Parallel: func(tiles int, do func(int)) {
			for _, tile := range random.Perm(tiles) {
				do(tile)
			}
		}}
		shapes := [][3]int{{700, 130, 300}, {1, 1, 1}, {7, 300, 40}, {13, 9, 70}, {500, 290, 300}}
		for range 19 {
			shapes = append(shapes, [3]int{40 + random.IntN(200), 110 + random.IntN(300), 120 + random.IntN(200)})
		}
		// These two are sparse, and shared among threads.
		shapes[9], shapes[12] = shapes[0], shapes[4]
		for range 60 {
			shapes = append(shapes, [3]int{1 + random.IntN(20), 1 + random.IntN(20), 1 + random.IntN(70)})
		}
		for i, shape := range shapes {
			target, before := operand(random, shape[0], shape[2], false)
			left, a := operand(random, shape[0], shape[1], i&1 == 1)
			right, b := operand(random, shape[1], shape[2], i&2 == 2)
			for at := range left.Values {
				if i&8 == 8 && random.IntN(6) > 0 {
					left.Values[at] = 0
				}
			}
			var want mat.Dense
			want.Mul(a, b)
			want.Add(&want, before)
			m.Coarse = i&4 == 4
			if m.Add(target, left, right); !floats.EqualApprox(target.Values, want.RawMatrix().Data, map[bool]float64{false: 1e-12, true: 1e-4}[m.Coarse]) {
				t.Fatalf("%v: product %d, of the shape %v, is wrong", level, i, shape)
			}
		}
	}
}

func BenchmarkProduct(b *testing.B) {
	for _, c := range []struct {
		rows, depth, columns int
		left, right          bool
	}{{100, 784, 256, false, false}, {784, 100, 256, true, false}, {256, 100, 256, true, false}, {100, 256, 256, false, true}, {100, 64, 64, false, false}} {
		b.Run(fmt.Sprint(c), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 2))
			left, _ := operand(random, c.rows, c.depth, c.left)
			right, _ := operand(random, c.depth, c.columns, c.right)
			target, m := dense.ByRows(slices.Repeat([]float64{0}, c.rows*c.columns), c.rows, c.columns), dense.Multiplier{}
			for b.Loop() {
				m.Add(target, left, right)
			}
			b.ReportMetric(2*float64(b.N*c.rows*c.depth*c.columns)/float64(b.Elapsed()), "GFLOP/s")
		})
	}
}
