package cellrunner

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/language"
)

// shutdownGrace is how long exit handlers get at a restart or a close. With preemptGrace, it stays under
// the 2.5 seconds that Jupyter allows before it sends SIGTERM.
const shutdownGrace = 2 * time.Second

// KernelOptions are the settings of one kernel. Every field may be left zero.
type KernelOptions struct {
	// Language defaults to the sandbox's. A Bash kernel runs every cell in a fresh box, unless Config.Commands is set.
	Language Language
	// OnLate is given the events of a cell that has already returned: the output of its threads, timers
	// and child processes. The rules of Cell.OnEvent apply, and the two are never called at once.
	// If it is nil, such text and displays come with the next cell.
	OnLate func(Event)
	// Lost, if set, is a sentence that says why an earlier kernel on these files has gone. The first warm
	// cell shows it, and has Result.StateLost. So has the first command, if it comes before that cell.
	Lost string
	// OnDebug is given the content of each Jupyter debug event, under the same rules. See [Kernel.Debug].
	OnDebug func(json.RawMessage)
}

// Kernel is a warm interpreter in a box: variables last from cell to cell. It is safe for concurrent
// use, and runs one cell or query at a time.
type Kernel struct {
	sb        *Sandbox
	language  *language.Language
	ephemeral bool // every cell gets a fresh box, and an interpreter is started only for queries
	out       *outbox
	late      func(Event)
	backlog   backlog
	widgets   widgets
	debugger  debugger
	close     func() error

	// A fork has these.
	ownsSandbox  bool
	forkWarnings []string
	forkCount    int

	// A request runs on its caller's goroutine, once the scheduler lets it. The kernel's only goroutines
	// are one for each interpreter, in watch, the outbox's, and a debugging session's. No two of these three locks are held at once.
	scheduler   scheduler
	lifecycle   *lifecycle
	checkpoints checkpoints
	jobs        jobs
	lostUntold  atomic.Bool // neither a cell nor a command has been told of KernelOptions.Lost

	// These belong to the request that holds the kernel.
	count    int
	shell    *interp.Shell // the latest lasting shell, unless a cell has been told that it is gone
	lastCell *call         // is told if the interpreter ends between cells
	untold   *loss         // a loss that no result has told of yet
	damage   damage        // of all the rollbacks that this interpreter has been through
	warnings []string      // the sandbox's, until a cell has shown them
}

// NewKernel returns a kernel at once, and starts its box in the background. Closing the sandbox also
// closes the kernel.
func (sb *Sandbox) NewKernel(opts KernelOptions) (*Kernel, error) {
	l, err := cmp.Or(opts.Language, sb.cfg.Language).record()
	if err != nil {
		return nil, err
	}
	k := &Kernel{
		sb: sb, language: l, ephemeral: !sb.cfg.isWarm(l),
		out: newOutbox(sb.cfg.MaxOutput), late: opts.OnLate, backlog: backlog{limit: sb.cfg.MaxOutput},
		lifecycle: newLifecycle(), warnings: sb.unheardWarnings(), debugger: debugger{onEvent: opts.OnDebug},
	}
	if opts.Lost != "" {
		k.untold = &loss{what: opts.Lost}
		k.lostUntold.Store(true)
	}
	if k.late == nil {
		k.late = k.backlog.add
	}
	k.close = sync.OnceValue(k.shutDown)

	// Holding the kernel keeps a Close of the sandbox out until the boot is in place.
	t, _ := k.scheduler.acquire(context.Background(), first) // nobody else can have it yet
	defer k.scheduler.release(t)
	if err := sb.register(k); err != nil {
		return nil, err
	}
	if inherited := sb.inherit(l); inherited != nil {
		k.count, k.damage, k.forkWarnings = inherited.count, inherited.damage, inherited.warnings
		k.forkCount = inherited.count
		k.warnings = append(k.warnings, inherited.warnings...)
		k.startWith(inherited.boot)
	} else if !k.ephemeral {
		k.start()
	}
	return k, nil
}

// Ready waits for the box that is starting, if one is. It returns a *Fault if the box fails to start;
// the next cell then tries again.
func (k *Kernel) Ready(ctx context.Context) error {
	for {
		now, changed := k.lifecycle.observe()
		var booted <-chan struct{}
		if _, closing := k.scheduler.activity(); closing {
			return ErrClosed
		}
		switch now.phase {
		case ready:
			return nil
		case failed:
			return now.err
		case empty, lost:
			return k.sb.awaitSetup(ctx, nil)
		case starting:
			booted = now.boot.Done()
		case stopping, closed:
		}
		select {
		case <-booted:
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Interrupt raises KeyboardInterrupt, or its like, in the running cell, and keeps the variables. It
// also ends a cell that still waits for its box. When the kernel is idle it does nothing.
func (k *Kernel) Interrupt() { k.scheduler.interrupt() }

// Restart ends the running cell, if there is one, and replaces the interpreter with a new one. Files are
// kept, and checkpoints are not. It returns once the new interpreter is ready.
func (k *Kernel) Restart(ctx context.Context) error {
	t, err := k.scheduler.preempt(ctx, false)
	if err != nil {
		return err
	}
	func() {
		defer k.scheduler.release(t)
		k.restart(k.newCall(t, Cell{OnEvent: k.late}))
		k.count = 0
		k.debugger.forget() // a front end that restarts a kernel starts its debugger again by itself
	}()
	return k.Ready(ctx)
}

// Close ends the running cell, gives the interpreter's exit handlers up to two seconds, and tears the
// box down. No callback is called after it returns.
func (k *Kernel) Close() error {
	if k.ownsSandbox {
		return k.sb.Close()
	}
	return k.close()
}

func (k *Kernel) shutDown() error {
	t, _ := k.scheduler.preempt(context.Background(), true) // the first final request cannot be refused
	defer k.scheduler.release(t)
	k.endDebugging()
	k.stop()
	k.lifecycle.moveTo(state{phase: closed})
	k.out.flush()
	k.sb.unregister(k)
	return nil
}

// watch notices an interpreter that ends between cells, as when a thread runs out of memory.
func (k *Kernel) watch(running interp.Interpreter) {
	running.Wait()
	if k.lifecycle.current().interp != running {
		return
	}
	if t, err := k.scheduler.acquire(context.Background(), first); err == nil {
		defer k.scheduler.release(t)
		k.noticeIdleLoss()
	}
}

// hold waits for a request's place in order, and deals with what has happened since the last request.
func (k *Kernel) hold(ctx context.Context, lane lane) (*ticket, error) {
	t, err := k.scheduler.acquire(ctx, lane)
	if err == nil && t.beside == nil {
		k.noticeIdleLoss()
	}
	return t, err
}

func (k *Kernel) newCall(t *ticket, cell Cell) *call {
	c := newCall(cell, k.out, k.sb.cfg.MaxOutput)
	c.signals, c.late, c.screen = t.signals, k.late, k.sb.newScreen(&k.widgets)
	return c
}
