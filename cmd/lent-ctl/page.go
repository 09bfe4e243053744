package main

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/manifold"
	"github.com/lent-inference/lent/internal/format"
)

// page prints for people, in aligned columns. Flush it at the end.
type page struct{ *tabwriter.Writer }

func newPage(out io.Writer) page { return page{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)} }

// row prints cells. A control code in a user's name is shown, not sent to the terminal.
func (p page) row(cells ...string) {
	for i, cell := range cells {
		if strings.ContainsFunc(cell, func(r rune) bool { return unicode.IsControl(r) || r == unicode.ReplacementChar }) {
			cells[i] = strconv.Quote(cell)
		}
	}
	fmt.Fprintln(p, strings.Join(cells, "\t"))
}

func rounded(x float64) string { return strconv.FormatFloat(x, 'g', 6, 64) }

// duration gives seconds to about three digits.
func duration(seconds float64) string {
	switch {
	case seconds < 0.9995:
		return fmt.Sprintf("%.3g ms", math.Ceil(seconds*1e4)/10)
	case seconds < 600:
		return fmt.Sprintf("%.3g s", seconds)
	default:
		return fmt.Sprintf("%.0f min", seconds/60)
	}
}

func (p page) summary(s *lent.Summary) {
	verdict := "exact"
	if !s.Converged {
		verdict = "NOT CONVERGED"
	} else if !s.Exact {
		verdict = "approximate, converged"
	}
	if !s.Exact && s.Sweeps > 0 {
		verdict += " after " + format.Count(s.Sweeps, "sweep")
	}
	p.row("model", format.Count(s.Variables, "variable")+", "+format.Count(s.Factors, "factor"))
	p.row("method", s.Method+", in "+format.Count(s.Cells, "cell"))
	if s.Exact && s.Converged {
		p.row("answer", verdict)
	} else {
		p.row("answer", verdict+": "+s.Reason)
	}
	names, values := s.Figures()
	for i, name := range names {
		p.row(strings.ReplaceAll(string(name), "_", " "), strconv.FormatFloat(values[i], 'g', 10, 64))
	}
	if s.TotalDefect != nil && *s.TotalDefect != 0 {
		p.row("total defect", rounded(*s.TotalDefect))
	}
	p.row("time", duration(s.Seconds.Load+s.Seconds.Plan+s.Seconds.Solve+s.Seconds.Write))
	p.notes(s.Notes)
}

func (p page) notes(notes []string) {
	for _, note := range notes {
		p.row("note", note)
	}
}

func (p page) files(dir string, s *lent.Summary) {
	p.row("written", dir+": "+strings.Join(append([]string{"summary.json"}, s.Files...), ", "))
}

// firstRows prints a line for each of the selected variables. If none is, each family gets a share
// of the lines, so that a long plate does not hide the parameters.
func (p page) firstRows(answer *factornode.Answer, selected []factornode.Var) {
	const mostLines, leastShare, mostSelected = 40, 4, 1000
	g, total := answer.Graph, len(selected)
	if selected == nil {
		total = len(g.Spaces())
		families := 0
		for range g.Families() {
			families++
		}
		share := factornode.Var(max(mostLines/2/max(families, 1), leastShare))
		for _, span := range g.Families() {
			for v := span.First; v < span.End && (total <= mostLines || v-span.First < share) && len(selected) < mostLines; v++ {
				selected = append(selected, v)
			}
		}
	}
	selected = selected[:min(len(selected), mostSelected)]
	p.row()
	for _, v := range selected {
		if text := describe(answer, v); text != "" {
			p.row(g.VariableName(v), text)
		}
	}
	if len(selected) < total {
		p.row("and " + format.Count(total-len(selected), "more variable") + ": --out DIR writes them all, and --only NAME picks some")
	}
}

// describe returns the posterior or the best value of a variable in one line.
func describe(answer *factornode.Answer, v factornode.Var) string {
	const shown = 12
	g, space := answer.Graph, answer.Graph.Spaces()[v]
	var parts []string
	for state, probability := range answer.Variable(factornode.Probabilities, v) {
		parts = append(parts, g.StateName(v, state)+": "+rounded(probability))
	}
	if value := answer.Variable(factornode.Values, v); value != nil {
		if space.IsDiscrete() {
			return g.StateName(v, int(value[0]))
		}
		covariance := answer.Variable(factornode.Covariances, v)
		for i, mean := range manifold.AppendComponents(nil, space, value) {
			part := rounded(mean)
			if covariance != nil {
				part += fmt.Sprintf(" ± %.3g", math.Sqrt(max(covariance[i*int(space.Size)+i], 0)))
			}
			parts = append(parts, part)
		}
	}
	if parts == nil {
		for _, estimate := range answer.Variable(factornode.Estimates, v) {
			parts = append(parts, rounded(estimate))
		}
	}
	if len(parts) > shown {
		parts = append(parts[:shown], fmt.Sprintf("and %d more", len(parts)-shown))
	}
	return strings.Join(parts, "   ")
}
