package reaper

import (
	"errors"
	"runtime"
	"syscall"
	"unsafe"
)

// Constants that package syscall lacks.
const (
	prSetNoNewPrivs    = 38
	rlimitNproc        = 6
	seccompSetFilter   = 1
	seccompAllThreads  = 1 | 16 // TSYNC, which fails with ESRCH if a thread cannot follow
	seccompListener    = 8
	seccompAskHost     = 0x7fc00000
	seccompErrno       = 0x50000
	capabilityVersion3 = 0x20080522
	instructionSize    = 8
)

// threadSignal is how Go's runtime has its other threads repeat a system call.
const threadSignal = 33

// confine gives up all that the command must not inherit. socket leads to the host, or to the reaper.
func confine(spec *Spec, socket int) error {
	if err := dropCapabilities(); err != nil {
		return wrap("drop capabilities", err)
	}
	// A crash must not leave a core file in the workspace.
	if err := syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}); err != nil {
		return wrap("turn core dumps off", err)
	}
	if spec.MaxTasks > 0 {
		_ = syscall.Setrlimit(rlimitNproc, &syscall.Rlimit{Cur: spec.MaxTasks, Max: spec.MaxTasks}) // fails if it is lower already
	}
	if err := prctl(prSetNoNewPrivs, 1); err != nil {
		return wrap("set no-new-privileges", err)
	}
	if len(spec.Filter) == 0 {
		return nil
	}
	return wrap("install the seccomp filter", installFilter(spec.Filter, socket))
}

// installFilter filters every thread, which gives each no-new-privileges too. If the program leaves
// some calls to the host, its listener is sent on socket.
func installFilter(filter []byte, socket int) error {
	program, asks := readFilter(filter)
	install := func(flags uintptr) (int, error) {
		whole := syscall.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
		listener, _, errno := syscall.RawSyscall(seccompCall(), seccompSetFilter, seccompAllThreads|flags, uintptr(unsafe.Pointer(&whole)))
		return int(listener), failure(errno)
	}
	if len(asks) > 0 {
		if listener, err := install(seccompListener); err == nil {
			defer syscall.Close(listener)
			return send(socket, Filtered{}.encode(), listener)
		}
	}
	for _, ask := range asks { // a process has one listener, which some containers have taken
		ask.K = seccompErrno | uint32(syscall.EPERM)
	}
	_, err := install(0)
	return err
}

// readFilter returns a seccomp program, and its instructions that leave a call to the host.
func readFilter(filter []byte) (program []syscall.SockFilter, asks []*syscall.SockFilter) {
	program = unsafe.Slice((*syscall.SockFilter)(unsafe.Pointer(&filter[0])), len(filter)/instructionSize)
	for i := range program {
		if program[i].Code == syscall.BPF_RET && program[i].K == seccompAskHost {
			asks = append(asks, &program[i])
		}
	}
	return program, asks
}

// seccompCall returns the number of seccomp(2), which package syscall lacks on amd64.
func seccompCall() uintptr {
	if runtime.GOARCH == "amd64" {
		return 317
	}
	return 277
}

// hideReaper closes /proc/1/fd, mem and exe to the box.
func hideReaper() error { return wrap("hide the reaper", prctl(syscall.PR_SET_DUMPABLE, 0)) }

// dropCapabilities empties this thread's bounding set, which its children inherit, and the other sets of
// every thread. It is called once.
func dropCapabilities() error {
	defer resetSignal(threadSignal)
	for capability := uintptr(0); ; capability++ {
		err := prctl(syscall.PR_CAPBSET_DROP, capability)
		if errors.Is(err, syscall.EINVAL) && capability > 0 {
			break // past the last that this kernel knows
		}
		if err != nil {
			return err
		}
	}
	header, none := uintptr(unsafe.Pointer(&capabilityHeader)), uintptr(unsafe.Pointer(&noCapabilities))
	stays := syscall.Getpid() == 1 || spawner.isSelf // any other starter's other threads end when it becomes the command
	if stays {
		if _, _, errno := syscall.AllThreadsSyscall(syscall.SYS_CAPSET, header, none, 0); errno != syscall.ENOTSUP {
			return failure(errno)
		}
	}
	if _, _, errno := syscall.RawSyscall(syscall.SYS_CAPSET, header, none, 0); errno != 0 || !stays {
		return failure(errno)
	}
	return dropOnOtherThreads()
}

func prctl(option, value uintptr) error {
	_, _, errno := syscall.RawSyscall6(syscall.SYS_PRCTL, option, value, 0, 0, 0, 0)
	return failure(errno)
}

func failure(errno syscall.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}
