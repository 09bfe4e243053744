package cluster

import (
	"context"
	"fmt"

	"github.com/lent-inference/lent/checkpoint"
	"github.com/lent-inference/lent/cluster/state"
)

// Source returns what a job that stays was last planned from.
func (c *Client) Source(ctx context.Context, job string) ([]byte, error) {
	found, err := c.inspect(ctx, job)
	if err != nil {
		return nil, err
	}
	return c.source(ctx, found)
}

func (c *Client) source(ctx context.Context, found jobAnswer) ([]byte, error) {
	switch phase := found.Record.Phase; {
	case !found.Record.Stay:
		return nil, badInput("%s is not a live job: submit the model with --stay", found.Status.Job)
	case phase.Final() && phase != state.Live:
		return nil, badInput("%s is %s, and no longer live", found.Status.Job, phase)
	}
	return c.get(ctx, found, checkpoint.Source, 0)
}

// Revise replaces a live job by the submission that plan makes of its source, and
// returns when that has settled. Changes to one job take turns, so plan is called
// again if another came first. If the revision fails, the job is as it was, and
// the error is the revision's *factornode.Error, without names.
func (c *Client) Revise(ctx context.Context, job string, plan func(source []byte) (Submission, error)) (JobStatus, error) {
	for {
		found, err := c.inspect(ctx, job)
		if err == nil && found.Record.Stay {
			found, err = c.follow(ctx, found, func(now jobAnswer) bool { return now.Status.State == state.Paused })
		}
		if err != nil {
			return found.Status, err
		}
		if found.Status.State == state.Paused {
			return found.Status, badInput("%s is paused, and takes changes once it is live: resume it first", found.Status.Job)
		}
		revision, err := c.revise(ctx, found, plan)
		switch {
		case err != nil:
			return found.Status, err
		case revision.Record.Phase == state.Failed:
			return found.Status, revision.Record.Fault
		case revision.Record.Phase.Solved():
			return revision.Status, nil
		}
	}
}

func (c *Client) revise(ctx context.Context, found jobAnswer, plan func([]byte) (Submission, error)) (jobAnswer, error) {
	source, err := c.source(ctx, found)
	if err != nil {
		// The source of a job that has just been replaced is collected.
		if now, _ := c.inspect(ctx, found.Status.Job); now.Status.Revision > found.Status.Revision {
			return jobAnswer{Record: &state.Job{Phase: state.Cancelled}}, nil
		}
		return found, err
	}
	submission, err := plan(source)
	if err != nil {
		return found, err
	}
	submission.Spec.Model, submission.Spec.Revises = found.Record.Model, found.Record.Number
	revision, err := c.submit(ctx, submission)
	if err != nil {
		return revision, err
	}
	if revision, err = c.follow(ctx, revision, func(jobAnswer) bool { return false }); err != nil {
		return revision, fmt.Errorf("the change to %s may still take effect: %w", found.Status.Job, err)
	}
	return revision, nil
}

// Next returns a job's status when its state changes from that of last, or after a moment.
func (c *Client) Next(ctx context.Context, last JobStatus) (JobStatus, error) {
	answer, err := call(ctx, c, jobAPI, jobQuery{Reference: last.Job, Seen: last.State})
	return answer.Status, err
}
