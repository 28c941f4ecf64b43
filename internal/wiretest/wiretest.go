// Package wiretest is a Jupyter client for tests. It shares no code with kernelproto, so that a mistake
// there cannot cancel itself out.
package wiretest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/null"
	"github.com/google/uuid"

	"github.com/kern-kernel/kern-kernel/internal/jsonio"
)

// Key is the key that every Socket signs with.
const Key = "test key"

// Patience is how long a test waits for anything.
const Patience = 60 * time.Second

// Fields is a JSON object.
type Fields = map[string]any

// Message is a message, decoded.
type Message struct {
	Route                             [][]byte
	Header, Parent, Metadata, Content Fields
	Buffers                           [][]byte
}

// New returns a client's message.
func New(msgType string, content Fields) *Message {
	header := Fields{"msg_id": uuid.NewString(), "msg_type": msgType, "session": "client", "username": "test", "version": "5.4"}
	return &Message{Header: header, Parent: Fields{}, Metadata: Fields{}, Content: content}
}

// Type returns the msg_type.
func (m *Message) Type() string {
	name, _ := m.Header["msg_type"].(string)
	return name
}

// Answers reports whether m's parent is request.
func (m *Message) Answers(request *Message) bool {
	return m.Parent["msg_id"] == request.Header["msg_id"]
}

// Frames returns m, signed.
func (m *Message) Frames() [][]byte {
	var parts []string
	for _, part := range []Fields{m.Header, m.Parent, m.Metadata, m.Content} {
		data, err := jsonio.Marshal(part)
		if err != nil {
			panic(err)
		}
		parts = append(parts, string(data))
	}
	return slices.Concat(m.Route, Sign(parts...), m.Buffers)
}

// Sign returns the delimiter, a signature and parts, whatever those hold.
func Sign(parts ...string) [][]byte {
	mac := hmac.New(sha256.New, []byte(Key))
	frames := [][]byte{[]byte("<IDS|MSG>"), nil}
	for _, part := range parts {
		mac.Write([]byte(part))
		frames = append(frames, []byte(part))
	}
	frames[1] = hex.AppendEncode(nil, mac.Sum(nil))
	return frames
}

// Socket is one ZeroMQ connection. Its methods fail the test on any error.
type Socket struct {
	net.Conn
	ZMQ *zmq4.Conn
	t   testing.TB
}

// Connect opens a connection that the test closes at its end, and says nothing on it.
func Connect(t testing.TB, address net.Addr) net.Conn {
	t.Helper()
	conn, err := net.Dial(address.Network(), address.String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(Patience))
	return conn
}

// Dial connects and shakes hands.
func Dial(t testing.TB, address net.Addr, kind zmq4.SocketType, identity string) *Socket {
	t.Helper()
	conn := Connect(t, address)
	opened, err := zmq4.Open(conn, null.Security(), kind, zmq4.SocketIdentity(identity), false, nil)
	if err != nil {
		t.Fatal(err)
	}
	return &Socket{Conn: conn, ZMQ: opened, t: t}
}

// Subscribe connects to iopub, and returns once the kernel has welcomed it.
func Subscribe(t testing.TB, address net.Addr) *Socket {
	t.Helper()
	s := Dial(t, address, zmq4.Sub, "")
	s.SendFrames([]byte{1})
	if m := s.Receive(); m.Type() != "iopub_welcome" || m.Content["subscription"] != "" || len(m.Parent) != 0 {
		t.Fatalf("the first message on iopub is %+v", m)
	}
	return s
}

// SendFrames sends frames as they are.
func (s *Socket) SendFrames(frames ...[]byte) {
	s.t.Helper()
	_ = s.SetDeadline(time.Now().Add(Patience))
	if err := s.ZMQ.SendMsg(zmq4.NewMsgFrom(frames...)); err != nil {
		s.t.Fatal(err)
	}
}

// Send signs and sends m, and returns it.
func (s *Socket) Send(m *Message) *Message {
	s.t.Helper()
	s.SendFrames(m.Frames()...)
	return m
}

// ReceiveFrames returns the next message as it is.
func (s *Socket) ReceiveFrames() [][]byte {
	s.t.Helper()
	_ = s.SetDeadline(time.Now().Add(Patience))
	msg, err := s.ZMQ.RecvMsg()
	if err != nil {
		s.t.Fatal(err)
	}
	return msg.Frames
}

// Receive returns the next message, which must be signed and have an object for each part.
func (s *Socket) Receive() *Message {
	s.t.Helper()
	frames := s.ReceiveFrames()
	at := slices.IndexFunc(frames, func(frame []byte) bool { return string(frame) == "<IDS|MSG>" })
	if at < 0 || len(frames) < at+6 {
		s.t.Fatalf("not a Jupyter message: %.200q", frames)
	}
	m := &Message{Route: frames[:at], Buffers: frames[at+6:]}
	var parts []string
	for i, into := range []*Fields{&m.Header, &m.Parent, &m.Metadata, &m.Content} {
		part := frames[at+2+i]
		if err := json.Unmarshal(part, into); err != nil || *into == nil {
			s.t.Fatalf("part %d is not an object: %.200q (%v)", i, part, err)
		}
		parts = append(parts, string(part))
	}
	if string(frames[at+1]) != string(Sign(parts...)[1]) {
		s.t.Fatalf("wrong signature on %s", m.Type())
	}
	return m
}

// Log collects what a logger writes.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Await waits until the log holds text.
func (l *Log) Await(t testing.TB, text string) {
	t.Helper()
	for start := time.Now(); !strings.Contains(l.String(), text); time.Sleep(time.Millisecond) {
		if time.Since(start) > Patience {
			t.Fatalf("the log lacks %q:\n%s", text, l)
		}
	}
}
