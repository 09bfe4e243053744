package uai

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format/formattest"
	"github.com/lent-inference/lent/internal/jobtest"
)

// small has a scope that descends, a one-state variable, a variable in no factor and a constant factor.
const small = "BAYES\n4\n2 3 1 2\n3\n2 1 0\n2 2 0\n0\n\n6\n1 2\n3 4\n5 6e0\n2 1 0.5\n1 2\n"

func TestLayoutDoesNotMatter(t *testing.T) {
	for _, text := range []string{
		small,
		strings.ReplaceAll(small, "\n", " "),
		strings.ReplaceAll(strings.ToLower(small), "\n", "\r\n"),
		"# title\n" + strings.ReplaceAll(small, "\n", "\t# 7 8\n\n"),
	} {
		answer := jobtest.Enumerate(formattest.Read(t, "m.UAI", text).Graph)
		// Over variable 0: (1+3+5) + (2+4+6)/2 = 15, times the constant 2, times the 2 states of variable 3.
		if math.Abs(answer.LogEvidence-math.Log(60)) > 1e-12 || math.Abs(answer.Variables[1][2]-8.0/15) > 1e-12 {
			t.Errorf("%q: got %v", text, answer)
		}
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	formattest.Refuses(t, "m.uai", map[string]string{
		"":                                   "expected MARKOV or BAYES, found the end of the file",
		"2\n2 2":                             `line 1: expected MARKOV or BAYES, found "2"`,
		"MARKOV two":                         `line 1: expected the number of variables, found "two"`,
		"MARKOV\n2\n2 0":                     `line 3: expected the number of states of a variable, from 1 to 16777216, found "0"`,
		"MARKOV\n2000000000\n2":              "line 3: expected the number of states of a variable, found the end of the file",
		"MARKOV\n2\n2 2\n1\n2 0 2":           `line 5: expected a variable, from 0 to 1, found "2"`,
		"MARKOV\n2\n2 2\n1\n2 0 0.5":         `line 5: expected a variable, from 0 to 1, found "0.5"`,
		"MARKOV\n2\n2 2\n1\n2 1 1":           "line 5: expected a variable that the factor does not have already",
		"MARKOV\n2\n65536 65536\n1\n2 0 1":   "line 5: expected a variable that keeps the table within",
		"MARKOV\n1\n2\n1\n1 0\n3\n1 1 1":     `line 6: expected 2, the number of entries of a table, found "3"; this is the table of factor[0]`,
		"MARKOV\n1\n2\n1\n1 0\n2\n1\n-1":     `line 8: expected a finite weight that is not negative, found "-1"`,
		"MARKOV\n1\n2\n1\n1 0\n2\n1 nan":     `line 7: expected a finite weight that is not negative, found "nan"`,
		"MARKOV\n1\n2\n1\n1 0\n2\n0,5 0,5":   `line 7: expected a finite weight that is not negative, found "0,5"`,
		"MARKOV\n1\n2\n1\n1 0\n2\n1":         "line 7: expected a finite weight that is not negative, found the end of the file",
		"MARKOV\n1\n2\n1\n1 0\n2\n1 1\n\n2":  `line 9: expected the end of the file after 1 table, found "2"`,
		"MARKOV\n1\n2\n1\n1 0\n2\n1 1\nmore": `line 8: expected the end of the file after 1 table, found "more"`,
	})
}

func TestRunsOfPottsTablesAreCompactAndKeepTheirPlaces(t *testing.T) {
	const states, pairs, odd = 3, 20000, 15000
	random := rand.New(rand.NewPCG(1, 1))
	tables := [][]float64{{1, 2, 3}}
	for f := 1; f <= pairs; f++ {
		same, differ := random.Float64(), random.Float64()
		weights := []float64{same, differ, differ, differ, same, differ, differ, differ, same}
		if f == odd {
			weights[7] = 2
		}
		tables = append(tables, weights)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "MARKOV\n2\n%d %d\n%d\n1 0\n%s", states, states, len(tables), strings.Repeat("2 1 0\n", pairs))
	for _, weights := range tables {
		fmt.Fprintln(&text, len(weights), strings.Trim(fmt.Sprint(weights), "[]"))
	}
	g := formattest.Read(t, "m.uai", text.String()).Graph
	for f, want := range tables {
		group, i := g.Locate(factornode.FactorID(f))
		got := group.Table(i, make([]float64, len(want))).Values
		if name := g.FactorName(factornode.FactorID(f)); !slices.Equal(got, want) || name != fmt.Sprintf("factor[%d]", f) {
			t.Fatalf("%s: got %v, want %v at %d", name, got, want, f)
		}
		if potts := group.KindName() == "potts"; potts != (f > 0 && f < odd) {
			t.Fatalf("factor %d has the kind %s", f, group.KindName())
		}
	}
	formattest.Refuses(t, "m.uai", map[string]string{text.String() + "\n7": fmt.Sprintf("line %d:", 2*pairs+8)})
}

func FuzzRead(f *testing.F) { formattest.Fuzz(f, "m.uai", small) }
