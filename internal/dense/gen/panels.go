package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/lent-inference/lent/internal/kernel/simd"
)

// The kernels of general products.
var (
	packPanels = simd.Kernel{Name: "packPanels", Params: "packed, from *float64, stride, depth, panels int", Body: emitPackPanels}
	addPanels  = simd.Kernel{
		Name: "addPanels", Body: emitAddPanels,
		Params: "height int, target *float64, stride int, left *float64, down, across int, packed *float64, depth, panels int",
	}
)

// scaled returns an int parameter times a count of bytes.
func scaled(name string, bytes int) reg.Register {
	r := simd.Int(name)
	build.IMUL3Q(operand.U32(bytes), r, r)
	return r
}

func copyOf(r reg.Register) reg.Register {
	copied := build.GP64()
	build.MOVQ(r, copied)
	return copied
}

// repeat emits body as often as count says, which is at least once. It uses count up.
func repeat(count reg.Register, body func()) {
	top := simd.NewLabel("repeat")
	build.Label(top)
	body()
	build.DECQ(count)
	build.JG(operand.LabelRef(top))
}

func emitPackPanels(m simd.Machine) {
	vector := 8 * m.Lanes
	packed, from, stride, panels := simd.Int("packed"), simd.Int("from"), scaled("stride", 8), simd.Int("panels")
	panelBytes := scaled("depth", 2*vector)
	repeat(simd.Int("depth"), func() {
		to, at := copyOf(packed), copyOf(from)
		repeat(copyOf(panels), func() {
			for half := range 2 {
				m.Store(operand.Mem{Base: to, Disp: half * vector}, m.Load(operand.Mem{Base: at, Disp: half * vector}))
			}
			build.ADDQ(panelBytes, to)
			build.ADDQ(operand.U32(2*vector), at)
		})
		build.ADDQ(operand.U32(2*vector), packed)
		build.ADDQ(stride, from)
	})
}

func emitAddPanels(m simd.Machine) {
	height := simd.Int("height")
	for rows := 6; rows > 0; rows-- {
		lower := fmt.Sprint("below", rows)
		build.CMPQ(height, operand.U8(rows))
		build.JNE(operand.LabelRef(lower))
		emitPanelRows(m, rows)
		build.JMP(operand.LabelRef("done"))
		build.Label(lower)
	}
	build.Label("done")
}

// sixRows addresses up to six rows from two registers.
type sixRows struct{ first, fourth, stride reg.Register }

func rowsAt(first, stride reg.Register) sixRows {
	fourth := build.GP64()
	build.LEAQ(operand.Mem{Base: first, Index: stride, Scale: 2}, fourth)
	build.ADDQ(stride, fourth)
	return sixRows{first, fourth, stride}
}

func (r sixRows) at(row, offset int) operand.Mem {
	place := operand.Mem{Base: []reg.Register{r.first, r.fourth}[row/3], Disp: offset}
	if row%3 > 0 {
		place.Index, place.Scale = r.stride, uint8(row%3)
	}
	return place
}

func emitPanelRows(m simd.Machine, rows int) {
	vector := 8 * m.Lanes
	target, packed := rowsAt(simd.Int("target"), scaled("stride", 8)), simd.Int("packed")
	down, across := scaled("down", 8), scaled("across", 8)
	repeat(simd.Int("panels"), func() {
		sums := make([][2]simd.V, rows)
		for row := range sums {
			sums[row] = [2]simd.V{m.Load(target.at(row, 0)), m.Load(target.at(row, vector))}
			build.PREFETCHT0(target.at(row, 2*vector))
		}
		left := rowsAt(simd.Int("left"), down)
		repeat(simd.Int("depth"), func() {
			right := [2]simd.V{m.Load(operand.Mem{Base: packed}), m.Load(operand.Mem{Base: packed, Disp: vector})}
			for row := range sums {
				weight := m.Broadcast(left.at(row, 0))
				m.Accumulate(sums[row][0], weight, right[0])
				m.Accumulate(sums[row][1], weight, right[1])
			}
			build.ADDQ(operand.U32(2*vector), packed)
			build.ADDQ(across, left.first)
			build.ADDQ(across, left.fourth)
		})
		for row := range sums {
			m.Store(target.at(row, 0), sums[row][0])
			m.Store(target.at(row, vector), sums[row][1])
		}
		build.ADDQ(operand.U32(2*vector), target.first)
		build.ADDQ(operand.U32(2*vector), target.fourth)
	})
}
