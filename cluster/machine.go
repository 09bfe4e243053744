package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/lent-inference/lent/checkpoint"
	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/transport"
)

var (
	entryFormat    = checkpoint.Format{Name: "raft-entry", Version: 1}
	snapshotFormat = checkpoint.Format{Name: "raft-snapshot", Version: 1}
)

func seal[T any](format checkpoint.Format, value T) []byte {
	return format.Seal("", transport.Encode(nil, value))
}

func unseal[T any](format checkpoint.Format, sealed []byte) (value T, err error) {
	payload, err := format.Open("", sealed)
	if err != nil {
		return value, fmt.Errorf("a stored %s cannot be read: %w", format.Name, err)
	}
	return transport.Decode[T](payload)
}

// view is one version of the replicated state. Its channel is closed when there is a newer one.
type view struct {
	state.State
	outdated chan struct{}
}

// machine is this node's copy of the replicated state, and its raft.FSM.
type machine struct {
	current atomic.Pointer[view]
	// stop ends the node. A machine that cannot read an entry must take no later one, and broken says why.
	stop   context.CancelCauseFunc
	broken error
}

func newMachine(stop context.CancelCauseFunc) *machine {
	m := &machine{stop: stop}
	m.current.Store(&view{outdated: make(chan struct{})})
	return m
}

func (m *machine) view() *view { return m.current.Load() }

func (m *machine) set(s state.State) {
	close(m.current.Swap(&view{State: s, outdated: make(chan struct{})}).outdated)
}

// await returns the first view that satisfies a condition, or the latest one when ctx ends.
func (m *machine) await(ctx context.Context, condition func(*view) bool) (v *view, satisfied bool) {
	for v = m.view(); !condition(v); v = m.view() {
		select {
		case <-v.outdated:
		case <-ctx.Done():
			return v, false
		}
	}
	return v, true
}

// applied is what a command returns to the leader that proposed it.
type applied struct {
	job *state.Job
	err error
}

// Apply implements raft.FSM.
func (m *machine) Apply(entry *raft.Log) any {
	command, err := unseal[state.Command](entryFormat, entry.Data)
	if m.breaks(err) {
		return applied{err: m.broken}
	}
	job, err := m.apply(command)
	return applied{job: job, err: err}
}

// apply takes a panic for a refusal, as every node does alike. The entry would else stop them all, at each start.
func (m *machine) apply(command state.Command) (job *state.Job, err error) {
	defer factornode.Recover(&err)
	next, job, err := m.view().Apply(command)
	m.set(next)
	return job, err
}

func (m *machine) breaks(err error) bool {
	if m.broken == nil && err != nil {
		m.broken = err
		m.stop(err)
	}
	return m.broken != nil
}

// Snapshot implements raft.FSM.
func (m *machine) Snapshot() (raft.FSMSnapshot, error) { return snapshot(m.view().State), m.broken }

// Restore implements raft.FSM.
func (m *machine) Restore(source io.ReadCloser) error {
	sealed, err := io.ReadAll(source)
	if err != nil {
		return err
	}
	restored, err := unseal[state.State](snapshotFormat, sealed)
	if !m.breaks(err) {
		m.set(restored)
	}
	return m.broken
}

type snapshot state.State

// Persist implements raft.FSMSnapshot.
func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if _, err := sink.Write(seal(snapshotFormat, state.State(s))); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

// Release implements raft.FSMSnapshot.
func (snapshot) Release() {}
