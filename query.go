package lent

import (
	"context"
	"sync"

	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format/evidence"
)

// Belief is what a result says of one variable. Fields that do not apply are empty.
type Belief struct {
	Variable string `json:"variable"`
	// Revision counts the changes to the job that it reflects, at least.
	Revision      int64              `json:"revision"`
	Probabilities map[string]float64 `json:"probabilities,omitempty"`
	State         string             `json:"state,omitempty"`
	Mean          []float64          `json:"mean,omitempty"`
	Covariance    []float64          `json:"covariance,omitempty"`
	Estimate      []float64          `json:"estimate,omitempty"`
}

// queried is the last result that a client was queried on.
type queried struct {
	mu       sync.Mutex
	job      string
	revision int64
	result   *Result
}

// withResult calls use with a job's newest result, which it downloads only if that is not the one that it has.
func (c *Client) withResult(ctx context.Context, job string, use func(result *Result, revision int64) error) error {
	status, err := c.Status(ctx, job)
	if err != nil {
		return err
	}
	q := &c.queried
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.job != status.Job || q.revision < status.Revision || status.State == state.Cancelled {
		solved, err := c.Result(ctx, status.Job)
		if err != nil {
			return err
		}
		q.job, q.revision, q.result = status.Job, status.Revision, solved.Result
	}
	return use(q.result, q.revision)
}

func (r *Result) belief(name string, revision int64) (Belief, error) {
	if _, found := r.find(name); !found {
		fault := evidence.UnknownVariable(r.Answer.Graph, name)
		fault.File = "the job"
		return Belief{}, fault
	}
	return Belief{
		Variable: name, Revision: revision, Probabilities: r.Probabilities(name), State: r.State(name),
		Mean: r.Mean(name), Covariance: r.Covariance(name), Estimate: r.Parameter(name),
	}, nil
}

// Query returns the beliefs of some variables of a job that is live or done. They reflect every
// change that has returned. The first query after a change downloads the job's whole result.
func (c *Client) Query(ctx context.Context, job string, variables ...string) (beliefs []Belief, err error) {
	err = c.withResult(ctx, job, func(result *Result, revision int64) error {
		for _, name := range variables {
			belief, err := result.belief(name, revision)
			if err != nil {
				return err
			}
			beliefs = append(beliefs, belief)
		}
		return nil
	})
	return beliefs, err
}

// Tap calls listen with the belief on a channel of a factor when the job has settled, and again after
// each change, until the job ends or listen fails. A slow listener skips changes, and holds nothing up.
func (c *Client) Tap(ctx context.Context, job, factor, channel string, listen func(Belief) error) error {
	status, err := c.Wait(ctx, job, nil)
	for heard := int64(-1); err == nil; status, err = c.Next(ctx, status) {
		if heard >= 0 && status.State == state.Cancelled {
			return nil
		}
		if status.Revision > heard {
			belief, err := c.beliefOn(ctx, status.Job, factor, channel)
			if err == nil {
				heard, err = belief.Revision, listen(belief)
			}
			if err != nil {
				return err
			}
		}
		if status.State == state.Done {
			return nil
		}
	}
	return err
}

func (c *Client) beliefOn(ctx context.Context, job, factor, channel string) (belief Belief, err error) {
	err = c.withResult(ctx, job, func(result *Result, revision int64) error {
		g := result.Answer.Graph
		f, err := findFactor(g, factor)
		if err != nil {
			return err
		}
		var channels []string
		for i, v := range g.Scope(f) {
			if channels = append(channels, g.ChannelName(f, i)); channels[i] == channel {
				belief, err = result.belief(g.VariableName(v), revision)
				return err
			}
		}
		return factornode.Errorf(factornode.BadInput, "%s has the channels %s, and none called %q",
			factor, factornode.List(channels, func(name string) string { return name }), channel)
	})
	return belief, err
}
