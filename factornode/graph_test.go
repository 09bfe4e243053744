package factornode_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/clamp"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/table"
	"github.com/lent-inference/lent/internal/adjacency"
	"github.com/lent-inference/lent/internal/jobtest"
)

func TestEveryNameLeadsBackToItsVariable(t *testing.T) {
	var g factornode.Graph
	for _, names := range []factornode.Names{
		factornode.Named("rain", "a]b", "007"), factornode.Indexed("level"), {Numbers: []int64{40, -2, 9}}, {Prefix: "row", First: 1},
	} {
		_, err := g.AddVariables(factornode.Family{Names: names}, slices.Repeat([]factornode.Space{factornode.Discrete(2)}, 3)...)
		jobtest.Must(t, err)
	}
	find := g.VariableFinder()
	for v, want := range strings.Fields("rain a]b 007 level[0] level[1] level[2] 40 -2 9 row1 row2 row3") {
		if found, ok := find(want); g.VariableName(factornode.Var(v)) != want || !ok || int(found) != v {
			t.Errorf("variable %d is called %s, and %s finds %d", v, g.VariableName(factornode.Var(v)), want, found)
		}
	}
	for _, name := range []string{"", "7", "level[3]", "level[-1]", "level", "row0", "Rain"} {
		if v, ok := find(name); ok {
			t.Errorf("%q finds %s", name, g.VariableName(v))
		}
	}
}

func TestFactorsThatDoNotFitAreRefusedByName(t *testing.T) {
	var g factornode.Graph
	_, err := g.AddVariables(factornode.Family{}, factornode.Discrete(2), factornode.Real(1))
	jobtest.Must(t, err)
	for _, scope := range [][]factornode.Var{{0, 0}, {1}, {2}, {}} {
		err := table.Add(&g, "misfit", scope, 1, 2)
		if fault, ok := errors.AsType[*factornode.Error](err); !ok || fault.Class != factornode.BadInput || !strings.HasPrefix(fault.Message, "misfit: ") {
			t.Errorf("the scope %v gave %v", scope, err)
		}
	}
	if g.Factors() > 0 {
		t.Error("a refused factor was kept")
	}
}

func TestDomainsRestrictAndWidenTables(t *testing.T) {
	var g factornode.Graph
	_, err := g.AddVariables(factornode.Family{}, factornode.Discrete(3), factornode.Discrete(2), factornode.Discrete(2))
	jobtest.Must(t, err)
	jobtest.Must(t, clamp.Observe(&g, 1, 1))
	view, err := factornode.NewView(&g)
	jobtest.Must(t, err)
	view.Keep(0, []int32{0, 2})
	entries := []float64{0, 1, 10, 11, 100, 101, 110, 111, 200, 201, 210, 211}
	if got := view.Restrict(nil, entries, []factornode.Var{0, 1, 2}, []int{2, 0}); !slices.Equal(got, []float64{10, 210, 11, 211}) {
		t.Errorf("the table left is %v", got)
	}
	if got := view.Widen([]float64{9}, 0, []float64{0.25, 0.75}); !slices.Equal(got, []float64{9, 0.25, 0, 0.75}) || view.Free(1) || !view.Free(0) {
		t.Errorf("the widened row is %v", got)
	}
}

func TestACompositeNeedsNothingOfItsGraph(t *testing.T) {
	for seed := range uint64(50) {
		g := jobtest.RandomTables(t, seed)
		view, err := factornode.NewView(g)
		jobtest.Must(t, err)
		composer, factors := view.Composer(), view.Whole().Factors
		slices.Reverse(factors)
		// The composer must forget each composite when it makes the next.
		for chosen := range slices.Chunk(factors, 3) {
			made, slots := composer.Compose([]factornode.Var{0}, chosen)
			var c factornode.Composite
			jobtest.Must(t, codec.Unmarshal(codec.Marshal(&made), &c))
			for i, f := range chosen {
				group, index := &c.Groups[slots[i].Group], int(slots[i].Index)
				source, row := g.Locate(f)
				scope := group.Scopes.Of(index)
				for channel, v := range g.Scope(f) {
					if local := scope[channel]; c.Variables[local] != v || composer.Local(v) != local || c.Size(local) != view.Size(v) {
						t.Fatalf("seed %d: channel %d of factor %d is wired to another variable", seed, channel, f)
					}
				}
				if spaces := c.SpacesOf(scope); c.Variables[0] != 0 || group.ID(index) != f || !slices.Equal(group.Weights(index, spaces).Logs, source.Weights(row, spaces).Logs) {
					t.Fatalf("seed %d: factor %d changed", seed, f)
				}
			}
		}
	}
}

