package dense

import (
	"unsafe"

	"github.com/lent-inference/lent/internal/memory"
)

// Invert works out the inverse of the whole matrix on the pivots and the rest of
// a front, from the front's factor and the given inverse on the rest, as Extract
// wrote it. Covariance and Extract then read the result.
//
// The inverse Z obeys ZL = inv(L'). With the rest first and the pivots in reverse,
// L' is lower triangular, so the columns of Z come from the kernels that gave those of L.
func (f *Front) Invert(shape Shape, factor, given []float64) {
	f.shape, f.padding = shape, -shape.Pivots&3
	factor, given = factor[:shape.FactorLen()], given[:TriangleLen(shape.Rest)]
	pivots, rest := bands(shape.Pivots), bands(shape.Rest)
	count := pivots + rest
	f.values = memory.Resize(f.values, count*count*tileLen)
	f.transposed = memory.Resize(f.transposed, pivots*rest*tileLen+bandStart(pivots))
	v := inversion{Front: f, pivots: pivots, rest: rest, factor: factor, given: given, z: rectangleView(f.values, count)}
	v.l = view{at: unsafe.SliceData(f.transposed), stride: (rest + 1) * tileLen, grow: tileLen}

	if f.Parallel == nil || len(f.values) < 2*sharedEntries {
		v.load(0, count)
	} else {
		shared := v
		f.shareBands(count, sharedBands, shared.load)
	}
	width := blockLen(pivots, blockDepth)
	for first := rest; first < count; first += width {
		end := min(first+width, count)
		if f.worthSharing(first * end * (end - first)) {
			shared := v
			f.shareBands(first, sharedBands, func(from, to int) { shared.solveAbove(first, end, from, to) })
			f.shareBands(end-first, sharedBands/2, func(from, to int) { shared.startDiagonal(first, end, first+from, first+to) })
		} else {
			for band := 0; band < first; band += sharedBands {
				v.solveAbove(first, end, band, min(band+sharedBands, first))
			}
			v.startDiagonal(first, end, first, end)
		}
		v.finishDiagonal(first, end)
	}
}

// inversion numbers bands and tile columns as its square z does.
type inversion struct {
	*Front
	pivots, rest  int
	factor, given []float64
	// l has a band for each band of pivots: the factor's columns, in the order of z.
	z, l view
}

// zeros stands for any block of zeros, as a view whose bands coincide.
var zeros [blockDepth * tileLen]float64

// load fills the bands from first to end: of z from what is given, and of l from the factor.
func (v *inversion) load(first, end int) {
	for band := first; band < min(end, v.rest); band++ {
		row := v.given[bandStart(band):bandStart(band+1)]
		copy(v.values[band*v.z.stride:], row)
		if band > 0 {
			transposeTiles(v.z.from(0, band), &row[0], band)
		}
		if v.pivots > 0 {
			reverseColumns(v.l.from(0, band), &v.factor[bandStart(v.pivots)+band*v.pivots*tileLen], v.pivots)
		}
	}
	for band := max(first, v.rest); band < end; band++ {
		reversed := band - v.rest
		source := v.pivots - 1 - reversed
		reverseBoth(v.l.from(reversed, band), &v.factor[bandStart(source)], source+1)
	}
}

// solveAbove works out the bands from and to of the columns from first to end, and their mirror image.
func (v *inversion) solveAbove(first, end, from, to int) {
	source, target := view{at: &zeros[0]}, v.z.from(from, first)
	known := 0
	for depth := blockLen(first, blockDepth); first-known > depth; known += depth {
		p := product{target: target, source: source, left: v.z.from(from, known), right: v.l.from(first-v.rest, known), depth: depth}
		p.rectangle(0, to-from, 0, end-first)
		source = target
	}
	solveBands(to-from, v.z.from(from, known), source, v.l.from(first-v.rest, known), first-known, end-first)
	for band := from; band < to; band++ {
		transposeTiles(v.z.from(first, band), v.z.from(band, first).at, end-first)
	}
}

// startDiagonal gives the bands from and to of a diagonal block, from the
// diagonal on, the share of all earlier columns.
func (v *inversion) startDiagonal(first, end, from, to int) {
	for band := from; band < to; {
		height := stripHeight(to - band)
		source, target := view{at: &zeros[0]}, v.z.from(band, band)
		for known := 0; known == 0 || known < first; known += blockDepth {
			subtractStrip(height, target, source, v.z.from(band, known), v.l.from(band-v.rest, known), min(blockDepth, first-known), end-band)
			source = target
		}
		band += height
	}
}

