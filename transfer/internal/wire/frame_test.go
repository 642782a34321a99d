package wire

import (
	"bytes"
	"reflect"
	"testing"

	"volume-mover/test/harness"
	"volume-mover/transfer/internal/codec"
	"volume-mover/transfer/internal/fault"
	"volume-mover/transfer/internal/lanes"
	"volume-mover/transfer/internal/manifest"
	"volume-mover/transfer/internal/tree"
)

var sampleMeta = tree.Meta{Mode: 0o100644, Sec: -5, Xattrs: []tree.Xattr{{Name: "user.\xff", Value: "\x00"}}}

var samples = []*Message{
	{Kind: Begin, Header: manifest.Header{Token: 9}, Data: []byte{}},
	{Kind: Ops, Ops: []Op{{Verb: Create, ID: 2, At: manifest.Spot{Parent: 1, Name: "latin1-\xe9"}, Meta: sampleMeta}}, Data: harness.Noise(1, 300)},
	{Kind: Ops, Ops: []Op{{Verb: Write, ID: 2, Size: 5000, Holes: 2}}, Data: make([]byte, 4096)},
	{Kind: Entries, Entries: []Entry{{ID: 2, Node: &manifest.Node{Meta: sampleMeta}}, {Block: &manifest.Block{Sums: []byte("12345678")}}}, Data: []byte{}},
	{Kind: Items, Items: []Item{{Path: "\x00a", Content: tree.Hash{1}}}, Data: []byte{}},
}

func TestMessagesSurviveTheWire(t *testing.T) {
	for _, m := range samples {
		if got := harness.Must(decode(encode(m)))(t); !reflect.DeepEqual(got, m) {
			t.Errorf("%+v became %+v", m, got)
		}
	}
}

func TestOnlyWhatShrinksIsCompressed(t *testing.T) {
	noise, text := harness.Noise(1, 1<<20), bytes.Repeat([]byte("text "), 1<<18)
	if frame := encode(&Message{Kind: Ops, Data: noise}); frame[0] != plain {
		t.Error("noise was compressed")
	}
	if frame := encode(&Message{Kind: Ops, Data: text}); len(frame) > len(text)/10 {
		t.Errorf("text took %d bytes", len(frame))
	}
}

func TestFramesPastTheLimitsAreRefused(t *testing.T) {
	bomb := append(codec.Encode(&Message{Kind: Ops}), make([]byte, lanes.MaxMessage)...)
	for name, frame := range map[string][]byte{
		"too large once decompressed": compressor().EncodeAll(bomb, []byte{compressed}),
		"too many elements":           encode(&Message{Kind: Ops, Ops: make([]Op, codec.MaxElements+1)}),
		"nested too deep":             append([]byte{plain, 0xa1, 0x18, 99}, append(bytes.Repeat([]byte{0x81}, 100), 0)...),
	} {
		if _, err := decode(frame); err == nil || fault.Of(err).Reason != fault.Incompatible {
			t.Errorf("a frame that is %s gave %v", name, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, m := range samples {
		f.Add(encode(m))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		m, err := decode(frame)
		if err != nil {
			return
		}
		if len(m.Data) > lanes.MaxMessage {
			t.Fatalf("%d bytes were decoded", len(m.Data))
		}
		if once := encode(m); !bytes.Equal(once, encode(harness.Must(decode(once))(t))) {
			t.Fatal("the message does not survive being sent on")
		}
	})
}
