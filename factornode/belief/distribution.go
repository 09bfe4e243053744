package belief

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Distribution is a belief that expectations can be taken under, once it is normalised.
// At T = 0 that leaves its best point alone.
type Distribution interface {
	Belief
	Family() Family
	// Nodes returns points with weights that add up to 1, or none if the belief is improper.
	Nodes() Samples
	// Draw returns that many points of a proper belief, one after another.
	Draw(count int, random *rand.Rand) []float64
	Entropy() float64
}

// weighing is a distribution that can weigh any point.
type weighing interface {
	Distribution
	LogDensity(point []float64) float64
}

// Expect returns the expectation of a function with width components. It is a sum
// over states or particles, or for a Gaussian a quadrature that is the closed form
// for any polynomial up to the third degree.
func Expect(d Distribution, width int, f func(point, dst []float64)) []float64 {
	nodes, total, value := d.Nodes(), make([]float64, width), make([]float64, width)
	for i, log := range nodes.Logs {
		f(nodes.Point(i), value)
		floats.AddScaled(total, math.Exp(log), value)
	}
	return total
}

// Form is the way in which a distribution is stored.
type Form uint8

// The forms. The last two are exponential families, stored by their natural parameters.
const (
	PointMass Form = iota
	Particles
	Categorical
	Gauss
)

// Family is the distributions of one form on one space.
type Family struct {
	Form Form
	// Width counts the coordinates of a point.
	Width int
	// Shape has the states of each coordinate, for the form Categorical.
	Shape []int32
}

// Times returns the family that holds the products of members of f and of other.
func (f Family) Times(other Family) Family {
	switch {
	case f.Width == 0:
		return other
	case other.Width == 0:
		return f
	case f.Form != other.Form:
		return Family{Form: Particles, Width: f.Width + other.Width}
	}
	return Family{Form: f.Form, Width: f.Width + other.Width, Shape: slices.Concat(f.Shape, other.Shape)}
}

// Columns returns the family of the marginals on the coordinates from first up to end.
func (f Family) Columns(first, end int) Family {
	if f.Width = end - first; f.Form == Categorical {
		f.Shape = f.Shape[first:end]
	}
	return f
}

// Project returns the member of the family that has the mass and the moments of
// the samples, which is never called exact. If none has, it returns the samples.
func (f Family) Project(s Samples) Distribution {
	s.Exact = false
	mass := s.LogMass()
	switch {
	case f.Width == 0 || f.Form == PointMass && len(s.Logs) == 1:
		return Dirac{Grade: s.Grade, Point: s.Points, LogWeight: mass}
	case f.Form == Categorical:
		table := Discrete{Grade: s.Grade, Shape: f.Shape, Logs: slices.Repeat([]float64{math.Inf(-1)}, Entries(f.Shape))}
		for i, log := range s.Logs {
			at := table.Index(s.Point(i))
			table.Logs[at] = s.Temperature.Pool(table.Logs[at], log)
		}
		return table
	case f.Form == Gauss && s.Temperature == Sum:
		mean, covariance := s.Moments()
		if gaussian, proper := Normal(mean, covariance, Sum); proper {
			return Rescale(gaussian, s.Grade, mass)
		}
	}
	return s
}

// Rescale returns a proper d with another grade and another mass.
func Rescale(d Distribution, grade Grade, logMass float64) Distribution {
	shift := logMass - d.LogMass()
	if math.IsNaN(shift) {
		shift = 0
	}
	shifted := func(logs []float64) []float64 {
		logs = slices.Clone(logs)
		floats.AddConst(shift, logs)
		return logs
	}
	switch b := d.(type) {
	case Dirac:
		return Dirac{Grade: grade, Point: b.Point, LogWeight: logMass}
	case Samples:
		b.Grade, b.Logs = grade, shifted(b.Logs)
		return b
	case Discrete:
		b.Grade, b.Logs = grade, shifted(b.Logs)
		return b
	case Gaussian:
		b.Grade, b.LogScale = grade, b.LogScale+shift
		return b
	}
	panic("belief: an unknown form")
}

