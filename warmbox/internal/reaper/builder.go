package reaper

import (
	"errors"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/script"
)

// A process can move only into namespaces that are nested in its own. So a box that is to take a copy
// of another's process is nested in that one, its host. Linux lets a host's processes see, signal and
// trace all that is executed in a nested box, and they may be hostile. So a nested box is not built by
// its own PID 1, but by the builder: this program, in the user namespace of the outermost box and in
// the host machine's other namespaces, where no box can see it.
//
// The builder forks the new PID 1. Until that executes the reaper, its memory belongs to a user
// namespace in which no box has any capability, so none can trace it or open its files. It executes
// the reaper only once it has no more than any cell of the box.
//
// A process that exits has no memory, and many kernels then let the host open its root and join its
// namespaces. So what a host can see waits in an empty mount namespace until the box has been built.
//
//	host                                 builder, and then the reaper, on the new box's socket
//	Nest, on the builder's socket  ->
//	                               <-    Born, with a pidfd of PID 1
//	                               <-    Paused, Filtered and Started, as from any reaper
//	                               <-    Executed
//	Spec, once the copy is there   ->
//	                               <-    Started, from the reaper
const (
	builderRole = "builder"
	nestedRole  = "nested"
)

// BuilderEnv returns the environment that makes a program the builder.
func BuilderEnv() []string { return []string{marker + "=" + builderRole, "GOMAXPROCS=2"} }

// Nest asks the builder for a box. It comes with the reaper's socket, its stderr, and the host's user
// and PID namespaces. Spec.Starter is how to run this program in the box.
type Nest struct {
	Spec
	Namespaces int    // those to make, as clone flags
	InFirst    bool   // the host is the outermost box
	Cgroup     string // the folder of the cgroup to join, or ""
}

// Born comes with a pidfd of a nested box's PID 1.
type Born struct{}

// Executed says that a nested box's PID 1 is the reaper, and so can be joined.
type Executed struct{}

func (Born) encode() []byte     { return encodeEvent(kindBorn, 0, 0) }
func (Executed) encode() []byte { return encodeEvent(kindExecuted, 0, 0) }

func (*Nest) kind() kind { return kindNest }

func (n *Nest) visit(c *codec) {
	n.Spec.visit(c)
	number(c, &n.Namespaces)
	c.flag(&n.InFirst)
	c.text(&n.Cgroup)
}

// The descriptors of a new PID 1, after the three of any process.
const (
	builderSocket = 3
	firstFree     = 4
	lastPlace     = 5
	boxMounts     = 5 // the box's mount namespace, until it has been entered
)

const (
	sysPidfdSendSignal, sysPidfdOpen = 424, 434
	sysMoveMount, sysFsopen          = 429, 430
	sysFsconfig, sysFsmount          = 431, 432
	// newProc is where the builder first mounts a box's /proc. No box is given a path there.
	newProc = "/proc/sys"
	// initPatience is how many seconds a new PID 1 may take for a step. Its host can stop it.
	initPatience = 20
)

// runBuilder returns only by exiting, when the host has gone.
func runBuilder() {
	ignoreSignals()
	for _, fd := range numbersIn("/proc/self/fd") {
		if fd > 2 && isInherited(fd) {
			_ = syscall.Close(fd)
		}
	}
	err := hideReaper()
	for fd := 0; err == nil && fd < lastPlace; { // so that no descriptor comes with a number that a new PID 1 needs
		fd, err = syscall.Dup(hostSocket)
	}
	for err == nil {
		request, files, _ := receive(hostSocket)
		nest, ok := request.(*Nest)
		if !ok {
			break
		}
		go serveNest(nest, files)
	}
	syscall.Exit(0)
}

func isInherited(fd int) bool {
	flags, _, errno := syscall.RawSyscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_GETFD, 0)
	return errno == 0 && flags&syscall.FD_CLOEXEC == 0
}

func serveNest(n *Nest, files []int) {
	defer CloseAll(files)
	if len(files) != maxFiles { // it has no descriptor left, and the host sees the socket close
		return
	}
	runtime.LockOSThread() // for good: it enters the box, and ends with this goroutine
	if err := buildNested(n, files[0], files[1], files[2], files[3]); err != nil {
		_, _ = syscall.Write(files[1], []byte(err.Error()+"\n"))
	}
}

