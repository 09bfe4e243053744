//go:build linux

package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/lent-inference/lent/internal/jobtest"
)

// This slice of the campaign needs no privileges.
func TestClustersOutliveSeededFaults(t *testing.T) {
	node, err := buildNode(t.TempDir())
	jobtest.Must(t, err)
	for _, seed := range []uint64{2, 3} {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			jobtest.Must(t, run(settings{seed: seed, node: node, dir: t.TempDir(), faults: 5}, t.Logf))
		})
	}
}

func TestTheCheckerTellsLostAndUndoneCalls(t *testing.T) {
	type event struct {
		call
		outcome phase
	}
	for _, c := range []struct {
		events []event
		sound  bool
	}{
		{[]event{{pause, accepted}, {status, active}, {status, paused}, {resume, accepted}, {status, done}, {remove, accepted}, {status, absent}}, true},
		{[]event{{cancel, unknown}, {status, active}, {status, cancelled}}, true},
		{[]event{{status, absent}}, false},
		{[]event{{cancel, accepted}, {status, done}}, false},
		{[]event{{pause, accepted}, {resume, accepted}, {status, paused}}, false},
		{[]event{{status, done}, {status, active}}, false},
	} {
		var h history
		for i, e := range c.events {
			h.add(e.call, time.Now(), e.outcome)
			if h[i].Call = int64(2 * i); e.outcome != unknown {
				h[i].Return = int64(2*i + 1)
			}
		}
		if (h.check() == nil) != c.sound {
			t.Errorf("%v should be sound: %v", c.events, c.sound)
		}
	}
}
