package yaml

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode/formula"
	"github.com/lent-inference/lent/internal/format/yaml/syntax"
)

// follow returns what e stands for, through definitions and derived columns, without binding it.
func (b *binder) follow(e *expr) (*expr, scope) {
	in := b.scope
	for range maxDepth {
		r := b.refer(e, in)
		body, inner := r.body(in)
		if body == nil || len(r.rest) > 0 {
			break
		}
		e, in = body, inner
	}
	return e, in
}

// plateOf returns the plate on which e stands: e is the plate, a step along it, or a variable whose states it names.
func (b *binder) plateOf(e *expr) *plate {
	e, in := b.follow(e)
	for e.Is("prev", "next", "first", "last") && len(e.Args) == 1 {
		e = e.Args[0]
	}
	base, indices := e.Unroll()
	switch s := b.symbols[base.Name]; {
	case base.Form != syntax.Name || in.table != nil:
		return nil
	case b.compiler.plates[base.Name] != nil && len(indices) == 0:
		return b.plate(base)
	case s != nil && s.discrete && len(indices) == len(s.plates):
		return s.states()
	}
	return nil
}

// isText tells whether e can be read as text: it is in quotes, a cell of the file, or a key.
func (b *binder) isText(e *expr) bool {
	p := b.plateOf(e)
	e, in := b.follow(e)
	return e.Form == syntax.Text || b.refer(e, in).table != nil || p != nil && p.keyed
}

// prefersText tells whether e is text to be compared as such, rather than a cell that the model uses as a number.
func (b *binder) prefersText(e *expr) bool {
	followed, in := b.follow(e)
	if r := b.refer(followed, in); r.table != nil {
		col := r.table.column(r.column)
		return col.asText || col.fault != nil
	}
	return b.isText(e)
}

// spot is a position on a plate.
type spot struct {
	plate            *plate
	position, parent node
}

// spot binds an expression for which plateOf is not nil.
func (b *binder) spot(e *expr) (at spot) {
	if b.expand(e, b.refer(e, b.scope), func(body *expr) { at = b.spot(body) }) {
		return at
	}
	at.plate = b.plateOf(e)
	switch {
	case e.Is("first", "last"):
		if at.plate.parent != nil {
			at.parent = b.here(at.plate.parent).position
		}
		at.position = b.end(e, at.plate, at.parent)
	case e.Is("prev", "next"):
		at = b.spot(e.Args[0])
		at.position = b.Shift(map[string]float64{"prev": -1, "next": 1}[e.Name], at.position)
		first, end := b.bounds(at.plate, at.parent)
		b.guard(guard{at: e.Place, skip: true, failed: b.outside(at.position, first, end)})
	case b.compiler.plates[e.Name] != nil:
		at = b.here(at.plate)
	default:
		at.position = b.scalar(e)
	}
	return at
}

func (b *binder) outside(position, first, end node) node {
	return b.Add(b.Binary(formula.Less, position, first), b.Binary(formula.Less, b.Shift(-1, end), position))
}

// here returns where the statement stands on a plate.
func (b *binder) here(p *plate) spot {
	at := spot{plate: p}
	var bound bool
	if at.position, bound = b.scope.bound[p]; !bound {
		b.mention(p)
		at.position = p.position
	}
	if p.parent != nil {
		if at.parent = p.parent.position; bound {
			at.parent = b.scope.bound[p.parent]
		}
	}
	return at
}

// end binds first(p) or last(p) within a parent.
func (b *binder) end(e *expr, p *plate, parent node) node {
	first, end := b.bounds(p, parent)
	b.guard(guard{at: e.Place, failed: b.Binary(formula.Equal, first, end), problem: e.String() + " finds the plate " + p.name + " empty"})
	if e.Name == "first" {
		return first
	}
	return b.Shift(-1, end)
}

// numberAt returns a position as a number, or on a plate of keys, the key.
func (b *binder) numberAt(e *expr) node {
	at := b.spot(e)
	if !at.plate.keyed {
		return at.position
	}
	if len(at.plate.numbers) < len(at.plate.keys) {
		e.Fail("the keys of %s are not all numbers, so it can only be an index, or be compared with == and !=", at.plate.name)
	}
	return b.Entry(b.tableOf(at.plate.numbers, 1), b.keyIndex(at.plate, at.position), formula.Zero, 0)
}