func TestGraphsReadBackAndTruncatedOnesDoNot(t *testing.T) {
	for _, g := range []*factornode.Graph{jobtest.RandomTables(t, 3), jobtest.RandomTables(t, 4).Outline()} {
		data, back := codec.Marshal(g), &factornode.Graph{}
		if err := codec.Unmarshal(data, back); err != nil || !bytes.Equal(codec.Marshal(back), data) {
			t.Fatalf("the graph changed: %v", err)
		}
		for length := range data {
			if codec.Unmarshal(data[:length], &factornode.Graph{}) == nil {
				t.Fatalf("%d of %d bytes were accepted", length, len(data))
			}
		}
	}
}

func TestAnswerFindsRowsAndRefusesMalformedOnes(t *testing.T) {
	var g factornode.Graph
	_, err := g.AddVariables(factornode.Family{}, factornode.Discrete(2), factornode.Discrete(3), factornode.Discrete(1))
	jobtest.Must(t, err)
	answer := factornode.NewAnswer(&g)
	for v, row := range map[int32][]float64{1: {0.1, 0.2, 0.7}, 0: {1, 0}} {
		var output factornode.Output
		output.Section(factornode.Probabilities).Add(v, row...)
		output.Entry.Defect = 1
		jobtest.Must(t, answer.Add(output))
	}
	if got := answer.Variable(factornode.Probabilities, 1); !slices.Equal(got, []float64{0.1, 0.2, 0.7}) || answer.Entry.Defect != 2 {
		t.Errorf("the row is %v and the defect %v", got, answer.Entry.Defect)
	}
	if answer.Variable(factornode.Probabilities, 2) != nil || answer.Has(factornode.Values) {
		t.Error("it has a row that no cell gave")
	}
	for _, section := range []factornode.Section{{Keys: []int32{3}, Values: []float64{1}}, {Keys: []int32{0}, Values: []float64{1}}, {Topic: 200}} {
		if factornode.NewAnswer(&g).Add(factornode.Output{Sections: []factornode.Section{section}}) == nil {
			t.Errorf("%v was accepted", section)
		}
	}
}

func TestCompositesOfManyVariablesKeepTheirOwnSpaces(t *testing.T) {
	var g factornode.Graph
	for _, states := range []int{2, 3} {
		_, err := g.AddAlike(factornode.Family{}, factornode.Discrete(states), 20_000)
		jobtest.Must(t, err)
	}
	view, err := factornode.NewView(&g)
	jobtest.Must(t, err)
	all, composer := view.Whole().Variables, view.Composer()
	var composites []factornode.Composite
	for _, span := range [][2]int{{0, 5000}, {100, 6000}, {0, 20_000}, {20_000, 25_000}, {15_000, 20_001}, {0, 5000}} {
		composite, _ := composer.Compose(all[span[0]:span[1]], nil)
		var read factornode.Composite
		jobtest.Must(t, codec.Unmarshal(codec.Marshal(&composite), &read))
		composites = append(composites, composite, read)
	}
	if &composites[0].Spaces[0] != &composites[3].Spaces[0] {
		t.Error("equal spaces are kept twice")
	}
	for i, composite := range composites {
		if !slices.Equal(composite.Spaces, factornode.Pick(g.Spaces(), 1, adjacency.As[int32](composite.Variables))) {
			t.Errorf("composite %d has other spaces than its variables", i)
		}
	}
}
