// Package foldermode lets a box whose files belong to root give a folder the set-group-ID or the
// set-user-ID bit, as `cp -a` and `git init --shared` do.
//
// The box's filter keeps those bits off files, and cannot tell a folder from a file. So it hands each
// such chmod to the host, which makes the change itself if it finds a folder. The box's own call never
// goes ahead, so nothing is gained by swapping the path meanwhile.
package foldermode

import (
	"bytes"
	"errors"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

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
	_     uint32
}

// Serve answers a filter's listener, which it takes over, until the result is closed. Close that only
// once the box has ended: a box whose filter has no listener could install its own.
func Serve(listener int) *os.File {
	_ = unix.SetNonblock(listener, true) // so that Go's poller takes it
	file := os.NewFile(uintptr(listener), "seccomp listener")
	if raw, err := file.SyscallConn(); err == nil {
		go func() { _ = raw.Read(answerAll) }()
	}
	return file
}

// answerAll answers the calls that wait, and reports whether no more can come.
func answerAll(listener uintptr) bool {
	for {
		// Receiving blocks, whatever the descriptor's flags.
		state := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(state, 0); errors.Is(err, unix.EINTR) || state[0].Revents&unix.POLLERR != 0 {
			continue
		}
		if state[0].Revents&unix.POLLIN == 0 {
			return state[0].Revents&unix.POLLHUP != 0
		}
		var call notification
		if err := control(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&call)); err != nil {
			continue // the caller was interrupted or killed
		}
		answer := response{id: call.id}
		if err := call.perform(listener); err != nil {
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

// perform does what the call asks, if it names a folder.
func (n *notification) perform(listener uintptr) error {
	caller, err := unix.Open("/proc/"+strconv.Itoa(int(n.thread)), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return unix.EPERM
	}
	defer unix.Close(caller)
	// While the call waits, its thread's number has gone to no other.
	if err := control(listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&n.id)); err != nil {
		return err
	}
	dir, address, mode, flags := int32(n.args[0]), n.args[1], n.args[2], uint64(0)
	switch n.number {
	case unix.SYS_FCHMOD:
		mode, flags = n.args[1], unix.AT_EMPTY_PATH
	case unix.SYS_FCHMODAT2:
		flags = n.args[3]
	case unix.SYS_FCHMODAT:
	default: // chmod, which not every architecture has
		dir, address, mode = unix.AT_FDCWD, n.args[0], n.args[1]
	}
	name := ""
	if n.number != unix.SYS_FCHMOD {
		name, err = readName(caller, address)
		if err != nil {
			return err
		}
	}
	if name == "" && flags&unix.AT_EMPTY_PATH == 0 {
		return unix.ENOENT
	}
	return withoutCapabilities(func() error {
		target, err := find(caller, dir, name, flags&unix.AT_SYMLINK_NOFOLLOW == 0)
		if err != nil {
			return err
		}
		defer unix.Close(target)
		var st unix.Stat_t
		if unix.Fstat(target, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR {
			return unix.EPERM
		}
		// The descriptor is of the box's own mount, so what is read-only there stays so.
		return unix.Chmod("/proc/self/fd/"+strconv.Itoa(target), uint32(mode&0o7777))
	})
}

// readName reads a path from the caller's memory.
func readName(caller int, address uint64) (string, error) {
	memory, err := unix.Openat(caller, "mem", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", unix.EPERM
	}
	defer unix.Close(memory)
	buffer := make([]byte, unix.PathMax)
	n, _ := unix.Pread(memory, buffer, int64(address))
	name, _, ended := bytes.Cut(buffer[:max(n, 0)], []byte{0})
	if !ended {
		return "", unix.EFAULT
	}
	return string(name), nil
}

// find opens what the caller means by a name in one of its folders. No name leads out of the box's root.
func find(caller int, dir int32, name string, follow bool) (int, error) {
	const flags = unix.O_PATH | unix.O_CLOEXEC
	start := "cwd"
	if dir != unix.AT_FDCWD {
		start = "fd/" + strconv.Itoa(int(dir))
	}
	// This is how C libraries change a mode without following a link.
	number, isDescriptor := strings.CutPrefix(name, "/proc/self/fd/")
	if _, err := strconv.Atoi(number); isDescriptor && err == nil {
		start, name = "fd/"+number, ""
	}
	if name == "" {
		return unix.Openat(caller, start, flags, 0)
	}
	if !path.IsAbs(name) {
		buffer := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(caller, start, buffer)
		if err != nil {
			return -1, err
		}
		name = string(buffer[:n]) + "/" + name
	}
	root, err := unix.Openat(caller, "root", flags, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(root)
	how := unix.OpenHow{Flags: flags, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	if !follow {
		how.Flags |= unix.O_NOFOLLOW
	}
	for tries := 0; ; tries++ {
		// A rename anywhere on the machine can make it ask for another try.
		if fd, err := unix.Openat2(root, name, &how); !errors.Is(err, unix.EAGAIN) || tries == 100 {
			return fd, err
		}
	}
}

// withoutCapabilities calls do with no more rights over files than the box has.
func withoutCapabilities(do func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	none := held
	none[0].Effective, none[1].Effective = 0, 0
	if err := unix.Capset(&header, &none[0]); err != nil {
		return err
	}
	return errors.Join(do(), unix.Capset(&header, &held[0]))
}
