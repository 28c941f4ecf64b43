package warmbox

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/engine"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/join"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/watch"
)

// Box is a running sandbox. It outlives its main process, and ends only by Kill or Close, by being
// killed from outside, or with this program. Its methods are safe for concurrent use.
type Box struct {
	// The host's ends of the command's channels: raw, non-blocking, close-on-exec descriptors that
	// Go's poller does not know. The caller owns and closes them, so that it can drain them after
	// the box has ended. The command has the socket on 0 and 3. Control is -1 with NoControl.
	Control, Stdout, Stderr int

	child    *engine.Child
	procs    *watch.Procfs
	inside   *join.Box
	uplink   uplink
	files    *boxFiles
	private  []int         // the folders of plan.Private, which procs owns
	cgroup   *watch.Cgroup // nil where none caps the box
	watchdog *watch.Watchdog
	disk     *diskGuard    // nil without Policy.Disk
	caps     watch.Caps    // as it started; the watchdog has the memory limit of now
	init     *Process      // nil in a nested box, whose child has a descriptor of PID 1 already
	ended    chan struct{} // closed when listen, the box's one goroutine, returns
	swept    chan struct{}
	onEnd    func() // called by Close once every process has gone

	spawns  spawns
	nesting nesting
	vacancy *vacancy // nil unless it is nested
	engine  Engine
	onGone  func() // called once PID 1 has gone too

	firstExtras int // how many of the launcher's it started with

	closing    sync.Once
	closeLimit time.Duration
	closeErr   error

	// Lock order: the watchdog's sampling lock, sweeping, mu, Process.mu, the lock of procs.
	sweeping   sync.Mutex   // held for a whole sweep
	unanswered int          // sweeps that the reaper has yet to confirm
	promotions atomic.Int64 // changed with sweeping held

	mu      sync.Mutex
	main    *Process
	tracked map[int]*Process // the main, frozen and spawned processes that have not ended; nil once the box has
}

// Usage is what a box holds. Memory leaves out the pages of files, which the system can take back.
type Usage struct {
	Memory     int64 `json:"memory"`
	PeakMemory int64 `json:"peak_memory"`
	Processes  int   `json:"processes"` // threads included
	// CPUTime is what the processes that are there now have used, with the children that they have waited for.
	CPUTime time.Duration `json:"-"`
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

var errEnded = join.ErrEnded

// newBox takes over files and all that was started, but for the streams.
func newBox(started engine.Started, files *boxFiles, caps watch.Caps, stores []watch.Store, disk *diskGuard, empty *vacancy) *Box {
	var inMemory []int
	for i, folder := range files.plan.Private {
		if folder.Source == "" {
			inMemory = append(inMemory, started.Handles.Private[i])
		}
	}
	b := &Box{
		Control: started.Streams.Control, Stdout: started.Streams.Stdout, Stderr: started.Streams.Stderr,
		child: started.Child, procs: watch.NewProcfs(started.Handles, inMemory), files: files, private: started.Handles.Private, caps: caps,
		ended: make(chan struct{}), swept: make(chan struct{}, 1), onEnd: func() {}, onGone: func() {},
		closeLimit: engine.GiveUpAfter, vacancy: empty,
	}
	b.spawns.answers = make(chan spawnAnswer, 1)
	b.procs.SetSpawner(started.Spawner)
	b.inside = join.New(b.procs.OpenInit)
	if started.InitPid != 0 {
		b.cgroup = watch.FindCgroup(started.InitPid, &b.caps)
	}
	if empty == nil { // a nested box's reaper has yet to start its threads
		b.cgroup.FitPids(caps.Pids, b.procs)
	}
	b.main = b.newProcess(started.MainPid)
	b.tracked = map[int]*Process{}
	if empty == nil {
		b.init, b.tracked[started.MainPid] = b.newProcess(1), b.main
	}
	b.watchdog = watch.NewWatchdog(enforcer{b}, b.procs, b.caps)
	b.procs.SetStores(stores)
	b.disk = disk
	b.watchdog.Start()
	disk.start(b)
	go b.listen()
	return b
}

// listen follows the reaper until the box has ended.
func (b *Box) listen() {
	for {
		event, err := b.child.Receive()
		if err != nil {
			break
		}
		switch event := event.(type) {
		case reaper.Exited:
			b.noteExit(event)
		case reaper.Spawned:
			b.noteSpawned(event)
		case reaper.Swept:
			notify(b.swept)
		case reaper.Started:
			if b.vacancy != nil {
				notify(b.vacancy.ready)
			}
		}
	}
	b.killInit()
	b.watchdog.Stop()
	b.child.Wait()
	b.finishAll(b.cgroup.EndedBox(b.child.ReportedOOM()))
	close(b.ended)
}

func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (b *Box) noteExit(event reaper.Exited) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.tracked[event.Pid]
	if p == nil {
		b.noteUntracked(event)
		return
	}
	killed := exitOf(event.Status).Cause == CauseKilled
	oomKilled := killed && b.cgroup.NewKill()
	// If the whole box has gone since, only kern's last word tells why.
	if !killed || oomKilled || !b.cgroup.IsGone() {
		delete(b.tracked, event.Pid)
		p.finish(event.Status, oomKilled)
	}
}

