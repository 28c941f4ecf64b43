package kernelproto

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/kern-kernel/kern-kernel/internal/quickcall"
)

const (
	greetingBytes   = 64
	maxCommandBytes = 4 << 10
	// maxMessageBytes bounds a message on shell, control and stdin. It also bounds the sum of the large
	// messages on their way from all peers that have yet to show that they have the key.
	maxMessageBytes = 256 << 20
	// smallMessageBytes bounds a heartbeat or a subscription.
	smallMessageBytes = 64 << 10
)

// errLimit marks the errors by which the guard refuses a frame.
var errLimit = errors.New("refused")

// guard is the connection as zmq4 sees it. zmq4 allocates whatever size a frame declares, and answers a
// PING from the reading goroutine. So the guard looks at each frame's header first, and keeps commands
// to itself once the handshake is over. One goroutine uses it.
type guard struct {
	net.Conn
	in *bufio.Reader

	limit uint64 // of one message
	// strangers counts the bytes that peers without a key may yet make us hold. It is nil once this
	// peer has signed a message.
	strangers *atomic.Int64
	// onPing is nil during the handshake.
	onPing func(context []byte)

	allowed uint64 // bytes that may be read before the next look
	frames  int    // of this message so far
	size    uint64 // of this message so far
	charged int64  // to strangers, for this message
}

func newGuard(conn net.Conn, limit uint64, strangers *atomic.Int64) *guard {
	return &guard{Conn: conn, in: bufio.NewReaderSize(quickcall.Conn(conn), 8<<10), limit: limit, strangers: strangers, allowed: greetingBytes}
}

func (g *guard) Read(p []byte) (int, error) {
	for g.allowed == 0 {
		if err := g.checkFrame(); err != nil {
			return 0, err
		}
	}
	n, err := g.in.Read(p[:min(uint64(len(p)), g.allowed)])
	g.allowed -= uint64(n)
	return n, err
}

// checkFrame allows the next frame to be read, or consumes it if it is a command.
func (g *guard) checkFrame() error {
	header, err := g.in.Peek(2)
	if err != nil {
		return err
	}
	flags, size := header[0], uint64(header[1])
	if flags&flagLong != 0 {
		header, err = g.in.Peek(9)
		if err != nil {
			return err
		}
		size = binary.BigEndian.Uint64(header[1:])
	}
	switch isCommand := flags&flagCommand != 0; {
	case g.onPing == nil && !isCommand:
		return fmt.Errorf("%w: data came before the handshake had ended", errLimit)
	case !isCommand:
		if err := g.count(size); err != nil {
			return err
		}
	case size > maxCommandBytes || flags&flagMore != 0:
		return fmt.Errorf("%w: a command must be one frame of at most %d bytes", errLimit, maxCommandBytes)
	case g.onPing != nil:
		return g.consumeCommand(len(header), int(size))
	}
	g.allowed = uint64(len(header)) + size
	return nil
}

func (g *guard) count(size uint64) error {
	if size > g.limit-g.size {
		return fmt.Errorf("%w: a message on this channel may have at most %d bytes", errLimit, g.limit)
	}
	g.frames++
	if g.frames > maxParts {
		return fmt.Errorf("%w: a message may have at most %d frames", errLimit, maxParts)
	}
	g.size += size
	if g.strangers != nil && g.size > smallMessageBytes {
		g.charged += int64(size)
		if g.strangers.Add(int64(size)) > maxMessageBytes {
			return fmt.Errorf("%w: other new connections are sending large messages; send kernel_info_request first", errLimit)
		}
	}
	return nil
}

func (g *guard) consumeCommand(headerSize, size int) error {
	frame, err := g.in.Peek(headerSize + size)
	if err != nil {
		return err
	}
	const timeToLiveBytes = 2
	if rest, ok := bytes.CutPrefix(frame[headerSize:], []byte("\x04PING")); ok && len(rest) >= timeToLiveBytes {
		g.onPing(rest[timeToLiveBytes:])
	}
	_, err = g.in.Discard(len(frame))
	return err
}

// endMessage must follow each message, whole or not.
func (g *guard) endMessage() {
	if g.charged > 0 {
		g.strangers.Add(-g.charged)
	}
	g.frames, g.size, g.charged = 0, 0, 0
}

// trust notes, between messages, that the peer has the key.
func (g *guard) trust() { g.strangers = nil }
