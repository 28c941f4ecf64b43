package cellrunner

import (
	"cmp"
	"context"
	"errors"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/directive"
	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/cellrunner/internal/supply"
	"github.com/kern-kernel/kern-kernel/internal/units"
)

// This file has the steps that warm and ephemeral cells share.

// errInterrupted ends the wait of a cell that was interrupted before it began.
var errInterrupted = errors.New("interrupted")

// runCall applies a cell's %%kern line, calls run, and returns the Result with the files that changed.
func (sb *Sandbox) runCall(ctx context.Context, c *call, run func(directive.Cell) error) (*Result, error) {
	parsed, err := parseDirectives(c.cell.Code, sb.grants.timeouts())
	if err == nil && c.cell.FixedTimeout && parsed.Timeout > cmp.Or(c.cell.Timeout, sb.grants.timeouts().usual) {
		err = errors.New("this cell's caller has set its time limit, and `%%kern timeout=` can only lower it")
	}
	if err != nil {
		c.usage(err)
		return c.finish(), nil
	}
	c.cell.Code, c.cell.Ephemeral = parsed.Code, c.cell.Ephemeral || parsed.Ephemeral
	if parsed.Timeout != 0 {
		c.cell.Timeout = parsed.Timeout
	}
	sb.followWorkspace()
	sb.noteChanges(c)
	listChanges := sb.trackFiles(c)
	err = run(parsed)
	if err != nil && (ctx.Err() == nil || !errors.Is(err, ctx.Err())) {
		c.finish() // only an ended context leaves a result worth having
		return nil, err
	}
	if err != nil && !c.failed() {
		c.update(func(r *Result) { r.Error, r.ExitCode = newCellError("KeyboardInterrupt", ""), 1 })
	}
	sb.addHint(c)
	listChanges()
	sb.noteStrays(c)
	sb.noteChanges(c)
	return c.finish(), err
}

func parseDirectives(code string, limits timeouts) (directive.Cell, error) {
	parsed, err := directive.Parse(code)
	if err != nil {
		return parsed, err
	}
	return parsed, limits.check(parsed.Timeout)
}

// trackFiles returns a function that puts into c's Result what has changed in the workspace since this call.
func (sb *Sandbox) trackFiles(c *call) func() {
	if sb.cfg.SkipFiles || c.cell.SkipFiles {
		return func() {}
	}
	mark := sb.workspace.Mark()
	return func() {
		changes, complete := sb.workspace.ChangesSince(mark)
		c.update(func(r *Result) { r.Files, r.FilesTruncated = changes, !complete })
	}
}

// awaitBoot waits until a box has started or failed to, and shows c the set-up's progress until then.
func (sb *Sandbox) awaitBoot(ctx context.Context, c *call, boot *supply.Boot) error {
	if isClosed(boot.Done()) {
		return nil
	}
	return c.waitFor(ctx, func(ctx context.Context) error {
		_ = sb.awaitSetup(ctx, c.progress) // the boot fails with the same error
		select {
		case <-boot.Done():
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

func (sb *Sandbox) awaitSetup(ctx context.Context, progress func(string)) error {
	err := sb.supply().AwaitSetup(ctx, progress)
	if err == ctx.Err() {
		return err
	}
	return startupError(err)
}

// waitFor takes a step that has to come before the cell can begin. A signal to the cell ends it.
func (c *call) waitFor(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	signalled := make(chan bool)
	go func() {
		select {
		case <-c.interrupt:
		case <-c.abort:
		case <-ctx.Done():
			signalled <- false
			return
		}
		cancel()
		signalled <- true
	}()
	err := step(ctx)
	cancel()
	if <-signalled {
		return errInterrupted
	}
	return err
}

// notStarted puts into the result why a cell could not begin, and returns err if it has no place there.
func (c *call) notStarted(err error) error {
	fault, isFault := errors.AsType[*Fault](err)
	switch {
	case isFault:
		c.fault(fault)
	case errors.Is(err, errInterrupted):
		c.fail("KeyboardInterrupt", "", 1)
	default:
		return err
	}
	return nil
}

// request returns the request that runs c's cell, and the message in it.
func (sb *Sandbox) request(c *call) (*interp.Request, *interp.Code) {
	cell := &c.cell
	cell.Timeout = cmp.Or(cell.Timeout, sb.grants.timeouts().usual)
	code := &interp.Code{
		Source: cell.Code, File: cell.File, Origin: cell.Origin, Count: cell.Count, Silent: cell.Silent,
		StoreHistory: !cell.NoHistory, AllowStdin: cell.Input != nil, UserExpressions: cell.UserExpressions,
		Script: cell.script, OnlyRich: cell.OnlyRichValue, Notebook: cell.InNotebook, Tools: cell.Tools,
		Env: sb.grants.variablesToSend(), Network: sb.grants.mayConnect(),
	}
	request := c.ask(code, cell.Timeout)
	request.OnSent, request.CallTool = c.onStart, c.toolCaller()
	if input := cell.Input; input != nil {
		request.Input = func(ctx context.Context, prompt interp.Prompt) (string, error) {
			c.out.flush() // the user sees the output that leads up to the prompt
			if err := ctx.Err(); err != nil {
				return "", err
			}
			return input(ctx, c.screen.prompt(Prompt(prompt)))
		}
	}
	return request, code
}

func (c *call) onStart() {
	if c.cell.OnStart != nil {
		c.cell.OnStart()
	}
}

// record puts a cell's reply into the Result.
func (sb *Sandbox) record(c *call, reply interp.Reply) {
	failure := (*CellError)(reply.Error)
	c.update(func(r *Result) {
		r.Error, r.ExitCode, r.Truncated = failure, reply.ExitCode, r.Truncated || reply.Truncated
		r.Payload, r.UserExpressions = reply.Payload, reply.UserExpressions
	})
	if reply.Disk != nil && !reply.Late {
		kept := keptState
		if reply.Last {
			kept = lostNothing
		}
		c.report(sb.lossOf(interp.DiskEnding(reply.Disk)), kept)
		return
	}
	if !reply.Late {
		c.ran = &outcome{c.failure(), reply.Clues}
		return
	}
	var where []string
	if failure != nil {
		where = failure.Traceback
	}
	c.fault(&Fault{FaultTimeout, "The cell passed its time limit of " + units.FormatDuration(c.cell.Timeout) +
		" and was interrupted. Variables and workspace files are kept. " + sb.limitAdvice(interp.Ending{Cause: interp.Deadline, Timeout: c.cell.Timeout})}, where...)
}
