package shimlink

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/quickcall"
)

const (
	readSize = 64 << 10
	// maxRound is the most that one round takes from a descriptor. No pipe holds more, so a round
	// sees all that was written before it, and a flood on one descriptor holds up no other.
	maxRound = 1 << 20
	// gatherText is the pause after a little text. A printing loop then wakes the host once a
	// millisecond instead of once a line. A frame ends the pause.
	gatherText = time.Millisecond
)

// Receiver is told what a box says, in order, from one goroutine.
type Receiver interface {
	// Text is given valid UTF-8.
	Text(Stream, string)
	Frame(Frame)
	// Broken is called once if the control socket carries something that is not a frame.
	Broken(error)
	// Settle follows each batch of calls. While it blocks, nothing is read.
	Settle()
}

// Link reads a box's control socket and output pipes, and writes to the socket.
// The descriptors must be non-blocking, and stay the caller's to close after Finish.
type Link struct {
	control int
	pipes   [2]int
	epoll   int
	poller  *os.File // epoll, as the runtime's poller waits on it

	// These belong to the link's one goroutine, which Open starts and Finish ends.
	decoder      decoder
	merger       merger
	buffer       []byte
	frames       []Frame
	controlEnded bool // the control socket is no longer read

	finishing atomic.Bool
	finished  chan struct{}

	mu     sync.Mutex
	unsent []byte
	closed bool // nothing more can be sent
}

// Open starts reading. control is -1 where there is no shim. Results and displays larger than
// maxDisplay arrive without their parts.
func Open(control, stdout, stderr, maxDisplay int, to Receiver) (*Link, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("watching the box's output: %w", err)
	}
	err = unix.SetNonblock(epoll, true)
	for _, fd := range []int{control, stdout, stderr} {
		if err == nil && fd >= 0 {
			err = unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
		}
	}
	if err != nil {
		unix.Close(epoll)
		return nil, fmt.Errorf("watching the box's output: %w", err)
	}
	l := &Link{
		control: control, pipes: [2]int{stdout, stderr}, epoll: epoll, poller: os.NewFile(uintptr(epoll), "box"),
		decoder: decoder{maxDisplay: maxDisplay}, merger: merger{to: to}, buffer: make([]byte, readSize),
		controlEnded: control < 0, closed: control < 0, finished: make(chan struct{}),
	}
	go l.run()
	return l, nil
}

// Send writes data to the control socket without waiting: what does not fit goes out later.
func (l *Link) Send(data []byte) error { return l.send(data, nil) }

// SendWith is Send with descriptors attached. It fails unless the socket takes the data at once.
func (l *Link) SendWith(data []byte, fds ...int) error { return l.send(data, unix.UnixRights(fds...)) }

// Unsent returns how many bytes wait for the box to read them.
func (l *Link) Unsent() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.unsent)
}

func (l *Link) send(data, rights []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return unix.EPIPE
	}
	if len(l.unsent) > 0 {
		if rights != nil {
			return unix.EAGAIN
		}
		l.unsent = append(l.unsent, data...)
		return nil
	}
	var n int
	var err error
	if rights == nil {
		n, err = quickcall.Send(l.control, data)
	} else {
		n, err = unix.SendmsgN(l.control, data, rights, nil, unix.MSG_NOSIGNAL)
	}
	if err != nil && (rights != nil || !errors.Is(err, unix.EAGAIN)) {
		return err
	}
	l.unsent = data[max(n, 0):]
	if len(l.unsent) == 0 {
		l.unsent = nil
		return nil
	}
	return l.watchControl()
}

func (l *Link) sendRest() {
	l.mu.Lock()
	defer l.mu.Unlock()
	n, err := unix.SendmsgN(l.control, l.unsent, nil, nil, unix.MSG_NOSIGNAL)
	if errors.Is(err, unix.EAGAIN) {
		return
	}
	l.unsent = l.unsent[max(n, 0):]
	if err != nil || len(l.unsent) == 0 {
		l.unsent = nil
		_ = l.watchControl() // fails only once the socket is no longer watched
	}
}

// watchControl needs l.mu.
func (l *Link) watchControl() error {
	events := uint32(unix.EPOLLIN)
	if len(l.unsent) > 0 {
		events |= unix.EPOLLOUT
	}
	return unix.EpollCtl(l.epoll, unix.EPOLL_CTL_MOD, l.control, &unix.EpollEvent{Events: events, Fd: int32(l.control)})
}

// Finish delivers what the descriptors still hold, and stops. It is called once.
func (l *Link) Finish() {
	l.finishing.Store(true)
	_ = l.poller.SetReadDeadline(time.Unix(1, 0))
	<-l.finished
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed, l.unsent = true, nil
	l.poller.Close()
}

