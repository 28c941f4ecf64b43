package warmbox

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Cause says why the sandbox ended a process. It comes from the wait status and the host's own
// records, never from what a process wrote or the code it exited with.
type Cause int

// The causes.
const (
	CauseNone      Cause = iota // it exited or crashed by itself
	CauseMemory                 // the box went over its memory cap
	CausePids                   // the box went over its cap on processes and threads
	CauseSeccomp                // it made a forbidden system call
	CauseKilled                 // SIGKILL from anyone, or the box ended
	CauseDisk                   // the box took its workspace over the limit
	CauseUnwatched              // this program had no descriptor left with which to measure the box
	CauseCrowded                // the box held the most when the container was nearly full; see GuardContainer
)

// Exit is how a process ended.
type Exit struct {
	Code       int            // the exit status, or 128 plus Signal
	Signal     syscall.Signal // 0 if it exited by itself
	Cause      Cause
	PeakMemory int64       // the most that the box was seen to hold
	Processes  int         // processes and threads when the watchdog acted
	Disk       *DiskBreach // set with CauseDisk
}

// Process is a box's main process, a frozen one, or one that Spawn started.
type Process struct {
	box  *Box
	pid  int // as the box sees it
	done chan struct{}

	// Guarded by box.mu.
	frozen bool
	breach Exit // what the watchdog found, if it killed the process
	exit   Exit

	mu     sync.Mutex
	handle int // its folder in the box's /proc, which a reused pid cannot take over; -1 once released
}

// leaderHeadStart bounds the wait for a leader to take a signal, which a stopped one never does.
const leaderHeadStart = 250 * time.Millisecond

func (b *Box) newProcess(pid int) *Process {
	return &Process{box: b, pid: pid, done: make(chan struct{}), handle: b.procs.OpenProcess(pid)}
}

func (p *Process) signal(signal syscall.Signal) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.handle < 0 {
		return os.ErrProcessDone
	}
	err := unix.PidfdSendSignal(p.handle, signal, nil, 0)
	if errors.Is(err, unix.ESRCH) {
		return os.ErrProcessDone
	}
	return err
}

func (p *Process) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.handle >= 0 {
		_ = unix.Close(p.handle)
	}
	p.handle = -1
}

// Interrupt sends SIGINT to the process group that p leads, and has sent it when it returns.
// The error is os.ErrProcessDone if p has ended.
func (p *Process) Interrupt() error {
	procs := p.box.procs
	others := procs.Followers(p.pid)
	if err := p.signal(unix.SIGINT); err != nil {
		return err
	}
	// The leader hears first. If a child that it waits for ended before that, the wait would return the
	// child's status just as the signal raised, and Python would lose it and report success.
	for end := time.Now().Add(leaderHeadStart); len(others) > 0 && procs.IsPending(p.pid, unix.SIGINT) && time.Now().Before(end); {
		time.Sleep(200 * time.Microsecond)
	}
	for _, pid := range others {
		procs.Signal(pid, unix.SIGINT)
	}
	return nil
}

// Kill sends SIGKILL to p alone, and does not wait. An adopted process needs nothing more.
func (p *Process) Kill() {
	p.box.mu.Lock()
	p.frozen = false
	p.box.mu.Unlock()
	_ = p.signal(unix.SIGKILL) // it may have ended
}

// Done is closed when p has ended, also when the whole box has.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exit returns how p ended. It is valid once Done is closed.
func (p *Process) Exit() Exit {
	p.box.mu.Lock()
	defer p.box.mu.Unlock()
	return p.exit
}

// finish is called with box.mu held. oomKilled says whether a cgroup has killed for memory.
func (p *Process) finish(status syscall.WaitStatus, oomKilled bool) {
	p.exit = exitOf(status)
	p.exit.PeakMemory = p.box.watchdog.Peak()
	if p.breach.Cause != CauseNone {
		p.exit.Cause, p.exit.Processes, p.exit.Disk = p.breach.Cause, p.breach.Processes, p.breach.Disk
	} else if p.exit.Cause == CauseKilled && oomKilled {
		p.exit.Cause, p.exit.PeakMemory = CauseMemory, max(p.exit.PeakMemory, p.box.watchdog.MemoryLimit())
	}
	p.release()
	close(p.done)
}

func exitOf(status syscall.WaitStatus) Exit {
	if !status.Signaled() {
		return Exit{Code: status.ExitStatus()}
	}
	exit := Exit{Code: 128 + int(status.Signal()), Signal: status.Signal()}
	switch exit.Signal {
	case unix.SIGKILL:
		exit.Cause = CauseKilled
	case unix.SIGSYS:
		exit.Cause = CauseSeccomp
	}
	return exit
}
