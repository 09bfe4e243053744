package tensor

import (
	"slices"
	"sync"

	"github.com/lent-inference/lent/internal/kernel"
)

// walker walks one tile of a pass, block by block.
type walker struct {
	small   [smallSize]float64
	ring    Ring
	cursors []cursor
	blocks  []float64
	vectors [][]float64
}

var walkers = sync.Pool{New: func() any { return &walker{} }}

// cursor is an operand's place in a walk.
type cursor struct {
	*operand
	values []float64
	offset int
	// An operand that is not contiguous goes through staged, a block that stands for
	// the offset stagedAt, so that it is indexed again only when that changes.
	staged   []float64
	stagedAt int
}

const nowhere = -1

func (w *walker) walk(p *pass, ring Ring, scale float64, tables [][]float64, tile int) {
	room := (p.block + 7) &^ 7
	w.ring, w.cursors = ring, w.cursors[:0]
	w.blocks = slices.Grow(w.blocks[:0], room*(1+len(p.inputs)+len(p.outputs)))
	block := func(i int) []float64 { return w.blocks[i*room : i*room+p.block] }
	for _, operands := range [2][]operand{p.inputs, p.outputs} {
		for i := range operands {
			c := cursor{operand: &operands[i], values: tables[operands[i].table], staged: block(1 + len(w.cursors)), stagedAt: nowhere}
			for axis, rest := p.splitAxes-1, tile; axis >= 0; axis-- {
				c.offset += rest % p.outer[axis] * c.strides[axis]
				rest /= p.outer[axis]
			}
			w.cursors = append(w.cursors, c)
		}
	}
	inputs, outputs := w.cursors[:len(p.inputs)], w.cursors[len(p.inputs):]

	var states [MaxAxes]int
	// moved has a bit for each outer axis that is past its first state.
	var moved uint64
	for axis := len(p.outer); axis >= p.splitAxes; {
		w.visit(inputs, outputs, scale, block(0), moved)
		for axis = len(p.outer) - 1; axis >= p.splitAxes; axis-- {
			step := 1
			moved |= 1 << axis
			if states[axis]++; states[axis] == p.outer[axis] {
				step, states[axis] = 1-p.outer[axis], 0
				moved &^= 1 << axis
			}
			for i := range w.cursors {
				w.cursors[i].offset += step * w.cursors[i].strides[axis]
			}
			if step == 1 {
				break
			}
		}
	}
	for i := range outputs {
		outputs[i].flush(ring)
	}
	clear(w.cursors)
	clear(w.vectors[:cap(w.vectors)])
}

// visit multiplies one block of the inputs and reduces it into the outputs.
func (w *walker) visit(inputs, outputs []cursor, scale float64, product []float64, moved uint64) {
	ring := w.ring
	for i := range inputs {
		if c := &inputs[i]; c.access == constant && ring.logs {
			scale += c.values[c.offset]
		} else if c.access == constant {
			scale *= c.values[c.offset]
		}
	}
	if scale == ring.zero() {
		for i := range outputs {
			if c := &outputs[i]; c.access == contiguous && moved&c.absent == 0 {
				fill(c.values[c.offset:][:len(product)], ring.empty())
			}
		}
		return
	}
	vectors := w.vectors[:0]
	for i := range inputs {
		if inputs[i].access != constant {
			vectors = append(vectors, inputs[i].read())
		}
	}
	w.vectors = vectors
	if len(outputs) == 1 && outputs[0].access != constant {
		// With one output the last step writes straight into it.
		target, fresh := outputs[0].target(ring, moved)
		switch last := len(vectors) - 1; {
		case fresh:
			if result := ring.multiply(target, scale, vectors); &result[0] != &target[0] {
				copy(target, result)
			}
		case ring.logs || last < 0:
			ring.reduce(target, ring.multiply(product, scale, vectors))
		case last == 0:
			kernel.ScaleAdd(target, vectors[0], scale)
		default:
			kernel.MulAdd(target, ring.multiply(product, scale, vectors[:last]), vectors[last])
		}
		return
	}
	result := ring.multiply(product, scale, vectors)
	for i := range outputs {
		c := &outputs[i]
		if c.access == constant {
			c.values[c.offset] = ring.fold(c.values[c.offset], result)
		} else if target, fresh := c.target(ring, moved); fresh {
			copy(target, result)
		} else {
			ring.reduce(target, result)
		}
	}
}

// multiply returns the product of scale and the vectors: dst, or the one vector if that is all.
func (r Ring) multiply(dst []float64, scale float64, vectors [][]float64) []float64 {
	result := dst
	switch {
	case len(vectors) == 0:
		fill(dst, scale)
	case scale == r.One():
		result = vectors[0]
	case r.logs:
		kernel.Shift(dst, vectors[0], scale)
	default:
		kernel.Scale(dst, vectors[0], scale)
	}
	for i := 1; i < len(vectors); i++ {
		if r.logs {
			kernel.Add(dst, result, vectors[i])
		} else {
			kernel.Mul(dst, result, vectors[i])
		}
		result = dst
	}
	if r.exp {
		kernel.Exp(dst, result)
		return dst
	}
	return result
}

func (r Ring) reduce(into, block []float64) {
	if r.maximum {
		kernel.Max(into, into, block)
	} else {
		kernel.Add(into, into, block)
	}
}

// fold reduces a block into one number.
func (r Ring) fold(into float64, block []float64) float64 {
	const leastForKernel = 16
	switch {
	case r.maximum:
		for _, x := range block {
			if x > into {
				into = x
			}
		}
	case len(block) >= leastForKernel:
		into += kernel.Sum(block)
	default:
		for _, x := range block {
			into += x
		}
	}
	return into
}

// read returns the input's entries for the current block.
func (c *cursor) read() []float64 {
	values, staged := c.values[c.offset:], c.staged
	if c.access == contiguous {
		return values[:len(staged)]
	}
	if c.stagedAt == c.offset {
		return staged
	}
	c.stagedAt = c.offset
	switch run := c.run; {
	case c.access == copied:
		for i, at := range c.index {
			copy(staged[i*run:][:run], values[at:])
		}
	case run == 1:
		for i, at := range c.index[:len(staged)] {
			staged[i] = values[at]
		}
	case run == 2:
		for i, at := range c.index {
			*(*[2]float64)(staged[2*i:]) = [2]float64{values[at], values[at]}
		}
	default:
		for i, at := range c.index {
			fill(staged[i*run:][:run], values[at])
		}
	}
	return staged
}

// target returns where the current block goes, and whether that holds nothing yet.
func (c *cursor) target(ring Ring, moved uint64) (block []float64, fresh bool) {
	if c.access == contiguous {
		return c.values[c.offset:][:len(c.staged)], moved&c.absent == 0
	}
	if fresh = c.stagedAt != c.offset; fresh {
		c.flush(ring)
		c.stagedAt = c.offset
	}
	return c.staged, fresh
}

// flush reduces the staged block into an output.
func (c *cursor) flush(ring Ring) {
	if c.stagedAt == nowhere {
		return
	}
	values, staged := c.values[c.stagedAt:], c.staged
	switch run := c.run; {
	case c.access == copied:
		for i, at := range c.index {
			ring.reduce(values[at:][:run], staged[i*run:][:run])
		}
	case run == 1:
		ring.scatter(values, c.index, staged)
	case run == 2 && !ring.maximum:
		for i, at := range c.index {
			pair := (*[2]float64)(staged[2*i:])
			values[at] += pair[0] + pair[1]
		}
	default:
		for i, at := range c.index {
			values[at] = ring.fold(values[at], staged[i*run:][:run])
		}
	}
}