// finishDiagonal works out a diagonal block, one column of tiles after another.
func (v *inversion) finishDiagonal(first, end int) {
	for column := first; column < end; column++ {
		l, corner := v.l.from(column-v.rest, first), v.z.from(column, column)
		solveBands(column-first, v.z.from(first, first), v.z.from(first, column), l, column-first, 1)
		for band := first; band < column; band++ {
			transposeTiles(v.z.from(column, band), v.z.from(band, column).at, 1)
		}
		addInverse(corner.tile(), l.from(0, column-first).tile())
		solveStrip(1, v.z.from(column, first), corner, l, column-first, 1)
		z := corner.tile()
		z[4], z[8], z[12], z[9], z[13], z[14] = z[1], z[2], z[3], z[6], z[7], z[11]
	}
}

// addInverse adds to z the inverse of a diagonal tile of the factor.
func addInverse(z, l *tile) {
	i10, i21, i32 := -l[1]*l[0]*l[5], -l[6]*l[5]*l[10], -l[11]*l[10]*l[15]
	i20, i31 := -(l[2]*l[0]+l[6]*i10)*l[10], -(l[7]*l[5]+l[11]*i21)*l[15]
	z[0], z[1], z[2], z[3] = z[0]+l[0], z[1]+i10, z[2]+i20, z[3]-(l[3]*l[0]+l[7]*i10+l[11]*i20)*l[15]
	z[5], z[6], z[7] = z[5]+l[5], z[6]+i21, z[7]+i31
	z[10], z[11], z[15] = z[10]+l[10], z[11]+i32, z[15]+l[15]
}

// inverseOrder is the number of rows of the square of an inverse.
func (f *Front) inverseOrder() int { return f.shape.Pivots + f.padding + side*bands(f.shape.Rest) }

// Inverse reads single entries of the inverse that Invert worked out, until the front is used again.
type Inverse struct {
	values        []float64
	order, pivots int
}

// Inverse returns the reader of the last inverse.
func (f *Front) Inverse() Inverse { return Inverse{f.values, f.inverseOrder(), f.shape.Pivots} }

// Slot returns what At takes for a row of the front.
func (z *Inverse) Slot(row int32) int {
	if int(row) < z.pivots {
		return z.order - 1 - int(row)
	}
	return int(row) - z.pivots
}

// At returns an entry, given the slots of its row and its column.
func (z *Inverse) At(i, j int) float64 { return z.values[(i&^3)*z.order+i&3+side*j] }

// Covariance returns one entry of the last inverse.
func (f *Front) Covariance(i, j int) float64 {
	z := f.Inverse()
	return z.At(z.Slot(int32(i)), z.Slot(int32(j)))
}

// Block fills a square, row by row, with the inverse on the rows at the given places.
func (f *Front) Block(places []int32, square []float64) {
	n, z := len(places), f.Inverse()
	f.slots = memory.Resize(f.slots, n)
	slots, values := f.slots, f.values
	for i, place := range places {
		slot := z.Slot(place)
		slots[i] = side * slot
		row, target := values[(slot&^3)*z.order+slot&3:], square[i*n:][:i+1]
		for j, column := range slots[:i+1] {
			target[j], square[j*n+i] = row[column], row[column]
		}
	}
}

// Extract fills a triangle with the inverse on the rows at the given places.
func (f *Front) Extract(places []int32, triangle []float64) {
	count, order, z := bands(len(places)), f.inverseOrder(), f.Inverse()
	triangle = triangle[:bandStart(count)]
	// The padding reads any row, and is cleared afterwards.
	f.slots = memory.Resize(f.slots, side*count)
	clear(f.slots[len(places):])
	for i, place := range places {
		if place < 0 || int(place) >= f.shape.Pivots+f.shape.Rest {
			panic("dense: a place is outside its front")
		}
		f.slots[i] = z.Slot(place)
	}
	if f.Parallel == nil || len(triangle) < 2*sharedEntries {
		f.extractBands(triangle, order, 0, count)
	} else {
		f.shareBands(count, sharedEntries/tileLen/count+1, func(first, end int) { f.extractBands(triangle, order, first, end) })
	}
	for row := len(places); row&3 != 0; row++ {
		band := triangle[bandStart(count-1):]
		for at := row & 3; at < len(band); at += side {
			band[at] = 0
		}
		*(*[side]float64)(band[side*row:]) = [side]float64{}
	}
}

func (f *Front) extractBands(triangle []float64, order, first, end int) {
	base := unsafe.Pointer(unsafe.SliceData(f.values))
	row := func(slot int) unsafe.Pointer { return unsafe.Add(base, 8*((slot&^3)*order+slot&3)) }
	for band := first; band < end; band++ {
		rows, target := f.slots[side*band:][:side], unsafe.Pointer(&triangle[bandStart(band)])
		r0, r1, r2, r3 := row(rows[0]), row(rows[1]), row(rows[2]), row(rows[3])
		for j, column := range f.slots[:side*band+side] {
			u := (*[side]float64)(unsafe.Add(target, 8*side*j))
			u[0], u[1], u[2], u[3] = *entry(r0, column), *entry(r1, column), *entry(r2, column), *entry(r3, column)
		}
	}
}
