package main

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lent-inference/lent/transport"
)

// usageOf returns what Linux says of a process. One that has ended has no memory.
func usageOf(process *os.Process) (cpu time.Duration, resident float64) {
	// These count the fields that follow the program's name, from 0.
	const user, system, pages, tick = 11, 12, 21, 10 * time.Millisecond
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", process.Pid))
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	number := func(field int) (n int64) {
		if field < len(fields) {
			_, _ = fmt.Sscan(fields[field], &n)
		}
		return n
	}
	return time.Duration(number(user)+number(system)) * tick, float64(number(pages) * int64(os.Getpagesize()))
}

// peaks is the most resident memory of a cluster's nodes so far: of their sum, and of each.
type peaks struct {
	together float64
	each     []float64
}

// residence follows the peaks.
type residence struct {
	sync.Mutex
	seen peaks
}

// watchMemory samples until the cluster's time is over.
func (n *nodes) watchMemory() *residence {
	r := &residence{seen: peaks{each: make([]float64, len(n.processes))}}
	go func() {
		for transport.Sleep(n.ctx, 20*time.Millisecond) == nil {
			r.Lock()
			sum := 0.0
			for i, cmd := range n.processes {
				_, resident := usageOf(cmd.Process)
				sum, r.seen.each[i] = sum+resident, max(r.seen.each[i], resident)
			}
			r.seen.together = max(r.seen.together, sum)
			r.Unlock()
		}
	}()
	return r
}

func (r *residence) peaks() peaks {
	r.Lock()
	defer r.Unlock()
	return peaks{together: r.seen.together, each: slices.Clone(r.seen.each)}
}

// effort is what each node has spent on its processors so far, and what all have sent.
type effort struct {
	cpu  []time.Duration
	sent float64
}

func (n *nodes) effort() (e effort, err error) {
	for i, cmd := range n.processes {
		cpu, _ := usageOf(cmd.Process)
		metrics, err := scrape(n.addresses[i])
		if err != nil {
			return e, err
		}
		e.cpu, e.sent = append(e.cpu, cpu), e.sent+metrics[`lent_message_bytes_total{direction="sent"}`]
	}
	return e, nil
}

// busiestSince returns by what share the busiest node's processor time exceeds the mean.
func (e effort) busiestSince(earlier effort) float64 {
	var total, most time.Duration
	for i, cpu := range e.cpu {
		total, most = total+cpu-earlier.cpu[i], max(most, cpu-earlier.cpu[i])
	}
	return float64(most)*float64(len(e.cpu))/float64(total) - 1
}