// finishAll reports every process that is left as killed.
func (b *Box) finishAll(oomKilled bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range b.tracked {
		p.finish(syscall.WaitStatus(syscall.SIGKILL), oomKilled)
	}
	b.tracked = nil
}

// Engine returns EngineKern or EngineBuiltin.
func (b *Box) Engine() Engine { return b.engine }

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
	p, err := b.track(pid)
	if err == nil {
		p.frozen = true
		b.cgroup.Spare(pid, b.main.pid)
	}
	return p, err
}

// track is called with mu held.
func (b *Box) track(pid int) (*Process, error) {
	if b.tracked == nil || b.nesting.ending {
		return nil, errEnded
	}
	if pid <= 1 || b.tracked[pid] != nil {
		return nil, fmt.Errorf("process %d cannot be adopted", pid)
	}
	// While mu is held no exit is handled, so one that follows this check will find p tracked.
	p := b.newProcess(pid)
	if p.handle < 0 || !b.procs.IsLiveChildOfInit(pid) {
		p.release()
		return nil, fmt.Errorf("process %d is not a live child of the box's PID 1", pid)
	}
	b.tracked[pid] = p
	return p, nil
}

// Promote makes an adopted process the main one. The one before it is left to Sweep.
func (b *Box) Promote(p *Process) {
	b.sweeping.Lock()
	defer b.sweeping.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	p.frozen, b.main = false, p
	b.cgroup.Spare(0, p.pid)
	b.promotions.Add(1)
	b.watchdog.ResetPeak()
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
	return b.sweep(ctx, b.frozenPids())
}

