package plan

import (
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
)

// Evidence is a graph as a plan sees it: without the values that its clamps, and the zeros of its tables, rule out.
type Evidence struct {
	*factornode.View
	// Hard tells that some table has a zero.
	Hard bool
}

// Absorb returns the evidence that a plan of g has. An error is a *factornode.Error with the graph's names in it.
func Absorb(g *factornode.Graph, runner factornode.Runner) (Evidence, error) {
	view, err := factornode.NewView(g)
	if err != nil {
		return Evidence{}, factornode.WithNames(err, g)
	}
	zeros := factorsWithZeros(view, runner)
	return Evidence{View: view, Hard: len(zeros) > 0}, factornode.WithNames(prune(view, zeros), g)
}

// Known returns the rows of the variables that have one value left.
func (e Evidence) Known(at belief.Temperature) factornode.Output { return known(e.View, at) }
