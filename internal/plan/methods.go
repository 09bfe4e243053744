package plan

import (
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/adjacency"
)

// chooseMethods gives each component to a method that takes its kinds.
func chooseMethods(whole factornode.Part, options factornode.Options, runner factornode.Runner) ([]staged, error) {
	walks, rest, err := planWalks(whole, options)
	if err != nil || walks != nil && isEmpty(rest) {
		return walks, err
	}
	stages, err := planRelations(rest, options, runner)
	return append(walks, stages...), err
}

// planRelations gives the components that are all tables to the methods for tables, and the rest to the others.
func planRelations(whole factornode.Part, options factornode.Options, runner factornode.Runner) ([]staged, error) {
	tables, others := splitByKind(whole, isTabular)
	if whole.Graph.Cases() != nil && (!isEmpty(others) || options.Method == factornode.Loopy) {
		return nil, factornode.Errorf(factornode.BadInput,
			"--cases is answered by exact elimination of tables: it takes neither continuous variables nor --method loopy")
	}
	var stages []staged
	if !isEmpty(tables) || isEmpty(others) {
		var err error
		if stages, err = planTables(tables, options, runner); err != nil || isEmpty(others) {
			return stages, err
		}
	}
	more, err := planWithoutTables(others, options, runner)
	return append(stages, more...), err
}

func isEmpty(part factornode.Part) bool { return len(part.Variables) == 0 && len(part.Factors) == 0 }

func isTabular(group *factornode.Group) bool {
	_, tabular := group.Batch.(factornode.Tabular)
	return tabular
}

// splitByKind returns the components that are discrete and have only kinds that pass a test, and the others.
func splitByKind(whole factornode.Part, passes func(*factornode.Group) bool) (tables, others factornode.Part) {
	isDiscrete := func(v factornode.Var) bool { return whole.Spaces[v].IsDiscrete() }
	someTables, someOthers := slices.ContainsFunc(whole.Variables, isDiscrete), false
	for _, group := range whole.Graph.Groups() {
		if _, clamps := group.Batch.(factornode.Clamping); !clamps {
			someTables, someOthers = someTables || passes(&group), someOthers || !passes(&group)
		}
	}
	someOthers = someOthers || slices.ContainsFunc(whole.Variables, func(v factornode.Var) bool { return !isDiscrete(v) })
	if none := (factornode.Part{View: whole.View}); !someOthers {
		return whole, none
	} else if !someTables {
		return none, whole
	}

	c := findComponents(whole)
	other := make([]bool, c.count)
	for i, v := range whole.Variables {
		other[c.ofVariable[i]] = other[c.ofVariable[i]] || !isDiscrete(v)
	}
	for i, f := range whole.Factors {
		if group, _ := whole.Graph.Locate(f); !passes(group) {
			other[c.ofFactor(i)] = true
		}
	}
	return c.split(other)
}

// components is a part with its structure and its connected components. Each
// factor without a free variable is a component of its own.
type components struct {
	factornode.Part
	scopes     adjacency.Lists
	sizes      []int32
	ofVariable []int32
	ofConstant map[int]int32
	count      int
}

func findComponents(part factornode.Part) *components {
	part = part.Structured()
	c := &components{Part: part, ofConstant: map[int]int32{}}
	c.scopes, c.sizes = part.Structure()
	c.ofVariable, c.count = adjacency.Components(c.scopes, len(c.sizes))
	for i := range part.Factors {
		if len(c.scopes.Of(int32(i))) == 0 {
			c.ofConstant[i] = int32(c.count)
			c.count++
		}
	}
	return c
}

func (c *components) ofFactor(i int) int32 {
	if scope := c.scopes.Of(int32(i)); len(scope) > 0 {
		return c.ofVariable[scope[0]]
	}
	return c.ofConstant[i]
}

// split returns the part of the components that are not marked, and that of those that are.
func (c *components) split(marked []bool) (unmarked, rest factornode.Part) {
	unmarked.View, rest.View = c.View, c.View
	switch {
	case !slices.Contains(marked, true):
		return c.Part, rest
	case !slices.Contains(marked, false):
		return unmarked, c.Part
	}
	side := func(component int32) *factornode.Part {
		if marked[component] {
			return &rest
		}
		return &unmarked
	}
	for i, v := range c.Variables {
		part := side(c.ofVariable[i])
		part.Variables = append(part.Variables, v)
	}
	for i, f := range c.Factors {
		part := side(c.ofFactor(i))
		part.Factors = append(part.Factors, f)
	}
	return unmarked, rest
}
