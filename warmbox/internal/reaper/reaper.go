// Package reaper is PID 1 of every box. A program that imports it becomes the reaper, before its
// main function and most package initialisers, when it is started as PID 1 with Env.
//
// The reaper starts one command, reaps orphans and reports true wait statuses. Nothing in the box
// can signal it, read it or reach its socket.
//
// Go initialises this package as soon as its imports are ready. Importing os, time, strings or fmt
// would put most of the program's other initialisers ahead of it, at every start of a box.
package reaper

import (
	"errors"
	"strconv"
	"syscall"
	"unsafe"
)

const (
	marker     = "_KERN_KERNEL_REAPER"
	hostSocket = 0
)

// ExitInterrupted is the reaper's status, with no message, if a signal ended the start. It is also
// the status of Go's runtime, which unblocks SIGINT before the reaper can drop it.
const ExitInterrupted = 2

// Env returns the environment that makes a program the reaper. The command does not inherit it.
func Env() []string { return []string{marker + "=1", "GOMAXPROCS=1"} }

func init() {
	// Initialisers run on the main thread, which privileges and signal masks depend on.
	role, asked := syscall.Getenv(marker)
	switch role {
	case starterRole:
		runStarter()
	case builderRole:
		runBuilder()
	}
	if !asked || syscall.Getpid() != 1 {
		return
	}
	begin := start
	if role == nestedRole {
		begin = startNested
	}
	if err := begin(); errors.Is(err, errStarterKilled) {
		syscall.Exit(ExitInterrupted)
	} else if err != nil {
		_, _ = syscall.Write(2, []byte(err.Error()+"\n"))
		syscall.Exit(1)
	}
	go reap() // the only other goroutine; it and serve each send whole events, so they need no lock
	serve()
	syscall.Exit(0)
}

func start() error {
	resetSignals()
	spec, streams, err := receiveSpec()
	if err != nil {
		return err
	}
	if spec.Build {
		err = build(spec, "")
	} else {
		err = furnish("", spec)
	}
	if err != nil {
		return err
	}
	if err := verify(spec.Mounts); err != nil {
		return err
	}
	handles, err := openHandles(spec.Private)
	if err != nil {
		return err
	}
	run := spawn
	if len(spec.Starter) > 0 {
		run = spawnAsUser
	}
	pid, err := run(spec, streams)
	if err != nil {
		return err
	}
	err = send(hostSocket, Started{Pid: pid, Spawner: spawner.pid}.encode(), handles.List()...)
	CloseAll(append(streams.List(), handles.List()...))
	return err
}

func receiveSpec() (*Spec, Streams, error) {
	request, files, err := receive(hostSocket)
	if err != nil {
		return nil, Streams{}, wrap("read the command", err)
	}
	spec, isSpec := request.(*Spec)
	streams, complete := streamsOf(files)
	if !isSpec || !complete || len(spec.Argv) == 0 {
		return nil, streams, errMalformed
	}
	if spec.Capped {
		reserveThreads()
	}
	return spec, streams, nil
}

// resetSignals unblocks every signal and gives it its default action. The kernel drops such a
// signal when it is aimed at PID 1, and the command starts clean whatever the host ignored.
// It leaves threadSignal to dropCapabilities.
func resetSignals() {
	var zero uint64
	const setMask = 2
	for signal := uintptr(1); signal <= 64; signal++ {
		if signal != threadSignal {
			resetSignal(signal)
		}
	}
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGPROCMASK, setMask, uintptr(unsafe.Pointer(&zero)), 0, signalMaskSize, 0, 0)
}

const signalMaskSize = 8

func resetSignal(signal uintptr) {
	var zero [4]uint64
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, signal, uintptr(unsafe.Pointer(&zero)), 0, signalMaskSize, 0, 0)
}

// verify closes the race in which a running box swaps a folder for a link while this one starts.
func verify(mounts []Mount) error {
	for _, m := range mounts {
		if m.Covered {
			continue
		}
		var st syscall.Stat_t
		if err := syscall.Stat(m.Target, &st); err != nil {
			return wrap("find the mount "+m.Target, err)
		}
		if st.Dev != m.Device || st.Ino != m.Inode {
			return errors.New(m.Source + " was replaced while the box was starting")
		}
	}
	return nil
}

