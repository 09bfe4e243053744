package belief

import (
	"math"
	"math/rand/v2"
	"slices"
	"unsafe"
)

// Dirac is a point mass: what a clamp carries.
type Dirac struct {
	Grade
	// Point has the coordinates. A state is its index.
	Point     []float64
	LogWeight float64
}

// At returns the measure with weight 1 at a point.
func At(t Temperature, point ...float64) Dirac {
	return Dirac{Grade: Grade{Temperature: t, Exact: true}, Point: point}
}

// Trivial returns the belief on the space of one point, which is the prior of a factor that has no input.
func Trivial(at Temperature) Dirac { return At(at) }

// LogMass is the log weight of the point.
func (d Dirac) LogMass() float64 { return d.LogWeight }

// Proper tells whether the point is possible.
func (d Dirac) Proper() bool { return !math.IsInf(d.LogWeight, 0) }

// Combine weighs the point by the other belief's density there.
func (d Dirac) Combine(other Belief) (Belief, error) {
	product, err := Samples{Grade: d.Grade, Width: len(d.Point), Points: d.Point, Logs: []float64{d.LogWeight}}.Combine(other)
	if err != nil {
		return nil, err
	}
	return Dirac{Grade: product.Graded(), Point: d.Point, LogWeight: product.LogMass()}, nil
}

// LogDensity is the log weight at the point, and -Inf elsewhere.
func (d Dirac) LogDensity(point []float64) float64 {
	if !slices.Equal(point, d.Point) {
		return math.Inf(-1)
	}
	return d.LogWeight
}

// Family implements Distribution.
func (d Dirac) Family() Family { return Family{Form: PointMass, Width: len(d.Point)} }

// Nodes implements Distribution.
func (d Dirac) Nodes() Samples {
	return Samples{Grade: d.Grade, Width: len(d.Point), Points: d.Point, Logs: []float64{d.LogWeight}}.Nodes()
}

// Draw implements Distribution.
func (d Dirac) Draw(count int, _ *rand.Rand) []float64 { return slices.Repeat(d.Point, count) }

// Entropy is 0.
func (Dirac) Entropy() float64 { return 0 }

// Samples is a sum of point masses: particles, or the nodes of a quadrature.
type Samples struct {
	Grade
	// Points has Width coordinates for each sample. Those that a dependent space lacks are NaN.
	Width  int
	Points []float64
	// Logs has the log weight of each sample. The weights add up to the mass.
	Logs []float64
}

// Point returns the coordinates of sample i.
func (s Samples) Point(i int) []float64 { return s.Points[i*s.Width : (i+1)*s.Width] }

// Add appends a sample whose coordinates come in pieces.
func (s *Samples) Add(logWeight float64, pieces ...[]float64) {
	s.Logs = append(s.Logs, logWeight)
	for _, piece := range pieces {
		s.Points = append(s.Points, piece...)
	}
}

// LogMass pools the weights of all samples.
func (s Samples) LogMass() float64 { return s.Temperature.PoolAll(s.Logs) }

// Proper tells whether some sample is possible.
func (s Samples) Proper() bool { return !math.IsInf(s.LogMass(), 0) }

// Combine weighs each sample by the density of the other belief, which must have one.
func (s Samples) Combine(other Belief) (Belief, error) {
	with, ok := other.(weighing)
	if !ok || with.Family().Width != s.Width {
		return nil, mismatch(s, other)
	}
	grade, err := s.Meet(with.Graded())
	if err != nil {
		return nil, err
	}
	s.Grade, s.Logs = grade, slices.Clone(s.Logs)
	for i := range s.Logs {
		s.Logs[i] += with.LogDensity(s.Point(i))
	}
	return s, nil
}

// Family implements Distribution.
func (s Samples) Family() Family { return Family{Form: Particles, Width: s.Width} }

// Nodes returns each possible point once, in the order of first appearance.
func (s Samples) Nodes() Samples {
	nodes, mass := Samples{Grade: s.Grade, Width: s.Width}, s.LogMass()
	switch {
	case math.IsInf(mass, 0):
		return nodes
	case s.Temperature == Max || len(s.Logs) == 1:
		nodes.Add(0, s.Point(slices.Index(s.Logs, mass)))
		return nodes
	}
	seen := make(map[string]int, len(s.Logs))
	for i, log := range s.Logs {
		if at, repeated := seen[Key(s.Point(i))]; repeated {
			nodes.Logs[at] = Sum.Pool(nodes.Logs[at], log-mass)
		} else if !math.IsInf(log, -1) {
			seen[Key(s.Point(i))] = len(nodes.Logs)
			nodes.Add(log-mass, s.Point(i))
		}
	}
	return nodes
}

// Key returns the bits of a point as the key of a map. The point must not change afterwards.
func Key(point []float64) string {
	return unsafe.String((*byte)(unsafe.Pointer(unsafe.SliceData(point))), 8*len(point))
}

// Draw resamples systematically, so each point comes within one of its expected count, and shuffles.
func (s Samples) Draw(count int, random *rand.Rand) []float64 {
	picks, mass := make([]int, 0, count), Sum.PoolAll(s.Logs)
	passed, last := -random.Float64(), 0
	for i, log := range s.Logs {
		if !math.IsInf(log, -1) {
			last = i
		}
		for passed += float64(count) * math.Exp(log-mass); float64(len(picks)) < passed && len(picks) < count; {
			picks = append(picks, i)
		}
	}
	picks = append(picks, slices.Repeat([]int{last}, count-len(picks))...)
	random.Shuffle(count, func(i, j int) { picks[i], picks[j] = picks[j], picks[i] })
	points := make([]float64, 0, count*s.Width)
	for _, i := range picks {
		points = append(points, s.Point(i)...)
	}
	return points
}

// Weights returns the weights divided by the mass.
func (s Samples) Weights() []float64 { return Discrete{Grade: s.Grade, Logs: s.Logs}.Normalised() }

// Entropy is that of the weights of the distinct points, not that of a density which they stand for.
func (s Samples) Entropy() float64 { return Entropy(s.Nodes().Weights()) }

// Effective returns the number of samples of equal weight that these are worth.
func (s Samples) Effective() float64 {
	squares := 0.0
	for _, weight := range s.Weights() {
		squares += weight * weight
	}
	if squares == 0 {
		return 0
	}
	return 1 / squares
}

// Columns returns the samples with only the coordinates from first up to end.
func (s Samples) Columns(first, end int) Samples {
	kept := Samples{Grade: s.Grade, Width: end - first, Logs: s.Logs, Points: make([]float64, 0, len(s.Logs)*(end-first))}
	for i := range s.Logs {
		kept.Points = append(kept.Points, s.Point(i)[first:end]...)
	}
	return kept
}

// Moments returns the mean and the covariance. Each entry is over the samples that have its coordinates.
func (s Samples) Moments() (mean, covariance []float64) {
	weights := s.Weights()
	average := func(f func(point []float64) float64) float64 {
		var total, present float64
		for i, weight := range weights {
			if x := f(s.Point(i)); !math.IsNaN(x) {
				total, present = total+weight*x, present+weight
			}
		}
		return total / max(present, math.SmallestNonzeroFloat64)
	}
	mean, covariance = make([]float64, s.Width), make([]float64, s.Width*s.Width)
	for i := range mean {
		mean[i] = average(func(x []float64) float64 { return x[i] })
		for j := range i + 1 {
			entry := average(func(x []float64) float64 { return (x[i] - mean[i]) * (x[j] - mean[j]) })
			covariance[i*s.Width+j], covariance[j*s.Width+i] = entry, entry
		}
	}
	return mean, covariance
}
