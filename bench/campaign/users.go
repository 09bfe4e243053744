//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/transport"
)

// users is the clients of a run, and all that they have seen.
type users struct {
	models []*model

	mu sync.Mutex
	// jobs has those whose submit was acknowledged.
	jobs       []*job
	compared   int
	violations []error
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
func (u *users) work(ctx context.Context, client *lent.Client, random *rand.Rand) {
	calls := []call{status, status, status, status, pause, pause, resume, resume, resume, resume, cancel, remove}
	for turn := 1; transport.Sleep(ctx, time.Duration(random.Int64N(int64(300*time.Millisecond)))) == nil; turn++ {
		m, c, back := u.models[random.IntN(len(u.models))], calls[random.IntN(len(calls))], random.IntN(5)
		if turn%8 == 0 {
			u.submit(ctx, client, m)
			continue
		}
		u.mu.Lock()
		recent := u.jobs[:max(len(u.jobs)-back, 0)]
		u.mu.Unlock()
		if len(recent) > 0 {
			if j := recent[len(recent)-1]; u.call(ctx, client, j, c) == done {
				// A download may fail while nodes are down, but must never be wrong.
				_ = u.compare(ctx, client, j)
			}
		}
	}
}

func (u *users) submit(ctx context.Context, client *lent.Client, m *model) {
	j := &job{model: m}
	plan, err := m.plan()
	if u.violate(j, err); err != nil {
		return
	}
	if submitted, err := client.Submit(ctx, plan, lent.SubmitOptions{}); err == nil {
		u.mu.Lock()
		defer u.mu.Unlock()
		j.id, u.jobs = submitted.Job, append(u.jobs, j)
	}
}

// call makes a call, records it, and returns its outcome.
func (u *users) call(ctx context.Context, client *lent.Client, j *job, c call) (outcome phase) {
	began := time.Now()
	var seen lent.JobStatus
	var err error
	if c == remove {
		err = client.Remove(ctx, j.id)
	} else {
		seen, err = map[call]func(context.Context, string) (lent.JobStatus, error){
			status: client.Status, pause: client.Pause, resume: client.Resume, cancel: client.Cancel,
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
func (u *users) compare(ctx context.Context, client *lent.Client, j *job) error {
	solved, err := client.Result(ctx, j.id)
	if err != nil {
		return err
	}
	digest, err := j.model.digestOf(ctx, solved.Result)
	if err == nil && digest != j.model.digest {
		u.violate(j, fmt.Errorf("its result is %s, and that of an undisturbed run %s", digest, j.model.digest))
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.compared++
	return err
}

// settle sees a job to its end on a cluster that has been healed, and checks it.
func (u *users) settle(ctx context.Context, client *lent.Client, j *job) error {
	var err error
	var last lent.JobStatus
	for moved := time.Now(); time.Since(moved) < hangAfter; time.Sleep(50 * time.Millisecond) {
		if now, err := client.Status(ctx, j.id); err == nil && (now.Sweeps > last.Sweeps || last.Job == "") {
			last, moved = now, time.Now()
		}
		switch seen := u.call(ctx, client, j, status); seen {
		case done:
			if err = u.compare(ctx, client, j); err == nil {
				return j.history.check()
			}
		case paused:
			u.call(ctx, client, j, resume)
		case active, unknown:
		default:
			return j.history.check()
		}
	}
	return errors.Join(fmt.Errorf("it hangs, or its result is lost: %+v", last), err)
}
