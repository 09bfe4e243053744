package transport

import (
	"bytes"
	"testing"

	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/jobtest"
)

// FuzzFrames feeds both ends of a stream with any frames, each of which follows a byte with its length.
func FuzzFrames(f *testing.F) {
	var seed []byte
	for _, h := range []header{{sequence: 1}, {number: 3}, {kind: probeFrame, sequence: 9, number: 1}, {kind: ackFrame, sequence: 1 << 60, number: 1}} {
		seed = append(codec.Append(append(seed, headerSize+3), &h), "abc"...)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		var s sender
		var r receiver
		s.add("subject", make([]byte, 10))
		left := len(data)
		budget := 1<<20 + 100*len(data)
		for len(data) > 0 {
			size := min(int(data[0]), len(data)-1)
			if frame, ok := parseFrame(data[1 : 1+size]); ok && frame.kind == ackFrame {
				s.acknowledge(frame.header)
				s.due(nil)
			} else if ok {
				budget -= jobtest.Allocated(func() { r.take(frame, func(message []byte) { left -= len(message) }) })
			}
			data = data[1+size:]
		}
		if left < 0 || s.charged < 0 || budget < 0 {
			t.Fatalf("%d more bytes came out than went in, %d are charged, and %d too many were allocated", -left, s.charged, -budget)
		}
	})
}

// FuzzRequests reads a value with the shapes that requests and answers have.
func FuzzRequests(f *testing.F) {
	type request struct {
		Name  string
		Items []struct{ Numbers []float64 }
		Paces map[string]float64
		Attachment
	}
	f.Add(wrap(answer[request]{Value: request{Name: "x", Items: make([]struct{ Numbers []float64 }, 2), Paces: map[string]float64{"a": 1}}}))
	// These claim four billion items, four billion bytes, and nest an unknown field without end.
	f.Add([]byte("\x01\x81\xa5Value\x81\xa5Items\xdd\xff\xff\xff\xff"))
	f.Add([]byte("\x01\x81\xa5Value\x81\xa4Name\xdb\xff\xff\xff\xff"))
	f.Add(append([]byte("\x01\x81\xa1x"), bytes.Repeat([]byte{0x91}, 1<<20)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		if grown := jobtest.Allocated(func() { _, _ = unwrap[answer[request]](data) }); grown > 4<<20+200*len(data) {
			t.Fatalf("%d bytes took %d of memory", len(data), grown)
		}
	})
}
