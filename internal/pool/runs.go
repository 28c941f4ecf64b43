package pool

import (
	"context"
	"errors"
	"sync"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/spares"
)

// maxWaitingRuns bounds the runs that wait for one of Config.MaxRuns to end.
const maxWaitingRuns = 1024

type (
	openFunc func(ctx context.Context, owner string, policy cellrunner.Config) (*cellrunner.Sandbox, error)
	runFunc  = func(context.Context, cellrunner.Cell) (*cellrunner.Result, error)
)

// runs runs ephemeral cells. Each gets a sandbox of its own, so that it sees no other's files, unless
// the operator has named a workspace.
type runs struct {
	pool   *local
	policy cellrunner.Config
	open   openFunc
	turns  *turns // a run has its turn until it has been removed

	// Exactly one of these is set.
	shared *cellrunner.Sandbox // keeps its own spare boxes
	spares *spares.Pool[spareRun]
}

// spareRun is a sandbox with the one box that it will ever start.
type spareRun struct {
	sandbox *cellrunner.Sandbox
	box     *cellrunner.Reservation
}

func (s spareRun) Alive() bool { return s.box.Alive() && !s.sandbox.HasOldModules() }

func (s spareRun) Close() error { return errors.Join(s.box.Close(), s.sandbox.Close()) }

func newRuns(p *local) (*runs, error) {
	config := &p.config
	r := &runs{pool: p, policy: config.Sandbox, open: p.openFor}
	r.turns = newTurns(config.MaxRuns, maxWaitingRuns, refuse(TooManyRuns,
		"%d runs are under way and %d are waiting. Try again later, or raise --max-runs.", config.MaxRuns, maxWaitingRuns))
	if r.policy.OnWarning == nil {
		r.policy.OnWarning = func(string) {} // runWithWarnings shows them
	}
	if config.allShareOneWorkspace() {
		var err error
		r.shared, err = r.open(p.ctx, "", r.policy)
		return r, err
	}
	r.policy.OneRun = true
	r.policy.Prewarm = 0 // or each sandbox would keep spares of its own
	r.spares = spares.New(config.spares(), func() (spareRun, error) {
		sandbox, err := r.open(p.ctx, "", r.policy)
		if err != nil {
			p.logSpareError(err)
			return spareRun{}, err
		}
		return spareRun{sandbox, sandbox.Reserve()}, nil
	})
	return r, nil
}

// inTurn calls run when both the owner and the pool have room for it. run may set remove, which clears
// away what it used. The answer does not wait for that, but the next run does.
func (r *runs) inTurn(
	ctx context.Context, owner string, run func(ctx context.Context, remove *func() error) (*cellrunner.Result, error),
) (*cellrunner.Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.pool.ctx, cancel)()
	own := r.pool.accountOf(owner).runs
	if err := own.await(ctx); err != nil {
		return nil, err
	}
	if err := r.turns.await(ctx); err != nil {
		own.end()
		return nil, err
	}
	remove := func() error { return nil }
	defer func() {
		go func() {
			if err := remove(); err != nil {
				r.pool.config.Logger.Warn("a run was not cleared away", "error", err)
			}
			own.end()
			r.turns.end()
		}()
	}()
	if err := r.pool.room(); err != nil {
		return nil, err
	}
	return run(ctx, &remove)
}

func (r *runs) run(ctx context.Context, owner string, cell cellrunner.Cell) (*cellrunner.Result, error) {
	return r.inTurn(ctx, owner, func(ctx context.Context, remove *func() error) (*cellrunner.Result, error) {
		sandbox, run, err := r.take(ctx, owner, remove)
		if err != nil {
			return nil, err
		}
		at := place{owner: owner, lasts: r.policy.Workspace != ""}
		return r.pool.watchCell(ctx, at, cell, func(ctx context.Context, cell cellrunner.Cell) (*cellrunner.Result, error) {
			return runWithWarnings(ctx, cell, run, sandbox.Warnings())
		})
	})
}

func (r *runs) take(ctx context.Context, owner string, remove *func() error) (*cellrunner.Sandbox, runFunc, error) {
	if r.shared != nil {
		return r.shared, r.shared.Run, nil
	}
	if spare, ok := r.spares.Take(); ok {
		*remove = spare.Close
		return spare.sandbox, spare.box.Run, nil
	}
	sandbox, err := r.open(ctx, owner, r.policy)
	if err != nil {
		return nil, nil, err
	}
	*remove = sandbox.Close
	return sandbox, sandbox.Run, nil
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

// close returns once every run is gone. The pool's context must have ended.
func (r *runs) close() {
	r.turns.places.close()
	if r.shared != nil {
		r.shared.Close()
	} else {
		r.spares.Close()
	}
}
