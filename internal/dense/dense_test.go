package dense

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/lent-inference/lent/internal/kernel/isa"
)

func inParallel(tiles int, do func(int)) {
	var group sync.WaitGroup
	for tile := range tiles {
		group.Go(func() { do(tile) })
	}
	group.Wait()
}

// eachKernel runs a test with every set of kernels that this processor has, and
// with the portable ones in the tall strips of AVX-512.
func eachKernel(t *testing.T, test func(t *testing.T)) {
	defer func(was bool) { wide = was }(wide)
	for level := range isa.Each {
		wide = level != isa.AVX2
		t.Run(level.String(), test)
	}
}

func randomDefinite(random *rand.Rand, order int) *mat.SymDense {
	a := mat.NewSymDense(order, nil)
	for i := range order {
		for j := range i {
			a.SetSym(i, j, random.Float64()-0.5)
		}
		a.SetSym(i, i, 1+math.Sqrt(float64(order))+random.Float64())
	}
	return a
}

func near(t *testing.T, what string, got, want float64) {
	if !(math.Abs(got-want) <= 1e-11*(1+math.Abs(want))) {
		t.Helper()
		t.Fatalf("%s is %v, expected %v", what, got, want)
	}
}

func poisoned(n int) []float64 { return slices.Repeat([]float64{math.NaN()}, n) }

func span(first, end int) (places []int32) {
	for i := first; i < end; i++ {
		places = append(places, int32(i))
	}
	return places
}

// solved is all that a child and a root front give for one matrix.
type solved struct {
	logDeterminant, corner float64
	x, again, inverse      []float64
}

// solveInTwoFronts eliminates the first pivots of a in one front and the rest in another.
func solveInTwoFronts(f *Front, a *mat.SymDense, b []float64, pivots int) (s solved) {
	order := len(b)
	child, root := Shape{Pivots: pivots, Rest: order - pivots, Sides: 1}, Shape{Pivots: order - pivots, Sides: 1}
	f.Begin(child)
	for i := range order {
		f.Add(order, i, b[i])
		for j := i; j < order; j++ {
			f.Add(i, j, a.At(i, j))
		}
	}
	childFactor, update := poisoned(child.FactorLen()), poisoned(child.UpdateLen())
	first, _ := f.Eliminate(nil, childFactor, update)
	f.Begin(root)
	f.ExtendAdd(update, span(0, root.Pivots+1))
	rootFactor, corner := poisoned(root.FactorLen()), poisoned(root.UpdateLen())
	second, _ := f.Eliminate(nil, rootFactor, corner)
	s = solved{logDeterminant: first + second, corner: At(corner, 0, 0), x: poisoned(order), again: slices.Clone(b)}
	root.Solve(rootFactor, 0, s.x[pivots:])
	child.Solve(childFactor, 0, s.x)

	child.Forward(childFactor, s.again)
	root.Forward(rootFactor, s.again[pivots:])
	root.Backward(rootFactor, s.again[pivots:])
	child.Backward(childFactor, s.again)

	given := poisoned(TriangleLen(child.Rest))
	f.Invert(root, rootFactor, nil)
	f.Extract(span(0, root.Pivots), given)
	f.Invert(child, childFactor, given)
	for i := range order * order {
		s.inverse = append(s.inverse, f.Covariance(i/order, i%order))
	}
	return s
}

func randomVector(random *rand.Rand, n int) []float64 {
	v := make([]float64, n)
	for i := range v {
		v[i] = random.NormFloat64()
	}
	return v
}

func TestFrontsAgreeWithGonum(t *testing.T) {
	shapes := [][2]int{{70, 33}, {3, 230}, {170, 0}, {175, 205}}
	for pivots := range 18 {
		for rest := range 18 {
			shapes = append(shapes, [2]int{pivots, rest + max(1-pivots, 0)})
		}
	}
	eachKernel(t, func(t *testing.T) {
		random, f := rand.New(rand.NewPCG(1, 2)), &Front{Parallel: inParallel}
		for _, shape := range shapes {
			order := shape[0] + shape[1]
			a, b := randomDefinite(random, order), mat.NewVecDense(order, randomVector(random, order))
			var cholesky mat.Cholesky
			var x mat.VecDense
			var inverse mat.SymDense
			if !cholesky.Factorize(a) || cholesky.SolveVecTo(&x, b) != nil || cholesky.InverseTo(&inverse) != nil {
				t.Fatal("the test matrix is not definite")
			}
			got, name := solveInTwoFronts(f, a, b.RawVector().Data, shape[0]), fmt.Sprint(shape)
			near(t, name+" log determinant", got.logDeterminant, cholesky.LogDet())
			near(t, name+" corner", got.corner, -mat.Dot(&x, b))
			for i := range order {
				near(t, name+" solution", got.x[i], x.AtVec(i))
				near(t, name+" second solution", got.again[i], x.AtVec(i))
			}
			name += " inverse"
			for i, value := range got.inverse {
				near(t, name, value, inverse.At(i/order, i%order))
			}
		}
	})
}

