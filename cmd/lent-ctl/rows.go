package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/result"
)

// mostLines is about a screen of answers.
const mostLines = 40

// firstRows prints a line for each of the selected variables, or for the first of all if none is.
func (p page) firstRows(answer *factornode.Answer, selected []factornode.Var) {
	const mostSelected = 1000
	g, total := answer.Graph, len(selected)
	if selected == nil {
		selected, total = firstVariables(g)
	}
	selected = selected[:min(len(selected), mostSelected)]
	p.row()
	if cases := g.Cases(); cases != nil && len(selected) > 0 && g.Role(selected[0]) == factornode.Latent {
		p.firstCases(answer, cases, selected)
		return
	}
	for _, v := range selected {
		if text := describe(result.BeliefOf(g, v, answer.Variable)); text != "" {
			p.row(g.VariableName(v), text)
		}
	}
	if len(selected) < total {
		p.row("and " + format.Count(total-len(selected), "more variable") + ": --out DIR writes them all, and --only NAME picks some")
	}
}

// firstVariables gives each family a share of the lines, so that a long plate does not hide
// the parameters. Of a network that is fitted to cases it takes only those.
func firstVariables(g *factornode.Graph) (first []factornode.Var, total int) {
	const leastShare = 4
	fitted := g.Cases() != nil && len(g.Parameters()) > 0
	var spans []factornode.Span
	for family, span := range g.Families() {
		if !fitted || family.Role == factornode.Learned {
			spans, total = append(spans, span), total+int(span.End-span.First)
		}
	}
	share := factornode.Var(mostLines)
	if total > mostLines {
		share = factornode.Var(max(mostLines/2/len(spans), leastShare))
	}
	for _, span := range spans {
		for v := span.First; v < min(span.End, span.First+share) && len(first) < mostLines; v++ {
			first = append(first, v)
		}
	}
	return first, total
}

func (p page) firstCases(answer *factornode.Answer, cases *factornode.Cases, selected []factornode.Var) {
	shown := min(cases.Count, max(1, mostLines/max(len(selected), 1)))
	for c := range shown {
		name := "case " + string(cases.Names.Append(nil, c))
		if status, _ := result.CaseStatus(answer, c); status != result.CaseSolved {
			p.row(name, status, "")
			continue
		}
		rowOf := func(topic factornode.Topic, v factornode.Var) []float64 { return answer.Case(topic, c, v) }
		for _, v := range selected {
			if text := describe(result.BeliefOf(answer.Graph, v, rowOf)); text != "" {
				p.row(name, answer.Graph.VariableName(v), text)
				name = ""
			}
		}
	}
	if shown < cases.Count {
		p.row("and " + format.Count(cases.Count-shown, "more case") + ": --out DIR writes them all, and --only NAME picks variables")
	}
}

// describe returns the posterior, the best value or the estimate of a variable in one line.
func describe(belief result.Belief) string {
	const shown = 12
	if belief.State != "" {
		return belief.State
	}
	var parts []string
	for _, state := range belief.States {
		parts = append(parts, state+": "+rounded(belief.Probabilities[state]))
	}
	// A belief that was trained saves its mean as an estimate too.
	for i := 0; belief.Mean == nil && i < len(belief.Estimate); i++ {
		parts = append(parts, rounded(belief.Estimate[i]))
	}
	for i, mean := range belief.Mean {
		part := rounded(mean)
		if belief.Covariance != nil {
			part += fmt.Sprintf(" ± %.3g", math.Sqrt(max(belief.Covariance[i*len(belief.Mean)+i], 0)))
		}
		parts = append(parts, part)
	}
	if len(parts) > shown {
		parts = append(parts[:shown], fmt.Sprintf("and %d more", len(parts)-shown))
	}
	return strings.Join(parts, "   ")
}
