package kernelproto

import (
	"encoding/binary"
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func v1Frame(body string, table ...uint64) string {
	var frame []byte
	for _, n := range table {
		frame = binary.LittleEndian.AppendUint64(frame, n)
	}
	return string(frame) + body
}

func TestFramesHaveJupytersLayout(t *testing.T) {
	const fields = `{"channel":"iopub","msg_id":"1","msg_type":"t","header":{"msg_type":"t"},` +
		`"parent_header":{},"metadata":{},"content":{"a":1}`
	for _, c := range []struct {
		framing  Framing
		buffers  [][]byte
		want     string
		isBinary bool
	}{
		{FramingLegacy, nil, fields + `,"buffers":[]}`, false},
		{FramingLegacy, [][]byte{[]byte("xy")}, "\x00\x00\x00\x02\x00\x00\x00\x0c\x00\x00\x00\x88" + fields + "}xy", true},
		{FramingV1, [][]byte{[]byte("xy")}, v1Frame(`iopub{"msg_type":"t"}{}{}{"a":1}xy`, 7, 64, 69, 85, 87, 89, 96, 98), true},
	} {
		m := &Message{Type: "t", ID: "1", Header: []byte(`{"msg_type":"t"}`), Content: []byte(`{"a":1}`), Buffers: c.buffers}
		if got, isBinary := c.framing.Append(nil, IOPub, m); string(got) != c.want || isBinary != c.isBinary {
			t.Errorf("got  %q, %v\nwant %q", got, isBinary, c.want)
		}
	}
}

func TestALegacyFrameMayLeaveOutAllButItsHeader(t *testing.T) {
	channel, m, err := FramingLegacy.Parse([]byte(`{"header":{"msg_type":"t"},"metadata":null,"content":{"code":"\ud83d"}}`))
	if err != nil || channel != Shell || string(m.Parent) != "{}" || string(m.Metadata) != "{}" {
		t.Fatalf("got %s, %+v, %v", channel, m, err)
	}
}

func TestBadFramesSayWhatIsWrong(t *testing.T) {
	for _, c := range []struct {
		framing        Framing
		frame, problem string
	}{
		{FramingLegacy, "", "not a JSON message"},
		{FramingLegacy, "[]", "not a JSON message"},
		{FramingLegacy, strings.Repeat(`{"content":`, 20000), "not a JSON message"},
		{FramingLegacy, "{}", "no msg_type"},
		{FramingLegacy, `{"channel":"radio"}`, `unknown channel "radio"`},
		{FramingLegacy, "\x00\x00", "only 2 bytes"},
		{FramingLegacy, "\x00\x00\x00\x00", "declares 0 parts"},
		{FramingLegacy, "\x00\x00\x00\x01\xff\xff\xff\xff{}", "offset 1"},
		{FramingV1, v1Frame("", 1<<61), "must have 1 to"},
		{FramingV1, v1Frame("", 6), "has only 8 bytes"},
		{FramingV1, v1Frame("", 1, 16), "do not run"},
		{FramingV1, v1Frame("shell!", 2, 24, 29), "do not run"},
		{FramingV1, v1Frame("shell", 2, 29, 24), "offset 1"},
		{FramingV1, v1Frame("shell", 2, 24, 29), "0 of its 4 parts"},
	} {
		if _, _, err := c.framing.Parse([]byte(c.frame)); err == nil || !strings.Contains(err.Error(), c.problem) {
			t.Errorf("%.40q: wanted %q, got %.200v", c.frame, c.problem, err)
		}
	}
}

func TestEveryMessageSurvivesBothFramings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		framing := rapid.SampledFrom([]Framing{FramingLegacy, FramingV1}).Draw(t, "framing")
		channel := rapid.SampledFrom([]Channel{Shell, Control, Stdin, IOPub}).Draw(t, "channel")
		sent := anyMessage(t)
		frame, isBinary := framing.Append([]byte("kept"), channel, sent)
		frame = frame[len("kept"):]
		gotChannel, got, err := framing.Parse(frame)
		if err != nil || gotChannel != channel || !sameMessage(got, sent) || isBinary == json.Valid(frame) {
			t.Fatalf("got %s, %+v, %v from %q", gotChannel, got, err, frame)
		}
	})
}

func fuzzFraming(f *testing.F, framing Framing) {
	m := NewSession().New(CommMsg, nil, []byte(`{"comm_id":"c"}`))
	for _, m.Buffers = range [][][]byte{nil, {[]byte("buffer"), {}}} {
		frame, _ := framing.Append(nil, Shell, m)
		f.Add(frame)
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		channel, m, err := framing.Parse(frame)
		if err != nil {
			return
		}
		frame, _ = framing.Append(nil, channel, m)
		if again, same, err := framing.Parse(frame); err != nil || again != channel || !sameMessage(m, same) {
			t.Fatalf("%+v came back as %+v, %v", m, same, err)
		}
	})
}

func FuzzLegacyFraming(f *testing.F) { fuzzFraming(f, FramingLegacy) }
func FuzzV1Framing(f *testing.F)     { fuzzFraming(f, FramingV1) }
