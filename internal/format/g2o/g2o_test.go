package g2o_test

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/energy"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/formattest"
	_ "github.com/lent-inference/lent/internal/format/g2o"
)

const (
	vertices = "VERTEX_SE2 0 0 0 0\nVERTEX_SE2 1 1 0 0.5\nVERTEX_SE2 2 2 1 0\n"
	edges    = "EDGE_SE2 0 1 1 0 0 11 1 2 12 3 13\nEDGE_SE2 2 1 -1 0 0.1 11 1 2 12 3 13\nEDGE_SE2 0 2 2 0 0 1 0 0 1 0 1\n"
	unit     = " 1 0 0 1 0 1\n"
	unit3    = " 1 0 0 0 0 0 1 0 0 0 0 1 0 0 0 1 0 0 1 0 1\n"
)

func read(t *testing.T, text string, options format.Options) *format.Model {
	t.Helper()
	model, err := format.Read("map.g2o", strings.NewReader(text), options)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func chi2AtStart(g *factornode.Graph) (chi2 float64) {
	for _, group := range g.Groups() {
		if kind, ok := group.Batch.(factornode.Residual); ok {
			var points []float64
			for _, v := range group.Scopes.Vars {
				points = append(points, g.Start(v)...)
			}
			residuals := make([]float64, kind.Len()*kind.Rows())
			kind.Linearise(0, kind.Len(), points, residuals, nil)
			chi2 += floats.Dot(residuals, residuals)
		}
	}
	return chi2
}

func heldFixed(g *factornode.Graph) (names []string) {
	view, _ := factornode.NewView(g)
	for v := range factornode.Var(len(g.Spaces())) {
		if !view.Free(v) {
			names = append(names, g.VariableName(v))
		}
	}
	return names
}

// solutionAtStart writes the solution that leaves every vertex where it is.
func solutionAtStart(t *testing.T, model *format.Model) string {
	t.Helper()
	var output factornode.Output
	for v := range factornode.Var(len(model.Graph.Spaces())) {
		output.Section(factornode.Values).Add(int32(v), model.Graph.Start(v)...)
	}
	answer, text := factornode.NewAnswer(model.Graph), &bytes.Buffer{}
	if err := errors.Join(answer.Add(output), format.Solution(format.Solved{Model: model.Outline(), Answer: answer})[0].Write(&format.Writer{Writer: text})); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestEveryWayOfSavingAGraphReadsTheSame(t *testing.T) {
	want := chi2AtStart(read(t, vertices+edges, format.Options{}).Graph)
	for name, text := range map[string]string{
		"edges first":      edges + vertices,
		"no final newline": strings.TrimSpace(vertices + edges),
		"windows":          "\ufeff" + strings.ReplaceAll(vertices+"\n"+edges, "\n", " \r\n"),
		"tabs, lower case": strings.ToLower(strings.ReplaceAll(vertices+edges, " ", " \t")),
		"comments":         "# a map\n" + vertices + strings.ReplaceAll(edges, "\n", " # seen\n"),
		"repeated vertex":  vertices + vertices + edges,
		"whole turns":      strings.Replace(vertices, "0.5", "6.783185307179586", 1) + edges,
		"TORO": strings.ReplaceAll(vertices, "VERTEX_SE2", "VERTEX2") +
			"EDGE2 0 1 1 0 0 11 1 12 13 2 3\nEDGE2 2 1 -1 0 0.1 11 1 12 13 2 3\nEQUIV 0 2\nEDGE2 0 2 2 0 0 1 0 1 1 0 0\n",
	} {
		model := read(t, text, format.Options{})
		solution := solutionAtStart(t, model)
		for _, g := range []*factornode.Graph{model.Graph, read(t, solution, format.Options{}).Graph} {
			if got := chi2AtStart(g); math.Abs(got-want) > 1e-12*want {
				t.Errorf("%s: chi2 %v, want %v", name, got, want)
			}
		}
		if strings.Count(solution, "\nEDGE_SE2") != 3 || strings.Count(solution, "\n") != 6 || strings.Contains(solution, "#") {
			t.Errorf("%s: the solution is not plain g2o:\n%s", name, solution)
		}
	}
}

func TestVerticesWithoutLinesStartWhereTheEdgesLead(t *testing.T) {
	model := read(t, "VERTEX_SE2 8646911284551352320 5 5 1\n"+
		"EDGE_SE2 70 8646911284551352320 1 2 3"+unit+"EDGE_SE2 70 9 1 2 -3"+unit+
		"EDGE_SE2_XY 9 4 1 2 1 0 1\nEDGE_SE2_XY 80 4 3 1 1 0 1\n"+
		"EDGE_SE3:QUAT 101 100 1 2 3 0.5 0.5 0.5 -0.500001"+unit3+"EDGE_SE3:QUAT 101 102 1 2 3 0 0.6 0 0.8"+unit3, format.Options{})
	if chi2 := chi2AtStart(model.Graph); chi2 > 1e-25 {
		t.Errorf("a tree starts at chi2 %v", chi2)
	}
	if got := heldFixed(model.Graph); !slices.Equal(got, []string{"9", "100"}) {
		t.Errorf("%v are fixed, want the lowest pose of each part", got)
	}
	if notes := strings.Join(model.Notes, " "); !strings.Contains(notes, "2 unconnected parts") || !strings.Contains(notes, "9 and 100") {
		t.Errorf("the notes are %q", notes)
	}
	if name := model.Graph.VariableName(7); name != "8646911284551352320" {
		t.Errorf("the last vertex is %s", name)
	}
}

func TestFixReplacesTheAnchorOfItsOwnPartOnly(t *testing.T) {
	model := read(t, vertices+"FIX 2 1\nFIX 2\n"+edges+"EDGE_SE2 6 5 1 0 0"+unit+"VERTEX_XY 7 0 0\n", format.Options{})
	if got := heldFixed(model.Graph); !slices.Equal(got, []string{"1", "2", "5", "7"}) {
		t.Errorf("%v are fixed", got)
	}
	if solution := solutionAtStart(t, model); !strings.Contains(solution, "\nFIX 2 1\n") {
		t.Errorf("the solution lost the FIX line:\n%s", solution)
	}
}

func TestARobustLossSparesOdometry(t *testing.T) {
	for trust, want := range map[string][]string{"": {"edge[6]"}, "none": {"edge[4]", "edge[5]", "edge[6]"}} {
		g := read(t, vertices+edges, format.Options{Robust: "huber:2", Trust: trust}).Graph
		var robust []string
		for f := range factornode.FactorID(g.Factors()) {
			group, _ := g.Locate(f)
			if kind, ok := group.Batch.(factornode.Scalarised); ok && kind.Scalarisation() != (energy.Robust{}) {
				robust = append(robust, g.FactorName(f))
			}
		}
		if !slices.Equal(robust, want) {
			t.Errorf("with trust %q, %v are robust, want %v", trust, robust, want)
		}
	}
}

func TestFaultsGiveTheirLineAndCause(t *testing.T) {
	const indefinite = "EDGE_SE2 0 1 1 0 0 1 5 0 1 0 1\n"
	for line, want := range map[string][]string{
		"EDGE_SE2 1 2 1 0 0\n":                                           {"line 7", "expected 12 fields", "found 6"},
		"VERTEX_XY 5 1 2 3\n":                                            {"line 7", "expected 4 fields", "found 5"},
		"EDGE_SE2 1 2 nan 0 0" + unit:                                    {"line 7", "a finite number", `"nan"`},
		"EDGE_SE2 1 2.5 1 0 0" + unit:                                    {"line 7", "the id of a vertex", `"2.5"`},
		"EDGE_SE2 1 1 1 0 0" + unit:                                      {"line 7", "1 at both ends"},
		"EDGE_SE 1 2 1 0 0" + unit:                                       {"line 7", `found "EDGE_SE"`, `did you mean "EDGE_SE2"`},
		"EDGE_SE2_XY 1 2 1 0 1 0 1\n":                                    {"line 7", "vertex 2 to be a VERTEX_XY", "line 3"},
		"VERTEX_SE2 1 9 9 9\n":                                           {"line 7", "vertex 1", "line 2"},
		"EDGE2 1 2 1 0 0" + unit:                                         {"line 7", "not in TORO's"},
		"ODOMETRY 1 2 1 0 0 100 0 0 500 0 500\n":                         {"line 7", "no covariance"},
		"LANDMARK 1 5 1 0 1 2 1\n":                                       {"line 7", "not positive definite"},
		"BR 1 5 1 0 1 1\n":                                               {"line 7", "above 0"},
		"EDGE_PRIOR_SE2 1 0 0 0\n":                                       {"line 7", "expected 11 fields", "found 5"},
		"EDGE_SE2_POINTXY_OFFSET 1 5 3 0 0 1 0 1\n":                      {"line 7", "the offset 3"},
		"PARAMS_SE2OFFSET 3 1 0 0\nEDGE_SE2_OFFSET 1 2 3 3 1 0 0" + unit: {"line 8", "not the identity"},
		"VERTEX_XY 9223372036854775807 1 2\n":                            {"line 7", "an id below"},
		"FIX 12\n":                                                       {"line 7", "12"},
		"FIX\n":                                                          {"line 7", "the end of the line"},
		"VERTEX_SE3:QUAT 9 1 2 3 0 0 0 0\n":                              {"line 7", "unit quaternion"},
		"EDGE_SE3:QUAT 8 9 1 2 3 0 0 0 0" + unit3:                        {"line 7", "unit quaternion"},
		"\n" + indefinite + "FIX 0\n" + indefinite:                       {"line 8", "indefinite", "2 of", "--repair-information"},
	} {
		_, err := format.Read("map.g2o", strings.NewReader(vertices+edges+line), format.Options{})
		fault, ok := errors.AsType[*factornode.Error](err)
		if !ok || fault.Class != factornode.BadInput || slices.ContainsFunc(append(want, "map.g2o"), func(s string) bool { return !strings.Contains(err.Error(), s) }) {
			t.Errorf("%q gave %v, want %q", line, err, want)
		}
	}
	model := read(t, vertices+indefinite, format.Options{RepairInformation: true})
	if !strings.Contains(model.Notes[0], "line 4") {
		t.Errorf("the notes of a repair are %q", model.Notes)
	}
	for _, options := range []format.Options{{Robust: "huber"}, {Trust: "none"}, {Robust: "graduated", Trust: "all"}} {
		if _, err := format.Read("map.g2o", strings.NewReader(vertices+edges), options); err == nil {
			t.Errorf("%+v was taken", options)
		}
	}
	if _, err := format.Read("map.g2o", strings.NewReader(vertices), format.Options{}); err == nil {
		t.Error("a file without edges was taken")
	}
}

func FuzzRead(f *testing.F) {
	formattest.Fuzz(f, "m.g2o", vertices+edges+"FIX 1\n", "VERTEX_SE3:QUAT 0 0 0 0 0 0 0 1\nEDGE_SE3:QUAT 0 1 1 0 0 0 0 0 1"+unit3, "EDGE_SE2_XY 0 1 1 2 1 0 1\n",
		"PARAMS_SE3OFFSET 0 1 0 0 0 0 0 1\nEDGE_SE3_TRACKXYZ 0 1 0 1 2 3"+unit+"EDGE_POINTXYZ_PRIOR 0 1 2 3"+unit, "BR 0 0 1 2 1 1\nEDGE_PRIOR_XY 0 1 2 1 0 1\n")
}
