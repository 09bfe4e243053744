package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/manifold"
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
		total, selected = len(g.Spaces()), firstVariables(g)
	}
	selected = selected[:min(len(selected), mostSelected)]
	p.row()
	if cases := g.Cases(); cases != nil {
		p.firstCases(answer, cases, selected)
		return
	}
	for _, v := range selected {
		if text := describe(g, v, answer.Variable); text != "" {
			p.row(g.VariableName(v), text)
		}
	}
	if len(selected) < total {
		p.row("and " + format.Count(total-len(selected), "more variable") + ": --out DIR writes them all, and --only NAME picks some")
	}
}

// firstVariables gives each family a share of the lines, so that a long plate does not hide the parameters.
func firstVariables(g *factornode.Graph) (first []factornode.Var) {
	const leastShare = 4
	families := 0
	for range g.Families() {
		families++
	}
	share := factornode.Var(mostLines)
	if len(g.Spaces()) > mostLines {
		share = factornode.Var(max(mostLines/2/families, leastShare))
	}
	for _, span := range g.Families() {
		for v := span.First; v < min(span.End, span.First+share) && len(first) < mostLines; v++ {
			first = append(first, v)
		}
	}
	return first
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
			if text := describe(answer.Graph, v, rowOf); text != "" {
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
func describe(g *factornode.Graph, v factornode.Var, rowOf func(factornode.Topic, factornode.Var) []float64) string {
	const shown = 12
	space := g.Spaces()[v]
	var parts []string
	switch value := rowOf(factornode.Values, v); {
	case value == nil:
		for state, probability := range rowOf(factornode.Probabilities, v) {
			parts = append(parts, g.StateName(v, state)+": "+rounded(probability))
		}
		for _, estimate := range rowOf(factornode.Estimates, v) {
			parts = append(parts, rounded(estimate))
		}
	case space.IsDiscrete():
		return g.StateName(v, int(value[0]))
	default:
		covariance := rowOf(factornode.Covariances, v)
		for i, mean := range manifold.AppendComponents(nil, space, value) {
			part := rounded(mean)
			if covariance != nil {
				part += fmt.Sprintf(" ± %.3g", math.Sqrt(max(covariance[i*int(space.Size)+i], 0)))
			}
			parts = append(parts, part)
		}
	}
	if len(parts) > shown {
		parts = append(parts[:shown], fmt.Sprintf("and %d more", len(parts)-shown))
	}
	return strings.Join(parts, "   ")
}
