package propagation

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/iteration"
	"github.com/lent-inference/lent/factornode/table"
	"github.com/lent-inference/lent/internal/kernel"
)

// storage is how the factors of a bin are kept.
type storage uint8

const (
	ownKind storage = iota
	pottsTables
	stackedTables
	sharedTable
	logTables
)

// binKey is what the factors of a block have in common.
type binKey struct {
	storage storage
	form    form
	// sizes has the states of the first two free channels, and rest spells out whatever else must agree.
	sizes [2]int32
	rest  string
	// source is the group of a kind that gives its own messages, and weights a table that is shared.
	source  *factornode.Group
	weights *float64
}

// bin collects the factors of one block.
type bin struct {
	key    binKey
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
	// bins has those in use first. The others keep their memory for the next cell.
	bins   []*bin
	byKey  map[binKey]*bin
	recent [4]*bin
	uses   map[*float64]int

	// upcoming has the factor in hand and those after it.
	upcoming []factornode.FactorID
	computed computedTables

	free            []int
	table, restrict []float64
	spelling        []byte
}

var packers = sync.Pool{New: func() any { return &packer{byKey: map[binKey]*bin{}, uses: map[*float64]int{}} }}

// compose returns the region of a share, and the bytes that it will need.
func compose(view *factornode.View, share iteration.Share, composer *factornode.Composer, at belief.Temperature) (*region, float64) {
	r := &region{at: at, copies: share.Copies, border: share.Border}
	r.Composite, _ = composer.Compose(share.Variables, nil)
	p := packers.Get().(*packer)
	p.view, p.composer = view, composer
	for i, f := range share.Factors {
		p.upcoming = share.Factors[i:]
		p.add(f)
	}
	const perCell, perBlock, perVariable, perState = 1500, 400, 16, 32
	bytes := perCell
	for _, b := range p.bins[:len(p.byKey)] {
		scopes := factornode.Wired(len(b.sizes), slices.Clone(b.scopes)...)
		r.Groups = append(r.Groups, factornode.NewGroup(p.batchOf(b), scopes, slices.Clone(b.ids)))
		r.forms = append(r.forms, b.key.form)
		bytes += perBlock + 4*len(b.scopes) + 8*len(b.values) + 16*len(b.rows) + len(b.ids)*(4+8*messageWidth(b.sizes))
		b.key = binKey{}
	}
	for _, v := range share.Variables {
		bytes += perVariable + perState*(view.Size(v)-1)
	}
	clear(p.byKey)
	clear(p.uses)
	p.view, p.composer, p.recent, p.upcoming, p.computed = nil, nil, [4]*bin{}, nil, nil
	packers.Put(p)
	return r, float64(bytes)
}

func (p *packer) add(f factornode.FactorID) {
	group, row := p.view.Graph.Locate(f)
	scope := group.Scopes.Of(row)
	key, narrowed := p.shapeOf(scope)
	_, tabular := group.Batch.(factornode.Tabular)
	_, messaging := group.Batch.(factornode.Messaging)
	pair := len(p.free) == 2 && key.sizes == [2]int32{2, 2}
	var weights factornode.Table
	if !tabular && len(p.free) == 0 {
		tabular, narrowed = true, true
		weights = constantOf(group.Batch.Select([]int32{int32(row)}), &p.view.Domains, scope)
	} else if tabular && (!messaging || narrowed || pair) {
		weights = p.tableOf(group, row, scope, narrowed)
		if pair && moderate(weights) {
			key.form = oddsForm
		}
	}
	if !tabular || messaging && !narrowed && (!pair || key.form == oddsForm) {
		if key.source = group; narrowed {
			key.rest += p.spellStates(scope)
		}
		b := p.join(&key, f, scope)
		b.rows = append(b.rows, int32(row))
		return
	}
	values := p.store(&key, weights)
	if b := p.join(&key, f, scope); key.storage != sharedTable || len(b.ids) == 1 {
		b.values = append(b.values, values...)
	}
}

// shapeOf lists the free channels, and tells whether any channel has lost states.
func (p *packer) shapeOf(scope []factornode.Var) (key binKey, narrowed bool) {
	p.free, p.spelling = p.free[:0], p.spelling[:0]
	for channel, v := range scope {
		size := p.view.Size(v)
		narrowed = narrowed || size == 1 || p.view.Narrowed(v)
		switch {
		case size == 1:
			continue
		case len(p.free) < len(key.sizes):
			key.sizes[len(p.free)] = int32(size)
		default:
			p.spelling = binary.AppendUvarint(p.spelling, uint64(size))
		}
		p.free = append(p.free, channel)
	}
	if len(p.spelling) > 0 {
		key.rest = string(p.spelling)
	}
	return key, narrowed
}

