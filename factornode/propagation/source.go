package propagation

import (
	"fmt"
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/kernel"
)

const (
	// Weights up to largestWeight keep messages far from overflow, and make whatever underflows in their products negligible.
	largestWeight = 1e50
	// Log weights from leastLog to largestLog become weights without loss.
	leastLog, largestLog = -700, 115
)

// survey is what holds for a whole graph, and spares each cell a test of each factor.
type survey struct {
	// mild has the groups whose weights are moderate all together.
	mild map[*factornode.Group]bool
	// alike tells that all free variables have the same space, and the whole of it.
	alike bool
}

func surveyOf(view *factornode.View) survey {
	known, groups := survey{mild: map[*factornode.Group]bool{}, alike: true}, view.Graph.Groups()
	for i := range groups {
		if kind, ranged := groups[i].Batch.(factornode.Ranged); ranged && moderate(kind.Range(0, kind.Len())) {
			known.mild[&groups[i]] = true
		}
	}
	for v, space := range view.Spaces {
		if space != view.Spaces[0] || view.Narrowed(factornode.Var(v)) && view.Free(factornode.Var(v)) {
			known.alike = false
			break
		}
	}
	return known
}

// source reads the factors of one of the graph's groups, through whichever capabilities its kind has.
type source struct {
	group           *factornode.Group
	tabular         factornode.Tabular
	ranged          factornode.Ranged
	computed        factornode.Computed
	messaging, mild bool
	// row is that of the factor being read.
	row int

	// ahead has the next tables of a Computed kind. which and distinct serve one whose factors share tables.
	ahead    factornode.Table
	which    []int32
	distinct map[int32]factornode.Table

	scratch, restricted, batch []float64
	rows                       []int32
}

func (s *source) open(group *factornode.Group, mild bool) {
	*s = source{group: group, mild: mild, scratch: s.scratch, restricted: s.restricted, batch: s.batch, rows: s.rows}
	if group == nil {
		return
	}
	s.tabular, _ = group.Batch.(factornode.Tabular)
	s.ranged, _ = group.Batch.(factornode.Ranged)
	s.messaging = factornode.AsMessaging(group.Batch) != nil
	if s.computed, _ = group.Batch.(factornode.Computed); s.computed != nil {
		s.which, _ = s.computed.Sharing()
		s.distinct = map[int32]factornode.Table{}
	}
}

func (s *source) scopeOf(id factornode.FactorID) []factornode.Var {
	return s.group.Scopes.Of(int(id - s.group.ID(0)))
}

// appendWeights appends the whole tables of some factors, unless the kind gives one as logs.
func (s *source) appendWeights(dst []float64, ids []factornode.FactorID, entries int) (_ []float64, listed bool) {
	start, first, scratch := len(dst), s.group.ID(0), resized(&s.scratch, entries)
	dst = slices.Grow(dst, len(ids)*entries)[:start+len(ids)*entries]
	for i, id := range ids {
		s.row = int(id - first)
		table := s.tabular.Table(s.row, scratch)
		if table.Logs || len(table.Values) != entries {
			s.row = int(ids[0] - first)
			return dst[:start], false
		}
		for entry, weight := range table.Values {
			dst[start+i*entries+entry] = weight
		}
	}
	return dst, true
}

// ownForm tells whether the factor is left to give its own messages, and in what form.
func (s *source) ownForm(of *shape) (as form, own bool) {
	switch {
	case s.tabular == nil:
		return logForm, len(of.free) > 0
	case !s.messaging || of.narrowed || len(of.free) == 0 || s.computed != nil:
		return logForm, false
	case s.mild:
		return of.fast, true
	}
	var least, most float64
	if s.ranged != nil {
		least, most = s.ranged.Range(s.row, s.row+1)
	} else if table := s.tabular.Table(s.row, resized(&s.scratch, of.entries)); table.Logs {
		return logForm, false
	} else {
		least, most = kernel.Range(table.Values)
	}
	if moderate(least, most) {
		return of.fast, true
	}
	return logForm, most <= largestWeight
}

// table returns the table of the first of the upcoming factors over the states that are
// left, and its form: logs in extremeForm, and weights otherwise. lasting tells that it is in the kind's own memory.
func (s *source) table(upcoming []factornode.FactorID, domains *factornode.Domains, of *shape) (values []float64, as form, lasting bool) {
	row, scope := s.row, s.group.Scopes.Of(s.row)
	if s.tabular == nil {
		return constantOf(s.group.Batch.Select([]int32{int32(row)}), domains, scope), extremeForm, false
	}
	scratch := resized(&s.scratch, of.entries)
	table := s.whole(row, upcoming, scratch)
	if len(table.Values) != of.entries {
		panic(fmt.Sprintf("its table has %d entries, expected %d", len(table.Values), of.entries))
	}
	values, lasting = table.Values, &table.Values[0] != &scratch[0] && (s.computed == nil || s.which != nil)
	if of.narrowed {
		s.restricted = domains.Restrict(s.restricted[:0], values, scope, of.free)
		values, lasting = s.restricted, false
	}
	if s.mild && !table.Logs && len(of.free) > 0 {
		return values, of.fast, lasting
	}
	if table.Logs {
		if len(of.free) == 0 || slices.ContainsFunc(values, extremeLog) {
			return values, extremeForm, lasting
		}
		kernel.Exp(scratch[:len(values)], values)
		values, lasting = scratch[:len(values)], false
	}
	switch least, most := kernel.Range(values); {
	case most > largestWeight || len(of.free) == 0:
		kernel.Log(scratch[:len(values)], values)
		return scratch[:len(values)], extremeForm, false
	case moderate(least, most):
		return values, of.fast, lasting
	default:
		return values, logForm, lasting
	}
}

func extremeLog(log float64) bool { return log > largestLog || log < leastLog && !math.IsInf(log, -1) }

func (s *source) whole(row int, upcoming []factornode.FactorID, scratch []float64) factornode.Table {
	entries := len(scratch)
	switch {
	case s.computed == nil:
		return s.tabular.Table(row, scratch)
	case s.which != nil:
		table, known := s.distinct[s.which[row]]
		if !known {
			table = s.compute(upcoming[:1], make([]float64, entries))
			s.distinct[s.which[row]] = table
		}
		return table
	case len(s.ahead.Values) == 0:
		const mostEntries = 1 << 13
		count := min(len(upcoming), mostEntries/entries+1)
		s.ahead = s.compute(upcoming[:count], resized(&s.batch, count*entries))
	}
	table := factornode.Table{Values: s.ahead.Values[:entries], Logs: s.ahead.Logs}
	s.ahead.Values = s.ahead.Values[entries:]
	return table
}

// compute fills dst with the tables of a Computed kind, as weights unless one is extreme.
func (s *source) compute(ids []factornode.FactorID, dst []float64) factornode.Table {
	for i := range resized(&s.rows, len(ids)) {
		s.rows[i] = int32(ids[i] - s.group.ID(0))
	}
	s.computed.LogTables(s.rows, dst)
	if slices.ContainsFunc(dst, extremeLog) {
		return factornode.Table{Values: dst, Logs: true}
	}
	kernel.Exp(dst, dst)
	return factornode.Table{Values: dst}
}
