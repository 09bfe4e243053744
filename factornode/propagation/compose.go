package propagation

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/codec"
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

	// The factors in hand have these free variables, distances between their first and last, and numbers to keep.
	locals, distances []factornode.Var
	values            []float64
	rows              []int32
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
	for group, ids := range view.Graph.ByGroup(share.Factors) {
		p.addGroup(group, ids, known.mild[group])
	}

	const perCell, perBlock, perVariable, perState, perPooled = 1500, 400, 32, 32, 24
	bytes := perCell
	for _, b := range p.bins[:len(p.byKey)] {
		scopes := factornode.Wired(len(b.sizes), memory.Concat(b.scopes)...)
		batch := p.batchOf(b)
		r.Groups = append(r.Groups, factornode.NewGroup(batch, scopes, b.ids))
		r.forms = append(r.forms, b.form)
		bytes += perBlock + 4*len(b.scopes) + len(b.ids)*(4+bytesOfEach(batch)+8*messageWidth(b.sizes, b.form))
		b.binKey = binKey{}
	}
	for _, space := range r.Spaces {
		bytes += perVariable + perState*(int(space.Size)-2)
	}
	// A cell that is mostly border has hubs too, whose spare slots need scopes of their own.
	if bytes += perPooled * share.Border; 2*share.Border > len(share.Variables) {
		bytes += 8 * len(share.Factors)
	}
	clear(p.byKey)
	clear(p.uses)
	p.view, p.composer, p.survey = nil, nil, survey{}
	p.source.open(nil, false)
	packers.Put(p)
	return r, float64(max(bytes, perCell))
}

// bytesOfEach estimates the bytes of a factor's parameters from what a few more add to a batch.
func bytesOfEach(batch factornode.Batch) int {
	rows := []int32{0, 1, 2, 3, 4, 5, 6, 7, 8}
	if batch.Len() < len(rows) {
		return len(codec.Marshal(batch)) / batch.Len()
	}
	return max(len(codec.Marshal(batch.Select(rows)))-len(codec.Marshal(batch.Select(rows[:1]))), 0) / (len(rows) - 1)
}

func (p *packer) addGroup(group *factornode.Group, ids []factornode.FactorID, mild bool) {
	defer group.Blame(&p.source.row)
	p.source.open(group, mild)
	p.findStrides(group, ids)
	p.takeShape(p.source.scopeOf(ids[0]))
	for len(ids) > 0 {
		count := p.takeAlike(ids)
		var held binKey
		joined := 0
		for done := 0; done < count; {
			before := len(p.values)
			key, more := p.classify(ids[done:], count-done)
			if key != held && done > joined {
				p.join(held, ids, joined, done, p.values[:before])
				p.values, joined = append(p.values[:0], p.values[before:]...), done
			}
			held, done = key, done+more
		}
		p.join(held, ids, joined, count, p.values)
		p.values, ids = p.values[:0], ids[count:]
	}
}

// takeAlike takes in hand the first factors for as long as they have one shape, and counts them.
func (p *packer) takeAlike(ids []factornode.FactorID) (count int) {
	// What is in hand should stay in the cache.
	const most = 2048
	scope := p.source.scopeOf(ids[0])
	if !p.hasShape(scope) {
		p.takeShape(scope)
	}
	p.locals, p.distances = p.locals[:0], p.distances[:0]
	if ids = ids[:min(len(ids), most)]; !p.shape.narrowed && p.survey.alike && p.source.group.Scopes.Starts == nil && len(scope) > 0 {
		return p.takeUntilClamped(ids)
	}
	for i, id := range ids {
		if scope = p.source.scopeOf(id); i > 0 && !p.hasShape(scope) {
			return i
		}
		for _, channel := range p.shape.free {
			p.locals = append(p.locals, p.composer.Local(scope[channel]))
		}
		if p.distances = append(p.distances, 0); len(scope) == 2 {
			p.distances[i] = scope[1] - scope[0]
		}
	}
	return len(ids)
}

// takeUntilClamped is takeAlike for factors of one arity, where only a clamp can change the shape.
func (p *packer) takeUntilClamped(ids []factornode.FactorID) (count int) {
	scopes, first, composer := &p.source.group.Scopes, p.source.group.ID(0), p.composer
	arity := scopes.Arity
	locals, distances := resized(&p.locals, len(ids)*arity), resized(&p.distances, len(ids))
	for i, id := range ids {
		scope := scopes.Vars[int(id-first)*arity:][:arity]
		for channel, v := range scope {
			local := composer.Local(v)
			if local < 0 {
				return i
			}
			locals[i*arity+channel] = local
		}
		distances[i] = scope[arity-1] - scope[0]
	}
	return len(ids)
}

