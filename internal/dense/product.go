package dense

// Sizes of blocks, in tiles.
const (
	// blockDepth keeps a strip of the left operand in the first-level cache.
	blockDepth = 40
	// blockWidth keeps a block of the right operand in the second-level cache.
	blockWidth = 48
	// sharedBands is how many bands a thread takes at a time. Every height of strip divides it.
	sharedBands = 12
	// smallFront is the most tiles below the pivots for which calls cost more than strips save.
	smallFront = 32
	// sharedProducts is the fewest products of tiles that are worth waking a thread for.
	sharedProducts = 1 << 14
)

// product stands for target = source - left * right'. Target and source may be the same.
type product struct {
	target, source, left, right view
	// depth counts the tiles in a band of left and of right.
	depth int
}

// rectangle works out the bands from first to end, in the tile columns from column to columnEnd.
func (p *product) rectangle(first, end, column, columnEnd int) {
	for ; column < columnEnd; column += blockWidth {
		width, right := min(blockWidth, columnEnd-column), p.right.from(column, 0)
		for band := first; band < end; {
			height := stripHeight(end - band)
			subtractStrip(height, p.target.from(band, column), p.source.from(band, column), p.left.from(band, 0), right, p.depth, width)
			band += height
		}
	}
}

// lower works out the bands from first to end, up to and including the diagonal.
func (p *product) lower(first, end int) {
	column := 0
	if first >= blockWidth {
		p.rectangle(first, end, 0, first)
		column = first
	}
	for band := first; band < end; {
		height := stripHeight(end - band)
		p.rectangle(band, band+height, column, band+1)
		for step := 1; step < height; step++ {
			p.rectangle(band+step, band+height, band+step, band+step+1)
		}
		band += height
	}
}

// solveBands sets so many bands of x to (source - x0 * l0') / l1'. The first
// known tiles of x are x0, and are given; the same columns of l are l0, and the
// triangle l1 of width tiles follows them. Source starts at the first unknown tile.
func solveBands(count int, x, source, l view, known, width int) {
	for band := 0; band < count; {
		height := stripHeight(count - band)
		solveStrip(height, x.from(band, 0), source.from(band, 0), l, known, width)
		band += height
	}
}

// worthSharing tells whether that many products of tiles should be spread over threads.
func (f *Front) worthSharing(products int) bool {
	return f.Parallel != nil && products >= sharedProducts
}

// blockLen splits count into the fewest blocks of at most limit, and returns their length.
func blockLen(count, limit int) int {
	if count <= limit {
		return count
	}
	blocks := (count + limit - 1) / limit
	return (count + blocks - 1) / blocks
}
