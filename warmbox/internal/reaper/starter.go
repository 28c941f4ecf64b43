package reaper

import (
	"errors"
	"syscall"
	"unsafe"
)

// kern maps the user to uid 0, so in its boxes the command runs in a user namespace of its own,
// which maps that id back. The starter is this program, executed in that namespace. It takes a Spec
// on descriptor 0, confines itself, answers Started, and becomes the command. The socket then
// closes, or first carries the reason why not.
//
// The reaper launches the starter itself where kern lets it make a namespace. Otherwise the host
// does, and hands its socket over with Resume.
const starterRole = "starter"

// StarterEnv returns the environment that makes a program the starter.
func StarterEnv() []string { return []string{marker + "=" + starterRole, "GOMAXPROCS=1"} }

// CapSetPcap is the one capability that the starter needs, to empty its bounding set.
const CapSetPcap = 8

// errStarterKilled stands for a signal that came before the command ran.
var errStarterKilled = errors.New("the starter was killed")

// pause lets the host finish the box. It returns the socket of a starter that the host launched, or -1.
func pause(socket int) (int, error) {
	self, err := syscall.Open("/proc/1", syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return -1, wrap("open /proc/1", err)
	}
	defer syscall.Close(self)
	if err := send(socket, Paused{}.encode(), self); err != nil {
		return -1, err
	}
	request, files, err := receive(socket)
	if _, resumed := request.(*Resume); err != nil || !resumed || len(files) > 1 {
		return -1, errors.Join(errMalformed, err)
	}
	return append(files, -1)[0], nil
}

// spawnAsUser starts the command through a starter.
func spawnAsUser(spec *Spec, streams Streams) (int, error) {
	socket, err := pause(hostSocket)
	if err == nil && socket < 0 {
		socket, err = launchStarter(spec)
	}
	if err != nil {
		return 0, err
	}
	defer syscall.Close(socket)
	resetSignal(threadSignal) // where kern gave the reaper no capability to drop
	if err := hideReaper(); err != nil {
		return 0, err
	}
	if err := setEnvironment(spec); err != nil {
		return 0, err
	}
	command := Spec{
		Argv: spec.Argv, Env: syscall.Environ(), Dir: spec.Dir, ControlStdin: spec.ControlStdin,
		MaxTasks: spec.MaxTasks, Filter: spec.Filter, Spawns: spec.Spawns, Capped: spec.Capped && spec.Spawns,
	}
	_ = send(socket, EncodeRequest(&command), streams.List()...) // a starter that has ended may have said why
	if spec.Spawns {
		return awaitSpawner(socket)
	}
	event, said := readEvent(socket)
	if rest, _ := readAll(socket); len(said)+len(rest) > 0 {
		return 0, errors.New(string(said) + string(rest))
	}
	if started, ok := event.(Started); ok {
		return started.Pid, nil
	}
	return 0, errStarterKilled
}

// launchStarter uses the capabilities that kern left the reaper, and then drops them.
func launchStarter(spec *Spec) (int, error) {
	if err := protectKernsProc(); err != nil {
		return -1, wrap("mask /proc", err)
	}
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, wrap("make a socket", err)
	}
	namespaces := uintptr(syscall.CLONE_NEWUSER)
	if spec.Capped { // the host may have moved the box from the cgroup that kern shows as the root
		namespaces |= syscall.CLONE_NEWCGROUP
	}
	theirs := uintptr(ends[1])
	defer syscall.Close(ends[1])
	_, err = syscall.ForkExec(spec.Starter[0], spec.Starter, &syscall.ProcAttr{
		Env: StarterEnv(), Files: []uintptr{theirs, theirs, theirs},
		Sys: &syscall.SysProcAttr{
			Setsid: true, Cloneflags: namespaces, AmbientCaps: []uintptr{CapSetPcap},
			UidMappings: []syscall.SysProcIDMap{{ContainerID: spec.UID, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: spec.GID, Size: 1}},
		},
	})
	if err != nil {
		return -1, wrap("create namespaces", err)
	}
	return ends[0], wrap("drop capabilities", dropCapabilities())
}

// protectKernsProc does what kern leaves out for a box that may make namespaces.
func protectKernsProc() error {
	return errors.Join(
		protectInProc("", "sys", "irq", "bus", "fs", "asound", "acpi", "scsi", "sysrq-trigger", "mtrr"),
		hideInProc("", "kallsyms", "latency_stats"),
		maskProc(""))
}

// runStarter does not return.
func runStarter() {
	resetSignals()
	socket, err := moveUp(hostSocket)
	if err == nil {
		err = becomeCommand(socket)
	}
	_, _ = syscall.Write(socket, []byte(err.Error()))
	syscall.Exit(1)
}

func becomeCommand(socket int) error {
	spec, streams, err := receiveSpec()
	if err != nil {
		return err
	}
	copyScheduling()
	syscall.Clearenv()
	path, table, err := prepareCommand(spec, streams)
	if err != nil {
		return err
	}
	if spec.Spawns {
		return becomeSpawner(spec, path, table)
	}
	for i, fd := range table {
		table[i], err = moveUp(fd)
		if err != nil {
			return wrap("arrange the descriptors", err)
		}
	}
	for i, fd := range table {
		if err := syscall.Dup3(fd, i, 0); err != nil {
			return wrap("arrange the descriptors", err)
		}
	}
	if err := confine(spec, socket); err != nil {
		return err
	}
	if err := send(socket, Started{Pid: syscall.Getpid()}.encode()); err != nil {
		return err
	}
	return wrap("run "+path+" in the box", syscall.Exec(path, spec.Argv, syscall.Environ()))
}

// moveUp returns a close-on-exec copy of fd, above those that the command gets.
func moveUp(fd int) (int, error) {
	copied, _, errno := syscall.RawSyscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_DUPFD_CLOEXEC, maxStreams+1)
	return int(copied), failure(errno)
}

// copyScheduling takes on the cores and the priority that a profile of kern's gave PID 1.
func copyScheduling() {
	var cores [128]uint64
	size, _, errno := syscall.RawSyscall(syscall.SYS_SCHED_GETAFFINITY, 1, unsafe.Sizeof(cores), uintptr(unsafe.Pointer(&cores)))
	if errno == 0 {
		_, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_SETAFFINITY, 0, size, uintptr(unsafe.Pointer(&cores)))
	}
	if priority, err := syscall.Getpriority(syscall.PRIO_PROCESS, 1); err == nil {
		const niceZero = 20 // the system call's answer for a niceness of 0
		_ = syscall.Setpriority(syscall.PRIO_PROCESS, 0, niceZero-priority)
	}
}