// Marginal returns a proper d on the coordinates from first up to end.
func Marginal(d Distribution, first, end int) Distribution {
	if end-first == d.Family().Width {
		return d
	}
	if samples, are := d.(Samples); are && end > first {
		return samples.Columns(first, end)
	}
	if table, is := d.(Discrete); is {
		return Rescale(d.Family().Columns(first, end).Project(table.points().Columns(first, end)), d.Graded(), d.LogMass())
	}
	return Rescale(d.Family().Columns(first, end).Project(d.Nodes().Columns(first, end)), d.Graded(), d.LogMass())
}

// mostPairs is the most samples of a product that is not a table. Beyond it, points are paired at random.
const mostPairs = 1 << 14

// Product returns the belief on both spaces under which two proper beliefs are independent.
func Product(a, b Distribution, random *rand.Rand) (Distribution, error) {
	grade, err := a.Graded().Meet(b.Graded())
	if err != nil {
		return nil, err
	}
	family, mass := a.Family().Times(b.Family()), a.LogMass()+b.LogMass()
	switch {
	case a.Family().Width == 0:
		return Rescale(b, grade, mass), nil
	case b.Family().Width == 0:
		return Rescale(a, grade, mass), nil
	}
	left, right := a.Nodes(), b.Nodes()
	if family.Form == Categorical {
		left, right = a.(Discrete).points(), b.(Discrete).points()
	}
	pairs := Samples{Grade: grade, Width: family.Width}
	if family.Form == Particles && len(left.Logs)*len(right.Logs) > mostPairs {
		left.Points, right.Points, grade.Exact = a.Draw(mostPairs, random), b.Draw(mostPairs, random), false
		for i := range mostPairs {
			pairs.Add(0, left.Point(i), right.Point(i))
		}
		return Rescale(pairs, grade, mass), nil
	}
	for i, first := range left.Logs {
		for j, second := range right.Logs {
			pairs.Add(first+second, left.Point(i), right.Point(j))
		}
	}
	grade.Exact = grade.Exact && (family.Form == Gauss && grade.Temperature == Sum || left.Exact && right.Exact)
	return Rescale(family.Project(pairs), grade, mass), nil
}

// MutualInformation returns how much the coordinates before split tell of the others.
// Particles are taken for the Gaussian with their moments.
func MutualInformation(d Distribution, split int) float64 {
	width := d.Family().Width
	if split == 0 || split == width {
		return 0
	}
	if d.Family().Form == Particles && !d.Graded().Exact {
		d = Family{Form: Gauss, Width: width}.Project(d.Nodes())
	}
	return max(0, Marginal(d, 0, split).Entropy()+Marginal(d, split, width).Entropy()-d.Entropy())
}

// Flatten writes d as the values of a message.
func Flatten(d Distribution) []float64 {
	family, grade := d.Family(), d.Graded()
	head := []float64{float64(family.Form), float64(family.Width), float64(grade.Temperature), 0}
	if grade.Exact {
		head[3] = 1
	}
	switch b := d.(type) {
	case Dirac:
		return append(append(head, b.Point...), b.LogWeight)
	case Samples:
		return slices.Concat(head, b.Points, b.Logs)
	case Gaussian:
		return append(slices.Concat(head, b.Shift, b.Precision), b.LogScale)
	}
	for _, states := range family.Shape {
		head = append(head, float64(states))
	}
	return append(head, d.(Discrete).Logs...)
}

// Unflatten reads what Flatten wrote, and keeps values.
func Unflatten(values []float64) Distribution {
	width, grade, rest := int(values[1]), Grade{Temperature: Temperature(values[2]), Exact: values[3] == 1}, values[4:]
	switch Form(values[0]) {
	case PointMass:
		return Dirac{Grade: grade, Point: rest[:width], LogWeight: rest[width]}
	case Particles:
		split := len(rest) / (width + 1) * width
		return Samples{Grade: grade, Width: width, Points: rest[:split:split], Logs: rest[split:]}
	case Gauss:
		return Gaussian{Grade: grade, Shift: rest[:width], Precision: rest[width : len(rest)-1], LogScale: rest[len(rest)-1]}
	}
	table := Discrete{Grade: grade, Logs: rest[width:]}
	for _, states := range rest[:width] {
		table.Shape = append(table.Shape, int32(states))
	}
	return table
}
