package plan

import (
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/walk"
)

// planWalks gives the walk the components that have a factor which only it can take, and returns the rest.
func planWalks(whole factornode.Part, options factornode.Options) (stages []staged, rest factornode.Part, err error) {
	if whole.Graph.Cases() != nil {
		return nil, whole, nil
	}
	rest, walked := splitWhere(whole, func(group *factornode.Group, _ []factornode.FactorID) bool { return walk.Needs(group) })
	if isEmpty(walked) {
		return nil, rest, nil
	}
	stage, err := walk.Plan(walked, options)
	return []staged{{stage, walked}}, rest, err
}
