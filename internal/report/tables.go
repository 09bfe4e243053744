package report

import (
	"bytes"
	"math"
	"slices"
	"strings"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format/result"
)

// mostListed bounds the rows of a table of variables or of parameters.
const mostListed = 500

// table is rows of text. If it has a Fold, it is closed under that heading.
type table struct {
	Fold    string
	Columns []string
	Rows    []tableRow
	// Barred gives each row a last cell with its bar.
	Barred bool
}

type tableRow struct {
	Cells []string
	// Bar is a length from 0 to 100.
	Bar int
}

func (t *table) add(cells ...string) { t.Rows = append(t.Rows, tableRow{Cells: cells}) }

// addAmounts ends each row with its amount, which is infinite if nil, and with a bar of that size.
func (t *table) addAmounts(amounts []*float64) {
	greatest := math.SmallestNonzeroFloat64
	for _, amount := range amounts {
		if amount != nil {
			greatest = max(greatest, *amount)
		}
	}
	t.Barred = true
	for i, amount := range amounts {
		if row := &t.Rows[i]; amount == nil {
			row.Cells, row.Bar = append(row.Cells, "infinite"), 100
		} else {
			row.Cells, row.Bar = append(row.Cells, digits(*amount, 4)), int(100*max(*amount, 0)/greatest)
		}
	}
}

// listing is the table of the first variables, with those that have no picture before the others.
type listing struct {
	alone, plated table
	count         int
}

func (l *listing) take(v *variable, plated bool) {
	into := &l.alone
	if plated {
		into = &l.plated
	}
	if l.count++; len(into.Rows) < mostListed {
		into.add(string(v.name), v.describe())
	}
}

func (l *listing) draw(open bool) section {
	if l.count == 0 {
		return section{}
	}
	const short = 12
	rows := slices.Concat(l.alone.Rows, l.plated.Rows)
	t := table{Columns: []string{"variable", "probabilities, or mean ± standard deviation"}, Rows: rows[:min(len(rows), mostListed)]}
	if !open && len(rows) > short {
		t.Fold = "The values of " + some(len(t.Rows), l.count, "variable")
	}
	s := section{Title: "Values", Tables: []table{t}}
	if t.Fold == "" && len(t.Rows) < l.count {
		s.Text = "The first " + some(len(t.Rows), l.count, "variable") + "."
	}
	return s
}

func (f folder) parameters() (section, error) {
	const mostValues, short = 16, 30
	var names []string
	var values [][]string
	var last []byte
	count := 0
	err := f.eachRow(result.ParametersFile, []string{"parameter", "value"}, func(r row) {
		if count == 0 || !bytes.Equal(r.Bytes(0), last) {
			if count, last = count+1, append(last[:0], r.Bytes(0)...); count <= mostListed {
				names, values = append(names, string(last)), append(values, nil)
			}
		}
		if count <= mostListed && len(values[count-1]) <= mostValues {
			values[count-1] = append(values[count-1], digits(r.required(1), 5))
		}
	})
	if err != nil || count == 0 {
		return section{}, err
	}
	t := table{Columns: []string{"parameter", "value"}}
	for i, name := range names {
		if len(values[i]) > mostValues {
			values[i][mostValues] = "…"
		}
		t.add(name, strings.Join(values[i], "  ·  "))
	}
	if count > short {
		t.Fold = some(len(names), count, "parameter")
	}
	return section{Title: "Learned parameters", Text: "These are point estimates, and all posteriors take them as known.", Tables: []table{t}}, nil
}

func costs(s *result.Summary) section {
	if len(s.Costliest) == 0 {
		return section{}
	}
	t := table{Columns: []string{"factor", "kind", "variables", "cost"}}
	var amounts []*float64
	for _, c := range s.Costliest {
		t.add(c.Factor, c.Kind, factornode.List(c.Variables, strings.Clone))
		amounts = append(amounts, c.Cost)
	}
	t.addAmounts(amounts)
	return section{Title: "Costliest factors", Tables: []table{t},
		Text: "A factor's cost is minus its expected log weight, or half the expected chi2 of a measurement. One that stands out is at odds with the rest of the model."}
}

func defects(s *result.Summary) section {
	const title = "Largest defects"
	if len(s.Defects) == 0 {
		return section{Title: title, Text: "No edge has a chain-rule defect. There is none for tables, for observed variables or in a best assignment."}
	}
	t := table{Columns: []string{"factor", "channel", "variable", "defect"}}
	var amounts []*float64
	for _, d := range s.Defects {
		t.add(d.Factor, d.Channel, d.Variable)
		amounts = append(amounts, d.Defect)
	}
	t.addAmounts(amounts)
	return section{Title: title, Tables: []table{t},
		Text: "An edge's chain-rule defect is the part of the factor's cost that the uncertainty of that variable accounts for. It is not the error of an approximation."}
}
