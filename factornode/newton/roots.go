package newton

import (
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/memory"
)

// Rounding takes a share of about epsilon times Result.Spread off what a factored
// precision gives, and epsilon times the root of that off what factored Jacobians give.
const (
	// Roots are used from cheapSpread on if they take under cheapRoots times as long, or briefRoots work. Else they are from dearSpread on.
	cheapSpread, dearSpread = 3e10, 1e12
	cheapRoots, briefRoots  = 8, 1e8
	// From hopelessSpread on, even the steps of a search go wrong.
	hopelessSpread = 1e15
)

// roots is the choice between factoring the precision and factoring the Jacobians.
type roots struct {
	// from is the spread at which roots are worth their time, or 0 if the solver has none.
	from float64
	// used tells that steps are made with roots, and failed that the matrix was singular even so.
	used, failed bool
	// spread is that of the last matrix that was probed without damping, or 0.
	spread float64
}

func (r *roots) code(c *codec.Codec) {
	codec.Number(c, &r.from, &r.spread)
	c.Bool(&r.used, &r.failed)
}

// AllowRoots tells that the solver heeds Task.Roots and Task.Probe, and how much work a step is with and without roots.
func (s *Search) AllowRoots(with, without float64) {
	switch {
	case !s.traits.residual:
	case with <= max(cheapRoots*without, briefRoots):
		s.roots.from = cheapSpread
	default:
		s.roots.from = dearSpread
	}
}

func (r *roots) available() bool { return r.from > 0 && !r.used && !r.failed }

// needsCovariances tells that more than the steps rests on the last matrix.
func (s *Search) needsCovariances() bool { return s.temperature == belief.Sum || s.traits.Linear }

// probes tells whether the next step is to measure the spread. The steps alone are
// in danger only on a thin graph, and on any other a probe would add to a large factor.
func (s *Search) probes() bool {
	return s.roots.available() && (s.needsCovariances() || s.roots.spread == 0 && s.roots.from == cheapSpread)
}

// reconsider takes the result of a step. If that is to be made again, with roots or without, it says so.
func (s *Search) reconsider(r *Result) (again bool) {
	if s.Task.Reuse {
		return false
	}
	if s.Task.Probe && s.Task.Damping == 0 {
		s.roots.spread = r.Spread
	}
	switch {
	case s.roots.used && s.suspect(r) && !s.trusted:
		s.roots.used, s.roots.failed = false, true
		// A linear problem has nothing more to try.
		return !s.traits.Linear
	case s.roots.available() && (s.suspect(r) || s.roots.spread > hopelessSpread || s.traits.Linear && s.imprecise()):
		s.roots.used = true
		return true
	}
	return false
}

// imprecise tells that the covariances of the last matrix would lose digits that roots would keep.
func (s *Search) imprecise() bool {
	return s.roots.available() && s.needsCovariances() && s.roots.spread > s.roots.from
}

// ofRoot is ofBlocks, given the upper triangular T for which T'T is the covariance.
// The residual and the unknowns are then vectors of n independent normals, and no variances are subtracted.
func (m *moments) ofRoot(jacobian []float64, rows int, root []float64, n int, scope []factornode.Var, offsets []int32) (gap float64) {
	m.cross, m.defects = memory.Resize(m.cross, rows*n), m.defects[:0]
	for row := range rows {
		for i := range n {
			m.cross[row*n+i] = dot(root[i*n+i:][:n-i], jacobian[row*n+i:])
		}
	}
	gap = squaredNorm(m.cross) / 2
	first := 0
	for _, v := range scope {
		width := int(offsets[v+1] - offsets[v])
		m.defects = append(m.defects, min(m.projected(root, n, first, width)/2, gap))
		first += width
	}
	return gap
}

// projected returns the squared length of the residual within the span of some unknowns.
func (m *moments) projected(root []float64, n, first, width int) (squares float64) {
	m.block = memory.Resize(m.block, width*n)
	for j := range width {
		axis := m.block[j*n:][:n]
		for i := range axis {
			axis[i] = root[i*n+first+j]
		}
		for k := range j {
			earlier := m.block[k*n:][:n]
			share := dot(axis, earlier)
			for i, x := range earlier {
				axis[i] -= share * x
			}
		}
		if length := math.Sqrt(squaredNorm(axis)); length > 0 {
			scale(axis, 1/length)
		}
		for residual := m.cross; len(residual) > 0; residual = residual[n:] {
			along := dot(axis, residual)
			squares += along * along
		}
	}
	return squares
}

func dot(a, b []float64) (sum float64) {
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}

// covariance returns the one that the accountant was given, or whose root it was.
func (a *Accountant) covariance(given []float64, n int) []float64 {
	if !a.Roots {
		return given
	}
	product := memory.Resize(a.moments.block, n*n)
	for i := range n {
		for j := range i + 1 {
			sum := 0.0
			for k := range j + 1 {
				sum += given[k*n+i] * given[k*n+j]
			}
			product[i*n+j], product[j*n+i] = sum, sum
		}
	}
	a.moments.block = product
	return product
}

// pivots overwrites what the accountant was given, so that its diagonal multiplies to the determinant of the covariance.
func (a *Accountant) pivots(given []float64, n int) {
	if !a.Roots {
		decompose(given, n)
		return
	}
	for i := range n {
		given[i*n+i] *= given[i*n+i]
	}
}
