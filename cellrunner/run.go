package cellrunner

import (
	"context"
	"errors"
	"fmt"
)

// Run runs a cell in the warm interpreter, after any cell that is running, and follows its directives.
//
// If ctx ends, the cell is interrupted, and its box is torn down if it has not stopped two seconds
// later. Run then returns the output so far along with ctx's error. The only other errors are
// ErrInvalid and ErrClosed, which come with no Result.
func (k *Kernel) Run(ctx context.Context, cell Cell) (*Result, error) {
	cell, err := cell.complete(k.language, &k.sb.cfg)
	if err != nil {
		return nil, err
	}
	if err := k.acquire(ctx); err != nil {
		return nil, err
	}
	defer k.release()
	if cell.Count == 0 {
		if cell.Count = k.count; !cell.NoHistory {
			cell.Count++
		}
	}
	k.count = cell.Count
	k.noticeIdleLoss()
	c := k.begin(k.newCall(cell))
	k.out.flush()
	k.backlog.moveTo(c)
	changes := k.sb.trackFiles(&cell)
	if err := k.runScript(ctx, c); err != nil {
		return c.abandon(ctx, err)
	}
	return c.finish(changes()), nil
}

func (k *Kernel) runScript(ctx context.Context, c *call) error {
	script, err := parseDirectives(&c.cell, &k.sb.cfg)
	if err != nil {
		c.usage(err)
		return nil
	}
	if err := k.follow(ctx, c, script.before); err != nil || c.failed() {
		return err
	}
	if script.hasCode {
		if err := k.runCode(ctx, c); err != nil {
			return err
		}
	}
	return k.follow(ctx, c, script.after)
}

// follow carries out directives, unless or until the cell has failed.
func (k *Kernel) follow(ctx context.Context, c *call, directives []directive) error {
	for _, d := range directives {
		if c.failed() {
			break
		}
		said, err := k.direct(ctx, c, d)
		var lost *stateLostError
		switch {
		case err == nil:
			c.emit(Event{Kind: EventStdout, Text: said + "\n"})
		case errors.As(err, &lost):
			k.reportLoss(c, lost.loss)
		case errors.Is(err, ErrInvalid):
			c.usage(err)
		default:
			return c.notStarted(err)
		}
	}
	return nil
}

func (k *Kernel) direct(ctx context.Context, c *call, d directive) (said string, err error) {
	switch d.verb {
	case verbRestart:
		if k.restart(c); !k.ephemeral {
			_, err = k.session(ctx, c)
		}
		return "Restarted: variables are gone, and workspace files are kept.", err
	case verbCheckpoint:
		threads, err := k.checkpoint(ctx, c, d.name)
		said = fmt.Sprintf("Checkpoint %s saved. Return to it with `%s %s %[1]s`.", d.name, lineDirective, verbRollback)
		if len(threads) > 0 {
			said += " It does not hold these threads: " + listThreads(threads) + "."
		}
		return said, err
	case verbRollback:
		threads, err := k.rollback(c, d.name)
		return "Rolled back to checkpoint " + d.name + ". " + describeRestored(threads), err
	default:
		if k.boot != nil { // a box that fails to start is reported by the first cell that needs it
			if err := c.waitFor(ctx, k.boot.done); err != nil {
				return "", err
			}
		}
		status := k.Status()
		if status.State == StateBusy {
			status.State = StateIdle // but for this very directive
		}
		return status.String(), nil
	}
}

func (k *Kernel) runCode(ctx context.Context, c *call) error {
	cell, afterFault := &c.cell, k.sb.cfg.AfterFault
	if k.ephemeral || cell.Ephemeral || len(cell.Argv) > 0 || cell.Language != k.language {
		return k.runEphemeral(ctx, c)
	}
	if lost := k.lost; lost != nil {
		if afterFault == AfterFaultRefuse {
			k.refuse(c)
			return nil
		}
		if k.unreported {
			c.update(func(r *Result) { r.StateLost = true })
			c.emit(Event{Kind: EventStderr, Text: "[kern-kernel: before this cell: " + lost.message(lostState) + "]\n"})
		}
		k.mu.Lock()
		if k.unreported = false; afterFault == AfterFaultRestart {
			k.lost = nil
		}
		k.mu.Unlock()
		if afterFault == AfterFaultEphemeral {
			return k.runEphemeral(ctx, c)
		}
	}
	s, err := k.session(ctx, c)
	if err != nil {
		return c.notStarted(err)
	}
	s.nameScript(context.WithoutCancel(ctx), c) // if the session ends there, the cell reports it
	k.runWarm(ctx, s, c)
	if ctx.Err() != nil && c.failed() {
		return ctx.Err()
	}
	return nil
}

