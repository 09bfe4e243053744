package actors

import (
	"cmp"
	"slices"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/lent-inference/lent/factornode"
)

// letter is a message on an edge, for one phase of its receiver.
type letter struct {
	from   factornode.CellID
	phase  int32
	values []float64
}

// gathered tells an actor that all the letters that it awaits have come.
type gathered struct{}

// mailbox is an actor.Mailbox that also gathers letters. It wakes its actor once
// for a turn, not once for each letter, and allocates nothing after the first round.
type mailbox struct {
	invoker    actor.MessageInvoker
	dispatcher actor.Dispatcher
	// task is drain, bound once.
	task func()

	mu        sync.Mutex
	scheduled bool
	// missing counts the letters for phase that the actor still awaits.
	phase, missing int32
	posted         []any
	letters        []letter
	// updates has the letters for free turns, oldest first.
	updates []factornode.Message
}

// RegisterHandlers implements actor.Mailbox.
func (m *mailbox) RegisterHandlers(invoker actor.MessageInvoker, dispatcher actor.Dispatcher) {
	m.invoker, m.dispatcher, m.task = invoker, dispatcher, m.drain
}

// Start implements actor.Mailbox.
func (*mailbox) Start() {}

// UserMessageCount implements actor.Mailbox.
func (m *mailbox) UserMessageCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.posted) + len(m.letters)
}

// PostSystemMessage implements actor.Mailbox. Such a message waits its turn like any other.
func (m *mailbox) PostSystemMessage(message any) { m.PostUserMessage(message) }

// PostUserMessage implements actor.Mailbox.
func (m *mailbox) PostUserMessage(message any) {
	m.mu.Lock()
	m.postAndUnlock(message)
}

func (m *mailbox) postAndUnlock(message any) {
	m.posted = append(m.posted, message)
	idle := !m.scheduled
	m.scheduled = true
	m.mu.Unlock()
	if idle {
		m.dispatcher.Schedule(m.task)
	}
}

func (m *mailbox) drain() {
	for {
		m.mu.Lock()
		if len(m.posted) == 0 {
			m.scheduled = false
			m.mu.Unlock()
			return
		}
		message := m.posted[0]
		m.posted = slices.Delete(m.posted, 0, 1)
		m.mu.Unlock()
		if _, system := message.(actor.SystemMessage); system {
			m.invoker.InvokeSystemMessage(message)
		} else {
			m.invoker.InvokeUserMessage(message)
		}
	}
}

func (m *mailbox) deliver(l letter) {
	m.mu.Lock()
	if l.phase == factornode.Free {
		m.updates = append(m.updates, factornode.Message{From: l.from, Values: l.values})
		m.mu.Unlock()
		return
	}
	m.letters = append(m.letters, l)
	if m.missing > 0 && l.phase == m.phase {
		if m.missing--; m.missing == 0 {
			m.postAndUnlock(gathered{})
			return
		}
	}
	m.mu.Unlock()
}

// await tells whether that many letters for the phase are here. If not, gathered is posted when they are.
func (m *mailbox) await(phase int32, letters int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := range m.letters {
		if m.letters[i].phase == phase {
			letters--
		}
	}
	m.phase, m.missing = phase, int32(max(letters, 0))
	return m.missing == 0
}

// dropUpdates keeps them from piling up before a cell that takes no free turns.
func (m *mailbox) dropUpdates() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.updates = nil
}

// collect moves the letters for a phase to inbox, which is empty: updates as they came, others in the order of their senders.
func (m *mailbox) collect(inbox []factornode.Message, phase int32) []factornode.Message {
	m.mu.Lock()
	if phase == factornode.Free {
		inbox, m.updates = m.updates, inbox
		m.mu.Unlock()
		return inbox
	}
	kept := m.letters[:0]
	for _, l := range m.letters {
		if l.phase == phase {
			inbox = append(inbox, factornode.Message{From: l.from, Values: l.values})
		} else {
			kept = append(kept, l)
		}
	}
	clear(m.letters[len(kept):])
	m.letters = kept
	m.mu.Unlock()
	slices.SortFunc(inbox, func(a, b factornode.Message) int { return cmp.Compare(a.From, b.From) })
	return inbox
}
