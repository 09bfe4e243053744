package yaml

import (
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/formula"
)

// aspect is something of a learned symbol that a formula can read.
type aspect uint8

const (
	// Binding reads the first three.
	plainValue aspect = iota
	inverse
	logDeterminant
	// centre is the value, where the gradient is taken by the statistics instead.
	centre
	// firstStatistic and secondStatistic are the runs of slots after the value. See factornode.Parameter.
	firstStatistic
	secondStatistic
)

// view is what a table of the builder shows.
type view struct {
	symbol *symbol
	aspect aspect
}

// entry returns a component of an aspect of an item.
func (c *compiler) entry(s *symbol, a aspect, item, component node) node {
	if at, fixed := c.Constant(component); fixed && s.Constraint == factornode.Definite {
		i, j := int(at)/s.Size, int(at)%s.Size
		component = c.Number(float64(max(i, j)*s.Size + min(i, j)))
	}
	if s.frozen != nil {
		return c.Entry(c.tableOf(s.frozen[a], len(s.frozen[a])/max(s.Count, 1)), item, component, 0)
	}
	if _, known := s.tables[a]; !known {
		s.tables[a] = c.AddTable(formula.Table{})
		c.views[s.tables[a]] = view{s, a}
		c.placeTables(s)
	}
	return c.Entry(s.tables[a], item, component, map[bool]formula.Class{false: slot, true: held}[a == centre])
}

// placeTables points the tables of a symbol at its slots.
func (c *compiler) placeTables(s *symbol) {
	n := s.Components()
	for a, id := range s.tables {
		start, width := 0, n
		switch a {
		case inverse:
			start = n
		case firstStatistic:
			start, width = n, s.Slots()-n
		case secondStatistic, logDeterminant:
			start, width = 2*n, s.Slots()-2*n
		}
		*c.Table(id) = formula.Table{Offset: s.Offset + start, Stride: s.Slots(), Items: s.Count, Width: width}
	}
}

// viewOf tells whether n is an entry of a learned symbol, and of which.
func (c *compiler) viewOf(n node) (view, bool) {
	v, found := c.views[c.Term(n).ID]
	return v, found && c.Term(n).Op == formula.Entry
}

// eachParameter visits the entries of learned symbols in some formulas.
func (c *compiler) eachParameter(visit func(entry node, v view), formulas ...node) {
	c.Walk(func(n node) bool { return c.Class(n)&(slot|held) == 0 }, func(n node) {
		if v, found := c.viewOf(n); found {
			visit(n, v)
		}
	}, formulas...)
}

// addParameters adds the learned symbols to the graph.
func (c *compiler) addParameters() {
	var learned []*symbol
	index := map[*symbol]int{}
	for _, s := range c.symbolOrder {
		if s.learned && s.frozen == nil {
			index[s], learned = len(learned), append(learned, s)
		}
	}
	for _, s := range learned {
		if !s.usage.read && s.point {
			s.Fail("no factor reads %s, so nothing can be learned of it", s.name)
		}
		if partner := s.usage.partner; partner != nil {
			s.Scale = index[partner] + 1
		}
		if s.usage.tabulated {
			s.Statistics = c.Compile([]node{s.usage.argument}, s.usage.statistics...)
		}
		if s.Power = s.usage.power; s.Power == 0 {
			s.Power = map[bool]float64{true: -2, false: -1}[s.scalar]
		}
		if float64(c.model.Graph.Slots())+float64(s.Count)*float64(s.Slots()) > maxNumbers/4 {
			s.Fail("the parameters would take more than %d numbers", maxNumbers/4)
		}
		var err error
		s.Posterior = !s.point
		s.Parameter, err = c.addParameter(s)
		must(s.Place, err)
		c.placeTables(s)
	}
}

// atValues returns a function that rewrites a formula to read the slots as they
// are laid out. Where a symbol has a belief, the result is not an expectation.
func (c *compiler) atValues() func(node) node {
	inverses := map[[2]any]value{}
	return c.Rewriter(func(n node) (node, bool) {
		v, found := c.viewOf(n)
		t, s := c.Term(n), v.symbol
		switch {
		case !found:
			return n, c.Class(n)&slot == 0
		case v.aspect == logDeterminant:
			return c.Scale(math.Copysign(1, s.Power), n), true
		case v.aspect != inverse || s.Power < 0:
			return n, true
		}
		key := [2]any{s, t.A}
		if _, known := inverses[key]; !known {
			inverses[key], _ = c.inverted(value{rows: s.Size, columns: s.Size, at: func(i node) node { return c.entry(s, plainValue, t.A, i) }})
		}
		return inverses[key].at(t.B), true
	})
}
