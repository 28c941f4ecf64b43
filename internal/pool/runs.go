package pool

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/spares"
)

// maxWaitingRuns bounds the runs that wait for one of Config.MaxRuns to end.
const maxWaitingRuns = 1024

type (
	openFunc func(context.Context, cellrunner.Config) (*cellrunner.Sandbox, error)
	runFunc  func(context.Context, cellrunner.Cell) (*cellrunner.Result, error)
)

// runs runs ephemeral cells. Each gets a sandbox of its own, so that it sees no other's files, unless
// the operator has named a workspace for all.
type runs struct {
	ctx    context.Context // the pool's
	policy cellrunner.Config
	open   openFunc
	log    *slog.Logger
	places quota         // for runs that wait, go on or are being removed
	slots  chan struct{} // holds a value for each run that no longer waits

	// Exactly one of these is set.
	shared *cellrunner.Sandbox // keeps its own spare boxes
	spares *spares.Pool[spareRun]
}

// spareRun is a sandbox with the one box that it will ever start.
type spareRun struct {
	sandbox *cellrunner.Sandbox
	box     *cellrunner.Reservation
}

func (s spareRun) Alive() bool { return s.box.Alive() }

func (s spareRun) Close() error { return errors.Join(s.box.Close(), s.sandbox.Close()) }

func newRuns(ctx context.Context, config Config, open openFunc) (*runs, error) {
	r := &runs{ctx: ctx, policy: config.Sandbox, open: open, log: config.Logger, slots: make(chan struct{}, config.MaxRuns)}
	r.places.limit = config.MaxRuns + maxWaitingRuns
	r.places.errFull = refuse(TooManyRuns,
		"%d runs are under way and %d are waiting. Try again later, or raise --max-runs.", config.MaxRuns, maxWaitingRuns)
	if r.policy.OnWarning == nil {
		r.policy.OnWarning = func(string) {} // runWithWarnings shows them
	}
	if r.policy.Workspace != "" {
		var err error
		r.shared, err = open(ctx, r.policy)
		return r, err
	}
	r.policy.Prewarm = 0 // or each sandbox would keep spares of its own
	r.spares = spares.New(config.Sandbox.Prewarm, func() (spareRun, error) {
		sandbox, err := open(ctx, r.policy)
		if err != nil {
			logSpareError(ctx, config, err)
			return spareRun{}, err
		}
		return spareRun{sandbox, sandbox.Reserve()}, nil
	})
	return r, nil
}

func (r *runs) run(ctx context.Context, cell cellrunner.Cell) (*cellrunner.Result, error) {
	if err := r.places.acquire(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	select {
	case r.slots <- struct{}{}:
	case <-ctx.Done():
		r.places.release()
		return nil, ctx.Err()
	}

	remove := func() error { return nil }
	defer func() {
		go r.finish(remove) // the answer need not wait for that
	}()
	if r.shared != nil {
		return runWithWarnings(ctx, cell, r.shared.Run, r.shared.Warnings())
	}
	if spare, ok := r.spares.Take(); ok {
		remove = spare.Close
		return runWithWarnings(ctx, cell, spare.box.Run, spare.sandbox.Warnings())
	}
	sandbox, err := r.open(ctx, r.policy)
	if err != nil {
		return nil, err
	}
	remove = sandbox.Close
	return runWithWarnings(ctx, cell, sandbox.Run, sandbox.Warnings())
}

// runWithWarnings starts a run's stderr with the sandbox's warnings. Any run may be its user's first.
func runWithWarnings(ctx context.Context, cell cellrunner.Cell, run runFunc, warnings []string) (*cellrunner.Result, error) {
	var text string
	for _, warning := range warnings {
		text += "[kern-kernel: " + warning + "]\n"
	}
	if text == "" {
		return run(ctx, cell)
	}
	// They wait for the first event, so that a cell that is refused has had no output.
	onEvent, warn := cell.OnEvent, func() {}
	if onEvent != nil {
		warn = sync.OnceFunc(func() { onEvent(cellrunner.Event{Kind: cellrunner.EventStderr, Text: text}) })
		cell.OnEvent = func(event cellrunner.Event) {
			warn()
			onEvent(event)
		}
	}
	result, err := run(ctx, cell)
	if result != nil {
		warn()
		result.Stderr = text + result.Stderr
	}
	return result, err
}

// finish removes what a run used, and then frees its slot and its place.
func (r *runs) finish(remove func() error) {
	if err := remove(); err != nil {
		r.log.Warn("a run was not cleared away", "error", err)
	}
	<-r.slots
	r.places.release()
}

// close returns once every run is gone. The pool's context must have ended.
func (r *runs) close() {
	r.places.close()
	if r.shared != nil {
		r.shared.Close()
	} else {
		r.spares.Close()
	}
}