func (l *Link) run() {
	defer close(l.finished)
	if conn, err := l.poller.SyscallConn(); err == nil {
		_ = conn.Read(func(uintptr) bool { // ends with Finish's deadline
			for more := true; more && !l.finishing.Load(); {
				var trickle bool
				more, trickle = l.round()
				if trickle {
					l.gather()
				}
			}
			return l.finishing.Load()
		})
	}
	l.round()
	l.merger.flush()
	l.merger.to.Settle()
}

// round reads the socket, then the pipes, and delivers. It reports whether more may be waiting,
// and whether a little text was all that came.
func (l *Link) round() (more, trickle bool) {
	var broken error
	if !l.controlEnded {
		_, open := l.drain(l.control, func(data []byte) bool {
			l.frames, broken = l.decoder.feed(l.frames, data)
			return broken == nil
		})
		if !open {
			l.controlEnded = true
			l.forget(l.control)
			l.mu.Lock()
			l.closed = true
			l.mu.Unlock()
		}
	}

	var events [3]unix.EpollEvent
	ready, err := quickcall.Ready(l.epoll, events[:])
	for errors.Is(err, unix.EINTR) {
		ready, err = quickcall.Ready(l.epoll, events[:])
	}
	text := 0
	for _, event := range events[:max(ready, 0)] {
		switch fd := int(event.Fd); {
		case fd == l.pipes[Stdout]:
			text += l.readPipe(Stdout)
		case fd == l.pipes[Stderr]:
			text += l.readPipe(Stderr)
		case event.Events&unix.EPOLLOUT != 0:
			l.sendRest()
		}
	}

	frames := len(l.frames)
	if frames > 0 || text > 0 {
		l.merger.deliver(l.frames)
		clear(l.frames)
		l.frames = l.frames[:0]
		l.merger.to.Settle()
	}
	if broken != nil {
		l.merger.to.Broken(broken)
	}
	return ready > 0, frames == 0 && text > 0 && text < readSize/4
}

func (l *Link) readPipe(s Stream) int {
	n, open := l.drain(l.pipes[s], func(data []byte) bool {
		l.merger.add(s, data)
		return true
	})
	if !open {
		l.forget(l.pipes[s])
	}
	return n
}

// drain hands what fd holds to take, and reports how much that was and whether to read fd again.
func (l *Link) drain(fd int, take func([]byte) bool) (total int, open bool) {
	for total < maxRound {
		n, err := quickcall.Read(fd, l.buffer)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case errors.Is(err, unix.EAGAIN):
			return total, true
		case n <= 0 || !take(l.buffer[:n]):
			return total, false
		}
		total += n
		if n < len(l.buffer) && !l.finishing.Load() {
			break
		}
	}
	return total, true
}

func (l *Link) forget(fd int) { _ = unix.EpollCtl(l.epoll, unix.EPOLL_CTL_DEL, fd, nil) }

// gather lets text pile up. Epoll ignores the pipes meanwhile, or each write would pay to wake
// the runtime's poller.
func (l *Link) gather() {
	watch := func(events uint32) {
		for _, fd := range l.pipes {
			_ = unix.EpollCtl(l.epoll, unix.EPOLL_CTL_MOD, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)}) // fails for one that has ended
		}
	}
	watch(0)
	l.pause(gatherText)
	watch(unix.EPOLLIN)
}

// pause waits until the socket has something, for at most limit.
func (l *Link) pause(limit time.Duration) {
	watch := []unix.PollFd{{Fd: int32(l.control), Events: unix.POLLIN}}
	if l.controlEnded {
		watch = nil
	}
	wait := unix.NsecToTimespec(int64(limit))
	_, _ = unix.Ppoll(watch, &wait, nil) // an early return costs only a wake-up
}

// ReadFrame waits for the one small frame that a socket is due to carry.
func ReadFrame(fd int, timeout time.Duration) (Frame, error) {
	var d decoder
	buffer := make([]byte, 1024)
	for deadline, total := time.Now().Add(timeout), 0; total < len(buffer); {
		n, err := unix.Read(fd, buffer)
		switch {
		case n > 0:
			total += n
			frames, err := d.feed(nil, buffer[:n])
			if len(frames) > 0 {
				return frames[0], nil
			} else if err != nil {
				return Frame{}, err
			}
		case !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR):
			return Frame{}, errors.New("the socket was closed")
		case !time.Now().Before(deadline):
			return Frame{}, os.ErrDeadlineExceeded
		default:
			wait := unix.NsecToTimespec(max(0, int64(time.Until(deadline))))
			_, _ = unix.Ppoll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, &wait, nil)
		}
	}
	return Frame{}, errors.New("the frame is too long")
}
