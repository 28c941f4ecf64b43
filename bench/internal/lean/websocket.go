package lean

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/gorilla/websocket"
)

const subprotocol = "v1.kernel.websocket.jupyter.org"

// DialWebSocket connects to a kernel's channels with the binary framing that JupyterLab uses.
func DialWebSocket(ctx context.Context, url string, header http.Header) (*Client, error) {
	dialer := websocket.Dialer{Subprotocols: []string{subprotocol}, HandshakeTimeout: patience, ReadBufferSize: 64 << 10}
	dialer.NetDialContext = dialPromptAck
	conn, response, err := dialer.DialContext(ctx, url, header)
	if err != nil {
		return nil, err
	}
	_ = response.Body.Close()
	w := webSocket{conn}
	if conn.Subprotocol() != subprotocol {
		w.close()
		return nil, fmt.Errorf("the server does not speak %s", subprotocol)
	}
	return newClient(w), nil
}

// promptAck acknowledges all that it reads at once. Jupyter Server leaves Nagle's algorithm on, so an
// ordinary client adds 40 ms of delayed acknowledgement to each of its cells.
type promptAck struct {
	net.Conn
	raw syscall.RawConn
}

func dialPromptAck(ctx context.Context, network, address string) (net.Conn, error) {
	var c promptAck
	var err error
	dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error { c.raw = raw; return nil }}
	c.Conn, err = dialer.DialContext(ctx, network, address)
	return c, err
}

func (c promptAck) Read(p []byte) (int, error) {
	_ = c.raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1) })
	return c.Conn.Read(p)
}

type webSocket struct{ conn *websocket.Conn }

func (w webSocket) encode(m message) []byte {
	_ = w.conn.SetReadDeadline(time.Now().Add(patience)) // here, because the clock is not yet running
	return pack(m)
}

func (w webSocket) send(wire []byte) error { return w.conn.WriteMessage(websocket.BinaryMessage, wire) }

func (w webSocket) receive(bool) (message, error) {
	_, wire, err := w.conn.ReadMessage()
	if err != nil {
		return message{}, err
	}
	return unpack(wire)
}

// verify has nothing to check: messages on a WebSocket are not signed.
func (webSocket) verify(message) error { return nil }

func (w webSocket) close() { _ = w.conn.Close() }

// A message is a count, that many offsets, and the parts: channel, header, parent, metadata, content.
const offsets = 6

func pack(m message) []byte {
	const head = 8 * (offsets + 1)
	wire := binary.LittleEndian.AppendUint64(nil, offsets)
	var body []byte
	for _, part := range [offsets][]byte{[]byte("shell"), m.header, m.parent, m.metadata, m.content} {
		wire = binary.LittleEndian.AppendUint64(wire, uint64(head+len(body)))
		body = append(body, part...)
	}
	return append(wire, body...)
}

func unpack(wire []byte) (message, error) {
	if len(wire) < 8*(offsets+1) {
		return message{}, errors.New("a WebSocket message is cut short")
	}
	var parts [offsets - 1][]byte
	for i := range parts {
		from, to := binary.LittleEndian.Uint64(wire[8*(i+1):]), binary.LittleEndian.Uint64(wire[8*(i+2):])
		if from > to || to > uint64(len(wire)) {
			return message{}, errors.New("a WebSocket message has a bad offset")
		}
		parts[i] = wire[from:to]
	}
	return message{header: parts[1], parent: parts[2], metadata: parts[3], content: parts[4]}, nil
}
