package cluster

import (
	"context"
	"maps"
	"sync"
)

// worker keeps a run going for each share that the state places on this process.
type worker struct {
	node *Node
	mu   sync.Mutex
	runs map[int64]*run
}

func (w *worker) follow(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	w.node.machine.await(ctx, func(v *view) bool {
		w.reconcile(ctx, v, &running)
		return false
	})
}

func (w *worker) reconcile(ctx context.Context, v *view, running *sync.WaitGroup) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.runs == nil {
		w.runs = map[int64]*run{}
	}
	for number, r := range w.runs {
		if job := v.Job(number); job == nil || job.Epoch != r.job.Epoch || !job.Placed() {
			r.cancel()
		}
	}
	for _, job := range v.Jobs {
		// The log is replayed after a restart, with shares that belonged to earlier processes.
		share, earlier := job.ShareOf(w.node.self.ID), w.runs[job.Number]
		if share < 0 || job.Placement[share].Boot != w.node.self.Boot || earlier != nil && earlier.job.Epoch == job.Epoch {
			continue
		}
		r := newRun(ctx, w.node, job, share)
		w.runs[job.Number] = r
		running.Go(func() {
			// Two epochs of a job would need twice the memory.
			if earlier != nil {
				<-earlier.ended
			}
			r.work()
			w.mu.Lock()
			defer w.mu.Unlock()
			maps.DeleteFunc(w.runs, func(_ int64, other *run) bool { return other == r })
		})
	}
}

func (w *worker) shares() (all []liveShare) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range w.runs {
		if site := r.site.Load(); site != nil {
			live := liveShare{Job: r.job.Number, Epoch: r.job.Epoch, Busy: site.Busy()}
			if r.conducting != nil {
				live.Progress = r.conducting.progress()
			}
			all = append(all, live)
		}
	}
	return all
}

func (w *worker) askAccounts(job int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r := w.runs[job]; r != nil && r.conducting != nil {
		signal(r.conducting.accountsAsked)
	}
}
