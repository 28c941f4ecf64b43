package cellrunner

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
)

const (
	// preemptGrace is how long a running cell gets to answer the interrupt that precedes a restart or a
	// close, and shutdownGrace how long exit handlers get after that. Together they stay under the
	// 2.5 seconds that Jupyter allows before it sends SIGTERM.
	preemptGrace  = 300 * time.Millisecond
	shutdownGrace = 2 * time.Second
)

// KernelOptions are the settings of one kernel. Every field may be left zero.
type KernelOptions struct {
	// Language defaults to the sandbox's. A Bash kernel runs every cell in a fresh box.
	Language Language
	// OnLate is given the events of a cell that has already returned: the output of its threads, timers
	// and child processes. The rules of Cell.OnEvent apply, and the two are never called at once.
	// If it is nil, such text and displays come with the next cell.
	OnLate func(Event)
}

// Kernel is a warm interpreter in a box: variables last from cell to cell. It is safe for concurrent
// use, and runs one cell or query at a time.
type Kernel struct {
	sb        *Sandbox
	language  Language
	ephemeral bool
	out       *outbox
	late      func(Event)
	backlog   backlog
	close     func() error

	turn    chan struct{} // held by whoever talks to the interpreter or replaces it
	comms   chan struct{} // held by the one comm message under way
	closing chan struct{}
	count   int // guarded by turn

	mu          sync.Mutex
	boot        *boot // nil when there is no interpreter; changed only with the turn
	hello       hello
	restarting  chan struct{} // if not nil, closed once the restart under way has its new boot
	current     *call         // holds the turn
	beside      *sideRequest  // a comm message that was sent while a cell ran
	cellSent    chan struct{} // if not nil, closed when a cell is next sent
	lost        *loss         // why the last interpreter was lost, until there is a restart
	unreported  bool          // no result has told of lost yet
	checkpoints []*checkpoint
}

// NewKernel returns a kernel at once, and starts its box in the background. Closing the sandbox also
// closes the kernel.
func (sb *Sandbox) NewKernel(opts KernelOptions) (*Kernel, error) {
	language := cmp.Or(opts.Language, sb.cfg.Language)
	if err := language.check(); err != nil {
		return nil, err
	}
	k := &Kernel{
		sb: sb, language: language, ephemeral: sb.cfg.Ephemeral || language == Bash,
		out: newOutbox(sb.cfg.MaxOutput), late: opts.OnLate, backlog: backlog{limit: sb.cfg.MaxOutput},
		turn: make(chan struct{}, 1), comms: make(chan struct{}, 1), closing: make(chan struct{}),
	}
	if sb.cfg.Rollback {
		if err := canCheckpoint(language, k.ephemeral); err != nil {
			return nil, invalidf("--rollback cannot be used: %w", err)
		}
	}
	if k.late == nil {
		k.late = k.backlog.add
	}
	k.close = sync.OnceValue(k.shutDown)

	k.turn <- struct{}{} // keeps a Close of the sandbox out until the boot is in place
	defer k.release()
	sb.mu.Lock()
	if sb.closed {
		sb.mu.Unlock()
		return nil, ErrClosed
	}
	sb.kernels[k] = struct{}{}
	sb.mu.Unlock()
	if !k.ephemeral {
		k.setBoot(sb.take(language))
	}
	return k, nil
}

// Ready waits for the box that is starting, if one is. It returns a *Fault if the box fails to start;
// the next cell then tries again.
func (k *Kernel) Ready(ctx context.Context) error {
	for !isClosed(k.closing) {
		k.mu.Lock()
		b, next := k.boot, k.restarting
		k.mu.Unlock()
		switch {
		case next != nil:
			b = nil
		case b == nil:
			return k.sb.setup.follow(ctx, quietCall())
		default:
			next = b.done
		}
		select {
		case <-next:
		case <-ctx.Done():
			return ctx.Err()
		}
		if b != nil && !k.replaced(b) {
			return b.err
		}
	}
	return ErrClosed
}

// replaced reports whether a boot that is done was cut short by a restart.
func (k *Kernel) replaced(b *boot) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return errors.Is(b.err, ErrClosed) && k.boot != b
}

// Interrupt raises KeyboardInterrupt, or its like, in the running cell, and keeps the variables. It
// also ends a cell that still waits for its box. When the kernel is idle it does nothing.
func (k *Kernel) Interrupt() { k.signal(func(c *call) { signal(c.interrupt) }) }

func (k *Kernel) signal(send func(*call)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.current != nil {
		send(k.current)
	} else if k.beside != nil {
		send(k.beside.call)
	}
}

