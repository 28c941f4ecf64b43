package cellrunner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
)

// RunOnce opens a sandbox, runs one cell in it, and closes it.
func RunOnce(ctx context.Context, cfg Config, cell Cell) (*Result, error) {
	cfg.Language, cfg.Prewarm = cmp.Or(cell.Language, cfg.Language), 0
	if len(cell.Argv) > 0 {
		cfg.Language = Bash // which needs no interpreter on the host
	}
	sb, err := Open(ctx, cfg)
	if fault := (*Fault)(nil); errors.As(err, &fault) {
		c := newCall(cell, newOutbox(0), 0)
		c.fault(fault)
		return c.finish(nil), nil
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
	cell, err := cell.complete(sb.cfg.Language, &sb.cfg)
	if err != nil {
		return nil, err
	}
	if err := sb.enter(); err != nil {
		return nil, err
	}
	defer sb.work.Done()
	c := newCall(cell, newOutbox(sb.cfg.MaxOutput), sb.cfg.MaxOutput)
	changes := sb.trackFiles(&cell)
	switch script, err := parseDirectives(&c.cell, &sb.cfg); {
	case err != nil:
		c.usage(err)
	case len(script.before)+len(script.after) > 0:
		c.usage(errNoKernel)
	default:
		if err := sb.runEphemeral(ctx, c); err != nil {
			return c.abandon(ctx, err)
		}
	}
	return c.finish(changes()), nil
}

// abandon finishes a call that err cut short. Only an ended context leaves a result worth having.
func (c *call) abandon(ctx context.Context, err error) (*Result, error) {
	if ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
		c.finish(nil)
		return nil, err
	}
	if !c.failed() {
		c.update(func(r *Result) { r.Error, r.ExitCode = newCellError("KeyboardInterrupt", ""), 1 })
	}
	return c.finish(nil), err
}

// runEphemeral runs c's cell in a box of its own.
func (sb *Sandbox) runEphemeral(ctx context.Context, c *call) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s, err := sb.freshSession(ctx, c)
	if err != nil {
		return c.notStarted(err)
	}
	defer context.AfterFunc(ctx, func() { s.stop(endedByCancel, "") })()
	quiet := context.WithoutCancel(ctx) // no state is worth an interrupt's grace

	if len(c.cell.Argv) > 0 || c.cell.Language == Bash {
		s.runProgram(quiet, c)
	} else if c.cell.Count = max(1, c.cell.Count); s.nameScript(quiet, c) && s.awaitCode(quiet, s.sendCode(c, true), OnTimeoutTeardown) {
		s.abandon() // nothing runs on after this; Close waits for the rest of the teardown
		return nil
	}

	switch l := s.explain(); {
	case s.ending.why == endedByHost && sb.ctx.Err() != nil:
		return ErrClosed
	case l.fault == "" && s.ending.exit.Signal == 0:
		c.update(func(r *Result) { r.ExitCode = l.exitCode })
	default:
		c.report(l, lostNothing)
	}
	if s.ending.why == endedByCancel {
		return ctx.Err()
	}
	return nil
}

func (sb *Sandbox) freshSession(ctx context.Context, c *call) (*session, error) {
	var b *boot
	if len(c.cell.Argv) == 0 {
		b = sb.take(c.cell.Language)
	} else if err := sb.setup.follow(ctx, c); err != nil {
		return nil, err
	} else {
		b = sb.bootProgram(c)
	}
	s, err := sb.wait(ctx, b, c)
	if err != nil {
		b.discard()
	}
	return s, err
}

// namingCode takes a file and its folder. Where the box lacks the file, the __spec__ keeps multiprocessing
// from having its children read it.
const namingCode = `import os, sys
__file__ = sys.argv[0] = %s
sys.path.insert(0, %s)
if not os.path.exists(__file__): __spec__ = type(sys.__spec__)("__main__", None)
del os, sys`

// nameScript tells Python which file its code is from, in a cell of its own so that the code's lines stay
// as they are. If it returns false, the session has ended.
func (s *session) nameScript(ctx context.Context, c *call) bool {
	if c.cell.File == "" || c.cell.File == s.script || s.language != Python {
		return true
	}
	s.script = c.cell.File
	naming := quietCall()
	naming.abort = c.abort
	code := fmt.Sprintf(namingCode, marshal(c.cell.File), marshal(path.Dir(c.cell.File))) // a JSON string is a Python string
	naming.cell = Cell{Code: code, Silent: true, NoHistory: true}
	done, _ := s.await(ctx, s.sendCode(naming, false), c.cell.Timeout, OnTimeoutTeardown)
	return done
}

// runProgram follows a command that has no shim until the session ends. Bash is sent its code first.
func (s *session) runProgram(ctx context.Context, c *call) {
	if s.control >= 0 {
		s.mu.Lock()
		s.owner = c
		s.mu.Unlock()
		naming := ""
		if c.cell.File != "" { // on the code's first line, so that the others keep their numbers
			naming = "BASH_ARGV0='" + strings.ReplaceAll(c.cell.File, "'", `'\''`) + "'; "
		}
		s.checkSent(s.link.Send([]byte(naming + c.cell.Code + "\x00")))
	}
	if c.cell.OnStart != nil {
		c.cell.OnStart()
	}
	s.await(ctx, newRequest(shimlink.Execute, c), c.cell.Timeout, OnTimeoutTeardown)
}
