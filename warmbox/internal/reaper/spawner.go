package reaper

import (
	"errors"
	"syscall"
	"unsafe"
)

// A box whose Spec has Spawns can start more programs. They are forked by a thread that is confined as
// the command is, so they have all of its limits. Where the reaper started the command, that is the
// reaper's own. Otherwise the starter stays, as the spawner, and the reaper passes requests on to it.
//
//	host                             reaper
//	Spawn, with its three streams ->
//	                           <-    Spawned; the Exited for it may come first

// Spawn asks for one more program, as a child of the reaper in a session of its own.
type Spawn struct {
	Argv      []string
	Env       []string // laid over the command's
	Defaults  []string // variables for where the command has none of that name
	Dir       string
	OnOwnPath bool // Env has no part in finding Argv[0]
	// Tag becomes its soft limit on file locks. Linux does not enforce that limit, and every descendant
	// inherits it, so it marks them wherever they move.
	Tag uint64
}

// Spawned answers a Spawn. If it failed, Pid is 0.
type Spawned struct {
	Pid   int
	Step  Step
	Errno syscall.Errno
}

// Step is the part of a Spawn that failed.
type Step int

// The steps.
const (
	StepAsk   Step = iota + 1 // reaching the spawner
	StepEnter                 // entering the folder
	StepRun                   // finding and executing the program
)

const (
	rlimitLocks = 10
	// spawnerPatience is how many seconds the spawner may take. The box can stop it.
	spawnerPatience = 8
)

func (*Spawn) kind() kind { return kindSpawn }

func (s *Spawn) visit(c *codec) {
	list(c, &s.Argv, c.text)
	list(c, &s.Env, c.text)
	list(c, &s.Defaults, c.text)
	c.text(&s.Dir)
	c.flag(&s.OnOwnPath)
	number(c, &s.Tag)
}

func (e Spawned) encode() []byte {
	return encodeEvent(kindSpawned, e.Pid, int(e.Step)<<16|int(e.Errno))
}

func decodeSpawned(pid, failure int) Spawned {
	return Spawned{Pid: pid, Step: Step(failure >> 16), Errno: syscall.Errno(failure & 0xffff)}
}

// spawner is how the reaper serves a Spawn. Only the main thread uses it.
var spawner struct {
	isSelf      bool // this process forks the programs
	pid, socket int  // of the starter; pid is 0 if it has not stayed
}

// serveSpawn answers the host, and closes streams.
func serveSpawn(request *Spawn, streams []int) {
	answer := Spawned{Step: StepAsk, Errno: syscall.ESRCH}
	if spawner.isSelf {
		answer = forkProgram(request, streams, 0)
	} else if spawner.pid != 0 {
		_ = syscall.Kill(spawner.pid, syscall.SIGCONT)
		err := send(spawner.socket, EncodeRequest(request), streams...)
		event, _ := readEvent(spawner.socket)
		if spawned, ok := event.(Spawned); ok && err == nil {
			answer = spawned
		} else { // a late answer would be taken for the next one
			_ = syscall.Close(spawner.socket)
			spawner.pid = 0
		}
	}
	CloseAll(streams)
	_ = send(hostSocket, answer.encode())
}

// readEvent returns nil, and the bytes that came, if they are no event. It passes Filtered on to the host.
func readEvent(socket int) (Event, []byte) {
	var message [EventSize]byte
	for {
		var files []int
		n, err := fill(socket, message[:], &files)
		event, _ := DecodeEvent(message)
		if event == (Filtered{}) && err == nil {
			err = send(hostSocket, message[:], files...)
		}
		CloseAll(files)
		if event == nil || err != nil {
			return nil, message[:n]
		} else if event != (Filtered{}) {
			return event, nil
		}
	}
}

