// Command gen writes the vector kernels of package dense. Each does what
// the portable function of its name does.
package main

import (
	"fmt"
	"log"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/lent-inference/lent/internal/kernel/simd"
)

// Sizes in bytes.
const (
	columnBytes = 32
	tileBytes   = 4 * columnBytes
	lineBytes   = 64
)

func main() {
	build.Package("github.com/lent-inference/lent/internal/dense")
	err := simd.Generate("dense", append(productKernels(),
		simd.Kernel{Name: "subtractStrip", Params: "height int, target, source, left, right view, depth, width int", Body: eachHeight(strip.subtract)},
		simd.Kernel{Name: "solveStrip", Params: "height int, x, source, l view, known, width int", Body: eachHeight(strip.solve)},
		simd.Kernel{Name: "subtractTriangle", Params: "target, source *float64, stride int, columns *float64, count, depth int", Body: subtractTriangle},
		transpose("transposeTiles", false, false), transpose("reverseColumns", true, false), transpose("reverseBoth", true, true))...)
	if err != nil {
		log.Fatal(err)
	}
}

// eachHeight emits a kernel once for each height of strip, and a branch on the height.
func eachHeight(emit func(strip)) func(simd.Machine) {
	return func(m simd.Machine) {
		strips := []strip{{vectors: 1, stacked: 1}, {vectors: 2, stacked: 1}, {vectors: 3, stacked: 1}}
		if m.Lanes == 8 {
			strips = append(strips, strip{vectors: 3, stacked: 2})
		}
		height := simd.Int("height")
		for _, s := range strips {
			build.CMPQ(height, operand.U8(s.height()))
			build.JNE(operand.LabelRef(s.label("taller")))
			emit(s)
			build.JMP(operand.LabelRef("done"))
			build.Label(s.label("taller"))
		}
		build.Label("done")
	}
}

// cursor walks down the bands of a view.
type cursor struct{ at, stride, grow reg.Register }

func newCursor(view string) cursor {
	field := func(name string) reg.Register { return build.Load(build.Param(view).Field(name), build.GP64()) }
	return cursor{at: field("at"), stride: field("stride"), grow: field("grow")}
}

func (c cursor) next() {
	build.LEAQ(operand.Mem{Base: c.at, Index: c.stride, Scale: 8}, c.at)
	build.ADDQ(c.grow, c.stride)
}

// strip is the shape of a kernel: so many vectors high, with so many bands stacked in each.
type strip struct{ vectors, stacked int }

func (s strip) height() int { return s.vectors * s.stacked }

func (s strip) label(name string) string { return fmt.Sprint(name, s.height()) }

func (s strip) vector() reg.VecVirtual {
	if s.stacked == 2 {
		return build.ZMM()
	}
	return build.YMM()
}

// starts returns the address of each band of a view, in the places that newPlace gives.
func (s strip) starts(view string, newPlace func() operand.Op) []operand.Op {
	c := newCursor(view)
	places := make([]operand.Op, s.height())
	for band := range places {
		if band > 0 {
			c.next()
		}
		places[band] = newPlace()
		build.MOVQ(c.at, places[band])
	}
	return places
}

func inRegister() operand.Op { return build.GP64() }
func onStack() operand.Op    { return build.AllocLocal(8) }

// tiles returns the tile at an offset in each band that one vector holds.
func (s strip) tiles(starts []operand.Op, vector int, offset reg.Register) []operand.Mem {
	var tiles []operand.Mem
	for _, start := range starts[vector*s.stacked:][:s.stacked] {
		base, ok := start.(reg.Register)
		if !ok {
			base = build.GP64()
			build.MOVQ(start, base)
		}
		tiles = append(tiles, operand.Mem{Base: base, Index: offset, Scale: 1})
	}
	return tiles
}

func (s strip) load(tiles []operand.Mem, column int) reg.VecVirtual {
	v := s.vector()
	build.VMOVUPD(tiles[0].Offset(column*columnBytes), v.AsY())
	if s.stacked == 2 {
		build.VINSERTF64X4(operand.U8(1), tiles[1].Offset(column*columnBytes), v, v)
	}
	return v
}

func (s strip) store(v reg.VecVirtual, tiles []operand.Mem, column int) {
	build.VMOVUPD(v.AsY(), tiles[0].Offset(column*columnBytes))
	if s.stacked == 2 {
		build.VEXTRACTF64X4(operand.U8(1), v, tiles[1].Offset(column*columnBytes))
	}
}

