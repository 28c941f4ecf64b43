package cellrunner

import (
	"context"
	"errors"
	"fmt"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/directive"
	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/language"
)

// Run runs a cell in the warm interpreter, after any cell that is running, and follows its directives.
//
// If ctx ends, the cell is interrupted, and its box is torn down if it has not stopped two seconds
// later. Run then returns the output so far along with ctx's error. The only other errors are
// ErrInvalid and ErrClosed, which come with no Result.
func (k *Kernel) Run(ctx context.Context, cell Cell) (*Result, error) {
	cell, err := cell.complete(Language(k.language.Name), k.sb.grants.timeouts())
	if err != nil {
		return nil, err
	}
	t, err := k.hold(ctx, inOrder)
	if err != nil {
		return nil, err
	}
	defer k.scheduler.release(t)
	if cell.Count == 0 {
		cell.Count = k.count
		if !cell.NoHistory {
			cell.Count++
		}
	}
	k.count = cell.Count
	c := k.newCall(t, cell)
	k.out.flush()
	if !cell.NoHistory { // front ends run cells of their own, whose output nobody sees
		c.warn(k.warnings)
		k.warnings = nil
	}
	k.backlog.moveTo(c)
	return k.sb.runCall(ctx, c, func(parsed directive.Cell) error {
		if c.cell.Ephemeral && !k.ephemeral {
			if err := parsed.CheckEphemeral(); err != nil {
				c.usage(err)
				return nil
			}
		}
		if err := k.follow(ctx, c, parsed.Before); err != nil {
			return err
		}
		if parsed.HasCode && !c.failed() {
			if err := k.runCode(ctx, c, k.rollsBack() && !parsed.NoRollback); err != nil {
				return err
			}
		}
		return k.follow(ctx, c, parsed.After)
	})
}

// runCode chooses the box for a cell's code.
func (k *Kernel) runCode(ctx context.Context, c *call, withCopy bool) error {
	cell := &c.cell
	inShell := k.sb.cfg.hasShell(language.Named(cell.Language))
	if k.ephemeral || cell.Ephemeral || len(cell.Argv) > 0 || string(cell.Language) != k.language.Name && !inShell {
		return k.runFresh(ctx, c)
	}
	why, stopped := k.awaitsRestart()
	if stopped && k.sb.cfg.AfterFault == AfterFaultRefuse {
		c.refuse(why)
		return nil
	}
	if k.untold != nil {
		c.update(func(r *Result) { r.StateLost, r.EarlierFault = true, k.untold.asFault(lostState) })
		c.note("before this cell: " + k.untold.message(lostState))
		k.untold = nil
		k.lostUntold.Store(false)
	}
	if stopped {
		return k.runFresh(ctx, c)
	}
	if err := k.sb.checkDisk(); err != nil {
		return c.notStarted(err)
	}
	warm, err := k.interpreter(ctx, c)
	if err != nil {
		return c.notStarted(err)
	}
	if inShell {
		k.runInShell(ctx, warm, c)
	} else {
		k.runWarm(ctx, warm, c, withCopy)
	}
	if c.failed() {
		return ctx.Err()
	}
	return nil
}

// runFresh runs a cell apart from the warm state.
func (k *Kernel) runFresh(ctx context.Context, c *call) error {
	defer c.announceExitCode()
	return k.sb.runFresh(ctx, c, nil)
}

// announceExitCode makes an error of a bare exit code, since a front end shows only errors.
func (c *call) announceExitCode() {
	var failure *CellError
	c.update(func(r *Result) {
		if r.Fault == nil && r.Error == nil {
			failure = r.Failure()
		}
	})
	if failure != nil {
		c.announce(Event{Kind: EventError, Error: failure})
	}
}

// runWarm sends a cell to the kernel's interpreter. With a copy from just before the cell, it returns
// to that if the interpreter ends.
func (k *Kernel) runWarm(ctx context.Context, warm interp.Interpreter, c *call, withCopy bool) {
	var before interp.Copy
	if withCopy {
		before = copyBefore(warm, c, "cell")
	}
	request, _ := k.sb.request(c)
	request.KeepCopies = before != nil
	request.InterruptAtDeadline = k.sb.cfg.OnTimeout == OnTimeoutInterrupt
	request.WarnBefore, request.Warn = k.sb.deadlineWarning(c)
	request.OnSent = func() {
		k.out.kick() // what the host has said so far need not wait for the cell's first output
		k.scheduler.setCell(warm)
		c.onStart()
	}
	k.lastCell = c
	reply, done := warm.Do(ctx, request)
	k.scheduler.setCell(nil)
	if done {
		k.sb.record(c, reply)
		if before != nil {
			before.Discard()
		}
		return
	}

	if why, consequence, ok := k.rollBackFault(warm, before, c, "cell"); ok {
		c.report(why, consequence)
		return
	}
	k.reportLoss(c, k.lose(warm))
}

