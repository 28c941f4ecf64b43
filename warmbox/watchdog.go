package warmbox

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// While a box is active it is sampled as often as it could reach its cap at fastestGrowth.
	fastestGrowth = 8 << 30 // bytes a second
	minInterval   = 2 * time.Millisecond
	busyInterval  = 20 * time.Millisecond
	// At rest the interval doubles up to idleInterval.
	idleInterval = 2 * time.Second
	// A walk of the page tables is followed by a pause this many times as long.
	dutyFactor, idleDutyFactor = 4, 1000
)

// watchdog enforces the caps that no cgroup does, by sampling. It runs on a timer, and has no
// goroutine between samples.
type watchdog struct {
	box *Box

	busy    atomic.Bool
	stirred atomic.Bool // a cell has started since the last sample
	resting atomic.Bool // the next sample is far off
	peak    atomic.Int64

	mu      sync.Mutex
	timer   *time.Timer
	stopped bool

	sampling  sync.Mutex // guards the rest
	interval  time.Duration
	lastBound int64
	lastCount int

	shared     int64
	hostShared int64 // the whole machine's shared memory when shared was measured
	sharedDue  time.Time

	exact, exactBound int64 // the last exact figure, and the bound at that time
	exactCount        int
	exactAt           time.Time
	exactCost         time.Duration
}

// taskCeiling returns an RLIMIT_NPROC that bounds a burst of forks between two samples, and is far
// enough above the cap for the watchdog to see the breach. It does not bind root. Before Linux 5.14
// it would count the user's processes outside the box too, so there it is 0.
func taskCeiling(pids int) uint64 {
	var system unix.Utsname
	if unix.Uname(&system) != nil || compareVersions(unix.ByteSliceToString(system.Release[:]), "5.14") < 0 {
		return 0
	}
	return 2*uint64(pids) + 64
}

func (w *watchdog) start() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if limits := w.box.limits; limits.MemoryBy == byWatchdog || limits.PidsBy == byWatchdog {
		w.stirred.Store(true)
		w.timer = time.AfterFunc(w.activeInterval(0), w.tick)
	}
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped = true; w.timer != nil {
		w.timer.Stop()
	}
}

func (w *watchdog) schedule(after time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopped {
		w.timer.Reset(after)
	}
}

func (w *watchdog) setBusy(busy bool) {
	if w.busy.Store(busy); !busy {
		return
	}
	if w.stirred.Store(true); w.resting.Load() && w.resting.Swap(false) {
		w.schedule(2 * minInterval)
	}
}

func (w *watchdog) notePeak(memory int64) int64 {
	for {
		if peak := w.peak.Load(); peak >= memory || w.peak.CompareAndSwap(peak, memory) {
			return max(peak, memory)
		}
	}
}

func (w *watchdog) activeInterval(memory int64) time.Duration {
	return max(minInterval, min(timeToGrow(w.box.limits.Memory-memory), busyInterval))
}

func timeToGrow(bytes int64) time.Duration {
	return time.Duration(float64(bytes) / fastestGrowth * float64(time.Second))
}

func (w *watchdog) tick() {
	w.sampling.Lock()
	defer w.sampling.Unlock()
	w.resting.Store(false)
	active := w.stirred.Swap(false) || w.busy.Load()
	limits, main, all := w.box.limits, w.box.Main(), w.box.procs.list()
	count := countThreads(all)
	bound, memory := w.measure(all, active)
	switch {
	case limits.MemoryBy == byWatchdog && memory > limits.Memory:
		w.enforce(main, all, Exit{Cause: CauseMemory, Processes: count})
	case limits.PidsBy == byWatchdog && count > limits.Pids:
		w.enforce(main, all, Exit{Cause: CausePids, Processes: count})
	}
	// Threads and children can grow between cells too.
	active = active || bound > w.lastBound+1<<20 || count > w.lastCount
	w.lastBound, w.lastCount = bound, count
	if active {
		w.interval = max(w.activeInterval(memory), time.Duration(len(all))*100*time.Microsecond)
		w.schedule(w.interval)
		return
	}
	next := min(2*w.interval, idleInterval)
	if w.interval = next; next == idleInterval {
		next = time.Until(time.Now().Truncate(next).Add(next)) // resting boxes share one wake-up
	}
	w.schedule(next)
	if w.resting.Store(true); w.stirred.Load() && w.resting.Swap(false) {
		w.schedule(minInterval)
	}
}

// measure returns a cheap upper bound of the box's memory, and a best figure that is over the cap
// only if it is exact.
func (w *watchdog) measure(all []status, active bool) (bound, memory int64) {
	limit, now := w.box.limits.Memory, time.Now()
	// The box's shared memory cannot move unless the machine's does, save by a chance that the
	// periodic measurement covers.
	var host unix.Sysinfo_t
	_ = unix.Sysinfo(&host)
	hostShared := int64(host.Sharedram) * int64(host.Unit)
	moved := max(hostShared-w.hostShared, w.hostShared-hostShared) > min(limit/32, 16<<20)
	if moved || active && now.After(w.sharedDue) || w.shared > 1<<20 && boundMemory(all, w.shared) > limit {
		w.shared, w.hostShared, w.sharedDue = w.box.procs.measureShared(all), hostShared, now.Add(250*time.Millisecond)
	}
	bound = boundMemory(all, w.shared)
	if bound <= limit {
		var largest int64
		for _, s := range all {
			largest = max(largest, s.private)
		}
		w.notePeak(largest + w.shared)
		w.exact, w.exactBound = bound, bound
		return bound, bound
	}
	// Copies made on write raise the exact figure and not the bound, so time alone makes it stale.
	guess := w.exact + max(0, bound-w.exactBound)
	pause := max(dutyFactor*w.exactCost, timeToGrow(limit-w.exact))
	if !active {
		pause = idleDutyFactor * w.exactCost
	}
	if now.Sub(w.exactAt) < pause && (guess <= limit || len(all) != w.exactCount) {
		return bound, min(guess, limit)
	}
	memory = w.box.procs.exactMemory(all, w.shared)
	if memory > limit && len(all) > 1 {
		// A process that exits during the walk leaves its share to the others, and is counted twice.
		all = w.box.procs.list()
		memory = min(memory, w.box.procs.exactMemory(all, w.shared))
	}
	w.exact, w.exactBound, w.exactCount = memory, bound, len(all)
	w.exactAt, w.exactCost = now, time.Since(now)
	w.notePeak(memory)
	return bound, memory
}

// enforce kills all that is not frozen. If that cannot help, it ends the box.
func (w *watchdog) enforce(main *Process, all []status, breach Exit) {
	b := w.box
	if !b.sweeping.TryLock() {
		return // all is being killed anyway
	}
	defer b.sweeping.Unlock()
	if b.Main() != main {
		return // the sample is from before a rollback
	}
	frozen := b.frozenPids()
	victims := slices.DeleteFunc(all, func(s status) bool { return slices.Contains(frozen, s.pid) })
	b.mu.Lock()
	main.breach = breach
	b.mu.Unlock()
	for _, s := range victims {
		b.procs.signal(s.pid, unix.SIGKILL)
	}
	ctx, cancel := context.WithTimeout(context.Background(), exitGrace)
	defer cancel()
	if len(victims) == 0 || b.sweep(ctx) != nil {
		b.Kill()
	}
}
