package jupyter

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/ratelog"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

var (
	// ErrQueueFull refuses a request when too many are waiting.
	ErrQueueFull = errors.New("too many requests are waiting for this kernel; wait for their replies, or interrupt it")
	// ErrRestarted ends a request that had not finished when the kernel was restarted.
	ErrRestarted = errors.New("the kernel was restarted before this request had finished")
)

// The execution states. All but StateDead are also published in status messages.
const (
	StateStarting = "starting"
	StateIdle     = "idle"
	StateBusy     = "busy"
	StateDead     = "dead"
)

// Client is the sender of a request. It gets the reply, and any prompt, from any goroutine.
type Client interface {
	// Send delivers m to this client alone. If it fails for a prompt, the cell reads end of file.
	Send(channel kernelproto.Channel, m *kernelproto.Message) error
}

// RunFunc runs a cell.
type RunFunc = func(context.Context, cellrunner.Cell) (*cellrunner.Result, error)

// Options configure a Kernel. Only Publish is required.
type Options struct {
	// Language is the sandbox's if empty.
	Language cellrunner.Language
	// Version is kern-kernel's own, for kernel_info.
	Version string
	// Session makes the kernel's messages. Give one if the transport makes messages too.
	Session *kernelproto.Session

	// Publish delivers messages on iopub. Calls are in order and never overlap. It may keep the messages
	// but not the slice, and must not call the Kernel. While it blocks, output is held back.
	Publish func(batch []*kernelproto.Message)
	// SeparateChannels says that replies and iopub travel apart, so that no client can rely on an order
	// between them. A cell's last output and its idle then leave in one batch, just ahead of the reply,
	// and the replies to kernel_info, interrupt and shutdown do not wait for Publish.
	SeparateChannels bool

	// Notice is shown once, in the first cell that a user runs.
	Notice string
	// Lost is as in [cellrunner.KernelOptions].
	Lost string
	// Around, if set, is given each cell in its turn, and calls run or refuses it.
	Around func(ctx context.Context, cell cellrunner.Cell, run RunFunc) (*cellrunner.Result, error)
	// OnShutdown is called on its own goroutine once a shutdown_request has been answered.
	OnShutdown func(restart bool)
	// Logger is slog's default if nil.
	Logger *slog.Logger
}

// Kernel is one Jupyter kernel. Its methods are safe for concurrent use.
type Kernel struct {
	opts    Options
	log     *ratelog.Logger
	runner  runner
	out     *output
	queue   *queue
	comms   commRegistry
	prompts openPrompt
	cpu     cpuMeter

	debugLine    debugLine
	debugReplies atomic.Int64

	unpublished chan struct{} // see serveAhead

	count      atomic.Int64
	starting   atomic.Bool
	lastActive atomic.Int64                        // Unix nanoseconds
	lastCell   atomic.Pointer[kernelproto.Message] // owns output that names no request
	notice     string                              // not shown yet; only the queue's worker touches it

	running sync.WaitGroup
	close   func() error
}

// New starts a kernel in sandbox, which stays the caller's to close. The box boots in the background.
func New(sandbox *cellrunner.Sandbox, opts Options) (*Kernel, error) {
	k := newKernel(opts)
	runner, err := sandbox.NewKernel(cellrunner.KernelOptions{Language: opts.Language, OnLate: k.publishLate, OnDebug: k.publishDebugEvent, Lost: opts.Lost})
	if err != nil {
		return nil, err
	}
	k.count.Store(int64(runner.ForkCount()))
	k.start(runner)
	return k, nil
}

// NewUnavailable returns a kernel that has no sandbox, and fails each cell with fault. A notebook's
// user sees a cell's error, but never the log of a kernel that exits.
func NewUnavailable(fault *cellrunner.Fault, opts Options) *Kernel {
	k := newKernel(opts)
	k.start(unavailable{fault: fault, language: opts.Language})
	return k
}

func newKernel(opts Options) *Kernel {
	if opts.Session == nil {
		opts.Session = kernelproto.NewSession()
	}
	k := &Kernel{opts: opts, log: ratelog.New(opts.Logger), notice: opts.Notice, unpublished: make(chan struct{}, maxUnpublished)}
	k.out = newOutput(opts.Session, func(batch []*kernelproto.Message) {
		k.touch()
		opts.Publish(batch)
	})
	k.queue = newQueue(k.serve)
	return k
}

