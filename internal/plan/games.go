package plan

import (
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/walk"
)

// planWalks gives the walk the components that have a factor which only it can take, and returns the rest.
func planWalks(whole factornode.Part, options factornode.Options) (stages []staged, rest factornode.Part, err error) {
	if whole.Graph.Cases() != nil || !slices.ContainsFunc(whole.Graph.Groups(), func(group factornode.Group) bool { return walk.Needs(&group) }) {
		return nil, whole, nil
	}
	c := findComponents(whole)
	needs := make([]bool, c.count)
	for i, f := range whole.Factors {
		if group, _ := whole.Graph.Locate(f); walk.Needs(group) {
			needs[c.ofFactor(i)] = true
		}
	}
	rest, walked := c.split(needs)
	if isEmpty(walked) {
		return nil, rest, nil
	}
	stage, err := walk.Plan(walked, options)
	return []staged{{stage, walked}}, rest, err
}
