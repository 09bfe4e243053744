package propagation

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/iteration"
	"github.com/lent-inference/lent/factornode/table"
	"github.com/lent-inference/lent/internal/memory"
)

// storage is how the factors of a bin are kept.
type storage uint8

const (
	ownKind storage = iota
	pottsTables
	stackedTables
	sharedTable
)

// binKey is what the factors of a block have in common.
type binKey struct {
	// shape spells out the sizes and whatever else of the channels must agree.
	shape string
	// source is the group of a kind that gives its own messages, and weights a table that is shared.
	source  *factornode.Group
	weights *float64
	class
}

// class tells apart the bins of one shape.
type class struct {
	storage storage
	form    form
	// stride, if not 0, is how far apart the two variables are. A lattice has a bin for each direction.
	stride factornode.Var
}

// bin collects the factors of one block.
type bin struct {
	binKey
	sizes  []int32
	ids    []factornode.FactorID
	scopes []factornode.Var
	rows   []int32
	values []float64
}

// packer sorts a cell's factors into blocks of one shape, with their evidence
// absorbed. It is how any Tabular kind comes to give messages.
type packer struct {
	view     *factornode.View
	composer *factornode.Composer
	survey   survey
	// bins has those in use first. The others keep their memory for the next cell.
	bins  []*bin
	byKey map[binKey]*bin
	// uses counts the factors that gave each table from a kind's own memory.
	uses map[*float64]int

	source  source
	shape   shape
	strides []factornode.Var
}

// shape is that of the factor in hand. It is kept while factor after factor has it.
type shape struct {
	// whole has the states of each channel, free the free channels, and sizes the states left to those.
	whole, sizes []int32
	free         []int
	entries      int
	narrowed     bool
	spelling     string
	// fast is the form for moderate weights.
	fast form
	// recent has the bins that factors of this shape went to.
	recent []*bin
}

var packers = sync.Pool{New: func() any { return &packer{byKey: map[binKey]*bin{}, uses: map[*float64]int{}} }}

// compose returns the region of a share, and the bytes that it will need.
func compose(view *factornode.View, share iteration.Share, composer *factornode.Composer, known survey, at belief.Temperature) (*region, float64) {
	r := &region{at: at, copies: share.Copies, border: share.Border}
	r.Composite, _ = composer.Compose(share.Variables, nil)
	p := packers.Get().(*packer)
	p.view, p.composer, p.survey = view, composer, known
	composer.ByGroup(share.Factors, func(group *factornode.Group, ids []factornode.FactorID) { p.addGroup(group, ids, known.mild[group]) })

	const perCell, perBlock, perVariable, perState = 1500, 400, 32, 32
	bytes := perCell
	for _, b := range p.bins[:len(p.byKey)] {
		scopes := factornode.Wired(len(b.sizes), memory.Concat(b.scopes)...)
		r.Groups = append(r.Groups, factornode.NewGroup(p.batchOf(b), scopes, memory.Concat(b.ids)))
		r.forms = append(r.forms, b.form)
		bytes += perBlock + 4*len(b.scopes) + 8*len(b.values) + 16*len(b.rows) + len(b.ids)*(4+8*messageWidth(b.sizes, b.form))
		b.binKey = binKey{}
	}
	for _, space := range r.Spaces {
		bytes += perVariable + perState*(int(space.Size)-2)
	}
	clear(p.byKey)
	clear(p.uses)
	p.view, p.composer, p.survey = nil, nil, survey{}
	p.source.open(nil, false)
	packers.Put(p)
	return r, float64(max(bytes, perCell))
}

func (p *packer) addGroup(group *factornode.Group, ids []factornode.FactorID, mild bool) {
	source, first, row := &p.source, group.ID(0), 0
	defer group.Blame(&row)
	source.open(group, mild)
	p.findStrides(group, ids)
	for i, id := range ids {
		row = int(id - first)
		scope := group.Scopes.Of(row)
		if i == 0 || !p.hasShape(scope) {
			p.takeShape(scope)
		}
		as, own := source.ownForm(row, &p.shape)
		if own {
			b := p.join(binKey{source: group, class: class{form: as}}, id, scope)
			b.rows = append(b.rows, int32(row))
			continue
		}
		key, values := p.store(source.table(ids[i:], &p.view.Domains, scope, &p.shape))
		if b := p.join(key, id, scope); key.storage != sharedTable || len(b.ids) == 1 {
			b.values = append(b.values, values...)
		}
	}
}

// findStrides notes the distances between two variables that are common in a sample of the factors.
func (p *packer) findStrides(group *factornode.Group, ids []factornode.FactorID) {
	const sample, common = 128, 12
	p.strides = p.strides[:0]
	if len(ids) < 2*sample {
		return
	}
	counts := map[factornode.Var]int{}
	for _, id := range ids[len(ids)/2:][:sample] {
		if scope := group.Scopes.Of(int(id - group.ID(0))); len(scope) == 2 {
			stride := scope[1] - scope[0]
			if counts[stride]++; counts[stride] == common {
				p.strides = append(p.strides, stride)
			}
		}
	}
}

