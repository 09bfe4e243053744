package junction

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/internal/kernel"
	"github.com/lent-inference/lent/internal/tensor"
)

// block is a run of nodes whose tables are fetched from their kinds together, and
// whose posteriors go back together. It is small enough to stay in the cache.
type block struct {
	first, end int32
	// closed tells that the block holds whole trees, which go down as soon as they have come up.
	closed bool
}

// cutBlocks cuts the cell's own nodes into blocks, at the roots of trees where it can.
func (c *cell) cutBlocks() (blocks []block) {
	const wanted, most, ofEachNode = 4096, 8192, 4
	roots := c.Roots
	if c.HasParent() {
		roots = nil
	}
	// loose counts the edges that leave the block in hand.
	first, entries, loose, entered := c.Stubs, 0, 0, false
	for node := first; node < c.Nodes(); node++ {
		entries += ofEachNode
		for _, slot := range c.Factors(node) {
			entries += c.Entries(c.Groups[slot.Group].Scopes.Of(int(slot.Index)))
		}
		for _, child := range c.Children.Of(node) {
			loose, entered = loose-1, entered || child < first
		}
		isRoot := len(roots) > 0 && roots[0] == node
		if isRoot {
			roots = roots[1:]
		} else {
			loose++
		}
		if entries >= most || isRoot && (entries >= wanted || entered) || node == c.Nodes()-1 {
			blocks = append(blocks, block{first: first, end: node + 1, closed: loose == 0 && !entered})
			first, entries, loose, entered = node+1, 0, 0, false
		}
	}
	return blocks
}

// factorTable is a factor's table over the states that are left.
type factorTable struct {
	// raw is as the kind gave it, but always in logs at T = 0.
	raw factornode.Table
	// weights is plain, with exp(shift) divided out. There are none at T = 0.
	weights
	shift float64
	// posterior is what the factor's posterior is added to.
	posterior []float64
}

// blockTables has the tables of the block in hand.
type blockTables struct {
	block
	// tables has an item for each of the block's slots, from firstSlot on.
	tables    []factorTable
	firstSlot int32
	runs      []groupRun
	memory    *tensor.Workspace

	// runOf has 1 + the index in runs of each group of the cell, or 0.
	runOf []int32
	// ownerOf has 1 + the first factor of a run that has each distinct table, or 0.
	ownerOf  []int32
	distinct []int32
	channels []int
}

// groupRun is the factors that one group has in a block.
type groupRun struct {
	group *factornode.Group
	// factors has their indices in the group, which are consecutive, and places their indices in tables.
	factors, places []int32
	// owners has, for each, the first factor of the run with the same table.
	owners []int32
	// posteriors has those of the attended factors, one after another.
	attended   []int32
	posteriors []float64
}

// fetch loads the tables of a block, with room for posteriors if it goes down.
func (q *clique) fetch(b block, down bool) {
	q.memory.Release()
	q.block, q.firstSlot, q.runs = b, q.SlotStarts[b.first], q.runs[:0]
	slots := q.Slots[q.firstSlot:q.SlotStarts[b.end]]
	q.tables = slices.Grow(q.tables[:0], len(slots))[:len(slots)]
	for place, slot := range slots {
		if q.runOf[slot.Group] == 0 {
			q.runs = slices.Grow(q.runs, 1)[:len(q.runs)+1]
			run := &q.runs[len(q.runs)-1]
			run.group, run.factors, run.places = &q.Groups[slot.Group], run.factors[:0], run.places[:0]
			q.runOf[slot.Group] = int32(len(q.runs))
		}
		run := &q.runs[q.runOf[slot.Group]-1]
		run.factors, run.places = append(run.factors, slot.Index), append(run.places, int32(place))
	}
	for i := range q.runs {
		run := &q.runs[i]
		q.runOf[slots[run.places[0]].Group] = 0
		run.owners = slices.Grow(run.owners[:0], len(run.factors))[:len(run.factors)]
		if kind, computed := run.group.Batch.(factornode.Computed); computed {
			q.compute(run, kind)
		} else {
			q.read(run)
		}
		if q.narrowed {
			q.restrict(run)
		}
		if q.temperature == belief.Max {
			q.keepLogs(run)
			continue
		}
		q.weigh(run)
		if down {
			q.makeRoom(run)
		}
	}
}

// read takes the tables one by one. A kind that shares a table gives the same memory again.
func (q *clique) read(run *groupRun) {
	var last []float64
	for i, factor := range run.factors {
		table := run.group.Table(int(factor), q.memory.Scratch(q.Entries(run.group.Scopes.Of(int(factor)))))
		if run.owners[i] = int32(i); len(last) == len(table.Values) && &last[0] == &table.Values[0] {
			run.owners[i] = run.owners[i-1]
		}
		q.tables[run.places[i]].raw, last = table, table.Values
	}
}

