package kernelproto

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/null"

	"github.com/kern-kernel/kern-kernel/internal/ratelog"
)

const (
	maxConnections = 1024
	acceptBackoff  = 100 * time.Millisecond
)

// waits are how long a server waits for its peers.
type waits struct {
	handshake time.Duration // for a new connection to finish ZMTP's handshake
	stdin     time.Duration // for a client's stdin socket, which may connect after its shell socket
	stall     time.Duration // for a subscriber with a full backlog to read anything
	drain     time.Duration // in Close, for backlogs to leave
	join      time.Duration // after Listen, for clients that redial to subscribe
}

// Handler receives each valid message from shell, control and stdin. Calls for one connection are made
// in order, and the next is not read until the handler returns.
type Handler func(channel Channel, m *Message, from *Client)

// Server is a kernel's five ZeroMQ sockets.
//
// It listens by itself and gives zmq4 one connection at a time, because zmq4's own sockets let one slow
// client freeze the others and one bad frame end the process. Here a bad message is logged and dropped,
// and a connection that breaks ZMTP or a limit is closed.
//
// The Server owns its listeners and connections, and a goroutine for each, which Close waits for. A
// connection's goroutine reads it and calls the Handler. A peer with a backlog has one more, which
// writes it and ends when the backlog is empty or the connection closes.
//
// Lock order: the publisher's lock, then a peer's or the signer's. The Server's own lock is never held
// with another, and none is held during a call to the Handler.
type Server struct {
	session   *Session
	signer    *signer
	log       *ratelog.Logger
	waits     waits
	listeners map[Channel]net.Listener
	strangers atomic.Int64 // see guard
	running   sync.WaitGroup
	iopub     publisher

	mu      sync.Mutex
	peers   []*peer       // oldest first
	changed chan struct{} // closed and replaced when a peer has been greeted, and by Close
	closed  bool
}

// Listen binds the sockets that c names. Connections wait until [Server.Serve] is called. session must be
// the one that makes the kernel's messages. A nil logger means slog's default.
func Listen(c Connection, session *Session, logger *slog.Logger) (*Server, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	signer, err := newSigner(c.SignatureScheme, c.Key)
	if err != nil {
		return nil, err
	}
	s := &Server{
		session: session, signer: signer, log: ratelog.New(logger),
		waits: waits{
			handshake: 5 * time.Second, stdin: 5 * time.Second, stall: 3 * time.Second,
			drain: time.Second, join: 500 * time.Millisecond,
		},
		listeners: map[Channel]net.Listener{}, changed: make(chan struct{}),
		iopub: publisher{started: time.Now(), keeping: true},
	}
	for _, e := range c.endpoints() {
		listener, err := listen(c.address(e.port))
		if errors.Is(err, syscall.EADDRINUSE) {
			err = fmt.Errorf("%w; is another kernel using this connection file?", err)
		}
		if err != nil {
			s.Close()
			return nil, fmt.Errorf("cannot listen on %s: %w", e.field(), err)
		}
		s.listeners[e.channel] = listener
	}
	if c.Key == "" {
		s.log.Warn("the connection file's key is empty, so whoever can reach these sockets can run code")
	}
	return s, nil
}

// Serve starts to accept connections, and returns. Call it once.
func (s *Server) Serve(handle Handler) {
	for channel, listener := range s.listeners {
		s.running.Go(func() { s.accept(channel, listener, handle) })
	}
}

// Close gives what has been sent a moment to leave, closes every socket, and waits for handlers to return.
func (s *Server) Close() {
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
	s.mu.Lock()
	s.closed = true
	s.announce()
	peers := slices.Clone(s.peers)
	s.mu.Unlock()
	deadline := time.Now().Add(s.waits.drain)
	for _, p := range peers {
		p.drain(deadline)
		p.close()
	}
	s.running.Wait()
}

func (s *Server) announce() {
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Server) accept(channel Channel, listener net.Listener, handle Handler) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.log.Warn("cannot accept a connection", "channel", channel, "error", err)
			time.Sleep(acceptBackoff)
			continue
		}
		p, err := s.admit(conn, channel)
		if err != nil {
			s.log.Warn("refused a connection", "channel", channel, "reason", err)
			_ = conn.Close()
			continue
		}
		s.running.Go(func() {
			defer s.dismiss(p)
			if err := s.converse(p, handle); !isHangUp(err) {
				s.log.Warn("closed a connection", "channel", channel, "reason", err)
			}
		})
	}
}

// isHangUp reports whether err only says that a connection ended. VS Code probes ports that way.
func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

