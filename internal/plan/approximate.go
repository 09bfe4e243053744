package plan

import (
	"fmt"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/cutset"
	"github.com/lent-inference/lent/factornode/propagation"
)

// planWide plans the components that are not eliminated as they stand. It takes the first that
// fits of conditioning, which is exact, large regions with split variables, and plain propagation.
func (p *tablePlanner) planWide(wide factornode.Part) (factornode.Stage, error) {
	wide = wide.Structured()
	problem := cutset.Problem{Part: wide, Order: p.wideOrder(), Options: p.options, Runner: p.runner}
	fixed := !attends(wide)
	if fixed {
		if stage, fits, err := cutset.Condition(problem); fits {
			return stage, err
		}
	}
	if p.options.Method == factornode.Exact {
		return factornode.Stage{}, p.refusal()
	}
	var stage factornode.Stage
	var fits bool
	var err error
	if fixed {
		stage, fits, err = cutset.Split(problem)
	}
	if !fits {
		stage, err = propagation.Plan(wide, p.options, p.runner)
	}
	return p.explained(stage), err
}

func (p *tablePlanner) explained(stage factornode.Stage) factornode.Stage {
	stage.Why = fmt.Sprintf("elimination, at a width of %d or more, does not fit the budget, so %s", p.wideSize.Width, stage.Why)
	return stage
}

// wideOrder returns the order that was found, for the variables of the wide components alone.
func (p *tablePlanner) wideOrder() []int32 {
	index, count := make([]int32, len(p.ofVariable)), int32(0)
	for v, component := range p.ofVariable {
		if index[v] = count; p.wide[component] {
			count++
		}
	}
	order := make([]int32, 0, count)
	for _, v := range p.order {
		if p.wide[p.ofVariable[v]] {
			order = append(order, index[v])
		}
	}
	return order
}

// attends tells whether some factor learns or predicts.
func attends(part factornode.Part) bool {
	for group := range part.Groups() {
		if _, attentive := group.Batch.(factornode.Attentive); attentive {
			return true
		}
	}
	return false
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
