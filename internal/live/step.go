package live

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/table"
	"github.com/lent-inference/lent/internal/plan"
)

// Apply adds edits to the model, and returns what the cells are to do, or nil if the plan cannot hold them.
// Evidence that is seen to be impossible without solving gives an error with names, and changes nothing.
func (m *Model) Apply(edits Edits) (change *factornode.Change, err error) {
	defer factornode.Recover(&err)
	edits = m.withoutRepeats(edits)
	all, held := m.edits.then(edits), m.holds(edits)
	hard := m.planned.Hard || m.hasZeros(all)
	if hard || !held {
		g, err := all.applyTo(m.Graph())
		if err != nil {
			return nil, err
		}
		now, err := plan.Absorb(g, m.runner)
		if err != nil {
			return nil, err
		}
		held = held && now.Within(&m.planned.Domains)
	}
	if held {
		if change, err = m.changeOf(edits, all); err != nil {
			return nil, err
		}
		change.Loosens = m.loosens(edits) && (m.planned.Hard || m.hasZeros(m.edits) || slices.ContainsFunc(m.Graph().Groups(), hidesZeros))
	}
	m.edits = all
	return change, nil
}

// withoutRepeats leaves out the clamps that are as they were.
func (m *Model) withoutRepeats(edits Edits) Edits {
	clamps := map[factornode.Var][]float64{}
	for v, value := range edits.clamps {
		old, edited := m.edits.clamps[v]
		if !edited {
			old = m.clamped[v]
		}
		if !slices.Equal(old, value) {
			clamps[v] = value
		}
	}
	return Edits{clamps: clamps, values: edits.values}
}

// holds tells whether the structure of the plan has room for the edits. The plan has no variable that it found clamped.
func (m *Model) holds(edits Edits) bool {
	g := m.Graph()
	for v := range edits.clamps {
		if m.clamped[v] != nil || g.Role(v) != factornode.Latent || g.Spaces()[v].IsDiscrete() && m.planned.Free(v) && m.hosts[v] == 0 {
			return false
		}
	}
	return solvedOnce(g)
}

// solvedOnce tells that a plan of g has each factor in one cell, and runs it once.
func solvedOnce(g *factornode.Graph) bool {
	return !g.Learns() && g.Cases() == nil && !slices.ContainsFunc(g.Groups(), factornode.Group.Normalises)
}

func (m *Model) hasZeros(edits Edits) bool {
	for f, values := range edits.values {
		group, _ := m.Graph().Locate(f)
		if _, tabular := group.Batch.(factornode.Tabular); tabular {
			// What the numbers of a kind that adjusts itself make of its table is not known here.
			if _, adjustable := group.Batch.(factornode.Adjustable); adjustable || slices.Contains(values, 0) {
				return true
			}
		}
	}
	return false
}

// hidesZeros tells whether a group gives only messages, which may rule states out.
func hidesZeros(group factornode.Group) bool {
	_, tabular := group.Batch.(factornode.Tabular)
	return !tabular && factornode.AsMessaging(group.Batch) != nil
}

// loosens tells whether the edits may allow a state that was ruled out.
func (m *Model) loosens(edits Edits) bool {
	for v := range edits.clamps {
		if m.edits.clamps[v] != nil {
			return true
		}
	}
	return len(edits.values) > 0
}

// changeOf returns what takes the cells through some edits, which leave the model with all.
func (m *Model) changeOf(edits, all Edits) (*factornode.Change, error) {
	change, factors := &factornode.Change{}, sortedKeys(edits.values)
	for _, v := range sortedKeys(edits.clamps) {
		switch {
		case !m.planned.Free(v):
		case m.planned.Spaces[v].IsDiscrete():
			factors = append(factors, m.hosts[v]-1)
		default:
			change.Pins = append(change.Pins, factornode.Pin{Variable: v, Point: edits.clamps[v]})
		}
	}
	slices.Sort(factors)
	for _, f := range slices.Compact(factors) {
		alone, err := all.factor(m.Graph(), f)
		if err != nil {
			return nil, err
		}
		setting := factornode.Setting{Factor: f, Batch: alone}
		if kind, tabular := alone.(factornode.Tabular); tabular {
			setting = m.tableSetting(f, m.tableOf(kind, f), all)
		}
		change.Settings = append(change.Settings, setting)
	}
	return change, nil
}

// tableSetting puts zeros into a factor's weights for the clamps that it hosts.
func (m *Model) tableSetting(f factornode.FactorID, weights factornode.Table, all Edits) factornode.Setting {
	scope, zero := m.Graph().Scope(f), 0.0
	if weights.Logs {
		zero = math.Inf(-1)
	}
	var sizes []int32
	var free []int
	stride := len(weights.Values)
	for channel, v := range scope {
		size := int(m.planned.Spaces[v].Size)
		if sizes, stride = append(sizes, int32(size)), stride/size; m.planned.Free(v) {
			free = append(free, channel)
		}
		if value := all.clamps[v]; value != nil && m.hosts[v] == f+1 {
			for entry := range weights.Values {
				if entry/stride%size != int(value[0]) {
					weights.Values[entry] = zero
				}
			}
		}
	}
	left := factornode.Table{Values: m.planned.Restrict(nil, weights.Values, scope, free), Logs: weights.Logs}
	return factornode.Setting{Factor: f, Batch: table.NewStack(sizes, 1, weights), Left: left}
}

// Likely returns the cells that are likely to have all of a change, which ascend, or nil if any cell may have a part.
func (m *Model) Likely(change *factornode.Change) (cells []factornode.CellID) {
	if len(change.Pins) > 0 {
		return nil
	}
	for _, setting := range change.Settings {
		for _, v := range m.Graph().Scope(setting.Factor) {
			for _, place := range m.rows.find(v) {
				cells = append(cells, place.Cell)
			}
		}
	}
	slices.Sort(cells)
	return slices.Compact(cells)
}
