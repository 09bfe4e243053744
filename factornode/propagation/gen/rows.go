package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/lent-inference/lent/internal/kernel/simd"
)

// Rows and columns are transposed in squares of four, at either width.
const side = 4

func zeroed() reg.Register {
	index := build.GP64()
	build.XORQ(index, index)
	return index
}

func plus(x reg.Register, n int) reg.Register {
	sum := build.GP64()
	build.LEAQ(operand.Mem{Base: x, Disp: n}, sum)
	return sum
}

func at(base, index reg.Register) operand.Mem { return operand.Mem{Base: base, Index: index, Scale: 8} }

func address(m operand.Mem) reg.Register {
	pointer := build.GP64()
	build.LEAQ(m, pointer)
	return pointer
}

// transposed loads a square whose lines start at the given places, and returns it transposed.
func transposed(lines [side]operand.Mem) (square [side]reg.VecVirtual) {
	for half := range 2 {
		var pairs [2]reg.VecVirtual
		for i := range pairs {
			pairs[i] = build.YMM()
			build.VBROADCASTF128(lines[i].Offset(16*half), pairs[i])
			build.VINSERTF128(operand.U8(1), lines[i+2].Offset(16*half), pairs[i], pairs[i])
		}
		square[2*half], square[2*half+1] = build.YMM(), build.YMM()
		build.VUNPCKLPD(pairs[1], pairs[0], square[2*half])
		build.VUNPCKHPD(pairs[1], pairs[0], square[2*half+1])
	}
	return square
}

// eachSquare emits square for each whole square of lanes and states, and single for each number that is left.
func eachSquare(square func(columns, rows [side]operand.Mem), single func(column, row operand.Mem)) {
	lanes, lane := simd.Len("starts"), zeroed()
	sweep := func(count int) {
		rows, starts, base := make([]reg.Register, count), simd.Base("starts"), simd.Base("rows")
		for i := range rows {
			rows[i] = build.GP64()
			build.MOVLQZX(operand.Mem{Base: starts, Index: lane, Scale: 4, Disp: 4 * i}, rows[i])
			build.LEAQ(at(base, rows[i]), rows[i])
		}
		column, state := address(at(simd.Base("columns"), lane)), zeroed()
		if count == side {
			simd.While(state, plus(simd.Int("states"), 1-side), side, func() {
				second := address(at(column, lanes))
				third := address(at(second, lanes))
				build.LEAQ(at(third, lanes), second)
				square([side]operand.Mem{{Base: column}, at(column, lanes), {Base: third}, {Base: second}},
					[side]operand.Mem{at(rows[0], state), at(rows[1], state), at(rows[2], state), at(rows[3], state)})
				build.LEAQ(at(second, lanes), column)
			})
		}
		simd.While(state, simd.Int("states"), 1, func() {
			for i, row := range rows {
				single(operand.Mem{Base: column, Disp: 8 * i}, at(row, state))
			}
			build.LEAQ(at(column, lanes), column)
		})
	}
	simd.While(lane, plus(lanes, 1-side), side, func() { sweep(side) })
	simd.While(lane, lanes, 1, func() { sweep(1) })
}

func gatherRows(simd.Machine) {
	eachSquare(func(columns, rows [side]operand.Mem) {
		for i, line := range transposed(rows) {
			build.VMOVUPD(line, columns[i])
		}
	}, copyOne)
}

// scatterRows takes one row after another, since two lanes may have the same.
func scatterRows(simd.Machine) {
	eachSquare(func(columns, rows [side]operand.Mem) {
		for i, line := range transposed(columns) {
			build.VMULPD(rows[i], line, line)
			build.VMOVUPD(line, rows[i])
		}
	}, multiplyOne)
}

func copyOne(column, row operand.Mem) {
	bits := build.GP64()
	build.MOVQ(row, bits)
	build.MOVQ(bits, column)
}

func multiplyOne(column, row operand.Mem) {
	product := build.XMM()
	build.VMOVSD(column, product)
	build.VMULSD(row, product, product)
	build.VMOVSD(product, row)
}

func dampWeights(m simd.Machine) {
	messages, weights, count, lanes := simd.Base("messages"), simd.Base("weights"), simd.Len("messages"), simd.Int("lanes")
	damping := m.Float("damping")
	rest := m.Sub(m.Const(1), damping)
	m.Loop(lanes, 1, func(s simd.Step) {
		eachState := func(body func(state simd.Step)) {
			state := s
			state.Index = plus(s.Index, 0)
			simd.While(state.Index, count, 0, func() {
				body(state)
				build.ADDQ(lanes, state.Index)
			})
		}
		total := m.Zero()
		eachState(func(state simd.Step) { build.VADDPD(state.Get(weights), total, total) })
		share := m.Div(rest, total)
		eachState(func(state simd.Step) {
			const nextTile = 8192
			build.PREFETCHT1(state.At(messages).Offset(nextTile))
			state.Put(messages, m.MulAdd(damping, state.Get(messages), m.Mul(share, state.Get(weights))))
		})
	})
}