func (s strip) broadcast(tile operand.Mem, row, column int) reg.VecVirtual {
	v := s.vector()
	build.VBROADCASTSD(tile.Offset(column*columnBytes+8*row), v)
	return v
}

// sums has, for each vector of the strip, a register for each column of a tile.
type sums [][4]reg.VecVirtual

func (s strip) loadSums(source []operand.Op, offset reg.Register) sums {
	all := make(sums, s.vectors)
	for vector := range all {
		tiles := s.tiles(source, vector, offset)
		for column := range 4 {
			all[vector][column] = s.load(tiles, column)
		}
		// Only large fronts have many tall strips, and only they are outside the cache.
		for _, tile := range tiles[:len(tiles)*(s.vectors/3)] {
			build.PREFETCHT0(tile.Offset(tileBytes))
			build.PREFETCHT0(tile.Offset(tileBytes + lineBytes))
		}
	}
	return all
}

func (s strip) storeSums(all sums, target []operand.Op, offset reg.Register) {
	for vector := range all {
		tiles := s.tiles(target, vector, offset)
		for column, sum := range all[vector] {
			s.store(sum, tiles, column)
		}
	}
}

// rightOperand keeps in registers only its current band and the next, which it prefetches.
type rightOperand struct {
	band, following reg.Register
	stride, grow    operand.Op
}

func newRightOperand(view string) rightOperand {
	c := newCursor(view)
	r := rightOperand{band: build.GP64(), following: c.at, stride: onStack(), grow: onStack()}
	build.MOVQ(c.stride, r.stride)
	build.MOVQ(c.grow, r.grow)
	return r
}

func (r rightOperand) next() {
	stride := build.GP64()
	build.MOVQ(r.following, r.band)
	build.MOVQ(r.stride, stride)
	build.LEAQ(operand.Mem{Base: r.band, Index: stride, Scale: 8}, r.following)
	build.ADDQ(r.grow, stride)
	build.MOVQ(stride, r.stride)
}

// accumulate takes left * right' from the sums, over depth bytes, and returns a register that holds depth.
func (s strip) accumulate(all sums, left []operand.Op, right rightOperand, depth operand.Op) reg.Register {
	offset := build.GP64()
	build.XORQ(offset, offset)
	build.CMPQ(offset, depth)
	build.JGE(operand.LabelRef(s.label("summed")))
	build.Label(s.label("deeper"))
	for line := 0; line < tileBytes && right.following != nil; line += lineBytes {
		build.PREFETCHT0(operand.Mem{Base: right.following, Index: offset, Scale: 1, Disp: line})
	}
	for step := range 4 {
		columns := make([]reg.VecVirtual, s.vectors)
		for vector := range columns {
			columns[vector] = s.load(s.tiles(left, vector, offset), step)
		}
		for row := range 4 {
			weight := s.broadcast(operand.Mem{Base: right.band, Index: offset, Scale: 1}, row, step)
			for vector, column := range columns {
				build.VFNMADD231PD(column, weight, all[vector][row])
			}
		}
	}
	build.ADDQ(operand.U32(tileBytes), offset)
	build.CMPQ(offset, depth)
	build.JL(operand.LabelRef(s.label("deeper")))
	build.Label(s.label("summed"))
	return offset
}

// tileCount returns a parameter that counts tiles as bytes, on the stack.
func tileCount(name string) operand.Op {
	count, place := simd.Int(name), onStack()
	build.IMUL3Q(operand.U32(tileBytes), count, count)
	build.MOVQ(count, place)
	return place
}

// eachTile runs the body for the offset of each of width tiles, of which there is at least one.
func (s strip) eachTile(body func(offset reg.Register)) {
	width, offset := tileCount("width"), build.GP64()
	build.XORQ(offset, offset)
	build.Label(s.label("tile"))
	body(offset)
	build.ADDQ(operand.U32(tileBytes), offset)
	build.CMPQ(offset, width)
	build.JL(operand.LabelRef(s.label("tile")))
}

func (s strip) subtract() {
	target, source, left := s.starts("target", onStack), s.starts("source", onStack), s.starts("left", inRegister)
	right, depth := newRightOperand("right"), tileCount("depth")
	s.eachTile(func(offset reg.Register) {
		right.next()
		all := s.loadSums(source, offset)
		s.accumulate(all, left, right, depth)
		s.storeSums(all, target, offset)
	})
}

