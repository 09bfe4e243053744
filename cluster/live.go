package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/internal/format/result"
	"github.com/lent-inference/lent/internal/live"
	"github.com/lent-inference/lent/transport"
)

// ErrNotResident reports a job whose cells are on no node, and will not be unless a user acts.
var ErrNotResident = errors.New("the job is not live")

// notResident says why a job takes no call, or returns nil for one that does or soon will.
func notResident(found jobAnswer) error {
	var why error
	switch job, phase := found.Status.Job, found.Status.State; {
	case !found.Record.Stay:
		why = badInput("%s is not a live job: submit the model with --stay", job)
	case phase.Final():
		why = badInput("%s is %s, and no longer live", job, phase)
	case phase == state.Paused:
		why = badInput("%s is paused: resume it first", job)
	default:
		return nil
	}
	return residencyError{why}
}

type residencyError struct{ error }

func (e residencyError) Unwrap() []error { return []error{e.error, ErrNotResident} }

// callKeeper asks the keeper of a job once. If that cannot answer yet, it waits a moment and gives transport.ErrUnavailable.
func callKeeper[Q, A any](ctx context.Context, c *Client, found jobAnswer, at func(*state.Job) transport.Endpoint[Q, A], request Q) (answer A, err error) {
	if err := notResident(found); err != nil {
		return answer, err
	}
	if err = transport.ErrUnavailable; found.Record.Placed() {
		answer, err = at(found.Record).Call(ctx, c.conn, callTimeout, request)
	}
	if errors.Is(err, transport.ErrUnavailable) {
		const pause = 10 * time.Millisecond
		if err := transport.Sleep(ctx, pause); err != nil {
			return answer, err
		}
	}
	return answer, err
}

// consultKeeper asks until the job is at rest.
func consultKeeper[Q, A any](ctx context.Context, c *Client, job string, at func(*state.Job) transport.Endpoint[Q, A], request Q) (answer A, err error) {
	found, err := c.inspect(ctx, job)
	for err == nil {
		if answer, err = callKeeper(ctx, c, found, at, request); !errors.Is(err, transport.ErrUnavailable) {
			break
		}
		found, err = c.inspectPatiently(ctx, jobQuery{Reference: found.Status.Job})
	}
	return answer, err
}

// Beliefs has the cells of a job that stays give those of some variables, once every change that is committed has settled.
func (c *Client) Beliefs(ctx context.Context, job string, variables ...string) (beliefs []result.Belief, err error) {
	// So many fit one message, unless they have hundreds of states.
	const atOnce = 256
	for names := range slices.Chunk(variables, atOnce) {
		more, err := consultKeeper(ctx, c, job, queryAt, names)
		if err != nil {
			return nil, err
		}
		beliefs = append(beliefs, more...)
	}
	return beliefs, nil
}

// Factor returns a factor of a live job by its name.
func (c *Client) Factor(ctx context.Context, job, name string) (live.Factor, error) {
	return consultKeeper(ctx, c, job, factorAt, name)
}

// Change returns when a change to a live job has settled. If it has no answer, the job is as it was.
// Changes to one job take turns. One that is committed is not called off when ctx ends.
func (c *Client) Change(ctx context.Context, job string, change live.Request) (JobStatus, error) {
	request := changeRequest{ID: rand.Uint64(), Request: change}
	found, err := c.inspect(ctx, job)
	for err == nil {
		query := jobQuery{Reference: found.Status.Job, Change: request.ID}
		switch fate, away := found.Fate, notResident(found); {
		case !fate.Committed:
			if _, err := callKeeper(ctx, c, found, changeAt, request); err != nil && !errors.Is(err, transport.ErrUnavailable) {
				return found.Status, err
			}
		case fate.Fault != nil && (away != nil || found.Record.Phase == state.Live || found.Record.Revision > found.Record.Settled):
			return found.Status, fate.Fault
		case fate.Fault == nil && !fate.Unsettled:
			return found.Status, nil
		case away != nil:
			return found.Status, fmt.Errorf("the change was taken, but has not settled: %w", away)
		default:
			query.Seen = found.Status.State
		}
		var next jobAnswer
		if next, err = c.inspectPatiently(ctx, query); err != nil {
			return found.Status, fmt.Errorf("the change to %s may still take effect: %w", found.Status.Job, err)
		}
		found = next
	}
	return found.Status, err
}

// rested returns the record of a job that stays once it has a checkpoint at rest with every change that found has.
func (c *Client) rested(ctx context.Context, found jobAnswer) (_ jobAnswer, err error) {
	for wanted := found.Record.Revision; err == nil; {
		job := found.Record
		// A change that was refused is no longer counted.
		wanted = min(wanted, job.Revision)
		switch {
		case job.Rest == nil || job.Phase.Final() || job.Rest.Revision >= wanted:
			return found, nil
		case job.Phase == state.Paused:
			return found, badInput("%s was paused before its last change had settled: resume it first", found.Status.Job)
		case job.Settled >= wanted && job.Placed():
			if _, err := c.Checkpoint(ctx, found.Status.Job); err != nil {
				return found, err
			}
			found, err = c.inspect(ctx, found.Status.Job)
		default:
			found, err = c.inspectPatiently(ctx, jobQuery{Reference: found.Status.Job, Seen: job.Phase})
		}
	}
	return found, err
}
