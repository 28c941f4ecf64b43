package kernelproto

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/go-zeromq/zmq4"
	"pgregory.net/rapid"
)

// recording plays back what a peer sent, at most step bytes at a time.
type recording struct {
	net.Conn
	sent io.Reader
	step int
}

func (r recording) Read(p []byte) (int, error) { return r.sent.Read(p[:min(len(p), r.step)]) }
func (recording) Write(p []byte) (int, error)  { return len(p), nil }

// readThroughGuard returns the messages that zmq4 finds in sent and the error that ends them. It fails
// the test if the guard lets through anything that it should not.
func readThroughGuard(t interface{ Fatalf(string, ...any) }, sent []byte, limit uint64, step int) ([][][]byte, error) {
	var strangers atomic.Int64
	g := newGuard(recording{sent: bytes.NewReader(sent), step: step}, limit, &strangers)
	conn, err := handshake(g, zmq4.Router)
	if err != nil {
		return nil, err
	}
	g.onPing = func([]byte) {}
	var messages [][][]byte
	for {
		msg, err := conn.RecvMsg()
		g.endMessage()
		if strangers.Load() != 0 || uint64(len(msg.Bytes())) > limit || msg.Type == zmq4.CmdMsg {
			t.Fatalf("let through %d bytes of type %d, and still counts %d", len(msg.Bytes()), msg.Type, strangers.Load())
		}
		if err != nil {
			return messages, err
		}
		messages = append(messages, msg.Frames)
	}
}

func TestTheGuardPassesExactlyWhatIsWithinItsLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const limit = 600
		var out packet
		var want [][][]byte
		refused := false
		frame := rapid.Map(rapid.IntRange(0, 300), func(size int) []byte { return bytes.Repeat([]byte{byte(size)}, size) })
		for _, frames := range rapid.SliceOf(rapid.SliceOfN(frame, 1, 4)).Draw(t, "messages") {
			if rapid.Bool().Draw(t, "command") {
				out.addCopy(flagCommand, []byte(rapid.SampledFrom([]string{"\x04PING\x00\x00x", "\x04PING", "", "\xffodd"}).Draw(t, "body")))
			}
			out.addMessage(frames)
			refused = refused || len(slices.Concat(frames...)) > limit
			if !refused {
				want = append(want, frames)
			}
		}
		got, err := readThroughGuard(t, append(dealerHandshake(), out.tail...), limit, rapid.IntRange(1, 5000).Draw(t, "step"))
		same := func(a, b [][]byte) bool { return slices.EqualFunc(a, b, bytes.Equal) }
		if !slices.EqualFunc(got, want, same) || errors.Is(err, errLimit) != refused {
			t.Fatalf("got %d messages and %v; wanted %d", len(got), err, len(want))
		}
	})
}

func FuzzGuard(f *testing.F) {
	ready := dealerHandshake()[greetingBytes:]
	f.Add(slices.Concat(ready, []byte{flagMore, 1, 'a', 0, 0}, command("\x04PING\x00\x00")), uint8(3))
	f.Add(slices.Concat(ready, longFrame(0, 1<<62)), uint8(200))
	f.Fuzz(func(t *testing.T, sent []byte, step uint8) {
		if _, err := readThroughGuard(t, append(greeting("NULL"), sent...), 2*smallMessageBytes, 1+int(step)); err == nil {
			t.Fatal("the stream ended without an error")
		}
	})
}