func openHandles(private []string) (Handles, error) {
	var failed error
	open := func(path string, required bool) int {
		fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		if err != nil && required && failed == nil {
			failed = wrap("open "+path, err)
		}
		return fd
	}
	handles := Handles{Proc: open("/proc", true), SysV: open("/proc/sysvipc/shm", false)}
	for _, path := range private {
		_ = makeDirs(path) // the host may have yet to mount it; open reports a failure
		handles.Private = append(handles.Private, open(path, true))
	}
	return handles, failed
}

// spawn starts the command as a child, which is confined as the reaper then is.
func spawn(spec *Spec, streams Streams) (int, error) {
	if spec.Pause {
		if _, err := pause(hostSocket); err != nil {
			return 0, err
		}
	}
	if err := errors.Join(hideReaper(), confine(spec, hostSocket)); err != nil {
		return 0, err
	}
	path, table, err := prepareCommand(spec, streams)
	if err != nil {
		return 0, err
	}
	spawner.isSelf = spec.Spawns
	pid, err := forkExec(path, spec.Argv, table, 0)
	return pid, wrap("run "+path+" in the box", err)
}

// prepareCommand sets the command's variables and folder, and returns its program and descriptors.
func prepareCommand(spec *Spec, streams Streams) (path string, table []int, err error) {
	// The host may itself have been given descriptors that stay open across exec.
	for _, fd := range numbersIn("/proc/self/fd") {
		syscall.CloseOnExec(fd)
	}
	input := streams.Control
	if !spec.ControlStdin {
		input, err = syscall.Open("/dev/null", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		if err != nil {
			return "", nil, wrap("open /dev/null", err)
		}
	}
	if err := setEnvironment(spec); err != nil {
		return "", nil, err
	}
	if err := syscall.Chdir(spec.Dir); err != nil {
		return "", nil, wrap("enter "+spec.Dir, err)
	}
	path, found := lookPath(spec.Argv[0])
	if !found {
		return "", nil, errors.New(spec.Argv[0] + " was not found on the box's PATH")
	}
	return path, append([]int{input}, streams.List()...), nil
}

func setEnvironment(spec *Spec) error {
	for _, entry := range Env() {
		name, _ := cut(entry, '=')
		_ = syscall.Unsetenv(name)
	}
	for _, entry := range spec.Env {
		if err := syscall.Setenv(cut(entry, '=')); err != nil {
			return wrap("set the environment", err)
		}
	}
	if rest, _ := syscall.Getenv("PATH"); spec.Path != "" {
		_ = syscall.Setenv("PATH", spec.Path+":"+rest)
	}
	return nil
}

func lookPath(name string) (string, bool) {
	if first, _ := cut(name, '/'); first != name {
		return name, true
	}
	rest, _ := syscall.Getenv("PATH")
	for dir := ""; rest != ""; {
		dir, rest = cut(rest, ':')
		var st syscall.Stat_t
		path := dir + "/" + name
		if dir != "" && syscall.Stat(path, &st) == nil && st.Mode&syscall.S_IFMT == syscall.S_IFREG && st.Mode&0o111 != 0 {
			return path, true
		}
	}
	return "", false
}

// reap returns when the reaper has no child. Every process descends from it, so none can follow.
func reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WALL, nil)
		if err == nil && status.Stopped() {
			continue // a child may ask to be traced by its parent
		}
		if err == nil {
			_ = send(hostSocket, Exited{Pid: pid, Status: status}.encode())
		} else if !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

// serve returns when the host has gone.
func serve() {
	for {
		request, files, _ := receive(hostSocket) // nil after an error
		switch request := request.(type) {
		case *Sweep:
			sweep(request)
			_ = send(hostSocket, Swept{}.encode())
		case *Spawn:
			serveSpawn(request, files)
		default:
			return
		}
	}
}

