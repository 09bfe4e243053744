package plan

import (
	"github.com/dustin/go-humanize"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/gaussian"
	"github.com/lent-inference/lent/factornode/newton"
	"github.com/lent-inference/lent/internal/adjacency"
	"github.com/lent-inference/lent/internal/order"
)

// planContinuous takes the components that are not all tables.
func planContinuous(part factornode.Part, options factornode.Options, runner factornode.Runner) ([]staged, error) {
	stage, err := planGaussian(part, options, runner)
	return []staged{{stage, part}}, err
}

// planGaussian eliminates residual and quadratic factors, if their fill fits the budget.
func planGaussian(part factornode.Part, options factornode.Options, runner factornode.Runner) (factornode.Stage, error) {
	model, err := newton.Describe(part)
	if err != nil {
		return factornode.Stage{}, err
	}
	scopes, sizes := part.Structure()
	passes := gaussian.Passes(model, options.Temperature)
	search := order.GaussianSearch{Passes: passes, MostWork: options.Budget.Work / passes, Seed: options.Seed, Parallel: runner.Parallel}
	cliques, work := search.Tree(adjacency.FromScopes(scopes, sizes))
	need := factornode.Cost{Work: work * passes}
	if cliques != nil {
		need.Bytes = gaussian.Bytes(cliques.Shapes(sizes), len(part.Factors))
	}
	if cliques == nil || need.Work > options.Budget.Work || need.Bytes > options.Budget.Bytes {
		return factornode.Stage{}, tooMuchFill(part, need, options.Budget)
	}
	return gaussian.Plan(part, model, scopes, sizes, cliques, options, runner)
}

// tooMuchFill refuses a part. It needs 0 bytes if no order came near the budget.
func tooMuchFill(part factornode.Part, need, budget factornode.Cost) error {
	if need.Bytes == 0 {
		return factornode.Errorf(factornode.NoAnswer,
			"too large for an exact answer: every order found for {variables} needs over %.3g operations, and the budget is %.3g",
			need.Work, budget.Work).WithVariables(part.Variables...)
	}
	return factornode.Errorf(factornode.NoAnswer,
		"too large for an exact answer: the best order found for {variables} needs %.3g bytes and %.3g operations; the budget is %s (--memory) and %.3g operations",
		need.Bytes, need.Work, humanize.IBytes(uint64(budget.Bytes)), budget.Work).WithVariables(part.Variables...)
}
