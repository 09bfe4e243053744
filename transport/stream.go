package transport

import "slices"

// sender is the sending end of a stream. It does no I/O and has no clock.
//
// A loss is found by a probe, never guessed from a timeout. NATS keeps the order
// within a subscription, so whatever a probe overtakes is lost, and a receiver
// that is merely slow is sent nothing twice.
type sender struct {
	// frames has all that is unacknowledged, from the sequence first. Those before sent have been sent.
	frames []frame
	first  uint64
	sent   int
	// charged is what the sent frames take of the window.
	charged int
	// probes counts the probes. Those up to stale were sent before the last resend.
	probes, stale uint64
	resend        bool
}

// add queues a message, cut into frames.
func (s *sender) add(subject string, message []byte) {
	for more := true; more; more = len(message) > 0 {
		size := min(len(message), framePayload)
		s.frames = append(s.frames, frame{
			header:  header{kind: dataFrame, sequence: s.first + uint64(len(s.frames)), number: uint64(len(message) - size)},
			subject: subject, payload: message[:size],
		})
		message = message[size:]
	}
}

// due appends the frames that are to be sent now.
func (s *sender) due(frames []frame) []frame {
	if s.resend {
		frames = append(frames, s.frames[:s.sent]...)
		s.resend, s.stale = false, s.probes
	}
	for ; s.sent < len(s.frames) && s.charged < window; s.sent++ {
		s.charged += s.frames[s.sent].charge()
		frames = append(frames, s.frames[s.sent])
	}
	return frames
}

func (s *sender) probe() header {
	s.probes++
	return header{kind: probeFrame, sequence: s.first + uint64(s.sent), number: s.probes}
}

func (s *sender) acknowledge(ack header) {
	for ; s.first < ack.sequence && s.sent > 0; s.first, s.sent = s.first+1, s.sent-1 {
		s.charged -= s.frames[0].charge()
		s.frames[0] = frame{}
		s.frames = s.frames[1:]
	}
	s.resend = s.resend || ack.number > s.stale
}

// receiver is the receiving end of a stream.
type receiver struct {
	next uint64
	// early has the frames that came before their turn. The sender's window bounds it.
	early map[uint64]frame
	// pieces has the start of a message of several frames.
	pieces [][]byte
	// owed is the charge of the frames taken since the last acknowledgement.
	owed int
}

// take passes on each message that a frame completes, and returns an acknowledgement if one is due.
func (r *receiver) take(f frame, deliver func(message []byte)) (ack header, due bool) {
	ack.kind = ackFrame
	switch {
	case f.kind == probeFrame:
		if due = true; r.next < f.sequence {
			ack.number = f.number
		}
	case f.sequence > r.next:
		if r.early == nil {
			r.early = map[uint64]frame{}
		}
		r.early[f.sequence] = f
	case f.sequence == r.next:
		for found := true; found; f, found = r.early[r.next] {
			delete(r.early, r.next)
			r.next++
			r.owed += f.charge()
			r.assemble(f, deliver)
		}
		due = r.owed >= window/4
	}
	if due {
		r.owed = 0
	}
	ack.sequence = r.next
	return ack, due
}

func (r *receiver) assemble(f frame, deliver func(message []byte)) {
	switch {
	case f.number > 0:
		r.pieces = append(r.pieces, f.payload)
	case r.pieces == nil:
		deliver(f.payload)
	default:
		message := slices.Concat(append(r.pieces, f.payload)...)
		r.pieces = nil
		deliver(message)
	}
}
