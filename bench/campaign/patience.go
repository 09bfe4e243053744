//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// hangAfter is how long a sound cluster may make no progress.
const hangAfter = time.Minute

var errHang = errors.New("it hangs")

// patience tells a hang from a busy machine. Only time without progress counts, and of that
// only what the processes did not spend waiting for a processor.
type patience struct {
	idle time.Duration
	best float64
}

// spend takes a span of time, how long some process waited for a processor in it, and a
// measure that rises with progress. It tells whether any patience is left.
func (p *patience) spend(span, starved time.Duration, progress float64) bool {
	if progress > p.best {
		*p = patience{best: progress}
		return true
	}
	// A little always counts, so that even a cluster that spins is given up.
	p.idle += max(span-starved, span/10)
	return p.idle < hangAfter
}

// persist repeats a try until it has no error. At a hang, the nodes write their stacks to their logs and exit.
func (f *fleet) persist(try func() (progress float64, err error)) error {
	var p patience
	for {
		began, before := time.Now(), f.starvation()
		progress, err := try()
		if err == nil {
			return nil
		}
		time.Sleep(250 * time.Millisecond)
		var starved time.Duration
		for pid, after := range f.starvation() {
			starved = max(starved, after-before[pid])
		}
		if !p.spend(time.Since(began), starved, progress) {
			for _, m := range f.machines {
				m.stop(syscall.SIGQUIT)
			}
			return fmt.Errorf("%w: %w", errHang, err)
		}
	}
}

// starvation returns how long the threads of each process have been ready to run without a processor.
func (f *fleet) starvation() map[int]time.Duration {
	waits := map[int]time.Duration{os.Getpid(): 0}
	for _, m := range f.machines {
		if m.running() {
			waits[m.process.Pid] = 0
		}
	}
	for pid := range waits {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
		for _, path := range threads {
			// A thread that has ended counts for nothing.
			var ran, waited time.Duration
			text, _ := os.ReadFile(path)
			_, _ = fmt.Sscan(string(text), &ran, &waited)
			waits[pid] += waited
		}
	}
	return waits
}
