package cellrunner

import (
	"fmt"
	"slices"
	"sync"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/cellrunner/internal/supply"
)

// phase says what a kernel has for an interpreter.
type phase string

const (
	// empty has none, and has lost none. The next request that needs one starts it.
	empty    phase = "empty"
	starting phase = "starting"
	ready    phase = "ready"
	// failed could not start one. The next request that needs one is told why.
	failed phase = "failed"
	// lost had one, whose variables are gone. Config.AfterFault says what comes next.
	lost phase = "lost"
	// stopping is waiting for one to exit, for a restart or a close.
	stopping phase = "stopping"
	closed   phase = "closed"
)

// transitions lists the phases that can follow each phase.
var transitions = map[phase][]phase{
	empty:    {starting, stopping},
	starting: {ready, failed, stopping},
	ready:    {ready, lost, empty, stopping}, // ready after a rollback; empty if an ephemeral kernel's interpreter ends
	failed:   {empty, stopping},
	lost:     {starting, stopping},
	stopping: {starting, empty, closed},
}

// state is a phase, and the one field that goes with it.
type state struct {
	phase  phase
	boot   *supply.Boot       // starting
	interp interp.Interpreter // ready
	err    error              // failed
	loss   loss               // lost
}

// lifecycle holds a kernel's state. Anyone may read it. Only the request that holds the kernel moves
// it, except that a finished boot takes effect as soon as someone looks.
type lifecycle struct {
	mu      sync.Mutex
	now     state
	changed chan struct{} // closed and replaced at each move
	hello   interp.Hello  // of the latest interpreter, which may have ended
}

func newLifecycle() *lifecycle {
	return &lifecycle{now: state{phase: empty}, changed: make(chan struct{})}
}

func (l *lifecycle) current() state {
	now, _ := l.observe()
	return now
}

// observe also returns a channel that is closed when the state next moves.
func (l *lifecycle) observe() (state, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.now.phase == starting && isClosed(l.now.boot.Done()) {
		started, err := l.now.boot.Wait()
		if err == nil {
			l.set(state{phase: ready, interp: started})
		} else {
			l.set(state{phase: failed, err: startupError(err)})
		}
	}
	return l.now, l.changed
}

// moveTo returns the state that was left.
func (l *lifecycle) moveTo(next state) state {
	l.mu.Lock()
	defer l.mu.Unlock()
	previous := l.now
	l.set(next)
	return previous
}

func (l *lifecycle) set(next state) {
	if !slices.Contains(transitions[l.now.phase], next.phase) {
		panic(fmt.Sprintf("cellrunner: a kernel cannot go from %s to %s", l.now.phase, next.phase))
	}
	if next.phase == ready {
		l.hello = next.interp.Hello()
	}
	l.now = next
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *lifecycle) lastHello() interp.Hello {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.hello
}
