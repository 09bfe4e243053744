package table

import (
	"fmt"
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
)

// Shared is factors that draw on a few tables, each stored once.
type Shared struct {
	Tables Dense
	// Which has, for each factor, the index of its table.
	Which []int32
}

// NewShared returns count factors that all have the same table.
func NewShared(count int, weights []float64) *Shared {
	return &Shared{Tables: *NewDense(weights), Which: make([]int32, count)}
}

// Kind implements factornode.Batch.
func (*Shared) Kind() string { return "shared-table" }

// Len implements factornode.Batch.
func (s *Shared) Len() int { return len(s.Which) }

// Table implements factornode.Tabular.
func (s *Shared) Table(factor int, scratch []float64) factornode.Table {
	return s.Tables.Table(int(s.Which[factor]), scratch)
}

// Range implements factornode.Ranged.
func (s *Shared) Range(first, end int) (least, most float64) {
	if s.Tables.Len() <= end-first {
		return s.Tables.Range(0, s.Tables.Len())
	}
	least = math.Inf(1)
	for _, which := range s.Which[first:end] {
		low, high := s.Tables.Range(int(which), int(which)+1)
		least, most = min(least, low), max(most, high)
	}
	return least, most
}

// Check implements factornode.Batch.
func (s *Shared) Check(factor int, channels []factornode.Space) error {
	which := int(s.Which[factor])
	if which < 0 || which >= s.Tables.Len() {
		return fmt.Errorf("expected a table from 0 to %d, found %d", s.Tables.Len()-1, which)
	}
	if factor > 0 && s.Which[factor-1] == s.Which[factor] {
		return checkShape(len(s.Tables.weights(which)), channels)
	}
	return s.Tables.Check(which, channels)
}

// Select keeps only the tables that the chosen factors use.
func (s *Shared) Select(factors []int32) factornode.Batch {
	which, used := factornode.PickShared(s.Which, factors)
	return &Shared{Tables: *s.Tables.pick(used), Which: which}
}

// Code implements factornode.Batch.
func (s *Shared) Code(c *codec.Codec) {
	s.Tables.Code(c)
	codec.Numbers(c, &s.Which)
}
