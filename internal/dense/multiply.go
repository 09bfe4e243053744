package dense

import (
	"unsafe"

	"github.com/lent-inference/lent/internal/kernel/isa"
	"github.com/lent-inference/lent/internal/memory"
)

// Matrix is numbers in plain rows, or the transpose of such.
type Matrix struct {
	Values        []float64
	Rows, Columns int
	// down and across are the distances to the next row and to the next column.
	down, across int
}

// ByRows returns the matrix whose rows follow each other in values.
func ByRows(values []float64, rows, columns int) Matrix {
	return Matrix{Values: values[:rows*columns], Rows: rows, Columns: columns, down: columns, across: 1}
}

// Transposed returns the transpose, in the same memory.
func (m Matrix) Transposed() Matrix {
	return Matrix{Values: m.Values, Rows: m.Columns, Columns: m.Rows, down: m.across, across: m.down}
}

// The kernel keeps the sums of a few rows of one panel in registers. A panel is two vectors wide.
const (
	panelHeight = 6
	// panelWidth counts the columns of a panel of float64, under AVX2 or in Go.
	panelWidth = 8
	// A block of the right operand has packedWidth columns of packedBytes, so that it stays in the second-level cache.
	packedBytes, packedWidth = 1024, 256
	// sharedOperations is the least work that is worth another thread.
	sharedOperations = 1 << 22
)

// Multiplier is the scratch of general products. It is for one goroutine. The zero Multiplier is ready to use.
type Multiplier struct {
	// Parallel, if not nil, lends threads for large products.
	Parallel func(tiles int, do func(tile int))
	// Coarse multiplies in float32, which vector kernels do twice as fast. Operands
	// below 2e-19 then count as 0, and the target still adds up in float64.
	Coarse bool

	packed             []float64
	coarsePacked, left []float32
	lists              lists
}

// Add adds left * right to target, which is not transposed.
func (m *Multiplier) Add(target, left, right Matrix) {
	if target.Rows != left.Rows || target.Columns != right.Columns || left.Columns != right.Rows || target.across != 1 {
		panic("dense: the shapes of a product do not fit")
	}
	width := panelWidth
	if isa.Active() == isa.AVX512 {
		width *= 2
	}
	if m.Coarse {
		width *= 2
	}
	var sparse lists
	if right.Columns >= sparsePanels*width && left.isSparse() {
		m.lists = lists{memory.Resize(m.lists.filled, left.Rows*min(left.Columns, packedBytes/4)), memory.Resize(m.lists.counts, left.Rows)}
		sparse = m.lists
	}
	if !m.Coarse {
		b := block[float64]{
			target: target, left: left, weights: left.Values, width: width, lists: sparse,
			packPanels: packPanels, addPanels: addPanels, addFilled: addFilledPanels,
		}
		b.multiply(&m.packed, right, packedBytes/8, m.Parallel)
		return
	}
	m.left = memory.Resize(m.left, len(left.Values))
	coarsen(m.left, left.Values)
	b := block[float32]{
		target: target, left: left, weights: m.left, width: width, lists: sparse,
		packPanels: packCoarsePanels, addPanels: addCoarsePanels, addFilled: addFilledCoarsePanels,
	}
	b.multiply(&m.coarsePacked, right, packedBytes/4, m.Parallel)
}

// block is the share of a product that has some columns of the target and some rows of the right operand.
type block[T float32 | float64] struct {
	target, left Matrix
	// weights has the values of left, and packed those of the right operand's block.
	weights, packed                      []T
	column, columns, first, depth, width int
	// lists is empty unless left is sparse.
	lists

	packPanels func(packed *T, from *float64, stride, depth, panels int)
	addPanels  func(height int, target *float64, stride int, left *T, down, across int, packed *T, depth, panels int)
	addFilled  func(target *float64, stride int, left *T, down, across int, packed *T, depth int, filled []uint8, counts []int32)
}

func (b *block[T]) multiply(scratch *[]T, right Matrix, mostDepth int, parallel func(int, func(int))) {
	depth, height := blockLen(right.Rows, mostDepth), b.target.Rows
	for b.column = 0; b.column < right.Columns; b.column += packedWidth {
		for b.first = 0; b.first < right.Rows; b.first += depth {
			b.columns, b.depth = min(packedWidth, right.Columns-b.column), min(depth, right.Rows-b.first)
			*scratch = memory.Resize(*scratch, b.depth*(b.columns+b.width))
			b.packed = *scratch
			b.pack(right)
			tiles := min(height*b.columns*b.depth/sharedOperations, height/panelHeight)
			if parallel == nil || tiles < 4 {
				b.rows(0, height)
				continue
			}
			rows := (height/panelHeight/tiles + 1) * panelHeight
			parallel(tiles, func(tile int) { b.rows(tile*rows, min((tile+1)*rows, height)) })
		}
	}
}

// pack copies the block of the right operand panel after panel, and fills the last one up with zeros.
func (b *block[T]) pack(right Matrix) {
	from, panels := right.Values[b.first*right.down+b.column*right.across:], b.columns/b.width
	if right.across != 1 {
		panels = 0
	} else if panels > 0 {
		b.packPanels(&b.packed[0], &from[0], right.down, b.depth, panels)
	}
	flush := 0.0
	if unsafe.Sizeof(b.packed[0]) == 4 {
		flush = flusher
	}
	for column := panels * b.width; column < b.columns; column += b.width {
		panel, width := b.packed[column*b.depth:][:b.width*b.depth], b.width
		if b.columns-column < width {
			clear(panel)
		}
		for lane := range min(width, b.columns-column) {
			for to, at := lane, (column+lane)*right.across; to < len(panel); to, at = to+width, at+right.down {
				panel[to] = T(from[at] + flush - flush)
			}
		}
	}
}

func (b *block[T]) rows(first, end int) {
	if first >= end {
		return
	}
	skipped, panels, stride := b.addSparse(first, end), b.columns/b.width, b.target.down
	var edge []float64
	if panels*b.width < b.columns {
		edge = make([]float64, panelHeight*b.width)
	}
	for row := first; row < end; row += panelHeight {
		height, left := min(panelHeight, end-row), &b.weights[row*b.left.down+b.first*b.left.across]
		target := b.target.Values[row*stride+b.column:]
		if done := skipped * b.width; panels > skipped {
			b.addPanels(height, &target[done], stride, left, b.left.down, b.left.across, &b.packed[done*b.depth], b.depth, panels-skipped)
		}
		if done := panels * b.width; edge != nil {
			for i := range height {
				copy(edge[i*b.width:], target[i*stride:][done:b.columns])
			}
			b.addPanels(height, &edge[0], b.width, left, b.left.down, b.left.across, &b.packed[done*b.depth], b.depth, 1)
			for i := range height {
				copy(target[i*stride:][done:b.columns], edge[i*b.width:])
			}
		}
	}
}

// flusher, added and taken off, rounds tiny numbers to 0. Their products would be subnormal in float32, which is slow.
const flusher = 0x1p-9

func coarsenPortable(dst []float32, from []float64) {
	for i, x := range from {
		dst[i] = float32(x + flusher - flusher)
	}
}
