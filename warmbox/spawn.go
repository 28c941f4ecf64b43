package warmbox

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/engine"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// ErrEnded is the error of a box that has ended.
var ErrEnded = errEnded

// Program is one more program to run in a box, under all that holds for the box's command.
type Program struct {
	Argv      []string // Argv[0] is looked up on the program's PATH
	Env       []string // laid over the command's variables
	Defaults  []string // variables for where the command has none of that name
	Dir       string   // may be relative to where the command started
	OnOwnPath bool     // Argv[0] is looked up on the command's PATH, whatever Env says
	Duplex    bool     // descriptor 0 is a socket, and not a pipe
}

// Spawned is a Program that runs.
type Spawned struct {
	*Process
	// The host's ends of its streams, as raw as those of a Box. The caller closes them.
	Stdin, Stdout, Stderr int
	// Tag marks it and its descendants.
	Tag Tag
}

// ExecError is a Program that could not be executed.
type ExecError struct {
	Program string
	Errno   syscall.Errno
}

func (e *ExecError) Error() string {
	if e.Errno == syscall.ENOENT && !strings.Contains(e.Program, "/") {
		return fmt.Sprintf("%.200q was not found on the box's PATH", e.Program)
	}
	return fmt.Sprintf("cannot run %.200q in the box: %v", e.Program, e.Errno)
}

// Tag marks a process and its descendants, also those that leave its session or lose their parent.
// It is their soft limit on file locks, which a shell can set with `ulimit -S -x`. A process can shed
// it, so it is no boundary.
type Tag uint64

// firstTag is far above any use of locks, in case a program reads the limit.
const firstTag = 1_000_000_000

// spawns is a Box's part in starting programs.
type spawns struct {
	turn    sync.Mutex // held for a whole Spawn, before any other lock
	answers chan spawnAnswer
	lastTag atomic.Uint64

	// Guarded by Box.mu. early is not nil while an answer is due, and holds the exits that overtook it.
	early map[int]syscall.WaitStatus

	mu       sync.Mutex // only the watchdog's locks are taken under it
	cellRuns bool
	holds    int
}

type spawnAnswer struct {
	reaper.Spawned
	process *Process
}

// NewTag returns a Tag that no process of the box has.
func (b *Box) NewTag() Tag { return Tag(firstTag + b.spawns.lastTag.Add(1)) }

// Spawn starts a program in a box whose Command had Spawns. Sweep kills it, like any other process.
// The error is an *ExecError, ErrEnded, or a refusal that matches ErrPolicy.
func (b *Box) Spawn(p Program) (*Spawned, error) {
	if len(p.Argv) == 0 || p.Argv[0] == "" || strings.ContainsRune(strings.Join(p.Argv, p.Dir)+p.Dir, 0) {
		return nil, access.Refusef("a command needs a program, and no NUL byte in its arguments or its folder")
	}
	if err := cmp.Or(checkEnv(p.Env), checkEnv(p.Defaults)); err != nil {
		return nil, err
	}
	b.Reguard()
	if !path.IsAbs(p.Dir) {
		b.files.mu.Lock()
		p.Dir = path.Join(b.files.request.Dir, p.Dir)
		b.files.mu.Unlock()
	}
	tag := b.NewTag()
	request := &reaper.Spawn{
		Argv: p.Argv, Env: append([]string{"PWD=" + p.Dir}, p.Env...), Defaults: p.Defaults, Dir: p.Dir, Tag: uint64(tag),
		OnOwnPath: p.OnOwnPath,
	}
	b.spawns.turn.Lock()
	defer b.spawns.turn.Unlock()
	b.mu.Lock()
	ending := b.nesting.ending
	if !ending {
		b.spawns.early = map[int]syscall.WaitStatus{}
	}
	b.mu.Unlock()
	if ending {
		return nil, ErrEnded
	}
	streams, err := b.child.Spawn(request, p.Duplex)
	if err != nil {
		b.mu.Lock()
		b.spawns.early = nil
		b.mu.Unlock()
		if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
			return nil, err
		}
		return nil, ErrEnded
	}
	select {
	case answer := <-b.spawns.answers:
		if answer.process != nil {
			return &Spawned{answer.process, streams[0], streams[1], streams[2], tag}, nil
		}
		err = spawnFailure(p, answer.Spawned)
	case <-b.ended:
		err = ErrEnded
	}
	reaper.CloseAll(streams)
	return nil, err
}

func spawnFailure(p Program, answer reaper.Spawned) error {
	switch answer.Step {
	case reaper.StepAsk:
		return access.Refusef("this box cannot start commands: its code has killed or stopped the process that does. Restart it")
	case reaper.StepEnter:
		return access.Refusef("cannot start in the folder %.200q: %v", p.Dir, answer.Errno)
	default:
		return &ExecError{p.Argv[0], answer.Errno}
	}
}

// noteSpawned begins to track a program, before any later event is handled.
func (b *Box) noteSpawned(event reaper.Spawned) {
	b.mu.Lock()
	defer b.mu.Unlock()
	early := b.spawns.early
	if early == nil || b.tracked == nil {
		return
	}
	b.spawns.early = nil
	answer := spawnAnswer{Spawned: event}
	if event.Pid > 1 {
		answer.process = b.newProcess(event.Pid)
		if status, exited := early[event.Pid]; exited {
			answer.process.finish(status, false)
		} else {
			b.tracked[event.Pid] = answer.process
		}
		if b.nesting.ending { // a host's PID 1 stays, and this may have come after the sweep
			answer.process.Signal(syscall.SIGKILL)
		}
	}
	b.spawns.answers <- answer
}

// noteUntracked takes the exit of a process that nobody waits for yet. It is called with mu held.
func (b *Box) noteUntracked(event reaper.Exited) {
	if event.Pid == b.procs.Spawner() {
		b.procs.SetSpawner(0) // its number is free for a process that must be watched
	}
	if b.spawns.early != nil {
		b.spawns.early[event.Pid] = event.Status
	}
}

// Signal sends a signal to p alone, if it has not ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.signal(signal) }

// SignalTagged sends a signal to the processes that have tag, except spare, which may be nil.
// It reports whether there were any.
func (b *Box) SignalTagged(tag Tag, signal syscall.Signal, spare *Process) bool {
	pids := slices.DeleteFunc(b.procs.Tagged(uint64(tag)), func(pid int) bool { return spare != nil && pid == spare.pid })
	for _, pid := range pids {
		b.procs.Signal(pid, signal)
	}
	return len(pids) > 0
}

// KillTagged kills the processes that have tag, except spare, and waits a bounded time for them to go.
func (b *Box) KillTagged(tag Tag, spare *Process) {
	for end := time.Now().Add(engine.ExitGrace); b.SignalTagged(tag, syscall.SIGKILL, spare) && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
}

// SetBusy says whether a cell is running, which makes the watchdog sample fast.
// A template runs none.
func (b *Box) SetBusy(busy bool) {
	b.changeBusy(func(s *spawns) { s.cellRuns = busy && !b.nesting.isTemplate })
}

// HoldBusy makes the watchdog sample fast until release is called, whatever SetBusy says.
func (b *Box) HoldBusy() (release func()) {
	b.changeBusy(func(s *spawns) { s.holds++ })
	return func() { b.changeBusy(func(s *spawns) { s.holds-- }) }
}

func (b *Box) changeBusy(change func(*spawns)) {
	s := &b.spawns
	s.mu.Lock()
	defer s.mu.Unlock()
	change(s)
	b.watchdog.SetBusy(s.cellRuns || s.holds > 0)
}
