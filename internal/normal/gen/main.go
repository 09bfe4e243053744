// Command gen writes the assembly of package normal.
package main

import (
	"log"
	"math"

	"github.com/lent-inference/lent/internal/kernel/simd"
	"github.com/lent-inference/lent/internal/normal/mills"
)

// With t = 1/(scale + a), the excess beyond a is t times a smooth function of 2*scale*t - 1.
const scale, degree = 4, 24

func main() {
	if err := simd.Generate("normal", simd.Kernel{Name: "cut", Params: "pulls, shrinks, zs []float64", Body: cut}); err != nil {
		log.Fatal(err)
	}
}

func cut(m simd.Machine) {
	smooth := simd.Interpolate(func(u float64) float64 {
		t := (u + 1) / (2 * scale)
		return mills.Excess(1/t-scale) / t
	}, degree)
	pulls, shrinks, zs := simd.Base("pulls"), simd.Base("shrinks"), simd.Base("zs")
	m.Weave(simd.Len("zs"), m.Registers/8, func(s simd.Step) {
		t := s.Div(s.Const(1), s.Add(s.Abs(s.Get(zs)), simd.Number(scale)))
		excess := s.Mul(t, s.Polynomial(s.MulAdd(t, simd.Number(2*scale), s.Const(-1)), smooth))
		logDensity := s.MulAdd(s.Mul(s.Get(zs), simd.Number(-0.5)), s.Get(zs), s.Const(-0.5*math.Log(2*math.Pi)))
		density := s.NormalExp(s.Max(logDensity, simd.Number(-600)))
		// The probability beyond |z| is density/hazard.
		z := s.Get(zs)
		hazard := s.Add(excess, s.Abs(z))
		pull := s.Choose(z, simd.Less, simd.Number(0), hazard, s.Div(s.Mul(density, hazard), s.Sub(hazard, density)))
		s.Put(shrinks, s.Mul(pull, s.Choose(z, simd.Less, simd.Number(0), excess, s.Add(pull, z))))
		s.Put(pulls, pull)
	})
}
