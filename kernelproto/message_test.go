package kernelproto

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/kern-kernel/kern-kernel/internal/wiretest"
)

// anyMessage draws a message with arbitrary text in its parts.
func anyMessage(t *rapid.T) *Message {
	object := func(label string) []byte {
		data, err := json.Marshal(rapid.MapOfN(rapid.String(), rapid.String(), 0, 3).Draw(t, label))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	m := NewSession().New(Type(rapid.StringN(1, 20, -1).Draw(t, "type")), object("parent"), object("content"))
	m.Metadata = object("metadata")
	m.Buffers = rapid.SliceOfN(rapid.SliceOfN(rapid.Byte(), 0, 300), 0, 4).Draw(t, "buffers")
	return m
}

func sameMessage(a, b *Message) bool {
	aParts, bParts := a.parts(), b.parts()
	return a.Type == b.Type && a.ID == b.ID && a.Session == b.Session &&
		slices.EqualFunc(append(aParts[:], a.Buffers...), append(bParts[:], b.Buffers...), bytes.Equal)
}

func TestHeadersHaveWhatClientsDemand(t *testing.T) {
	session := NewSession()
	m := session.New(Status, nil, nil)
	var header map[string]string
	if err := json.Unmarshal(m.Header, &header); err != nil {
		t.Fatal(err)
	}
	if header["msg_id"] != m.ID || header["msg_type"] != "status" || header["session"] != m.Session ||
		header["version"] != "5.5" || header["username"] == "" ||
		!regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$`).MatchString(header["date"]) {
		t.Errorf("got %s", m.Header)
	}
	if next := session.New(Status, nil, nil); next.ID == m.ID || next.Session != m.Session {
		t.Errorf("got %s after %s", next.Header, m.Header)
	}
	if ExecuteRequest.Reply() != "execute_reply" || CommMsg.Reply() != "" {
		t.Error("wrong reply types")
	}
}

func TestSignedMessagesSurviveAndNoChangeDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scheme := "hmac-" + rapid.SampledFrom([]string{"sha256", "sha512", "sha384", "sha224", "sha1", "md5"}).Draw(t, "scheme")
		s, err := newSigner(scheme, rapid.String().Draw(t, "key"))
		if err != nil {
			t.Fatal(err)
		}
		sent, out := anyMessage(t), newPacket()
		s.encode(&out, [][]byte{[]byte("route")}, sent)
		messages, _ := readThroughGuard(t, append(dealerHandshake(), out.tail...), maxMessageBytes, 7)
		frames := messages[0]

		if s.macs != nil {
			signed := frames[rapid.IntRange(2, 6).Draw(t, "frame")]
			at := rapid.IntRange(0, len(signed)-1).Draw(t, "byte")
			signed[at]++
			if _, _, err := s.decode(frames); err != errSignature {
				t.Fatalf("a changed message gave %v", err)
			}
			signed[at]--
		}
		if route, got, err := s.decode(frames); err != nil || !sameMessage(got, sent) || string(route[0]) != "route" {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestTheMemoryOfSignaturesIsBounded(t *testing.T) {
	s, _ := newSigner("hmac-sha256", "key")
	signature := func(n int) []byte { return fmt.Appendf(nil, "%016x", n) }
	const total = 3 * rememberedSignatures
	for n := range total {
		if !s.remember(signature(n)) {
			t.Fatalf("%d was refused", n)
		}
	}
	if s.remember(signature(total-rememberedSignatures)) || len(s.recent)+len(s.older) > 2*rememberedSignatures {
		t.Fatal("it remembers too little or too much")
	}
}

func FuzzMessage(f *testing.F) {
	f.Add(`{"msg_type":"execute_request","msg_id":"1"}`, "{}", "null", `{"code":"1"}`, uint8(0))
	f.Fuzz(func(t *testing.T, header, parent, metadata, content string, missing uint8) {
		s, _ := newSigner("hmac-sha256", wiretest.Key)
		frames := wiretest.Sign(header, parent, metadata, content)
		_, m, err := s.decode(frames[:len(frames)-int(missing)%len(frames)])
		if err == nil && (m.Type == "" || !json.Valid(m.Header) || !json.Valid(NewSession().New(m.Type, nil, nil).Header)) {
			t.Fatalf("accepted the header %q", header)
		}
	})
}