func (k *Kernel) start(r runner) {
	k.runner = r
	k.close = sync.OnceValue(func() error {
		k.queue.close()
		err := r.Close()
		k.running.Wait()
		k.out.flush()
		return err
	})
	k.starting.Store(true)
	k.out.send(k.out.status(nil, StateStarting))
	k.running.Go(k.queue.work)
	k.running.Go(func() {
		if err := r.Ready(k.queue.open); err != nil && k.queue.open.Err() == nil {
			k.log.Warn("the sandbox did not start", "reason", err)
		}
		k.starting.Store(false)
	})
}

// Ready waits until the box has booted, and returns why if it could not.
func (k *Kernel) Ready(ctx context.Context) error {
	err := k.runner.Ready(ctx)
	if err == nil {
		k.starting.Store(false)
	}
	return err
}

// Execute runs cell for a caller that does not speak Jupyter. It waits in the queue, takes the next
// execution count, and is published like any cell. It neither aborts other cells nor is aborted by them.
// Its errors are those of [cellrunner.Kernel.Run], [ErrQueueFull] and [ErrRestarted].
func (k *Kernel) Execute(ctx context.Context, cell cellrunner.Cell) (*cellrunner.Result, error) {
	var result *cellrunner.Result
	r := &request{msg: k.opts.Session.New(kernelproto.ExecuteRequest, nil, nil), size: len(cell.Code)}
	err := k.inTurn(ctx, r, cellLane, func(ctx context.Context) (err error) {
		k.announce(r, &cell)
		result, err = k.run(ctx, r, cell)
		return err
	})
	return result, err
}

// InTurn calls work after the requests that are waiting, and before any later one. It publishes nothing.
func (k *Kernel) InTurn(ctx context.Context, work func(context.Context) error) error {
	return k.inTurn(ctx, &request{}, queryLane, work)
}

// inTurn queues r. The context of work also ends with a restart or a close.
func (k *Kernel) inTurn(ctx context.Context, r *request, lane lane, work func(context.Context) error) error {
	done := make(chan error, 1)
	r.done = done
	r.handler = handler{lane: lane, serve: func(_ *Kernel, life context.Context, _ *request) (object, error) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(life, func() { cancel(context.Cause(life)) })()
		err := work(ctx)
		if err != nil && ctx.Err() != nil && life.Err() != nil {
			err = context.Cause(life)
		}
		return nil, err
	}}
	k.touch()
	if err := k.queue.add(r); err != nil {
		return err
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	if k.queue.withdraw(r) {
		return ctx.Err()
	}
	return <-done
}

// Interrupt interrupts the running request. It does nothing to one that has yet to start.
func (k *Kernel) Interrupt() {
	k.queue.noteInterrupt()
	k.runner.Interrupt()
}

// Restart replaces the interpreter in place. The running cell is ended, waiting requests are answered
// without being run, comms are closed and the count starts again. If ctx ends first, the restart goes on.
func (k *Kernel) Restart(ctx context.Context) error {
	done := make(chan error, 1)
	r := &request{done: done}
	r.handler = handler{lane: restartLane, serve: func(*Kernel, context.Context, *request) (object, error) {
		k.starting.Store(true)
		defer k.starting.Store(false)
		// "restarting" would tell clients that the kernel had died.
		k.out.send(k.out.status(nil, StateStarting))
		err := k.runner.Restart(k.queue.open)
		k.closeComms(k.lastParent())
		k.count.Store(0)
		k.out.send(k.out.status(nil, StateIdle))
		return nil, err
	}}
	if err := k.queue.restart(r); err != nil {
		return err
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// State returns the execution state, as Jupyter's kernel model gives it.
func (k *Kernel) State() string {
	switch {
	case k.queue.open.Err() != nil:
		return StateDead
	case k.out.isBusy():
		return StateBusy
	case k.starting.Load():
		return StateStarting
	default:
		return StateIdle
	}
}

// Starting reports whether the interpreter has yet to be ready, also while a cell waits for it.
func (k *Kernel) Starting() bool { return k.starting.Load() }

// LastActivity returns when a message last came or went.
func (k *Kernel) LastActivity() time.Time { return time.Unix(0, k.lastActive.Load()) }

func (k *Kernel) touch() { k.lastActive.Store(time.Now().UnixNano()) }

// Status describes the sandbox. It never waits for a cell.
func (k *Kernel) Status() cellrunner.Status { return k.runner.Status() }

// Close ends the running cell, answers the requests that wait, lets the interpreter's exit handlers run,
// and removes the box. Later requests are refused. Every call waits for the first to finish.
func (k *Kernel) Close() error { return k.close() }
