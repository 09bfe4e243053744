package dense

import "math"

// WeakPivot is a pivot that was not above its floor.
type WeakPivot struct {
	Index int
	// Value is what was left on the diagonal when the pivot's turn came.
	Value float64
}

// Eliminate factors the front that was assembled. It fills factor with the
// pivots' columns and update with the Schur complement, and returns the log
// determinant of the pivots' block.
//
// A pivot that is not above its floor (0 if floors is nil) is listed in weak,
// which is valid until the next call. It gets a unit column, as if its variable
// were held fixed, so Backward on its unit vector gives a direction in which the
// matrix is singular or negative.
func (f *Front) Eliminate(floors, factor, update []float64) (logDeterminant float64, weak []WeakPivot) {
	factor, update = factor[:f.shape.FactorLen()], update[:f.shape.UpdateLen()]
	e := elimination{Front: f, floors: floors, pivots: bands(f.shape.Pivots), rest: bands(f.shape.Rest + f.shape.Sides), product: 1}
	f.weak = f.weak[:0]
	if e.pivots == 0 {
		copy(update, f.values)
		return 0, nil
	}
	e.front, e.upper, e.update = triangleView(f.values), triangleView(factor), triangleView(update)
	e.lower = rectangleView(factor[bandStart(e.pivots):], e.pivots)
	width := blockLen(e.pivots, blockDepth)
	for first := 0; first < e.pivots; first += width {
		end := min(first+width, e.pivots)
		e.factorDiagonal(first, end)
		e.finishColumns(first, end)
	}
	for _, pivot := range f.weak {
		factor[rowStart(pivot.Index)+side*pivot.Index] = 1
	}
	return e.logSum + math.Log(e.product), f.weak
}

// elimination is a right-looking Cholesky factorisation by blocks of columns. Its
// kernels read the front and write the factor and the update, so nothing is copied.
type elimination struct {
	*Front
	floors []float64
	// pivots and rest count bands.
	pivots, rest int
	// upper and lower are the factor's rows for the pivots and for the rest.
	front, upper, lower, update view
	// The determinant so far is exp(logSum) * product.
	logSum, product float64
}

// factorDiagonal factors the block of the bands and tile columns from first to end.
func (e *elimination) factorDiagonal(first, end int) {
	l := e.upper.from(first, first)
	for strip := first; strip < end; strip += narrowHeight {
		stripEnd := min(strip+narrowHeight, end)
		if strip > first {
			solveStrip(stripEnd-strip, e.upper.from(strip, first), e.front.from(strip, first), l, 0, strip-first)
		}
		for band := strip; band < stripEnd; band++ {
			row, corner := e.upper.from(band, first), e.front.from(band, band)
			if band > first {
				subtractStrip(1, corner, corner, row, row, band-first, 1)
			}
			e.factorTile(e.upper.from(band, band).tile(), corner.tile(), side*band)
			if below := band + 1; below < stripEnd {
				solveStrip(stripEnd-below, e.upper.from(below, first), e.front.from(below, band), row, band-first, 1)
			}
		}
	}
}

// factorTile keeps square roots off the chain of dependent operations, which bounds the time of small fronts.
func (e *elimination) factorTile(l, a *tile, pivot int) {
	d0, i0 := e.accept(a[0], pivot)
	m1, m2, m3 := a[1]*i0, a[2]*i0, a[3]*i0
	d1, i1 := e.accept(a[5]-m1*a[1], pivot+1)
	a21, a31 := a[6]-m2*a[1], a[7]-m3*a[1]
	n2, n3 := a21*i1, a31*i1
	d2, i2 := e.accept(a[10]-m2*a[2]-n2*a21, pivot+2)
	a32 := a[11] - m3*a[2] - n3*a21
	d3, i3 := e.accept(a[15]-m3*a[3]-n3*a31-a32*i2*a32, pivot+3)
	r0, r1, r2 := math.Sqrt(i0), math.Sqrt(i1), math.Sqrt(i2)
	l[0], l[1], l[2], l[3] = r0, a[1]*r0, a[2]*r0, a[3]*r0
	l[4], l[5], l[6], l[7] = 0, r1, a21*r1, a31*r1
	l[8], l[9], l[10], l[11] = 0, 0, r2, a32*r2
	l[12], l[13], l[14], l[15] = 0, 0, 0, math.Sqrt(i3)

	if product := e.product * ((d0 * d1) * (d2 * d3)); product > 1e-150 && product < 1e150 {
		e.product = product
	} else {
		e.logSum += math.Log(e.product) + math.Log(d0) + math.Log(d1) + math.Log(d2) + math.Log(d3)
		e.product = 1
	}
}

// accept returns a pivot and its reciprocal. For a weak one they are 1 and 0, which clears its column.
func (e *elimination) accept(value float64, index int) (pivot, reciprocal float64) {
	floor := 0.0
	if index < len(e.floors) && index < e.shape.Pivots {
		floor = e.floors[index]
	}
	if value > floor {
		return value, 1 / value
	}
	if index < e.shape.Pivots {
		e.weak = append(e.weak, WeakPivot{Index: index, Value: value})
	}
	return 1, 0
}

// finishColumns solves the rows below a factored block and takes their product
// from all that is to the right. It counts bands from the one below the block.
func (e *elimination) finishColumns(first, end int) {
	count, width := e.pivots-end+e.rest, end-first
	if width == e.pivots && count > 0 && count*width <= smallFront {
		solveBands(count, e.lower, e.front.from(end, 0), e.upper, 0, width)
		corner := e.front.from(end, end)
		subtractTriangle(e.update.at, corner.at, corner.stride, e.lower.at, count, width)
		return
	}
	if !e.worthSharing(count * (count + width) * width / 2) {
		e.solveBelow(first, end, 0, count)
		for band := 0; band < count; band += sharedBands {
			e.subtractBelow(first, end, band, min(band+sharedBands, count))
		}
		return
	}
	// The copy keeps e itself off the heap, for the fronts that are not shared.
	shared := *e
	e.shareBands(count, sharedBands/2, func(from, to int) { shared.solveBelow(first, end, from, to) })
	e.shareBands(count, sharedBands, func(from, to int) { shared.subtractBelow(first, end, from, to) })
}

func (e *elimination) solveBelow(first, end, from, to int) {
	l, later := e.upper.from(first, first), e.pivots-end
	if from < later {
		solveBands(min(to, later)-from, e.upper.from(end+from, first), e.front.from(end+from, first), l, 0, end-first)
		from = later
	}
	if from < to {
		solveBands(to-from, e.lower.from(from-later, first), e.front.from(end+from, first), l, 0, end-first)
	}
}

func (e *elimination) subtractBelow(first, end, from, to int) {
	later := e.pivots - end
	if from < later {
		target, columns := e.front.from(end, end), e.upper.from(end, first)
		p := product{target: target, source: target, left: columns, right: columns, depth: end - first}
		p.lower(from, min(to, later))
		from = later
	}
	if from >= to {
		return
	}
	corner, columns := e.front.from(e.pivots, e.pivots), e.lower.from(0, first)
	p := product{target: e.update, source: corner, left: columns, right: columns, depth: end - first}
	if later > 0 {
		middle := e.front.from(e.pivots, end)
		q := product{target: middle, source: middle, left: columns, right: e.upper.from(end, first), depth: end - first}
		q.rectangle(from-later, to-later, 0, later)
		p.target = corner
	}
	p.lower(from-later, to-later)
}
