package dense

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/internal/memory"
)

// RootFront is a Front that works on square roots: it factors the Jacobians by QR
// and takes roots of covariances down. It loses half as many digits to a poor
// condition, and takes longer. Its factors are those of a Front. An update has the
// lower triangular root of the Schur complement, and then the right-hand sides as they are.
type RootFront struct {
	shape Shape
	// matrix has the Jacobians or, after Invert, a root of the inverse. part has some columns of the latter.
	matrix, part stack
	// sides has each right-hand side in turn, and then its entry in the corner.
	sides []float64
	weak  []WeakPivot
}

// RootWork is Work for a RootFront that is given so many factors.
func (s Shape) RootWork(factors int) float64 {
	n := float64(s.Pivots + s.Rest)
	return 400 + n*n*n/4 + float64(factors)*(100+n*n/4)
}

// Begin starts a front of zeros.
func (f *RootFront) Begin(shape Shape) {
	f.shape, f.sides = shape, memory.Resize(f.sides, shape.Sides*(shape.Pivots+shape.Rest+1))
	f.matrix.begin(shape.Pivots + shape.Rest)
	clear(f.sides)
}

func (f *RootFront) side(index int) []float64 {
	return f.sides[index*(f.matrix.width+1):][:f.matrix.width+1]
}

// AddDiagonal is Front.AddDiagonal.
func (f *RootFront) AddDiagonal(row int, value float64) { f.matrix.add(row)[row] = math.Sqrt(value) }

// AddSide is Front.AddSide.
func (f *RootFront) AddSide(index, first int, values []float64) {
	addScaled(f.side(index)[first:][:len(values)], values, 1)
}

// AddGram is Front.AddGram.
func (f *RootFront) AddGram(rows []float64, places []int32) {
	lead := int(slices.Min(places))
	for ; len(rows) > 0; rows = rows[len(places):] {
		row := f.matrix.add(lead)
		for j, place := range places {
			row[place] = rows[j]
		}
	}
}

// ExtendAdd is Front.ExtendAdd.
func (f *RootFront) ExtendAdd(update []float64, places []int32) {
	rest := places[:len(places)-f.shape.Sides]
	for j, lead := range rest {
		if At(update, j, j) != 0 {
			row := f.matrix.add(int(lead))
			for i := j; i < len(rest); i++ {
				row[rest[i]] = update[rowStart(i)+side*j]
			}
		}
	}
	for index := range f.shape.Sides {
		b, i := f.side(index), len(rest)+index
		for j, place := range rest {
			b[place] += At(update, i, j)
		}
		b[f.matrix.width] += At(update, i, i)
	}
}

// Eliminate is Front.Eliminate, but the factor is of no use if a pivot is weak.
func (f *RootFront) Eliminate(floors, factor, update []float64) (logDeterminant float64, weak []WeakPivot) {
	shape := f.shape
	factor, update, f.weak = factor[:shape.FactorLen()], update[:shape.UpdateLen()], f.weak[:0]
	clear(factor)
	clear(update)
	f.matrix.triangulate()
	rows := f.matrix.rows
	for j := range side * bands(shape.Pivots) {
		factor[rowStart(j)+side*j] = 1
	}
	for j := range shape.Pivots {
		pivot, floor := 0.0, 0.0
		var row []float64
		if len(rows) > 0 && int(rows[0].lead) == j {
			row, rows = f.matrix.row(rows[0]), rows[1:]
			pivot = row[j] * row[j]
		}
		if floors != nil {
			floor = floors[j]
		}
		if pivot > floor {
			logDeterminant += math.Log(pivot)
			shape.storeColumn(factor, j, row)
		} else {
			f.weak = append(f.weak, WeakPivot{Index: j, Value: pivot})
		}
	}
	f.matrix.store(rows, shape.Pivots, update)
	f.eliminateSides(factor, update)
	return logDeterminant, f.weak
}

// storeColumn writes a row of R as a column of the factor.
func (s Shape) storeColumn(factor []float64, j int, row []float64) {
	factor[rowStart(j)+side*j] = 1 / row[j]
	for i := j + 1; i < s.Pivots; i++ {
		factor[rowStart(i)+side*j] = row[i]
	}
	below, stride := factor[bandStart(bands(s.Pivots)):], bands(s.Pivots)*tileLen
	for i, x := range row[s.Pivots:] {
		below[i>>2*stride+side*j+i&3] = x
	}
}

// store writes triangulated rows, from the column first on, as the columns of a cleared triangle.
func (s *stack) store(rows []stacked, first int, triangle []float64) {
	for _, r := range rows {
		j := int(r.lead) - first
		for i, x := range s.row(r)[r.lead:] {
			triangle[rowStart(j+i)+side*j] = x
		}
	}
}

func (f *RootFront) eliminateSides(factor, update []float64) {
	shape := f.shape
	for index := range shape.Sides {
		b, i := f.side(index), shape.Rest+index
		shape.Forward(factor, b)
		corner, band := b[f.matrix.width], shape.restBand(factor, i>>2)
		for j, y := range b[:shape.Pivots] {
			band[side*j+i&3], corner = y, corner-y*y
		}
		for j, x := range b[shape.Pivots:f.matrix.width] {
			update[rowStart(i)+side*j] = x
		}
		update[rowStart(i)+side*i] = corner
	}
}

// Invert is Front.Invert, given the lower triangular root of the inverse on the rest.
// Each row of the result is how the front's unknowns move with one independent standard normal.
func (f *RootFront) Invert(shape Shape, factor, given []float64) {
	f.shape = shape
	f.matrix.begin(shape.Pivots + shape.Rest)
	for j := range shape.Pivots {
		row := f.matrix.add(0)
		row[j] = 1
		Shape{Pivots: j + 1}.Backward(factor, row)
	}
	for j := range shape.Rest {
		row := f.matrix.add(0)
		for i := j; i < shape.Rest; i++ {
			row[shape.Pivots+i] = given[rowStart(i)+side*j]
		}
		shape.Backward(factor, row)
	}
}

// pick triangulates some columns of the root of the inverse.
func (f *RootFront) pick(places []int32) {
	f.part.begin(len(places))
	if len(places) == 0 {
		return
	}
	// The normal of a pivot moves no later pivot, and none of the rest.
	first := min(int(slices.Min(places)), f.shape.Pivots)
	for _, r := range f.matrix.rows[first:] {
		from, to := f.matrix.row(r), f.part.add(0)
		for j, place := range places {
			to[j] = from[place]
		}
	}
	f.part.triangulate()
}

// Extract fills a triangle with the lower triangular root of the inverse on the rows at the given places.
func (f *RootFront) Extract(places []int32, triangle []float64) {
	f.pick(places)
	clear(triangle[:TriangleLen(len(places))])
	f.part.store(f.part.rows, 0, triangle)
}

// Block fills a square, row by row, with the upper triangular T for which T'T is the inverse on the rows at the given places.
func (f *RootFront) Block(places []int32, square []float64) {
	n := len(places)
	f.pick(places)
	clear(square[:n*n])
	for _, r := range f.part.rows {
		copy(square[int(r.lead)*(n+1):], f.part.row(r)[r.lead:])
	}
}
