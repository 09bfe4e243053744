package cluster

import (
	"testing"

	"github.com/lent-inference/lent/internal/jobtest"
)

func benchmarkJobs(b *testing.B, ring jobtest.Ring) {
	local, err := StartLocal(b.Context(), 3, 3, 1e12)
	jobtest.Must(b, err)
	defer func() { jobtest.Must(b, local.Close()) }()
	client := local.Client
	b.ReportAllocs()
	for b.Loop() {
		job := get(client.Submit(b.Context(), submission(ring, ""))).Job
		get(client.Wait(b.Context(), job, nil))
		outputsOf(get(client.Outcome(b.Context(), job)))
		jobtest.Must(b, client.Remove(b.Context(), job))
	}
}

// BenchmarkBlobs moves each byte up to two nodes, and stores it on two and moves it down again.
func BenchmarkBlobs(b *testing.B) {
	ring := jobtest.Ring{Cells: 64, Width: 500_000}
	b.SetBytes(int64(8 * ring.Cells * ring.Width))
	benchmarkJobs(b, ring)
}

func BenchmarkThousandRounds(b *testing.B) {
	benchmarkJobs(b, jobtest.Ring{Cells: 12, Width: 300, Rounds: 1000})
}
