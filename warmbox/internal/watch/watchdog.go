package watch

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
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
	// maxBlind is how long a box may run while samples fail.
	maxBlind = 50 * time.Millisecond
)

// Cause says what a sample found.
type Cause int

// The causes.
const (
	OverPids Cause = iota
	OverMemory
	Blind       // the box could not be measured for maxBlind
	Greediest   // it held the most of all boxes, and their container was nearly full
	SwollenInit // its PID 1 has been made to hold memory or threads; see WatchInit
)

// Breach is a sample that was over a cap.
type Breach struct {
	Generation int64 // the box's, from before the sample
	Cause      Cause
	Threads    int
}

// Box is what a Watchdog needs of the box that it watches.
type Box interface {
	// Generation changes when the main process does, which makes earlier samples worthless.
	Generation() int64
	// Enforce ends a breach. No sample is taken until it returns.
	Enforce(Breach)
}

// Watchdog enforces the caps that no cgroup does, by sampling. It runs on a timer, and has no
// goroutine between samples.
//
// Lock order: sampling, then the locks that Box's methods take, then mu or Procfs's lock.
type Watchdog struct {
	box   Box
	procs *Procfs
	caps  Caps // but for Memory, which may have changed

	memoryLimit atomic.Int64

	watchesInit atomic.Bool
	busy        atomic.Bool
	cellStarted atomic.Bool // a cell has started since the last sample
	resting     atomic.Bool // the next sample is far off
	peak        atomic.Int64
	lastShared  atomic.Pointer[shared] // a copy of shared, for greediest

	mu      sync.Mutex
	timer   *time.Timer
	stopped bool

	sampling   sync.Mutex // guards the rest
	interval   time.Duration
	lastBound  int64
	lastCount  int
	blindSince time.Time // zero unless the last sample failed

	shared     shared
	hostShared int64 // the whole machine's shared memory when shared was measured
	sharedAt   time.Time
	sharedCost time.Duration

	exact, exactBound int64 // the last exact figure, and the bound at that time
	exactCount        int
	exactAt           time.Time
	exactCost         time.Duration
}

// TaskCeiling returns an RLIMIT_NPROC that bounds a burst of forks between two samples, and is far
// enough above the cap for the watchdog to see the breach. It does not bind root. Before Linux 5.14
// it would count the user's processes outside the box too, so there it is 0.
func TaskCeiling(pids int) uint64 {
	var system unix.Utsname
	if unix.Uname(&system) != nil || parse.CompareVersions(unix.ByteSliceToString(system.Release[:]), "5.14") < 0 {
		return 0
	}
	return 2*uint64(pids) + 64
}

// NewWatchdog returns a watchdog that has not started.
func NewWatchdog(box Box, procs *Procfs, caps Caps) *Watchdog {
	w := &Watchdog{box: box, procs: procs, caps: caps}
	w.memoryLimit.Store(caps.Memory)
	return w
}

// MemoryLimit returns the box's limit in bytes, also where a cgroup enforces it.
func (w *Watchdog) MemoryLimit() int64 { return w.memoryLimit.Load() }

// SetMemoryLimit changes the limit. No sample is judged by the old one once it has returned.
func (w *Watchdog) SetMemoryLimit(bytes int64) {
	w.sampling.Lock()
	defer w.sampling.Unlock()
	w.memoryLimit.Store(bytes)
	w.exactAt = time.Time{} // the last figure may have been only a bound
}

// Start begins sampling, unless cgroups enforce both caps.
func (w *Watchdog) Start() {
	w.mu.Lock()
	defer w.mu.Unlock()
	crowd.Store(w, false)
	if !w.caps.HardMemory || !w.caps.HardPids {
		w.cellStarted.Store(true)
		w.timer = time.AfterFunc(w.activeInterval(0), w.Sample)
	}
}

// WatchInit is for a nested box, whose PID 1 the host's processes can trace.
func (w *Watchdog) WatchInit() { w.watchesInit.Store(true) }

// LeaveCrowd says that ending the box would free nothing. Sampling goes on.
func (w *Watchdog) LeaveCrowd() { crowd.Delete(w) }

// Stop ends sampling. It does not wait for a sample in progress.
func (w *Watchdog) Stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	crowd.Delete(w)
	w.stopped = true
	if w.timer != nil {
		w.timer.Stop()
	}
}

func (w *Watchdog) schedule(after time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopped {
		w.timer.Reset(after)
	}
}

// SetBusy says whether a cell is running.
func (w *Watchdog) SetBusy(busy bool) {
	w.busy.Store(busy)
	if !busy {
		return
	}
	w.cellStarted.Store(true)
	if w.resting.Load() && w.resting.Swap(false) {
		w.schedule(2 * minInterval)
	}
}

