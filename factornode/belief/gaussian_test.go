package belief_test

import (
	"errors"
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/lent-inference/lent/factornode/belief"
)

func TestTheMassOfAGaussianProductIsTheEvidence(t *testing.T) {
	prior, _ := belief.Normal([]float64{1}, []float64{4}, belief.Sum)
	likelihood, _ := belief.Normal([]float64{3}, []float64{1}, belief.Sum)
	product, err := prior.Combine(likelihood)
	if err != nil {
		t.Fatal(err)
	}
	if want := (distuv.Normal{Mu: 1, Sigma: math.Sqrt(5)}).LogProb(3); math.Abs(product.LogMass()-want) > 1e-12 {
		t.Errorf("log mass %v, want %v", product.LogMass(), want)
	}
	mean, covariance, _ := product.(belief.Gaussian).Moments()
	if !floats.EqualApprox(append(mean, covariance...), []float64{2.6, 0.8}, 1e-12) {
		t.Errorf("mean %v and variance %v, want 2.6 and 0.8", mean, covariance)
	}
	peak := prior.At(belief.Max)
	if want := (distuv.Normal{Sigma: 2}).LogProb(0); math.Abs(peak.LogMass()-want) > 1e-12 || peak.Exact {
		t.Errorf("at T = 0: log mass %v and exact %v, want %v and false", peak.LogMass(), peak.Exact, want)
	}
	if _, err := peak.Combine(likelihood); !errors.Is(err, belief.ErrTemperature) {
		t.Errorf("mixing temperatures gave %v", err)
	}
}

func TestImproperGaussiansCombineIntoAProperOne(t *testing.T) {
	first, difference := belief.Flat(2, belief.Sum), belief.Flat(2, belief.Sum)
	first.Precision, difference.Precision = []float64{1, 0, 0, 0}, []float64{1, -1, -1, 1}
	both, err := first.Combine(difference)
	if err != nil || first.Proper() || difference.Proper() || math.Abs(both.LogMass()-belief.LogTwoPi) > 1e-12 {
		t.Errorf("log masses %v, %v and %v (error %v), want +Inf, +Inf and log 2π", first.LogMass(), difference.LogMass(), both.LogMass(), err)
	}
}
