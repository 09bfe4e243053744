package factornode

import (
	"cmp"
	"slices"

	"github.com/lent-inference/lent/factornode/codec"
)

// Composite is a factor made of factors of a graph. It owns their parameters
// and numbers their variables from 0, so it needs nothing else of the graph.
// Its energy is the direct sum of theirs, graded by their ids.
type Composite struct {
	// Variables has the graph's index of each of the composite's variables.
	Variables []Var
	// Domains and the scopes of Groups use the composite's own numbering.
	Domains
	Groups []Group
}

// Slot is the place of a factor in a composite.
type Slot struct{ Group, Index int32 }

// Code implements codec.Coder.
func (c *Composite) Code(coder *codec.Codec) {
	codec.Numbers(coder, &c.Variables)
	c.Domains.Code(coder)
	codec.Slice(coder, &c.Groups, (*Group).Code)
}

// Composer composes factors of a view, in time proportional to the result.
// It is for one goroutine.
type Composer struct {
	view *View
	// local has 1 + the index of each variable in the last composite, or 0.
	local []Var
	last  []Var
}

// Composer returns a composer of the view's factors.
func (view *View) Composer() *Composer {
	return &Composer{view: view, local: make([]Var, len(view.Spaces))}
}

// Local returns the index in the last composite of a variable of the graph, or -1.
func (c *Composer) Local(v Var) Var { return c.local[v] - 1 }

// Compose returns the composite of factors, and the slot of each. Its variables
// are first those given, in that order, and then any others that the factors
// touch. Factors of one batch keep the order in which they are given.
func (c *Composer) Compose(variables []Var, factors []FactorID) (Composite, []Slot) {
	for _, v := range c.last {
		c.local[v] = 0
	}
	c.last = make([]Var, 0, len(variables))
	for _, v := range variables {
		c.number(v)
	}

	graph := c.view.Graph
	slots := make([]Slot, len(factors))
	byGroup := make([]int32, len(factors))
	for i, f := range factors {
		slots[i].Group, byGroup[i] = int32(graph.groupOf(f)), int32(i)
	}
	groupOrder := func(a, b int32) int { return cmp.Or(cmp.Compare(slots[a].Group, slots[b].Group), cmp.Compare(a, b)) }
	slices.SortFunc(byGroup, groupOrder)

	var composite Composite
	for len(byGroup) > 0 {
		source, count := slots[byGroup[0]].Group, 1
		for count < len(byGroup) && slots[byGroup[count]].Group == source {
			count++
		}
		ids := make([]FactorID, count)
		for i, at := range byGroup[:count] {
			ids[i], slots[at] = factors[at], Slot{Group: int32(len(composite.Groups)), Index: int32(i)}
		}
		composite.Groups = append(composite.Groups, c.selectGroup(&graph.groups[source], ids))
		byGroup = byGroup[count:]
	}

	composite.Variables = c.last
	composite.Spaces = make([]Space, len(c.last))
	for local, v := range c.last {
		composite.Spaces[local] = c.view.Spaces[v]
		if n := c.view.narrowing(v); n != nil {
			composite.narrow(Var(local), *n)
		}
	}
	return composite, slots
}

func (c *Composer) number(v Var) Var {
	if c.local[v] == 0 {
		c.last = append(c.last, v)
		c.local[v] = Var(len(c.last))
	}
	return c.local[v] - 1
}

func (c *Composer) selectGroup(source *Group, ids []FactorID) Group {
	rows := make([]int32, len(ids))
	scopes := Scopes{Arity: len(source.Scopes.Of(int(ids[0] - source.first)))}
	channels, ragged := 0, false
	for i, id := range ids {
		rows[i] = int32(id - source.first)
		arity := len(source.Scopes.Of(int(rows[i])))
		channels, ragged = channels+arity, ragged || arity != scopes.Arity
	}
	scopes.Vars = make([]Var, 0, channels)
	if ragged {
		scopes.Arity, scopes.Starts = 0, make([]int32, len(ids)+1)
	}
	for i, row := range rows {
		for _, v := range source.Scopes.Of(int(row)) {
			scopes.Vars = append(scopes.Vars, c.number(v))
		}
		if ragged {
			scopes.Starts[i+1] = int32(len(scopes.Vars))
		}
	}
	return Group{Batch: source.Batch.Select(rows), Scopes: scopes, ids: ids}
}
