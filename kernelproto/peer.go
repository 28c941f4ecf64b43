package kernelproto

import (
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/quickcall"
)

const (
	// backlogBytes is how far a subscriber may fall behind before publishing waits for it.
	backlogBytes = 32 << 20
	// reserveBytes is the further room for what is never shed. A peer that exhausts it is disconnected.
	reserveBytes = 8 << 20
	// writeBytes is the most that goes into one blocking write, so that progress can be seen.
	writeBytes = 256 << 10
)

var errPeerGone = errors.New("the client has disconnected")

// peer is the sending half of one connection. A send writes at once what the socket takes; only the
// rest is left to a goroutine, which lives until the backlog is empty.
type peer struct {
	conn    net.Conn
	raw     syscall.RawConn
	channel Channel

	// identity is set, under the server's lock, when the handshake ends.
	identity string
	greeted  bool
	// toldOfLoss, under the publisher's lock, is whether the peer knows that it is missing output.
	toldOfLoss bool

	mu       sync.Mutex
	backlog  [][]byte
	behind   int           // bytes in backlog and in the write under way
	excess   int           // how far past backlogBytes the latest packet that had room went
	progress chan struct{} // made by a waiter; closed when behind shrinks or the peer closes
	stalled  bool          // waitForRoom gave up, and the peer has not caught up since
	closed   bool

	// unsent is writeNow's argument and result, kept here so that a send allocates no closure.
	unsent   []byte
	writeNow func(fd uintptr) bool
}

func newPeer(conn net.Conn, channel Channel) (*peer, error) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return nil, errors.New("the connection is not a socket")
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	p := &peer{conn: conn, raw: raw, channel: channel}
	p.writeNow = func(fd uintptr) bool {
		// After an error, the backlog's write waits for room or finds the connection broken.
		if n, err := quickcall.Send(int(fd), p.unsent); err == nil {
			p.unsent = p.unsent[n:]
		}
		return true
	}
	return p, nil
}

// send never blocks.
func (p *peer) send(out packet) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.behind > backlogBytes+p.excess+reserveBytes {
		p.closeLocked()
	}
	if p.closed {
		return errPeerGone
	}
	hadRoom := p.behind <= backlogBytes
	for _, chunk := range out.chunks {
		p.write(chunk)
	}
	p.write(out.tail)
	if hadRoom {
		p.excess = max(0, p.behind-backlogBytes)
	}
	return nil
}

func (p *peer) write(chunk []byte) {
	if len(chunk) > 0 && p.behind == 0 {
		p.unsent = chunk
		_ = p.raw.Write(p.writeNow) // as in writeNow
		chunk, p.unsent = p.unsent, nil
	}
	if len(chunk) == 0 {
		return
	}
	if p.behind == 0 {
		go p.writeBacklog()
	}
	p.backlog = append(p.backlog, chunk)
	p.behind += len(chunk)
}

func (p *peer) writeBacklog() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.behind > 0 && !p.closed {
		next := p.takeBacklog()
		p.mu.Unlock()
		n, err := next.WriteTo(p.conn)
		p.mu.Lock()
		if err != nil {
			p.closeLocked()
		}
		p.behind -= int(n)
		p.stalled = p.stalled && p.behind > backlogBytes/2
		p.wake()
	}
}

// takeBacklog removes up to writeBytes from the front of the backlog.
func (p *peer) takeBacklog() net.Buffers {
	var next net.Buffers
	for room := writeBytes; room > 0 && len(p.backlog) > 0; {
		chunk := p.backlog[0]
		n := min(room, len(chunk))
		next, room = append(next, chunk[:n]), room-n
		p.backlog[0] = chunk[n:]
		if n == len(chunk) {
			p.backlog[0], p.backlog = nil, p.backlog[1:]
		}
	}
	return next
}

// waitForRoom waits while the backlog is full and the peer goes on reading. A peer that reads nothing
// for patience has stalled, and has no room until it has caught up.
func (p *peer) waitForRoom(patience time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.behind > backlogBytes && !p.closed && !p.stalled {
		p.stalled = !p.awaitProgress(patience) && p.behind > backlogBytes
	}
	return !p.stalled
}

// drain waits until the backlog has been written, or until deadline.
func (p *peer) drain(deadline time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.behind > 0 && !p.closed && !p.stalled {
		if !p.awaitProgress(time.Until(deadline)) {
			return
		}
	}
}

// awaitProgress releases p.mu while it waits.
func (p *peer) awaitProgress(limit time.Duration) bool {
	if p.progress == nil {
		p.progress = make(chan struct{})
	}
	progress := p.progress
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-progress:
		return true
	case <-time.After(limit):
		return false
	}
}

func (p *peer) wake() {
	if p.progress != nil {
		close(p.progress)
		p.progress = nil
	}
}

func (p *peer) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeLocked()
}

func (p *peer) closeLocked() {
	p.closed, p.backlog = true, nil
	_ = p.conn.Close()
	p.wake()
}