// classify returns the key of the first of the upcoming factors, and how many of them, up to
// most, are known to have it too. It appends the numbers that are kept of those to values.
func (p *packer) classify(upcoming []factornode.FactorID, most int) (key binKey, count int) {
	source, of := &p.source, &p.shape
	source.row = int(upcoming[0] - source.group.ID(0))
	if as, own := source.ownForm(of); own {
		if !source.mild && source.tabular != nil {
			most = 1
		}
		return binKey{source: source.group, class: class{form: as}}, most
	}
	if source.mild && source.computed == nil && !of.narrowed && len(of.sizes) == 1 && of.entries < leastSharedEntries {
		var listed bool
		if p.values, listed = source.appendWeights(p.values, upcoming[:most], of.entries); listed {
			return binKey{class: class{storage: stackedTables, form: of.fast}}, most
		}
	}
	key, values := p.store(source.table(upcoming, &p.view.Domains, of))
	if key.storage == sharedTable {
		if b := p.bin(key); len(b.values) == 0 {
			b.values = append(b.values, values...)
		}
	} else {
		p.values = append(p.values, values...)
	}
	return key, 1
}

// A stride is common if it is that of commonStride factors in a sample of strideSample.
const (
	strideSample, commonStride = 128, 12
	mostStrides                = strideSample / commonStride
)

// findStrides notes the distances between two variables that are common in a sample of the factors.
func (p *packer) findStrides(group *factornode.Group, ids []factornode.FactorID) {
	p.strides = p.strides[:0]
	if len(ids) < 2*strideSample {
		return
	}
	counts := map[factornode.Var]int{}
	for _, id := range ids[len(ids)/2:][:strideSample] {
		if scope := group.Scopes.Of(int(id - group.ID(0))); len(scope) == 2 {
			stride := scope[1] - scope[0]
			if counts[stride]++; counts[stride] == commonStride {
				p.strides = append(p.strides, stride)
			}
		}
	}
}

func (p *packer) hasShape(scope []factornode.Var) bool {
	if p.shape.narrowed || len(scope) != len(p.shape.whole) {
		return false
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

// A table of fewer than leastSharedEntries is quicker to read for each factor than to share.
const leastSharedEntries = 9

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
	const leastUses = 8
	if first := &weights[0]; lasting && len(weights) >= leastSharedEntries {
		if p.uses[first]++; p.uses[first] > leastUses {
			key.storage, key.weights = sharedTable, first
		}
	}
	return key, weights
}

// join adds the factors in hand from first up to end, which have the same key, to their bins.
func (p *packer) join(key binKey, ids []factornode.FactorID, first, end int, values []float64) {
	arity, width := len(p.shape.free), len(values)/(end-first)
	ids, locals, distances := ids[first:end], p.locals[first*arity:end*arity], p.distances[first:end]
	strides := p.strides
	if key.form != oddsForm || len(p.shape.whole) != 2 {
		strides = nil
	}
	if len(strides) == 0 || !slices.ContainsFunc(distances, func(d factornode.Var) bool { return d != distances[0] }) {
		if slices.Contains(strides, distances[0]) {
			key.stride = distances[0]
		}
		b := p.bin(key)
		b.ids, b.scopes, b.values = append(b.ids, ids...), append(b.scopes, locals...), append(b.values, values...)
		return
	}
	var bins [mostStrides + 1]*bin
	for i, id := range ids {
		which := slices.Index(strides, distances[i]) + 1
		b := bins[which]
		if b == nil {
			if key.stride = 0; which > 0 {
				key.stride = distances[i]
			}
			b = p.bin(key)
			bins[which] = b
		}
		if b.ids, b.scopes = append(b.ids, id), append(b.scopes, locals[2*i], locals[2*i+1]); width > 0 {
			b.values = append(b.values, values[i*width:][:width]...)
		}
	}
}

// bin returns that of a key for the shape in hand.
func (p *packer) bin(key binKey) *bin {
	for _, recent := range p.shape.recent {
		if recent.class == key.class && recent.weights == key.weights {
			return recent
		}
	}
	return p.find(key)
}

func (p *packer) find(key binKey) *bin {
	key.shape = p.shape.spelling
	b := p.byKey[key]
	if b == nil {
		if len(p.byKey) == len(p.bins) {
			p.bins = append(p.bins, &bin{})
		}
		b = p.bins[len(p.byKey)]
		*b = bin{binKey: key, sizes: append(b.sizes[:0], p.shape.sizes...), ids: b.ids[:0], scopes: b.scopes[:0], values: b.values[:0]}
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
		rows, first := resized(&p.rows, count), b.source.ID(0)
		for i, id := range b.ids {
			rows[i] = int32(id - first)
		}
		return narrow(b.source.Batch.Select(rows), &p.view.Domains, b.source.Scopes.Of(int(rows[0])))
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