// newInit is a PID 1 that has yet to execute the reaper.
type newInit struct {
	script.Script
	socket int
}

func buildNested(n *Nest, host, stderr, userNamespace, pidNamespace int) (err error) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_SEQPACKET|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return wrap("make a socket", err)
	}
	first := &newInit{socket: ends[0]}
	first.enter(n, []int{host, stderr, stderr, ends[1], userNamespace, pidNamespace})
	hasListener := first.becomeReaper(&n.Spec)
	_ = syscall.SetsockoptTimeval(first.socket, syscall.SOL_SOCKET, syscall.SO_RCVTIMEO, &syscall.Timeval{Sec: initPatience})
	pid, err := first.Start(builderSocket)
	_ = syscall.Close(ends[1])
	if err == nil {
		defer func() { go script.Reap(pid) }()
	}
	defer syscall.Close(first.socket) // which ends a PID 1 that still waits
	if err != nil {
		return err
	}
	mounts, err := first.next()
	if err != nil {
		return err
	}
	defer syscall.Close(mounts)
	process, err := first.next()
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_, _, _ = syscall.RawSyscall6(sysPidfdSendSignal, uintptr(process), uintptr(syscall.SIGKILL), 0, 0, 0, 0)
		}
		_ = syscall.Close(process)
	}()
	if err := send(host, Born{}.encode(), process); err != nil {
		return err
	}
	proc, err := first.next()
	if err != nil {
		return err
	}
	defer syscall.Close(proc)
	handles, err := buildAround(process, mounts, proc, n)
	if err != nil {
		return err
	}
	defer CloseAll(handles.List())
	if err := first.moveIn(); err != nil {
		return err
	}
	if n.Pause {
		if _, err := pause(host); err != nil {
			return err
		}
	}
	if hasListener {
		if err := first.passListener(host); err != nil {
			return err
		}
	}
	if err := send(host, Started{}.encode(), handles.List()...); err != nil {
		return err
	}
	if err := first.execute(); err != nil {
		return err
	}
	return send(host, Executed{}.encode())
}

// buildAround moves this thread into the namespaces of a new box, and builds it. proc is from fsopen(2).
func buildAround(process, mounts, proc int, n *Nest) (Handles, error) {
	const entered = syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS | syscall.CLONE_NEWNET
	if err := syscall.Unshare(syscall.CLONE_FS); err != nil {
		return Handles{}, wrap("enter the box", err)
	}
	if _, _, errno := syscall.Syscall(setnsCall(), uintptr(process), uintptr(n.Namespaces&entered), 0); errno != 0 {
		return Handles{}, wrap("enter the box", errno)
	}
	if _, _, errno := syscall.Syscall(setnsCall(), uintptr(mounts), syscall.CLONE_NEWNS, 0); errno != 0 {
		return Handles{}, wrap("enter the box", errno)
	}
	if err := mountProc(proc, procFlags(&n.Spec)); err != nil {
		return Handles{}, wrap("mount /proc", err)
	}
	if err := build(&n.Spec, newProc); err != nil {
		return Handles{}, err
	}
	if err := verify(n.Mounts); err != nil {
		return Handles{}, err
	}
	handles, err := openHandles(n.Private)
	if err != nil {
		CloseAll(handles.List())
	}
	return handles, err
}

// mountProc mounts at newProc the file system that a new PID 1 has opened. flags are as for mount(2).
func mountProc(context int, flags uintptr) error {
	const create, closeOnExec, fromDescriptor = 6, 1, 4
	attributes := flags & (syscall.MS_RDONLY | harmless | syscall.MS_NOEXEC) // which have the values of their namesakes
	for flag, attribute := range map[uintptr]uintptr{syscall.MS_NOATIME: 0x10, syscall.MS_STRICTATIME: 0x20, syscall.MS_NODIRATIME: 0x80} {
		if flags&flag != 0 {
			attributes |= attribute
		}
	}
	if _, _, errno := syscall.Syscall6(sysFsconfig, uintptr(context), create, 0, 0, 0, 0); errno != 0 {
		return errno
	}
	mount, _, errno := syscall.Syscall(sysFsmount, uintptr(context), closeOnExec, attributes)
	if errno != 0 {
		return errno
	}
	defer syscall.Close(int(mount))
	empty, target := [1]byte{}, []byte(newProc+"\x00")
	_, _, errno = syscall.Syscall6(sysMoveMount, mount, uintptr(unsafe.Pointer(&empty)), 0, uintptr(unsafe.Pointer(&target[0])), fromDescriptor, 0)
	return failure(errno)
}

