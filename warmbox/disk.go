package warmbox

import (
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/workspace"
)

// ErrDiskFull matches the error for a Write or a Restore that would take a workspace past its limit.
// Such a call changes nothing, and its error also matches syscall.EDQUOT.
var ErrDiskFull = workspace.ErrDiskFull

// SetLimit caps the workspace's size, as DiskUse gives it, for writes through w. For boxes, see
// Policy.Disk. A write that does not grow the workspace always passes. 0 lifts the cap.
func (w *Workspace) SetLimit(bytes int64) { w.files.SetLimit(bytes) }

// DiskUse returns what the workspace holds. A file counts once, at its length even if it is sparse, and
// each file, folder and link for at least 4 KiB. complete is false if a folder could not be read.
//
// The first calls walk the workspace. A large one is then watched with inotify until Close.
func (w *Workspace) DiskUse() (bytes int64, complete bool) {
	bytes, unread := w.files.Size()
	return bytes, unread == ""
}

// CheckGrowth bounds what boxes can add to a full workspace, since each can overshoot. Call it before a box
// is given code. It returns ErrDiskFull once the workspace has grown by its limit again since it was found full.
func (w *Workspace) CheckGrowth() error { return w.files.CheckGrowth() }

func diskWarnings(w *Workspace) []string {
	if w == nil || w.files.Limit() == 0 {
		return nil
	}
	if _, unread := w.files.Size(); unread != "" {
		return []string{fmt.Sprintf("--disk does not count what is now in the workspace's folder %.200q, which is closed, too deep or too large to read.", unread)}
	}
	return nil
}

// DiskBreach is a workspace that has grown past its limit.
type DiskBreach struct {
	Limit, Size int64
	Unread      string // a folder that could not be read, so that Size is a guess; or ""
}

const (
	diskBusyInterval, diskIdleInterval = 10 * time.Millisecond, 500 * time.Millisecond
	// A sample is followed by a pause this many times as long.
	diskBusyDuty, diskIdleDuty = 4, 100
)

// diskGuard stops a box that grows its workspace past the limit. It samples on a timer. Its methods do
// nothing on nil.
//
// Lock order: mu, then the locks of the Box and the workspace.
type diskGuard struct {
	files *workspace.Workspace
	dirs  []string // the workspace's names in the box
	box   *Box

	mu       sync.Mutex
	allowed  int64  // the limit, or what the workspace held when the box was last cleared of blame
	activity uint32 // the box's, at the last measurement
	atStart  int64  // what the workspace held before the box started
	hasBegun bool   // CheckDisk has been called
	kills    int
	interval time.Duration
	timer    *time.Timer // nil once stopped
}

// newDiskGuard is called before the box starts, since its command may write at once.
func newDiskGuard(p *Policy) *diskGuard {
	if p.Disk == nil || p.Disk.files.Limit() == 0 {
		return nil
	}
	size, _ := p.Disk.files.Size()
	return &diskGuard{files: p.Disk.files, dirs: []string{WorkspacePath, p.Workspace}, allowed: size, atStart: size}
}

func (g *diskGuard) start(b *Box) {
	if g == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.box, g.interval = b, diskBusyInterval
	g.timer = time.AfterFunc(g.interval, g.sample)
}

func (g *diskGuard) stop() {
	if g == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.timer.Stop()
	g.timer = nil
	g.files.SetDeleted(g, nil)
}

// mostToCopy bounds a copy of the workspace, or is 0.
func (g *diskGuard) mostToCopy() int64 {
	if g == nil || g.files.Limit() == 0 {
		return 0
	}
	size, _ := g.files.Size()
	return size + min(g.files.Limit(), math.MaxInt64-size)
}

// measure is called with mu held. ran says whether the box has run since the last call.
func (g *diskGuard) measure(afterCell bool) (now DiskBreach, ran bool) {
	activity := g.box.procs.Activity()
	ran, g.activity = activity != g.activity, activity
	now.Limit = g.files.Limit()
	now.Size, now.Unread = g.files.Size()
	if g.timer != nil && (ran || afterCell || now.Size > now.Limit) {
		g.files.SetDeleted(g, g.box.procs.Deleted(g.dirs))
		now.Size, now.Unread = g.files.Size()
	}
	if !ran && now.isPast(g.allowed) { // it may have written while the workspace was measured
		ran = g.box.procs.Activity() != activity
	}
	return now, ran
}

// isPast reports whether the workspace is over its limit, and larger than it was.
func (b *DiskBreach) isPast(before int64) bool { return b.Limit > 0 && b.Size > max(b.Limit, before) }

func (g *diskGuard) sample() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.timer == nil {
		return
	}
	began, generation := time.Now(), g.box.promotions.Load()
	now, ran := g.measure(false)
	cost := time.Since(began)
	active := ran || g.box.watchdog.Busy()
	if now.isPast(g.allowed) {
		// What grew while the box was at rest is the work of another box, or of the user.
		if breach := now; active && g.box.enforce(generation, Exit{Cause: CauseDisk, Disk: &breach}) {
			g.kills++
			now, _ = g.measure(true)
		}
		g.allowed = now.Size
	}
	if active {
		g.interval = max(diskBusyInterval, diskBusyDuty*cost)
	} else {
		g.interval = min(2*g.interval, max(diskIdleInterval, diskIdleDuty*cost))
	}
	g.timer.Reset(g.interval)
}

// DiskCheck is called after a cell or a command, which may have been too quick for a sample. It returns
// the breach, or nil, and also works on a closed box. killed says that a sample has ended the main process.
type DiskCheck func() (breach *DiskBreach, killed bool)

func noDiskLimit() (*DiskBreach, bool) { return nil, false }

// CheckDisk is called before a cell or a command, and returns the check that is due after it.
// A workspace that is over its limit may stay as large as it is now.
func (b *Box) CheckDisk() DiskCheck {
	g := b.disk
	if g == nil {
		return noDiskLimit
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	now, ran := g.measure(false)
	before, kills := now.Size, g.kills
	switch {
	case !g.hasBegun && b.Control < 0: // a program, which has been running since the box started
		before = g.atStart
	case g.hasBegun && ran && now.isPast(g.allowed): // the box's own work, which no sample has seen
		before, g.allowed = g.allowed, now.Size
	default:
		g.allowed = now.Size
	}
	g.hasBegun, g.interval = true, diskBusyInterval
	if g.timer != nil {
		g.timer.Reset(g.interval)
	}
	return func() (*DiskBreach, bool) {
		g.mu.Lock()
		defer g.mu.Unlock()
		now, _ := g.measure(true)
		g.allowed = now.Size
		if !now.isPast(before) {
			return nil, g.kills > kills
		}
		return &now, g.kills > kills
	}
}

// StoppedForDisk reports whether a sample has ever killed the box's processes.
func (b *Box) StoppedForDisk() bool {
	if b.disk == nil {
		return false
	}
	b.disk.mu.Lock()
	defer b.disk.mu.Unlock()
	return b.disk.kills > 0
}