// sweep stops everything at a stroke before it kills, so that no chain of forks outruns the list.
func sweep(request *Sweep) {
	if len(request.Keep) == 0 && !request.KeepNested {
		_ = syscall.Kill(-1, syscall.SIGKILL)
		return
	}
	kept := map[int]bool{1: true}
	for _, pid := range request.Keep {
		kept[pid] = true
	}
	_ = syscall.Kill(-1, syscall.SIGSTOP)
	for _, pid := range numbersIn("/proc") {
		if !kept[pid] && (!request.KeepNested || !isNested(pid)) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	_ = syscall.Kill(-1, syscall.SIGCONT)
}

func send(socket int, message []byte, files ...int) error {
	var rights []byte
	if len(files) > 0 {
		rights = syscall.UnixRights(files...)
	}
	for len(message) > 0 {
		n, err := syscall.SendmsgN(socket, message, rights, nil, syscall.MSG_NOSIGNAL)
		if err == nil {
			message, rights = message[n:], nil
		} else if !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
	return nil
}

func receive(socket int) (request Request, files []int, err error) {
	var length [4]byte
	if _, err := fill(socket, length[:], &files); err != nil {
		return nil, nil, err
	}
	body := make([]byte, word(length[:]))
	if _, err := fill(socket, body, &files); err != nil {
		return nil, nil, err
	}
	request, err = decodeRequest(body)
	return request, files, err
}

// fill reads until buffer is full, and adds the descriptors that come to files.
func fill(socket int, buffer []byte, files *[]int) (filled int, err error) {
	rights := make([]byte, syscall.CmsgSpace(4*maxFiles))
	for filled < len(buffer) {
		n, rightsLen, _, _, err := syscall.Recvmsg(socket, buffer[filled:], rights, syscall.MSG_CMSG_CLOEXEC)
		switch {
		case errors.Is(err, syscall.EINTR):
			continue
		case err != nil:
			return filled, err
		case n == 0:
			return filled, syscall.EPIPE
		}
		passed, _ := ParseControl(rights[:rightsLen])
		*files, filled = append(*files, passed...), filled+n
	}
	return filled, nil
}

// ParseControl returns the descriptors in a message's control data, and its sender's pid if given.
func ParseControl(control []byte) (files []int, sender int) {
	messages, _ := syscall.ParseSocketControlMessage(control)
	for i := range messages {
		if passed, err := syscall.ParseUnixRights(&messages[i]); err == nil {
			files = append(files, passed...)
		} else if from, err := syscall.ParseUnixCredentials(&messages[i]); err == nil {
			sender = int(from.Pid)
		}
	}
	return files, sender
}

// Numbers lists the entries of an open folder whose names are numbers.
func Numbers(dir int) []int { return NumbersFrom(dir, 0) }

// NumbersFrom is Numbers from a position in the folder.
func NumbersFrom(dir int, position int64) []int {
	if _, err := syscall.Seek(dir, position, 0); err != nil {
		return nil
	}
	var numbers []int
	var buffer [4096]byte
	for {
		n, err := syscall.ReadDirent(dir, buffer[:])
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if n <= 0 {
			return numbers
		}
		_, _, names := syscall.ParseDirent(buffer[:n], -1, nil)
		for _, name := range names {
			if name[0] > '9' {
				continue
			}
			if number, err := strconv.Atoi(name); err == nil {
				numbers = append(numbers, number)
			}
		}
	}
}

func numbersIn(path string) []int {
	dir, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer syscall.Close(dir)
	return Numbers(dir)
}

// CloseAll closes descriptors. A negative one stands for none.
func CloseAll(files []int) {
	for _, fd := range files {
		if fd >= 0 {
			_ = syscall.Close(fd)
		}
	}
}

func cut(s string, separator byte) (before, after string) {
	for i := range len(s) {
		if s[i] == separator {
			return s[:i], s[i+1:]
		}
	}
	return s, ""
}

func wrap(action string, err error) error {
	if err == nil {
		return nil
	}
	return errors.New("cannot " + action + ": " + err.Error())
}
