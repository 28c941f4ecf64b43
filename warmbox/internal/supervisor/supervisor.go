// Package supervisor answers the system calls that a box's seccomp filter leaves to the host.
package supervisor

import (
	"errors"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Proceed is what a Handler returns to let the kernel make the call. It is safe only where nothing that
// was checked can change, since another thread can rewrite what an argument points to.
var Proceed = errors.New("the call goes ahead") //nolint:errname,revive,staticcheck // it is no failure, as with fs.SkipDir

// Handler answers a call: with success for nil, or else with the error's number, or EPERM.
type Handler func(*Call) error

// Call is a system call that waits for its answer.
type Call struct {
	Number uint32
	Args   [6]uint64
	Thread int // as the host sees it

	id       uint64
	listener uintptr
}

// notification and response are the kernel's seccomp_notif and seccomp_notif_resp.
type notification struct {
	id        uint64
	thread, _ uint32
	number, _ uint32
	_         uint64
	args      [6]uint64
}

type response struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// Serve answers a filter's listener, which it takes over, until the result is closed. Close that only
// once the box has ended: a box whose filter has no listener could install its own.
func Serve(listener int, handle Handler) *os.File {
	_ = unix.SetNonblock(listener, true) // so that Go's poller takes it
	file := os.NewFile(uintptr(listener), "seccomp listener")
	if raw, err := file.SyscallConn(); err == nil {
		go func() { _ = raw.Read(handle.answerAll) }()
	}
	return file
}

// answerAll answers the calls that wait, and reports whether no more can come.
func (handle Handler) answerAll(listener uintptr) bool {
	for {
		// Receiving blocks, whatever the descriptor's flags.
		state := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(state, 0); errors.Is(err, unix.EINTR) || state[0].Revents&unix.POLLERR != 0 {
			continue
		}
		if state[0].Revents&unix.POLLIN == 0 {
			return state[0].Revents&unix.POLLHUP != 0
		}
		var n notification
		if err := control(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)); err != nil {
			continue // the caller was interrupted or killed
		}
		answer := response{id: n.id}
		if err := handle(&Call{n.number, n.args, int(n.thread), n.id, listener}); errors.Is(err, Proceed) {
			answer.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
		} else if err != nil {
			errno := unix.EPERM
			_ = errors.As(err, &errno)
			answer.errno = -int32(errno)
		}
		for errors.Is(control(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer)), unix.EINTR) {
			continue
		}
	}
}

func control(listener, request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}

// IsWaiting reports whether the call still waits. If so, its thread's number has gone to no other.
func (c *Call) IsWaiting() bool {
	return control(c.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id)) == nil
}

// OpenCaller returns a handle of the calling thread's folder in /proc, which the caller closes.
func (c *Call) OpenCaller() (int, error) {
	caller, err := unix.Open("/proc/"+strconv.Itoa(c.Thread), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, unix.EPERM
	}
	if !c.IsWaiting() {
		_ = unix.Close(caller)
		return -1, unix.ESRCH
	}
	return caller, nil
}
