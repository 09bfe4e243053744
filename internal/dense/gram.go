package dense

import (
	"unsafe"

	"github.com/lent-inference/lent/internal/memory"
)

// gramColumn is some rows of one column of a Jacobian, and where its row and its column start in the front.
type gramColumn struct {
	a             [6]float64
	start, column int
}

// entry returns the entry of the front that two columns share.
func (c *gramColumn) entry(front unsafe.Pointer, start, column int) *float64 {
	return (*float64)(unsafe.Add(front, 8*(max(start, c.start)+min(column, c.column))))
}

// AddGram adds A'A to the rows and columns at the given distinct places. The
// matrix A is in rows, one after another, and has a column for each place.
func (f *Front) AddGram(rows []float64, places []int32) {
	width, order := len(places), f.shape.Pivots+f.shape.Rest+f.shape.Sides
	if width == 0 {
		return
	}
	if width > len(f.columns) {
		f.columns = memory.Make[gramColumn](2 * width)
	}
	columns, front := f.columns[:width], unsafe.Pointer(unsafe.SliceData(f.values))
	for i, place := range places {
		if uint(place) >= uint(order) {
			panic("dense: a place is outside its front")
		}
		slot := f.slot(int(place))
		columns[i].start, columns[i].column = rowStart(slot), side*slot
	}
	// Six rows at a time fill the registers. Six and three are also the rows of the residuals of poses.
	for ; len(rows) >= 6*width; rows = rows[6*width:] {
		addSixRows(front, columns, rows)
	}
	for ; len(rows) >= 3*width; rows = rows[3*width:] {
		addThreeRows(front, columns, rows)
	}
	for ; len(rows) >= width; rows = rows[width:] {
		for i, a := range rows[:width] {
			start, column := columns[i].start, columns[i].column
			for j, b := range rows[:i+1] {
				*columns[j].entry(front, start, column) += a * b
			}
		}
	}
}

func addSixRows(front unsafe.Pointer, columns []gramColumn, rows []float64) {
	width := len(columns)
	for i := range columns {
		own := &columns[i]
		a0, a1, a2, a3, a4, a5 := rows[i], rows[i+width], rows[i+2*width], rows[i+3*width], rows[i+4*width], rows[i+5*width]
		own.a[0], own.a[1], own.a[2], own.a[3], own.a[4], own.a[5] = a0, a1, a2, a3, a4, a5
		start, column, earlier := own.start, own.column, columns[:i+1]
		for j := range earlier {
			c := &earlier[j]
			*c.entry(front, start, column) += (a0*c.a[0] + a1*c.a[1] + a2*c.a[2]) + (a3*c.a[3] + a4*c.a[4] + a5*c.a[5])
		}
	}
}

func addThreeRows(front unsafe.Pointer, columns []gramColumn, rows []float64) {
	width := len(columns)
	for i := range columns {
		own := &columns[i]
		a0, a1, a2 := rows[i], rows[i+width], rows[i+2*width]
		own.a[0], own.a[1], own.a[2] = a0, a1, a2
		start, column, earlier := own.start, own.column, columns[:i+1]
		for j := range earlier {
			c := &earlier[j]
			*c.entry(front, start, column) += a0*c.a[0] + a1*c.a[1] + a2*c.a[2]
		}
	}
}
