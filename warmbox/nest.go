package warmbox

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/engine"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/watch"
)

// A box that takes a copy of another's process is nested in that one, its host, and Linux ends it with the
// host's PID 1. So a host that ends while it has guests keeps that one process, until the last has gone.

const (
	// MaxForks is how many forks of one box, and of those forks, may live at once.
	MaxForks = 256
	// MaxForkDepth is how many times over a box can be forked. Linux nests namespaces 32 deep.
	MaxForkDepth = 24

	// forksTasks is what a host's ceiling on tasks leaves for its forks, which Linux counts against it too.
	forksTasks = 8 * MaxForks
	// templatesTasks is room in a template for the copies that are on their way out.
	templatesTasks = 16
	// gentleRounds is how often a host's processes are killed one by one, before all in it are stopped for that.
	gentleRounds = 8
)

// nesting is a box's place among those that it hosts and is hosted by.
type nesting struct {
	family     *engine.Family // nil if it cannot host
	host       *Box           // nil unless it is nested
	isTemplate bool
	depth      int           // how many times over it was forked
	forks      *atomic.Int32 // those that live, of the box that it descends from

	// Guarded by Box.mu.
	guests   int
	ending   bool          // it takes no more guests or programs
	cleared  chan struct{} // made if it ends while it has guests; closed once its own processes have gone
	lastWill func()        // for the last guest to call
}

// CanHost reports whether [Launcher.Nest] can make a box for a copy of one of this box's processes.
func (b *Box) CanHost() bool { return b.nesting.family != nil }

// addGuest holds a place for a nested box, which dropGuest gives back.
func (b *Box) addGuest() error {
	n := &b.nesting
	if n.family == nil {
		return access.Refusef("this box cannot be forked")
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case n.ending || b.tracked == nil:
		return errEnded
	case n.isTemplate:
	case n.depth == MaxForkDepth:
		return access.Refusef("this is a fork of forks %d deep, which is the limit; save what it holds to files, restart it and fork that", MaxForkDepth)
	case n.forks.Add(1) > MaxForks:
		n.forks.Add(-1)
		return access.Refusef("a kernel can have %d forks at once, with the forks of those; close some first", MaxForks)
	}
	n.guests++
	b.procs.SetHosts()
	b.cgroup.Ungroup() // or passing its limit would end PID 1 too
	return nil
}

func (b *Box) dropGuest() {
	n := &b.nesting
	if !n.isTemplate {
		n.forks.Add(-1)
	}
	b.mu.Lock()
	n.guests--
	var lastWill func()
	if n.guests == 0 {
		lastWill, n.lastWill = n.lastWill, nil
	}
	b.mu.Unlock()
	if lastWill != nil {
		lastWill()
	}
}

// takePlace is called before b is shared. host may be nil.
func (b *Box) takePlace(host *Box, isTemplate bool) {
	b.mu.Lock() // its watchdog has started
	defer b.mu.Unlock()
	n := &b.nesting
	n.host, n.isTemplate, n.forks = host, isTemplate, new(atomic.Int32)
	if host == nil {
		n.family = engine.NewFamily(b.child, b.inside)
		return
	}
	n.family = host.nesting.family
	b.watchdog.WatchInit()
	if !host.nesting.isTemplate {
		n.forks, n.depth = host.nesting.forks, host.nesting.depth+1
	}
}

// role returns the part that c's box has under an engine.
func (c *Command) role(e engine.Engine, host *Box) engine.Role {
	switch {
	case host != nil:
		return engine.Nested
	case (c.Forks || c.Template) && e.Name() == engine.Builtin:
		return engine.Outermost
	}
	return engine.Alone
}

// taskCeiling is watch.TaskCeiling with room for the box's guests. A template has none, as it may have any number.
func (c *Command) taskCeiling(pids int, role engine.Role) uint64 {
	ceiling := watch.TaskCeiling(pids)
	switch {
	case c.Template || ceiling == 0:
		return 0
	case c.Forks && role != engine.Alone:
		return ceiling + forksTasks
	}
	return ceiling
}

func (b *Box) hasGuests() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.nesting.guests > 0
}

// beginToEnd returns nil if the box has had no guest since it began to end. Otherwise it returns a
// channel that is closed once the box's own processes are gone.
func (b *Box) beginToEnd() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := &b.nesting
	if !n.ending && n.guests > 0 && b.tracked != nil {
		n.cleared = make(chan struct{})
		go b.clear(n.cleared)
	}
	n.ending = true
	return n.cleared
}

// clear kills the box's own processes. If it cannot, the guests end too.
func (b *Box) clear(done chan<- struct{}) {
	defer close(done)
	ctx, cancel := context.WithTimeout(context.Background(), engine.ExitGrace)
	defer cancel()
	b.sweeping.Lock()
	err := b.sweep(ctx, nil)
	b.sweeping.Unlock()
	b.watchdog.LeaveCrowd() // its own host could still have PID 1 start a process
	if err != nil {
		b.killInit()
		b.child.Wait()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range b.tracked { // the reaper may have yet to tell of them
		p.finish(syscall.WaitStatus(syscall.SIGKILL), false)
	}
	clear(b.tracked)
}

// whenGuestsHaveGone calls do now, or leaves it to the last guest.
func (b *Box) whenGuestsHaveGone(do func()) {
	b.mu.Lock()
	waits := b.nesting.guests > 0
	if waits {
		b.nesting.lastWill = do
	}
	b.mu.Unlock()
	if !waits {
		do()
	}
}

// sweepGently kills a host's own processes but keep, with no signal to its guests. It reports whether all are gone.
func (b *Box) sweepGently(keep []int) bool {
	for round := range gentleRounds {
		left := slices.DeleteFunc(b.procs.Pids(), func(pid int) bool { return slices.Contains(keep, pid) })
		if len(left) == 0 {
			if b.procs.HasOnly(keep) {
				return true
			}
			continue
		}
		for _, pid := range left {
			b.procs.Signal(pid, syscall.SIGKILL)
		}
		time.Sleep(time.Millisecond << round)
	}
	return false
}

// Nest makes a box for c inside host, and runs nothing in it: see [Box.Admit]. The box may be another
// launcher's, and may outlive host. The error is ErrEnded, a refusal that matches ErrPolicy, or a failure.
func (l *Launcher) Nest(ctx context.Context, host *Box, c Command) (*Box, error) {
	if !l.CanNest() {
		return nil, access.Refusef("only the builtin engine can fork a box")
	}
	if err := host.addGuest(); err != nil {
		return nil, err
	}
	b, err := l.launch(ctx, &c, func(ctx context.Context) (*Box, error) { return l.start(ctx, l.engine.Builtin(), &c, host) })
	if err != nil && !errors.As(err, new(closedBox)) {
		host.dropGuest()
	}
	return b, err
}

// closedBox is the error of a box that had been made, and so has given back its place in a host.
type closedBox struct{ error }

func (e closedBox) Unwrap() error { return e.error }

// discard closes a box that cannot be handed out.
func (b *Box) discard(why error) error {
	defer reaper.CloseAll([]int{b.Control, b.Stdout, b.Stderr})
	return closedBox{errors.Join(why, b.Close())}
}

// CanNest reports whether the settings allow the built-in engine, which alone makes boxes for Nest.
func (l *Launcher) CanNest() bool { return l.engine.Builtin() != nil && !l.system.needsKern() }
