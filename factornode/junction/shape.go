package junction

import (
	"encoding/binary"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/tensor"
)

// A clique is worked as a small matrix rather than as a tensor if it has at most
// mostInAny entries, or if it has two variables at most and mostInSmall entries.
const mostInAny, mostInSmall = 256, 1 << 12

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
	// direct tells that index counts up from 0.
	direct bool
}

// shapeCache finds the shape of a node among those seen before, in any cell.
type shapeCache struct {
	byKey map[string]*shape
	last  *shape
	key   []byte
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
		if q.last = parseShape(string(key)); len(q.byKey) == mostKept {
			clear(q.byKey)
		}
		if len(key) <= longestKept {
			q.byKey[q.last.key] = q.last
		}
	}
	return q.last
}

func parseShape(key string) *shape {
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
	for i, axis := range rest {
		if axis == endOfInput {
			s.inputs, first = append(s.inputs, rest[first:i:i]), i+1
		}
	}
	if s.small = s.rows*s.columns <= mostInAny || len(s.dims) <= 2 && s.rows*s.columns <= mostInSmall; s.small {
		s.place()
	}
	return s
}

func (s *shape) place() {
	for input, axes := range s.inputs {
		list, over := &s.along, allAxes[:s.pivots]
		for _, axis := range axes {
			if int(axis) >= s.pivots {
				list, over = &s.across, allAxes[:len(s.dims)]
			}
		}
		p := placed{input: input, index: tensor.Offsets(s.dims, axes, over), direct: true}
		for i, entry := range p.index {
			p.direct = p.direct && int(entry) == i
		}
		*list = append(*list, p)
	}
	s.repeatable = len(s.across) <= 1 && len(s.along) > 0 &&
		!slices.ContainsFunc(s.along, func(p placed) bool { return !p.direct || len(s.inputs[p.input]) != s.pivots })
	for axis := range s.pivots {
		s.states = append(s.states, tensor.Offsets(s.dims, allAxes[axis:axis+1], allAxes[:s.pivots]))
	}
}

// allAxes gives any run of axes without allocating.
var allAxes = func() (axes [tensor.MaxAxes]uint8) {
	for i := range axes {
		axes[i] = uint8(i)
	}
	return axes
}()
