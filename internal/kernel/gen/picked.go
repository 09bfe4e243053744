package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/lent-inference/lent/internal/kernel/simd"
)

// pickedKernels work on many short rows in one call.
var pickedKernels = []simd.Kernel{
	{Name: "mulPicked", Params: "dst, a, values []float64, at []int32, step, width int", Body: mulPicked},
	{Name: "addToPicked", Params: "a, values []float64, at []int32, step, width int", Body: addToPicked},
	{Name: "expect", Params: "dst, weights []float64, starts []int32, values []float64, at []int32", Body: expect},
	{Name: "forward", Params: "x, weighed, weights, matrix, scales []float64, width int", Body: forward},
	{Name: "backward", Params: "x, passed, weights, matrix, scales []float64, width int", Body: backward},
}

// offset loads an item of a list of int32.
func offset(list, index reg.Register, ahead int) reg.Register {
	value := build.GP64()
	build.MOVLQSX(operand.Mem{Base: list, Index: index, Scale: 4, Disp: 4 * ahead}, value)
	return value
}

// address returns that of an item of an array of float64.
func address(base, index reg.Register) reg.Register {
	pointer := build.GP64()
	build.LEAQ(item(base, index), pointer)
	return pointer
}

// eachPicked emits body for each vector of each picked row, and moves the matrices on by a row after it.
func eachPicked(m simd.Machine, matrices []reg.Register, body func(s simd.Step, picked reg.Register)) {
	values, at, step, width, i := simd.Base("values"), simd.Base("at"), simd.Int("step"), simd.Int("width"), build.GP64()
	build.XORQ(i, i)
	simd.While(i, simd.Len("at"), 0, func() {
		picked := address(values, offset(at, i, 0))
		m.Loop(width, 1, func(s simd.Step) { body(s, picked) })
		for _, matrix := range matrices {
			build.LEAQ(item(matrix, width), matrix)
		}
		build.ADDQ(step, i)
	})
}

func mulPicked(m simd.Machine) {
	dst, a := simd.Base("dst"), simd.Base("a")
	eachPicked(m, []reg.Register{dst, a}, func(s simd.Step, picked reg.Register) { s.Put(dst, m.Mul(s.Get(a), s.Get(picked))) })
}

func addToPicked(m simd.Machine) {
	a := simd.Base("a")
	eachPicked(m, []reg.Register{a}, func(s simd.Step, picked reg.Register) { s.Put(picked, m.Add(s.Get(a), s.Get(picked))) })
}

func expect(m simd.Machine) {
	dst, starts, at, zero := simd.Base("dst"), simd.Base("starts"), simd.Base("at"), m.Zero()
	eachRow(simd.Len("dst"), nil, nil, func(k reg.Register) {
		first, width, sum := offset(starts, k, 0), offset(starts, k, 1), m.Zero()
		build.SUBQ(first, width)
		weights, values := address(simd.Base("weights"), first), address(simd.Base("values"), offset(at, k, 0))
		m.Loop(width, 1, func(s simd.Step) {
			weight := s.Get(weights)
			m.Accumulate(sum, weight, m.Choose(weight, simd.Greater, zero, s.Get(values), zero))
		})
		build.VMOVSD(m.Fold(build.VADDPD, sum), item(dst, k))
	})
}

// timesMatrix returns a step's part of a row times a square matrix. Two sums halve the wait for each other.
func timesMatrix(s simd.Step, row, width reg.Register) simd.V {
	even, odd, cursor, i := s.Zero(), s.Zero(), simd.Base("matrix"), build.GP64()
	top, done := simd.NewLabel("pair"), simd.NewLabel("done")
	build.XORQ(i, i)
	build.Label(top)
	for _, sum := range []simd.V{even, odd} {
		s.Accumulate(sum, s.Get(cursor), s.Broadcast(item(row, i)))
		build.LEAQ(item(cursor, width), cursor)
		build.INCQ(i)
		build.CMPQ(i, width)
		if sum == even {
			build.JGE(operand.LabelRef(done))
		}
	}
	build.JLT(operand.LabelRef(top))
	build.Label(done)
	return s.Add(even, odd)
}

func forward(m simd.Machine) {
	x, weighed, weights, scales, width := simd.Base("x"), simd.Base("weighed"), simd.Base("weights"), simd.Base("scales"), simd.Int("width")
	eachRow(simd.Len("scales"), width, []reg.Register{weighed, weights}, func(k reg.Register) {
		most, scale := m.Zero(), m.Vec()
		m.Loop(width, 1, func(s simd.Step) {
			row := s.Get(x)
			build.VMAXPD(row, most, most)
			s.Put(weighed, m.Mul(row, s.Get(weights)))
		})
		build.VBROADCASTSD(m.Fold(build.VMAXPD, most), most)
		build.VANDPD(simd.Number(math.Inf(1)), most, most)
		build.VPSUBQ(most, m.Const(0x1p1022), scale)
		build.VMOVSD(scale.AsX(), item(scales, k))
		build.LEAQ(item(x, width), x)
		m.Loop(width, 1, func(s simd.Step) { s.Put(x, m.Mul(timesMatrix(s, weighed, width), scale)) })
	})
}

func backward(m simd.Machine) {
	width, end, back := simd.Int("width"), simd.Len("passed"), simd.Int("width")
	build.NEGQ(back)
	x, passed, weights := address(simd.Base("x"), end), address(simd.Base("passed"), end), address(simd.Base("weights"), end)
	left, top := simd.Len("scales"), simd.NewLabel("row")
	build.Label(top)
	scale := m.Broadcast(item(simd.Base("scales"), left).Offset(-8))
	m.Loop(width, 1, func(s simd.Step) { s.Put(x, m.Mul(s.Get(x), scale)) })
	build.LEAQ(item(passed, back), passed)
	build.LEAQ(item(weights, back), weights)
	m.Loop(width, 1, func(s simd.Step) {
		product := timesMatrix(s, x, width)
		s.Put(passed, product)
		s.Put(address(x, back), m.Mul(product, s.Get(weights)))
	})
	build.LEAQ(item(x, back), x)
	build.DECQ(left)
	build.JNZ(operand.LabelRef(top))
}
