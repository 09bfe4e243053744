package yaml

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/formula"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/yaml/syntax"
)

// plate is a set of indices. Its positions count from 0.
type plate struct {
	syntax.Place
	name            string
	within          []*expr
	source          *syntax.Item
	building, built bool

	count int
	// position is the input that stands for the position while a statement repeats over the plate.
	position node
	// table is the table whose rows these are, if any.
	table *table

	// keyed tells that the plate has keys, which ascend unless they were listed.
	keyed bool
	keys  []string
	// ids has the id of each key's text, and numbers its value if every key has one.
	ids     []int32
	numbers []float64
	// indexOfID has the index of the key with each id, or -1.
	indexOfID []int32

	// A ragged plate has a position for each pair of a position of parent and a
	// key. Those of one parent follow each other, from starts on.
	parent                 *plate
	parents, picks, starts []int32
}

func (c *compiler) plate(name *expr) *plate {
	p := c.plates[name.Name]
	if p == nil || name.Form != syntax.Name {
		name.Unknown("a plate", name.String(), keysOf(c.plates))
	}
	c.build(p)
	return p
}

func (c *compiler) build(p *plate) {
	if p.built {
		return
	}
	if p.building {
		p.Fail("the plate %s is defined by itself", p.name)
	}
	p.building, p.position, c.at = true, c.Input(data), p.Place
	if p.source.IsList && p.within == nil {
		c.listKeys(p)
	} else {
		c.buildFrom(p, p.source.Expr())
	}
	p.built = true
}

func (c *compiler) buildFrom(p *plate, source *expr) {
	switch {
	case source.Is("distinct") && len(source.Args) > 0:
		c.findKeys(p, source.Args)
	case p.within != nil:
		source.Expect("distinct(by(table.key, table."+p.within[0].Name+"), ...) for a ragged plate", source.Quoted(), "")
	case source.Is("rows") && len(source.Args) == 1:
		p.table = c.table(source.Args[0])
		p.count = p.table.rows.count
	default:
		p.count = c.count(source, 0, maxItems)
	}
}

func (c *compiler) table(name *expr) *table {
	if c.tables[name.Name] == nil || name.Form != syntax.Name {
		name.Unknown("a table", name.String(), keysOf(c.tables))
	}
	return c.tables[name.Name]
}

// count returns the value of a constant expression that must be a whole number within bounds.
func (c *compiler) count(e *expr, least, most float64) int {
	x, fixed := c.Constant(c.binder(e.Place).scalar(e))
	if !fixed || x != math.Trunc(x) || x < least || x > most {
		found := e.Quoted()
		if fixed && e.Form != syntax.Number {
			found += ", which is " + strconv.FormatFloat(x, 'g', -1, 64)
		}
		e.Expect("a whole number from "+keyOf(least)+" to "+keyOf(most), found, "")
	}
	return int(x)
}

func (c *compiler) listKeys(p *plate) {
	var ids []int32
	seen := map[int32]bool{}
	for _, item := range p.source.Items {
		id := c.texts.id([]byte(item.Plain("a key")))
		if seen[id] {
			item.Fail("the key %s is listed twice", format.Quote(item.Text))
		}
		ids, seen[id] = append(ids, id), true
	}
	c.setKeys(p, ids, false)
}

