//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/transport"
)

// users is the clients of a run, and all that they have seen.
type users struct {
	client  *lent.Client
	models  []*model
	uploads atomic.Int64

	mu sync.Mutex
	// jobs has those whose submit was acknowledged.
	jobs           []*job
	unacknowledged []string
	compared       int
	violations     []error
}

type job struct {
	id      string
	model   *model
	history history
}

func (u *users) violate(j *job, err error) {
	if err != nil {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.violations = append(u.violations, fmt.Errorf("%s (%s): %w", j.id, j.model.path, err))
	}
}

// work is one user, until ctx ends. It submits jobs, and makes calls on the latest of anyone's.
func (u *users) work(ctx context.Context, random *rand.Rand) {
	const submitEvery = 12
	calls := append(slices.Repeat([]call{status, status, status, pause, resume, resume}, 4), cancel, remove, remove)
	for transport.Sleep(ctx, time.Duration(random.Int64N(int64(time.Second)))) == nil {
		m, c, back := u.models[random.IntN(len(u.models))], calls[random.IntN(len(calls))], random.IntN(4)
		if random.IntN(submitEvery) == 0 {
			u.submit(ctx, m)
			continue
		}
		u.mu.Lock()
		recent := u.jobs[:max(len(u.jobs)-back, 0)]
		u.mu.Unlock()
		if len(recent) > 0 {
			if j := recent[len(recent)-1]; u.call(ctx, j, c) == done {
				// A download may fail while nodes are down, but must never be wrong.
				_ = u.compare(ctx, j)
			}
		}
	}
}

// submit returns nil unless the job was acknowledged.
func (u *users) submit(ctx context.Context, m *model) *job {
	j := &job{model: m}
	plan, err := m.plan()
	if u.violate(j, err); err != nil {
		return nil
	}
	// A name lets the audit remove an upload that was cut off.
	name := fmt.Sprint("upload-", u.uploads.Add(1))
	submitted, err := u.client.Submit(ctx, plan, lent.SubmitOptions{Name: name})
	u.mu.Lock()
	defer u.mu.Unlock()
	if err != nil {
		u.unacknowledged = append(u.unacknowledged, name)
		return nil
	}
	j.id, u.jobs = submitted.Job, append(u.jobs, j)
	return j
}

// call makes a call, records it, and returns its outcome.
func (u *users) call(ctx context.Context, j *job, c call) (outcome phase) {
	began := time.Now()
	var seen lent.JobStatus
	var err error
	if c == remove {
		err = u.client.Remove(ctx, j.id)
	} else {
		seen, err = map[call]func(context.Context, string) (lent.JobStatus, error){
			status: u.client.Status, pause: u.client.Pause, resume: u.client.Resume, cancel: u.client.Cancel,
		}[c](ctx, j.id)
	}
	fault, answered := errors.AsType[*factornode.Error](err)
	switch {
	// A pause follows its job, which may be removed after the pause took effect.
	case err != nil && (!answered || c == pause && seen.Job != ""):
		outcome = unknown
	case answered && strings.HasPrefix(fault.Message, "there is no job"):
		outcome = absent
	case answered:
		outcome = refused
	case c != status:
		outcome = accepted
	case seen.State.Final() || seen.State == state.Paused:
		outcome = phase(seen.State)
	default:
		outcome = active
	}
	if seen.State == state.Failed {
		u.violate(j, fmt.Errorf("it failed: %s", seen.Error))
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	j.history.add(c, began, outcome)
	return outcome
}

// compare returns an error if the result cannot be had, and records a violation if it is wrong.
func (u *users) compare(ctx context.Context, j *job) error {
	solved, err := u.client.Result(ctx, j.id)
	if err != nil {
		return err
	}
	u.violate(j, j.model.check(ctx, solved.Result))
	u.mu.Lock()
	defer u.mu.Unlock()
	u.compared++
	return nil
}

// settle takes a job a step towards its end, and returns an error until that is reached and its result compared.
func (u *users) settle(ctx context.Context, j *job) (progress float64, err error) {
	switch u.call(ctx, j, status) {
	case done:
		return 0, u.compare(ctx, j)
	case paused:
		u.call(ctx, j, resume)
	case active, unknown:
	default:
		return 0, nil
	}
	now, err := u.client.Status(ctx, j.id)
	return progressOf(now), errors.Join(err, fmt.Errorf("it has not ended: %+v", now))
}

// progressOf leaves out the epoch: a job that starts again and again gets nowhere.
func progressOf(job lent.JobStatus) float64 {
	return float64(job.Sweeps+job.CheckpointRound) + job.Progress
}

func (u *users) count(t *tally) {
	t.Jobs, t.Results = len(u.jobs), u.compared
	for _, j := range u.jobs {
		t.Calls += len(j.history)
	}
}
