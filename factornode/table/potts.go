package table

import (
	"fmt"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/kernel"
)

// Potts is factors over two variables that care only whether their states agree.
type Potts struct {
	States int
	// Same and Differ have each factor's weight for states that agree and that do not.
	Same, Differ []float64
}

// Kind implements factornode.Batch.
func (*Potts) Kind() string { return "potts" }

// Len implements factornode.Batch.
func (p *Potts) Len() int { return len(p.Same) }

// Table implements factornode.Tabular.
func (p *Potts) Table(factor int, scratch []float64) factornode.Table {
	for i := range scratch {
		scratch[i] = p.Differ[factor]
	}
	for state := range p.States {
		scratch[state*p.States+state] = p.Same[factor]
	}
	return factornode.Table{Values: scratch}
}

// Range implements factornode.Ranged.
func (p *Potts) Range(first, end int) (least, most float64) {
	least, most = kernel.Range(p.Same[first:end])
	low, high := kernel.Range(p.Differ[first:end])
	return min(least, low), max(most, high)
}

// Check implements factornode.Batch.
func (p *Potts) Check(factor int, channels []factornode.Space) error {
	if space := factornode.Discrete(p.States); len(channels) != 2 || channels[0] != space || channels[1] != space {
		return fmt.Errorf("expected two variables of %d states, found %v", p.States, channels)
	}
	if len(p.Differ) != len(p.Same) {
		return fmt.Errorf("expected %d weights for states that differ, found %d", len(p.Same), len(p.Differ))
	}
	return checkWeights(p.Same[factor], p.Differ[factor])
}

// Select implements factornode.Batch.
func (p *Potts) Select(factors []int32) factornode.Batch {
	return &Potts{States: p.States, Same: factornode.Pick(p.Same, 1, factors), Differ: factornode.Pick(p.Differ, 1, factors)}
}

// Code implements factornode.Batch.
func (p *Potts) Code(c *codec.Codec) {
	codec.Number(c, &p.States)
	codec.Numbers(c, &p.Same, &p.Differ)
}
