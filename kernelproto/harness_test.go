package kernelproto

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-zeromq/zmq4"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/internal/wiretest"
)

// echoServer is a Server that answers each request with the request's own content and buffers. It
// answers one of type "ask_request" on stdin.
type echoServer struct {
	*Server
	t   *testing.T
	log wiretest.Log
}

func ipcConnection(t *testing.T) Connection {
	dir, err := os.MkdirTemp("", "ipc") // t.TempDir can be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return Connection{
		Transport: "ipc", IP: filepath.Join(dir, "k"), Key: wiretest.Key, SignatureScheme: "hmac-sha256",
		ShellPort: 1, IOPubPort: 2, StdinPort: 3, ControlPort: 4, HeartbeatPort: 5,
	}
}

func tcpConnection(t *testing.T) Connection {
	c := Connection{Transport: "tcp", IP: "127.0.0.1", Key: wiretest.Key, SignatureScheme: "hmac-sha256"}
	for _, port := range []*int{&c.ShellPort, &c.IOPubPort, &c.StdinPort, &c.ControlPort, &c.HeartbeatPort} {
		*port = testenv.FreePort(t)
	}
	return c
}

func serveEcho(t *testing.T, c Connection, adjust ...func(*waits)) *echoServer {
	t.Helper()
	e := &echoServer{t: t}
	var err error
	e.Server, err = Listen(c, NewSession(), slog.New(slog.NewTextHandler(&e.log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	e.waits.handshake, e.waits.stdin, e.waits.stall, e.waits.join = wiretest.Patience, wiretest.Patience, wiretest.Patience, 0
	for _, change := range adjust {
		change(&e.waits)
	}
	t.Cleanup(e.Close)
	e.Serve(func(channel Channel, m *Message, from *Client) {
		reply := e.session.New(m.Type.Reply(), m.Header, m.Content)
		reply.Buffers = m.Buffers
		if m.Type == "ask_request" {
			channel = Stdin
		}
		if err := from.Send(channel, reply); err != nil {
			e.Server.log.Warn("send failed", "error", err)
		}
	})
	return e
}

func (e *echoServer) address(channel Channel) net.Addr { return e.listeners[channel].Addr() }

func (e *echoServer) dial(channel Channel, identity string) *wiretest.Socket {
	e.t.Helper()
	return wiretest.Dial(e.t, e.address(channel), zmq4.Dealer, identity)
}

// roundTrip checks that the next message on s answers a new request.
func roundTrip(t *testing.T, s *wiretest.Socket) {
	t.Helper()
	request := s.Send(wiretest.New("echo_request", wiretest.Fields{"n": 1.0}))
	if reply := s.Receive(); !reply.Answers(request) || reply.Type() != "echo_reply" || reply.Content["n"] != 1.0 {
		t.Fatalf("got %+v", reply)
	}
}

func awaitClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the connection was left open")
	}
}