// findKeys makes a plate of the distinct values in some columns.
func (c *compiler) findKeys(p *plate, columns []*expr) {
	if p.within != nil {
		if p.parent = c.plate(p.within[0]); p.parent.parent != nil {
			p.within[0].Fail("a ragged plate cannot be within another ragged plate")
		}
	}
	var ids []int32
	var seen []bool
	// pairs has a parent's position in the upper half, and a key's id in the lower.
	var pairs []int64
	for _, column := range columns {
		c.eachKey(p, column, func(id, parent int32) {
			if int(id) >= len(seen) {
				seen = append(seen, make([]bool, len(c.texts.all))...)
			}
			if !seen[id] {
				ids, seen[id] = append(ids, id), true
			}
			if p.parent != nil {
				pairs = append(roomy(pairs), int64(parent)<<32|int64(id))
			}
		})
	}
	c.setKeys(p, ids, true)
	if c.doubtKeys(p); p.parent == nil {
		return
	}
	for i, pair := range pairs {
		pairs[i] = pair>>32<<32 | int64(p.indexOfID[int32(pair)])
	}
	slices.Sort(pairs)
	p.starts = make([]int32, p.parent.count+1)
	for _, pair := range slices.Compact(pairs) {
		p.parents, p.picks = append(p.parents, int32(pair>>32)), append(p.picks, int32(pair))
		p.starts[pair>>32+1]++
	}
	for i := range p.parent.count {
		p.starts[i+1] += p.starts[i]
	}
	p.count = len(p.picks)
}

// eachKey visits the cells of one argument of distinct that are not empty.
func (c *compiler) eachKey(p *plate, arg *expr, visit func(id, parent int32)) {
	columns := []*expr{arg}
	if p.parent != nil {
		if columns = arg.Args; !arg.Is("by") || len(columns) != 2 {
			arg.Expect("by(table.key, table."+p.parent.name+")", arg.Quoted(), "")
		}
	}
	t, _ := c.columnOf(columns[0])
	for _, column := range columns {
		if other, _ := c.columnOf(column); other == nil || other != t {
			if base, _ := column.Unroll(); base != column {
				c.table(base)
			}
			column.Expect("a column, as table.column, and in by two of one table", column.Quoted(), "")
		}
	}
	b := c.binder(arg.Place)
	b.mention(t.rows)
	b.scope = scope{table: t, row: t.rows.position}
	cell := func(column *expr) *expr {
		return &expr{Place: column.Args[1].Place, Form: syntax.Name, Name: column.Args[1].Name}
	}
	textual, outputs := b.isText(cell(columns[0])), []node{0, formula.Zero}
	b.tolerant = true
	if textual {
		outputs[0] = b.text(cell(columns[0]))
	} else {
		outputs[0] = b.scalar(cell(columns[0]))
	}
	if b.tolerant = false; p.parent != nil {
		b.condition = b.Not(b.Unary(formula.Missing, outputs[0]))
		outputs[1] = b.position(cell(columns[1]), p.parent, formula.Zero)
	}
	idOfNumber := map[float64]int32{}
	b.eachRow(outputs, func(_ int, m *formula.Machine, lane int) {
		key := m.Output(0)[lane]
		if math.IsNaN(key) {
			return
		}
		id, known := int32(key), textual
		if !textual {
			id, known = idOfNumber[key]
		}
		if !known {
			id = c.texts.id([]byte(keyOf(key)))
			idOfNumber[key] = id
		}
		visit(id, int32(m.Output(1)[lane]))
	})
}

// setKeys gives a plate its keys. If they are to ascend, they do so as numbers where all of them are numbers.
func (c *compiler) setKeys(p *plate, ids []int32, ascend bool) {
	type key struct {
		text   string
		number float64
		id     int32
	}
	keys, numeric := make([]key, len(ids)), true
	for i, id := range ids {
		if keys[i] = (key{text: c.texts.all[id], id: id}); numeric {
			number, err := strconv.ParseFloat(keys[i].text, 64)
			keys[i].number, numeric = number, err == nil && factornode.CheckFinite([]float64{number}) == nil
		}
	}
	if ascend {
		slices.SortFunc(keys, func(a, b key) int {
			if numeric && a.number != b.number {
				return cmp.Compare(a.number, b.number)
			}
			return cmp.Compare(a.text, b.text)
		})
	}
	p.keyed, p.count, p.indexOfID = true, len(keys), slices.Repeat([]int32{-1}, len(c.texts.all))
	if p.keys, p.ids = slices.Grow(p.keys, len(keys)), slices.Grow(p.ids, len(keys)); numeric {
		p.numbers = slices.Grow(p.numbers, len(keys))
	}
	for i, key := range keys {
		if p.keys, p.ids, p.indexOfID[key.id] = append(p.keys, key.text), append(p.ids, key.id), int32(i); numeric {
			p.numbers = append(p.numbers, key.number)
		}
	}
}

