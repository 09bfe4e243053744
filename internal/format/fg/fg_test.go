package fg

import (
	"math"
	"testing"

	"github.com/lent-inference/lent/internal/format/formattest"
	"github.com/lent-inference/lent/internal/jobtest"
)

const small = "# labels with gaps\n2\n\n2\n40 7\n2 3\n3\n0 1\n5 2\n2 4\n\n1\n40\n2\n2\n1 0.5\n0 1\n"

func TestTheFirstVariableChangesFastest(t *testing.T) {
	g := formattest.Read(t, "m.fg", small).Graph
	// The entries are (x40, x7) = (0, 0): 1, (0, 1): 4 and (1, 2): 2 * 0.5.
	answer := jobtest.Enumerate(g)
	if g.VariableName(0) != "7" || math.Abs(answer.LogEvidence-math.Log(6)) > 1e-12 || math.Abs(answer.Variables[0][1]-4.0/6) > 1e-12 {
		t.Errorf("got %v for %s", answer, g.VariableName(0))
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	formattest.Refuses(t, "m.fg", map[string]string{
		"":                               "expected the number of factors, found the end of the file",
		"1\n2\n4 4\n2 2\n0":              "line 3: expected a variable that the factor does not have already",
		"2\n1\n4\n2\n0\n1\n4\n3\n0":      `line 8: expected 2, the number of states that variable 4 had before, found "3"`,
		"1\n1\n4\n2\n1\n2 0.5":           `line 6: expected the index of an entry, from 0 to 1, found "2"`,
		"1\n1\n4\n2\n2\n1 0.5\n1 0.25":   `line 7: expected an index that the table does not have already, found "1"`,
		"1\n1\n4\n2\n1\n1 -0.5":          `line 6: expected a finite weight that is not negative, found "-0.5"`,
		"1\n2\n0 1\n1000000 1000000\n0":  "line 4: expected a size that keeps the table within",
		"1\n2\n0 1\n10000 10000\n1\n5 1": "expected tables of at most 16777472 entries in all, as they list only 1",
		"1\n1\n4\n2\n1\n1 0.5\n1":        "line 7: expected the end of the file after 1 factor",
	})
}

func FuzzRead(f *testing.F) { formattest.Fuzz(f, "m.fg", small) }
