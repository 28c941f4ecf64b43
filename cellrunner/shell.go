package cellrunner

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// This file runs cells in a kernel's lasting shell. The caller of each method must hold the kernel.

const (
	shellLost = "The shell's folder, variables and functions are gone, and files are kept."
	// exitInterrupted is a shell's status after SIGINT.
	exitInterrupted = 130
	maxCompletions  = 1000
)

// hasShell reports whether a kernel runs cells of l in its lasting shell.
func (c *Config) hasShell(l *language.Language) bool { return c.Commands && l.Shell != nil }

// isWarm reports whether a kernel of l keeps its variables.
func (c *Config) isWarm(l *language.Language) bool {
	return !c.Ephemeral && (l.Warm() || c.hasShell(l))
}

// liveShell starts a shell beside warm if none runs, and reports whether the state of an earlier one is gone.
func (k *Kernel) liveShell(ctx context.Context, warm interp.Interpreter, c *call) (lost bool, err error) {
	before := k.shell
	if before != nil && before.Alive() {
		return false, nil
	}
	next, err := interp.StartShell(ctx, warm, language.WithShell(), before, c.abort)
	if err != nil {
		return false, err
	}
	k.shell = next
	return before != nil && !next.Inherited, nil
}

// shellFailure ends a cell for which no shell could be started.
func (k *Kernel) shellFailure(warm interp.Interpreter, c *call, err error) {
	if errors.Is(err, warmbox.ErrEnded) {
		k.shell = nil
		k.reportLoss(c, k.lose(warm))
		return
	}
	c.fault(&Fault{FaultStartupFailed, "The lasting shell cannot be used: " + err.Error()})
}

// runInShell runs c's cell beside warm. Only a limit of the whole box costs warm its variables.
func (k *Kernel) runInShell(ctx context.Context, warm interp.Interpreter, c *call) {
	lost, err := k.liveShell(ctx, warm, c)
	if err != nil {
		k.shellFailure(warm, c, err)
		return
	}
	c.update(func(r *Result) { lost, r.StateLost = lost && !r.StateLost, r.StateLost || lost })
	if lost {
		c.note("before this cell, the shell ended. " + shellLost)
	}
	request, _ := k.sb.request(c)
	k.out.kick()
	k.lastCell = c
	reply := k.shell.Do(ctx, request)
	kept := "The shell's variables and workspace files are kept."
	if end := reply.End; end != nil && end.WithHost {
		k.shellFailure(warm, c, warmbox.ErrEnded)
		return
	} else if end != nil {
		if lost, err := k.liveShell(ctx, warm, c); lost || err != nil {
			kept = shellLost
			c.update(func(r *Result) { r.StateLost = true })
			c.note("the shell has ended. " + shellLost)
		}
	}
	switch {
	case reply.Late:
		advice := k.sb.limitAdvice(interp.Ending{Cause: interp.Deadline, Timeout: c.cell.Timeout})
		c.fault(&Fault{FaultTimeout, "The cell passed its time limit of " + units.FormatDuration(c.cell.Timeout) +
			", and was ended with the processes that it started. " + kept + " " + advice})
	case reply.Interrupted:
		c.fail("KeyboardInterrupt", "", exitInterrupted)
	case reply.Disk != nil:
		c.report(k.sb.lossOf(interp.DiskEnding(reply.Disk)), kept)
	case reply.End != nil && isFault(reply.End.Ending):
		c.report(k.sb.lossOf(reply.End.Ending), "")
	default:
		c.update(func(r *Result) { r.ExitCode = reply.ExitCode })
		c.ran = &outcome{failure: c.failure()}
		c.announceExitCode()
	}
}

// askShell answers a query of a kernel whose language is the shell's.
func (k *Kernel) askShell(ctx context.Context, warm interp.Interpreter, c *call, query *interp.Query) (interp.Reply, error) {
	if k.shell == nil { // the next cell is the one to learn of a shell that has ended
		if _, err := k.liveShell(ctx, warm, c); err != nil {
			return interp.Reply{}, startupError(err)
		}
	}
	ask := func(code string) []string {
		if !k.shell.Alive() || strings.ContainsRune(code, 0) {
			return nil
		}
		said := &interp.Transcript{}
		request := c.ask(&interp.Code{Source: "{ " + code + "; } 2>/dev/null || :", Silent: true}, queryTimeout)
		request.Sink = said
		k.shell.Do(ctx, request)
		return strings.FieldsFunc(said.String(), func(r rune) bool { return r == '\n' })
	}
	switch record := k.language.Shell; query.Kind {
	case interp.Complete:
		text := query.BeforeCursor()
		start, code := record.Complete(text)
		matches := slices.Compact(slices.Sorted(slices.Values(ask(code))))
		return interp.ReplyOf(interp.Answer{
			Matches: matches[:min(len(matches), maxCompletions)], Start: utf8.RuneCountInString(text[:start]), End: query.Cursor,
		}), nil
	case interp.IsComplete:
		return interp.ReplyOf(interp.Answer{Status: strings.Join(ask(record.Check(query.Code)), "")}), nil
	default:
		return interp.Reply{}, nil
	}
}
