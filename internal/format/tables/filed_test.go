package tables_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/kindtest"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/tables"
	_ "github.com/lent-inference/lent/internal/format/uai"
	_ "github.com/lent-inference/lent/internal/format/yaml"
	"github.com/lent-inference/lent/internal/jobtest"
	"github.com/lent-inference/lent/internal/plan/plantest"
)

// chainUAI has tables over one variable, some with a zero, and then Potts tables, which end in a general one.
func chainUAI(variables int) string {
	random := rand.New(rand.NewPCG(1, 1))
	var scopes, weights strings.Builder
	for v := range variables {
		fmt.Fprintln(&scopes, 1, v)
		fmt.Fprintln(&weights, 2, min(v%50, 1), 1+random.Float64())
	}
	for v := 1; v < variables; v++ {
		same, differ := 1+random.Float64(), 1+random.Float64()
		fmt.Fprintln(&scopes, 2, v-1, v)
		fmt.Fprintln(&weights, 4, same, differ, differ, same+float64(v/(variables-20)))
	}
	return fmt.Sprintf("MARKOV\n%d\n%s\n%d\n%s%s", variables, strings.Repeat("2 ", variables), 2*variables-1, &scopes, &weights)
}

const chainModel = `
plates: {t: 3000}
variables:
  a[t]: categorical(2)
  b[t]: categorical(3)
factors:
  pair: {is: "Energy(sin(t) * a[t] + cos(t) * b[t] * (1 + a[t]))", where: "t % 7 != 3"}
  step: Energy(sin(3 * t) * (b[t] == a[t+1]))
`

func read(t *testing.T, name, text string, mostHeld int) (*factornode.Graph, error) {
	t.Helper()
	defer func(usual int) { tables.MostHeld = usual }(tables.MostHeld)
	tables.MostHeld = mostHeld
	model, err := format.Read(name, strings.NewReader(text), format.Options{})
	if err != nil {
		return nil, err
	}
	return model.Graph, nil
}

func TestWeightsInAFileActAsThoseInMemory(t *testing.T) {
	for name, text := range map[string]string{"chain.uai": chainUAI(3000), "chain.yaml": chainModel} {
		held, err := read(t, name, text, tables.MostHeld)
		jobtest.Must(t, err)
		filed, err := read(t, name, text, 1000)
		jobtest.Must(t, err)
		for i, group := range filed.Groups()[:2] {
			if reflect.TypeOf(group.Batch) == reflect.TypeOf(held.Groups()[i].Batch) {
				t.Fatalf("%s: group %d is in memory", name, i)
			}
			domains := factornode.Domains{Spaces: filed.Spaces()}
			jobtest.Must(t, kindtest.Check(group.Batch, domains.SpacesOf(group.Scopes.Of(0))))
		}
		if name == "chain.uai" && !bytes.Equal(codec.Marshal(filed), codec.Marshal(held)) {
			t.Errorf("%s: the graphs have other bytes", name)
		}
		for _, method := range []factornode.Method{factornode.Exact, factornode.Loopy} {
			by := func(options *factornode.Options) { options.Method = method }
			got, want := plantest.Solve(t, filed, by), plantest.Solve(t, held, by)
			for v := range factornode.Var(len(held.Spaces())) {
				if !slices.EqualFunc(got.Variable(factornode.Probabilities, v), want.Variable(factornode.Probabilities, v), func(a, b float64) bool { return max(a-b, b-a) < 1e-12 }) {
					t.Fatalf("%s, %s: variable %d differs", name, method, v)
				}
			}
		}
	}
}

func TestAFormulaWithoutAValueIsRefusedHoweverManyItsRows(t *testing.T) {
	text := strings.Replace(chainModel, "sin(3 * t)", "sqrt(2900 - t)", 1)
	_, want := read(t, "chain.yaml", text, tables.MostHeld)
	if _, got := read(t, "chain.yaml", text, 1000); got == nil || want == nil || got.Error() != want.Error() {
		t.Errorf("got %v, want %v", got, want)
	}
}
