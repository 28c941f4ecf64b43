package kernelproto

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"

	"github.com/kern-kernel/kern-kernel/internal/wiretest"
)

func TestManyClientsAndReconnects(t *testing.T) {
	for name, connection := range map[string]func(*testing.T) Connection{"tcp": tcpConnection, "ipc": ipcConnection} {
		t.Run(name, func(t *testing.T) {
			e := serveEcho(t, connection(t))
			for range 50 {
				s := e.dial(Shell, "again")
				roundTrip(t, s)
				s.Close()
			}
			var clients []*wiretest.Socket
			for i := range 8 {
				clients = append(clients, e.dial([]Channel{Shell, Control}[i%2], fmt.Sprint("client", i)))
			}
			for _, s := range slices.Repeat(clients, 5) {
				roundTrip(t, s)
			}
			var hearts []*wiretest.Socket
			for range 4 {
				hearts = append(hearts, wiretest.Dial(t, e.address(heartbeat), zmq4.Req, ""))
			}
			for i, s := range slices.Repeat(hearts, 50) {
				beat := [][]byte{{}, fmt.Append(nil, "beat ", i)}
				s.SendFrames(beat...)
				if got := s.ReceiveFrames(); !reflect.DeepEqual(got, beat) {
					t.Fatalf("heartbeat: got %q", got)
				}
			}
			if e.log.String() != "" {
				t.Errorf("logged: %s", &e.log)
			}
		})
	}
}

func TestRouteAndBuffersOfEverySizeComeBack(t *testing.T) {
	s := serveEcho(t, ipcConnection(t)).dial(Shell, "")
	request := wiretest.New("echo_request", wiretest.Fields{"text": strings.Repeat("é", copyLimit)})
	request.Route = [][]byte{[]byte("proxy"), {}}
	for _, size := range []int{0, 255, 256, copyLimit, copyLimit + 1, 3 << 20, 1} {
		request.Buffers = append(request.Buffers, bytes.Repeat([]byte{byte(size)}, size))
	}
	s.Send(request)
	reply := s.Receive()
	if !reflect.DeepEqual(reply.Route, request.Route) || !reflect.DeepEqual(reply.Buffers, request.Buffers) ||
		!reflect.DeepEqual(reply.Content, request.Content) || !reflect.DeepEqual(reply.Parent, request.Header) {
		t.Fatal("the reply differs from the request")
	}
}

func TestOnlyTheAskerIsAnsweredWhenIdentitiesRepeat(t *testing.T) {
	e := serveEcho(t, ipcConnection(t))
	first, second := e.dial(Shell, "same"), e.dial(Shell, "same")
	for _, s := range []*wiretest.Socket{first, second, first, second} {
		roundTrip(t, s)
	}
}

