package yaml

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/expression"
	tables "github.com/lent-inference/lent/factornode/table"
	"github.com/lent-inference/lent/internal/format"
	filing "github.com/lent-inference/lent/internal/format/tables"
	"github.com/lent-inference/lent/internal/kernel"
	"github.com/lent-inference/lent/internal/memory"
)

func (s *statement) tableKind(p *piece) factornode.Batch {
	entries, log := s.entries(p), s.expectation(s, p.log)
	if s.Class(log)&(slot|held) != 0 {
		return s.computed(p, log)
	}
	if batch := s.filed(p, log, entries); batch != nil {
		return batch
	}
	return s.listed(p, s.computed(p, log), entries)
}

func (s *statement) computed(p *piece, log node) *expression.Tables {
	source := s.source(p, &log)
	return expression.NewTables(source, log)
}

// hasWeight tells whether a float64 holds the weight of a log.
func hasWeight(log float64) bool {
	const largestLog = 600
	return math.Abs(log) <= largestLog || math.IsInf(log, -1)
}

func (s *statement) checkTables(count, entries int) {
	if float64(count)*float64(entries) > maxNumbers {
		s.refuse("its tables would take more than %d numbers", maxNumbers)
	}
}

// filed works out very many distinct tables a few at a time, and puts their weights in a temporary file.
// It returns nil for any others, and if a float64 could not hold a weight.
func (s *statement) filed(p *piece, log node, entries int) factornode.Batch {
	const mostEntries, sampled, weightsInTile = 1 << 8, 1 << 14, 1 << 15
	count := p.places.count
	if count*entries <= filing.MostHeld || entries > mostEntries {
		return nil
	}
	sample := *p
	sample.places = p.places.slice(0, min(count, sampled))
	if which, _ := s.computed(&sample, log).Sharing(); which != nil {
		return nil
	}
	s.checkTables(count, entries)
	filer := filing.NewFiler(count * entries)
	if filer == nil {
		return nil
	}
	sweep := s.sweeper(s.plates, s.atEachState(p, log, entries))
	for weights := range format.Tiles(s.input, count, weightsInTile/entries, func(first, end int) []float64 {
		logs := make([]float64, (end-first)*entries)
		sweep(p.places.slice(first, end), drainInto(logs, entries))
		if slices.ContainsFunc(logs, func(log float64) bool { return !hasWeight(log) }) {
			return nil
		}
		kernel.Exp(logs, logs)
		return logs
	}) {
		if weights == nil {
			return nil
		}
		filer.Append(weights)
	}
	batch, err := filer.Tables(count, entries)
	if err != nil {
		panic(factornode.Errorf(factornode.Failed, "%v", err))
	}
	return batch
}

// atEachState returns a formula at each joint state of a piece's channels, with the last changing fastest.
func (s *statement) atEachState(p *piece, formula node, entries int) (formulas []node) {
	for entry := range entries {
		states := map[node]node{}
		for _, ch := range slices.Backward(p.channels) {
			size := int(ch.symbol.space().Size)
			states[ch.inputs[0]], entry = s.Number(float64(entry%size)), entry/size
		}
		formulas = append(formulas, s.Substitute(states)(formula))
	}
	return formulas
}

// listed returns tables without parameters as plain weights, unless a float64 could not hold one.
func (s *statement) listed(p *piece, computed *expression.Tables, entries int) factornode.Batch {
	which, count := computed.Sharing()
	if which == nil {
		count = computed.Len()
	}
	s.checkTables(count, entries)
	// Distinct tables are numbered as they first appear.
	factors := memory.Make[int32](count)[:0]
	for f := int32(0); len(factors) < count; f++ {
		if which == nil || int(which[f]) == len(factors) {
			factors = append(factors, f)
		}
	}
	dense, fits := tables.Dense{Values: memory.Make[float64](count * entries), Starts: memory.Make[int](count + 1)}, true
	computed.LogTables(factors, dense.Values)
	for i, log := range dense.Values {
		if hasWeight(log) {
			continue
		}
		if fits = false; !(log <= math.MaxFloat64) {
			s.right.Fail("%s has no finite value for some states%s; check the range of each index and argument", s.right, s.locate(p, int(factors[i/entries])))
		}
	}
	if !fits {
		return computed
	}
	kernel.Exp(dense.Values, dense.Values)
	for i := range dense.Starts {
		dense.Starts[i] = i * entries
	}
	const leastRepeated = 64
	switch {
	case which == nil:
		return &dense
	case count == 1 && len(which) >= leastRepeated && len(p.channels) > 0:
		var sizes []int32
		for _, ch := range p.channels {
			sizes = append(sizes, ch.symbol.space().Size)
		}
		return tables.NewRepeated(sizes, len(which), dense.Values)
	}
	return &tables.Shared{Tables: dense, Which: which}
}
