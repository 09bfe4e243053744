// Package clamp is the kind of factor that holds a variable at an observed value.
package clamp

import (
	"fmt"
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
)

func init() { factornode.Kinds.Register(func() factornode.Batch { return &Batch{} }) }

// Batch is clamps whose values have Width coordinates each. A state is its index.
type Batch struct {
	Width  int
	Values []float64
	// normalised is that of factornode.Normalising.
	normalised bool
}

// Observe adds a clamp, named clamp[VARIABLE], that holds v at a value.
func Observe(g *factornode.Graph, v factornode.Var, value ...float64) error {
	return ObserveAll(g, []factornode.Var{v}, value)
}

// ObserveAll adds a clamp for each variable. Their values, of one width, follow each other.
func ObserveAll(g *factornode.Graph, variables []factornode.Var, values []float64) error {
	return add(g, variables, values, false)
}

// ObserveNormalised is ObserveAll for observations whose probability, given all else, is to be the graph's evidence.
func ObserveNormalised(g *factornode.Graph, variables []factornode.Var, values []float64) error {
	return add(g, variables, values, true)
}

func add(g *factornode.Graph, variables []factornode.Var, values []float64, normalised bool) error {
	if len(variables) == 0 {
		return nil
	}
	if len(values) == 0 || len(values)%len(variables) != 0 {
		return factornode.Errorf(factornode.BadInput, "expected a value for each of %d variables, found %d numbers", len(variables), len(values))
	}
	names := factornode.Indexed("clamp")
	for _, v := range variables {
		if v < 0 || int(v) >= len(g.Spaces()) {
			return factornode.Errorf(factornode.BadInput, "expected a variable from 0 to %d, found %d", len(g.Spaces())-1, v)
		}
		names.Texts = append(names.Texts, g.VariableName(v))
	}
	_, err := g.AddFactors(names, &Batch{Width: len(values) / len(variables), Values: values, normalised: normalised}, factornode.Wired(1, variables...))
	return err
}

// Kind implements factornode.Batch.
func (*Batch) Kind() string { return "clamp" }

// Len implements factornode.Batch.
func (b *Batch) Len() int { return len(b.Values) / max(b.Width, 1) }

// Value implements factornode.Clamping.
func (b *Batch) Value(factor int) []float64 { return b.Values[factor*b.Width : (factor+1)*b.Width] }

// Normalised implements factornode.Normalising.
func (b *Batch) Normalised() bool { return b.normalised }

// Check implements factornode.Batch.
func (b *Batch) Check(factor int, channels []factornode.Space) error {
	if len(channels) != 1 || channels[0].Coordinates() != b.Width {
		return fmt.Errorf("a value of %d numbers does not fit the channels %v", b.Width, channels)
	}
	for _, x := range b.Value(factor) {
		if math.IsNaN(x) || math.IsInf(x, 0) {
			return fmt.Errorf("expected a finite value, found %v", x)
		}
		if states := channels[0].Size; channels[0].IsDiscrete() && (x != math.Trunc(x) || x < 0 || x >= float64(states)) {
			return fmt.Errorf("expected a state from 0 to %d, found %v", states-1, x)
		}
	}
	return nil
}

// Select implements factornode.Batch.
func (b *Batch) Select(factors []int32) factornode.Batch {
	return &Batch{Width: b.Width, Values: factornode.Pick(b.Values, b.Width, factors), normalised: b.normalised}
}

// Code implements factornode.Batch.
func (b *Batch) Code(c *codec.Codec) {
	codec.Number(c, &b.Width)
	codec.Numbers(c, &b.Values)
	c.Bool(&b.normalised)
}
