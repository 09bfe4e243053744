package conjugate

import (
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/lent-inference/lent/internal/kernel/isa"
)

// The method as a whole is tested in package gaussian, against elimination.

func TestKernelsAgreeWithDenseAlgebra(t *testing.T) {
	const n = 23
	random := rand.New(rand.NewPCG(1, 2))
	m, lower, reciprocal := &matrix{owned: n}, mat.NewDense(n, n, nil), mat.NewDiagDense(n, nil)
	for i := range n {
		for j := range i {
			if random.IntN(3) == 0 {
				lower.Set(i, j, random.NormFloat64())
				m.pattern.Items, m.below = append(m.pattern.Items, int32(j)), append(m.below, lower.At(i, j))
			}
		}
		m.pattern.End()
		lower.Set(i, i, 3+random.Float64())
		reciprocal.SetDiag(i, 1/lower.At(i, i))
		m.diagonal, m.reciprocal = append(m.diagonal, lower.At(i, i)), append(m.reciprocal, reciprocal.At(i, i))
	}
	var whole, preconditioner mat.Dense
	whole.Apply(func(i, j int, _ float64) float64 { return lower.At(max(i, j), min(i, j)) }, lower)
	preconditioner.Product(lower, reciprocal, lower.T())
	vector := func() []lanes {
		v := make([]lanes, n)
		for i := range flat(v) {
			flat(v)[i] = random.NormFloat64()
		}
		return v
	}
	dense := func(v []lanes) *mat.Dense { return mat.NewDense(n, laneCount, slices.Clone(flat(v))) }
	for level := range isa.Each {
		check := func(what string, got, want mat.Matrix) {
			if !mat.EqualApprox(got, want, 1e-11) {
				t.Errorf("%v: %s is wrong", level, what)
			}
		}
		checkDots := func(what string, got lanes, a, b []lanes) {
			for lane, dot := range got {
				check(what, mat.NewVecDense(1, []float64{dot}), mat.NewVecDense(1, []float64{floats.Dot(mat.Col(nil, lane, dense(a)), mat.Col(nil, lane, dense(b)))}))
			}
		}
		weights := lanes{0.5, -1, 0, 2}
		plus := func(a, b []lanes, sign float64) *mat.Dense {
			sum := dense(a)
			sum.Apply(func(i, lane int, x float64) float64 { return x + sign*weights[lane]*b[i][lane] }, sum)
			return sum
		}
		var product mat.Dense
		p, q, r, x := vector(), vector(), vector(), vector()

		want := plus(q, p, 1)
		checkDots("the curvature", m.multiply(p, q, weights), p, q)
		product.Mul(&whole, want)
		check("the direction", dense(p), want)
		check("the product", dense(q), &product)

		want = plus(r, q, -1)
		checkDots("the norm", m.descend(r, q, weights), r, q)
		product.Mul(&preconditioner, dense(q))
		check("the residual", dense(r), want)
		check("the preconditioned residual", &product, want)

		want = plus(x, p, 1)
		addWeighted(x, p, &weights)
		check("the solution", dense(x), want)
	}
}
