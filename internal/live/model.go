// Package live is what the node that drives a live job knows of its model. It reads users' changes,
// turns each into what the cells are to do, and plans the model again where they cannot hold it.
// It is pure, so the same changes give the same job wherever they are replayed.
package live

import (
	"encoding/json"
	"fmt"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/evidence"
	"github.com/lent-inference/lent/internal/format/result"
	"github.com/lent-inference/lent/internal/plan"
)

// Source is what a live job is planned from. Its bytes are followed by those of the result.Options that were asked for.
type Source struct {
	Model   *format.Model
	Options factornode.Options
	// edits has those that the cells were given before they were stored.
	edits Edits
}

// Code implements codec.Coder.
func (s *Source) Code(c *codec.Codec) {
	if c.Reading() {
		s.Model, s.Options = &format.Model{}, factornode.DefaultOptions()
	}
	if s.Model == nil {
		return
	}
	s.Model.Code(c)
	s.edits.Code(c)
	// By name, so that a later version can add an option. They have been checked, so they are finite.
	options, _ := json.Marshal(s.Options)
	if codec.Numbers(c, &options); c.Reading() {
		c.Fail(json.Unmarshal(options, &s.Options))
	}
}

// Model is a source with the edits that its plan has taken. It is for one goroutine.
type Model struct {
	source Source
	wanted result.Options
	runner factornode.Runner
	edits  Edits

	// planned is the graph's evidence as the plan absorbed it, and clamped has the values of its clamps.
	planned plan.Evidence
	clamped map[factornode.Var][]float64
	// hosts has, for each variable, 1 + the factor whose table takes a clamp on it, or 0.
	hosts []factornode.FactorID

	names      *evidence.Set
	findFactor func(string) (factornode.FactorID, bool)
	rows       directory
}

// Open reads a job's source, and the edits that a checkpoint has, if any.
func Open(source, edits []byte, runner factornode.Runner) (m *Model, err error) {
	defer factornode.Recover(&err)
	m = &Model{runner: runner}
	err = codec.Unmarshal(source, codec.Func(func(c *codec.Codec) {
		m.source.Code(c)
		m.wanted.Code(c)
	}))
	if m.edits = m.source.edits; err == nil && edits != nil {
		err = codec.Unmarshal(edits, &m.edits)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the job's model: %w", err)
	}
	return m, m.index()
}

func (m *Model) index() (err error) {
	g := m.Graph()
	if m.planned, err = plan.Absorb(g, m.runner); err != nil {
		return err
	}
	m.clamped, m.hosts = clampsOf(g), hostsOf(g)
	m.names, m.findFactor = evidence.NewSet(g), g.FactorFinder()
	m.rows.known = factornode.NewAnswer(g)
	return m.rows.known.Add(m.planned.Known(m.source.Options.Temperature))
}

// Graph returns the graph as it was planned, by which cells number variables and factors. Any goroutine may read it.
func (m *Model) Graph() *factornode.Graph { return m.source.Model.Graph }

// Edits returns all in which the model differs from its source. They do not change.
func (m *Model) Edits() *Edits { return new(m.edits) }

func clampsOf(g *factornode.Graph) map[factornode.Var][]float64 {
	values := map[factornode.Var][]float64{}
	for _, group := range g.Groups() {
		if clamps, ok := group.Batch.(factornode.Clamping); ok {
			for i, v := range group.Scopes.Vars {
				values[v] = clamps.Value(i)
			}
		}
	}
	return values
}

// hostsOf picks, for each variable, its first table of the fewest channels.
func hostsOf(g *factornode.Graph) []factornode.FactorID {
	hosts, channels := make([]factornode.FactorID, len(g.Spaces())), make([]int32, len(g.Spaces()))
	for _, group := range g.Groups() {
		if _, tabular := group.Batch.(factornode.Tabular); !tabular {
			continue
		}
		for i := range group.Batch.Len() {
			scope := group.Scopes.Of(i)
			for _, v := range scope {
				if hosts[v] == 0 || int32(len(scope)) < channels[v] {
					hosts[v], channels[v] = group.ID(i)+1, int32(len(scope))
				}
			}
		}
	}
	return hosts
}