// copyBefore returns nil where the cell or callback cannot be rolled back.
func copyBefore(warm interp.Interpreter, c *call, what string) interp.Copy {
	before, err := warm.Freeze(c.abort)
	if err != nil && warm.Alive() {
		c.note(fmt.Sprintf("this %s cannot be rolled back: %v", what, err))
	}
	return before
}

// rollBackFault returns to the copy from before a cell or callback that has ended the interpreter.
// If there is none, or it cannot be used, the caller must lose the interpreter.
func (k *Kernel) rollBackFault(ended interp.Interpreter, before interp.Copy, c *call, what string) (why loss, consequence string, ok bool) {
	end := ended.Wait()
	if before == nil {
		return loss{}, "", false
	}
	// An attempt to escape may have been made from the copy's own memory, so nothing of it is trusted.
	if end.Cause == interp.Seccomp || end.Cause == interp.Stopped || end.Cause == interp.Closed {
		before.Discard()
		return loss{}, "", false
	}
	why = k.lossOf(end)
	found, err := k.resume(ended, before, c)
	if err != nil {
		c.note(fmt.Sprintf("the rollback failed: %v", err))
		return loss{}, "", false
	}
	if end.Cause == interp.Memory {
		why.advice += " " + copyCountsAdvice
	}
	return why, "The kernel was rolled back to just before this " + what + ". " + found.describeRestored(), true
}

// reportLoss ends a cell that has cost the kernel its variables.
func (k *Kernel) reportLoss(c *call, why loss) {
	k.untold = nil
	consequence := lostState
	if k.shell != nil || len(k.Jobs()) > 0 {
		consequence += " The lasting shell and every command have ended too, so start any server again."
	}
	switch k.sb.cfg.AfterFault {
	case AfterFaultRefuse:
		consequence += " Later cells are refused until `%kern restart`."
	case AfterFaultEphemeral:
		consequence += " Later cells run in fresh boxes until `%kern restart`."
	case AfterFaultRestart:
	}
	c.update(func(r *Result) { r.StateLost = true })
	c.report(why, consequence)
	c.announce(Event{Kind: EventReset})
}

// follow carries out %kern lines, unless or until the cell has failed.
func (k *Kernel) follow(ctx context.Context, c *call, lines []directive.Line) error {
	for _, line := range lines {
		if c.failed() {
			break
		}
		said, err := k.direct(ctx, c, line)
		lostErr, stateLost := errors.AsType[*stateLostError](err)
		switch {
		case err == nil:
			c.emit(Event{Kind: EventStdout, Text: said + "\n"})
		case stateLost:
			k.reportLoss(c, lostErr.loss)
		case errors.Is(err, ErrInvalid):
			c.usage(err)
		default:
			return c.notStarted(err)
		}
	}
	return nil
}

// direct carries out one %kern line, and returns what to print.
func (k *Kernel) direct(ctx context.Context, c *call, line directive.Line) (said string, err error) {
	switch line.Verb {
	case directive.Restart:
		k.restart(c)
		if !k.ephemeral {
			_, err = k.interpreter(ctx, c)
		}
		return "Restarted: variables are gone, and workspace files are kept.", err
	case directive.Allow:
		return k.sb.allow(ctx, c, line.Grant)
	case directive.Trust:
		return k.sb.trust(ctx, c)
	case directive.Help:
		return directive.HelpText(), nil
	case directive.Checkpoint:
		warnings, err := k.checkpoint(ctx, c, line.Name)
		said = fmt.Sprintf("Checkpoint %s saved. Return to it with `%%kern rollback %[1]s`.", line.Name)
		return sentences(said, warnings...), err
	case directive.Rollback:
		found, err := k.rollback(c, line.Name)
		return "Rolled back to checkpoint " + line.Name + ". " + found.describeRestored(), err
	case directive.Forget:
		return "Checkpoint " + line.Name + " is deleted.", k.deleteCheckpoint(line.Name)
	default:
		// A box that fails to start is reported by the first cell that needs it.
		if now := k.lifecycle.current(); now.phase == starting {
			if err := k.sb.awaitBoot(ctx, c, now.boot); err != nil {
				return "", err
			}
		}
		return k.Status().String(), nil
	}
}
