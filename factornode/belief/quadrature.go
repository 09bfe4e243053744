package belief

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/mat"

	"github.com/lent-inference/lent/internal/dense"
)

// Family implements Distribution.
func (g Gaussian) Family() Family { return Family{Form: Gauss, Width: len(g.Shift)} }

// LogDensity returns the log of the measure's density, which is not normalised.
func (g Gaussian) LogDensity(point []float64) float64 {
	log, n := g.LogScale, len(point)
	for i, x := range point {
		log += x * (g.Shift[i] - floats.Dot(g.Precision[i*n:][:n], point)/2)
	}
	return log
}

// Entropy implements Distribution.
func (g Gaussian) Entropy() float64 {
	if g.Temperature == Max {
		return 0
	}
	_, _, logDeterminant, _ := g.solve()
	return GaussianEntropy(len(g.Shift), -logDeterminant)
}

// Nodes is a product of Gauss-Hermite rules in up to three dimensions, and two points on each axis in more.
func (g Gaussian) Nodes() Samples {
	n := len(g.Shift)
	if !g.Proper() {
		return Samples{Grade: g.Grade, Width: n}
	}
	nodes := Samples{Grade: g.Grade, Width: n, Points: make([]float64, n), Logs: []float64{0}}
	if n > 0 && g.Temperature == Sum {
		nodes = standardNodes(n)
	}
	g.colour(nodes.Points)
	return nodes
}

func standardNodes(n int) Samples {
	nodes := Samples{Width: n}
	if n > 3 {
		for i := range 2 * n {
			nodes.Add(-math.Log(float64(2*n)), make([]float64, n))
			nodes.Point(i)[i/2] = float64(1-i%2*2) * math.Sqrt(float64(n))
		}
		return nodes
	}
	order := []int{20, 8, 4}[n-1]
	places, weights := make([]float64, order), make([]float64, order)
	quad.Hermite{}.FixedLocations(places, weights, math.Inf(-1), math.Inf(1))
	for i := range int(math.Pow(float64(order), float64(n))) {
		nodes.Add(0)
		for axis, rest := 0, i; axis < n; axis, rest = axis+1, rest/order {
			nodes.Points = append(nodes.Points, math.Sqrt2*places[rest%order])
			nodes.Logs[i] += math.Log(weights[rest%order] / math.SqrtPi)
		}
	}
	return nodes
}

// Draw implements Distribution.
func (g Gaussian) Draw(count int, random *rand.Rand) []float64 {
	points := make([]float64, count*len(g.Shift))
	for i := range points {
		points[i] = random.NormFloat64()
	}
	g.colour(points)
	return points
}

// colour turns standard normal points into those of a proper g.
func (g Gaussian) colour(points []float64) {
	n := len(g.Shift)
	if n == 0 {
		return
	}
	mean, _, _ := g.Moments()
	var root mat.Cholesky
	root.Factorize(mat.NewSymDense(n, g.Precision))
	upper := root.RawU()
	for ; len(points) > 0; points = points[n:] {
		for i := n - 1; i >= 0; i-- {
			for j := i + 1; j < n; j++ {
				points[i] -= upper.At(i, j) * points[j]
			}
			points[i] /= upper.At(i, i)
		}
		floats.Add(points[:n], mean)
	}
}

// Given returns the measure on the other coordinates, with those from first on held at values.
func (g Gaussian) Given(first int, values []float64) Gaussian {
	n, end := len(g.Shift), first+len(values)
	point := make([]float64, n)
	copy(point[first:], values)
	rest := Gaussian{Grade: g.Grade, LogScale: g.LogDensity(point)}
	for i := range n {
		if row := g.Precision[i*n:][:n]; i < first || i >= end {
			rest.Shift = append(rest.Shift, g.Shift[i]-floats.Dot(row, point))
			rest.Precision = append(append(rest.Precision, row[:first]...), row[end:]...)
		}
	}
	return rest
}

// Widen returns the measure with more coordinates after its own, along which it is flat.
func (g Gaussian) Widen(more int) Gaussian {
	n := len(g.Shift)
	wide := Flat(n+more, g.Temperature)
	wide.Grade, wide.LogScale = g.Grade, g.LogScale
	for i := range copy(wide.Shift, g.Shift) {
		copy(wide.Precision[i*(n+more):], g.Precision[i*n:][:n])
	}
	return wide
}

// Eliminate pools the first count coordinates out, as a front of the engine's
// elimination does. It returns false if the measure does not constrain them.
func (g Gaussian) Eliminate(count int) (Gaussian, bool) {
	n := len(g.Shift)
	if count == 0 {
		return g, true
	}
	shape, floors := dense.Shape{Pivots: count, Rest: n - count, Sides: 1}, make([]float64, count)
	var front dense.Front
	front.Begin(shape)
	for i, shift := range g.Shift {
		front.Add(n, i, shift)
		for j, entry := range g.Precision[i*n:][:i+1] {
			front.Add(i, j, entry)
		}
	}
	for i := range floors {
		floors[i] = 1e-14 * g.Precision[i*n+i]
	}
	update := make([]float64, shape.UpdateLen())
	logDeterminant, weak := front.Eliminate(floors, make([]float64, shape.FactorLen()), update)
	rest := Gaussian{Grade: g.Grade, LogScale: g.LogScale - dense.At(update, shape.Rest, shape.Rest)/2}
	if g.Temperature == Sum {
		rest.LogScale += (float64(count)*LogTwoPi - logDeterminant) / 2
	}
	for i := range shape.Rest {
		rest.Shift = append(rest.Shift, dense.At(update, shape.Rest, i))
		for j := range shape.Rest {
			rest.Precision = append(rest.Precision, dense.At(update, i, j))
		}
	}
	return rest, len(weak) == 0
}
