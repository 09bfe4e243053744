package energy_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/integrate/quad"

	"github.com/lent-inference/lent/factornode/energy"
)

func TestACostIsTheIntegralOfItsWeights(t *testing.T) {
	for _, name := range []string{"huber:2", "Cauchy:1.5", "graduated", "graduated:3"} {
		loss, err := energy.ParseRobust(name)
		if err != nil {
			t.Fatal(err)
		}
		loss = loss.For(3)
		for _, chi2 := range []float64{0.5, 7, 20, 90} {
			weight := func(s float64) float64 { _, w := loss.Weigh(s, 2); return w }
			cost, _ := loss.Weigh(chi2, 2)
			if want := quad.Fixed(weight, 0, chi2, 2000, nil, 0); math.Abs(cost-want) > 1e-4 {
				t.Errorf("%s at %v costs %v, and its weights add up to %v", name, chi2, cost, want)
			}
		}
	}
	if got := (energy.Robust{Tail: energy.Graduated}).Apply([]float64{9, 9, 9}); math.Abs(2*got-16.266236) > 1e-5 {
		t.Errorf("a graduated loss is cut at %v, want the 99.9%% point of chi2", 2*got)
	}
}

func TestMalformedLossesAreRefused(t *testing.T) {
	for _, text := range []string{"", "huber", "huber:0", "huber:-1", "cauchy:nan", "cauchy:inf", "tukey:2", "graduated:"} {
		if loss, err := energy.ParseRobust(text); err == nil {
			t.Errorf("%q was read as %v", text, loss)
		}
	}
}
