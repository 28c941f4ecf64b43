package cellrunner

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/directive"
	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/cellrunner/internal/supply"
	"github.com/kern-kernel/kern-kernel/internal/language"
)

var errNoKernel = errors.New("`%kern` directives need a warm kernel, and an ephemeral run has none; " +
	"use them in a notebook or in `kern-kernel repl`")

// RunOnce opens a sandbox, runs one cell in it, and closes it.
func RunOnce(ctx context.Context, cfg Config, cell Cell) (*Result, error) {
	sb, err := Open(ctx, cfg.forOneCell(cell))
	if fault, ok := errors.AsType[*Fault](err); ok {
		c := newCall(cell, newOutbox(0), 0)
		c.fault(fault)
		return c.finish(), nil
	} else if err != nil {
		return nil, err
	}
	result, err := sb.Run(ctx, cell)
	return result, errors.Join(err, sb.Close())
}

// Run runs a cell in a fresh box over the workspace, and ends all its processes when the cell ends.
// Any number of calls may run at once.
//
// If ctx ends, the box is killed, and Run returns the output so far along with ctx's error. The only
// other errors are ErrInvalid and ErrClosed, which come with no Result.
func (sb *Sandbox) Run(ctx context.Context, cell Cell) (*Result, error) {
	return sb.run(ctx, cell, nil)
}

func (sb *Sandbox) run(ctx context.Context, cell Cell, reserved *Reservation) (*Result, error) {
	cell.Ephemeral = true
	cell, err := cell.complete(sb.cfg.Language, sb.grants.timeouts())
	if err != nil {
		return nil, err
	}
	if err := sb.enter(); err != nil {
		return nil, err
	}
	defer sb.runs.Done()
	c := newCall(cell, newOutbox(sb.cfg.MaxOutput), sb.cfg.MaxOutput)
	c.screen = sb.newScreen(nil)
	if !sb.warned.Swap(true) {
		c.warn(sb.unheardWarnings())
	}
	return sb.runCall(ctx, c, func(parsed directive.Cell) error {
		if len(parsed.Before)+len(parsed.After) > 0 {
			c.usage(errNoKernel)
			return nil
		}
		return sb.runFresh(ctx, c, reserved)
	})
}

// runFresh runs c's cell in a box of its own. reserved may be nil.
func (sb *Sandbox) runFresh(ctx context.Context, c *call, reserved *Reservation) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := sb.checkDisk(); err != nil {
		return c.notStarted(err)
	}
	fresh, err := sb.freshInterpreter(ctx, c, reserved)
	if err != nil {
		return c.notStarted(err)
	}
	request, code := sb.request(c)
	code.Count, code.Last = max(1, code.Count), true
	reply, done := fresh.Do(ctx, request)
	if done {
		sb.record(c, reply)
		return nil // the box has been killed; Close waits for the rest of its teardown
	}

	end := fresh.Wait()
	if reply.Unsent { // a spare, blamed for another box's writes
		return sb.runFresh(ctx, c, nil)
	}
	switch end.Cause {
	case interp.Closed:
		return ErrClosed
	case interp.Exited:
		c.update(func(r *Result) { r.ExitCode = end.ExitCode })
		c.ran = &outcome{failure: c.failure()}
	default:
		consequence := lostNothing
		if sb.cfg.OneRun && sb.scratch != nil {
			consequence = "Its box was torn down."
		}
		c.report(sb.lossOf(end), consequence)
	}
	if end.Cause == interp.Cancelled {
		return ctx.Err()
	}
	return nil
}

func (sb *Sandbox) freshInterpreter(ctx context.Context, c *call, reserved *Reservation) (interp.Interpreter, error) {
	var boot *supply.Boot
	switch {
	case len(c.cell.Argv) > 0: // which may write at once, so the set-up's output must have been shown
		if err := c.waitFor(ctx, func(ctx context.Context) error { return sb.awaitSetup(ctx, c.progress) }); err != nil {
			return nil, err
		}
		boot = sb.supply().StartProgram(c.cell.Argv, c)
	case reserved != nil && c.cell.Language == sb.cfg.Language && reserved.claim():
		boot = reserved.boot
	default:
		boot = sb.supply().Take(language.Named(c.cell.Language))
	}
	if err := sb.awaitBoot(ctx, c, boot); err != nil {
		_ = boot.Close()
		return nil, err
	}
	fresh, err := boot.Wait()
	return fresh, startupError(err)
}

// Reservation is one box that was started ahead of its cell. Unlike the spares of Config.Prewarm, it is
// not replaced once it has been used. It is safe for concurrent use.
type Reservation struct {
	sb   *Sandbox
	boot *supply.Boot
	used atomic.Bool
	// changes is the count of the sandbox's place when the box started.
	changes int64
}

// Reserve starts a box of the sandbox's language in the background. Closing the sandbox also ends it.
func (sb *Sandbox) Reserve() *Reservation {
	return &Reservation{sb: sb, changes: sb.place.changes.Load(), boot: sb.supply().Take(language.Named(sb.cfg.Language))}
}

// Ready waits for the box. It returns a *Fault if the box fails to start.
func (r *Reservation) Ready(ctx context.Context) error {
	select {
	case <-r.boot.Done():
		_, err := r.boot.Wait()
		return startupError(err)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Alive reports whether the box is unused, and either starting or ready.
func (r *Reservation) Alive() bool { return !r.used.Load() && r.boot.Alive() }

// Run is [Sandbox.Run], in the reserved box if that is alive and suits the cell.
func (r *Reservation) Run(ctx context.Context, cell Cell) (*Result, error) {
	return r.sb.run(ctx, cell, r)
}

func (r *Reservation) claim() bool {
	return r.boot.Alive() && r.changes == r.sb.place.changes.Load() && !r.used.Swap(true)
}

// Close ends the box, unless a cell has taken it.
func (r *Reservation) Close() error {
	if r.used.Swap(true) {
		return nil
	}
	return r.boot.Close()
}
