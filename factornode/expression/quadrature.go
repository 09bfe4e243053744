package expression

import (
	"math"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/formula"
	"github.com/lent-inference/lent/internal/kernel"
)

const (
	// together is how many factors are tilted at a time, each on so many nodes.
	together = 32
	nodes    = 49
	// widest is how far the nodes reach, in widths of the peak, before too few would be left on it.
	widest = 200
	// leastVariance is that below which a Gaussian counts as a point.
	leastVariance = 1e-9
)

// quadrature multiplies Gaussians by any log weight of one number. It climbs to
// the peak of each product, and sums over nodes that are dense there and thin
// out to cover the whole Gaussian.
type quadrature struct {
	// Each takes the columns and the number. derivatives gives the log weight and its first two.
	logs, derivatives, slopes *formula.Program
}

func newQuadrature(source Source, log, at formula.Node) quadrature {
	inputs, by := append(source.Inputs[:len(source.Inputs):len(source.Inputs)], at), []formula.Node{at}
	first := source.Gradient(log, by)[0]
	return quadrature{
		logs: source.Compile(inputs, log), derivatives: source.Compile(inputs, log, first, source.Gradient(first, by)[0]),
		slopes: slopeProgram(source.Builder, inputs, log),
	}
}

// climb is the search for one peak.
type climb struct {
	// at is the best point so far, and height the log of the product there. The rest is of the weight.
	at, height, log, slope, bend float64
	move                         float64
}

type workspace struct {
	climbs         [together]climb
	factors        [together * nodes]int32
	points, masses [together * nodes]float64
}

var workspaces = sync.Pool{New: func() any { return &workspace{} }}

// tilt also adds to gradient, unless that is nil, the expected gradient of the log weight.
func (q *quadrature) tilt(r *rows, first int, t factornode.Tilt, gradient []float64) {
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	for done := 0; done < len(t.Means); done += together {
		n := min(together, len(t.Means)-done)
		means, variances := t.Means[done:][:n], t.Variances[done:][:n]
		q.findPeaks(r, first+done, means, variances, w)
		for i := range n {
			w.placeNodes(i, first+done+i, means[i], variances[i])
		}
		j := job{factors: w.factors[:n*nodes], count: n * nodes, given: w.points[:], width: 1}
		r.sweep(q.logs, j, func(m *formula.Machine, lane, count int) {
			for i, log := range m.Output(0)[:count] {
				if w.masses[lane+i] += log; math.IsNaN(log) {
					w.masses[lane+i] = math.Inf(-1)
				}
			}
		})
		for i := range n {
			w.setSite(i, &t, done+i)
		}
		if gradient != nil {
			r.addSlopes(q.slopes, j, w.masses[:], gradient)
		}
	}
}

// findPeaks takes Newton's steps, which it halves where they lead down and doubles where they fall short.
func (q *quadrature) findPeaks(r *rows, first int, means, variances []float64, w *workspace) {
	for i, mean := range means {
		w.climbs[i], w.points[i] = climb{at: mean, height: math.Inf(-1)}, mean
	}
	for step, moving := 0, true; moving && step < 200; step++ {
		moving = false
		r.sweep(q.derivatives, job{first: first, count: len(means), given: w.points[:], width: 1}, func(m *formula.Machine, lane, count int) {
			for k := range count {
				i, log := lane+k, m.Output(0)[k]
				c, x, variance := &w.climbs[i], w.points[i], max(variances[i], leastVariance)
				if height := log - (x-means[i])*(x-means[i])/(2*variance); height >= c.height {
					last := c.move
					*c = climb{at: x, height: height, log: log, slope: m.Output(1)[k], bend: -m.Output(2)[k]}
					if c.move = (variance*c.slope - (x - means[i])) / (1 + variance*max(c.bend, 0)); c.move/last > 0.4 && last != 0 {
						c.move = math.Copysign(max(math.Abs(c.move), 2*math.Abs(last)), last)
					}
					// Under a Gaussian that is nearly flat, a weight that bends up would send the step anywhere.
					reach := 4 + 2*math.Abs(x-means[i])
					c.move = max(-reach, min(c.move, reach))
				} else {
					c.move /= 3
				}
				if !(math.Abs(c.move) > 1e-3*min(c.width(variance), 1)) || variances[i] < leastVariance {
					c.move = 0
				}
				w.points[i], moving = c.at+c.move, moving || c.move != 0
			}
		})
	}
}

func (c *climb) width(variance float64) float64 {
	if c.bend > 0 {
		variance /= 1 + variance*c.bend
	}
	return math.Sqrt(variance)
}

// placeNodes spaces nodes by a hyperbolic sine, and starts their log masses with the Gaussian and the spacing.
func (w *workspace) placeNodes(i, factor int, mean, variance float64) {
	c, points, masses := &w.climbs[i], w.points[i*nodes:][:nodes], w.masses[i*nodes:][:nodes]
	variance = max(variance, leastVariance)
	scale := 3 * c.width(variance)
	spacing := math.Asinh(min(9*math.Sqrt(variance)/scale, widest)) / (nodes / 2)
	growth, grown := math.Exp(spacing), math.Exp(-spacing*(nodes/2))
	for k := range nodes {
		w.factors[i*nodes+k], points[k], masses[k] = int32(factor), c.at+scale*(grown-1/grown)/2, spacing*scale*(grown+1/grown)/2
		grown *= growth
	}
	kernel.Log(masses, masses)
	normaliser := (math.Log(variance) + belief.LogTwoPi) / 2
	for k, x := range points {
		masses[k] -= (x-mean)*(x-mean)/(2*variance) + normaliser
	}
}

// setSite turns the log masses of the nodes into probabilities, and matches their moments.
func (w *workspace) setSite(i int, t *factornode.Tilt, at int) {
	c, points, masses := &w.climbs[i], w.points[i*nodes:][:nodes], w.masses[i*nodes:][:nodes]
	logMass := floats.Max(masses)
	if !(math.Abs(logMass) <= math.MaxFloat64) {
		clear(masses)
		logMass, t.Precisions[at], t.Shifts[at] = -undefined, 0, 0
	} else {
		kernel.Shift(masses, masses, -logMass)
		kernel.Exp(masses, masses)
		total := kernel.Sum(masses)
		kernel.Scale(masses, masses, 1/total)
		logMass += math.Log(total)
		var off, spread float64
		for k, p := range masses {
			off, spread = off+p*(points[k]-c.at), spread+p*(points[k]-c.at)*(points[k]-c.at)
		}
		if variance := t.Variances[at]; variance < leastVariance {
			t.SetSite(at, c.slope, c.bend)
			logMass = c.log
		} else {
			t.Precisions[at] = 1/max(spread-off*off, 1e-15*min(variance, 1)) - 1/variance
			t.Shifts[at] = t.Precisions[at]*(c.at+off) + (c.at-t.Means[at]+off)/variance
		}
	}
	if t.LogMasses != nil {
		t.LogMasses[at] = logMass
	}
}