// sweep is called with sweeping held.
func (b *Box) sweep(ctx context.Context, keep []int) error {
	if spawner := b.procs.Spawner(); spawner != 0 {
		keep = append(keep, spawner)
	}
	hosts := b.hasGuests()
	if hosts && b.sweepGently(keep) {
		return nil
	}
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 2*time.Millisecond) {
		if b.unanswered == 0 {
			if err := b.child.Send(&reaper.Sweep{Keep: keep, KeepNested: hosts}); err != nil {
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
		if b.procs.HasOnly(keep) { // a fork that was under way can slip past the reaper's list
			return nil
		}
	}
}

// Usage samples the box now. Pages that processes share count once.
func (b *Box) Usage() Usage {
	memory, peak, threads := b.watchdog.Usage()
	return Usage{Memory: memory, PeakMemory: peak, Processes: threads, CPUTime: b.watchdog.CPUTime()}
}

// Limits returns the box's caps.
func (b *Box) Limits() Limits {
	limits := Limits{Memory: b.watchdog.MemoryLimit(), Pids: b.caps.Pids, CPUs: b.caps.CPUs, MemoryBy: byWatchdog, PidsBy: byWatchdog}
	if b.caps.HardMemory {
		limits.MemoryBy = byCgroup
	}
	if b.caps.HardPids {
		limits.PidsBy = byCgroup
	}
	if b.caps.HardCPUs {
		limits.CPUsBy = byCgroup
	}
	return limits
}

// Kill ends every process of the box, and does not wait. The boxes that are nested in it go on.
func (b *Box) Kill() {
	if b.beginToEnd() == nil {
		b.killInit()
	}
}

// killInit also ends the nested boxes.
func (b *Box) killInit() {
	var err error
	if b.init != nil {
		err = b.init.signal(syscall.SIGKILL)
	} else {
		err = b.child.KillNested()
	}
	if err != nil {
		b.child.Disconnect()
	}
}

// Close kills the box, waits until every process is gone, and frees all but the three descriptors.
// If the kernel still keeps a process after 15 seconds, Close returns an error, and the rest is
// freed when that process goes. It may be called again.
func (b *Box) Close() error {
	b.closing.Do(func() {
		b.Kill()
		if !engine.Finishes(b.closeLimit, b.release) {
			b.finishAll(false)
			b.closeErr = fmt.Errorf("a process of the box is still there %v after it was killed: "+
				"look for a file system that does not answer, or a debugger that holds it", b.closeLimit)
		}
	})
	return b.closeErr
}

// release waits for a killed box to go, and frees what it held.
func (b *Box) release() {
	b.vacancy.closeStreams()
	if cleared := b.beginToEnd(); cleared != nil {
		<-cleared
		b.releaseHostSide()
		b.whenGuestsHaveGone(func() {
			b.killInit()
			b.awaitInit()
			b.releaseInit()
		})
		return
	}
	b.awaitInit()
	b.releaseHostSide()
	b.releaseInit()
}

func (b *Box) awaitInit() {
	b.child.Wait()
	b.child.StopReceiving()
	<-b.ended
	b.child.Close()
	// If kern was killed, PID 1 is not our child and may be behind.
	for pause := time.Millisecond; b.child.WasKilled() && len(b.procs.Pids()) > 0; pause = min(pause+pause/4, time.Second) {
		time.Sleep(pause)
	}
}

// releaseHostSide frees what only the box's own processes needed.
func (b *Box) releaseHostSide() {
	b.uplink.close()
	b.disk.stop()
	b.onEnd()
	_ = b.files.close() // the next process to start a box clears what is left
}

func (b *Box) releaseInit() {
	if b.init != nil {
		b.init.release()
	}
	b.procs.Close()
	b.onGone()
	if host := b.nesting.host; host != nil {
		host.dropGuest()
	} else {
		b.nesting.family.Close()
	}
}

// enforcer is a Box as its watchdog sees it.
type enforcer struct{ box *Box }

func (e enforcer) Generation() int64 { return e.box.promotions.Load() }

func (e enforcer) Enforce(breach watch.Breach) {
	if breach.Cause == watch.SwollenInit {
		e.box.killInit()
		return
	}
	causes := map[watch.Cause]Cause{watch.OverPids: CausePids, watch.OverMemory: CauseMemory, watch.Blind: CauseUnwatched}
	causes[watch.Greediest] = CauseCrowded
	e.box.enforce(breach.Generation, Exit{Cause: causes[breach.Cause], Processes: breach.Threads})
}

// enforce kills all that is not frozen, and reports whether it did. If that cannot help, it ends the box.
func (b *Box) enforce(generation int64, exit Exit) bool {
	if !b.sweeping.TryLock() {
		return false // all is being killed anyway
	}
	defer b.sweeping.Unlock()
	if generation != b.promotions.Load() {
		return false // the sample is from before a rollback
	}
	frozen := b.frozenPids()
	victims := slices.DeleteFunc(b.procs.Pids(), func(pid int) bool { return slices.Contains(frozen, pid) })
	b.mu.Lock()
	b.main.breach = exit
	for _, p := range b.tracked {
		if !p.frozen {
			p.breach = exit
		}
	}
	b.mu.Unlock()
	for _, pid := range victims {
		b.procs.Signal(pid, syscall.SIGKILL)
	}
	ctx, cancel := context.WithTimeout(context.Background(), engine.ExitGrace)
	defer cancel()
	if len(victims) == 0 || b.sweep(ctx, frozen) != nil {
		b.Kill()
	}
	return true
}
