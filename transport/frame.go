package transport

import "github.com/lent-inference/lent/factornode/codec"

const (
	// framePayload keeps a frame well under the 1 MiB that NATS carries.
	framePayload = 256 << 10
	// frameOverhead is what a frame is charged against the window beside its payload.
	frameOverhead = 128
	// window is the most bytes that a sender may have unacknowledged.
	window = 8 << 20
	// headerSize is the length of a coded header.
	headerSize = 1 + 4 + 8 + 8
)

type frameType uint8

const (
	// dataFrame has a piece of a message. Its number is how many bytes of the message are still to follow.
	dataFrame frameType = iota
	// probeFrame asks for an acknowledgement. Its sequence is that of the next new frame, and probes are numbered from 1.
	probeFrame
	// ackFrame has the first sequence that is missing. If a probe showed a loss, it has that probe's number.
	ackFrame
)

// header starts each frame.
type header struct {
	kind             frameType
	sender           int32
	sequence, number uint64
}

func (h *header) Code(c *codec.Codec) {
	codec.Number(c, &h.kind)
	codec.Number(c, &h.sender)
	codec.Number(c, &h.sequence, &h.number)
}

type frame struct {
	header
	subject string
	payload []byte
}

func (f *frame) charge() int { return len(f.payload) + frameOverhead }

func parseFrame(data []byte) (f frame, ok bool) {
	if len(data) < headerSize || codec.Unmarshal(data[:headerSize], &f.header) != nil {
		return f, false
	}
	f.payload = data[headerSize:]
	return f, true
}
