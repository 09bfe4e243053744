package report

import (
	"fmt"
	"strings"

	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/result"
)

// verdict is how far the answer can be trusted, and why.
type verdict struct {
	// Class is the style of the banner.
	Class, Headline, Why string
	Notes                []string
	Methods, Facts       []fact
}

type fact struct{ Name, Value string }

// caveat says what keeps an answer that has converged from being exact.
func caveat(s *result.Summary) string {
	switch {
	case strings.Contains(s.Method, "loopy"):
		return "Messages that go round loops count some evidence more than once, and the tolerance does not bound that error."
	case strings.Contains(s.Method, "newton") && s.Task == result.MAP:
		return "The model is not linear, so the optimum may be a local one."
	case strings.Contains(s.Method, "newton"):
		return "The model is not linear, so the optimum may be a local one, and each posterior is a Gaussian that fits there."
	}
	return "The method approximates, and the tolerance does not bound that error."
}

func verdictOf(s *result.Summary) verdict {
	v := verdict{Class: "exact", Headline: "Exact", Why: "Every step was exact, so the answer is right to rounding.", Notes: s.Notes}
	switch {
	case !s.Converged:
		v.Class, v.Headline = "unsettled", "Not converged"
		v.Why = fmt.Sprintf("It stopped after %s: %s. What follows may still be far from the answer.", format.Count(s.Sweeps, "sweep"), s.Reason)
	case !s.Exact:
		v.Class, v.Headline = "approximate", "Converged, but not exact"
		v.Why = fmt.Sprintf("It settled after %s: %s. %s", format.Count(s.Sweeps, "sweep"), s.Reason, caveat(s))
	case len(s.History.Sweeps) > 0 && s.Residual != nil && *s.Residual > 0:
		v.Why = fmt.Sprintf("Inference was exact, given any parameters that were learned. It settled after %s: %s.", format.Count(s.Sweeps, "sweep"), s.Reason)
	}
	for _, stage := range s.Stages {
		v.Methods = append(v.Methods, fact{stage.Method, stage.Why})
	}
	v.Facts = []fact{{"variables", whole(s.Variables)}, {"factors", whole(s.Factors)}}
	if s.Cases > 0 {
		v.Facts = append(v.Facts, fact{"cases", whole(s.Cases)})
	}
	names, values := s.Figures()
	for i, name := range names {
		v.Facts = append(v.Facts, fact{strings.ReplaceAll(string(name), "_", " "), digits(values[i], 6)})
	}
	if s.TotalDefect != nil && *s.TotalDefect != 0 {
		v.Facts = append(v.Facts, fact{"total defect", digits(*s.TotalDefect, 4)})
	}
	if s.Nodes > 1 {
		v.Facts = append(v.Facts, fact{"nodes", whole(s.Nodes)})
	}
	v.Facts = append(v.Facts, fact{"time", duration(s.Seconds.Load + s.Seconds.Plan + s.Seconds.Solve + s.Seconds.Write)})
	return v
}
