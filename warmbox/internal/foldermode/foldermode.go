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
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/supervisor"
)

// Answer does what a chmod asks, if it names a folder. It is a supervisor.Handler.
func Answer(call *supervisor.Call) error {
	caller, err := call.OpenCaller()
	if err != nil {
		return err
	}
	defer unix.Close(caller)
	dir, address, mode, flags := int32(call.Args[0]), call.Args[1], call.Args[2], uint64(0)
	switch call.Number {
	case unix.SYS_FCHMOD:
		mode, flags = call.Args[1], unix.AT_EMPTY_PATH
	case unix.SYS_FCHMODAT2:
		flags = call.Args[3]
	case unix.SYS_FCHMODAT:
	default: // chmod, which not every architecture has
		dir, address, mode = unix.AT_FDCWD, call.Args[0], call.Args[1]
	}
	name := ""
	if call.Number != unix.SYS_FCHMOD {
		name, err = readName(caller, address)
		if err != nil {
			return err
		}
	}
	if name == "" && flags&unix.AT_EMPTY_PATH == 0 {
		return unix.ENOENT
	}
	return hostfs.WithoutCapabilities(func() error {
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