// awaitSpawner takes the answer of a starter that stays, and keeps a copy of its socket.
func awaitSpawner(socket int) (int, error) {
	event, said := readEvent(socket)
	started, ok := event.(Started)
	if !ok {
		if rest, _ := readAll(socket); len(said) > 0 {
			return 0, errors.New(string(said) + string(rest))
		}
		return 0, errStarterKilled
	}
	kept, err := moveUp(socket)
	for _, option := range []int{syscall.SO_RCVTIMEO, syscall.SO_SNDTIMEO} {
		err = errors.Join(err, syscall.SetsockoptTimeval(kept, syscall.SOL_SOCKET, option, &syscall.Timeval{Sec: spawnerPatience}))
	}
	spawner.pid, spawner.socket = started.Spawner, kept
	return started.Pid, wrap("keep the spawner's socket", err)
}

// becomeSpawner is the rest of a starter's life: it forks the command, and then each program that is
// asked for. It returns only an error.
func becomeSpawner(spec *Spec, path string, table []int) error {
	spawner.isSelf = true
	if err := errors.Join(hideReaper(), confine(spec, hostSocket)); err != nil {
		return err
	}
	pid, err := forkExec(path, spec.Argv, table, syscall.CLONE_PARENT)
	if err != nil {
		return wrap("run "+path+" in the box", err)
	}
	if !spec.ControlStdin {
		CloseAll(table[:1])
	}
	CloseAll(table[1:])
	ignoreSignals()
	for err = send(hostSocket, Started{Pid: pid, Spawner: syscall.Getpid()}.encode()); err == nil; {
		request, streams, _ := receive(hostSocket)
		program, ok := request.(*Spawn)
		if !ok {
			break
		}
		resetSignals()
		answer := forkProgram(program, streams, syscall.CLONE_PARENT)
		ignoreSignals()
		CloseAll(streams)
		err = send(hostSocket, answer.encode())
	}
	syscall.Exit(0)
	return nil
}

// ignoreSignals lets the spawner outlive what is aimed at every process of the box.
func ignoreSignals() {
	ignore := [4]uint64{1}
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2} {
		_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&ignore)), 0, signalMaskSize, 0, 0)
	}
}

// forkProgram takes on the program's folder, variables and tag for a moment, so that it inherits them.
func forkProgram(request *Spawn, streams []int, flags uintptr) Spawned {
	failed := func(step Step, err error) Spawned {
		errno := syscall.EINVAL
		_ = errors.As(err, &errno)
		return Spawned{Step: step, Errno: errno}
	}
	if len(streams) != maxStreams || len(request.Argv) == 0 {
		return failed(StepRun, syscall.EMFILE)
	}
	if err := syscall.Chdir(request.Dir); err != nil {
		return failed(StepEnter, err)
	}
	own := syscall.Environ()
	defer func() {
		syscall.Clearenv()
		setAll(own)
	}()
	path, found := lookPath(request.Argv[0])
	setAll(request.Defaults)
	setAll(own)
	setAll(request.Env)
	if !request.OnOwnPath {
		path, found = lookPath(request.Argv[0])
	}
	var locks syscall.Rlimit
	if syscall.Getrlimit(rlimitLocks, &locks) == nil && syscall.Setrlimit(rlimitLocks, &syscall.Rlimit{Cur: request.Tag, Max: locks.Max}) == nil {
		defer func() { _ = syscall.Setrlimit(rlimitLocks, &locks) }()
	}
	if !found {
		return failed(StepRun, syscall.ENOENT)
	}
	pid, err := forkExec(path, request.Argv, streams, flags)
	if err != nil {
		return failed(StepRun, err)
	}
	return Spawned{Pid: pid}
}

func setAll(variables []string) {
	for _, entry := range variables {
		_ = syscall.Setenv(cut(entry, '=')) // the host has checked them
	}
}

// forkExec starts a program in a session of its own, with table as its descriptors.
func forkExec(path string, argv []string, table []int, flags uintptr) (int, error) {
	attributes := &syscall.ProcAttr{Env: syscall.Environ(), Sys: &syscall.SysProcAttr{Setsid: true, Cloneflags: flags}}
	for _, fd := range table {
		attributes.Files = append(attributes.Files, uintptr(fd))
	}
	return syscall.ForkExec(path, argv, attributes)
}
