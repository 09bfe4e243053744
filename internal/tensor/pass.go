package tensor

import (
	"cmp"
	"slices"
)

// pass is one walk over a product.
type pass struct {
	role            role
	inputs, outputs []operand
	block           int
	// outer has the lengths of the axes outside a block, slowest first. The first
	// splitAxes of them number the tiles. A small pass has no tiles.
	outer     []int
	splitAxes int
	tiles     int
}

// access is how a block's entries lie in a table.
type access uint8

const (
	constant   access = iota // one entry stands for the whole block
	contiguous               // as in the block
	copied                   // in contiguous runs that start at index
	repeated                 // the entry at index stands for a run
)

type operand struct {
	table  int
	access access
	index  []int32
	run    int
	// strides has the table's stride on each outer axis, and absent a bit for each that it lacks.
	strides []int
	absent  uint64
}

// appendStrides appends a table's stride on each of the given axes, or 0 where it lacks one.
func appendStrides(dst, dims []int, axes, on Axes) []int {
	for _, wanted := range on {
		stride := 0
		if at := slices.Index(axes, wanted); at >= 0 {
			stride = 1
			for _, axis := range axes[at+1:] {
				stride *= dims[axis]
			}
		}
		dst = append(dst, stride)
	}
	return dst
}

// Offsets returns the entry of a table with the given axes for each joint state of the axes in over.
func Offsets(dims []int, axes, over Axes) []int32 {
	var room [16]int
	index, filled := make([]int32, (&compiler{dims: dims}).size(over.set())), 1
	for i, stride := range slices.Backward(appendStrides(room[:0], dims, axes, over)) {
		end := filled * dims[over[i]]
		if stride == 0 {
			for at := filled; at < end; at += filled {
				copy(index[at:at+filled], index)
			}
		} else {
			first := index[:filled]
			for at, shift := filled, int32(stride); at < end; at, shift = at+filled, shift+int32(stride) {
				next := index[at:][:len(first)]
				for k, offset := range first {
					next[k] = offset + shift
				}
			}
		}
		filled = end
	}
	return index
}

func operands(tables []table, describe func(table) operand) []operand {
	described := make([]operand, len(tables))
	for i, t := range tables {
		described[i] = describe(t)
	}
	return described
}

func (c *compiler) smallPass(as role, scope set, inputs, outputs []table) pass {
	axes := scope.axes()
	describe := func(t table) operand { return operand{table: t.id, index: Offsets(c.dims, t.axes, axes)} }
	return pass{role: as, block: c.size(scope), inputs: operands(inputs, describe), outputs: operands(outputs, describe)}
}

func (c *compiler) blockedPass(as role, scope, inner, split set, inputs, outputs []table) pass {
	// Axes that the large tables lack change fastest, so that their blocks are reused from the cache.
	var weight [MaxAxes]int
	for _, t := range slices.Concat(inputs, outputs) {
		for _, axis := range t.axes {
			weight[axis] += t.size
		}
	}
	rest := (scope &^ inner &^ split).axes()
	slices.SortStableFunc(rest, func(a, b uint8) int { return cmp.Compare(weight[b], weight[a]) })
	outer := append(split.axes(), rest...)

	describe := func(t table) operand {
		o := c.blockAccess(t, inner)
		o.strides = appendStrides(make([]int, 0, len(outer)), c.dims, t.axes, outer)
		for i, stride := range o.strides {
			if stride == 0 {
				o.absent |= 1 << i
			}
		}
		return o
	}
	p := pass{
		role: as, block: c.size(inner), splitAxes: len(outer) - len(rest), tiles: c.size(split),
		inputs: operands(inputs, describe), outputs: operands(outputs, describe),
	}
	for _, axis := range outer {
		p.outer = append(p.outer, c.dims[axis])
	}
	return p
}

func (c *compiler) blockAccess(t table, inner set) operand {
	// Shorter contiguous runs are faster entry by entry.
	const leastCopied = 8
	held := t.set
	switch {
	case held&inner == 0:
		return operand{table: t.id, access: constant}
	case endsWith(t.axes, inner):
		return operand{table: t.id, access: contiguous}
	}
	axes := inner.axes()
	o, lead := operand{table: t.id, access: repeated}, len(axes)
	for !held.has(axes[lead-1]) {
		lead--
	}
	if lead == len(axes) {
		for endsWith(t.axes, axes[lead-1:].set()) {
			lead--
		}
		if c.size(axes[lead:].set()) >= leastCopied {
			o.access = copied
		} else {
			lead = len(axes)
		}
	}
	o.run, o.index = c.size(axes[lead:].set()), Offsets(c.dims, t.axes, axes[:lead])
	return o
}
