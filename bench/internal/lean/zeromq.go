package lean

import (
	"bufio"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"time"

	"golang.org/x/sys/unix"
)

// ZMTP 3.0 frame flags.
const (
	flagMore    = 1
	flagLong    = 2
	flagCommand = 4
)

const (
	delimiter = "<IDS|MSG>"
	maxFrame  = 64 << 20
)

// DialZeroMQ connects to a kernel on loopback, waiting until it listens and has welcomed the
// subscription, so that no output can be missed.
func DialZeroMQ(ctx context.Context, shellPort, iopubPort int, key string) (*Client, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	z := &zeromq{mac: hmac.New(sha256.New, []byte(key))}
	var err error
	z.shell, err = dial(ctx, shellPort, "DEALER")
	if err != nil {
		return nil, err
	}
	z.iopub, err = dial(ctx, iopubPort, "SUB")
	if err != nil {
		z.shell.close()
		return nil, err
	}
	err = z.iopub.write(appendFrame(nil, 0, []byte{1}))
	if err == nil {
		_, err = readMessage(z.iopub.in)
	}
	if err != nil {
		z.close()
		return nil, fmt.Errorf("subscribing: %w", err)
	}
	return newClient(z), nil
}

type zeromq struct {
	shell, iopub *socket
	mac          hash.Hash
}

func (z *zeromq) sign(m message) []byte {
	z.mac.Reset()
	for _, part := range [][]byte{m.header, m.parent, m.metadata, m.content} {
		z.mac.Write(part)
	}
	return hex.AppendEncode(nil, z.mac.Sum(nil))
}

func (z *zeromq) encode(m message) []byte {
	var wire []byte
	for _, part := range [][]byte{[]byte(delimiter), z.sign(m), m.header, m.parent, m.metadata} {
		wire = appendFrame(wire, flagMore, part)
	}
	return appendFrame(wire, 0, m.content)
}

func (z *zeromq) send(wire []byte) error { return z.shell.write(wire) }

// receive reads iopub to its end before the shell channel. The reply waits in the socket's buffer
// meanwhile, so one thread needs no poll.
func (z *zeromq) receive(idle bool) (message, error) {
	if idle {
		return readMessage(z.shell.in)
	}
	return readMessage(z.iopub.in)
}

func (z *zeromq) verify(m message) error {
	if !hmac.Equal(z.sign(m), m.signature) {
		return fmt.Errorf("wrong signature on %s", m.kind())
	}
	return nil
}

func (z *zeromq) close() {
	z.shell.close()
	z.iopub.close()
}

func appendFrame(wire []byte, flags byte, body []byte) []byte {
	if len(body) > 255 {
		wire = binary.BigEndian.AppendUint64(append(wire, flags|flagLong), uint64(len(body)))
	} else {
		wire = append(wire, flags, byte(len(body)))
	}
	return append(wire, body...)
}

func readFrame(in *bufio.Reader) (flags byte, body []byte, err error) {
	var head [9]byte
	if _, err := io.ReadFull(in, head[:2]); err != nil {
		return 0, nil, err
	}
	size := uint64(head[1])
	if head[0]&flagLong != 0 {
		if _, err := io.ReadFull(in, head[2:]); err != nil {
			return 0, nil, err
		}
		size = binary.BigEndian.Uint64(head[1:])
	}
	if size > maxFrame {
		return 0, nil, fmt.Errorf("a frame of %d bytes is too large", size)
	}
	body = make([]byte, size)
	_, err = io.ReadFull(in, body)
	return head[0], body, err
}

func readMessage(in *bufio.Reader) (message, error) {
	frames := make([][]byte, 0, 8)
	for more := true; more; {
		flags, body, err := readFrame(in)
		if err != nil {
			return message{}, err
		}
		if flags&flagCommand == 0 {
			frames, more = append(frames, body), flags&flagMore != 0
		}
	}
	for ; len(frames) >= 6; frames = frames[1:] {
		if string(frames[0]) == delimiter {
			return message{frames[1], frames[2], frames[3], frames[4], frames[5]}, nil
		}
	}
	return message{}, errors.New("not a Jupyter message")
}

// socket blocks in the system call, which spares each wait a trip through Go's poller.
type socket struct {
	fd int
	in *bufio.Reader
}

func dial(ctx context.Context, port int, kind string) (*socket, error) {
	for ctx.Err() == nil {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		s := &socket{fd: fd}
		if unix.Connect(fd, &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}) != nil {
			s.close()
			time.Sleep(500 * time.Microsecond)
			continue
		}
		if err := s.greet(kind); err != nil {
			s.close()
			return nil, fmt.Errorf("greeting port %d: %w", port, err)
		}
		return s, nil
	}
	return nil, fmt.Errorf("nothing listens on port %d: %w", port, context.Cause(ctx))
}

func (s *socket) greet(kind string) error {
	s.in = bufio.NewReaderSize(s, 256<<10)
	timeout := unix.NsecToTimeval(patience.Nanoseconds())
	greeting := make([]byte, 64)
	copy(greeting, "\xff\x00\x00\x00\x00\x00\x00\x00\x00\x7f\x03\x00NULL")
	err := errors.Join(
		unix.SetsockoptInt(s.fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		unix.SetsockoptTimeval(s.fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &timeout),
		s.write(greeting))
	if err != nil {
		return err
	}
	if _, err := io.ReadFull(s.in, greeting); err != nil {
		return err
	}
	ready := binary.BigEndian.AppendUint32([]byte("\x05READY\x0bSocket-Type"), uint32(len(kind)))
	if err := s.write(appendFrame(nil, flagCommand, append(ready, kind...))); err != nil {
		return err
	}
	_, _, err = readFrame(s.in)
	return err
}

func (s *socket) Read(p []byte) (int, error) {
	for {
		n, err := unix.Read(s.fd, p)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case errors.Is(err, unix.EAGAIN):
			return 0, fmt.Errorf("the kernel was silent for %v", patience)
		case err != nil:
			return 0, err
		case n == 0:
			return 0, io.EOF
		}
		return n, nil
	}
}

func (s *socket) write(p []byte) error {
	for len(p) > 0 {
		n, err := unix.Write(s.fd, p)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		p = p[max(n, 0):]
	}
	return nil
}

func (s *socket) close() { _ = unix.Close(s.fd) }
