package propagation

import (
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/kernel"
)

// computedTables reads the tables of Computed kinds ahead, many at a time.
type computedTables []*readAhead

// readAhead has the tables of the next factors of one group.
type readAhead struct {
	group   *factornode.Group
	rows    []int32
	pending factornode.Table
	memory  []float64
	// which and distinct serve a kind whose factors share tables.
	which    []int32
	distinct map[int32]factornode.Table
}

// table returns the table of the first of the upcoming factors, which is that row of the
// group. It must be called for each upcoming factor of a Computed group, in their order.
func (c *computedTables) table(group *factornode.Group, row int, upcoming []factornode.FactorID, scratch []float64) factornode.Table {
	kind, computed := group.Batch.(factornode.Computed)
	if !computed {
		return group.Table(row, scratch)
	}
	at := slices.IndexFunc(*c, func(r *readAhead) bool { return r.group == group })
	if at < 0 {
		which, _ := kind.Sharing()
		at, *c = len(*c), append(*c, &readAhead{group: group, which: which, distinct: map[int32]factornode.Table{}})
	}
	r := (*c)[at]
	if r.which != nil {
		return r.shared(row, len(scratch))
	}
	if len(r.pending.Values) == 0 {
		r.read(upcoming, len(scratch))
	}
	table := factornode.Table{Values: append(scratch[:0], r.pending.Values[:len(scratch)]...), Logs: r.pending.Logs}
	r.pending.Values = r.pending.Values[len(scratch):]
	return table
}

func (r *readAhead) shared(row, entries int) factornode.Table {
	table, known := r.distinct[r.which[row]]
	if !known {
		r.rows = append(r.rows[:0], int32(row))
		table = r.compute(make([]float64, entries))
		r.distinct[r.which[row]] = table
	}
	return table
}

func (r *readAhead) read(upcoming []factornode.FactorID, entries int) {
	const mostScanned, mostEntries = 1024, 1 << 14
	first, count := r.group.ID(0), r.group.Batch.Len()
	r.rows = r.rows[:0]
	for _, f := range upcoming[:min(len(upcoming), mostScanned)] {
		if row := int(f - first); row >= 0 && row < count && len(r.rows)*entries < mostEntries {
			r.rows = append(r.rows, int32(row))
		}
	}
	r.pending = r.compute(resized(&r.memory, len(r.rows)*entries))
}

// compute fills dst with the tables of rows, as weights unless one is extreme.
func (r *readAhead) compute(dst []float64) factornode.Table {
	blamed := int(r.rows[0])
	defer r.group.Blame(&blamed)
	r.group.Batch.(factornode.Computed).LogTables(r.rows, dst)
	if slices.ContainsFunc(dst, extremeLog) {
		return factornode.Table{Values: dst, Logs: true}
	}
	kernel.Exp(dst, dst)
	return factornode.Table{Values: dst}
}
