package channels

import (
	"net"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/quickcall"
	"github.com/kern-kernel/kern-kernel/internal/stall"
)

// Conn is the connection under a WebSocket. It gathers the small writes between cork and uncork into
// one system call, and keeps its own write deadline.
type Conn struct {
	net.Conn
	out stall.Writer

	mu     sync.Mutex
	corked bool
	held   []byte
}

// NewConn wraps a connection, for the WebSocket that [Mailbox.Serve] is given.
func NewConn(conn net.Conn) *Conn {
	conn = quickcall.Conn(conn)
	return &Conn{Conn: conn, out: stall.Writer{To: conn, SetDeadline: conn.SetWriteDeadline}}
}

// SetWriteDeadline does nothing, so that the WebSocket library cannot clear the deadline.
func (c *Conn) SetWriteDeadline(time.Time) error { return nil }

func (c *Conn) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.held)+len(data) > stall.Chunk {
		if err := c.flush(); err != nil {
			return 0, err
		}
	}
	if !c.corked || len(data) > stall.Chunk {
		return c.out.Write(data)
	}
	c.held = append(c.held, data...)
	return len(data), nil
}

func (c *Conn) cork() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.corked = true
}

func (c *Conn) uncork() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.corked = false
	return c.flush()
}

func (c *Conn) flush() error {
	_, err := c.out.Write(c.held)
	c.held = c.held[:0]
	return err
}
