package link

import (
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/normal"
)

// concave is a log weight that bends down everywhere, and most sharply near 0.
type concave struct {
	// at returns the log weight, its derivative, and minus its second derivative.
	at func(x, value float64) (log, slope, bend float64)
	// step is the widest at which the trapezoid rule resolves the weight to about eleven digits.
	step float64
}

func tiltLogit(t factornode.Tilt, _ []float64) {
	weight := concave{step: 0.7, at: func(x, _ float64) (log, slope, bend float64) {
		small := math.Exp(-math.Abs(x))
		large := 1 / (1 + small)
		if slope = large; x > 0 {
			slope = small * large
		}
		return min(x, 0) - math.Log1p(small), slope, small * large * large
	}}
	for i := range t.Means {
		if !tiltLogitEvenly(&t, i) {
			weight.tilt(&t, i, 0)
		}
	}
}

// evenSpacing is that of the finest nodes on a standard normal, and evenMasses has their masses from the middle out.
const evenSpacing = 0.175

var evenMasses = func() (masses [65]float64) {
	for k := range masses {
		masses[k] = evenSpacing * math.Exp(normal.LogDensity(evenSpacing*float64(k)))
	}
	return masses
}()

// tiltLogitEvenly serves all but a wide or a remote Gaussian. The logistic moves
// the peak by at most the variance, so nodes around the mean will do, and the
// exponentials at even nodes are powers of one number.
func tiltLogitEvenly(t *factornode.Tilt, i int) bool {
	mean, deviation, every := t.Means[i], math.Sqrt(t.Variances[i]), 1
	switch {
	case !(deviation <= 3.6 && math.Abs(mean) <= 200):
		return false
	case deviation <= 0.8:
		every = 4
	case deviation <= 1.8:
		every = 2
	}
	// Each sums the logistic p or one of its derivatives: pq and pq(q - p).
	var mass, first, second float64
	growth, above := math.Exp(evenSpacing*float64(every)*deviation), math.Exp(mean)
	shrink, below, weight := 1/growth, above, evenMasses[0]/2
	for k, end := 0, int((7.5+deviation)/evenSpacing); ; above, below, weight = above*growth, below*shrink, evenMasses[k] {
		qa, qb := 1/(1+above), 1/(1+below)
		pa, pb := above*qa, below*qb
		mass, first, second = mass+weight*(pa+pb), first+weight*(pa*qa+pb*qb), second+weight*(pa*qa*(qa-pa)+pb*qb*(qb-pb))
		if k += every; k > end {
			break
		}
	}
	slope := first / mass
	if t.SetSite(i, slope, max(slope*slope-second/mass, 0)); t.LogMasses != nil {
		t.LogMasses[i] = math.Log(mass * float64(every))
	}
	return true
}

func tiltPoisson(t factornode.Tilt, counts []float64) {
	weight := concave{step: 0.3, at: func(x, count float64) (log, slope, bend float64) {
		const largestLog = 300
		rate := math.Exp(min(x, largestLog)) * (1 + max(x-largestLog, 0))
		return count*x - rate, count - rate, rate
	}}
	for i := range t.Means {
		count := counts[i%len(counts)]
		if weight.tilt(&t, i, count); t.LogMasses != nil {
			logFactorial, _ := math.Lgamma(count + 1)
			t.LogMasses[i] -= logFactorial
		}
	}
}

// peak finds where the weight times a Gaussian is largest, by Newton's method within a bracket.
func (c *concave) peak(mean, variance, value float64) float64 {
	_, slope, _ := c.at(mean, value)
	x, low, high := mean, min(mean, mean+variance*slope), max(mean, mean+variance*slope)
	lastMove := math.Inf(1)
	for range 200 {
		_, slope, bend := c.at(x, value)
		rise, sharpness := variance*slope-(x-mean), 1+variance*bend
		if rise > 0 {
			low = x
		} else {
			high = x
		}
		move := rise / sharpness
		// The peak only centres the rule, so it need not be precise.
		if math.Abs(move) < 0.01*math.Sqrt(min(variance/sharpness, 1)) {
			break
		}
		if !(x+move > low && x+move < high) || math.Abs(move) > lastMove/2 {
			// The bracket may span hundreds of orders of magnitude.
			move = math.Sinh((math.Asinh(low)+math.Asinh(high))/2) - x
		}
		x, lastMove = x+move, math.Abs(move)
	}
	return x
}