func (s strip) solve() {
	source, x := s.starts("source", onStack), s.starts("x", inRegister)
	l, known := newRightOperand("l"), tileCount("known")
	s.eachTile(func(offset reg.Register) {
		l.next()
		all := s.loadSums(source, offset)
		unknown := s.accumulate(all, x, l, known)
		diagonal := operand.Mem{Base: l.band, Index: unknown, Scale: 1}
		for column := range 4 {
			reciprocal := s.broadcast(diagonal, column, column)
			for _, sum := range all {
				build.VMULPD(reciprocal, sum[column], sum[column])
			}
			for row := column + 1; row < 4; row++ {
				weight := s.broadcast(diagonal, row, column)
				for _, sum := range all {
					build.VFNMADD231PD(sum[column], weight, sum[row])
				}
			}
		}
		s.storeSums(all, x, unknown)
		build.ADDQ(operand.U32(tileBytes), known)
	})
}

// subtractTriangle takes one tile at a time. Its sums are short, so the processor overlaps several tiles.
func subtractTriangle(simd.Machine) {
	s := strip{vectors: 1, stacked: 1}
	target, source, stride := simd.Int("target"), simd.Int("source"), simd.Int("stride")
	columns, depth, width, end := simd.Int("columns"), simd.Int("depth"), build.GP64(), tileCount("count")
	left, right, offset := build.GP64(), build.GP64(), build.GP64()
	build.IMUL3Q(operand.U32(tileBytes), depth, depth)
	build.MOVQ(columns, left)
	build.XORQ(width, width)
	build.Label("band")
	build.ADDQ(operand.U32(tileBytes), width)
	build.MOVQ(columns, right)
	build.XORQ(offset, offset)
	build.Label("tile")
	all := s.loadSums([]operand.Op{source}, offset)
	s.accumulate(all, []operand.Op{left}, rightOperand{band: right}, depth)
	s.storeSums(all, []operand.Op{target}, offset)
	build.ADDQ(depth, right)
	build.ADDQ(operand.U32(tileBytes), offset)
	build.CMPQ(offset, width)
	build.JL(operand.LabelRef("tile"))
	build.ADDQ(depth, left)
	build.ADDQ(width, target)
	build.LEAQ(operand.Mem{Base: source, Index: stride, Scale: 8}, source)
	build.ADDQ(operand.U8(tileBytes/8), stride)
	build.CMPQ(width, end)
	build.JL(operand.LabelRef("band"))
}

func transpose(name string, reverseColumns, reverseRows bool) simd.Kernel {
	body := func(simd.Machine) { emitTranspose(reverseColumns, reverseRows) }
	return simd.Kernel{Name: name, Params: "target view, band *float64, count int", Body: body}
}

func emitTranspose(reverseColumns, reverseRows bool) {
	target, source, count := newCursor("target"), simd.Int("band"), simd.Int("count")
	step, firstColumn, firstRow := tileBytes, 0, 0
	if reverseColumns {
		length := build.GP64()
		build.IMUL3Q(operand.U32(tileBytes), count, length)
		build.LEAQ(operand.Mem{Base: source, Index: length, Scale: 1, Disp: -tileBytes}, source)
		step, firstColumn = -tileBytes, 3
	}
	if reverseRows {
		firstRow = 3
	}
	build.Label("tile")
	for row := 0; row < 4; row += 2 {
		// Two rows of the even columns, and of the odd ones, interleave into those rows whole.
		var halves [2]reg.VecVirtual
		for parity := range halves {
			pair := func(column int) operand.Mem {
				return operand.Mem{Base: source, Disp: (column^firstColumn)*columnBytes + 8*row}
			}
			halves[parity] = build.YMM()
			build.VMOVUPD(pair(parity), halves[parity].AsX())
			build.VINSERTF128(operand.U8(1), pair(parity+2), halves[parity], halves[parity])
		}
		low, high := build.YMM(), build.YMM()
		build.VUNPCKLPD(halves[1], halves[0], low)
		build.VUNPCKHPD(halves[1], halves[0], high)
		build.VMOVUPD(low, operand.Mem{Base: target.at, Disp: (row ^ firstRow) * columnBytes})
		build.VMOVUPD(high, operand.Mem{Base: target.at, Disp: ((row + 1) ^ firstRow) * columnBytes})
	}
	target.next()
	build.LEAQ(operand.Mem{Base: source, Disp: step}, source)
	build.DECQ(count)
	build.JG(operand.LabelRef("tile"))
}
