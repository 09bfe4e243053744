// Command gen writes the assembly of package kernel.
package main

import (
	"log"
	"math"
	"slices"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"github.com/lent-inference/lent/internal/kernel/simd"
)

const unroll = 4

// formula gives the result for one vector. old loads what the destination holds.
type formula func(m simd.Machine, a, b simd.V, old func() simd.V) simd.V

func plain(f func(m simd.Machine, a simd.V, b simd.Operand) simd.V) formula {
	return func(m simd.Machine, a, b simd.V, _ func() simd.V) simd.V { return f(m, a, b) }
}

func accumulated(m simd.Machine, a, b simd.V, old func() simd.V) simd.V {
	sum := old()
	m.Accumulate(sum, a, b)
	return sum
}

func ratio(m simd.Machine, a, b simd.V, _ func() simd.V) simd.V {
	zero := m.Zero()
	return m.Choose(b, simd.Equal, zero, zero, m.Div(a, b))
}

func main() {
	err := simd.Generate("kernel", append(slices.Concat(rowKernels, pickedKernels),
		ofTwo("mul", plain(simd.Machine.Mul)), ofTwo("mulAdd", accumulated), ofTwo("add", plain(simd.Machine.Add)),
		ofTwo("sub", plain(simd.Machine.Sub)), ofTwo("larger", plain(simd.Machine.Max)), ofTwo("ratio", ratio),
		withScalar("scale", plain(simd.Machine.Mul)), withScalar("scaleAdd", accumulated), withScalar("shift", plain(simd.Machine.Add)),
		ofOne("log", simd.Machine.Log), ofOne("exp", simd.Machine.Exp),
		ofOne("tanh", tanh), ofTwo("gate", gate), adam,
		simd.Kernel{Name: "sum", Params: "a []float64", Results: "total float64", Body: sum},
		simd.Kernel{Name: "dot", Params: "a, b []float64", Results: "total float64", Body: dot},
		simd.Kernel{Name: "span", Params: "a []float64", Results: "least, most float64", Body: span},
		simd.Kernel{Name: "bounds", Params: "a []float64", Results: "least, most float64", Body: bounds},
	)...)
	if err != nil {
		log.Fatal(err)
	}
}

func ofOne(name string, f func(simd.Machine, simd.V) simd.V) simd.Kernel {
	return simd.Kernel{Name: name, Params: "dst, a []float64", Body: func(m simd.Machine) {
		dst, a := simd.Base("dst"), simd.Base("a")
		m.Weave(simd.Len("dst"), m.Registers/8, func(s simd.Step) { s.Put(dst, f(s.Machine, s.Get(a))) })
	}}
}

func ofTwo(name string, f formula) simd.Kernel {
	return simd.Kernel{Name: name, Params: "dst, a, b []float64", Body: func(m simd.Machine) {
		dst, a, b := simd.Base("dst"), simd.Base("a"), simd.Base("b")
		m.Loop(simd.Len("dst"), unroll, func(s simd.Step) {
			s.Put(dst, f(m, s.Get(a), s.Get(b), func() simd.V { return s.Get(dst) }))
		})
	}}
}

func withScalar(name string, f formula) simd.Kernel {
	return simd.Kernel{Name: name, Params: "dst, a []float64, s float64", Body: func(m simd.Machine) {
		dst, a, scalar := simd.Base("dst"), simd.Base("a"), m.Float("s")
		m.Loop(simd.Len("dst"), unroll, func(s simd.Step) {
			s.Put(dst, f(m, s.Get(a), scalar, func() simd.V { return s.Get(dst) }))
		})
	}}
}

// accumulators has a register for each unrolled copy of a loop's body.
type accumulators [unroll]simd.V

func startAt(m simd.Machine, x float64) (all accumulators) {
	for i := range all {
		all[i] = m.Const(x)
	}
	return all
}

func (all accumulators) finish(m simd.Machine, instruction func(...operand.Op), result string) {
	for step := 1; step < unroll; step *= 2 {
		for i := 0; i < unroll; i += 2 * step {
			instruction(all[i+step], all[i], all[i])
		}
	}
	simd.Return(result, m.Fold(instruction, all[0]))
}

func sum(m simd.Machine) {
	a, totals := simd.Base("a"), startAt(m, 0)
	m.Loop(simd.Len("a"), unroll, func(s simd.Step) { build.VADDPD(s.Get(a), totals[s.Copy], totals[s.Copy]) })
	totals.finish(m, build.VADDPD, "total")
}

func dot(m simd.Machine) {
	a, b, totals := simd.Base("a"), simd.Base("b"), startAt(m, 0)
	m.Loop(simd.Len("a"), unroll, func(s simd.Step) { m.Accumulate(totals[s.Copy], s.Get(a), s.Get(b)) })
	totals.finish(m, build.VADDPD, "total")
}

func span(m simd.Machine) {
	a, least, most := simd.Base("a"), startAt(m, math.Inf(1)), startAt(m, 0)
	zero, infinity := m.Zero(), m.Const(math.Inf(1))
	m.Loop(simd.Len("a"), unroll, func(s simd.Step) {
		x := s.Get(a)
		build.VMAXPD(x, most[s.Copy], most[s.Copy])
		build.VMINPD(m.Choose(x, simd.Greater, zero, x, infinity), least[s.Copy], least[s.Copy])
	})
	least.finish(m, build.VMINPD, "least")
	most.finish(m, build.VMAXPD, "most")
}

func bounds(m simd.Machine) {
	a, least, most := simd.Base("a"), startAt(m, math.Inf(1)), startAt(m, math.Inf(-1))
	m.Loop(simd.Len("a"), unroll, func(s simd.Step) {
		x := s.Repeat(a)
		build.VMAXPD(x, most[s.Copy], most[s.Copy])
		build.VMINPD(x, least[s.Copy], least[s.Copy])
	})
	least.finish(m, build.VMINPD, "least")
	most.finish(m, build.VMAXPD, "most")
}
