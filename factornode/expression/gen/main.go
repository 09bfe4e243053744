// Command gen writes the assembly of package expression.
package main

import (
	"log"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/lent-inference/lent/internal/kernel/simd"
)

const strip = 8

func main() {
	kernel := simd.Kernel{Name: "multiplyStrip", Params: "dst, a, b []float64, down, across, depth, width int", Body: multiplyStrip}
	if err := simd.Generate("expression", kernel); err != nil {
		log.Fatal(err)
	}
}

// bytes returns an int parameter that counts numbers, in bytes.
func bytes(param string) reg.Register {
	count := simd.Int(param)
	build.SHLQ(operand.U8(3), count)
	return count
}

func address(of operand.Mem) reg.Register {
	pointer := build.GP64()
	build.LEAQ(of, pointer)
	return pointer
}

func multiplyStrip(m simd.Machine) {
	down, across, width := bytes("down"), bytes("across"), bytes("width")
	thrice := address(operand.Mem{Base: down, Index: down, Scale: 2})
	m.Loop(simd.Int("width"), 1, func(s simd.Step) {
		var sums [strip]simd.V
		for i := range sums {
			sums[i] = s.Zero()
		}
		upper, b, left := simd.Base("a"), address(s.At(simd.Base("b"))), simd.Int("depth")
		lower, top := address(operand.Mem{Base: upper, Index: down, Scale: 4}), simd.NewLabel("depth")
		build.Label(top)
		row := s.Load(operand.Mem{Base: b})
		for half, base := range []reg.Register{upper, lower} {
			for i, at := range []operand.Mem{{Base: base}, {Base: base, Index: down, Scale: 1}, {Base: base, Index: down, Scale: 2}, {Base: base, Index: thrice, Scale: 1}} {
				s.Accumulate(sums[4*half+i], s.Broadcast(at), row)
			}
			build.ADDQ(across, base)
		}
		build.ADDQ(width, b)
		build.DECQ(left)
		build.JNZ(operand.LabelRef(top))
		dst := address(s.At(simd.Base("dst")))
		for _, sum := range sums {
			s.Store(operand.Mem{Base: dst}, sum)
			build.ADDQ(width, dst)
		}
	})
}
