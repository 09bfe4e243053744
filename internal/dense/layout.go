// Package dense has the dense algebra of one front of a multifrontal Cholesky
// factorisation: assembly, partial factorisation, solves and selected inversion.
//
// Matrices are stored in bands of four rows, column after column, so a band is a
// row of 4x4 tiles. The kernels read that layout in place: nothing is packed, and
// a front of three rows runs the same code as one of three thousand. The layout
// is the same on every processor, so factors and updates may be stored and sent.
//
// Each entry of a result is summed in one fixed order. Its bits depend neither
// on the threads nor on the width of the vectors.
package dense

import "unsafe"

const (
	// side is the number of rows in a band, and of columns in a tile.
	side    = 4
	tileLen = side * side
)

// tile is a 4x4 block, column after column.
type tile = [tileLen]float64

// bands counts the bands that hold that many rows.
func bands(rows int) int { return (rows + side - 1) >> 2 }

// bandStart is the offset of a band in a triangle.
func bandStart(band int) int { return band * (band + 1) * (tileLen / 2) }

// rowStart is the offset of the first entry of a row in a triangle. The entries of a row are side apart.
func rowStart(row int) int { return bandStart(row>>2) + row&3 }

// TriangleLen is the length of the slice that holds a symmetric matrix of that order.
func TriangleLen(order int) int { return bandStart(bands(order)) }

// At returns an entry of a symmetric matrix, such as an update.
func At(triangle []float64, i, j int) float64 {
	return triangle[rowStart(max(i, j))+side*min(i, j)]
}

// Shape gives the rows of a front, in order: the pivots that it eliminates, the
// rest that it passes on, and the right-hand sides. Since a right-hand side b is
// a row, elimination solves Ly = b on the way and leaves -y'y in the corner.
type Shape struct{ Pivots, Rest, Sides int }

// FactorLen is the length of the slice that holds the front's columns of the
// Cholesky factor. They are a triangle for the pivots, with the reciprocal of each
// diagonal entry, and then the bands of the other rows.
func (s Shape) FactorLen() int {
	pivotBands := bands(s.Pivots)
	return bandStart(pivotBands) + bands(s.Rest+s.Sides)*pivotBands*tileLen
}

// UpdateLen is the length of the slice that holds the front's Schur complement.
func (s Shape) UpdateLen() int { return TriangleLen(s.Rest + s.Sides) }

// view points at a tile, and knows how to reach the bands below it. It checks
// nothing: whoever makes one has checked the length of the whole matrix.
type view struct {
	at *float64
	// stride is the distance to the next band. It rises by grow with each band.
	stride, grow int
}

func triangleView(values []float64) view {
	return view{at: unsafe.SliceData(values), stride: tileLen, grow: tileLen}
}

func rectangleView(values []float64, tiles int) view {
	return view{at: unsafe.SliceData(values), stride: tiles * tileLen}
}

// from returns the view that starts so many bands down and tiles to the right.
func (v view) from(band, column int) view {
	offset := band*v.stride + v.grow*(band*(band-1)>>1) + column*tileLen
	return view{at: (*float64)(unsafe.Add(unsafe.Pointer(v.at), 8*offset)), stride: v.stride + band*v.grow, grow: v.grow}
}

func (v view) tile() *tile { return (*tile)(unsafe.Pointer(v.at)) }

// columns returns the columns of so many tiles of the first band.
func (v view) columns(tiles int) [][side]float64 {
	return unsafe.Slice((*[side]float64)(unsafe.Pointer(v.at)), side*tiles)
}
