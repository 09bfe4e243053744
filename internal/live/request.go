package live

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format"
)

// Request is a change as a user writes it.
type Request struct {
	// Observations each add or change a clamp, as NAME=VALUE, or lift one, as NAME=.
	Observations []string
	// Factor, unless it is empty, names one that is to have the Values.
	Factor string
	Values []float64
}

// Read returns the edits that a request asks for.
func (m *Model) Read(request Request) (edits Edits, err error) {
	defer factornode.Recover(&err)
	edits.clamps = map[factornode.Var][]float64{}
	for _, observation := range request.Observations {
		if err := m.readObservation(observation, edits.clamps); err != nil {
			return edits, err
		}
	}
	if request.Factor == "" {
		return edits, nil
	}
	f, err := findFactor(m.Graph(), m.findFactor, request.Factor)
	if err != nil {
		return edits, err
	}
	edits.values = map[factornode.FactorID][]float64{f: request.Values}
	if err := m.checkValues(f, edits); err != nil {
		return edits, factornode.Errorf(factornode.BadInput, "%s: %v", request.Factor, err)
	}
	return edits, nil
}

func (m *Model) readObservation(observation string, clamps map[factornode.Var][]float64) error {
	v, text, fault := m.names.Split(observation)
	var value []float64
	if fault == nil && text != "" {
		value, fault = m.names.Value(v, text)
	}
	if fault == nil && factornode.CheckFinite(value) != nil {
		fault = &format.Error{Expected: "finite numbers", Found: format.Quote(text)}
	}
	if fault != nil {
		fault.File = "the observation " + observation
		return fault
	}
	switch earlier, g := clamps[v], m.Graph(); {
	case earlier == nil:
		clamps[v] = value
	case value != nil && !slices.Equal(earlier, value):
		return g.Contradiction(v, earlier, value)
	}
	return nil
}

func (m *Model) checkValues(f factornode.FactorID, edits Edits) error {
	g, values := m.Graph(), edits.values[f]
	held, err := m.valuesOf(f)
	switch group, _ := g.Locate(f); {
	case err != nil:
		return err
	case held == nil:
		return fmt.Errorf("a factor of the kind %q has nothing to set", group.KindName())
	case len(held) != len(values):
		return fmt.Errorf("expected %d numbers, found %d", len(held), len(values))
	}
	if err := factornode.CheckFinite(values); err != nil {
		return err
	}
	alone, err := edits.factor(g, f)
	if err != nil {
		return err
	}
	return alone.Check(0, m.planned.SpacesOf(g.Scope(f)))
}

// findFactor returns the factor of that name, or an error that suggests the nearest.
func findFactor(g *factornode.Graph, find func(string) (factornode.FactorID, bool), name string) (factornode.FactorID, error) {
	f, found := find(name)
	if !found {
		return 0, &format.Error{File: "the job", Expected: "a factor of the model", Found: format.Quote(name),
			Hint: format.Suggest(name, func(yield func(string) bool) {
				for f := factornode.FactorID(0); int(f) < g.Factors() && yield(g.FactorName(f)); {
					f++
				}
			})}
	}
	return f, nil
}

// Factor describes one factor of a live job.
type Factor struct {
	Name      string   `json:"factor"`
	Kind      string   `json:"kind"`
	Channels  []string `json:"channels"`
	Variables []string `json:"variables"`
	// Values has the weights of a table, with the last channel changing fastest, or what
	// the kind lets users set. It is nil for a factor that has nothing to set.
	Values []float64 `json:"values"`
}

// Factor returns the factor of that name as users wrote it. Its cell may have it only with the evidence absorbed.
func (m *Model) Factor(name string) (factor Factor, err error) {
	defer factornode.Recover(&err)
	g := m.Graph()
	f, err := findFactor(g, m.findFactor, name)
	if err != nil {
		return factor, err
	}
	group, _ := g.Locate(f)
	factor = Factor{Name: name, Kind: group.KindName(), Channels: channelNames(g, f)}
	for _, v := range g.Scope(f) {
		factor.Variables = append(factor.Variables, g.VariableName(v))
	}
	if factor.Values, err = m.valuesOf(f); factornode.CheckFinite(factor.Values) != nil {
		err = errors.Join(err, factornode.Errorf(factornode.NoAnswer, "the weights of %s do not fit a float64", name))
	}
	return factor, err
}

// channelNames returns those of a factor.
func channelNames(g *factornode.Graph, f factornode.FactorID) (names []string) {
	for channel := range g.Scope(f) {
		names = append(names, g.ChannelName(f, channel))
	}
	return names
}

// valuesOf returns nil for a factor that reads learned parameters, which are not its own to set.
func (m *Model) valuesOf(f factornode.FactorID) ([]float64, error) {
	alone, err := m.edits.factor(m.Graph(), f)
	switch kind := alone.(type) {
	case factornode.Attentive:
	case factornode.Adjustable:
		return kind.Settings(0), err
	case factornode.Tabular:
		weights := m.tableOf(kind, f)
		for entry := 0; weights.Logs && entry < len(weights.Values); entry++ {
			weights.Values[entry] = math.Exp(weights.Values[entry])
		}
		return weights.Values, err
	}
	return nil, err
}

// tableOf returns a copy of the table of a batch that has the factor alone.
func (m *Model) tableOf(alone factornode.Tabular, f factornode.FactorID) factornode.Table {
	weights := alone.Table(0, make([]float64, m.planned.Entries(m.Graph().Scope(f))))
	weights.Values = slices.Clone(weights.Values)
	return weights
}

// FindEdge returns a factor and one of its channels by their names.
func FindEdge(g *factornode.Graph, find func(string) (factornode.FactorID, bool), factor, channel string) (factornode.FactorID, int, error) {
	f, err := findFactor(g, find, factor)
	if err != nil {
		return 0, 0, err
	}
	channels := channelNames(g, f)
	if i := slices.Index(channels, channel); i >= 0 {
		return f, i, nil
	}
	return 0, 0, factornode.Errorf(factornode.BadInput, "%s has the channels %s, and none called %q",
		factor, factornode.List(channels, func(name string) string { return name }), channel)
}
