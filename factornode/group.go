package factornode

import (
	"fmt"

	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/kernel"
	"github.com/lent-inference/lent/internal/memory"
)

// Var is the index of a variable, in a graph or in a composite.
type Var int32

// FactorID is the index of a factor in its graph.
type FactorID int32

// Scopes lists, for each factor of a batch, the variable on each of its channels.
type Scopes struct {
	Vars []Var
	// Arity counts the channels of each factor, when Starts is nil.
	Arity int
	// Starts, when arities differ, has the offset of each factor in Vars, and then len(Vars).
	Starts []int32
}

// Wired returns the scopes of factors that have arity channels each.
func Wired(arity int, vars ...Var) Scopes { return Scopes{Vars: vars, Arity: arity} }

// Of returns the variables of a factor, by channel.
func (s *Scopes) Of(factor int) []Var {
	if s.Starts != nil {
		return s.Vars[s.Starts[factor]:s.Starts[factor+1]]
	}
	return s.Vars[factor*s.Arity : (factor+1)*s.Arity]
}

// covers tells whether s has exactly one scope for each of count factors.
func (s *Scopes) covers(count int) bool {
	if s.Starts == nil {
		return s.Arity >= 0 && len(s.Vars) == count*s.Arity
	}
	if len(s.Starts) != count+1 || s.Starts[0] != 0 || int(s.Starts[count]) != len(s.Vars) {
		return false
	}
	for i := range count {
		if s.Starts[i] > s.Starts[i+1] {
			return false
		}
	}
	return true
}

// Code implements codec.Coder.
func (s *Scopes) Code(c *codec.Codec) {
	codec.Indices(c, &s.Vars)
	codec.Number(c, &s.Arity)
	codec.Indices(c, &s.Starts)
}

// Group is a batch with its wiring.
type Group struct {
	Batch  Batch
	Scopes Scopes
	// In a graph the factors are numbered from first on. In a composite, ids lists them unless they are too.
	first FactorID
	ids   []FactorID
}

// NewGroup returns a group for a composite, whose factors have these indices in their graph. It keeps no reference to ids.
func NewGroup(batch Batch, scopes Scopes, ids []FactorID) Group {
	group := Group{Batch: batch, Scopes: scopes}
	for i, id := range ids {
		if group.first = ids[0]; id != ids[0]+FactorID(i) {
			group.ids = memory.Concat(ids)
			break
		}
	}
	return group
}

// ID returns the graph's index of a factor of the group.
func (g *Group) ID(factor int) FactorID {
	if g.ids != nil {
		return g.ids[factor]
	}
	return g.first + FactorID(factor)
}

// Normalises tells whether the group has clamps that ask for a normaliser.
func (g Group) Normalises() bool {
	clamps, is := g.Batch.(Normalising)
	return is && clamps.Normalised()
}

// Table returns the table of a factor of a Tabular group. See Blame for a kind that panics.
func (g *Group) Table(factor int, scratch []float64) Table {
	defer g.Blame(&factor)
	table := g.Batch.(Tabular).Table(factor, scratch)
	if len(table.Values) != len(scratch) {
		panic(fmt.Sprintf("its table has %d entries, expected %d", len(table.Values), len(scratch)))
	}
	return table
}

// Weights returns the table of a factor of a Tabular group, whose channels have these spaces, as a measure of its own.
func (g *Group) Weights(factor int, channels []Space) belief.Discrete {
	weights := belief.Discrete{Grade: belief.Grade{Exact: true}, Shape: Signature(channels).Shape()}
	weights.Logs = make([]float64, belief.Entries(weights.Shape))
	table := g.Table(factor, weights.Logs)
	if copy(weights.Logs, table.Values); !table.Logs {
		kernel.Log(weights.Logs, weights.Logs)
	}
	return weights
}

// Blame is deferred around calls into the kind. It turns a panic into a panic
// with an *Error that names *factor. Recover turns that into an error.
func (g *Group) Blame(factor *int) {
	if cause := recover(); cause != nil {
		if _, named := cause.(*Error); named {
			panic(cause)
		}
		panic(Errorf(Failed, "{factors}, of the kind %q, panicked: %v", g.Batch.Kind(), cause).WithFactors(g.ID(*factor)))
	}
}

// Guard calls into the kind for the factors from first up to end. If that
// panics, it calls again for one factor at a time to find the one to blame.
func (g *Group) Guard(first, end int, call func(first, end int)) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		factor := first
		defer g.Blame(&factor)
		for ; factor < end; factor++ {
			call(factor, factor+1)
		}
		factor = first
		panic(cause)
	}()
	call(first, end)
}

// Code implements codec.Coder.
func (g *Group) Code(c *codec.Codec) {
	Kinds.Code(&g.Batch, c)
	g.Scopes.Code(c)
	codec.Number(c, &g.first)
	codec.Indices(c, &g.ids)
}
