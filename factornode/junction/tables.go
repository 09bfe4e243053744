package junction

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/internal/kernel"
	"github.com/lent-inference/lent/internal/memory"
)

// blockTables has the tables of the block in hand.
type blockTables struct {
	block
	// settled tells that a closed block has gone down already.
	settled bool
	// runs has an item for each span, and runOf the index in it of each group that has one.
	runs  []groupRun
	runOf []int32

	// tableOf has 1 + the index in a run of each distinct table of a Computed kind, or 0.
	tableOf  []int32
	channels []int
}

// groupRun is the tables that one group has in a block, over the states that are
// left. Each distinct table is held once, and they follow each other in memory.
type groupRun struct {
	factorSpan
	source *factornode.Group
	// tables has the index of each factor's table, starts the offset of each table and then their end.
	tables, starts []int32
	// at has the offset of each factor's table, and firsts the first factor that has each table.
	at, firsts []int32
	// raw has the tables as the kind gave them, but always in logs at T = 0.
	raw factornode.Table
	// At T = 1, weights has them plain, each with the exp of its shift divided out.
	weights, shifts []float64
	depths          []int32

	// posteriors has those of the attended factors. That of each factor is added from its offset in posteriorAt on.
	attended, posteriorAt []int32
	posteriors            []float64
	// every and ownAt back those lists where each factor has a posterior of its own. ownAt ends with their end.
	every, ownAt []int32
}

// tableAt returns the run of a factor of the block in hand, and the index of its table.
func (b *blockTables) tableAt(slot factornode.Slot) (*groupRun, int32) {
	run := &b.runs[b.runOf[slot.Group]]
	return run, run.tables[slot.Index-run.first]
}

func (run *groupRun) rawTable(table int32) factornode.Table {
	return factornode.Table{Values: run.raw.Values[run.starts[table]:run.starts[table+1]], Logs: run.raw.Logs}
}

// fetch loads the tables of the block in hand, with room for posteriors if it goes down.
func (q *clique) fetch(down bool) {
	q.runs = slices.Grow(q.runs[:0], len(q.spans))[:len(q.spans)]
	for i, span := range q.spans {
		run := &q.runs[i]
		run.factorSpan, run.source, q.runOf[span.group] = span, &q.Groups[span.group], int32(i)
		run.tables, run.starts = memory.Resize(run.tables, int(span.end-span.first)), append(run.starts[:0], 0)
		q.work.Release()
		if kind, computed := run.source.Batch.(factornode.Computed); computed {
			q.compute(run, kind)
		} else {
			q.pack(run, func(factor, entries int) factornode.Table { return run.source.Table(factor, q.work.Scratch(entries)) })
		}
		if q.temperature == belief.Max {
			run.takeLogs()
			continue
		}
		run.locate()
		if run.weigh(); down {
			run.makeRoom(!q.accounted())
		}
	}
}

func (run *groupRun) locate() {
	switch run.at = memory.Resize(run.at, len(run.tables)); len(run.firsts) {
	case len(run.tables):
		copy(run.at, run.starts)
	case 1:
		clear(run.at)
	default:
		for i, table := range run.tables {
			run.at[i] = run.starts[table]
		}
	}
}

// pack copies the states that are left of each factor's table. One in the same memory as the last is shared with it.
func (q *clique) pack(run *groupRun, tableOf func(factor, entries int) factornode.Table) {
	run.raw, run.firsts = factornode.Table{Values: run.raw.Values[:0]}, run.firsts[:0]
	var last []float64
	for i := range run.tables {
		scope := run.source.Scopes.Of(int(run.first) + i)
		entries := q.Entries(scope)
		table, left := tableOf(int(run.first)+i, entries), entries
		if q.narrowed {
			_, left = q.freeChannels(scope)
		}
		if left == entries && len(last) == entries && &last[0] == &table.Values[0] {
			run.tables[i] = run.tables[i-1]
			continue
		}
		if table.Logs {
			run.takeLogs()
		}
		start := len(run.raw.Values)
		if last = table.Values; left == entries {
			run.raw.Values = append(run.raw.Values, table.Values...)
		} else {
			run.raw.Values, last = q.Restrict(run.raw.Values, table.Values, scope, q.channels), nil
		}
		if added := run.raw.Values[start:]; run.raw.Logs && !table.Logs {
			kernel.Log(added, added)
		}
		run.tables[i], run.starts = int32(len(run.starts)-1), append(run.starts, int32(len(run.raw.Values)))
		run.firsts = append(run.firsts, run.first+int32(i))
	}
}

