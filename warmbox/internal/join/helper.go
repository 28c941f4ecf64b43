package join

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/script"
)

// mailbox is the memory that the host and its helper share. It holds one system call at a time.
type mailbox struct {
	number        uintptr
	args          [6]uintptr
	result, errno uintptr
	counter       uint64 // what the helper reads from and writes to its event descriptors
	data          [3 * unix.PathMax]byte
}

// helper is a forked process that makes the system calls that the host sends it. Only a process with
// one thread can join a user namespace, and a Go program has several. The two share one table of
// descriptors, so each can use what the other opens.
//
// It belongs to the goroutine that called withHelper.
type helper struct {
	ctx             context.Context
	mail            *mailbox
	asked, answered int // event descriptors
	process         int // a pidfd
}

// cancelCheckMillis is how often a call that does not return looks at its context.
const cancelCheckMillis = 50

// withHelper runs work with a new helper, and then ends it.
func withHelper(ctx context.Context, work func(*helper) error) error {
	// The helper's parent-death signal follows the thread that forked.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	memory, err := unix.Mmap(-1, 0, int(unsafe.Sizeof(mailbox{})), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANONYMOUS)
	if err != nil {
		return fmt.Errorf("cannot start a helper process: %w", err)
	}
	defer func() { _ = unix.Munmap(memory) }()
	h := &helper{ctx: ctx, mail: (*mailbox)(unsafe.Pointer(&memory[0])), asked: -1, answered: -1, process: -1}
	defer func() { reaper.CloseAll([]int{h.asked, h.answered, h.process}) }()
	pid, err := h.start()
	if err != nil {
		return fmt.Errorf("cannot start a helper process: %w", err)
	}
	defer func() {
		_ = unix.PidfdSendSignal(h.process, unix.SIGKILL, nil, 0)
		if ctx.Err() != nil { // it may be stuck on a file system that does not answer
			go script.Reap(pid)
		} else {
			script.Reap(pid)
		}
	}()
	return work(h)
}

func (h *helper) start() (pid int, err error) {
	for _, event := range []*int{&h.asked, &h.answered} {
		*event, err = unix.Eventfd(0, unix.EFD_CLOEXEC)
		if err != nil {
			return 0, err
		}
	}
	process, child := int32(-1), uintptr(0)
	err = script.WithSignalsBlocked(func() (errno syscall.Errno) {
		child, errno = fork(h.mail, uintptr(h.asked), uintptr(h.answered), uintptr(os.Getpid()), &process)
		return errno
	})
	h.process = int(process)
	return int(child), err
}

// fork starts the helper, and returns only in the host. The helper has a copy of Go's runtime with
// none of its threads, so it must not allocate, grow its stack, or call the race detector.
//
//go:nosplit
//go:norace
//go:nocheckptr
func fork(mail *mailbox, asked, answered, host uintptr, process *int32) (uintptr, syscall.Errno) {
	// The first three arguments of clone are the same on amd64 and arm64.
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, unix.CLONE_FILES|unix.CLONE_PIDFD, 0, uintptr(unsafe.Pointer(process)), 0, 0, 0)
	if errno != 0 || pid != 0 {
		return pid, errno
	}
	_, _, errno = syscall.RawSyscall6(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0, 0)
	for errno == 0 {
		if parent, _, _ := syscall.RawSyscall6(unix.SYS_GETPPID, 0, 0, 0, 0, 0, 0); parent != host {
			break
		}
		_, _, errno = syscall.RawSyscall6(unix.SYS_READ, asked, uintptr(unsafe.Pointer(&mail.counter)), 8, 0, 0, 0)
		if errno != 0 {
			break
		}
		a := &mail.args
		mail.result, _, errno = syscall.RawSyscall6(mail.number, a[0], a[1], a[2], a[3], a[4], a[5])
		mail.errno = uintptr(errno)
		_, _, errno = syscall.RawSyscall6(unix.SYS_WRITE, answered, uintptr(unsafe.Pointer(&mail.counter)), 8, 0, 0, 0)
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 1, 0, 0, 0, 0, 0)
	}
}

func (h *helper) dieWithHost() error {
	_, err := h.call(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, int(unix.SIGKILL))
	return err
}

// call makes a system call in the helper. An argument is an int, or a string or []byte to pass by
// address. The result is -1 after an error.
func (h *helper) call(number uintptr, args ...any) (int, error) {
	if h.ctx.Err() != nil { // an earlier call may still be using the mailbox
		return -1, context.Cause(h.ctx)
	}
	h.mail.number, h.mail.args = number, [6]uintptr{}
	free := h.mail.data[:]
	for i, arg := range args {
		var data []byte
		switch arg := arg.(type) {
		case int:
			h.mail.args[i] = uintptr(arg)
			continue
		case string:
			data = append([]byte(arg), 0)
		case []byte:
			data = arg
		default:
			return -1, unix.EINVAL
		}
		if len(data) > min(len(free), unix.PathMax) {
			return -1, unix.ENAMETOOLONG
		}
		h.mail.args[i] = uintptr(unsafe.Pointer(&free[0]))
		free = free[copy(free, data):]
	}
	if err := h.exchange(); err != nil {
		return -1, err
	}
	if h.mail.errno != 0 {
		return -1, syscall.Errno(h.mail.errno)
	}
	return int(h.mail.result), nil
}

// exchange wakes the helper, and waits for its answer.
func (h *helper) exchange() error {
	counter := [8]byte{1}
	if _, err := unix.Write(h.asked, counter[:]); err != nil {
		return err
	}
	for {
		events := []unix.PollFd{{Fd: int32(h.answered), Events: unix.POLLIN}, {Fd: int32(h.process), Events: unix.POLLIN}}
		_, err := unix.Poll(events, cancelCheckMillis)
		switch {
		case err != nil && !errors.Is(err, unix.EINTR):
			return err
		case events[0].Revents != 0:
			_, err := unix.Read(h.answered, counter[:])
			return err
		case events[1].Revents != 0:
			return errors.New("the helper process was killed")
		case h.ctx.Err() != nil:
			return context.Cause(h.ctx)
		}
	}
}
