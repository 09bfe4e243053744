package junction

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/tensor"
)

// A clique is worked as a small matrix rather than as a tensor if it has at most
// mostInAny entries, or if it has two variables at most and mostInSmall entries.
const mostInAny, mostInSmall = 1024, 1 << 12

// shape is the layout of a node, which all nodes that are alike share. It never changes.
type shape struct {
	key    string
	dims   []int
	pivots int
	// inputs has the axes of the node's factors, and then of its children's messages.
	inputs []tensor.Axes

	// A small clique is a matrix with a row for each joint state of its pivots, and a
	// column for each of its separator. Each input lies along the rows alone, or across both.
	small         bool
	rows, columns int
	along, across []placed
	// repeatable tells that one input at most lies across, and that the others have the rows in their order.
	repeatable bool
	// states has, for each pivot, its state in each row.
	states [][]int32
}

// placed is an input of a small clique, with its entry for each row or for each entry of the matrix.
type placed struct {
	input int
	index []int32
	// direct tells that the input has just those axes, in their order, so that index counts up from 0.
	direct bool
}

// shapeCache finds the shape of a node among those seen before, in any cell.
type shapeCache struct {
	byKey   map[string]*shape
	indices map[string][]int32
	last    *shape
	key     []byte
	// axisOf has the axis of each of the cell's variables that is in the clique in hand.
	axisOf []uint8
}

// endOfInput separates the lists of axes in a key.
const endOfInput = tensor.MaxAxes

func (q *clique) findShape(node int32) *shape {
	const mostKept, longestKept = 4096, 256
	variables := q.Cliques.Of(node)
	key := append(q.key[:0], byte(len(variables)), byte(q.Pivots[node]))
	for axis, v := range variables {
		key, q.axisOf[v] = binary.LittleEndian.AppendUint32(key, uint32(q.Size(factornode.Var(v)))), uint8(axis)
	}
	for _, slot := range q.Factors(node) {
		for _, v := range q.Groups[slot.Group].Scopes.Of(int(slot.Index)) {
			if q.Size(v) > 1 {
				key = append(key, q.axisOf[v])
			}
		}
		key = append(key, endOfInput)
	}
	for _, child := range q.Children.Of(node) {
		for _, v := range q.Separator(child) {
			key = append(key, q.axisOf[v])
		}
		key = append(key, endOfInput)
	}
	if q.key = key; q.last != nil && q.last.key == string(key) {
		return q.last
	}
	if q.last = q.byKey[string(key)]; q.last == nil {
		if q.last = q.parseShape(string(key)); len(q.byKey) == mostKept {
			clear(q.byKey)
		}
		if len(q.last.key) <= longestKept {
			q.byKey[q.last.key] = q.last
		}
	}
	return q.last
}

func (c *shapeCache) parseShape(key string) *shape {
	s := &shape{key: key, dims: make([]int, key[0]), pivots: int(key[1]), rows: 1, columns: 1}
	rest := []byte(key[2:])
	for axis := range s.dims {
		if s.dims[axis], rest = int(binary.LittleEndian.Uint32(rest)), rest[4:]; axis < s.pivots {
			s.rows *= s.dims[axis]
		} else {
			s.columns *= s.dims[axis]
		}
	}
	first := 0
	s.inputs = make([]tensor.Axes, 0, bytes.Count(rest, []byte{endOfInput}))
	for i, axis := range rest {
		if axis == endOfInput {
			s.inputs, first = append(s.inputs, rest[first:i:i]), i+1
		}
	}
	if s.small = s.rows*s.columns <= mostInAny || len(s.dims) <= 2 && s.rows*s.columns <= mostInSmall; s.small {
		c.place(s)
	}
	return s
}

// indexOf returns the entry of an input for each row of a small clique or, if it has an axis past the pivots, for each entry.
// A graph with no regular pattern has about as many shapes as cliques, but far fewer of these.
func (c *shapeCache) indexOf(s *shape, axes, over tensor.Axes) []int32 {
	const mostKept = 1 << 14
	c.key = append(append(c.key[:0], s.key[:2+4*len(s.dims)]...), axes...)
	index, kept := c.indices[string(c.key)]
	if !kept {
		if len(c.indices) == mostKept {
			clear(c.indices)
		}
		index = tensor.Offsets(s.dims, axes, over)
		c.indices[string(c.key)] = index
	}
	return index
}

func (c *shapeCache) place(s *shape) {
	for input, axes := range s.inputs {
		list, over := &s.along, allAxes[:s.pivots]
		if len(axes) > 0 && int(slices.Max(axes)) >= s.pivots {
			list, over = &s.across, allAxes[:len(s.dims)]
		}
		*list = append(*list, placed{input: input, index: c.indexOf(s, axes, over), direct: slices.Equal(axes, over)})
	}
	s.repeatable = len(s.across) <= 1 && len(s.along) > 0 &&
		!slices.ContainsFunc(s.along, func(p placed) bool { return !p.direct })
	s.states = make([][]int32, s.pivots)
	for axis := range s.states {
		s.states[axis] = c.indexOf(s, allAxes[axis:axis+1], allAxes[:s.pivots])
	}
}

// allAxes gives any run of axes without allocating.
var allAxes = func() (axes [tensor.MaxAxes]uint8) {
	for i := range axes {
		axes[i] = uint8(i)
	}
	return axes
}()