func TestAReplyFollowsAClientThatRedialled(t *testing.T) {
	server, err := Listen(ipcConnection(t), NewSession(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	askers := make(chan *Client, 2)
	server.Serve(func(_ Channel, _ *Message, from *Client) { askers <- from })
	var clients []*Client
	var s *wiretest.Socket
	for range 2 {
		s = wiretest.Dial(t, server.listeners[Shell].Addr(), zmq4.Dealer, "same")
		s.Send(wiretest.New("slow_request", wiretest.Fields{}))
		clients = append(clients, <-askers)
	}
	clients[0].peer.close()
	if err := clients[0].Send(Shell, server.session.New("slow_reply", nil, nil)); err != nil {
		t.Fatal(err)
	}
	if got := s.Receive().Type(); got != "slow_reply" {
		t.Fatalf("got %s", got)
	}
}

func TestAPromptWaitsForItsOwnStdinSocket(t *testing.T) {
	e := serveEcho(t, ipcConnection(t))
	e.dial(Stdin, "other")
	request := e.dial(Shell, "asker").Send(wiretest.New("ask_request", wiretest.Fields{}))
	if !e.dial(Stdin, "asker").Receive().Answers(request) {
		t.Fatal("wrong prompt")
	}
}

func TestAPromptFailsWithoutAStdinSocket(t *testing.T) {
	e := serveEcho(t, ipcConnection(t), func(w *waits) { w.stdin = time.Millisecond })
	e.dial(Shell, "asker").Send(wiretest.New("ask_request", wiretest.Fields{}))
	e.log.Await(t, "the client has no stdin socket")
}

func TestPingIsAnsweredAndIsNotAMessage(t *testing.T) {
	e := serveEcho(t, ipcConnection(t))
	s := e.dial(Shell, "")
	if err := s.ZMQ.SendCmd(zmq4.CmdPing, []byte("\x00\x05context")); err != nil {
		t.Fatal(err)
	}
	if pong, err := s.ZMQ.RecvCmd(); err != nil || pong.Name != zmq4.CmdPong || string(pong.Body) != "context" {
		t.Fatalf("got %+v, %v", pong, err)
	}
	roundTrip(t, s)
	if e.log.String() != "" {
		t.Errorf("logged: %s", &e.log)
	}
}

func TestABadMessageIsLoggedAndTheConnectionGoesOn(t *testing.T) {
	const header = `{"msg_type":"echo_request"}`
	forged := wiretest.Sign(header, "{}", "{}", "{}")
	forged[5] = []byte(`{"changed":true}`)
	unsigned := wiretest.Sign(header, "{}", "{}", "{}")
	unsigned[1] = nil
	for _, c := range []struct {
		name, logged string
		frames       [][]byte
	}{
		{"changed content", "wrong signature", forged},
		{"no signature", "wrong signature", unsigned},
		{"no delimiter", "not a Jupyter message", [][]byte{[]byte("hello")}},
		{"too few parts", "it has 3 frames", wiretest.Sign(header, "{}")},
		{"header not JSON", "not a valid JSON header", wiretest.Sign("{", "{}", "{}", "{}")},
		{"header a list", "not a valid JSON header", wiretest.Sign("[]", "{}", "{}", "{}")},
		{"header not UTF-8", "not a valid JSON header", wiretest.Sign("{\"msg_type\":\"\xff\"}", "{}", "{}", "{}")},
		{"no type", "no msg_type", wiretest.Sign("{}", "{}", "{}", "{}")},
		{"huge header", "the limit is 65536", wiretest.Sign(header+strings.Repeat(" ", maxHeaderBytes), "{}", "{}", "{}")},
	} {
		t.Run(c.name, func(t *testing.T) {
			e := serveEcho(t, ipcConnection(t))
			s := e.dial(Shell, "")
			s.SendFrames(c.frames...)
			roundTrip(t, s)
			e.log.Await(t, c.logged)
		})
	}
}

func TestReplayedMessagesAreRefused(t *testing.T) {
	e := serveEcho(t, ipcConnection(t))
	s := e.dial(Shell, "")
	request := s.Send(wiretest.New("echo_request", wiretest.Fields{}))
	s.SendFrames(s.ReceiveFrames()...)
	s.Send(request)
	roundTrip(t, s)
	e.log.Await(t, "the kernel's own messages")
	e.log.Await(t, "has arrived before")
}

func greeting(mechanism string) []byte {
	hello := make([]byte, greetingBytes)
	copy(hello, "\xff\x00\x00\x00\x00\x00\x00\x00\x00\x7f\x03\x00"+mechanism)
	return hello
}

func command(body string) []byte { return append([]byte{flagCommand, byte(len(body))}, body...) }

func longFrame(flags byte, size uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{flags | flagLong}, size)
}

func dealerHandshake() []byte {
	return append(greeting("NULL"), command("\x05READY\x0bSocket-Type\x00\x00\x00\x06DEALER")...)
}

func TestAConnectionThatBreaksZMTPIsClosedAlone(t *testing.T) {
	for _, c := range []struct {
		name, logged string
		sent         []byte
	}{
		{"long HTTP request", "did not greet us", []byte("GET / HTTP/1.1\r\nHost: localhost\r\nUser-Agent: " + strings.Repeat("x", 64))},
		{"CURVE", "security mechanism", greeting("CURVE")},
		{"2^40 in the handshake", "at most 4096 bytes", append(greeting("NULL"), longFrame(flagCommand, 1<<40)...)},
		{"data in the handshake", "before the handshake", append(greeting("NULL"), longFrame(0, 1<<40)...)},
		{"truncated property", "READY command is malformed", append(greeting("NULL"), command("\x05READY\x0bSocket-Type\x00")...)},
		{"wrong socket type", "not compatible", append(greeting("NULL"), command("\x05READY\x0bSocket-Type\x00\x00\x00\x03PUB")...)},
		{"2^40", "at most 268435456 bytes", append(dealerHandshake(), longFrame(0, 1<<40)...)},
		{"2^62", "at most 268435456 bytes", append(dealerHandshake(), longFrame(0, 1<<62)...)},
		{"2^64-1", "at most 268435456 bytes", append(dealerHandshake(), longFrame(0, 1<<64-1)...)},
		{"huge command", "at most 4096 bytes", append(dealerHandshake(), longFrame(flagCommand, 1<<20)...)},
		{"endless frames", "at most 65536 frames", append(dealerHandshake(), bytes.Repeat([]byte{flagMore, 0}, maxParts+1)...)},
	} {
		t.Run(c.name, func(t *testing.T) {
			e := serveEcho(t, ipcConnection(t))
			other, conn := e.dial(Shell, ""), wiretest.Connect(t, e.address(Shell))
			if _, err := conn.Write(c.sent); err != nil {
				t.Fatal(err)
			}
			awaitClosed(t, conn)
			e.log.Await(t, c.logged)
			roundTrip(t, other)
		})
	}
}

func TestSilentPeersHoldNobodyUp(t *testing.T) {
	e := serveEcho(t, tcpConnection(t))
	wiretest.Connect(t, e.address(Shell))
	_, _ = io.WriteString(wiretest.Connect(t, e.address(Shell)), "GET / HTTP/1.0\r\n\r\n")
	wiretest.Connect(t, e.address(Shell)).Close() // VS Code's probe
	roundTrip(t, e.dial(Shell, ""))
	e.Close()
	if e.log.String() != "" {
		t.Errorf("logged: %s", &e.log)
	}
}

func TestASilentPeerIsClosedInTheEnd(t *testing.T) {
	e := serveEcho(t, ipcConnection(t), func(w *waits) { w.handshake = 10 * time.Millisecond })
	awaitClosed(t, wiretest.Connect(t, e.address(Shell)))
	e.log.Await(t, "did not greet us")
}

func TestPeersWithoutTheKeyShareOneAllowance(t *testing.T) {
	e := serveEcho(t, ipcConnection(t))
	known := e.dial(Shell, "")
	roundTrip(t, known)
	first, second := e.dial(Shell, ""), e.dial(Shell, "")
	_, _ = first.Write(longFrame(0, maxMessageBytes))
	for e.strangers.Load() == 0 {
		time.Sleep(time.Millisecond)
	}
	_, _ = second.Write(longFrame(0, 1<<20))
	awaitClosed(t, second)

	large := wiretest.New("echo_request", wiretest.Fields{})
	large.Buffers = [][]byte{make([]byte, 1<<20)}
	known.Send(large)
	if !known.Receive().Answers(large) {
		t.Fatal("a client with the key was not served")
	}
	e.Close()
	if held := e.strangers.Load(); held != 0 {
		t.Fatalf("%d bytes are still counted", held)
	}
}

func TestConnectionsAreCapped(t *testing.T) {
	e := serveEcho(t, ipcConnection(t))
	s := e.dial(Shell, "")
	for range maxConnections - 1 {
		if _, err := io.ReadFull(wiretest.Connect(t, e.address(Shell)), make([]byte, greetingBytes)); err != nil {
			t.Fatal(err)
		}
	}
	awaitClosed(t, wiretest.Connect(t, e.address(Shell)))
	e.log.Await(t, "1024 connections already")
	roundTrip(t, s)
}

func TestAShellClientThatStopsReadingIsDroppedAlone(t *testing.T) {
	e := serveEcho(t, ipcConnection(t))
	notReading, other := e.dial(Shell, ""), e.dial(Shell, "")
	buffers := [][]byte{make([]byte, 1<<20)}
	for sent := 0; ; sent++ {
		request := wiretest.New("echo_request", wiretest.Fields{})
		request.Buffers = buffers
		if notReading.ZMQ.SendMsg(zmq4.NewMsgFrom(request.Frames()...)) != nil {
			break
		}
		if sent > 100 {
			t.Fatal("its backlog is not bounded")
		}
		roundTrip(t, other)
	}
	roundTrip(t, other)
}

func TestSocketFilesArePrivateAndStaleOnesAreReplaced(t *testing.T) {
	c := ipcConnection(t)
	first := serveEcho(t, c)
	for _, path := range c.SocketFiles() {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
			t.Fatalf("%s: %v, %v", path, info, err)
		}
	}
	if _, err := Listen(c, NewSession(), nil); err == nil || !strings.Contains(err.Error(), "another kernel") {
		t.Fatalf("a live kernel's socket was taken: %v", err)
	}
	roundTrip(t, first.dial(Shell, ""))

	for _, listener := range first.listeners {
		listener.(interface{ SetUnlinkOnClose(bool) }).SetUnlinkOnClose(false) // as after SIGKILL
	}
	first.Close()
	second := serveEcho(t, c)
	roundTrip(t, second.dial(Shell, ""))
	second.Close()
	if _, err := os.Stat(c.SocketFiles()[0]); !os.IsNotExist(err) {
		t.Fatalf("a socket file was left: %v", err)
	}
}

