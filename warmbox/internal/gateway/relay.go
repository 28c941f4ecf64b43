package gateway

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/egress"
)

// A connection starts with a small buffer for each direction, and takes a large one if it fills that.
const (
	smallBuffer = 8 << 10
	largeBuffer = 128 << 10
)

// acceptAll serves each connection in a goroutine that working counts, until listener is closed.
func acceptAll(listener net.Listener, working *sync.WaitGroup, serve func(*net.TCPConn)) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if stream, ok := conn.(*net.TCPConn); ok {
			working.Go(func() { serve(stream) })
		} else {
			time.Sleep(50 * time.Millisecond) // the host is out of descriptors or memory
		}
	}
}

// relay copies from outside to inside while send does the reverse, and then closes both. Once the box
// has ended, it waits only for send.
func (g *Gateway) relay(inside *net.TCPConn, outside egress.Stream, send func()) {
	closeBoth := func() {
		inside.Close()
		outside.Close()
	}
	defer context.AfterFunc(g.ctx, closeBoth)()
	received := make(chan struct{})
	go func() {
		defer close(received)
		copyStream(inside, outside)
	}()
	send()
	select {
	case <-received:
	case <-g.ended:
	}
	closeBoth()
	<-received
}

// copyStream copies one direction, and passes on how it ended: by a half-close, or by a reset.
// It does not splice, since each splice would hold a pipe from the user's small allowance.
func copyStream(to egress.Stream, from io.Reader) {
	for buffer := make([]byte, smallBuffer); ; {
		n, err := from.Read(buffer)
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				return // the other direction ends when it has read what was sent
			}
		}
		switch {
		case errors.Is(err, io.EOF):
			_ = to.CloseWrite()
			return
		case err != nil:
			reset(to)
			return
		case n == smallBuffer && len(buffer) == smallBuffer:
			buffer = make([]byte, largeBuffer)
		}
	}
}

// reset closes a connection so that its peer sees an error, and not an end.
func reset(conn net.Conn) {
	if stream, ok := conn.(*net.TCPConn); ok {
		_ = stream.SetLinger(0)
	}
	conn.Close()
}
