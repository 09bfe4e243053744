package dense

import (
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
	widestPanel = 16
	// packedDepth and packedWidth keep a block of the right operand in the second-level cache.
	packedDepth, packedWidth = 128, 256
	// sharedOperations is the least work that is worth another thread.
	sharedOperations = 1 << 25
)

func panelWidth() int {
	if isa.Active() == isa.AVX512 {
		return widestPanel
	}
	return widestPanel / 2
}

// Multiplier is the scratch of general products. It is for one goroutine. The zero Multiplier is ready to use.
type Multiplier struct {
	// Parallel, if not nil, lends threads for large products.
	Parallel func(tiles int, do func(tile int))
	packed   []float64
}

// Add adds left * right to target, which is not transposed. Only the right operand is copied.
func (m *Multiplier) Add(target, left, right Matrix) {
	if target.Rows != left.Rows || target.Columns != right.Columns || left.Columns != right.Rows || target.across != 1 {
		panic("dense: the shapes of a product do not fit")
	}
	depth, width := blockLen(right.Rows, packedDepth), panelWidth()
	for column := 0; column < target.Columns; column += packedWidth {
		columns := min(packedWidth, target.Columns-column)
		for first := 0; first < right.Rows; first += depth {
			b := block{target: target, left: left, column: column, columns: columns, first: first, depth: min(depth, right.Rows-first), width: width}
			m.packed = memory.Resize(m.packed, b.depth*(columns+width))
			b.pack(m.packed, right)
			tiles := min(target.Rows*columns*b.depth/(sharedOperations/8), target.Rows/panelHeight)
			if m.Parallel == nil || tiles < 4 {
				b.rows(m.packed, 0, target.Rows)
				continue
			}
			shared, rows := b, (target.Rows/panelHeight/tiles+1)*panelHeight
			m.Parallel(tiles, func(tile int) { shared.rows(m.packed, tile*rows, min((tile+1)*rows, target.Rows)) })
		}
	}
}

// block is the share of a product that has some columns of the target and some rows of the right operand.
type block struct {
	target, left                         Matrix
	column, columns, first, depth, width int
}

// pack copies the block of the right operand panel after panel, and fills the last one up with zeros.
func (b *block) pack(packed []float64, right Matrix) {
	from, panels := right.Values[b.first*right.down+b.column*right.across:], b.columns/b.width
	if right.across != 1 {
		panels = 0
	} else if panels > 0 {
		packPanels(&packed[0], &from[0], right.down, b.depth, panels)
	}
	for column := panels * b.width; column < b.columns; column += b.width {
		panel := packed[column*b.depth:][:b.width*b.depth]
		if b.columns-column < b.width {
			clear(panel)
		}
		for lane := range min(b.width, b.columns-column) {
			at := (column + lane) * right.across
			for to := lane; to < len(panel); to, at = to+b.width, at+right.down {
				panel[to] = from[at]
			}
		}
	}
}

func (b *block) rows(packed []float64, first, end int) {
	panels, stride := b.columns/b.width, b.target.down
	var edge [panelHeight * widestPanel]float64
	for row := first; row < end; row += panelHeight {
		height, left := min(panelHeight, end-row), &b.left.Values[row*b.left.down+b.first*b.left.across]
		target := b.target.Values[row*stride+b.column:]
		if panels > 0 {
			addPanels(height, &target[0], stride, left, b.left.down, b.left.across, &packed[0], b.depth, panels)
		}
		if done := panels * b.width; done < b.columns {
			for i := range height {
				copy(edge[i*b.width:], target[i*stride:][done:b.columns])
			}
			addPanels(height, &edge[0], b.width, left, b.left.down, b.left.across, &packed[done*b.depth], b.depth, 1)
			for i := range height {
				copy(target[i*stride:][done:b.columns], edge[i*b.width:])
			}
		}
	}
}
