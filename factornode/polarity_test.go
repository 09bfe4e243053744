package factornode_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/clamp"
	"github.com/lent-inference/lent/factornode/linear"
	"github.com/lent-inference/lent/internal/jobtest"
)

// oneWay is a factor that only runs from its first channel to its second.
type oneWay struct{ *linear.Batch }

func (oneWay) Polarities() []factornode.Polarity {
	return []factornode.Polarity{factornode.Toward(2, 1)}
}

func TestPolaritiesComeFromCapabilities(t *testing.T) {
	relation := linear.Normal([]float64{2}, 1, 0)
	mixed := factornode.Polarise(factornode.Internal, factornode.Observed)
	if !math.IsInf(mixed[1].Precision, 1) || mixed[0].Precision != 1 || mixed[1].Soft() || !slices.Equal(mixed.Select(factornode.Internal), []int{0}) {
		t.Errorf("the polarity is %v", mixed)
	}
	listed := factornode.Polarities(relation, 2)
	if len(listed) != 3 || !listed[0].Matches(factornode.Toward(2, 1)) || !factornode.Supports(relation, mixed) {
		t.Errorf("a relation lists %v", listed)
	}
	if factornode.Supports(oneWay{relation}, listed[0].Reverse()) || !factornode.Supports(oneWay{relation}, listed[0]) {
		t.Error("a one-way factor must answer its own direction alone")
	}
	if emits := factornode.Polarities(&clamp.Batch{}, 1); len(emits) != 1 || emits[0][0].Stance != factornode.Unobserved {
		t.Errorf("a clamp lists %v", emits)
	}
}

func TestScheduleNamesTheFactorAndThePolarity(t *testing.T) {
	schedule := func(observed factornode.Var) ([]factornode.Use, *factornode.Graph, error) {
		g := &factornode.Graph{}
		_, err := g.AddVariables(factornode.Family{Names: factornode.Named("x", "y", "z")}, slices.Repeat(factornode.Signature{factornode.Real(1)}, 3)...)
		jobtest.Must(t, err)
		_, err = g.AddFactors(factornode.Named("relation"), linear.Normal([]float64{1}, 1, 0), factornode.Wired(2, 2, 1))
		jobtest.Must(t, err)
		_, err = g.AddFactors(factornode.Named("simulator"), oneWay{linear.Normal([]float64{1}, 1, 0)}, factornode.Wired(2, 0, 1))
		jobtest.Must(t, err)
		jobtest.Must(t, clamp.Observe(g, observed, 1))
		view, err := factornode.NewView(g)
		jobtest.Must(t, err)
		uses, err := view.Whole().Schedule(func(group *factornode.Group, channels int) []factornode.Polarity {
			return factornode.Polarities(group.Batch, channels)
		})
		return uses, g, err
	}
	// The relation has to run against its usual direction.
	if uses, _, err := schedule(0); err != nil || uses[0].Factor != 1 || !uses[1].Polarity.Matches(factornode.Toward(2, 0)) {
		t.Errorf("from x the schedule is %v, %v", uses, err)
	}
	_, g, err := schedule(1)
	want := "simulator cannot answer the polarity (x unobserved, y observed), which the graph asks of it; it answers (x observed, y unobserved)"
	if fault, ok := err.(*factornode.Error); !ok || !strings.Contains(fault.Named(g).Message, want) { //nolint:errorlint // Nothing wraps it.
		t.Errorf("from y it gave %v", err)
	}
}
