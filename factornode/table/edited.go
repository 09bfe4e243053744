package table

import (
	"maps"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
)

func init() { factornode.Kinds.Register(func() factornode.Batch { return &edited{} }) }

// With returns a batch like kind in which some factors have other tables, each a batch of one. All must be Tabular.
func With(kind factornode.Batch, tables map[int32]factornode.Batch) factornode.Tabular {
	all := map[int32]factornode.Batch{}
	if earlier, ok := kind.(*edited); ok {
		kind = earlier.base
		for i, factor := range earlier.factors {
			all[factor] = earlier.tables[i]
		}
	}
	maps.Copy(all, tables)
	with := &edited{base: kind, factors: slices.Sorted(maps.Keys(all))}
	for _, factor := range with.factors {
		with.tables = append(with.tables, all[factor])
	}
	return with
}

// edited is a batch of any Tabular kind, with tables of their own for a few of its factors, which ascend.
type edited struct {
	base    factornode.Batch
	factors []int32
	tables  []factornode.Batch
}

// locate returns the batch that has a factor's table, and its index there.
func (e *edited) locate(factor int) (factornode.Batch, int) {
	if i, found := slices.BinarySearch(e.factors, int32(factor)); found {
		return e.tables[i], 0
	}
	return e.base, factor
}

func (*edited) Kind() string { return "edited-table" }

func (e *edited) Len() int { return e.base.Len() }

func (e *edited) Table(factor int, scratch []float64) factornode.Table {
	batch, i := e.locate(factor)
	return batch.(factornode.Tabular).Table(i, scratch)
}

func (e *edited) Check(factor int, channels []factornode.Space) error {
	batch, i := e.locate(factor)
	return batch.Check(i, channels)
}

// Select gives the base kind itself to a cell without an edited factor.
func (e *edited) Select(factors []int32) factornode.Batch {
	selected := &edited{base: e.base.Select(factors)}
	for at, factor := range factors {
		if i, found := slices.BinarySearch(e.factors, factor); found {
			selected.factors, selected.tables = append(selected.factors, int32(at)), append(selected.tables, factornode.Copy(e.tables[i]))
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
	codec.Slice(c, &e.tables, factornode.Kinds.Code)
}
