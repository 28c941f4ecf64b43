package lean

import (
	"bufio"
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"testing"

	"pgregory.net/rapid"
)

func TestMessagesSurviveBothFramingsAndTamperingShows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		part := rapid.SliceOfN(rapid.Byte(), 1, 600)
		sent := message{nil, part.Draw(t, "header"), part.Draw(t, "parent"), part.Draw(t, "metadata"), part.Draw(t, "content")}
		z := &zeromq{mac: hmac.New(sha256.New, []byte("key"))}
		got, err := readMessage(bufio.NewReader(bytes.NewReader(z.encode(sent))))
		if err != nil || z.verify(got) != nil || !bytes.Equal(got.content, sent.content) {
			t.Fatalf("ZeroMQ gave %q, %v", got, err)
		}
		got.content[0]++
		if z.verify(got) == nil {
			t.Fatal("a changed message passed")
		}
		got, err = unpack(pack(sent))
		if err != nil || !bytes.Equal(z.sign(got), z.sign(sent)) {
			t.Fatalf("the WebSocket gave %q, %v", got, err)
		}
	})
}

func FuzzFramings(f *testing.F) {
	m := message{header: []byte(`{"msg_type": "status"}`)}
	f.Add(pack(m))
	f.Add((&zeromq{mac: sha256.New()}).encode(m))
	f.Fuzz(func(t *testing.T, wire []byte) {
		overZeroMQ, _ := readMessage(bufio.NewReader(bytes.NewReader(wire)))
		overWebSocket, _ := unpack(wire)
		for _, m := range []message{overZeroMQ, overWebSocket} {
			if !bytes.Contains(wire, m.content) || !bytes.Contains(m.header, []byte(m.kind())) {
				t.Fatalf("made up %q", m)
			}
		}
	})
}
