// Package tensor multiplies tables over subsets of some axes, and reduces the
// product onto other subsets, without ever holding the product whole.
//
// A contraction is compiled once for its shape into passes. A pass walks the
// product in blocks that fit the first-level cache. Small tables are first
// multiplied together, and small results are split up afterwards, so that the
// full walk has few operands, most of them contiguous within a block.
package tensor

import (
	"cmp"
	"math/bits"
	"slices"
)

// MaxAxes is the most axes that a contraction may have.
const MaxAxes = 64

// Axes lists the axes of a table in any order. The last changes fastest.
type Axes []uint8

// set is axes without their order.
type set uint64

func (a Axes) set() (s set) {
	for _, axis := range a {
		s |= 1 << axis
	}
	return s
}

func (s set) has(axis uint8) bool { return s>>axis&1 != 0 }

func (s set) axes() Axes {
	axes := make(Axes, 0, bits.OnesCount64(uint64(s)))
	for ; s != 0; s &= s - 1 {
		axes = append(axes, uint8(bits.TrailingZeros64(uint64(s))))
	}
	return axes
}

// Plan is a compiled contraction. It may be run from several goroutines at once.
type Plan struct {
	passes []pass
	// Tables are numbered: the inputs, the outputs, and then temporaries of these lengths.
	temporaries []int
}

// table is an operand of a pass that is being compiled.
type table struct {
	id   int
	axes Axes
	set  set
	size int
}

func (c *compiler) newTable(axes Axes) table {
	c.tables++
	return table{id: c.tables - 1, axes: axes, set: axes.set(), size: c.size(axes.set())}
}

// role says which part of the ring a pass applies.
type role uint8

const (
	whole      role = iota // the one pass over all axes
	gathering              // multiplies small inputs into a temporary
	scattering             // reduces a temporary onto small outputs
)

const (
	// A pass of at most smallSize entries is one block, with an index table for each operand.
	smallSize = 64
	// Tables are grouped within 1/groupShare of a pass's entries.
	groupShare = 8
	// A tile has at least leastInTile entries.
	leastInTile = 1 << 15
	wantedTiles = 12
)

type compiler struct {
	dims   []int
	tables int
	plan   Plan
	// mostInGroup bounds the entries of a temporary.
	mostInGroup int
}

// compile plans the contraction over axes of the given lengths.
func compile(dims []int, inputs, outputs []Axes, mostInGroup int) *Plan {
	c := compiler{dims: dims, mostInGroup: mostInGroup}
	number := func(list []Axes) []table {
		tables := make([]table, len(list))
		for i, axes := range list {
			tables[i] = c.newTable(axes)
		}
		return tables
	}
	in := number(inputs)
	c.compile(whole, set(1)<<len(dims)-1, in, number(outputs))
	return &c.plan
}

func (c *compiler) size(s set) int {
	size := 1
	for ; s != 0; s &= s - 1 {
		size *= c.dims[bits.TrailingZeros64(uint64(s))]
	}
	return size
}

func (c *compiler) temporary(axes set) table {
	c.plan.temporaries = append(c.plan.temporaries, c.size(axes))
	return c.newTable(axes.axes())
}

// group is tables that one temporary over its axes stands for.
type group struct {
	axes    set
	members []table
}

// alone tells whether the group is one table that needs no temporary.
func (g group) alone() bool { return len(g.members) == 1 && g.members[0].set == g.axes }

