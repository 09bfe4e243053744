package lent

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/lent-inference/lent/cluster"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/table"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/evidence"
)

// source is what a live job is planned from.
type source struct {
	model   *format.Model
	options Options
	// wanted follows the rest, as it is known only when the plan is submitted.
	wanted WriteOptions
}

func (s *source) Code(c *codec.Codec) {
	s.model.Code(c)
	codec.Number(c, &s.options.Time)
	// By name, so that a later version can add an option. They have been checked, so they are finite.
	options, _ := json.Marshal(s.options.Options)
	if codec.Numbers(c, &options); c.Reading() {
		c.Fail(json.Unmarshal(options, &s.options.Options))
	}
}

func readSource(data []byte) (*source, error) {
	s := &source{model: &format.Model{}, options: DefaultOptions()}
	if err := codec.Unmarshal(data, codec.Func(func(c *codec.Codec) {
		s.Code(c)
		wantedFiles(&s.wanted).Code(c)
	})); err != nil {
		return nil, fmt.Errorf("reading the job's model: %w", err)
	}
	s.options.Stay = true
	return s, nil
}

// change plans a live job again from its model as edit leaves it, and returns when that has settled.
func (c *Client) change(ctx context.Context, job string, edit func(*Model) error) (JobStatus, error) {
	found, err := c.Status(ctx, job)
	if err != nil {
		return found, err
	}
	var graph *factornode.Graph
	status, err := c.Revise(ctx, found.Job, func(data []byte) (none cluster.Submission, err error) {
		defer factornode.Recover(&err)
		began := time.Now()
		s, err := readSource(data)
		if err != nil {
			return none, err
		}
		model := &Model{model: s.model, loading: time.Since(began)}
		if err := edit(model); err != nil {
			return none, err
		}
		p, err := NewPlan(model, s.options)
		if err != nil {
			return none, err
		}
		graph = p.header.Model.Graph
		return p.submission(SubmitOptions{Write: s.wanted})
	})
	if graph != nil {
		err = named(err, graph)
	}
	return status, err
}

// Observe adds or changes clamps of a live job, each as NAME=VALUE, or lifts one, as NAME=.
// It returns when the job has settled again. After an error the job is as it was.
func (c *Client) Observe(ctx context.Context, job string, observations ...string) (JobStatus, error) {
	return c.change(ctx, job, func(model *Model) error {
		var added []string
		names := evidence.NewSet(model.Graph())
		for _, observation := range observations {
			v, value, fault := names.Split(observation)
			if fault != nil {
				fault.File = "the observation " + observation
				return fault
			}
			if model.Graph().Lift(v); value != "" {
				added = append(added, observation)
			}
		}
		return model.Observe(added...)
	})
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

// Factor returns a factor of a live job by its name.
func (c *Client) Factor(ctx context.Context, job, name string) (factor Factor, err error) {
	defer factornode.Recover(&err)
	data, err := c.Source(ctx, job)
	if err != nil {
		return factor, err
	}
	s, err := readSource(data)
	if err != nil {
		return factor, err
	}
	g := s.model.Graph
	f, err := findFactor(g, name)
	if err != nil {
		return factor, err
	}
	group, _ := g.Locate(f)
	factor = Factor{Name: name, Kind: group.KindName(), Values: settingsOf(g, f)}
	for channel, v := range g.Scope(f) {
		factor.Channels, factor.Variables = append(factor.Channels, g.ChannelName(f, channel)), append(factor.Variables, g.VariableName(v))
	}
	if factornode.CheckFinite(factor.Values) != nil {
		return factor, factornode.Errorf(factornode.NoAnswer, "the weights of %s do not fit a float64", name)
	}
	return factor, nil
}

// SetFactor replaces the Values of a factor of a live job, and returns as Observe does.
func (c *Client) SetFactor(ctx context.Context, job, name string, values []float64) (JobStatus, error) {
	return c.change(ctx, job, func(model *Model) error {
		g := model.Graph()
		f, err := findFactor(g, name)
		if err != nil {
			return err
		}
		if err := adjust(g, f, values); err != nil {
			return factornode.Errorf(factornode.BadInput, "%s: %v", name, err)
		}
		return nil
	})
}

func findFactor(g *factornode.Graph, name string) (factornode.FactorID, error) {
	f, found := g.FactorFinder()(name)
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

// settingsOf returns nil for a factor that reads learned parameters, which are not its own to set.
func settingsOf(g *factornode.Graph, f factornode.FactorID) []float64 {
	group, i := g.Locate(f)
	switch kind := group.Batch.(type) {
	case factornode.Attentive:
	case factornode.Adjustable:
		return kind.Settings(i)
	case factornode.Tabular:
		domains := factornode.Domains{Spaces: g.Spaces()}
		weights := group.Table(i, make([]float64, domains.Entries(g.Scope(f))))
		values := slices.Clone(weights.Values)
		for entry := range values {
			if weights.Logs {
				values[entry] = math.Exp(values[entry])
			}
		}
		return values
	}
	return nil
}

func adjust(g *factornode.Graph, f factornode.FactorID, values []float64) error {
	group, i := g.Locate(f)
	switch held := settingsOf(g, f); {
	case held == nil:
		return fmt.Errorf("a factor of the kind %q has nothing to set", group.KindName())
	case len(held) != len(values):
		return fmt.Errorf("expected %d numbers, found %d", len(held), len(values))
	}
	err := factornode.CheckFinite(values)
	if kind, adjustable := group.Batch.(factornode.Adjustable); adjustable && err == nil {
		err = kind.Adjust(i, values)
	} else if err == nil {
		group.Batch = table.With(group.Batch.(factornode.Tabular), i, values)
	}
	if err != nil {
		return err
	}
	var spaces []factornode.Space
	for _, v := range g.Scope(f) {
		spaces = append(spaces, g.Spaces()[v])
	}
	return group.Batch.Check(i, spaces)
}
