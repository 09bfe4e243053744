package actors_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/lent-inference/lent/actors"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/jobtest"
)

func newPool(t testing.TB, threads int) *actors.Pool {
	pool := actors.NewPool(threads)
	t.Cleanup(pool.Close)
	return pool
}

var endless = jobtest.Ring{Cells: 5, Width: 1, Rounds: math.MaxInt64}

func TestActorsGiveTheBitsOfTheReferenceRun(t *testing.T) {
	first, second := jobtest.Ring{Cells: 4, Width: 3, Rounds: 3}, jobtest.Ring{Cells: 200, Width: 3, Rounds: 20}
	want, _, err := jobtest.Run(second.Graph(), factornode.Sequence(second.Stage()), 1)
	if err != nil {
		t.Fatal(err)
	}
	for _, threads := range []int{1, 2, 5} {
		result, err := newPool(t, threads).Run(t.Context(), factornode.Sequence(first.Stage(), second.Stage()), actors.Controls{})
		if err != nil || !result.Status.Converged {
			t.Fatalf("%d threads: %+v, %v", threads, result.Status, err)
		}
		for i, output := range result.Outputs[first.Cells:] {
			if !slices.Equal(output.Sections[0].Values, want.Variable(factornode.Values, factornode.Var(i))) {
				t.Fatalf("%d threads: cell %d differs", threads, i)
			}
		}
	}
}

func TestAProgramWithoutCellsEnds(t *testing.T) {
	if _, err := newPool(t, 2).Run(t.Context(), factornode.Sequence(jobtest.Ring{Rounds: 3}.Stage()), actors.Controls{}); err != nil {
		t.Fatal(err)
	}
}

func TestAPanicFailsTheJob(t *testing.T) {
	ring := jobtest.Ring{Cells: 5, Width: 1, Rounds: 9, PanicAt: 4}
	_, err := newPool(t, 2).Run(t.Context(), factornode.Sequence(ring.Stage()), actors.Controls{})
	if fault, ok := errors.AsType[*factornode.Error](err); !ok || fault.Class != factornode.Failed || !strings.Contains(fault.Message, "the ring broke") {
		t.Fatalf("got %v", err)
	}
}

func TestAJobStopsWithWhatItHas(t *testing.T) {
	stop := make(chan struct{})
	var stopped bool
	result, err := newPool(t, 2).Run(t.Context(), factornode.Sequence(endless.Stage()), actors.Controls{Stop: stop, Progress: func(status factornode.Status) {
		if status.Sweeps > 0 && !stopped {
			stopped = true
			close(stop)
		}
	}})
	if err != nil || result.Status.Converged || result.Status.Sweeps == 0 || len(result.Outputs[4].Sections) == 0 {
		t.Fatalf("got %+v, %v", result, err)
	}
}

func TestAnEndlessJobStarvesNoOtherAndCanBeCancelled(t *testing.T) {
	pool := newPool(t, 1)
	ctx, cancel := context.WithCancel(t.Context())
	running, ended := make(chan struct{}, 1), make(chan error)
	go func() {
		_, err := pool.Run(ctx, factornode.Sequence(endless.Stage()), actors.Controls{Progress: func(factornode.Status) {
			select {
			case running <- struct{}{}:
			default:
			}
		}})
		ended <- err
	}()
	<-running
	if _, err := pool.Run(ctx, factornode.Sequence(jobtest.Ring{Cells: 3, Width: 1, Rounds: 50}.Stage()), actors.Controls{}); err != nil {
		t.Error(err)
	}
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// A bubble fails its test if a goroutine is left behind.
func TestNoGoroutineOutlivesThePool(t *testing.T) {
	if _, err := newPool(t, 1).Run(t.Context(), factornode.Sequence(), actors.Controls{}); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		ring := jobtest.Ring{Cells: 5, Width: 1, Rounds: 9}
		if _, err := newPool(t, 1).Run(t.Context(), factornode.Sequence(ring.Stage()), actors.Controls{}); err != nil {
			t.Fatal(err)
		}
	})
}

func TestParallelCallsEachTileOnceWhenNested(t *testing.T) {
	pool := newPool(t, 3)
	for range 200 {
		var calls [7][9]int
		pool.Parallel(len(calls), func(i int) { pool.Parallel(len(calls[i]), func(j int) { calls[i][j]++ }) })
		for _, row := range calls {
			if slices.Min(row[:]) != 1 || slices.Max(row[:]) != 1 {
				t.Fatalf("calls: %v", calls)
			}
		}
	}
}

func TestParallelUsesEveryThreadAndRaisesAPanicAgain(t *testing.T) {
	defer func() {
		if cause := recover(); cause != "tile" {
			t.Errorf("recovered %v", cause)
		}
	}()
	var inside atomic.Int32
	newPool(t, 3).Parallel(3, func(int) {
		for inside.Add(1); inside.Load() < 3; {
			runtime.Gosched()
		}
		panic("tile")
	})
}

func BenchmarkRound(b *testing.B) {
	for _, cells := range []int{32, 1 << 20} {
		for _, threads := range []int{1, 2} {
			b.Run(fmt.Sprintf("cells=%d/threads=%d", cells, threads), func(b *testing.B) {
				program := factornode.Sequence(jobtest.Ring{Cells: cells, Width: 1, Rounds: int64(b.N)}.Stage())
				pool := newPool(b, threads)
				b.ReportAllocs()
				b.ResetTimer()
				if _, err := pool.Run(b.Context(), program, actors.Controls{}); err != nil {
					b.Fatal(err)
				}
			})
		}
	}
}

func BenchmarkParallel(b *testing.B) {
	pool := newPool(b, 2)
	for b.Loop() {
		pool.Parallel(8, func(int) {})
	}
}
