package clamp_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/clamp"
	"github.com/lent-inference/lent/internal/jobtest"
)

func graph(t *testing.T) *factornode.Graph {
	g := &factornode.Graph{}
	_, err := g.AddDiscrete("coin", "heads", "tails")
	jobtest.Must(t, err)
	_, err = g.AddVariables(factornode.Family{Names: factornode.Named("place")}, factornode.Real(2))
	jobtest.Must(t, err)
	return g
}

func TestAViewAbsorbsClampsAndTheGraphKeepsThem(t *testing.T) {
	g := graph(t)
	jobtest.Must(t, clamp.Observe(g, 0, 1))
	jobtest.Must(t, clamp.Observe(g, 1, 0.5, -2))
	jobtest.Must(t, clamp.Observe(g, 0, 1))
	view, err := factornode.NewView(g)
	jobtest.Must(t, err)
	if whole := view.Whole(); len(whole.Variables)+len(whole.Factors) > 0 || view.State(0, 0) != 1 || !slices.Equal(view.Value(1), []float64{0.5, -2}) {
		t.Errorf("the view leaves %v and %v", whole.Variables, whole.Factors)
	}
	if g.Factors() != 3 || g.FactorName(1) != "clamp[place]" {
		t.Errorf("the graph has %d factors, the second called %s", g.Factors(), g.FactorName(1))
	}
	jobtest.Must(t, clamp.Observe(g, 0, 0))
	if _, err := factornode.NewView(g); err == nil || !strings.Contains(err.Error(), "coin=tails and coin=heads") {
		t.Errorf("clamps that disagree gave %v", err)
	}
}

func TestValuesThatDoNotFitAreRefused(t *testing.T) {
	for _, c := range []struct {
		v     factornode.Var
		value []float64
	}{{0, []float64{2}}, {0, []float64{0.5}}, {0, []float64{-1}}, {0, nil}, {1, []float64{1}}, {1, []float64{1, math.NaN()}}, {2, []float64{0}}} {
		if g := graph(t); clamp.Observe(g, c.v, c.value...) == nil || g.Factors() > 0 {
			t.Errorf("variable %d was clamped at %v", c.v, c.value)
		}
	}
}