// Busy reports whether a cell is running.
func (w *Watchdog) Busy() bool { return w.busy.Load() }

// Resting reports whether the next sample is far off.
func (w *Watchdog) Resting() bool { return w.resting.Load() }

// Peak returns the most memory that was seen since ResetPeak.
func (w *Watchdog) Peak() int64 { return w.peak.Load() }

// ResetPeak forgets the peak.
func (w *Watchdog) ResetPeak() { w.peak.Store(0) }

// Usage samples the box now. Pages that processes share count once.
func (w *Watchdog) Usage() (memory, peak int64, threads int) {
	all := w.procs.list()
	memory = w.procs.exactMemory(all, w.procs.measureShared(all, w.Busy()))
	return memory, w.notePeak(memory), countThreads(all)
}

func (w *Watchdog) notePeak(memory int64) int64 {
	for {
		if peak := w.peak.Load(); peak >= memory || w.peak.CompareAndSwap(peak, memory) {
			return max(peak, memory)
		}
	}
}

func (w *Watchdog) activeInterval(memory int64) time.Duration {
	return max(minInterval, min(timeToGrow(w.MemoryLimit()-memory), busyInterval))
}

func timeToGrow(bytes int64) time.Duration {
	return time.Duration(float64(bytes) / fastestGrowth * float64(time.Second))
}

// Sample measures the box, enforces its caps, and sets the timer for the next sample.
func (w *Watchdog) Sample() {
	w.sampling.Lock()
	defer w.sampling.Unlock()
	w.resting.Store(false)
	active := w.cellStarted.Swap(false) || w.busy.Load()
	generation, failures := w.box.Generation(), w.procs.failures.Load()
	all := w.procs.list()
	count := countThreads(all)
	bound, memory := w.measure(all, active)
	blind := w.procs.failures.Load() != failures
	active = active || blind
	if !blind {
		w.blindSince = time.Time{}
	} else if w.blindSince.IsZero() {
		w.blindSince = time.Now()
	}
	switch {
	case w.watchesInit.Load() && w.procs.hasSwollenInit():
		w.box.Enforce(Breach{generation, SwollenInit, count})
	case !w.caps.HardMemory && memory > w.MemoryLimit():
		w.box.Enforce(Breach{generation, OverMemory, count})
		w.sharedAt, w.exactAt = time.Time{}, time.Time{}
	case !w.caps.HardPids && count > w.caps.Pids:
		w.box.Enforce(Breach{generation, OverPids, count})
	case !w.blindSince.IsZero() && time.Since(w.blindSince) > maxBlind:
		w.box.Enforce(Breach{generation, Blind, count})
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
	w.interval = next
	if next == idleInterval {
		next = time.Until(time.Now().Truncate(next).Add(next)) // resting boxes share one wake-up
	}
	w.schedule(next)
	w.resting.Store(true)
	if w.cellStarted.Load() && w.resting.Swap(false) {
		w.schedule(minInterval)
	}
}

// measure returns a cheap upper bound of the box's memory, and a best figure that is over the cap
// only if it is exact.
func (w *Watchdog) measure(all []status, active bool) (bound, memory int64) {
	limit, now := w.MemoryLimit(), time.Now()
	// The box's shared memory cannot move unless the machine's does, save by a chance that the
	// periodic measurement covers.
	hostShared := machineShared()
	moved := max(hostShared-w.hostShared, w.hostShared-hostShared) > min(limit/32, 16<<20)
	since, fresh := now.Sub(w.sharedAt), false
	measureShared := func() {
		began := time.Now()
		w.shared, w.hostShared, fresh = w.procs.measureShared(all, active), hostShared, true
		w.sharedAt, w.sharedCost = time.Now(), time.Since(began)
		w.lastShared.Store(new(w.shared))
	}
	if (moved || active && since > 250*time.Millisecond) && since > dutyFactor*w.sharedCost {
		measureShared()
		active = active || moved && len(w.shared.maps) > 0 // a map fills with no change in the bound
	}
	bound = boundMemory(all, w.shared)
	if bound <= limit {
		var largest int64
		for _, s := range all {
			largest = max(largest, s.private)
		}
		w.notePeak(largest + w.shared.files)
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
	memory = w.procs.exactMemory(all, w.shared)
	if memory > limit && (len(all) > 1 || !fresh && w.shared.files > 1<<20) {
		// A process that exits during the walk leaves its share to the others, and is counted twice.
		// A file may have been deleted since it was measured.
		all = w.procs.list()
		measureShared()
		memory = min(memory, w.procs.exactMemory(all, w.shared))
	}
	w.exact, w.exactBound, w.exactCount = memory, bound, len(all)
	w.exactAt, w.exactCost = now, time.Since(now)
	w.notePeak(memory)
	return bound, memory
}
