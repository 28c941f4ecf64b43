package channels

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/kern-kernel/kern-kernel/kernelproto"
)

// MaxConnections is how many WebSockets one kernel may have.
const MaxConnections = 128

// The errors of [Hub.Join].
var (
	ErrClosed             = errors.New("the kernel has been stopped")
	ErrTooManyConnections = errors.New("the kernel has too many connections")
)

// MaxBacklog bounds what waits for a connected client. It holds all the stdout, stderr and rich output
// that one cell may produce, so a client loses nothing merely by being slower than the cell.
func MaxBacklog(maxOutput int64) int {
	return maxAwayBacklog + 3*int(min(maxOutput, 1<<40))
}

// Group is what the hubs of one server share. Its zero value is ready for use.
type Group struct {
	// Received, Sent and Dropped count messages.
	Received, Sent, Dropped atomic.Int64

	sockets sync.Map // of *socket; a socket may outlive its kernel
}

// NewHub returns a hub that makes its own messages with session, and keeps up to maxBacklog bytes for
// each client.
func (g *Group) NewHub(session *kernelproto.Session, maxBacklog int) *Hub {
	return &Hub{group: g, session: session, maxBacklog: maxBacklog}
}

// Close lets the clients of the closed hubs take their last messages, and returns when their sockets have
// ended. A client that answers a ping on a closed connection is reset, and loses what it has not read.
func (g *Group) Close() {
	var open []*socket
	for key := range g.sockets.Range {
		open = append(open, key.(*socket))
	}
	for _, s := range open {
		s.endWithin(farewellTime)
	}
	for _, s := range open {
		<-s.ended
	}
}

// signal leaves a wake-up in a channel of capacity one.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
