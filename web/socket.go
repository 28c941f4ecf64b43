package web

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/kern-kernel/kern-kernel/kernelproto"
)

const (
	maxFrameBytes = 256 << 20 // one message from a client
	maxSessionID  = 256
	// handoverTime is how long a socket that is being replaced has to give up its last confirmations.
	handoverTime = 250 * time.Millisecond
	// keepAlive keeps proxies from closing a quiet connection.
	keepAlive = 30 * time.Second
)

// socket is one WebSocket on a kernel. Its handler's goroutine reads, and one more writes.
type socket struct {
	ws      *websocket.Conn
	conn    *corkedConn
	framing kernelproto.Framing
	tornado bool
	box     *mailbox

	wake     chan struct{} // the mailbox has news
	replaced chan struct{} // a newer socket waits for the mailbox
	ended    chan struct{} // closed once the socket has let go of the mailbox
}

func (s *Server) channels(w http.ResponseWriter, r *http.Request, h *hosted) error {
	id := r.URL.Query().Get("session_id")
	if len(id) > maxSessionID {
		return badRequest("A session_id may have %d bytes.", maxSessionID)
	}
	if !websocket.IsWebSocketUpgrade(r) {
		return badRequest("This route is a WebSocket. To run a cell in one request, POST to execute.")
	}
	box, err := h.hub.join(id)
	if err != nil {
		return err
	}
	defer h.touch()
	defer h.hub.leave(box)

	upgrader := websocket.Upgrader{
		ReadBufferSize: 4096, WriteBufferSize: 4096,
		Subprotocols: []string{string(kernelproto.FramingV1)},
		CheckOrigin:  func(*http.Request) bool { return true }, // the guard has done that
		Error: func(_ http.ResponseWriter, _ *http.Request, status int, reason error) {
			err = refuse(status, "bad_request", "%v", reason)
		},
	}
	corking := &corkingWriter{ResponseWriter: w}
	ws, _ := upgrader.Upgrade(corking, r, nil)
	if ws == nil {
		return err // nil if the connection broke after it was taken over
	}
	framing := kernelproto.Framing(ws.Subprotocol())
	client := &socket{
		ws: ws, conn: corking.conn, framing: framing, tornado: isTornado(r, framing), box: box,
		wake: make(chan struct{}, 1), replaced: make(chan struct{}, 1), ended: make(chan struct{}),
	}
	box.attach(client)
	s.sockets.Store(client, nil)
	defer s.sockets.Delete(client)
	defer close(client.ended)
	defer box.detach()

	var writer sync.WaitGroup
	readEnded := make(chan struct{})
	writer.Go(func() { client.write(readEnded) })
	defer writer.Wait()
	defer ws.Close()
	defer close(readEnded)
	s.read(client, h)
	return nil
}

// read hands the client's messages to the kernel until the connection ends. A bad one is dropped.
func (s *Server) read(client *socket, h *hosted) {
	client.ws.SetReadLimit(maxFrameBytes)
	client.ws.SetPongHandler(func(payload string) error {
		if number, err := strconv.ParseUint(payload, 10, 64); err == nil {
			client.box.confirm(number)
		}
		return nil
	})
	// The default handlers end the reading when their answer cannot be written, and confirmations
	// may still be waiting to be read.
	answerPing := client.ws.PingHandler()
	client.ws.SetPingHandler(func(payload string) error {
		_ = answerPing(payload)
		return nil
	})
	for {
		_, frame, err := client.ws.ReadMessage()
		if err != nil {
			return
		}
		s.meters.messagesIn.Inc()
		channel, m, err := client.framing.Parse(frame)
		if err == nil {
			h.kernel.Handle(channel, m, client.box)
		} else {
			s.peerLog.Warn("bad frame dropped", "kernel", h.id, "error", err)
		}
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
		var sealed bool
		batch, sealed = s.box.take(batch[:0])
		if len(batch) > 0 {
			frame, err = s.send(batch, frame)
			clear(batch)
			signal(s.wake) // there may be more
		} else if sealed {
			s.sayGoodbye("the kernel has stopped")
			return
		}
		select {
		case <-s.wake:
		case <-ticker.C:
			err = s.ws.WriteControl(websocket.PingMessage, nil, time.Time{})
		case <-s.replaced:
			s.sayGoodbye("a newer connection has this session_id")
			return
		case <-readEnded:
			return
		}
	}
	s.endWithin(farewellTime)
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
		if s.tornado {
			e.message = fitForTornado(s.box.hub.session, e.message)
		}
		var isBinary bool
		frame, isBinary = s.framing.Append(frame[:0], e.channel, e.message)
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
	s.box.hub.meters.messagesOut.Add(len(batch))
	if cap(frame) > writeChunk {
		frame = nil
	}
	return frame, s.conn.uncork()
}

func (s *socket) sayGoodbye(reason string) {
	// The connection is about to be closed whether or not this arrives.
	_ = s.ws.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, reason), time.Time{})
}

// endWithin closes the connection after a time, if it has not ended by then.
func (s *socket) endWithin(grace time.Duration) {
	time.AfterFunc(grace, func() { s.conn.Close() })
}

// closeSockets gives the clients of the stopped kernels a moment to hear of it.
func (s *Server) closeSockets() {
	var closing sync.WaitGroup
	for key := range s.sockets.Range {
		client := key.(*socket)
		client.endWithin(handoverTime)
		closing.Go(func() { <-client.ended })
	}
	closing.Wait()
}