func TestListenKeepsAFileThatIsNotASocket(t *testing.T) {
	c := ipcConnection(t)
	path := c.SocketFiles()[2]
	if err := os.WriteFile(path, []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Listen(c, NewSession(), nil)
	if data, _ := os.ReadFile(path); err == nil || string(data) != "mine" {
		t.Fatalf("got %v, and the file holds %q", err, data)
	}
	c.IP += strings.Repeat("x", maxSocketPath)
	if _, err := Listen(c, NewSession(), nil); err == nil || !strings.Contains(err.Error(), "shorter folder") {
		t.Fatalf("got %v", err)
	}
}

func TestCloseDeliversWhatWasSentAndLeavesNoGoroutine(t *testing.T) {
	before := runtime.NumGoroutine()
	e := serveEcho(t, tcpConnection(t), func(w *waits) { w.drain = wiretest.Patience })
	wiretest.Connect(t, e.address(Shell))
	subscriber := wiretest.Subscribe(t, e.address(IOPub))
	last := e.session.New(Status, nil, nil)
	last.Buffers = [][]byte{make([]byte, 16<<20)}
	e.Publish([]*Message{last})
	go e.Close()
	if got := subscriber.Receive(); len(got.Buffers[0]) != 16<<20 {
		t.Fatal("the last message was cut")
	}
	for start := time.Now(); runtime.NumGoroutine() > before; time.Sleep(time.Millisecond) {
		if time.Since(start) > wiretest.Patience {
			t.Fatalf("%d goroutines, from %d", runtime.NumGoroutine(), before)
		}
	}
}
