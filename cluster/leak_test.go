package cluster

import (
	"flag"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/jobtest"
)

var manyJobs = flag.Int("jobs", 100, "how many jobs TestManyJobsLeaveNothingBehind runs")

func liveHeap() uint64 {
	var stats runtime.MemStats
	// The second collection empties the pools of buffers.
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func (l *Local) subscriptions() (count int) {
	for _, node := range l.nodes {
		count += node.server.Subscriptions()
	}
	return count
}

// `go run ./bench churn` measures the same on processes, with ten times the jobs.
func TestManyJobsLeaveNothingBehind(t *testing.T) {
	const clients = 20
	local, err := StartLocal(t.Context(), 3, 3, 1e9)
	jobtest.Must(t, err)
	defer func() { jobtest.Must(t, local.Close()) }()
	want, _, err := jobtest.Run(short.Graph(), factornode.Sequence(short.Stage()), 1)
	jobtest.Must(t, err)
	work := func(jobs int) {
		var group errgroup.Group
		group.SetLimit(clients)
		for range jobs {
			group.Go(func() error {
				client, ctx := local.Client, t.Context()
				job := get(client.Submit(ctx, submission(short, ""))).Job
				get(client.Wait(ctx, job, nil))
				for i, output := range outputsOf(get(client.Outcome(ctx, job))) {
					if !slices.Equal(output.Sections[0].Values, want.Variable(factornode.Values, factornode.Var(i))) {
						t.Errorf("%s: cell %d is wrong", job, i)
					}
				}
				return client.Remove(ctx, job)
			})
		}
		jobtest.Must(t, group.Wait())
		jobtest.Eventually(t, "the blobs to go", func() bool {
			return len(get(filepath.Glob(filepath.Join(local.folder, "*", blobFolder, "*")))) == 0
		})
	}
	work(clients)
	goroutines, heap := runtime.NumGoroutine(), liveHeap()
	subscriptions := local.subscriptions()
	work(*manyJobs)
	jobtest.Eventually(t, "subscriptions to return", func() bool { return local.subscriptions() <= subscriptions })
	// Raft's connections come and go, and its caches and those of NATS fill up to their bounds.
	jobtest.Eventually(t, "goroutines and memory to return", func() bool {
		return runtime.NumGoroutine() <= goroutines+15 && liveHeap() < heap+3<<20
	})
	t.Logf("goroutines: %d, then %d; heap: %d, then %d", goroutines, runtime.NumGoroutine(), heap, liveHeap())
}
