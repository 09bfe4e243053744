package newton

import (
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/internal/memory"
)

// moments is the scratch in which one factor's gap and defects are worked out.
type moments struct {
	// cross is the covariance of the residual with the unknowns: J S, row by row.
	cross, block, defects []float64
}

// ofBlocks returns the gap of a factor, and sets its defects. A channel that is not free has no unknowns.
func (m *moments) ofBlocks(jacobian []float64, rows int, covariance []float64, n int, scope []factornode.Var, offsets []int32) (gap float64) {
	gap, m.defects = m.spread(jacobian, rows, covariance, n), m.defects[:0]
	first := 0
	for _, v := range scope {
		width, defect := int(offsets[v+1]-offsets[v]), 0.0
		if width == n {
			defect = gap
		} else if width > 0 {
			defect = min(m.explained(rows, covariance, n, first, width), gap)
		}
		first, m.defects = first+width, append(m.defects, defect)
	}
	return gap
}

// atLeast is max without its care for signed zeros, which is slow. It turns NaN into the floor.
func atLeast(x, floor float64) float64 {
	if x > floor {
		return x
	}
	return floor
}

func atMost(x, ceiling float64) float64 { return -atLeast(-x, -ceiling) }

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
	const tiniest = 1e-300
	if n == 2 {
		ratio := a[2] / a[0]
		a[2], a[3] = ratio, atLeast(a[3]-ratio*a[2], epsilon*math.Abs(a[3])+tiniest)
	}
	if n <= 2 {
		return
	}
	for j := range n {
		pivotRow := a[j*n:][:j+1]
		pivot, scaled := pivotRow[j], a[1:][:j]
		for k, entry := range pivotRow[:j] {
			scaled[k] = entry * a[k*n+k]
			pivot -= entry * scaled[k]
		}
		pivotRow[j] = atLeast(pivot, epsilon*math.Abs(pivotRow[j])+tiniest)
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

// entropies adds up those of many Gaussians, with a logarithm for every few hundred.
type entropies struct {
	components int
	// The determinants so far multiply to exp(logs) times product, or to exp(logs) if that is 0.
	logs, product float64
}

// add adds so many times the entropy of a covariance, after decompose.
func (e *entropies) add(decomposed []float64, n, times int) {
	e.components += n * times
	for i := range n {
		pivot := decomposed[i*n+i]
		if times < 0 || times > 8 || !(pivot > 1e-20 && pivot < 1e20) {
			e.logs += float64(times) * math.Log(atLeast(pivot, math.SmallestNonzeroFloat64))
			continue
		}
		if e.product < 1e-120 || e.product > 1e120 {
			e.logs, e.product = e.logDeterminant(), 1
		}
		for range times {
			e.product *= pivot
		}
	}
}

func (e *entropies) logDeterminant() float64 {
	if e.product == 0 {
		return e.logs
	}
	return e.logs + math.Log(e.product)
}

func (e *entropies) total() float64 { return belief.GaussianEntropy(e.components, e.logDeterminant()) }
