package web

import (
	"bufio"
	"net"
	"net/http"
	"sync"
	"time"
)

// corkingWriter gives the WebSocket library a corkedConn in place of the bare connection.
type corkingWriter struct {
	http.ResponseWriter
	conn *corkedConn
}

func (w *corkingWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	w.conn = &corkedConn{Conn: conn, out: patientWriter{conn, conn.SetWriteDeadline}}
	return w.conn, buffers, nil
}

// corkedConn gathers small writes between cork and uncork. It keeps its own write deadline.
type corkedConn struct {
	net.Conn
	out patientWriter

	mu     sync.Mutex
	corked bool
	held   []byte
}

func (c *corkedConn) SetWriteDeadline(time.Time) error { return nil }

func (c *corkedConn) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.held)+len(data) > writeChunk {
		if err := c.flush(); err != nil {
			return 0, err
		}
	}
	if !c.corked || len(data) > writeChunk {
		return c.out.Write(data)
	}
	c.held = append(c.held, data...)
	return len(data), nil
}

func (c *corkedConn) cork() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.corked = true
}

func (c *corkedConn) uncork() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.corked = false
	return c.flush()
}

func (c *corkedConn) flush() error {
	_, err := c.out.Write(c.held)
	c.held = c.held[:0]
	return err
}
