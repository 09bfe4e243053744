// Package precision is the kind of factor that is an entry of a precision
// matrix Q. The entries of Q and of a vector b together make exp(-x'Qx/2 + b'x).
package precision

import (
	"fmt"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
)

func init() { factornode.Kinds.Register(func() factornode.Batch { return &Batch{} }) }

// Batch is entries that are all on the diagonal, or all off it.
type Batch struct {
	coupled         bool
	entries, linear []float64
}

// Diagonal returns the factors exp(-q x²/2 + b x). A nil b stands for zeros.
func Diagonal(q, b []float64) *Batch { return &Batch{entries: q, linear: b} }

// Couplings returns the factors exp(-q x y). Each stands for an entry of Q and its mirror image.
func Couplings(q []float64) *Batch { return &Batch{coupled: true, entries: q} }

var twoNumbers = factornode.Signature{factornode.Real(1), factornode.Real(1)}

// Kind implements factornode.Batch.
func (*Batch) Kind() string { return "precision" }

// Len implements factornode.Batch.
func (b *Batch) Len() int { return len(b.entries) }

// Signature implements factornode.Continuous.
func (b *Batch) Signature() factornode.Signature {
	if b.coupled {
		return twoNumbers
	}
	return twoNumbers[:1]
}

// Entries implements factornode.Quadratic.
func (b *Batch) Entries() []float64 { return b.entries }

// Linear implements factornode.Quadratic.
func (b *Batch) Linear() []float64 { return b.linear }

// Check implements factornode.Batch.
func (b *Batch) Check(factor int, channels []factornode.Space) error {
	if err := b.Signature().Check(channels); err != nil {
		return err
	}
	if b.linear == nil {
		return factornode.CheckFinite(b.entries[factor : factor+1])
	}
	if len(b.linear) != len(b.entries) {
		return fmt.Errorf("expected %d linear terms, found %d", len(b.entries), len(b.linear))
	}
	return factornode.CheckFinite(b.entries[factor:factor+1], b.linear[factor:factor+1])
}

// Select implements factornode.Batch.
func (b *Batch) Select(factors []int32) factornode.Batch {
	selected := &Batch{coupled: b.coupled, entries: factornode.Pick(b.entries, 1, factors)}
	if b.linear != nil {
		selected.linear = factornode.Pick(b.linear, 1, factors)
	}
	return selected
}

// Code implements factornode.Batch.
func (b *Batch) Code(c *codec.Codec) {
	c.Bool(&b.coupled)
	codec.Numbers(c, &b.entries, &b.linear)
}

// Settings implements factornode.Adjustable. They are the factor's q, and then its b if the batch has any.
func (b *Batch) Settings(factor int) []float64 {
	if b.linear == nil {
		return []float64{b.entries[factor]}
	}
	return []float64{b.entries[factor], b.linear[factor]}
}

// Adjust implements factornode.Adjustable.
func (b *Batch) Adjust(factor int, settings []float64) error {
	if b.entries[factor] = settings[0]; b.linear != nil {
		b.linear[factor] = settings[1]
	}
	return nil
}
