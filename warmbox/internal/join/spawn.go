package join

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/script"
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
	var s script.Script
	if p.Cgroup != "" {
		s.WriteFile(p.Cgroup+"/cgroup.procs", "0")
	}
	s.Add("limit the open files", unix.SYS_PRLIMIT64, 0, unix.RLIMIT_NOFILE, script.Address(&s, &p.OpenFiles), 0)
	for _, kind := range []string{"user", "cgroup", "ipc", "uts", "net", "pid", "mnt"} {
		namespace, err := b.open("ns/" + kind)
		if err != nil {
			return b.openFailure(err)
		}
		defer unix.Close(namespace)
		if !isOurs(namespace, kind) {
			s.Add("join the box's "+kind+" namespace", unix.SYS_SETNS, uintptr(namespace))
		}
	}
	// The first child is in the box. It exits at once, which gives the second to PID 1.
	s.Add("fork", unix.SYS_CLONE, uintptr(unix.SIGCHLD)).ThenWait = true
	s.Add("fork", unix.SYS_CLONE, uintptr(unix.SIGCHLD))
	s.Add("start a session", unix.SYS_SETSID)
	s.Add("create namespaces", unix.SYS_UNSHARE, unix.CLONE_NEWUSER)
	if p.Cgroup != "" { // it may not be the one that the box's namespace shows as the root
		s.Add("create namespaces", unix.SYS_UNSHARE, unix.CLONE_NEWCGROUP)
	}
	s.WriteFile("/proc/self/setgroups", "deny")
	s.WriteFile("/proc/self/uid_map", fmt.Sprintf("%d 0 1", p.UID))
	s.WriteFile("/proc/self/gid_map", fmt.Sprintf("%d 0 1", p.GID))
	s.SetCapabilities(reaper.CapSetPcap)
	pid, err := execute(&s, p.Socket, p.Argv, p.Env)
	if err == nil {
		script.Reap(pid)
	}
	return err
}

// StartBuilder starts this program as the builder of the boxes nested in b, and returns its pid, which
// the caller reaps. It is in b's user namespace, and in no other of b's.
func (b *Box) StartBuilder(socket int) (int, error) {
	namespace, err := b.open("ns/user")
	if err != nil {
		return 0, b.openFailure(err)
	}
	defer unix.Close(namespace)
	var s script.Script
	s.Add("join the box's user namespace", unix.SYS_SETNS, uintptr(namespace), unix.CLONE_NEWUSER)
	s.Add("start a session", unix.SYS_SETSID)
	s.Add("enter /", unix.SYS_CHDIR, s.Text("/"))
	s.SetCapabilities(unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_SYS_CHROOT, unix.CAP_SYS_PTRACE)
	return execute(&s, socket, []string{hostfs.Self}, reaper.BuilderEnv())
}

// execute ends s with a program, and returns once that has been executed. After an error, the first
// process has been reaped.
func execute(s *script.Script, socket int, argv, env []string) (int, error) {
	for fd := range uintptr(3) {
		s.Add("pass the socket", unix.SYS_DUP3, uintptr(socket), fd)
	}
	s.Add("run "+argv[0], unix.SYS_EXECVE, s.Text(argv[0]), s.Texts(argv), s.Texts(env))
	reports, theirs, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer reports.Close()
	pid, err := s.Start(theirs.Fd())
	theirs.Close()
	if err != nil {
		return 0, err
	}
	var report [script.ReportSize]byte
	_, err = io.ReadFull(reports, report[:])
	if errors.Is(err, io.EOF) {
		return pid, nil
	} else if err == nil {
		err = s.Failure(report)
	}
	script.Reap(pid)
	return 0, err
}