func (p *packer) hasShape(scope []factornode.Var) bool {
	if p.shape.narrowed || len(scope) != len(p.shape.whole) {
		return false
	}
	if p.survey.alike {
		return true
	}
	for channel, v := range scope {
		if p.view.Spaces[v].Size != p.shape.whole[channel] || p.view.Narrowed(v) {
			return false
		}
	}
	return true
}

func (p *packer) takeShape(scope []factornode.Var) {
	s := &p.shape
	*s = shape{whole: s.whole[:0], sizes: s.sizes[:0], free: s.free[:0], recent: s.recent[:0], entries: p.view.Entries(scope)}
	spelling := make([]byte, 0, 16)
	for channel, v := range scope {
		size := p.view.Size(v)
		s.whole, s.narrowed = append(s.whole, p.view.Spaces[v].Size), s.narrowed || size == 1 || p.view.Narrowed(v)
		if size > 1 {
			s.free, s.sizes, spelling = append(s.free, channel), append(s.sizes, int32(size)), binary.AppendUvarint(spelling, uint64(size))
		}
	}
	// A kind without a table is narrowed in the same way for a whole block.
	for _, v := range scope {
		if s.narrowed && p.source.tabular == nil {
			spelling = binary.AppendUvarint(append(spelling, 0), uint64(p.view.Spaces[v].Size))
			for i := range p.view.Size(v) {
				spelling = binary.AppendUvarint(spelling, uint64(p.view.State(v, i)+1))
			}
		}
	}
	switch s.spelling = string(spelling); {
	case slices.Equal(s.sizes, []int32{2, 2}):
		s.fast = oddsForm
	case len(s.sizes) >= 2 && len(s.sizes) <= mostChannels:
		s.fast = weightsForm
	}
}

// store chooses how a table is kept, and returns the numbers to keep.
func (p *packer) store(weights []float64, as form, lasting bool) (binKey, []float64) {
	key := binKey{class: class{storage: stackedTables, form: as}}
	if sizes := p.shape.sizes; as != extremeForm && len(sizes) == 2 && sizes[0] == sizes[1] {
		// Its first two entries are all of a Potts table.
		if _, _, ok := table.AsPotts(weights, int(sizes[0])); ok {
			key.storage = pottsTables
			return key, weights[:2]
		}
	}
	// A kind that returns the same memory again and again shares that table.
	const leastEntries, leastUses = 9, 8
	if first := &weights[0]; lasting && len(weights) >= leastEntries {
		if p.uses[first]++; p.uses[first] > leastUses {
			key.storage, key.weights = sharedTable, first
		}
	}
	return key, weights
}

// join adds a factor and its free variables to a bin.
func (p *packer) join(key binKey, id factornode.FactorID, scope []factornode.Var) *bin {
	if key.form == oddsForm && len(scope) == 2 && slices.Contains(p.strides, scope[1]-scope[0]) {
		key.stride = scope[1] - scope[0]
	}
	var b *bin
	for _, recent := range p.shape.recent {
		if recent.class == key.class && recent.weights == key.weights {
			b = recent
			break
		}
	}
	if b == nil {
		b = p.find(key)
	}
	b.ids = append(b.ids, id)
	for _, channel := range p.shape.free {
		b.scopes = append(b.scopes, p.composer.Local(scope[channel]))
	}
	return b
}

func (p *packer) find(key binKey) *bin {
	key.shape = p.shape.spelling
	b := p.byKey[key]
	if b == nil {
		if len(p.byKey) == len(p.bins) {
			p.bins = append(p.bins, &bin{})
		}
		b = p.bins[len(p.byKey)]
		*b = bin{binKey: key, sizes: append(b.sizes[:0], p.shape.sizes...), ids: b.ids[:0], scopes: b.scopes[:0], rows: b.rows[:0], values: b.values[:0]}
		p.byKey[key] = b
	}
	if mostRecent := 16; len(p.shape.recent) < mostRecent {
		p.shape.recent = append(p.shape.recent, b)
	}
	return b
}

func (p *packer) batchOf(b *bin) factornode.Batch {
	count := len(b.ids)
	switch b.storage {
	case ownKind:
		return narrow(b.source.Batch.Select(b.rows), &p.view.Domains, b.source.Scopes.Of(int(b.rows[0])))
	case pottsTables:
		potts := &table.Potts{States: int(b.sizes[0]), Same: memory.Make[float64](count), Differ: memory.Make[float64](count)}
		for i := range count {
			potts.Same[i], potts.Differ[i] = b.values[2*i], b.values[2*i+1]
		}
		return potts
	default:
		return table.NewStack(b.sizes, count, factornode.Table{Values: b.values, Logs: b.form == extremeForm})
	}
}
