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
	"github.com/lent-inference/lent/internal/format"
)

// page prints for people, in aligned columns. Flush it at the end.
type page struct{ *tabwriter.Writer }

func newPage(out io.Writer) page { return page{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)} }

func (p page) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = printable(cell)
	}
	fmt.Fprintln(p, strings.Join(cells, "\t"))
}

// printable has a control code in a user's text shown, not sent to the terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) || r == unicode.ReplacementChar }) {
		return strconv.Quote(text)
	}
	return text
}

func rounded(x float64) string { return strconv.FormatFloat(x, 'g', 6, 64) }

// figure gives ten digits. The logarithm of a 1 that rounding has moved reads as 0.
func figure(name string, x float64) string {
	if strings.Contains(name, "log") && math.Abs(x) < 1e-12 {
		x = 0
	}
	return strconv.FormatFloat(x, 'g', 10, 64)
}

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
	model := format.Count(s.Variables, "variable") + ", " + format.Count(s.Factors, "factor")
	if s.Clamps > 0 {
		model += ", " + format.Count(s.Clamps, "clamp")
	}
	if s.Cases > 0 {
		model += ", " + format.Count(s.Cases, "case")
	}
	p.row("model", model)
	p.row("method", s.Method+", in "+format.Count(s.Cells, "cell"))
	if s.Exact && s.Converged {
		p.row("answer", verdict)
	} else {
		p.row("answer", verdict+": "+s.Reason)
	}
	names, values := s.Figures()
	for i, name := range names {
		p.row(strings.ReplaceAll(string(name), "_", " "), figure(string(name), values[i]))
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
