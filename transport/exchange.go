package transport

import (
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lent-inference/lent/factornode/codec"
)

// Frames that are unacknowledged are probed for after the first pause, and less often while no answer comes.
const firstProbePause, lastProbePause = 8 * time.Millisecond, 128 * time.Millisecond

// Exchange is one party's end of a stream to, and a stream from, each party of a
// group. A stream delivers messages of any size once each and in order, for as
// long as both ends are open. A message for party 2 on the topic "edge.5.9"
// travels on the subject PREFIX.2.edge.5.9.
type Exchange struct {
	conn    *Conn
	self    int32
	inboxes []string
	deliver func(from int, message []byte)
	// wake tells the pump that frames may be due.
	wake chan struct{}

	sendMu  sync.Mutex
	senders []sender

	receiveMu sync.Mutex
	receivers []receiver
}

// Open makes the end of party self, which lasts as long as the service. No two
// groups may ever share a prefix. Calls of deliver do not overlap, and it owns the message.
func Open(s *Service, prefix string, self, parties int, deliver func(from int, message []byte)) *Exchange {
	e := &Exchange{
		conn: s.conn, self: int32(self), deliver: deliver, wake: make(chan struct{}, 1),
		senders: make([]sender, parties), receivers: make([]receiver, parties),
	}
	for party := range parties {
		e.inboxes = append(e.inboxes, prefix+"."+strconv.Itoa(party)+".")
	}
	s.subscribe(e.inboxes[self]+">", e.receive)
	s.Go(func() { e.pump(s.ctx.Done()) })
	return e
}

// Send gives a message away to be sent. It never waits.
func (e *Exchange) Send(to int, topic string, message []byte) {
	subject := e.inboxes[to] + topic
	e.sendMu.Lock()
	e.senders[to].add(subject, message)
	e.sendMu.Unlock()
	e.wakePump()
}

func (e *Exchange) wakePump() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// pump publishes all data and probes, so that they leave in order.
func (e *Exchange) pump(done <-chan struct{}) {
	var frames []frame
	var buffer []byte
	var probeTime <-chan time.Time
	pause := firstProbePause
	for {
		probing := false
		select {
		case <-done:
			return
		case <-e.wake:
			pause = firstProbePause
		case <-probeTime:
			probing, probeTime, pause = true, nil, min(2*pause, lastProbePause)
		}
		var outstanding bool
		frames, outstanding = e.due(frames[:0], probing)
		for i := range frames {
			buffer = e.publish(buffer, &frames[i])
		}
		clear(frames)
		if outstanding && probeTime == nil {
			probeTime = time.After(pause)
		}
	}
}

func (e *Exchange) due(frames []frame, probing bool) (_ []frame, outstanding bool) {
	e.sendMu.Lock()
	defer e.sendMu.Unlock()
	for party := range e.senders {
		s := &e.senders[party]
		if s.resend {
			e.conn.resent.Add(uint64(s.sent))
		}
		frames = s.due(frames)
		if s.sent > 0 && probing {
			frames = append(frames, frame{header: s.probe(), subject: e.inboxes[party] + "probe"})
		}
		outstanding = outstanding || s.sent > 0
	}
	return frames, outstanding
}

func (e *Exchange) publish(buffer []byte, f *frame) []byte {
	f.sender = e.self
	buffer = append(codec.Append(buffer[:0], &f.header), f.payload...)
	e.conn.publish(f.subject, buffer)
	return buffer
}

func (e *Exchange) receive(m *nats.Msg) {
	f, ok := parseFrame(m.Data)
	if !ok || f.sender < 0 || int(f.sender) >= len(e.senders) {
		return
	}
	from := int(f.sender)
	if f.kind == ackFrame {
		e.sendMu.Lock()
		e.senders[from].acknowledge(f.header)
		e.sendMu.Unlock()
		e.wakePump()
		return
	}
	e.receiveMu.Lock()
	defer e.receiveMu.Unlock()
	if ack, due := e.receivers[from].take(f, func(message []byte) { e.deliver(from, message) }); due {
		e.publish(nil, &frame{header: ack, subject: e.inboxes[from] + "ack"})
	}
}
