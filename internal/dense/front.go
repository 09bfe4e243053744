package dense

import (
	"unsafe"

	"github.com/lent-inference/lent/internal/memory"
)

// Front is the scratch in which one front after another is assembled and
// eliminated, or inverted. It is for one goroutine. The zero Front is ready to use.
type Front struct {
	// Parallel, if not nil, lends threads for large fronts.
	Parallel func(tiles int, do func(tile int))

	shape Shape
	// padding counts the unit pivots that fill the last band of pivots.
	padding int
	// values has the triangle of a front in assembly, or the square of an inverse.
	values []float64
	// transposed has the factor as inversion reads it.
	transposed []float64
	slots      []int
	columns    []gramColumn
	weak       []WeakPivot
}

// sharedEntries is the number of entries that one thread takes at a time, in a pass that only moves them.
const sharedEntries = 1 << 15

// Begin starts a front of zeros.
func (f *Front) Begin(shape Shape) {
	f.shape, f.padding = shape, -shape.Pivots&3
	values := memory.Resize(f.values, TriangleLen(shape.Pivots+f.padding+shape.Rest+shape.Sides))
	f.values = values
	if f.Parallel == nil || len(values) < 4*sharedEntries {
		clear(values)
	} else {
		f.Parallel((len(values)+sharedEntries-1)/sharedEntries, func(part int) {
			clear(values[part*sharedEntries : min((part+1)*sharedEntries, len(values))])
		})
	}
	for row := shape.Pivots; row&3 != 0; row++ {
		values[rowStart(row)+side*row] = 1
	}
}

// slot returns where a row of the front is stored.
func (f *Front) slot(row int) int {
	if row >= f.shape.Pivots {
		row += f.padding
	}
	return row
}

// Add adds a value to the entry (i, j) and, since the front is symmetric, to (j, i).
func (f *Front) Add(i, j int, value float64) {
	f.values[rowStart(f.slot(max(i, j)))+side*f.slot(min(i, j))] += value
}

// AddDiagonal adds a value that is not negative to the diagonal.
func (f *Front) AddDiagonal(row int, value float64) {
	slot := f.slot(row)
	f.values[rowStart(slot)+side*slot] += value
}

// AddPair is AddGram for one row with the entries a and b, at the places i and j.
func (f *Front) AddPair(i, j int, a, b float64) {
	i, j = f.slot(i), f.slot(j)
	first, second := rowStart(i), rowStart(j)
	f.values[first+side*i] += a * a
	f.values[second+side*j] += b * b
	f.values[max(first, second)+side*min(i, j)] += a * b
}

// AddSide adds values to a right-hand side, from the column first on. They are all for pivots, or all for the rest.
func (f *Front) AddSide(index, first int, values []float64) {
	if len(values) == 0 {
		return
	}
	row := f.values[rowStart(f.slot(f.shape.Pivots+f.shape.Rest+index))+side*f.slot(first):]
	for j, value := range values {
		row[side*j] += value
	}
}

// ExtendAdd adds the update of a child. The places ascend, and give the row of
// this front for each row of the update.
func (f *Front) ExtendAdd(update []float64, places []int32) {
	update = update[:TriangleLen(len(places))]
	f.slots = memory.Resize(f.slots, len(places))
	last := int32(-1)
	for i, place := range places {
		if place <= last {
			panic("dense: the places of an update do not ascend")
		}
		f.slots[i], last = f.slot(int(place)), place
	}
	if int(last) >= f.shape.Pivots+f.shape.Rest+f.shape.Sides {
		panic("dense: an update does not fit its front")
	}
	count := bands(len(places))
	if f.Parallel == nil || len(update) < 2*sharedEntries {
		f.extendBands(update, 0, count)
		return
	}
	f.shareBands(count, sharedEntries/tileLen/count+1, func(first, end int) { f.extendBands(update, first, end) })
}

// extendBands is the hottest loop outside the kernels, so it goes without bounds checks.
func (f *Front) extendBands(update []float64, first, end int) {
	base := unsafe.Pointer(unsafe.SliceData(f.values))
	for band := first; band < end; band++ {
		source, rows := update[bandStart(band):], f.slots[side*band:]
		if len(rows) < side {
			for i, row := range rows {
				target := unsafe.Add(base, 8*rowStart(row))
				for j, column := range f.slots[:side*band+i+1] {
					*entry(target, column) += source[side*j+i]
				}
			}
			return
		}
		r0, r1 := unsafe.Add(base, 8*rowStart(rows[0])), unsafe.Add(base, 8*rowStart(rows[1]))
		r2, r3 := unsafe.Add(base, 8*rowStart(rows[2])), unsafe.Add(base, 8*rowStart(rows[3]))
		next := unsafe.Pointer(unsafe.SliceData(source))
		for _, column := range f.slots[:side*band+1] {
			u := (*[side]float64)(next)
			*entry(r0, column) += u[0]
			*entry(r1, column) += u[1]
			*entry(r2, column) += u[2]
			*entry(r3, column) += u[3]
			next = unsafe.Add(next, 8*side)
		}
		u := (*[tileLen - side]float64)(next)
		*entry(r1, rows[1]) += u[1]
		*entry(r2, rows[1]) += u[2]
		*entry(r3, rows[1]) += u[3]
		*entry(r2, rows[2]) += u[6]
		*entry(r3, rows[2]) += u[7]
		*entry(r3, rows[3]) += u[11]
	}
}

// entry returns the entry of a row in a column.
func entry(row unsafe.Pointer, column int) *float64 {
	return (*float64)(unsafe.Add(row, 8*side*column))
}

// shareBands lends out count bands in runs, the last run first: in a triangle it is the longest.
func (f *Front) shareBands(count, run int, do func(first, end int)) {
	runs := (count + run - 1) / run
	f.Parallel(runs, func(part int) {
		first := (runs - 1 - part) * run
		do(first, min(first+run, count))
	})
}
