package warmbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Box is a running sandbox. It outlives its main process, and ends only by Kill or Close, by being
// killed from outside, or with this program. Its methods are safe for concurrent use.
type Box struct {
	// The host's ends of the command's channels: raw, non-blocking, close-on-exec descriptors that
	// Go's poller does not know. The caller owns and closes them, so that it can drain them after
	// the box has ended. The command has the socket on 0 and 3. Control is -1 with NoControl.
	Control, Stdout, Stderr int

	child    *child
	procs    *procfs
	cgroup   *cgroup // nil where none caps the box
	watchdog *watchdog
	limits   Limits
	init     *Process
	ended    chan struct{}
	swept    chan struct{}
	forget   func()
	closing  sync.Once

	sweeping   sync.Mutex // held for a whole sweep; taken before mu
	unanswered int        // sweeps that the reaper has yet to confirm

	mu      sync.Mutex
	main    *Process
	tracked map[int]*Process // the main and frozen processes that have not ended; nil once the box has
}

// Usage is what a box holds. Memory leaves out the pages of files, which the system can take back.
type Usage struct {
	Memory     int64 `json:"memory"`
	PeakMemory int64 `json:"peak_memory"`
	Processes  int   `json:"processes"` // threads included
}

// Limits are a box's caps, and what enforces each: "cgroup" or "watchdog". Only a cgroup can cap
// CPUs, so CPUsBy is empty where that cap is not in force.
type Limits struct {
	Memory   int64   `json:"memory"`
	Pids     int     `json:"pids"`
	CPUs     float64 `json:"cpus"`
	MemoryBy string  `json:"memory_by"`
	PidsBy   string  `json:"pids_by"`
	CPUsBy   string  `json:"cpus_by,omitempty"`
}

const byCgroup, byWatchdog = "cgroup", "watchdog"

var errEnded = errors.New("the box has ended")

func startBox(ctx context.Context, how launch, spec *reaper.Spec, control bool, policy *Policy) (b *Box, err error) {
	b = &Box{Control: -1, ended: make(chan struct{}), swept: make(chan struct{}, 1), forget: func() {}}
	var d descriptors
	b.Stdout, _ = d.pipe()
	b.Stderr, _ = d.pipe()
	if control {
		b.Control, _ = d.socket()
	}
	defer func() {
		if reaper.CloseAll(d.theirs); err != nil {
			reaper.CloseAll(d.ours)
		}
	}()
	if err := d.failure(); err != nil {
		return nil, err
	}
	if b.child, err = spawn(how); err != nil {
		return nil, err
	}
	g, err := b.child.greet(ctx, spec, d.theirs)
	if err != nil {
		return nil, err
	}
	b.procs = &procfs{handles: g.handles}
	b.limits = Limits{Memory: policy.Memory, Pids: policy.Pids, CPUs: policy.CPUs, MemoryBy: byWatchdog, PidsBy: byWatchdog}
	if how.cgroups {
		b.cgroup = findCgroup(g.initPid, &b.limits)
	}
	b.init, b.main = b.newProcess(1), b.newProcess(g.mainPid)
	b.tracked = map[int]*Process{g.mainPid: b.main}
	b.watchdog = &watchdog{box: b}
	b.watchdog.start()
	go b.listen()
	if policy.RequireLimits && (b.limits.MemoryBy != byCgroup || b.limits.PidsBy != byCgroup) {
		return nil, errors.Join(errSoftLimits, b.Close())
	}
	return b, nil
}

// listen follows the reaper until the box has ended.
func (b *Box) listen() {
	var buffer [reaper.EventSize]byte
	for {
		if _, err := io.ReadFull(b.child.socket, buffer[:]); err != nil {
			break
		}
		switch event := reaper.DecodeEvent(buffer); event.Kind {
		case reaper.Exited:
			b.mu.Lock()
			if p := b.tracked[event.Pid]; p != nil {
				status := unix.WaitStatus(event.Status)
				killed := exitOf(status).Cause == CauseKilled
				starved := killed && b.cgroup.newKill()
				// If the whole box has gone since, only kern's last word tells why.
				if !killed || starved || !b.cgroup.isGone() {
					delete(b.tracked, event.Pid)
					p.finish(status, starved)
				}
			}
			b.mu.Unlock()
		case reaper.Swept:
			select {
			case b.swept <- struct{}{}:
			default:
			}
		}
	}
	b.Kill()
	b.watchdog.stop()
	b.child.wait()
	starved := b.cgroup.endedBox(b.child.reportedOOM())
	b.mu.Lock()
	for _, p := range b.tracked {
		p.finish(unix.WaitStatus(unix.SIGKILL), starved)
	}
	b.tracked = nil
	b.mu.Unlock()
	close(b.ended)
}

