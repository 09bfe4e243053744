//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// call is a job-control call on one job.
type call string

const (
	status call = "status"
	pause  call = "pause"
	resume call = "resume"
	cancel call = "cancel"
	remove call = "remove"
)

// phase is a job's state as its users can tell it: queued, running and recovering are all active.
type phase string

const (
	active    phase = "active"
	pausing   phase = "pausing"
	paused    phase = "paused"
	done      phase = "done"
	cancelled phase = "cancelled"
	absent    phase = "absent"
)

// A call's outcome is one of these, or for status the phase that it saw.
const (
	accepted phase = "accepted"
	refused  phase = "refused"
	// unknown may take effect at any later time, or never.
	unknown phase = "unknown"
)

// drift lists what a phase may become with no call at all.
var drift = map[phase][]phase{active: {done}, pausing: {paused, done}}

// step is the specification: the phase after a call, and the call's outcome.
func step(before phase, c call) (after, outcome phase) {
	ended := before == done || before == cancelled
	switch {
	case c == status && before == pausing:
		return before, active
	case c == status, before == absent:
		return before, before
	case c == remove && ended:
		return absent, accepted
	case c == cancel && before != done:
		return cancelled, accepted
	case c == remove, ended:
		return before, refused
	case c == resume:
		return active, accepted
	case before == paused:
		return paused, accepted
	default:
		return pausing, accepted
	}
}

var specification = (&porcupine.NondeterministicModel{
	Init: func() []any { return []any{active} },
	Step: func(state, input, output any) (next []any) {
		for _, before := range append([]phase{state.(phase)}, drift[state.(phase)]...) {
			after, outcome := step(before, input.(call))
			// To remove a job that another client has just removed is no error.
			if output == outcome || output == unknown || input == remove && outcome == absent && output == accepted {
				next = append(next, after)
			}
			if output == unknown {
				next = append(next, before)
			}
		}
		return next
	},
}).ToModel()

// history is the calls on one job, from the acknowledgement of its submit.
type history []porcupine.Operation

var origin = time.Now()

func (h *history) add(c call, began time.Time, outcome phase) {
	returned := int64(time.Since(origin))
	if outcome == unknown {
		if returned = math.MaxInt64; c == status {
			return
		}
	}
	*h = append(*h, porcupine.Operation{Input: c, Output: outcome, Call: int64(began.Sub(origin)), Return: returned})
}

func (h history) check() error {
	if porcupine.CheckOperations(specification, slices.Clone(h)) {
		return nil
	}
	var text strings.Builder
	for _, op := range h {
		fmt.Fprintf(&text, "\n  %v to %v: %v gave %v", time.Duration(op.Call), time.Duration(op.Return), op.Input, op.Output)
	}
	return fmt.Errorf("the history is not linearizable:%s", &text)
}