// Restart ends the running cell, if there is one, and replaces the interpreter with a new one. Files are
// kept, and checkpoints are not. It returns once the new interpreter is ready.
func (k *Kernel) Restart(ctx context.Context) error {
	if err := k.preempt(ctx); err != nil {
		return err
	}
	if !isClosed(k.closing) {
		k.restart(k.newCall(Cell{OnEvent: k.late}))
		k.count = 0
	}
	k.release()
	return k.Ready(ctx)
}

// restart needs the turn. It tells c that the state is gone.
func (k *Kernel) restart(c *call) {
	k.mu.Lock()
	k.restarting = make(chan struct{})
	k.mu.Unlock()
	defer func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		close(k.restarting)
		k.restarting = nil
	}()
	if k.retire() {
		c.announce(Event{Kind: EventReset})
		k.out.flush()
	}
	k.mu.Lock()
	k.lost, k.unreported = nil, false
	k.mu.Unlock()
	if !k.ephemeral {
		k.setBoot(k.sb.take(k.language))
	}
}

// Close ends the running cell, gives the interpreter's exit handlers up to two seconds, and tears the
// box down. No callback is called after it returns.
func (k *Kernel) Close() error { return k.close() }

func (k *Kernel) shutDown() error {
	close(k.closing)
	_ = k.preempt(context.Background()) // fails only with its context
	defer k.release()
	k.retire()
	k.out.flush()
	k.sb.mu.Lock()
	defer k.sb.mu.Unlock()
	delete(k.sb.kernels, k)
	return nil
}

// preempt takes the turn from whoever has it: it asks, waits a moment, and then insists.
func (k *Kernel) preempt(ctx context.Context) error {
	k.Interrupt()
	insist := time.NewTicker(preemptGrace)
	defer insist.Stop()
	for {
		select {
		case k.turn <- struct{}{}:
			return nil
		case <-insist.C:
			k.signal(func(c *call) { signal(c.abort) })
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// retire needs the turn. It lets the interpreter exit as a script would, and reports whether there was one.
func (k *Kernel) retire() bool {
	k.mu.Lock()
	b := k.boot
	k.mu.Unlock()
	if b == nil {
		return false
	}
	k.setBoot(nil)
	if s := b.live(); s != nil && !s.over() {
		s.tell(shimlink.Shutdown, 0, []byte(emptyObject))
		select {
		case <-s.ended:
		case <-time.After(shutdownGrace):
		}
	}
	b.discard()
	k.dropCheckpoints()
	return true
}

// setBoot needs the turn.
func (k *Kernel) setBoot(b *boot) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.boot = b; b != nil {
		go k.watch(b)
	}
}

// watch notices an interpreter that ends between cells, as when a thread runs out of memory.
func (k *Kernel) watch(b *boot) {
	if <-b.done; b.session == nil {
		return
	}
	k.mu.Lock()
	k.hello = b.session.hello
	k.mu.Unlock()
	<-b.session.ended
	select {
	case k.turn <- struct{}{}:
		defer k.release()
		if !isClosed(k.closing) {
			k.noticeIdleLoss()
		}
	case <-k.closing:
	}
}

// acquire waits for the turn, and for a comm message that has outlasted its cell.
func (k *Kernel) acquire(ctx context.Context) error {
	select {
	case k.turn <- struct{}{}:
	case <-k.closing:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	return k.acquired(ctx)
}

// acquired finishes what acquire began. After an error the turn is released.
func (k *Kernel) acquired(ctx context.Context) error {
	k.mu.Lock()
	beside := k.beside
	k.mu.Unlock()
	if beside != nil {
		select {
		case <-beside.over:
		case <-k.closing:
		case <-ctx.Done():
		}
	}
	err := ctx.Err()
	if isClosed(k.closing) {
		err = ErrClosed
	}
	if err != nil {
		k.release()
	}
	return err
}

// begin makes c the call that interrupts reach. It needs the turn.
func (k *Kernel) begin(c *call) *call {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.current = c
	return c
}

func (k *Kernel) release() {
	k.mu.Lock()
	k.current = nil
	k.mu.Unlock()
	<-k.turn
}

func (k *Kernel) newCall(cell Cell) *call {
	c := newCall(cell, k.out, k.sb.cfg.MaxOutput)
	c.late = k.late
	return c
}

// session returns the interpreter, starting one if there is none. It needs the turn.
func (k *Kernel) session(ctx context.Context, c *call) (*session, error) {
	if k.boot == nil {
		k.setBoot(k.sb.take(k.language))
	}
	b := k.boot
	s, err := k.sb.wait(ctx, b, c)
	if err != nil && b.spent() {
		k.setBoot(nil)
		b.discard()
	}
	return s, err
}
