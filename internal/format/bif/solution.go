package bif

import (
	"fmt"
	"io"
	"strings"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/table"
	"github.com/lent-inference/lent/internal/format"
)

// Learn makes each table of a Bayesian network a parameter to fit, and its solution the fitted network.
func Learn(model *format.Model, pseudocount float64) error {
	g, err := table.Learnable(model.Graph, pseudocount)
	if err != nil {
		return err
	}
	tables := make([]int, len(model.Graph.Spaces()))
	for _, f := range conditionals(g) {
		tables[g.Scope(f)[len(g.Scope(f))-1]]++
	}
	for v, count := range tables {
		if count != 1 {
			return factornode.Errorf(factornode.BadInput, "--learn fits a Bayesian network, in which each variable is the last of one table, but %s is that of %d",
				g.VariableName(factornode.Var(v)), count)
		}
	}
	model.Graph, model.Format = g, formatName
	return nil
}

// conditionals lists the factors that are not clamps.
func conditionals(g *factornode.Graph) (factors []factornode.FactorID) {
	for _, group := range g.Groups() {
		if _, clamps := group.Batch.(factornode.Clamping); !clamps {
			for i := range group.Batch.Len() {
				factors = append(factors, group.ID(i))
			}
		}
	}
	return factors
}

func solution(solved format.Solved) []format.File {
	if !solved.Answer.Has(factornode.Estimates) {
		return nil
	}
	g, factors := solved.Model.Graph, conditionals(solved.Model.Graph)
	return []format.File{{Name: "solution.bif", Write: func(w *format.Writer) error {
		if _, err := io.WriteString(w, "network fitted {\n}\n"); err != nil {
			return err
		}
		// The network's variables, one for each table, come before its parameters.
		if err := w.Rows(len(factors), func(dst []byte, v int) []byte { return appendVariable(dst, g, factornode.Var(v)) }); err != nil {
			return err
		}
		return w.Rows(len(factors), func(dst []byte, i int) []byte {
			return appendTable(dst, g, g.Scope(factors[i]), table.Fitted(solved.Answer, factors[i]))
		})
	}}}
}

// quoted quotes only the names that need it, since not every reader takes quotes.
func quoted(name string) string {
	if name == "" || strings.ContainsAny(name, " \t,;|{}") || strings.Contains(name, "//") || strings.Contains(name, "/*") {
		return `"` + name + `"`
	}
	return name
}

func appendVariable(dst []byte, g *factornode.Graph, v factornode.Var) []byte {
	states := make([]string, g.Spaces()[v].Size)
	for state := range states {
		states[state] = quoted(g.StateName(v, state))
	}
	return fmt.Appendf(dst, "variable %s {\n  type discrete [ %d ] { %s };\n}\n", quoted(g.VariableName(v)), len(states), strings.Join(states, ", "))
}

func appendTable(dst []byte, g *factornode.Graph, scope []factornode.Var, weights []float64) []byte {
	parents, child := scope[:len(scope)-1], scope[len(scope)-1]
	dst = append(append(dst, "probability ( "...), quoted(g.VariableName(child))...)
	separator := " | "
	for _, parent := range parents {
		dst, separator = append(append(dst, separator...), quoted(g.VariableName(parent))...), ", "
	}
	dst = append(dst, " ) {\n"...)
	states := int(g.Spaces()[child].Size)
	for row := range len(weights) / states {
		if len(parents) == 0 {
			dst = append(dst, "  table"...)
		} else {
			labels := g.StateNames(parents, row)
			for i, label := range labels {
				labels[i] = quoted(label)
			}
			dst = fmt.Appendf(dst, "  (%s)", strings.Join(labels, ", "))
		}
		for _, weight := range weights[row*states:][:states] {
			dst = append(format.AppendFloat(append(dst, ' '), weight), ',')
		}
		dst = append(dst[:len(dst)-1], ";\n"...)
	}
	return append(dst, "}\n"...)
}
