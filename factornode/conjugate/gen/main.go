// Command gen writes the vector kernels of package conjugate. Each does what the
// portable function of its name does, with the four lanes in one register.
package main

import (
	"log"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/lent-inference/lent/internal/kernel/simd"
)

// m has four lanes on every processor.
var m = simd.Machine{Lanes: 4}

func main() {
	const matrix = "starts, columns []int32, below, diagonal []float64, "
	err := simd.Generate("conjugate",
		simd.Kernel{Name: "multiplyRows", Params: matrix + "p, q [][4]float64, keep, curvature *[4]float64", Body: multiplyRows},
		simd.Kernel{Name: "sweepForward", Params: matrix + "r, q [][4]float64, length, norm *[4]float64", Body: sweepForward},
		simd.Kernel{Name: "sweepBackward", Params: matrix + "q [][4]float64", Body: sweepBackward},
		simd.Kernel{Name: "addWeighted", Params: "x, p [][4]float64, weight *[4]float64", Body: addWeighted})
	if err != nil {
		log.Fatal(err)
	}
}

func number(base, index reg.Register) operand.Mem {
	return operand.Mem{Base: base, Index: index, Scale: 8}
}

// lanesAt returns a function that gives the place of an entry in any vector.
func lanesAt(index reg.Register) func(vector reg.Register) operand.Mem {
	first := build.GP64()
	build.MOVQ(index, first)
	build.SHLQ(operand.U8(2), first)
	return func(vector reg.Register) operand.Mem { return number(vector, first) }
}

func pointee(param string) operand.Mem { return operand.Mem{Base: simd.Int(param)} }

// upTo emits body for each value of index from the one that it has, up to end.
func upTo(index, end reg.Register, body func()) {
	again, done := simd.NewLabel("again"), simd.NewLabel("done")
	build.CMPQ(index, end)
	build.JGE(operand.LabelRef(done))
	build.Label(again)
	body()
	build.INCQ(index)
	build.CMPQ(index, end)
	build.JL(operand.LabelRef(again))
	build.Label(done)
}

func eachRow(count reg.Register, body func(row reg.Register)) {
	row := build.GP64()
	build.XORQ(row, row)
	upTo(row, count, func() { body(row) })
}

type sparse struct{ starts, columns, below, diagonal, rows reg.Register }

func newSparse() sparse {
	return sparse{simd.Base("starts"), simd.Base("columns"), simd.Base("below"), simd.Base("diagonal"), simd.Len("diagonal")}
}

func (s sparse) eachEntry(row reg.Register, body func(entry simd.V, column reg.Register)) {
	at, end := build.GP64(), build.GP64()
	build.MOVLQSX(operand.Mem{Base: s.starts, Index: row, Scale: 4}, at)
	build.MOVLQSX(operand.Mem{Base: s.starts, Index: row, Scale: 4, Disp: 4}, end)
	upTo(at, end, func() {
		column := build.GP64()
		build.MOVLQSX(operand.Mem{Base: s.columns, Index: at, Scale: 4}, column)
		body(m.Broadcast(number(s.below, at)), column)
	})
}

func multiplyRows(simd.Machine) {
	s, p, q := newSparse(), simd.Base("p"), simd.Base("q")
	keep, curvature := m.Load(pointee("keep")), m.Zero()
	eachRow(s.rows, func(row reg.Register) {
		own := lanesAt(row)
		direction, sum := m.Load(own(q)), m.Zero()
		build.VFMADD231PD(own(p), keep, direction)
		m.Store(own(p), direction)
		s.eachEntry(row, func(entry simd.V, column reg.Register) {
			other := lanesAt(column)
			build.VFMADD231PD(other(p), entry, sum)
			mirror := m.Load(other(q))
			m.Accumulate(mirror, entry, direction)
			m.Store(other(q), mirror)
		})
		product := m.MulAdd(m.Broadcast(number(s.diagonal, row)), direction, sum)
		m.Store(own(q), product)
		m.Accumulate(curvature, direction, m.Add(product, sum))
	})
	m.Store(pointee("curvature"), curvature)
}

func sweepForward(simd.Machine) {
	s, r, q := newSparse(), simd.Base("r"), simd.Base("q")
	length, norm := m.Load(pointee("length")), m.Zero()
	eachRow(s.rows, func(row reg.Register) {
		own := lanesAt(row)
		sum := m.Load(own(r))
		build.VFNMADD231PD(own(q), length, sum)
		m.Store(own(r), sum)
		s.eachEntry(row, func(entry simd.V, column reg.Register) { build.VFNMADD231PD(lanesAt(column)(q), entry, sum) })
		solved := m.Mul(sum, m.Broadcast(number(s.diagonal, row)))
		m.Store(own(q), solved)
		m.Accumulate(norm, sum, solved)
	})
	m.Store(pointee("norm"), norm)
}

func sweepBackward(simd.Machine) {
	s, q := newSparse(), simd.Base("q")
	eachRow(s.rows, func(done reg.Register) {
		row := build.GP64()
		build.LEAQ(operand.Mem{Base: s.rows, Disp: -1}, row)
		build.SUBQ(done, row)
		solved := m.Load(lanesAt(row)(q))
		s.eachEntry(row, func(entry simd.V, column reg.Register) {
			other := lanesAt(column)(q)
			left := m.Load(other)
			build.VFNMADD231PD(m.Mul(entry, m.Broadcast(number(s.diagonal, column))), solved, left)
			m.Store(other, left)
		})
	})
}

func addWeighted(simd.Machine) {
	x, p, weight := simd.Base("x"), simd.Base("p"), m.Load(pointee("weight"))
	eachRow(simd.Len("x"), func(row reg.Register) {
		own := lanesAt(row)
		sum := m.Load(own(x))
		build.VFMADD231PD(own(p), weight, sum)
		m.Store(own(x), sum)
	})
}
