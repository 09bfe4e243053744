package plan

import (
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/memory"
)

// components is a part with its connected components. Each factor without a
// free variable is a component of its own, and those come last.
type components struct {
	factornode.Part
	// of has the component of each variable of the graph, or -1 for one that is not in the part.
	of        []int32
	constants []int32
	count     int
}

func findComponents(part factornode.Part) *components {
	c := &components{Part: part.Wired()}
	c.of, c.count, c.constants = c.Wiring().Components()
	c.count += len(c.constants)
	return c
}

func (c *components) ofFactor(group *factornode.Group, id factornode.FactorID) int32 {
	for _, v := range group.Scopes.Of(int(id - group.ID(0))) {
		if c.of[v] >= 0 {
			return c.of[v]
		}
	}
	index, _ := slices.BinarySearch(c.constants, int32(id))
	return int32(c.count - len(c.constants) + index)
}

// mark marks the components of some factors of a group.
func (c *components) mark(marked []bool, group *factornode.Group, ids []factornode.FactorID) {
	if c.count == 1 {
		ids = ids[:1]
	}
	for _, id := range ids {
		marked[c.ofFactor(group, id)] = true
	}
}

// splitWhere returns the components in which no group's factors pass a test, and the others.
func splitWhere(part factornode.Part, passes func(*factornode.Group, []factornode.FactorID) bool) (without, with factornode.Part) {
	var c *components
	var marked []bool
	for group, ids := range part.Groups() {
		if !passes(group, ids) {
			continue
		}
		if c == nil {
			c = findComponents(part)
			marked = make([]bool, c.count)
		}
		c.mark(marked, group, ids)
	}
	if c == nil {
		return part, factornode.Part{View: part.View}
	}
	return c.split(marked)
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
	variables := newSorter[factornode.Var](len(c.Variables))
	for _, v := range c.Variables {
		variables.add(v, marked[c.of[v]])
	}
	factors := newSorter[factornode.FactorID](len(c.Factors))
	for group, ids := range c.Groups() {
		for _, id := range ids {
			factors.add(id, marked[c.ofFactor(group, id)])
		}
	}
	unmarked.Variables, rest.Variables = variables.sides()
	unmarked.Factors, rest.Factors = factors.sides()
	return unmarked, rest
}

// sorter fills one column from both ends, since either side may need nearly all of it.
type sorter[T any] struct {
	items       []T
	front, back int
}

func newSorter[T any](count int) *sorter[T] {
	return &sorter[T]{items: memory.Make[T](count), back: count}
}

func (s *sorter[T]) add(item T, marked bool) {
	if marked {
		s.items[s.front] = item
		s.front++
	} else {
		s.back--
		s.items[s.back] = item
	}
}

func (s *sorter[T]) sides() (unmarked, marked []T) {
	slices.Reverse(s.items[s.back:])
	return s.items[s.back:], s.items[:s.front:s.front]
}