// enter adds the steps that end in a new PID 1. files become its descriptors.
func (p *newInit) enter(n *Nest, files []int) {
	const userNamespace, pidNamespace = 4, 5
	for place, fd := range files {
		flags := uintptr(0)
		if place >= builderSocket {
			flags = syscall.O_CLOEXEC
		}
		p.Add("arrange the descriptors", syscall.SYS_DUP3, uintptr(fd), uintptr(place), flags)
	}
	p.CloseFrom(lastPlace + 1)
	if n.Cgroup != "" {
		p.WriteFile(n.Cgroup+"/cgroup.procs", "0")
	}
	p.Add("join the PID namespace", setnsCall(), pidNamespace, syscall.CLONE_NEWPID)
	if !n.InFirst {
		p.Add("join the user namespace", setnsCall(), userNamespace, syscall.CLONE_NEWUSER)
	}
	p.Add("create namespaces", syscall.SYS_UNSHARE, uintptr(n.Namespaces&^syscall.CLONE_NEWPID))
	// Only a process that can be traced owns its maps. This one is still where no box can see it.
	p.Add("map the user", syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 1)
	same := func(id int) string { return strconv.Itoa(id) + " " + strconv.Itoa(id) + " 1" }
	p.WriteFile("/proc/self/uid_map", same(syscall.Geteuid()))
	p.WriteFile("/proc/self/gid_map", same(syscall.Getegid()))
	p.Add("hide the reaper", syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 0)
	p.CloseFrom(firstFree)
	p.leaveTheMachinesFiles()
	// Only a process in the host's PID namespace can make one inside it.
	p.Add("fork", syscall.SYS_CLONE, uintptr(syscall.SIGCHLD)).ThenWait = true
	p.Add("create namespaces", syscall.SYS_CLONE, syscall.CLONE_NEWPID|uintptr(syscall.SIGCHLD))
	p.Add("start a session", syscall.SYS_SETSID)
	p.Add("open a pidfd", sysPidfdOpen, 1)
	p.handOver()
	p.Add("mount /proc", sysFsopen, p.Text("proc"))
	p.handOver()
	p.awaitBuilder()
	p.Add("enter the box", setnsCall(), boxMounts, syscall.CLONE_NEWNS)
	p.CloseFrom(firstFree)
	p.Add("enter the box", syscall.SYS_OPENAT, 0, p.Text("/"), oPath)
	p.handOver()
}

// leaveTheMachinesFiles adds the steps that give the builder the box's mount namespace, and go to an empty one.
func (p *newInit) leaveTheMachinesFiles() {
	const what = "use the new namespaces"
	here, tmpfs := p.Text("."), p.Text("tmpfs")
	p.Add(what, syscall.SYS_MOUNT, 0, p.Text("/"), 0, syscall.MS_REC|syscall.MS_PRIVATE)
	p.Add(what, syscall.SYS_OPENAT, 0, p.Text("/proc/self/ns/mnt"), syscall.O_RDONLY)
	p.Add(what, syscall.SYS_DUP3, firstFree, boxMounts)
	p.handOver()
	p.Add("create namespaces", syscall.SYS_UNSHARE, syscall.CLONE_NEWNS)
	p.Add(what, syscall.SYS_MOUNT, tmpfs, p.Text(stage), tmpfs, harmless|syscall.MS_RDONLY)
	p.Add(what, syscall.SYS_CHDIR, p.Text(stage))
	p.Add(what, syscall.SYS_PIVOT_ROOT, here, here)
	p.Add(what, syscall.SYS_UMOUNT2, here, syscall.MNT_DETACH)
}

func (p *newInit) awaitBuilder() {
	p.Add("wait for the builder", syscall.SYS_READ, builderSocket, script.Address(&p.Script, new(byte)), 1).NeedsResult = true
}