// moments sums a density's mass, and its moments of the distance from the peak, of the slope and of the bend.
type moments struct{ mass, distance, square, slope, slopeSquare, bend float64 }

// tilt integrates by the trapezoid rule, outwards from the peak until nothing is left.
// For a smooth integrand that dies away its error falls exponentially with the step.
func (c *concave) tilt(t *factornode.Tilt, i int, value float64) {
	mean, variance := t.Means[i], t.Variances[i]
	// A Gaussian so narrow is a point, to the last digit.
	if log, slope, bend := c.at(mean, value); variance*(1+bend+slope*slope) < 1e-16 || math.IsNaN(mean+variance) {
		if t.SetSite(i, slope, bend); t.LogMasses != nil {
			t.LogMasses[i] = log
		}
		return
	}
	peak := c.peak(mean, variance, value)
	peakLog, peakSlope, peakBend := c.at(peak, value)
	width := math.Sqrt(variance / (1 + variance*peakBend))
	var sum moments
	for _, direction := range [2]float64{1, -1} {
		nodes := c.nodes(peak, width, math.Sqrt(variance))
		for k := min(direction, 0); ; k += direction {
			distance, span := nodes.at(k)
			log, slope, bend := c.at(peak+distance, value)
			log += -peakLog - distance*(distance+2*(peak-mean))/(2*variance)
			const negligible, mostNodes = -32, 1e4
			if !(log > negligible) || math.Abs(k) > mostNodes {
				break
			}
			mass, slope := span*math.Exp(log), slope-peakSlope
			sum = moments{sum.mass + mass, sum.distance + mass*distance, sum.square + mass*distance*distance,
				sum.slope + mass*slope, sum.slopeSquare + mass*slope*slope, sum.bend + mass*bend}
		}
	}
	if t.LogMasses != nil {
		t.LogMasses[i] = peakLog - (peak-mean)*(peak-mean)/(2*variance) + math.Log(sum.mass/math.Sqrt(2*math.Pi*variance))
	}
	// Dividing out the Gaussian loses digits where the weight hardly changes it, and the derivatives lose them elsewhere.
	if slope := sum.slope / sum.mass; variance < 1 && variance*peakBend < 1 {
		t.SetSite(i, peakSlope+slope, (sum.bend-sum.slopeSquare)/sum.mass+slope*slope)
		return
	}
	distance := sum.distance / sum.mass
	precision := 1 / (sum.square/sum.mass - distance*distance)
	t.Precisions[i], t.Shifts[i] = precision-1/variance, (peak+distance)*precision-mean/variance
}

// grid is evenly spaced or, if stretched, spaced in proportion to the distance from 0.
type grid struct {
	peak, step float64
	stretched  bool
}

func (c *concave) nodes(peak, width, deviation float64) grid {
	const wide, reach, perWidth, stretchedStep = 4, 9, 0.7, 0.04
	switch {
	case deviation < wide || width < 1:
		return grid{step: min(perWidth*width, c.step)}
	case math.Abs(peak) > reach*deviation:
		return grid{step: perWidth * width}
	default:
		return grid{peak: peak, step: stretchedStep, stretched: true}
	}
}

// at returns a node's distance from the peak, and the span that it stands for.
func (g grid) at(k float64) (distance, span float64) {
	if !g.stretched {
		return k * g.step, g.step
	}
	u := math.Asinh(g.peak) + k*g.step
	return math.Sinh(u) - g.peak, g.step * math.Cosh(u)
}