// spellStates writes down the states that are left on each channel.
func (p *packer) spellStates(scope []factornode.Var) string {
	var text []byte
	for _, v := range scope {
		text = binary.AppendUvarint(append(text, 0), uint64(p.view.Spaces[v].Size))
		for i := range p.view.Size(v) {
			text = binary.AppendUvarint(text, uint64(p.view.State(v, i)+1))
		}
	}
	return string(text)
}

const (
	// Weights up to largestWeight keep messages far from overflow, and make whatever underflows in their products negligible.
	largestWeight = 1e50
	// Log weights from leastLog to largestLog become weights without loss.
	leastLog, largestLog = -700, 115
)

// tableOf returns a factor's table over the states that are left. It has logs only if weights will not do.
func (p *packer) tableOf(group *factornode.Group, row int, scope []factornode.Var, narrowed bool) factornode.Table {
	p.table = slices.Grow(p.table[:0], p.view.Entries(scope))[:p.view.Entries(scope)]
	weights := p.computed.table(group, row, p.upcoming, p.table)
	if narrowed {
		p.restrict = p.view.Restrict(p.restrict[:0], weights.Values, scope, p.free)
		weights.Values = p.restrict
	}
	converted := p.table[:len(weights.Values)]
	switch {
	case !weights.Logs && (len(p.free) == 0 || slices.ContainsFunc(weights.Values, func(w float64) bool { return w > largestWeight })):
		kernel.Log(converted, weights.Values)
	case weights.Logs && len(p.free) > 0 && !slices.ContainsFunc(weights.Values, extremeLog):
		kernel.Exp(converted, weights.Values)
	default:
		return weights
	}
	return factornode.Table{Values: converted, Logs: !weights.Logs}
}

func extremeLog(log float64) bool { return log > largestLog || log < leastLog && !math.IsInf(log, -1) }

// store chooses the key's storage, and returns the numbers to keep for the factor.
func (p *packer) store(key *binKey, weights factornode.Table) []float64 {
	values := weights.Values
	if weights.Logs {
		key.storage, key.form = logTables, extremeForm
		return values
	}
	if len(p.free) == 2 && key.sizes[0] == key.sizes[1] {
		if same, differ, ok := table.AsPotts(values, int(key.sizes[0])); ok {
			key.storage = pottsTables
			return append(p.table[:0], same, differ)
		}
	}
	// A kind that returns the same memory again and again shares that table.
	const leastEntries, leastUses = 9, 8
	key.storage = stackedTables
	if first := &values[0]; len(values) >= leastEntries && first != &p.table[0] && (len(p.restrict) == 0 || first != &p.restrict[0]) {
		if p.uses[first]++; p.uses[first] > leastUses {
			key.storage, key.weights = sharedTable, first
		}
	}
	return values
}

// join adds a factor and its free variables to the bin of key.
func (p *packer) join(key *binKey, f factornode.FactorID, scope []factornode.Var) *bin {
	recent := &p.recent[len(p.free)%len(p.recent)]
	if *recent == nil || (*recent).key != *key {
		if *recent = p.byKey[*key]; *recent == nil {
			*recent = p.open(*key, scope)
		}
	}
	b := *recent
	b.ids = append(b.ids, f)
	for _, channel := range p.free {
		b.scopes = append(b.scopes, p.composer.Local(scope[channel]))
	}
	return b
}

func (p *packer) open(key binKey, scope []factornode.Var) *bin {
	if len(p.byKey) == len(p.bins) {
		p.bins = append(p.bins, &bin{})
	}
	b := p.bins[len(p.byKey)]
	*b = bin{key: key, sizes: b.sizes[:0], ids: b.ids[:0], scopes: b.scopes[:0], rows: b.rows[:0], values: b.values[:0]}
	for _, channel := range p.free {
		b.sizes = append(b.sizes, int32(p.view.Size(scope[channel])))
	}
	p.byKey[key] = b
	return b
}

func (p *packer) batchOf(b *bin) factornode.Batch {
	count := len(b.ids)
	switch b.key.storage {
	case ownKind:
		return narrow(b.key.source.Batch.Select(b.rows), &p.view.Domains, b.key.source.Scopes.Of(int(b.rows[0])))
	case pottsTables:
		potts := &table.Potts{States: int(b.sizes[0]), Same: make([]float64, count), Differ: make([]float64, count)}
		for i := range count {
			potts.Same[i], potts.Differ[i] = b.values[2*i], b.values[2*i+1]
		}
		return potts
	default:
		return table.NewStack(b.sizes, count, factornode.Table{Values: b.values, Logs: b.key.storage == logTables})
	}
}
