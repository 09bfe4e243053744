// Command gen writes the assembly of package link, where each kernel's portable form says what it does.
package main

import (
	"log"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"github.com/lent-inference/lent/internal/kernel/simd"
)

func main() {
	err := simd.Generate("link",
		simd.Kernel{Name: "standardise", Params: "zs, means, variances []float64", Body: standardise},
		simd.Kernel{Name: "cutSites", Params: "pulls, shrinks, means, variances []float64", Body: cutSites},
		simd.Kernel{Name: "sumLogistic", Params: "masses, odds, growths, rule []float64", Body: sumLogistic},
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

func sumLogistic(m simd.Machine) {
	masses, odds, growths, rule, nodes, one := simd.Base("masses"), simd.Base("odds"), simd.Base("growths"), simd.Base("rule"), simd.Len("rule"), m.Const(1)
	m.Loop(simd.Len("masses"), 1, func(s simd.Step) {
		above, below, growth := s.Repeat(odds), s.Repeat(odds), s.Repeat(growths)
		shrink, mass, first, second, node := m.Div(one, growth), m.Zero(), m.Zero(), m.Zero(), build.GP64()
		build.XORQ(node, node)
		simd.While(node, nodes, 1, func() {
			weight := m.Broadcast(operand.Mem{Base: rule, Index: node, Scale: 8})
			for _, side := range [][2]simd.V{{above, growth}, {below, shrink}} {
				q := m.Div(one, m.Add(side[0], one))
				p := m.Mul(side[0], q)
				weighed := m.Mul(weight, p)
				build.VADDPD(weighed, mass, mass)
				weighed = m.Mul(weighed, q)
				build.VADDPD(weighed, first, first)
				m.Accumulate(second, weighed, m.Sub(q, p))
				build.VMULPD(side[1], side[0], side[0])
			}
		})
		slope := m.Div(first, mass)
		s.Put(masses, mass)
		s.Put(odds, slope)
		s.Put(growths, m.Max(m.Sub(m.Mul(slope, slope), m.Div(second, mass)), simd.Number(0)))
	})
}
