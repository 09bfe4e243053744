package jobtest

import (
	"context"
	"os"
	"syscall"
	"time"
)

// Throttle lets a process run for only a share of the time, until ctx ends, by stopping and continuing it.
func Throttle(ctx context.Context, process *os.Process, share float64) {
	const period = float64(8 * time.Millisecond)
	for ctx.Err() == nil && process.Signal(syscall.SIGSTOP) == nil {
		time.Sleep(time.Duration((1 - share) * period))
		// A process that has ended meanwhile ends the loop.
		_ = process.Signal(syscall.SIGCONT)
		time.Sleep(time.Duration(share * period))
	}
}
