package evidence

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/formattest"
	"github.com/lent-inference/lent/internal/jobtest"
)

func network(t testing.TB) *factornode.Graph {
	g := &factornode.Graph{}
	_, err := g.AddDiscrete("smoke", "yes", "no")
	jobtest.Must(t, err)
	_, err = g.AddDiscrete("age", "<7.5", ">=7.5", "1", "NA")
	jobtest.Must(t, err)
	_, err = g.AddVariables(factornode.Family{Names: factornode.Named("x[a=b]", "place")}, factornode.Real(1), factornode.Real(2))
	jobtest.Must(t, err)
	return g
}

// observed returns what a file, or else NAME=VALUE, clamps in the network.
func observed(t *testing.T, file, text string) (string, error) {
	g := network(t)
	set := NewSet(g)
	read := func() error { return set.Observe(text) }
	if file != "" {
		path := filepath.Join(t.TempDir(), file)
		jobtest.Must(t, os.WriteFile(path, []byte(text), 0o600))
		read = func() error { return set.ReadFile(path) }
	}
	if err := read(); err != nil {
		return "", err
	}
	jobtest.Must(t, set.Clamp())
	view, err := factornode.NewView(g)
	jobtest.Must(t, err)
	var clamps []string
	for v := range factornode.Var(len(g.Spaces())) {
		if view.Narrowed(v) {
			clamps = append(clamps, g.Observation(v, view.Value(v)))
		}
	}
	return strings.Join(clamps, " "), nil
}

func TestEveryFormOfEvidence(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{"", "age=>=7.5", "age=>=7.5"},
		{"", " smoke = no ", "smoke=no"},
		{"", "age=1", "age=1"},
		{"", "age=1.0", "age=1"},
		{"", "smoke=NO", "smoke=no"},
		{"", "x[a=b]=-1e3", "x[a=b]=-1000"},
		{"", "place=[1, 2.5]", "place=[1 2.5]"},
		{"e.evid", "2 0 1 1 3", "smoke=no age=NA"},
		{"e.EVID", "1\r\n2 0 1\r\n1 3\r\n", "smoke=no age=NA"},
		{"e.evid", "1 1 0", "age=<7.5"},
		{"e.evid", "0", ""},
		{"e.evid", "1\n0\n", ""},
		{"e.csv", "variable,value\nage,NA\nsmoke,\n", "age=NA"},
		{"e.csv", "My case\n\nValue;Variable\n0,5;x[a=b]\n1 2;place\n", "x[a=b]=0.5 place=[1 2]"},
	} {
		if got, err := observed(t, c.file, c.text); err != nil || got != c.want {
			t.Errorf("%q: got %q (%v), want %q", c.text, got, err, c.want)
		}
	}
}

func TestFaultsSayWhatWouldFit(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{"", "smoke", `expected NAME=VALUE, found "smoke"`},
		{"", "smoker=no", `found "smoker"; did you mean "smoke"?`},
		{"", "smoke=0", `expected a state of smoke, found "0"; there are 2: yes, no`},
		{"", "place=1", `expected 2 numbers for place, found "1"`},
		{"", "x[a=b]=nan", "expected a number for x[a=b]"},
		{"e.csv", "variable,value\nage,1\nsmoke,yse\n", `line 3: expected a state of smoke, found "yse"; did you mean "yes"?`},
		{"e.evid", "", "which may be 0, found the end of the file"},
		{"e.txt", "1 0 1\n", "needs a name that ends in .evid"},
		{"e.evid", "2\n0 1", "line 1: expected 2 pairs of variable and state, found 2 numbers"},
		{"e.evid", "2\n1 0 1\n1 0 0", "an evidence file holds one sample"},
		{"e.evid", "1\n0 2", "line 2: expected a state of variable smoke"},
		{"e.evid", "1\n9 0", `line 2: expected a variable of the model, found "9"`},
	} {
		_, err := observed(t, c.file, c.text)
		formattest.WantBadInput(t, err, c.want)
	}
}

func readCases(t *testing.T, text, id string) (*format.Model, error) {
	model, path := &format.Model{Graph: network(t)}, filepath.Join(t.TempDir(), "cases.csv")
	jobtest.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return model, ReadCases(model, path, id)
}

func TestCases(t *testing.T) {
	for _, c := range []struct {
		text, id, last string
		states         [][]int32
		notes          int
	}{
		{"age,smoke\nNA,NA\n,\n\n1.0,YES\n,\n", "", "2", [][]int32{{-1, -1, 0}, {3, -1, 2}}, 0},
		{"Patients\nwho;Smoke;ward\n007;no;3\n;;\n7;?;4\n", "who", "7", [][]int32{{1, -1}}, 1},
	} {
		model, err := readCases(t, c.text, c.id)
		jobtest.Must(t, err)
		cases := model.Graph.Cases()
		if last := string(cases.Names.Append(nil, cases.Count-1)); last != c.last || !reflect.DeepEqual(cases.States, c.states) || len(model.Notes) != c.notes {
			t.Errorf("%q: got %v up to the case %s, and the notes %v", c.text, cases.States, last, model.Notes)
		}
	}
	for _, c := range []struct{ text, id, want string }{
		{"age,smoker\n1,no\n", "", `found "smoker"; did you mean "smoke"?`},
		{"age,place\n1,2\n", "", `expected columns named after discrete variables, found "place"`},
		{"height\n1\n", "", `found "height"`},
		{"age\n", "", "expected a row for each case, found none"},
		{"age\n1\n2\n", "", `line 3: expected a state of age, found "2"`},
		{"age\n1\n", "who", `expected a column "who"`},
		{"who,age\na,1\na,1\n", "who", `line 3: expected a who of its own for each case, found "a", as on line 2`},
	} {
		_, err := readCases(t, c.text, c.id)
		formattest.WantBadInput(t, err, c.want)
	}
}

func FuzzEvidence(f *testing.F) {
	formattest.FuzzText(f, func(t testing.TB, text string) error {
		set, input := NewSet(network(t)), func() *format.Input { return format.NewInput("e", strings.NewReader(text), 1) }
		return errors.Join(set.readUAI(input()), set.readTable(input()), set.Observe(text), set.Clamp())
	}, "1\n2 0 1 1 3", "variable;value\nage;>=7.5\nplace;\"1, 2\"\nx[a=b];1,5", "x[a=b]=2")
}

func FuzzCases(f *testing.F) {
	path := filepath.Join(f.TempDir(), "cases.csv")
	formattest.FuzzText(f, func(t testing.TB, text string) error {
		jobtest.Must(t, os.WriteFile(path, []byte(text), 0o600))
		return errors.Join(ReadCases(&format.Model{Graph: network(t)}, path, "id"), ReadCases(&format.Model{Graph: network(t)}, path, ""))
	}, "id,Smoke,age\na,YES,NA\n,,\nb,?,1.0\n")
}
