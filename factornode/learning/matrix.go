package learning

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// mostCorrelated is the most components of an item whose covariance is given.
const mostCorrelated = 256

// square is a small matrix, row by row. There may be a million of order 1, where
// gonum's would take thirty times as long.
type square struct {
	n int
	a []float64
}

func newSquare(n int) square { return square{n, make([]float64, n*n)} }

func (m square) row(i int) []float64 { return m.a[i*m.n:][:m.n] }

func (m square) at(i, j int) float64 { return m.a[i*m.n+j] }

// tabulate returns the matrix with the given entries.
func tabulate(n int, entry func(i, j int) float64) square {
	m := newSquare(n)
	for i := range n {
		for j := range n {
			m.a[i*n+j] = entry(i, j)
		}
	}
	return m
}

// symmetric returns scale * (m + m').
func (m square) symmetric(scale float64) square {
	return tabulate(m.n, func(i, j int) float64 { return scale * (m.at(i, j) + m.at(j, i)) })
}

func (m square) transposed() square {
	return tabulate(m.n, func(i, j int) float64 { return m.at(j, i) })
}

// timesTransposed returns m * other'.
func (m square) timesTransposed(other square) square {
	return tabulate(m.n, func(i, j int) float64 { return floats.Dot(m.row(i), other.row(j)) })
}

func (m square) apply(dst, x []float64) {
	for i := range m.n {
		dst[i] = floats.Dot(m.row(i), x)
	}
}

// root returns the lower Cholesky factor, or false if m is not positive definite beyond rounding.
func (m square) root() (square, bool) {
	l := newSquare(m.n)
	for i := range m.n {
		for j := range i + 1 {
			rest := m.at(i, j) - floats.Dot(l.row(i)[:j], l.row(j)[:j])
			if j < i {
				l.row(i)[j] = rest / l.at(j, j)
			} else if l.row(i)[i] = math.Sqrt(rest); !(rest > 1e-13*m.at(i, i)) || math.IsInf(rest, 0) {
				return l, false
			}
		}
	}
	return l, true
}

// inverseOfSquare returns the inverse of m * m', for a lower triangle m.
func (m square) inverseOfSquare() square {
	columns := newSquare(m.n)
	for j := range m.n {
		column := columns.row(j)
		column[j] = 1 / m.at(j, j)
		for i := j + 1; i < m.n; i++ {
			column[i] = -floats.Dot(m.row(i)[j:i], column[j:i]) / m.at(i, i)
		}
	}
	return columns.timesTransposed(columns)
}

// triangle counts the entries of a lower triangle, and is where row n starts in one.
func triangle(n int) int { return n * (n + 1) / 2 }

// logDiagonal tells which coordinates of a triangle are on its diagonal.
func logDiagonal(n int) []bool {
	logs := make([]bool, triangle(n))
	for i := range n {
		logs[triangle(i)+i] = true
	}
	return logs
}

// pack sets free coordinates from a lower triangle: its rows, with logarithms on the diagonal.
func (m square) pack(x []float64) {
	for i := range m.n {
		copy(x[triangle(i):], m.row(i)[:i])
		x[triangle(i)+i] = math.Log(m.at(i, i))
	}
}

// unpack undoes pack. It also returns the log determinant of the triangle's square.
func unpack(n int, x []float64) (root square, logDeterminant float64) {
	root = newSquare(n)
	for i := range n {
		copy(root.row(i)[:i], x[triangle(i):])
		root.row(i)[i] = math.Exp(x[triangle(i)+i])
		logDeterminant += 2 * x[triangle(i)+i]
	}
	return root, logDeterminant
}

// weighTriangle sets the weights of a packed covariance that count observations determine.
func weighTriangle(weights []float64, precision square, count float64) {
	for i := range precision.n {
		for j := range i {
			weights[triangle(i)+j] = math.Sqrt(count * precision.at(i, i))
		}
		weights[triangle(i)+i] = math.Sqrt(2 * count)
	}
}