func (s *Server) admit(conn net.Conn, channel Channel) (*peer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errors.New("the kernel is shutting down")
	}
	if len(s.peers) >= maxConnections {
		return nil, fmt.Errorf("the kernel has %d connections already", maxConnections)
	}
	p, err := newPeer(conn, channel)
	if err == nil {
		s.peers = append(s.peers, p)
	}
	return p, err
}

func (s *Server) dismiss(p *peer) {
	p.close()
	s.iopub.remove(p)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peers = slices.DeleteFunc(s.peers, func(other *peer) bool { return other == p })
}

// converse reads one connection until it ends, and returns why it did.
func (s *Server) converse(p *peer, handle Handler) error {
	socketType, limit := zmq4.Router, uint64(maxMessageBytes)
	switch p.channel {
	case IOPub:
		socketType, limit = zmq4.XPub, smallMessageBytes
	case heartbeat:
		socketType, limit = zmq4.Rep, smallMessageBytes
	}
	g := newGuard(p.conn, limit, &s.strangers)
	_ = p.conn.SetDeadline(time.Now().Add(s.waits.handshake)) // on a closed connection, reading fails too
	conn, err := handshake(g, socketType)
	if err != nil {
		return fmt.Errorf("it did not greet us as a ZeroMQ client of this channel: %w", err)
	}
	_ = p.conn.SetDeadline(time.Time{})
	g.onPing = func(context []byte) {
		var pong packet
		pong.addCopy(flagCommand, append([]byte("\x04PONG"), context...))
		_ = p.send(pong) // the next read reports a closed connection
	}
	s.mu.Lock()
	p.identity, p.greeted = conn.Peer.Meta["Identity"], true
	s.announce()
	s.mu.Unlock()

	direct := &Client{server: s, peer: p}
	for {
		msg, err := conn.RecvMsg()
		g.endMessage()
		if err != nil {
			return err
		}
		switch p.channel {
		case IOPub:
			s.subscribe(p, msg.Frames)
		case heartbeat:
			var echo packet
			echo.addMessage(msg.Frames)
			_ = p.send(echo) // as for a PONG
		default:
			if m, from := s.verify(direct, msg.Frames); m != nil {
				g.trust()
				handle(p.channel, m, from)
			}
		}
	}
}

func handshake(g *guard, socketType zmq4.SocketType) (conn *zmq4.Conn, err error) {
	defer func() {
		if recover() != nil { // zmq4 indexes past a truncated property, and panics on an unknown socket type
			err = errors.New("its READY command is malformed")
		}
	}()
	return zmq4.Open(g, null.Security(), socketType, nil, true, nil)
}

// verify returns the message in frames and its sender, or nil after logging what is wrong with it.
func (s *Server) verify(direct *Client, frames [][]byte) (*Message, *Client) {
	route, m, err := s.signer.decode(frames)
	if err == nil && m.Session == s.session.id {
		// Anyone may subscribe to iopub, and what we publish bears a good signature.
		err = errors.New("it is one of the kernel's own messages, sent back")
	}
	if err != nil {
		s.log.Warn("dropped a message", "channel", direct.peer.channel, "reason", err)
		return nil, nil
	}
	if len(route) > 0 {
		return m, &Client{server: s, peer: direct.peer, route: route}
	}
	return m, direct
}

// find returns the newest peer on channel with identity, waiting up to patience for one to connect.
func (s *Server) find(channel Channel, identity string, patience time.Duration) *peer {
	timeout := time.After(patience)
	for {
		s.mu.Lock()
		var found *peer
		for _, p := range s.peers {
			if p.greeted && p.channel == channel && p.identity == identity {
				found = p
			}
		}
		changed, closed := s.changed, s.closed
		s.mu.Unlock()
		if found != nil || closed {
			return found
		}
		select {
		case <-changed:
		case <-timeout:
			return nil
		}
	}
}

// Client is the way back to the sender of a message. It is safe for concurrent use.
type Client struct {
	server *Server
	peer   *peer
	route  [][]byte
}

// Send sends m to this client alone. A reply goes to the connection that asked or, if that has closed,
// to a newer one with its identity; it never blocks. A prompt on [Stdin] goes to the newest stdin
// socket with that identity, and waits a few seconds for one to connect.
func (c *Client) Send(channel Channel, m *Message) error {
	out := newPacket(m)
	c.server.signer.encode(&out, c.route, m)
	patience := c.server.waits.stdin
	if channel == c.peer.channel {
		if err := c.peer.send(out); err == nil || c.peer.identity == "" {
			return err
		}
		patience = 0
	}
	p := c.server.find(channel, c.peer.identity, patience)
	if p == nil {
		return fmt.Errorf("the client has no %s socket connected under the identity that it asked with", channel)
	}
	return p.send(out)
}