func (run *groupRun) takeLogs() {
	if !run.raw.Logs {
		kernel.Log(run.raw.Values, run.raw.Values)
		run.raw.Logs = true
	}
}

// findDistinct lists the first factor of each distinct table, and gives each factor its table's index in that list.
func (q *clique) findDistinct(run *groupRun, kind factornode.Computed) {
	which, count := kind.Sharing()
	switch {
	case which == nil:
		run.firsts = memory.Resize(run.firsts, len(run.tables))
		countFrom(run.tables, 0, 1)
		countFrom(run.firsts, run.first, 1)
		return
	case count == 1:
		run.firsts = append(run.firsts[:0], run.first)
		clear(run.tables)
		return
	case len(q.tableOf) < count:
		q.tableOf = make([]int32, count)
	}
	firsts := run.firsts[:0]
	for i, shared := range which[run.first:run.end] {
		if q.tableOf[shared] == 0 {
			firsts = append(firsts, run.first+int32(i))
			q.tableOf[shared] = int32(len(firsts))
		}
		run.tables[i] = q.tableOf[shared] - 1
	}
	for _, factor := range firsts {
		q.tableOf[which[factor]] = 0
	}
	run.firsts = firsts
}

func countFrom(dst []int32, first, step int32) {
	for i := range dst {
		dst[i], first = first, first+step
	}
}

// compute has the kind work out each distinct table, all in one call.
func (q *clique) compute(run *groupRun, kind factornode.Computed) {
	q.findDistinct(run, kind)
	distinct, entries := run.firsts, q.Entries(run.source.Scopes.Of(int(run.first)))
	run.starts = memory.Resize(run.starts, len(distinct)+1)
	countFrom(run.starts, 0, int32(entries))
	run.raw = factornode.Table{Values: memory.Resize(run.raw.Values, entries*len(distinct)), Logs: true}
	logs := run.raw.Values
	run.source.Guard(int(run.first), int(run.end), func(first, end int) {
		first, _ = slices.BinarySearch(distinct, int32(first))
		if end, _ = slices.BinarySearch(distinct, int32(end)); first < end {
			kind.LogTables(distinct[first:end], logs[first*entries:end*entries])
		}
	})
	if q.narrowed {
		whole := append(q.work.Scratch(len(logs))[:0], logs...)
		run.starts = run.starts[:1]
		q.pack(run, func(factor, _ int) factornode.Table {
			return factornode.Table{Values: whole[int(run.tables[factor-int(run.first)])*entries:][:entries], Logs: true}
		})
	}
}

// freeChannels lists the free channels of a scope, and counts their joint states.
func (q *clique) freeChannels(scope []factornode.Var) (channels []int, entries int) {
	q.channels, entries = q.channels[:0], 1
	for channel, v := range scope {
		if size := q.Size(v); size > 1 {
			q.channels, entries = append(q.channels, channel), entries*size
		}
	}
	return q.channels, entries
}

// weigh gives each table its plain weights.
func (run *groupRun) weigh() {
	raw, starts, count := run.raw.Values, run.starts, len(run.starts)-1
	run.weights, run.shifts, run.depths = memory.Resize(run.weights, len(raw)), memory.Resize(run.shifts, count), memory.Resize(run.depths, count)
	if !run.raw.Logs {
		for i := range count {
			exponent, depth := scale(run.weights[starts[i]:starts[i+1]], raw[starts[i]:starts[i+1]])
			run.shifts[i], run.depths[i] = float64(exponent)*math.Ln2, int32(depth)
		}
		return
	}
	// Tables of one length go through the kernel together, and share the depth of the deepest.
	for first, end := 0, 0; first < count; first = end {
		for length := starts[first+1] - starts[first]; end < count && starts[end+1]-starts[end] == length; {
			end++
		}
		depth := int32(depthOfLogs(kernel.ShiftRows(run.weights[starts[first]:starts[end]], raw[starts[first]:], run.shifts[first:end])))
		for i := first; i < end; i++ {
			run.depths[i] = depth
		}
	}
	kernel.Exp(run.weights, run.weights)
}

// totalShift returns the log of all that was divided out of the factors.
func (run *groupRun) totalShift() (total float64) {
	if len(run.shifts) == len(run.tables) {
		return kernel.Sum(run.shifts)
	}
	if len(run.shifts) == 1 {
		return float64(len(run.tables)) * run.shifts[0]
	}
	for _, table := range run.tables {
		total += run.shifts[table]
	}
	return total
}
