package belief_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/factornode/belief"
)

func near(t *testing.T, what string, tolerance float64, got []float64, want ...float64) {
	t.Helper()
	if len(got) != len(want) || !floats.EqualApprox(got, want, tolerance) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func table(shape []int32, weights ...float64) belief.Discrete {
	d := belief.Discrete{Grade: belief.Grade{Exact: true}, Shape: shape}
	for _, weight := range weights {
		d.Logs = append(d.Logs, math.Log(weight))
	}
	return d
}

func normal(mean []float64, covariance ...float64) belief.Gaussian {
	g, _ := belief.Normal(mean, covariance, belief.Sum)
	return g
}

func combined(t *testing.T, a, b belief.Belief) belief.Belief {
	t.Helper()
	product, err := a.Combine(b)
	if err != nil {
		t.Fatal(err)
	}
	return product
}

func TestCombineMultipliesMeasuresAndKeepsTheirMass(t *testing.T) {
	product := combined(t, table(nil, 1, 2, 0), table(nil, 3, 0.5, 9)).(belief.Discrete)
	near(t, "the product", 1e-15, append(product.Normalised(), product.LogMass()), 0.75, 0.25, 0, math.Log(4))
	if combined(t, product, belief.Point(2, 3, belief.Sum)).Proper() {
		t.Error("a belief without mass is proper")
	}
	tiny := belief.Discrete{Logs: []float64{-900, -901}}
	near(t, "a tiny mass", 1e-12, []float64{combined(t, tiny, tiny).LogMass()}, -1800+math.Log1p(math.Exp(-2)))
	if _, err := product.Combine(tiny); err == nil {
		t.Error("beliefs on two spaces were combined")
	}
}

func TestPointsAreWeighedByDensities(t *testing.T) {
	density, point := normal([]float64{1}, 4), belief.At(belief.Sum, 3)
	want := -0.5 - math.Log(2) - belief.LogTwoPi/2
	near(t, "the masses", 1e-14, []float64{combined(t, point, density).LogMass(), combined(t, density, point).LogMass()}, want, want)
	if combined(t, point, belief.At(belief.Sum, 4)).Proper() || !combined(t, point, point).Proper() {
		t.Error("point masses must agree just at one point")
	}
	samples := belief.Samples{Width: 1, Points: []float64{0, 1, 1}, Logs: []float64{0, 0, 0}}
	weighed := combined(t, table(nil, 1, 3), samples).(belief.Samples)
	near(t, "the weights", 1e-15, append(weighed.Nodes().Weights(), weighed.Effective()), 1.0/7, 6.0/7, 49.0/19)
	if weighed.Exact {
		t.Error("silence made a product exact")
	}
	if unit := combined(t, belief.Trivial(belief.Sum), belief.Trivial(belief.Sum)); unit.LogMass() != 0 || !unit.Graded().Exact {
		t.Errorf("the trivial belief times itself is %v", unit)
	}
}

func TestTemperaturesMixOnlyByConversion(t *testing.T) {
	summed, best := table(nil, 1, 3), belief.Uniform(2, belief.Max)
	for _, pair := range [][2]belief.Belief{{summed, best}, {belief.At(belief.Max, 1), summed}, {normal([]float64{0}, 1), belief.Flat(1, belief.Max)}} {
		if _, err := pair[0].Combine(pair[1]); !errors.Is(err, belief.ErrTemperature) {
			t.Errorf("%v times %v gave %v", pair[0], pair[1], err)
		}
	}
	if _, err := belief.Product(summed, best, nil); !errors.Is(err, belief.ErrTemperature) {
		t.Errorf("their product gave %v", err)
	}
	if converted := combined(t, summed.At(belief.Max), best); converted.Graded().Exact || converted.LogMass() != math.Log(3) {
		t.Errorf("after a conversion the product is %v", converted)
	}
}

func TestExpectationsUnderEveryForm(t *testing.T) {
	moments := func(x, dst []float64) { dst[0], dst[1], dst[2] = x[0], x[0]*x[len(x)-1], math.Exp(x[0]) }
	near(t, "under a point", 1e-15, belief.Expect(belief.At(belief.Sum, 2), 3, moments), 2, 4, math.Exp(2))
	near(t, "under a table", 1e-15, belief.Expect(table([]int32{2, 2}, 1, 2, 3, 4), 3, moments), 0.7, 0.4, 0.3+0.7*math.E)
	near(t, "at T = 0", 1e-15, belief.Expect(table([]int32{2, 2}, 1, 2, 5, 4).At(belief.Max), 3, moments), 1, 0, math.E)
	near(t, "by quadrature", 1e-12, belief.Expect(normal([]float64{1}, 0.25), 3, moments), 1, 1.25, math.Exp(1.125))

	wide := normal([]float64{1, 0, 0, 2}, 2, 0, 0, 0.5, 0, 1, 0, 0, 0, 0, 1, 0, 0.5, 0, 0, 1)
	near(t, "in closed form", 1e-12, belief.Expect(wide, 3, moments)[:2], 1, 2.5)
	const count = 20000
	particles := belief.Samples{Width: 4, Points: wide.Draw(count, rand.New(rand.NewPCG(1, 1))), Logs: make([]float64, count)}
	near(t, "by particles", 0.04, belief.Expect(particles, 3, moments)[:2], 1, 2.5)
}

func TestProjectionMatchesMomentsAndIsNeverExact(t *testing.T) {
	samples := belief.Samples{Grade: belief.Grade{Exact: true}, Width: 1, Points: []float64{0, 4}, Logs: []float64{math.Log(3), 0}}
	projected := belief.Family{Form: belief.Gauss, Width: 1}.Project(samples).(belief.Gaussian)
	mean, covariance, _ := projected.Moments()
	near(t, "the mean, variance and mass", 1e-14, append(mean, covariance[0], projected.LogMass()), 1, 3, math.Log(4))
	if projected.Exact {
		t.Error("a projection is exact")
	}
}

func TestMarginalsProductsAndMutualInformation(t *testing.T) {
	joint, gaussian := table([]int32{2, 2}, 4, 1, 1, 4), normal([]float64{1, 2}, 1, 0.6, 0.6, 1)
	near(t, "the mutual information", 1e-12, []float64{belief.MutualInformation(joint, 1), belief.MutualInformation(gaussian, 1)},
		0.8*math.Log(1.6)+0.2*math.Log(0.4), -math.Log(1-0.36)/2)
	for _, d := range []belief.Distribution{joint, gaussian} {
		product, err := belief.Product(belief.Marginal(d, 0, 1), belief.Marginal(d, 1, 2), nil)
		if err != nil || !product.Graded().Exact || product.Family().Form != d.Family().Form {
			t.Fatalf("the product of marginals is %v, %v", product, err)
		}
		near(t, "its information and mass", 1e-12, []float64{belief.MutualInformation(product, 1), product.LogMass()}, 0, 2*d.LogMass())
	}
	rest, proper := gaussian.Eliminate(1)
	mean, covariance, _ := rest.Moments()
	near(t, "what elimination leaves", 1e-12, append(mean, covariance[0], rest.LogMass()), 2, 1, 0)
	mean, covariance, _ = gaussian.Given(0, []float64{2}).Moments()
	near(t, "the conditional", 1e-12, append(mean, covariance[0]), 2.6, 0.64)
	if _, flat := belief.Flat(2, belief.Sum).Eliminate(1); flat || !proper {
		t.Error("only a constrained coordinate can be eliminated")
	}
}

func TestEveryFormCrossesAnEdge(t *testing.T) {
	for _, d := range []belief.Distribution{
		belief.At(belief.Max, 1, 2), table([]int32{1, 2}, 1, 0), normal([]float64{1, 2}, 1, 0.6, 0.6, 1),
		belief.Samples{Width: 2, Points: []float64{1, 2, 3, 4}, Logs: []float64{-1, -2}},
	} {
		if back := belief.Unflatten(belief.Flatten(d)); !reflect.DeepEqual(back, d) {
			t.Errorf("%v came back as %v", d, back)
		}
	}
}