func TestThreadsChangeNoBit(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	a, b := randomDefinite(random, 810), randomVector(random, 810)
	alone, shared := solveInTwoFronts(&Front{}, a, b, 370), solveInTwoFronts(&Front{Parallel: inParallel}, a, b, 370)
	if !slices.Equal(alone.x, shared.x) || !slices.Equal(alone.inverse, shared.inverse) || alone.logDeterminant != shared.logDeterminant {
		t.Fatal("threads changed the result")
	}
	near(t, "a diagonal entry of the matrix times its inverse", mat.Dot(mat.NewVecDense(810, mat.Row(nil, 0, a)), mat.NewVecDense(810, alone.inverse[:810])), 1)
}

func TestAssemblyAtScatteredPlaces(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 200 {
		order := 1 + random.IntN(30)
		width, height := 1+random.IntN(order), 1+random.IntN(8)
		var places []int32
		for _, place := range random.Perm(order)[:width] {
			places = append(places, int32(place))
		}
		rows := randomVector(random, width*height)
		var gram mat.SymDense
		gram.SymOuterK(1, mat.NewDense(height, width, rows).T())

		// The same product goes in directly, and through a child that has no pivots.
		var child, parent Front
		sorted, update := slices.Sorted(slices.Values(places)), poisoned(TriangleLen(width))
		ranks := make([]int32, width)
		for i, place := range places {
			ranks[i] = int32(slices.Index(sorted, place))
		}
		child.Begin(Shape{Rest: width})
		child.AddGram(rows, ranks)
		child.Eliminate(nil, nil, update)
		pivots := random.IntN(order + 1)
		parent.Begin(Shape{Pivots: pivots, Rest: order - pivots})
		parent.AddGram(rows, places)
		parent.ExtendAdd(update, sorted)
		for i := range order {
			for j := range i + 1 {
				want := 0.0
				if u, v := slices.Index(places, int32(i)), slices.Index(places, int32(j)); u >= 0 && v >= 0 {
					want = 2 * gram.At(u, v)
				}
				near(t, "an entry", At(parent.values, parent.slot(i), parent.slot(j)), want)
			}
		}
	}
}

func TestWeakPivotGivesTheNullVector(t *testing.T) {
	// Rows 0 to 5 are a chain of springs that nothing holds. Row 6 is sound and row 7 negative.
	shape := Shape{Pivots: 8}
	var f Front
	f.Begin(shape)
	for i := range int32(5) {
		f.AddGram([]float64{0.3, -0.3}, []int32{i, i + 1})
	}
	f.Add(6, 6, 2)
	f.Add(7, 7, -3)
	factor := poisoned(shape.FactorLen())
	_, weak := f.Eliminate(slices.Repeat([]float64{1e-12}, 8), factor, nil)
	if len(weak) != 2 || weak[0].Index != 5 || weak[1] != (WeakPivot{Index: 7, Value: -3}) {
		t.Fatalf("the weak pivots are %v", weak)
	}
	x := []float64{5: 1, 7: 0}
	shape.Backward(factor, x)
	for i, want := range []float64{1, 1, 1, 1, 1, 1, 0, 0} {
		near(t, "the null vector", x[i], want)
	}
}

func TestDeterminantOutsideTheRangeOfFloats(t *testing.T) {
	for _, scale := range []float64{1e-200, 1e-30, 1e30, 1e200} {
		shape := Shape{Pivots: 21}
		var f Front
		f.Begin(shape)
		for i := range shape.Pivots {
			f.Add(i, i, scale)
		}
		got, _ := f.Eliminate(nil, make([]float64, shape.FactorLen()), nil)
		near(t, "the log determinant", got, 21*math.Log(scale))
	}
}

func BenchmarkFront(b *testing.B) {
	for _, shape := range []Shape{{3, 3, 1}, {6, 12, 1}, {12, 24, 1}, {30, 100, 1}, {120, 400, 1}, {1000, 1500, 1}} {
		k, m := float64(shape.Pivots), float64(shape.Rest)
		flops := k*k*k/3 + k*k*m + k*m*m
		factor, update, given := make([]float64, shape.FactorLen()), make([]float64, shape.UpdateLen()), make([]float64, TriangleLen(shape.Rest))
		var f Front
		run := func(name string, flops float64, do func()) {
			b.Run(fmt.Sprintf("%s/%d+%d", name, shape.Pivots, shape.Rest), func(b *testing.B) {
				for b.Loop() {
					do()
				}
				b.ReportMetric(flops*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
			})
		}
		run("eliminate", flops, func() {
			f.Begin(shape)
			for i := range shape.Pivots {
				f.Add(i, i, 2)
			}
			f.Eliminate(nil, factor, update)
		})
		places := span(1, shape.Rest+2)
		run("extend", m*m/2, func() { f.ExtendAdd(update, places) })
		run("invert", 2*flops, func() { f.Invert(shape, factor, given) })
	}
}
