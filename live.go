package lent

import (
	"context"
	"errors"

	"github.com/lent-inference/lent/cluster"
	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/internal/format/evidence"
	"github.com/lent-inference/lent/internal/format/result"
	"github.com/lent-inference/lent/internal/live"
)

// Belief is what a job says of one variable: its Probabilities by the names of its States, its Mean
// and Covariance, its State in the best assignment, or the Estimate of a parameter.
type Belief = result.Belief

// Sample is what a tap hears: a Belief, which is a factor's Message or else its variable's posterior, and the Sweep.
type Sample = cluster.Sample

// Factor describes one factor of a live job, as Client.Factor returns it: its Kind, Channels, Variables and Values.
type Factor = live.Factor

// Observe adds or changes clamps of a live job, each as NAME=VALUE, or lifts one, as NAME=.
// It returns when the job has settled again. If the model then has no answer, the job is as it was.
func (c *Client) Observe(ctx context.Context, job string, observations ...string) (JobStatus, error) {
	return c.Change(ctx, job, live.Request{Observations: observations})
}

// SetFactor replaces the Values of a factor of a live job, and returns as Observe does.
func (c *Client) SetFactor(ctx context.Context, job, name string, values []float64) (JobStatus, error) {
	if name == "" {
		return JobStatus{}, badOption("factor", "a name", `""`)
	}
	return c.Change(ctx, job, live.Request{Factor: name, Values: values})
}

// Query returns the beliefs of some variables. The cells of a live job answer, as soon as every change
// that was acknowledged has settled. Of a job that is done or paused, it downloads the whole result.
func (c *Client) Query(ctx context.Context, job string, variables ...string) ([]Belief, error) {
	beliefs, err := c.Beliefs(ctx, job, variables...)
	if !errors.Is(err, cluster.ErrNotResident) {
		return beliefs, err
	}
	solved, err := c.Result(ctx, job)
	if err != nil {
		return nil, err
	}
	names := evidence.NewSet(solved.Answer.Graph)
	for _, name := range variables {
		v, err := live.FindVariable(solved.Answer.Graph, names, name)
		if err != nil {
			return nil, err
		}
		beliefs = append(beliefs, result.BeliefOf(solved.Answer.Graph, v, solved.Answer.Variable))
		beliefs[len(beliefs)-1].Revision = solved.Revision
	}
	return beliefs, nil
}

// Tap calls listen with samples of the edge on a channel of a factor, until the job ends or listen fails. Where a method
// keeps no message, a sample is the variable's belief, once the job has settled. A slow listener holds nothing up.
func (c *Client) Tap(ctx context.Context, job, factor, channel string, listen func(Sample) error) error {
	heard := false
	status, err := c.Client.Tap(ctx, job, factor, channel, func(sample Sample) error {
		heard = true
		return listen(sample)
	})
	if err != nil || heard && status.State != state.Failed {
		return err
	}
	solved, err := c.Result(ctx, status.Job)
	if err != nil {
		return err
	}
	g := solved.Answer.Graph
	f, index, err := live.FindEdge(g, g.FactorFinder(), factor, channel)
	if err != nil {
		return err
	}
	return listen(Sample{Belief: result.BeliefOf(g, g.Scope(f)[index], solved.Answer.Variable), Sweep: status.Sweeps})
}
