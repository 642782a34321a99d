package wire

import (
	"errors"
	"sync"

	"github.com/klauspost/compress/zstd"

	"volume-mover/transfer/internal/codec"
	"volume-mover/transfer/internal/fault"
	"volume-mover/transfer/internal/lanes"
)

// A frame starts with one of these bytes.
const (
	plain byte = iota
	compressed
)

// The options are constant and valid, so neither constructor can fail.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithEncoderConcurrency(workers), zstd.WithWindowSize(1<<20))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(lanes.MaxMessage))
		return decoder
	})
)

// encode compresses a message, unless that gains nothing.
func encode(m *Message) []byte {
	fields := codec.Encode(m)
	frame := make([]byte, 0, 1+len(fields)+len(m.Data))
	frame = append(append(append(frame, plain), fields...), m.Data...)
	if len(frame) > lanes.MaxMessage {
		return frame // for the pipe to refuse
	}
	packed := compressor().EncodeAll(frame[1:], append(make([]byte, 0, len(frame)/2), compressed))
	if len(packed) < len(frame) {
		return packed
	}
	return frame
}

func decode(frame []byte) (*Message, error) {
	body, err := unpack(frame)
	if err != nil {
		return nil, Malformed(err)
	}
	m, data, err := codec.Decode[Message](body)
	if err != nil {
		return nil, Malformed(err)
	}
	m.Data = data
	return &m, nil
}

func unpack(frame []byte) ([]byte, error) {
	switch {
	case len(frame) > 0 && frame[0] == plain:
		return frame[1:], nil
	case len(frame) > 0 && frame[0] == compressed:
		return decompressor().DecodeAll(frame[1:], nil)
	}
	return nil, errors.New("unknown compression")
}

// Malformed is the error for anything from a peer that the protocol does not allow.
func Malformed(cause error) error {
	return fault.New(fault.Incompatible, "the peer broke the protocol (%v); run the same release on both ends", cause)
}
