// Package quickcall makes system calls that cannot block, without telling Go's scheduler.
//
// The first ordinary system call after a pause wakes the runtime's monitor thread, which then polls every
// 20 microseconds. A small cell has two such pauses, and that cost a third of the host's time. It is
// saved only if every call on the way is a quick one.
package quickcall

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// wakeEvery is how many quick calls are followed by an ordinary one. Only the monitor preempts a
// goroutine, so without it a flood of input could keep a lone thread from a deadline.
const wakeEvery = 512

var calls atomic.Uint32

func outcome(n, _ uintptr, errno syscall.Errno) (int, error) {
	if calls.Add(1)%wakeEvery == 0 {
		_, _, _ = syscall.Syscall(unix.SYS_GETPID, 0, 0, 0)
	}
	if errno != 0 {
		return -1, errno
	}
	return int(n), nil
}

// Read is read(2), for a descriptor that is non-blocking.
func Read(fd int, into []byte) (int, error) {
	return outcome(syscall.RawSyscall(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(into))), uintptr(len(into))))
}

// Send writes what a socket takes at once, and raises no SIGPIPE.
func Send(fd int, data []byte) (int, error) {
	return outcome(syscall.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)),
		unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT, 0, 0))
}

// Ready returns the events that an epoll descriptor has now.
func Ready(epoll int, events []unix.EpollEvent) (int, error) {
	return outcome(syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(unsafe.SliceData(events))), uintptr(len(events)), 0, 0, 0))
}

// Conn returns a connection that reads and writes by quick calls, and waits in Go's poller as conn does.
// One that is no socket, as under TLS, is returned as it is.
func Conn(conn net.Conn) net.Conn {
	if socket, ok := conn.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			return &quickConn{conn, raw}
		}
	}
	return conn
}

type quickConn struct {
	net.Conn
	raw syscall.RawConn
}

func (c *quickConn) Read(into []byte) (int, error) {
	var n int
	var err error
	failure := c.raw.Read(func(fd uintptr) bool {
		n, err = Read(int(fd), into)
		return !errors.Is(err, unix.EAGAIN)
	})
	switch {
	case failure != nil:
		return 0, failure
	case err != nil:
		return 0, os.NewSyscallError("read", err)
	case n == 0 && len(into) > 0:
		return 0, io.EOF
	}
	return n, nil
}

// Write leaves all that the socket does not take at once, and any error, to the ordinary way.
// Unlike a net.Conn's, it must not be called again before it has returned.
func (c *quickConn) Write(data []byte) (int, error) {
	var sent int
	_ = c.raw.Write(func(fd uintptr) bool {
		n, _ := Send(int(fd), data)
		sent = max(n, 0)
		return true
	})
	if sent == len(data) {
		return sent, nil
	}
	rest, err := c.Conn.Write(data[sent:])
	return sent + rest, err
}
