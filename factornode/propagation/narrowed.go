package propagation

import (
	"errors"
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
)

func init() { factornode.Kinds.Register(func() factornode.Batch { return &narrowed{} }) }

// narrowed absorbs evidence in a kind that has no table to restrict. Its channels
// are the kind's free ones, with the states that are left. It is for one goroutine.
type narrowed struct {
	whole factornode.Batch
	// states has, for each channel of the kind and each of its states, the index among those left, or -1.
	states [][]int32

	kind   factornode.Messaging
	run    factornode.Tile
	filler []float64
}

// narrow returns the batch as it is, unless a variable of the scope has lost states.
func narrow(batch factornode.Batch, domains *factornode.Domains, scope []factornode.Var) factornode.Batch {
	if !slices.ContainsFunc(scope, func(v factornode.Var) bool { return domains.Narrowed(v) || !domains.Free(v) }) {
		return batch
	}
	n := &narrowed{whole: batch}
	for _, v := range scope {
		states := slices.Repeat([]int32{-1}, int(domains.Spaces[v].Size))
		for i := range domains.Size(v) {
			states[domains.State(v, i)] = int32(i)
		}
		n.states = append(n.states, states)
	}
	return n
}

// constantOf returns the log weight of a kind's one factor, whose variables are all clamped.
func constantOf(batch factornode.Batch, domains *factornode.Domains, scope []factornode.Var) []float64 {
	n := narrow(batch, domains, scope).(*narrowed)
	n.Messages(&factornode.Tile{Count: 1})
	return []float64{math.Log(n.run.Out[0][domains.State(scope[0], 0)][0])}
}

func (n *narrowed) Messages(run *factornode.Tile) {
	n.widen(run)
	n.kind.Messages(&n.run)
}

func (n *narrowed) Energies(run *factornode.Tile, energies []float64) {
	n.widen(run)
	n.kind.Energies(&n.run, energies)
}

// widen makes the run of the whole kind. A state that is gone has the belief 0, and one that is clamped 1.
func (n *narrowed) widen(run *factornode.Tile) {
	if n.kind == nil {
		n.kind = factornode.AsMessaging(n.whole)
		for _, states := range n.states {
			n.run.In, n.run.Out = append(n.run.In, make([][]float64, len(states))), append(n.run.Out, make([][]float64, len(states)))
		}
	}
	n.run.First, n.run.Count, n.run.Temperature = run.First, run.Count, run.Temperature
	n.filler = n.filler[:0]
	constant := func(weight float64) []float64 {
		for range run.Count {
			n.filler = append(n.filler, weight)
		}
		return n.filler[len(n.filler)-run.Count:]
	}
	free := 0
	for channel, states := range n.states {
		clamped := slices.Max(states) == 0
		for state, left := range states {
			in, out := &n.run.In[channel][state], &n.run.Out[channel][state]
			switch {
			case left < 0:
				*in, *out = constant(0), constant(0)
			case clamped:
				*in, *out = constant(1), constant(0)
			default:
				*in, *out = run.In[free][left], run.Out[free][left]
			}
		}
		if !clamped {
			free++
		}
	}
}

func (*narrowed) Kind() string { return "narrowed" }

func (n *narrowed) Len() int { return n.whole.Len() }

func (*narrowed) Check(int, []factornode.Space) error {
	return errors.New("a narrowed kind belongs in a cell, not in a graph")
}

func (n *narrowed) Select(factors []int32) factornode.Batch {
	return &narrowed{whole: n.whole.Select(factors), states: n.states}
}

func (n *narrowed) Code(c *codec.Codec) {
	factornode.Kinds.Code(&n.whole, c)
	codec.Slice(c, &n.states, func(states *[]int32, c *codec.Codec) { codec.Numbers(c, states) })
}
