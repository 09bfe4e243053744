// Command gen writes the assembly of package expectation, where each kernel's portable form says what it does.
package main

import (
	"log"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/lent-inference/lent/internal/kernel/simd"
)

func main() {
	const indexed = "firsts, seconds, pairs, weights []float64, vars []int32, step int"
	err := simd.Generate("expectation",
		simd.Kernel{Name: "gather", Params: indexed, Body: gather},
		simd.Kernel{Name: "scatter", Params: indexed, Body: scatter},
		simd.Kernel{Name: "divide", Params: "cavityMeans, cavityVariances, means, variances, precisions, shifts []float64, least float64", Body: divide},
		simd.Kernel{Name: "send", Params: "precisions, shifts, sitePrecisions, siteShifts, means, variances, moreMeans, moreVariances []float64, damping float64", Body: send},
	)
	if err != nil {
		log.Fatal(err)
	}
}

// eachEdge emits a loop that has a variable's pair in one short vector. scales has the weight and its square.
func eachEdge(body func(first, second, pair operand.Mem, scales reg.VecVirtual)) {
	firsts, seconds, pairs, weights := simd.Base("firsts"), simd.Base("seconds"), simd.Base("pairs"), simd.Base("weights")
	vars, step, index, place, one := simd.Base("vars"), simd.Int("step"), build.GP64(), build.GP64(), build.XMM()
	build.XORQ(index, index)
	build.XORQ(place, place)
	build.VMOVUPD(simd.Number(1), one)
	simd.While(index, simd.Len("firsts"), 1, func() {
		v, weight, scales := build.GP64(), build.XMM(), build.XMM()
		build.MOVLQZX(operand.Mem{Base: vars, Index: place, Scale: 4}, v)
		build.ADDQ(v, v)
		build.VMOVDDUP(operand.Mem{Base: weights, Index: place, Scale: 8}, weight)
		build.VUNPCKLPD(weight, one, scales)
		build.VMULPD(weight, scales, scales)
		body(operand.Mem{Base: firsts, Index: index, Scale: 8}, operand.Mem{Base: seconds, Index: index, Scale: 8}, operand.Mem{Base: pairs, Index: v, Scale: 8}, scales)
		build.ADDQ(step, place)
	})
}

func gather(simd.Machine) {
	eachEdge(func(first, second, pair operand.Mem, scales reg.VecVirtual) {
		build.VMULPD(pair, scales, scales)
		build.VMOVSD(scales, first)
		build.VMOVHPD(scales, second)
	})
}

func scatter(simd.Machine) {
	eachEdge(func(first, second, pair operand.Mem, scales reg.VecVirtual) {
		message := build.XMM()
		build.VMOVSD(first, message)
		build.VMOVHPD(second, message, message)
		build.VFMADD213PD(pair, scales, message)
		build.VMOVUPD(message, pair)
	})
}

func divide(m simd.Machine) {
	cavityMeans, cavityVariances, means, variances := simd.Base("cavityMeans"), simd.Base("cavityVariances"), simd.Base("means"), simd.Base("variances")
	precisions, shifts, least, one := simd.Base("precisions"), simd.Base("shifts"), m.Float("least"), m.Const(1)
	m.Loop(simd.Len("cavityMeans"), 2, func(s simd.Step) {
		variance := s.Get(variances)
		scale := m.Div(one, m.Max(m.Sub(one, m.Mul(variance, s.Get(precisions))), least))
		s.Put(cavityMeans, m.Mul(m.Sub(s.Get(means), m.Mul(variance, s.Get(shifts))), scale))
		s.Put(cavityVariances, m.Mul(variance, scale))
	})
}

func send(m simd.Machine) {
	precisions, shifts, sitePrecisions, siteShifts := simd.Base("precisions"), simd.Base("shifts"), simd.Base("sitePrecisions"), simd.Base("siteShifts")
	means, variances, moreMeans, moreVariances := simd.Base("means"), simd.Base("variances"), simd.Base("moreMeans"), simd.Base("moreVariances")
	damping, one := m.Float("damping"), m.Const(1)
	rest := m.Sub(one, damping)
	m.Loop(simd.Len("precisions"), 2, func(s simd.Step) {
		site := s.Get(sitePrecisions)
		scale := m.Div(rest, m.MulAdd(site, m.Add(s.Get(variances), s.Get(moreVariances)), one))
		shift := m.Sub(s.Get(siteShifts), m.Mul(site, m.Add(s.Get(means), s.Get(moreMeans))))
		s.Put(precisions, m.MulAdd(damping, s.Get(precisions), m.Mul(site, scale)))
		s.Put(shifts, m.MulAdd(damping, s.Get(shifts), m.Mul(shift, scale)))
	})
}
