// Package codec is the CBOR dialect of the wire and of checkpoints.
//
// Strings are bytes, because file names need not be UTF-8. Unknown fields are
// ignored, so that a later release can add some.
package codec

import "github.com/fxamacker/cbor/v2"

// MaxElements bounds every array that is decoded.
const MaxElements = 8192

var (
	encoder = must(cbor.EncOptions{String: cbor.StringToByteString, Time: cbor.TimeRFC3339Nano}.EncMode())
	decoder = must(cbor.DecOptions{
		ByteStringToString:  cbor.ByteStringToStringAllowed,
		FieldNameByteString: cbor.FieldNameByteStringAllowed,
		ByteStringToTime:    cbor.ByteStringToTimeAllowed,
		MaxArrayElements:    MaxElements,
		MaxMapPairs:         64,
		MaxNestedLevels:     12,
		IndefLength:         cbor.IndefLengthForbidden,
	}.DecMode())
)

// must is for errors that only a mistake in this program's types can cause.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Encode encodes a value.
func Encode[T any](value *T) []byte { return must(encoder.Marshal(value)) }

// Decode decodes the value at the start of data, and returns what follows it.
func Decode[T any](data []byte) (value T, rest []byte, err error) {
	rest, err = decoder.UnmarshalFirst(data, &value)
	return value, rest, err
}
