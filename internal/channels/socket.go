package channels

import (
	"strconv"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/kern-kernel/kern-kernel/internal/stall"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

const (
	maxFrameBytes = 256 << 20 // one message from a client
	// handoverTime is how long a socket that is being replaced has to give up its last confirmations.
	handoverTime = 250 * time.Millisecond
	// keepAlive keeps proxies from closing a quiet connection.
	keepAlive = 30 * time.Second
)

// socket is one WebSocket on a kernel.
type socket struct {
	ws      *websocket.Conn
	conn    *Conn
	framing kernelproto.Framing
	tornado bool
	mailbox *Mailbox

	toldOfBuffers []byte // the parent header of the latest note about them

	wake     chan struct{} // the mailbox has news
	replaced chan struct{} // a newer socket waits for the mailbox
	ended    chan struct{} // closed once the socket has let go of the mailbox
}

// Receiver gets each message that a client sends, or the reason why a frame is not a message.
type Receiver func(kernelproto.Channel, *kernelproto.Message, error)

// Serve exchanges messages on ws until it ends, and closes it. ws must be on a [Conn]. A socket that the
// mailbox already has is ended first.
//
// A browser confirms messages that its page has yet to read or store, so a page gives resumeFrom: the
// id of the last message that it has. The latest messages are then kept though confirmed, and the socket
// starts with that one. If it starts with another, the client knows that some are lost.
func (b *Mailbox) Serve(ws *websocket.Conn, userAgent string, resumeFrom *string, receive Receiver) {
	framing := kernelproto.Framing(ws.Subprotocol())
	s := &socket{
		ws: ws, conn: ws.NetConn().(*Conn), framing: framing, tornado: isTornado(userAgent, framing), mailbox: b,
		wake: make(chan struct{}, 1), replaced: make(chan struct{}, 1), ended: make(chan struct{}),
	}
	b.attach(s, resumeFrom)
	b.hub.group.sockets.Store(s, nil)
	defer b.hub.group.sockets.Delete(s)
	defer close(s.ended)
	defer b.detach()

	var writer sync.WaitGroup
	readEnded := make(chan struct{})
	writer.Go(func() { s.write(readEnded) })
	defer writer.Wait()
	defer ws.Close()
	defer close(readEnded)
	s.read(receive)
}

// read passes on the client's messages until the connection ends.
func (s *socket) read(receive Receiver) {
	s.ws.SetReadLimit(maxFrameBytes)
	s.ws.SetPongHandler(func(payload string) error {
		if number, err := strconv.ParseUint(payload, 10, 64); err == nil {
			s.mailbox.confirm(number)
		}
		return nil
	})
	// The default handlers end the reading when their answer cannot be written, and confirmations
	// may still be waiting to be read.
	answerPing := s.ws.PingHandler()
	s.ws.SetPingHandler(func(payload string) error {
		_ = answerPing(payload)
		return nil
	})
	for {
		_, frame, err := s.ws.ReadMessage()
		if err != nil {
			return
		}
		s.mailbox.hub.group.Received.Add(1)
		receive(s.framing.Parse(frame))
	}
}

// write sends the mailbox's messages until the socket ends. It never closes the connection at once,
// since the reader may have confirmations left to read.
func (s *socket) write(readEnded <-chan struct{}) {
	ticker := time.NewTicker(keepAlive)
	defer ticker.Stop()
	var batch []entry
	var frame []byte
	for err := error(nil); err == nil; {
		var closed bool
		batch, closed = s.mailbox.take(batch[:0])
		if len(batch) > 0 {
			frame, err = s.send(batch, frame)
			clear(batch)
			signal(s.wake) // there may be more
		} else if closed {
			s.sendClose("the kernel has stopped")
			return
		}
		select {
		case <-s.wake:
		case <-ticker.C:
			err = s.ws.WriteControl(websocket.PingMessage, nil, time.Time{})
		case <-s.replaced:
			s.sendClose("a newer connection has this session_id")
			return
		case <-readEnded:
			return
		}
	}
	s.endWithin(closeTime)
}

// send writes a batch in as few system calls as it can, and returns its scratch buffer for the next.
//
// Jupyter's clients do not say what they have received, and bytes that were written can die with the
// connection. But every WebSocket client answers a ping as it reads it. So a ping with the message's
// number goes just ahead of the message's last fragment, and the pong confirms the message: a client
// reads the two together, whether it reads a message at a time or all that has arrived.
func (s *socket) send(batch []entry, frame []byte) ([]byte, error) {
	s.conn.cork()
	var number [20]byte
	for _, e := range batch {
		var isBinary bool
		if s.tornado {
			var note []byte
			note, frame = s.framesForTornado(frame[:0], e)
			if note != nil {
				_ = s.ws.WriteMessage(websocket.TextMessage, note)
			}
		} else {
			frame, isBinary = s.framing.Append(frame[:0], e.channel, e.message)
		}
		opcode := websocket.TextMessage
		if isBinary {
			opcode = websocket.BinaryMessage
		}
		// A connection's first write error is returned by all later writes, and so by Close.
		w, err := s.ws.NextWriter(opcode)
		if err != nil {
			return nil, err
		}
		_, _ = w.Write(frame)
		_ = s.ws.WriteControl(websocket.PingMessage, strconv.AppendUint(number[:0], e.number, 10), time.Time{})
		if err := w.Close(); err != nil {
			return nil, err
		}
	}
	s.mailbox.hub.group.Sent.Add(int64(len(batch)))
	if cap(frame) > stall.Chunk {
		frame = nil
	}
	return frame, s.conn.uncork()
}

func (s *socket) sendClose(reason string) {
	// The connection is about to be closed whether or not this arrives.
	_ = s.ws.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, reason), time.Time{})
}

// endWithin closes the connection after a time, if it has not ended by then.
func (s *socket) endWithin(grace time.Duration) {
	time.AfterFunc(grace, func() { s.conn.Close() })
}
