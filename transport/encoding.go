package transport

import (
	"fmt"

	"github.com/hashicorp/go-msgpack/v2/codec"
)

// protocolVersion is the first byte of every request, answer and announcement.
const protocolVersion = 1

var msgpack = func() *codec.MsgpackHandle {
	handle := &codec.MsgpackHandle{WriteExt: true}
	handle.Canonical = true
	return handle
}()

// Encode appends the MessagePack form of a plain value to dst. Fields go by name, so new ones can be added.
func Encode[T any](dst []byte, value T) []byte {
	var encoded []byte
	codec.NewEncoderBytes(&encoded, msgpack).MustEncode(value)
	return append(dst, encoded...)
}

// Decode reads what Encode wrote.
func Decode[T any](data []byte) (value T, err error) {
	err = codec.NewDecoderBytes(data, msgpack).Decode(&value)
	return value, err
}

func wrap[T any](value T) []byte {
	return append(Encode([]byte{protocolVersion}, value), *attachmentOf(&value)...)
}

func unwrap[T any](data []byte) (value T, err error) {
	if len(data) == 0 || data[0] != protocolVersion {
		return value, fmt.Errorf("expected version %d of the protocol, found %v: use one release of lent for nodes and clients",
			protocolVersion, data[:min(len(data), 1)])
	}
	decoder := codec.NewDecoderBytes(data[1:], msgpack)
	if err = decoder.Decode(&value); err == nil {
		*attachmentOf(&value) = data[1+decoder.NumBytesRead():]
	}
	return value, err
}

// Attachment is embedded in a request or an answer. Its bytes follow the encoded value, which spares copying them.
type Attachment struct {
	Data []byte `codec:"-"`
}

func (a *Attachment) attachment() *[]byte { return &a.Data }

// attachmentOf returns the attachment of a value, or a spare one.
func attachmentOf[T any](value *T) *[]byte {
	if attached, ok := any(value).(interface{ attachment() *[]byte }); ok {
		return attached.attachment()
	}
	return new([]byte)
}