// compute has the kind work out each distinct table, all in one call.
func (q *clique) compute(run *groupRun, kind factornode.Computed) {
	which, count := kind.Sharing()
	if len(q.ownerOf) < count {
		q.ownerOf = make([]int32, count)
	}
	q.distinct = q.distinct[:0]
	for i, factor := range run.factors {
		if which != nil && q.ownerOf[which[factor]] > 0 {
			run.owners[i] = q.ownerOf[which[factor]] - 1
			continue
		}
		if run.owners[i], q.distinct = int32(i), append(q.distinct, factor); which != nil {
			q.ownerOf[which[factor]] = int32(i) + 1
		}
	}
	if which != nil {
		for _, factor := range q.distinct {
			q.ownerOf[which[factor]] = 0
		}
	}
	entries := q.Entries(run.group.Scopes.Of(int(run.factors[0])))
	logs := q.memory.Scratch(entries * len(q.distinct))
	run.guard(q.distinct, func(first, end int) { kind.LogTables(q.distinct[first:end], logs[first*entries:end*entries]) })
	for i, place := range run.places {
		if owner := run.owners[i]; int(owner) == i {
			q.tables[place].raw, logs = factornode.Table{Values: logs[:entries], Logs: true}, logs[entries:]
		} else {
			q.tables[place].raw = q.tables[run.places[owner]].raw
		}
	}
}

// guard is Group.Guard for some factors of the run, which call takes by their places in that list.
func (run *groupRun) guard(factors []int32, call func(first, end int)) {
	run.group.Guard(int(factors[0]), int(factors[len(factors)-1])+1, func(first, end int) {
		first, _ = slices.BinarySearch(factors, int32(first))
		if end, _ = slices.BinarySearch(factors, int32(end)); first < end {
			call(first, end)
		}
	})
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

// restrict cuts tables down to the states that are left. Such a table is shared with no other.
func (q *clique) restrict(run *groupRun) {
	for i, factor := range run.factors {
		scope, table := run.group.Scopes.Of(int(factor)), &q.tables[run.places[i]].raw
		if channels, left := q.freeChannels(scope); left < len(table.Values) {
			table.Values, run.owners[i] = q.Restrict(q.memory.Scratch(left)[:0], table.Values, scope, channels), int32(i)
		} else if len(q.tables[run.places[run.owners[i]]].raw.Values) < left {
			run.owners[i] = int32(i)
		}
	}
}

func (q *clique) keepLogs(run *groupRun) {
	for i, place := range run.places {
		if table := &q.tables[place]; int(run.owners[i]) == i {
			table.raw = factornode.Table{Values: logsOf(table.raw, q.memory), Logs: true}
		} else {
			table.raw = q.tables[run.places[run.owners[i]]].raw
		}
	}
}

func logsOf(table factornode.Table, memory *tensor.Workspace) []float64 {
	if table.Logs {
		return table.Values
	}
	logs := memory.Scratch(len(table.Values))
	kernel.Log(logs, table.Values)
	return logs
}

// weigh gives each table its plain weights. Logs that follow each other are exponentiated in one call.
func (q *clique) weigh(run *groupRun) {
	total := 0
	for i, place := range run.places {
		if int(run.owners[i]) == i {
			total += len(q.tables[place].raw.Values)
		}
	}
	all, logsFrom, used := q.memory.Scratch(total), 0, 0
	for i, place := range run.places {
		table := &q.tables[place]
		if int(run.owners[i]) != i {
			owner := &q.tables[run.places[run.owners[i]]]
			table.weights, table.shift = owner.weights, owner.shift
			continue
		}
		table.values = all[used : used+len(table.raw.Values)]
		if table.raw.Logs {
			table.shift, table.depth, _ = shiftLogs(table.values, table.raw.Values)
		} else {
			if logsFrom < used {
				kernel.Exp(all[logsFrom:used], all[logsFrom:used])
			}
			exponent, depth, _ := scale(table.values, table.raw.Values)
			table.shift, table.depth, logsFrom = float64(exponent)*math.Ln2, depth, used+len(table.values)
		}
		used += len(table.values)
	}
	if logsFrom < used {
		kernel.Exp(all[logsFrom:], all[logsFrom:])
	}
}

// tablesOf returns the tables of a node of the block in hand.
func (q *clique) tablesOf(node int32) []factorTable {
	return q.tables[q.SlotStarts[node]-q.firstSlot : q.SlotStarts[node+1]-q.firstSlot]
}
