package join

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Program is a trusted program to start in a box that has run nothing yet.
type Program struct {
	Argv, Env []string // Argv[0] is a path in the box
	Socket    int      // becomes its descriptors 0, 1 and 2
	UID, GID  int      // what its own user namespace calls the box's uid 0 and gid 0
	Cgroup    string   // the host's folder of the cgroup to join, or ""
	OpenFiles unix.Rlimit
}

// Spawn starts p in all the box's namespaces, as a child of its PID 1, in a new session and a new
// user namespace. It returns once p has been executed, with no capability but reaper.CapSetPcap.
func (b *Box) Spawn(p Program) error {
	var s script
	if p.Cgroup != "" {
		s.writeFile(p.Cgroup+"/cgroup.procs", "0")
	}
	s.add("limit the open files", unix.SYS_PRLIMIT64, 0, unix.RLIMIT_NOFILE, address(&s, &p.OpenFiles), 0)
	for _, kind := range []string{"user", "cgroup", "ipc", "uts", "net", "pid", "mnt"} {
		namespace, err := b.open("ns/" + kind)
		if err != nil {
			return b.openFailure(err)
		}
		defer unix.Close(namespace)
		if !isOurs(namespace, kind) {
			s.add("join the box's "+kind+" namespace", unix.SYS_SETNS, uintptr(namespace))
		}
	}
	// The first child is in the box. It exits at once, which gives the second to PID 1.
	s.add("fork", unix.SYS_CLONE, uintptr(unix.SIGCHLD)).thenWait = true
	s.add("fork", unix.SYS_CLONE, uintptr(unix.SIGCHLD))
	s.add("start a session", unix.SYS_SETSID)
	s.add("create namespaces", unix.SYS_UNSHARE, unix.CLONE_NEWUSER)
	if p.Cgroup != "" { // it may not be the one that the box's namespace shows as the root
		s.add("create namespaces", unix.SYS_UNSHARE, unix.CLONE_NEWCGROUP)
	}
	s.writeFile("/proc/self/setgroups", "deny")
	s.writeFile("/proc/self/uid_map", fmt.Sprintf("%d 0 1", p.UID))
	s.writeFile("/proc/self/gid_map", fmt.Sprintf("%d 0 1", p.GID))
	const kept = 1 << reaper.CapSetPcap
	s.add("drop capabilities", unix.SYS_CAPSET, address(&s, &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}),
		address(&s, &[2]unix.CapUserData{{Effective: kept, Permitted: kept, Inheritable: kept}}))
	s.add("drop capabilities", unix.SYS_PRCTL, unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, reaper.CapSetPcap)
	for fd := range uintptr(3) {
		s.add("pass the socket", unix.SYS_DUP3, uintptr(p.Socket), fd)
	}
	s.add("run "+p.Argv[0], unix.SYS_EXECVE, s.text(p.Argv[0]), s.texts(p.Argv), s.texts(p.Env))
	return s.run()
}

// step is a system call that is ready to be made.
type step struct {
	what     string
	number   uintptr
	args     [5]uintptr
	onResult bool // its first argument is the result of the step before
	thenWait bool // of a fork: the parent waits for the child before it exits
}

// script is what a forked process does, with no help from the host. After a fork, the child goes on
// with the steps and the parent exits.
type script struct {
	steps []step
	kept  []any // what the steps point to
}

func (s *script) add(what string, number uintptr, args ...uintptr) *step {
	next := step{what: what, number: number}
	copy(next.args[:], args)
	s.steps = append(s.steps, next)
	return &s.steps[len(s.steps)-1]
}

// address keeps value on the heap, where it does not move, for as long as s lives.
func address[T any](s *script, value *T) uintptr {
	s.kept = append(s.kept, value)
	return uintptr(unsafe.Pointer(value))
}

func (s *script) text(text string) uintptr { return address(s, &append([]byte(text), 0)[0]) }

func (s *script) texts(texts []string) uintptr {
	list := make([]uintptr, len(texts)+1)
	for i, text := range texts {
		list[i] = s.text(text)
	}
	return address(s, &list[0])
}

func (s *script) writeFile(path, data string) {
	s.add("open "+path, unix.SYS_OPENAT, 0, s.text(path), unix.O_WRONLY|unix.O_CLOEXEC)
	s.add("write "+path, unix.SYS_WRITE, 0, s.text(data), uintptr(len(data))).onResult = true
}

// run returns when every process of the script has exited or executed a program.
func (s *script) run() error {
	reports, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reports.Close()
	var pid uintptr
	err = withSignalsBlocked(func() (errno syscall.Errno) {
		pid, errno = forkScript(s.steps, theirs.Fd(), new([2]uint32))
		return errno
	})
	runtime.KeepAlive(s)
	theirs.Close()
	if err != nil {
		return fmt.Errorf("cannot start a helper process: %w", err)
	}
	defer reap(int(pid))
	var report [8]byte
	if _, err := io.ReadFull(reports, report[:]); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	return fmt.Errorf("cannot %s: %w", s.steps[binary.NativeEndian.Uint32(report[:])].what, syscall.Errno(binary.NativeEndian.Uint32(report[4:])))
}

// forkScript returns only in the host, and has the limits of fork. A step that fails is written to
// the descriptor reports, with its errno.
//
//go:nosplit
//go:norace
//go:nocheckptr
func forkScript(steps []step, reports uintptr, report *[2]uint32) (uintptr, syscall.Errno) {
	result, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if errno != 0 || result != 0 {
		return result, errno
	}
	for i := range steps {
		next := &steps[i]
		if next.onResult {
			next.args[0] = result
		}
		result, _, errno = syscall.RawSyscall6(next.number, next.args[0], next.args[1], next.args[2], next.args[3], next.args[4], 0)
		if errno != 0 {
			report[0], report[1] = uint32(i), uint32(errno)
			_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, reports, uintptr(unsafe.Pointer(report)), unsafe.Sizeof(*report), 0, 0, 0)
			break
		}
		if next.number == unix.SYS_CLONE && result != 0 {
			if next.thenWait {
				_, _, _ = syscall.RawSyscall6(unix.SYS_WAIT4, result, 0, 0, 0, 0, 0)
			}
			break
		}
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
}
