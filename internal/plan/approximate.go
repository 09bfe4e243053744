package plan

import (
	"fmt"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/propagation"
	"github.com/lent-inference/lent/internal/order"
)

// approximateTables plans tables that are not to be eliminated. Under --method
// auto, exact is what elimination would have taken.
func approximateTables(part factornode.Part, exact order.TableSize, options factornode.Options, runner factornode.Runner) (factornode.Stage, error) {
	stage, err := propagation.Plan(part, options, runner)
	if options.Method == factornode.Auto {
		stage.Why = fmt.Sprintf("elimination, at a width of %d or more, does not fit the budget, so: %s", exact.Width, stage.Why)
	}
	return stage, err
}

// planWithoutTables plans components that have a continuous variable or a kind without a table.
func planWithoutTables(part factornode.Part, options factornode.Options, runner factornode.Runner) ([]staged, error) {
	messaging, continuous := splitByKind(part, func(group *factornode.Group) bool { return propagation.Takes(group.Batch) })
	var stages []staged
	if !isEmpty(messaging) {
		if options.Method == factornode.Exact {
			return nil, factornode.Errorf(factornode.NoAnswer,
				"an exact answer needs the table of every factor on {variables}, and some give only messages: leave out --method exact").
				WithVariables(messaging.Variables...)
		}
		stage, err := propagation.Plan(messaging, options, runner)
		if stages = append(stages, staged{stage, messaging}); err != nil || isEmpty(continuous) {
			return stages, err
		}
	}
	more, err := planContinuous(continuous, options, runner)
	return append(stages, more...), err
}