// text returns the id of an expression for which isText holds.
func (b *binder) text(e *expr) (id node) {
	switch r := b.refer(e, b.scope); {
	case b.expand(e, r, func(body *expr) { id = b.text(body) }):
		return id
	case e.Form == syntax.Text:
		return b.Number(float64(b.texts.id([]byte(e.Name))))
	case r.table != nil:
		return b.read(e, r, b.cellText)
	}
	at := b.spot(e)
	return b.lookUp(at.plate.ids, b.keyIndex(at.plate, at.position))
}

// index is position for an expression in brackets, where no cell may be empty.
func (b *binder) index(e *expr, target *plate, parent node) node {
	tolerant := b.tolerant
	b.tolerant = false
	position := b.position(e, target, parent)
	if b.tolerant = tolerant; b.Class(position)&^(data|state) != 0 {
		e.Fail("an index cannot depend on a parameter or a continuous variable")
	}
	return position
}

// position returns the position on target that e names. A ragged target is within parent.
func (b *binder) position(e *expr, target *plate, parent node) (position node) {
	if r := b.refer(e, b.scope); len(r.rest) == 0 && b.expand(e, r, func(body *expr) { position = b.position(body, target, parent) }) {
		return position
	}
	own := b.plateOf(e)
	if own == target && e.Is("first", "last") {
		return b.end(e, target, parent)
	}
	if own != nil && own.keyed && own.parent == nil && target.parent == nil && own != target && slices.Equal(own.keys, target.keys) {
		// Two plates with the same keys have the same positions, so a state of one can choose on the other.
		return b.spot(e).position
	}
	if own != nil && (own == target || !own.keyed) {
		at := b.spot(e)
		chosen := b.Class(at.position)&state != 0
		switch {
		case own == target && (own.parent == nil || at.parent == parent):
			return at.position
		case chosen && (own.count > target.count || target.parent != nil):
			e.Fail("%s has %d states, which do not fit the %d of %s", e.Quoted(), own.count, target.count, target.name)
		case own != target && own.count <= target.count && (chosen || !target.keyed):
			return at.position
		}
	}
	return b.find(e, target, parent)
}

// find looks a key or a number up on a plate. Where it is not there, a shifted index skips the row, and any other is a mistake.
func (b *binder) find(e *expr, target *plate, parent node) (position node) {
	g := guard{at: e.Place, skip: b.isShifted(e), problem: e.String() + " is not in the plate " + target.name}
	switch {
	case target.keyed && b.isText(e):
		g.value = b.text(e)
		g.show = b.texts.quote
		position = b.positionOfKey(target, b.lookUp(target.indexOfID, g.value), parent)
	case target.keyed:
		g.value, g.show = b.scalar(e), keyOf
		position = b.positionOfKey(target, b.indexOfNumber(target, g.value), parent)
	default:
		g.value, g.show = b.scalar(e), keyOf
		g.problem = e.String() + " is not a whole number from 0 to " + keyOf(float64(target.count-1))
		position = g.value
	}
	if g.failed = b.Unary(formula.Missing, position); !target.keyed {
		whole := b.Binary(formula.Equal, b.Unary(formula.Floor, position), position)
		outside := b.outside(position, formula.Zero, b.Number(float64(target.count)))
		if g.skip {
			b.guard(guard{at: e.Place, skip: true, failed: outside})
			g.skip, outside = false, formula.Zero
		}
		g.failed = b.Add(b.Not(whole), outside)
	}
	if b.tolerant {
		g.failed = b.Select(b.empty(g.value), formula.Zero, g.failed)
	}
	b.guard(g)
	return position
}

// empty tells whether a cell that n reads is empty.
func (b *binder) empty(n node) node {
	var missing []node
	b.Walk(nil, func(n node) {
		if slices.ContainsFunc(b.cells, func(c cell) bool { return c.value == n }) {
			missing = append(missing, b.Unary(formula.Missing, n))
		}
	}, n)
	if len(missing) < 2 {
		return b.Sum(missing...)
	}
	return b.Binary(formula.Less, formula.Zero, b.Sum(missing...))
}

// isShifted tells whether e is a plate plus or minus a constant.
func (b *binder) isShifted(e *expr) bool {
	if !e.Is("+", "-") || len(e.Args) != 2 {
		return false
	}
	moved, by := e.Args[0], e.Args[1]
	if e.Name == "+" && b.plateOf(by) != nil {
		moved, by = by, moved
	}
	if b.plateOf(moved) == nil && !b.isShifted(moved) {
		return false
	}
	x, fixed := b.Constant(b.scalar(by))
	return fixed && x == math.Trunc(x)
}
