package main

import (
	"fmt"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
)

// Registering lets a node that is built with this file read the kind.
func init() { factornode.Kinds.Register(func() factornode.Batch { return &NoisyOr{} }) }

// NoisyOr is factors over some causes and then an effect, all true or false. Each
// cause that is true brings the effect about with its factor's strength.
type NoisyOr struct{ Strengths []float64 }

// Kind is the name under which the batch is stored.
func (*NoisyOr) Kind() string { return "noisy-or" }

// Len counts the factors.
func (n *NoisyOr) Len() int { return len(n.Strengths) }

// Check refuses a factor that does not fit its variables.
func (n *NoisyOr) Check(factor int, channels []factornode.Space) error {
	other := func(space factornode.Space) bool { return space != factornode.Discrete(2) }
	if s := n.Strengths[factor]; !(s >= 0 && s <= 1) || len(channels) == 0 || slices.ContainsFunc(channels, other) {
		return fmt.Errorf("expected a strength from 0 to 1 and variables of two states, found %v and %v", s, channels)
	}
	return nil
}

// Select gives a cell the factors that it will own.
func (n *NoisyOr) Select(factors []int32) factornode.Batch {
	return &NoisyOr{Strengths: factornode.Pick(n.Strengths, 1, factors)}
}

// Code both writes and reads the batch.
func (n *NoisyOr) Code(c *codec.Codec) { codec.Numbers(c, &n.Strengths) }

// Table is the one capability that every method for discrete variables needs.
func (n *NoisyOr) Table(factor int, weights []float64) factornode.Table {
	weights[0], weights[1] = 1, 0
	for causes := 1; 2*causes < len(weights); causes++ {
		// causes has a bit for each one that is true, and this row has one more than an earlier row.
		spared := weights[2*(causes&(causes-1))] * (1 - n.Strengths[factor])
		weights[2*causes], weights[2*causes+1] = spared, 1-spared
	}
	return factornode.Table{Values: weights}
}