func (c *compiler) compile(as role, scope set, inputs, outputs []table) {
	size := c.size(scope)
	if size <= smallSize {
		c.plan.passes = append(c.plan.passes, c.smallPass(as, scope, inputs, outputs))
		return
	}
	most := min(size/groupShare, c.mostInGroup)
	inner := c.chooseInner(scope, append(c.group(inputs, 0, most), c.group(outputs, 0, most)...))
	var in, out []table
	for _, g := range c.group(inputs, inner, most) {
		operand := g.members[0]
		if !g.alone() {
			operand = c.temporary(g.axes)
			c.compile(gathering, g.axes, g.members, []table{operand})
		}
		in = append(in, operand)
	}
	groups := c.group(outputs, inner, most)
	split := c.chooseSplit(scope&^inner, size, groups)
	for i := range groups {
		// Each tile must write entries of its own, so an output gains the split axes that it lacks.
		groups[i].axes |= split
		if g := groups[i]; g.alone() {
			out = append(out, g.members[0])
		} else {
			out = append(out, c.temporary(g.axes))
		}
	}
	c.plan.passes = append(c.plan.passes, c.blockedPass(as, scope, inner, split, in, out))
	for i, g := range groups {
		if !g.alone() {
			c.compile(scattering, g.axes, out[i:i+1], g.members)
		}
	}
}

// chooseInner picks the trailing axes that make up a block, by an estimate of nanoseconds an entry.
func (c *compiler) chooseInner(scope set, groups []group) set {
	const mostInBlock, perBlock, perIndexed = 2048, 25.0, 0.6
	size := c.size(scope)
	var best, inner set
	bestCost := 0.0
	for _, axis := range slices.Backward(scope.axes()) {
		inner |= 1 << axis
		block := c.size(inner)
		if best != 0 && block > mostInBlock {
			break
		}
		cost := float64(len(groups)+1) * perBlock / float64(block)
		for _, g := range groups {
			scrambled := len(g.members) == 1 && !endsWith(g.members[0].axes, inner)
			if g.axes&inner != 0 && (g.axes&inner != inner || scrambled) {
				cost += perIndexed * float64(c.size(g.axes|inner)) / float64(size)
			}
		}
		if best == 0 || cost < bestCost {
			best, bestCost = inner, cost
		}
	}
	return best
}

// endsWith tells whether a table's last axes are those of inner, in their order.
func endsWith(axes Axes, inner set) bool {
	count := bits.OnesCount64(uint64(inner))
	return len(axes) >= count && axes[len(axes)-count:].set() == inner && slices.IsSorted(axes[len(axes)-count:])
}

// group packs tables, largest first, into the groups that they enlarge least.
// Those without an inner axis stay apart, as one zero among them skips a whole
// block. The others take on all inner axes if there is room, to be contiguous.
func (c *compiler) group(tables []table, inner set, most int) []group {
	bySize := slices.Clone(tables)
	slices.SortStableFunc(bySize, func(a, b table) int { return cmp.Compare(b.size, a.size) })
	groups := make([]group, 0, len(tables))
	for at, t := range bySize {
		axes := t.set
		if axes&inner != 0 && c.size(axes|inner) <= most {
			axes |= inner
		}
		best, bestSize := -1, most+1
		for i, g := range groups {
			if (g.axes&inner == 0) != (axes&inner == 0) {
				continue
			}
			if size := c.size(g.axes | axes); size < bestSize {
				best, bestSize = i, size
			}
		}
		if best < 0 {
			groups = append(groups, group{axes: axes, members: bySize[at : at+1 : at+1]})
			continue
		}
		groups[best].axes |= axes
		groups[best].members = append(groups[best].members, t)
	}
	return groups
}

// chooseSplit picks the outer axes whose states are the tiles: those that the outputs lack least.
func (c *compiler) chooseSplit(outer set, size int, outputs []group) (split set) {
	for tiles := 1; tiles < wantedTiles && size >= 2*leastInTile; tiles = c.size(split) {
		var best set
		bestExtra := min(size/4, c.mostInGroup) + 1
		for _, axis := range (outer &^ split).axes() {
			trial, extra := split|1<<axis, 0
			for _, g := range outputs {
				if trial&^g.axes != 0 {
					extra += c.size(g.axes | trial)
				}
			}
			if extra < bestExtra && size/c.size(trial) >= leastInTile {
				best, bestExtra = trial, extra
			}
		}
		if best == 0 {
			break
		}
		split = best
	}
	return split
}
