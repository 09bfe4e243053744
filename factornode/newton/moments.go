package newton

import "github.com/lent-inference/lent/internal/memory"

// moments is the scratch in which one factor's gap and defects are worked out.
type moments struct {
	// cross is the covariance of the residual with the unknowns: J S, row by row.
	cross, block, defects []float64
}

// spread returns the gap tr(J S J')/2.
func (m *moments) spread(jacobian []float64, rows int, covariance []float64, n int) float64 {
	m.cross = memory.Resize(m.cross, rows*n)
	trace, row := 0.0, 0
	for ; row+3 <= rows; row += 3 {
		a, b, c := jacobian[row*n:][:n], jacobian[(row+1)*n:][:n], jacobian[(row+2)*n:][:n]
		for j := range a {
			x, y, z := 0.0, 0.0, 0.0
			for k, s := range covariance[j*n:][:n] {
				x, y, z = x+a[k]*s, y+b[k]*s, z+c[k]*s
			}
			m.cross[row*n+j], m.cross[(row+1)*n+j], m.cross[(row+2)*n+j] = x, y, z
			trace += x*a[j] + y*b[j] + z*c[j]
		}
	}
	for ; row < rows; row++ {
		a := jacobian[row*n:][:n]
		for j := range a {
			x := 0.0
			for k, s := range covariance[j*n:][:n] {
				x += a[k] * s
			}
			m.cross[row*n+j] = x
			trace += x * a[j]
		}
	}
	return max(trace/2, 0)
}

// explained returns, after spread, the part of the gap that the unknowns v from
// first on account for: the defect tr(J S[:,v] inv(S[v,v]) S[v,:] J')/2.
func (m *moments) explained(rows int, covariance []float64, n, first, width int) float64 {
	sum := 0.0
	if width == 1 {
		for row := range rows {
			sum += m.cross[row*n+first] * m.cross[row*n+first]
		}
		return sum / covariance[first*n+first] / 2
	}
	m.block = memory.Resize(m.block, width*width)
	for i := range width {
		copy(m.block[i*width:], covariance[(first+i)*n+first:][:i+1])
	}
	decompose(m.block, width)
	for i := range width {
		l, squares := m.block[i*width:][:i], 0.0
		for row := range rows {
			y := m.cross[row*n+first:][:i+1]
			x := y[i]
			for k, entry := range l {
				x -= entry * y[k]
			}
			y[i], squares = x, squares+x*x
		}
		sum += squares / m.block[i*width+i]
	}
	return sum / 2
}

// decompose turns the lower triangle of a covariance into L and D, with L D L' the
// covariance, and uses the rest of the first row as scratch. Poses far from their anchor
// are so correlated that rounding can take a pivot below zero, so pivots have a floor.
func decompose(a []float64, n int) {
	for j := range n {
		pivotRow := a[j*n:][:j+1]
		pivot, scaled := pivotRow[j], a[1:][:j]
		for k, entry := range pivotRow[:j] {
			scaled[k] = entry * a[k*n+k]
			pivot -= entry * scaled[k]
		}
		pivotRow[j] = max(pivot, epsilon*pivotRow[j], 1e-200)
		reciprocal := 1 / pivotRow[j]
		for i := j + 1; i < n; i++ {
			row := a[i*n:][:j+1]
			x := row[j]
			for k, s := range scaled {
				x -= row[k] * s
			}
			row[j] = x * reciprocal
		}
	}
}
