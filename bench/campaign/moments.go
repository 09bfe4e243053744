//go:build linux

package main

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/transport"
)

// moment is what a cluster may be in the middle of when a fault strikes. Jobs are short, so
// each fault first brings its moment about. It tells whether that is still under way.
type moment struct {
	name  string
	reach func(ctx context.Context, w *workload, delay time.Duration, pick int) (underWay bool)
}

var moments = []moment{
	{"upload", func(ctx context.Context, w *workload, delay time.Duration, pick int) bool {
		return w.interrupt(delay, func() { w.users.submit(ctx, w.users.models[pick%len(w.users.models)]) })
	}},
	{"rounds", func(ctx context.Context, w *workload, _ time.Duration, pick int) bool {
		return w.launch(ctx, w.users.models[pick%learned]) != nil
	}},
	{"checkpoint", func(ctx context.Context, w *workload, delay time.Duration, pick int) bool {
		j := w.launch(ctx, w.users.models[pick%len(w.users.models)])
		// It may fail, but must harm nothing.
		return j != nil && w.interrupt(delay, func() { _, _ = w.users.client.Checkpoint(ctx, j.id) })
	}},
	{"learning", func(ctx context.Context, w *workload, _ time.Duration, _ int) bool {
		return w.launch(ctx, w.users.models[learned]) != nil
	}},
	{"live change", func(ctx context.Context, w *workload, delay time.Duration, _ int) bool {
		return w.interrupt(delay/2, func() { w.live.change(ctx) })
	}},
}

// interrupt starts a call, and tells after a delay whether it has yet to return.
func (w *workload) interrupt(delay time.Duration, call func()) bool {
	var returned atomic.Bool
	w.calls.Go(func() {
		call()
		returned.Store(true)
	})
	time.Sleep(delay)
	return !returned.Load()
}

// launch submits a job and returns it once it is in its rounds, or nil if an earlier fault or a user keeps it from them.
func (w *workload) launch(ctx context.Context, m *model) *job {
	ctx, release := context.WithTimeout(ctx, 5*time.Second)
	defer release()
	for j := w.users.submit(ctx, m); j != nil; {
		now, err := w.users.client.Status(ctx, j.id)
		if err != nil || now.State.Final() || now.State == state.Paused {
			break
		}
		if now.State == state.Running && now.Method != "" {
			return j
		}
		_ = transport.Sleep(ctx, 40*time.Millisecond)
	}
	return nil
}
