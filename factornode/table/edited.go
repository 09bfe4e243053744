package table

import (
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
)

func init() { factornode.Kinds.Register(func() factornode.Batch { return &edited{} }) }

// With returns a batch like kind in which one factor has the given weights.
func With(kind factornode.Tabular, factor int, weights []float64) factornode.Tabular {
	with := &edited{base: kind, tables: *NewDense()}
	if earlier, ok := kind.(*edited); ok {
		with.base = earlier.base
		for i, other := range earlier.factors {
			if int(other) != factor {
				with.add(other, earlier.tables.weights(i))
			}
		}
	}
	with.add(int32(factor), weights)
	return with
}

// edited is a batch of any Tabular kind, with tables of their own for a few of its factors.
type edited struct {
	base    factornode.Batch
	factors []int32
	tables  Dense
}

func (e *edited) add(factor int32, weights []float64) {
	e.factors, e.tables.Values = append(e.factors, factor), append(e.tables.Values, weights...)
	e.tables.Starts = append(e.tables.Starts, len(e.tables.Values))
}

func (*edited) Kind() string { return "edited-table" }

func (e *edited) Len() int { return e.base.Len() }

func (e *edited) Table(factor int, scratch []float64) factornode.Table {
	if i := slices.Index(e.factors, int32(factor)); i >= 0 {
		return e.tables.Table(i, scratch)
	}
	return e.base.(factornode.Tabular).Table(factor, scratch)
}

func (e *edited) Check(factor int, channels []factornode.Space) error {
	if i := slices.Index(e.factors, int32(factor)); i >= 0 {
		return e.tables.Check(i, channels)
	}
	return e.base.Check(factor, channels)
}

// Select gives the base kind itself to a cell without an edited factor.
func (e *edited) Select(factors []int32) factornode.Batch {
	selected := &edited{base: e.base.Select(factors), tables: *NewDense()}
	for at, factor := range factors {
		if i := slices.Index(e.factors, factor); i >= 0 {
			selected.add(int32(at), e.tables.weights(i))
		}
	}
	if selected.factors == nil {
		return selected.base
	}
	return selected
}

func (e *edited) Code(c *codec.Codec) {
	factornode.Kinds.Code(&e.base, c)
	codec.Numbers(c, &e.factors)
	e.tables.Code(c)
}