// becomeReaper adds the steps of confine, a wait for the builder, and the exec. It reports whether the
// filter has a listener.
func (p *newInit) becomeReaper(spec *Spec) (hasListener bool) {
	for capability := uintptr(0); prctl(syscall.PR_CAPBSET_READ, capability) == nil; capability++ {
		p.Add("drop capabilities", syscall.SYS_PRCTL, syscall.PR_CAPBSET_DROP, capability)
	}
	p.SetCapabilities()
	p.Add("turn core dumps off", syscall.SYS_PRLIMIT64, 0, syscall.RLIMIT_CORE, script.Address(&p.Script, &syscall.Rlimit{}))
	var tasks syscall.Rlimit
	if syscall.Getrlimit(rlimitNproc, &tasks) == nil && spec.MaxTasks > 0 && spec.MaxTasks <= tasks.Max {
		tasks.Cur, tasks.Max = spec.MaxTasks, spec.MaxTasks
		p.Add("limit the processes", syscall.SYS_PRLIMIT64, 0, rlimitNproc, script.Address(&p.Script, &tasks))
	}
	p.Add("set no-new-privileges", syscall.SYS_PRCTL, prSetNoNewPrivs, 1)
	program, asks := readFilter(spec.Filter)
	hasListener, flags := len(asks) > 0, uintptr(0)
	if hasListener {
		flags = seccompListener
	}
	whole := script.Address(&p.Script, &syscall.SockFprog{Len: uint16(len(program)), Filter: &program[0]})
	p.Add("install the seccomp filter", seccompCall(), seccompSetFilter, flags, whole)
	if hasListener {
		p.handOver()
	}
	p.awaitBuilder()
	env := []string{marker + "=" + nestedRole, "GOMAXPROCS=1"}
	p.Add("run the reaper", syscall.SYS_EXECVE, p.Text(spec.Starter[0]), p.Texts(spec.Starter), p.Texts(env))
	return hasListener
}

// handOver adds the steps that send the builder the descriptor which was just opened.
func (p *newInit) handOver() {
	rights := syscall.UnixRights(firstFree)
	message := &syscall.Msghdr{Iov: &syscall.Iovec{Base: new(byte), Len: 1}, Iovlen: 1, Control: &rights[0], Controllen: uint64(len(rights))}
	p.Add("reach the builder", syscall.SYS_SENDMSG, builderSocket, script.Address(&p.Script, message))
	p.Add("close descriptors", syscall.SYS_CLOSE, firstFree)
}

var errInitGone = errors.New("the box was killed while it started")

// next returns the descriptor that the process hands over, or the reason why it has not.
func (p *newInit) next() (int, error) {
	var said [script.ReportSize]byte
	rights := make([]byte, syscall.CmsgSpace(int(unsafe.Sizeof(int32(0)))))
	for {
		n, rightsLen, _, _, err := syscall.Recvmsg(p.socket, said[:], rights, syscall.MSG_CMSG_CLOEXEC)
		switch files, _ := ParseControl(rights[:rightsLen]); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return -1, wrap("hear from the box", err)
		case n == len(said):
			return -1, p.Failure(said)
		case len(files) == 1:
			return files[0], nil
		case n == 0:
			return -1, errInitGone
		default:
			return -1, wrap("hear from the box", syscall.EMFILE)
		}
	}
}

// moveIn lets the process enter the box that has been built, and returns when it has.
func (p *newInit) moveIn() error {
	_ = send(p.socket, []byte{0}) // if it has ended, it may have said why
	root, err := p.next()
	CloseAll([]int{root})
	return err
}

func (p *newInit) passListener(host int) error {
	listener, err := p.next()
	if err != nil {
		return err
	}
	defer syscall.Close(listener)
	return send(host, Filtered{}.encode(), listener)
}

// execute lets the process go on, and returns when it has executed the reaper.
func (p *newInit) execute() error {
	_ = send(p.socket, []byte{0})                         // if it has ended, it may have said why
	if _, err := p.next(); !errors.Is(err, errInitGone) { // the socket closes at the exec too
		return err
	}
	return nil
}

// setnsCall returns the number of setns(2), which package syscall lacks on amd64.
func setnsCall() uintptr {
	if runtime.GOARCH == "amd64" {
		return 308
	}
	return 268
}