// Main returns the command's process, or the last one promoted.
func (b *Box) Main() *Process {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.main
}

// Adopt takes charge of a child of PID 1, by the pid that the box sees, which need not be trusted.
// The process is frozen until Promote: Sweep and the watchdog spare it.
func (b *Box) Adopt(pid int) (*Process, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.tracked == nil {
		return nil, errEnded
	}
	if pid <= 1 || b.tracked[pid] != nil {
		return nil, fmt.Errorf("process %d cannot be adopted", pid)
	}
	// While mu is held no exit is handled, so one that follows this check will find p tracked.
	p := b.newProcess(pid)
	if s, found := b.procs.status(pid); !found || p.handle < 0 || s.parent != 1 || s.leader != pid || s.ended() {
		p.release()
		return nil, fmt.Errorf("process %d is not a live child of the box's PID 1", pid)
	}
	p.frozen, b.tracked[pid] = true, p
	b.cgroup.spareOthers()
	return p, nil
}

// Promote makes an adopted process the main one. The one before it is left to Sweep.
func (b *Box) Promote(p *Process) {
	b.sweeping.Lock()
	defer b.sweeping.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	p.frozen, b.main = false, p
	b.watchdog.peak.Store(0)
}

// frozenPids returns the processes that a sweep spares.
func (b *Box) frozenPids() []int {
	b.mu.Lock()
	defer b.mu.Unlock()
	var pids []int
	for pid, p := range b.tracked {
		if p.frozen {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Sweep kills everything but PID 1 and frozen processes, and returns when it is gone.
func (b *Box) Sweep(ctx context.Context) error {
	b.sweeping.Lock()
	defer b.sweeping.Unlock()
	return b.sweep(ctx)
}

func (b *Box) sweep(ctx context.Context) error {
	keep := b.frozenPids()
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 2*time.Millisecond) {
		if b.unanswered == 0 {
			if _, err := b.child.socket.Write(reaper.SweepRequest(keep)); err != nil {
				return errEnded
			}
			b.unanswered++
		}
		select {
		case <-b.swept:
			b.unanswered--
		case <-b.ended:
			return errEnded
		case <-ctx.Done():
			return ctx.Err()
		}
		time.Sleep(pause)
		if !slices.ContainsFunc(b.procs.list(), func(s status) bool { return !slices.Contains(keep, s.pid) }) {
			return nil
		}
	}
}

// SetBusy says whether a cell is running, which makes the watchdog sample fast. In a run of short
// cells it costs two atomic operations.
func (b *Box) SetBusy(busy bool) { b.watchdog.setBusy(busy) }

// Usage samples the box now. Pages that processes share count once.
func (b *Box) Usage() Usage {
	all := b.procs.list()
	memory := b.procs.exactMemory(all, b.procs.measureShared(all))
	return Usage{Memory: memory, PeakMemory: b.watchdog.notePeak(memory), Processes: countThreads(all)}
}

// Limits returns the box's caps.
func (b *Box) Limits() Limits { return b.limits }

// Kill sends SIGKILL to PID 1, which ends every process in the box. It does not wait.
func (b *Box) Kill() {
	if b.init.signal(syscall.SIGKILL) != nil {
		_ = b.child.socket.Close() // the reaper exits by itself
	}
}

// Close kills the box, waits until every process is gone, and frees all but the three descriptors.
// It may be called again.
func (b *Box) Close() error {
	b.closing.Do(func() {
		b.Kill()
		b.child.wait()
		_ = b.child.socket.SetReadDeadline(time.Now().Add(time.Second)) // a helper of kern's may still hold it
		<-b.ended
		b.child.close()
		// If kern was killed from outside, PID 1 is not our child and may be a moment behind.
		for b.child.status.Signaled() && len(b.procs.list()) > 0 {
			time.Sleep(time.Millisecond)
		}
		b.forget()
		b.init.release()
		b.procs.close()
	})
	return nil
}
