package main

import (
	"math"
	"strconv"
	"testing"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/internal/jobtest"
)

// sameNumbers checks that two results have the same rows in a file, up to a tolerance in their numbers.
func sameNumbers(t *testing.T, name string, got, want solved, tolerance float64) {
	t.Helper()
	gotRows, wantRows := got.rows(t, name), want.rows(t, name)
	if len(gotRows) != len(wantRows) || len(wantRows) == 0 {
		t.Fatalf("%q: %s has %d rows, want %d", got.args, name, len(gotRows), len(wantRows))
	}
	for i, row := range wantRows {
		for j, text := range row {
			x, wantErr := strconv.ParseFloat(text, 64)
			y, gotErr := strconv.ParseFloat(gotRows[i][j], 64)
			if text != gotRows[i][j] && (wantErr != nil || gotErr != nil || !(math.Abs(x-y) <= tolerance)) {
				t.Fatalf("%q: %s has %v, want %v", got.args, name, gotRows[i], row)
			}
		}
	}
}

func TestAsyncGivesTheAnswerOfSync(t *testing.T) {
	field := grid(t, 30)
	for _, c := range []struct {
		file string
		args []string
	}{
		{"probabilities.csv", []string{field, "--method", "loopy", "--grain", "90"}},
		{"probabilities.csv", []string{field, "--method", "loopy", "--grain", "90", "--nodes", "3"}},
		{"moments.csv", []string{"../../examples/models/ratings.yaml", "--method", "loopy", "--grain", "10"}},
	} {
		sync, async := solve(t, c.args...), solve(t, append(c.args, "--schedule", "async")...)
		sameNumbers(t, c.file, async, sync, 1e-5)
		near(t, "the log evidence", async.LogEvidence, *sync.LogEvidence, 1e-6)
	}
}

func TestAnAsyncJobHasCheckpointsAndALedger(t *testing.T) {
	serve(t)
	// News travels down a stiff chain an edge a sweep, so the job outlasts the calls below by far.
	chain := file(t, "chain.yaml", `
plates: {t: 400000}
variables:
  x[t]: categorical(2)
factors:
  start: Energy(x[0])
  step: Energy(20 * (x[t] != x[t+1]))
`)
	ctl(t, "submit", chain, "--method", "loopy", "--schedule", "async", "--sweeps", "1000000000", "--name", "chain").want(t, exitDone)
	status := func() lent.JobStatus { return decoded[lent.JobStatus](t, ctl(t, "status", "chain", "--json")) }
	jobtest.Eventually(t, "a sweep", func() bool { return status().Sweeps > 0 })
	ctl(t, "pause", "chain").want(t, exitDone, "is paused")
	paused := status()
	ctl(t, "resume", "chain").want(t, exitDone)
	jobtest.Eventually(t, "more sweeps", func() bool { return status().Sweeps > paused.CheckpointSweep })
	if paused.CheckpointSweep == 0 {
		t.Error("the pause took no checkpoint")
	}
	jobtest.Eventually(t, "accounts from after the pause", func() bool {
		ledger := decoded[defects](t, ctl(t, "defects", "chain", "--json").want(t, exitDone))
		return !ledger.Final && ledger.Reported == int64(ledger.Cells) && ledger.FirstSweep > paused.CheckpointSweep
	})
	ctl(t, "cancel", "chain").want(t, exitDone)
}
