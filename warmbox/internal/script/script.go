// Package script has a forked process make a fixed list of system calls. Only a process with one
// thread can enter a user namespace, and a Go program has several.
//
// Package reaper imports it, so it imports as little as that does.
package script

import (
	"errors"
	"runtime"
	"syscall"
	"unsafe"
)

// Step is a system call that is ready to be made.
type Step struct {
	OnResult    bool // its first argument is the result of the step before
	NeedsResult bool // a result of 0 is a failure, as when a read meets the end
	ThenWait    bool // of a fork: the parent waits for the child before it exits

	what   string
	number uintptr
	args   [5]uintptr
}

// Script is what a forked process does. After a fork of its own, the child goes on with the steps and
// the parent exits. Every signal stays blocked.
type Script struct {
	steps []Step
	kept  []any // what the steps point to
}

// Add appends a step. what completes "cannot ...". The result is valid until the next Add.
func (s *Script) Add(what string, number uintptr, args ...uintptr) *Step {
	next := Step{what: what, number: number}
	copy(next.args[:], args)
	s.steps = append(s.steps, next)
	return &s.steps[len(s.steps)-1]
}

// Address keeps value on the heap, where it does not move, for as long as s lives.
func Address[T any](s *Script, value *T) uintptr {
	s.kept = append(s.kept, value)
	return uintptr(unsafe.Pointer(value))
}

// Text returns the address of a C string.
func (s *Script) Text(text string) uintptr { return Address(s, &append([]byte(text), 0)[0]) }

// Texts returns the address of a list of C strings.
func (s *Script) Texts(texts []string) uintptr {
	list := make([]uintptr, len(texts)+1)
	for i, text := range texts {
		list[i] = s.Text(text)
	}
	return Address(s, &list[0])
}

// WriteFile writes to a file that exists, and leaves it open until the next exec.
func (s *Script) WriteFile(path, data string) {
	s.Add("open "+path, syscall.SYS_OPENAT, 0, s.Text(path), syscall.O_WRONLY|syscall.O_CLOEXEC)
	s.Add("write "+path, syscall.SYS_WRITE, 0, s.Text(data), uintptr(len(data))).OnResult = true
}

// CloseFrom closes every descriptor from first up.
func (s *Script) CloseFrom(first uintptr) {
	const sysCloseRange, last = 436, 1<<32 - 1
	s.Add("close descriptors", sysCloseRange, first, last)
}

// SetCapabilities keeps only those, also across an exec.
func (s *Script) SetCapabilities(kept ...uintptr) {
	const version3, ambient, raise = 0x20080522, 47, 2
	var set uint32
	for _, capability := range kept {
		set |= 1 << capability
	}
	s.Add("drop capabilities", syscall.SYS_CAPSET, Address(s, &[2]uint32{version3}), Address(s, &[6]uint32{set, set, set}))
	for _, capability := range kept {
		s.Add("keep a capability", syscall.SYS_PRCTL, ambient, raise, capability)
	}
}

// ReportSize is the length of what a step that fails writes.
const ReportSize = 8

// Start forks the process, which the caller must reap. A step that fails ends it, and is reported on
// the descriptor that then has the number reports.
func (s *Script) Start(reports uintptr) (int, error) {
	var pid uintptr
	err := WithSignalsBlocked(func() (errno syscall.Errno) {
		pid, errno = fork(s.steps, reports, new([2]uint32))
		return errno
	})
	runtime.KeepAlive(s)
	if err != nil {
		return 0, errors.New("cannot start a helper process: " + err.Error())
	}
	return int(pid), nil
}

// Failure returns the error that a report stands for.
func (s *Script) Failure(report [ReportSize]byte) error {
	words := (*[2]uint32)(unsafe.Pointer(&report))
	return &Error{s.steps[words[0]].what, syscall.Errno(words[1])}
}

// Error is a step that failed.
type Error struct {
	what  string
	errno syscall.Errno
}

func (e *Error) Error() string { return "cannot " + e.what + ": " + e.errno.Error() }
func (e *Error) Unwrap() error { return e.errno }

// WithSignalsBlocked calls fork. Go's signal handlers must never run in its child, which keeps this mask.
func WithSignalsBlocked(fork func() syscall.Errno) error {
	const setMask, maskSize = 2, 8
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	all, before := ^uint64(0), uint64(0)
	_, _, errno := syscall.RawSyscall6(syscall.SYS_RT_SIGPROCMASK, setMask, uintptr(unsafe.Pointer(&all)), uintptr(unsafe.Pointer(&before)), maskSize, 0, 0)
	if errno == 0 {
		errno = fork()
		_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGPROCMASK, setMask, uintptr(unsafe.Pointer(&before)), 0, maskSize, 0, 0)
	}
	if errno != 0 {
		return errno
	}
	return nil
}

// Reap waits for a process that was forked here.
func Reap(pid int) {
	for {
		if _, err := syscall.Wait4(pid, nil, syscall.WALL, nil); !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

// fork returns only in the parent. The child has a copy of Go's runtime with none of its threads, so it
// must not allocate, grow its stack, or call the race detector.
//
//go:nosplit
//go:norace
//go:nocheckptr
func fork(steps []Step, reports uintptr, report *[2]uint32) (uintptr, syscall.Errno) {
	result, _, errno := syscall.RawSyscall6(syscall.SYS_CLONE, uintptr(syscall.SIGCHLD), 0, 0, 0, 0, 0)
	if errno != 0 || result != 0 {
		return result, errno
	}
	for i := range steps {
		next := &steps[i]
		if next.OnResult {
			next.args[0] = result
		}
		result, _, errno = syscall.RawSyscall6(next.number, next.args[0], next.args[1], next.args[2], next.args[3], next.args[4], 0)
		if errno == 0 && result == 0 && next.NeedsResult {
			errno = syscall.EPIPE
		}
		if errno != 0 {
			report[0], report[1] = uint32(i), uint32(errno)
			_, _, _ = syscall.RawSyscall6(syscall.SYS_WRITE, reports, uintptr(unsafe.Pointer(report)), ReportSize, 0, 0, 0)
			break
		}
		if next.number == syscall.SYS_CLONE && result != 0 {
			if next.ThenWait {
				_, _, _ = syscall.RawSyscall6(syscall.SYS_WAIT4, result, 0, 0, 0, 0, 0)
			}
			break
		}
	}
	for {
		_, _, _ = syscall.RawSyscall6(syscall.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
}