// keyIndex returns the index among the keys of the key at a position.
func (c *compiler) keyIndex(p *plate, position node) node {
	if p.parent != nil {
		return c.lookUp(p.picks, position)
	}
	return position
}

// indexOfNumber returns the index of the key that is written as this number is, or NaN.
func (c *compiler) indexOfNumber(p *plate, number node) node {
	return c.Call(remember(c, [2]any{p, "number"}, func() int32 {
		indices := map[float64]float64{}
		for i, key := range p.keys {
			if x, err := strconv.ParseFloat(key, 64); err == nil && keyOf(x) == key {
				indices[x] = float64(i)
			}
		}
		return c.AddFunction(func(dst, numbers, _ []float64) {
			for i, x := range numbers {
				var found bool
				if dst[i], found = indices[x]; !found {
					dst[i] = math.NaN()
				}
			}
		})
	}), number, formula.Zero)
}

// positionOfKey returns the position of the key with this index, within a parent, or NaN.
func (c *compiler) positionOfKey(p *plate, index, parent node) node {
	if p.parent == nil {
		return index
	}
	return c.Call(remember(c, [2]any{p, "key"}, func() int32 {
		return c.AddFunction(func(dst, indices, parents []float64) {
			for i, index := range indices {
				if dst[i] = math.NaN(); index >= 0 && parents[i] >= 0 && parents[i] < float64(p.parent.count) {
					first, end := p.starts[int(parents[i])], p.starts[int(parents[i])+1]
					if at, found := slices.BinarySearch(p.picks[first:end], int32(index)); found {
						dst[i] = float64(int(first) + at)
					}
				}
			}
		})
	}), index, parent)
}

// bounds returns the first position of a plate, within a parent, and the one past its last.
func (c *compiler) bounds(p *plate, parent node) (first, end node) {
	if p.parent == nil {
		return formula.Zero, c.Number(float64(p.count))
	}
	return c.lookUp(p.starts, parent), c.lookUp(p.starts[1:], parent)
}

// axes returns the plates that multiply out: a ragged plate takes the place of its parent.
func axes(plates []*plate) []*plate {
	var kept []*plate
	for _, p := range plates {
		if p.parent != nil {
			continue
		}
		if ragged := slices.IndexFunc(plates, func(q *plate) bool { return q.parent == p }); ragged >= 0 {
			p = plates[ragged]
		}
		kept = append(kept, p)
	}
	return kept
}

// repetitions counts the places of the grid over some plates.
func repetitions(plates []*plate) float64 {
	count := 1.0
	for _, p := range axes(plates) {
		count *= float64(p.count)
	}
	return count
}

// namesOver returns the names of a family that repeats over plates, at the places of some runs or else at all.
func namesOver(name string, plates []*plate, places []factornode.Run) factornode.Names {
	if len(plates) == 0 {
		return factornode.Named(name)
	}
	names := factornode.Names{Prefix: name, Grid: factornode.Grid{Runs: places}}
	for _, p := range axes(plates) {
		axis := factornode.Axis{Count: p.count}
		if p.parent != nil {
			axis.Keys = []factornode.Key{{Plate: p.parent.name, Picks: p.parents, Texts: p.parent.keys}}
		}
		axis.Keys = append(axis.Keys, factornode.Key{Plate: p.name, Picks: p.picks, Texts: p.keys})
		names.Grid.Axes = append(names.Grid.Axes, axis)
	}
	return names
}
