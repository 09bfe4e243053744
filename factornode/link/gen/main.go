// Command gen writes the assembly of package link, where each kernel's portable form says what it does.
package main

import (
	"log"

	"github.com/lent-inference/lent/internal/kernel/simd"
)

func main() {
	err := simd.Generate("link",
		simd.Kernel{Name: "standardise", Params: "zs, means, variances []float64", Body: standardise},
		simd.Kernel{Name: "cutSites", Params: "pulls, shrinks, means, variances []float64", Body: cutSites},
	)
	if err != nil {
		log.Fatal(err)
	}
}

func standardise(m simd.Machine) {
	zs, means, variances := simd.Base("zs"), simd.Base("means"), simd.Base("variances")
	m.Loop(simd.Len("zs"), 2, func(s simd.Step) { s.Put(zs, m.Div(s.Get(means), m.Sqrt(m.Add(s.Get(variances), simd.Number(1))))) })
}

func cutSites(m simd.Machine) {
	pulls, shrinks, means, variances, one := simd.Base("pulls"), simd.Base("shrinks"), simd.Base("means"), simd.Base("variances"), m.Const(1)
	m.Loop(simd.Len("pulls"), 2, func(s simd.Step) {
		variance, shrink := s.Get(variances), s.Get(shrinks)
		scale := m.Div(one, m.MulAdd(variance, m.Max(m.Sub(one, shrink), simd.Number(0)), one))
		s.Put(pulls, m.Mul(m.MulAdd(s.Get(pulls), m.Sqrt(m.Add(variance, one)), m.Mul(shrink, s.Get(means))), scale))
		s.Put(shrinks, m.Mul(shrink, scale))
	})
}