// runEphemeral runs a cell beside the warm state. A front end shows only errors, so a bare exit code becomes one.
func (k *Kernel) runEphemeral(ctx context.Context, c *call) error {
	err := k.sb.runEphemeral(ctx, c)
	var failure *CellError
	c.update(func(r *Result) {
		if r.Fault == nil && r.Error == nil {
			failure = r.Failure()
		}
	})
	if failure != nil {
		c.announce(Event{Kind: EventError, Error: failure})
	}
	return err
}

func (k *Kernel) runWarm(ctx context.Context, s *session, c *call) {
	var before *checkpoint
	if k.sb.cfg.Rollback {
		var err error
		if before, err = s.freeze(c); err == nil {
			s.setKeepBox(true)
		} else if !s.over() {
			c.emit(Event{Kind: EventStderr, Text: fmt.Sprintf("[kern-kernel: this cell cannot be rolled back: %v]\n", err)})
		}
	}
	r := s.sendCode(c, false)
	k.out.kick() // what the host has said so far need not wait for the cell's first output
	k.mu.Lock()
	if k.cellSent != nil {
		close(k.cellSent)
		k.cellSent = nil
	}
	k.mu.Unlock()

	if s.awaitCode(ctx, r, k.sb.cfg.OnTimeout) {
		if before != nil {
			s.setKeepBox(false)
			before.release()
		}
		return
	}
	l := s.explain()
	if before != nil {
		// An attempt to escape may have been made from the copy's own memory, so nothing of it is trusted.
		if l.fault == FaultEscapeBlocked || s.ending.why == endedByHost {
			before.release()
		} else if k.resume(before, c) == nil {
			c.report(l, "The kernel was rolled back to just before this cell. "+describeRestored(before.threads))
			return
		}
	}
	k.reportLoss(c, k.lose())
}

// lose records that the interpreter has ended, and returns why. It needs the turn.
func (k *Kernel) lose() loss {
	b := k.boot
	k.setBoot(nil)
	b.discard()
	k.dropCheckpoints()
	l := b.session.explain()
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.ephemeral { // whose interpreter only answers queries
		k.lost, k.unreported = &l, true
	}
	return l
}

// reportLoss ends a cell that has cost the kernel its state.
func (k *Kernel) reportLoss(c *call, l loss) {
	k.mu.Lock()
	k.unreported = false
	k.mu.Unlock()
	state := lostState
	switch k.sb.cfg.AfterFault {
	case AfterFaultRefuse:
		state += " Later cells are refused until `%kern restart`."
	case AfterFaultEphemeral:
		state += " Later cells run in fresh boxes until `%kern restart`."
	case AfterFaultRestart:
	}
	c.update(func(r *Result) { r.StateLost = true })
	c.report(l, state)
	c.announce(Event{Kind: EventReset})
}

// noticeIdleLoss deals with an interpreter that has ended while no cell ran. It needs the turn.
func (k *Kernel) noticeIdleLoss() {
	s := k.boot.live()
	if s == nil || !s.over() {
		return
	}
	l := k.lose()
	if s.latest != nil {
		s.latest.announce(Event{Kind: EventError, Error: l.failure(lostState)})
	}
	k.out.push(k.late, Event{Kind: EventReset})
	k.out.flush()
}

func (k *Kernel) refuse(c *call) {
	l := *k.lost
	l.what = "This cell was not run, because the kernel lost its variables earlier: " + l.what
	l.advice, l.exitCode = "", max(1, l.exitCode)
	c.update(func(r *Result) { r.StateLost = true })
	c.report(l, "Workspace files are kept. Restart the kernel, as with `%kern restart`, or use --after-fault restart.")
}
