package link

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"strings"
	"unicode"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/cellrequest"
	"github.com/kern-kernel/kern-kernel/internal/digest"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/pool"
)

const (
	maxTools    = 1024
	maxToolName = 128
)

type nothing struct{}

func (l *link) serve(ctx context.Context, r *request) (_ any, err error) {
	defer func() { // net/http does this for a request's own goroutine, which this is not
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v\n%s", cause, debug.Stack())
		}
	}()
	switch {
	case r.malformed != nil:
		return nil, r.malformed
	case r.Op == "ping":
		return nothing{}, nil
	case (r.Op == "open") != (l.sandbox == nil):
		return nil, invalidf(`a link begins with one "open"`)
	}
	switch r.Op {
	case "open":
		return l.open(ctx, r)
	case "run":
		return l.run(ctx, r)
	case "start_kernel":
		id, err := l.startKernel(ctx, r)
		return map[string]string{"kernel": id}, err
	case "fork":
		return l.fork(ctx, r)
	case "stop_kernel":
		l.sandbox.StopKernel(r.Kernel)
		return nothing{}, nil
	case "interrupt", "restart":
		kernel, err := l.sandbox.KernelByID(r.Kernel)
		if err != nil {
			return nil, err
		} else if r.Op == "restart" {
			return nothing{}, kernel.Restart()
		}
		kernel.Interrupt()
		return nothing{}, nil
	}
	return nil, invalidf("this server has no op %.40q; it may be older than the library", r.Op)
}

func (l *link) open(ctx context.Context, r *request) (any, error) {
	options, err := ParseOptions(json.RawMessage(r.Options))
	if err := cmp.Or(err, checkTools(r.Tools)); err != nil {
		return nil, err
	}
	var sandbox *pool.Sandbox
	switch {
	case !r.Create:
		sandbox, err = l.Pool.Sandbox(l.Owner, l.Name)
	case l.Private:
		sandbox, _, err = l.Pool.Ensure(l.Owner, l.Name, pool.Settings{})
	default:
		sandbox, err = options.ensure(l.Pool, l.Owner, l.Name, r.Temporary)
	}
	if err != nil {
		return nil, err
	}
	policy, err := sandbox.Policy()
	if err != nil {
		return nil, err
	}
	if !options.given["timeout_s"] {
		options.policy.Timeout = min(options.policy.Timeout, policy.MaxTimeout)
	}
	leave, warnings := sandbox.Attend(), []string{}
	if r.Create {
		found, err := sandbox.Prepare(ctx)
		if err != nil {
			leave()
			return nil, err
		}
		for _, warning := range found {
			if l.Private { // whose flags are the library's options
				warning = Reword(warning)
			}
			warnings = append(warnings, warning)
		}
	}
	l.sandbox, l.options, l.tools, l.leave = sandbox, options, r.Tools, leave
	return map[string]any{"warnings": warnings}, nil
}

func checkTools(names []string) error {
	if len(names) > maxTools {
		return refuse("tools", "has %d entries; it may have %d", len(names), maxTools)
	}
	for _, name := range names {
		odd := strings.ContainsFunc(name, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		if odd || name == "" || len(name) > maxToolName || unicode.IsDigit(rune(name[0])) || strings.HasPrefix(name, "__") {
			return refuse("tools", "has the name %.60q; use letters, digits and underscores, and begin with no digit or double underscore", name)
		}
	}
	return nil
}

func (l *link) startKernel(ctx context.Context, r *request) (string, error) {
	wanted := cellrunner.Language(cmp.Or(r.Language, language.Default().Name))
	if !r.Lasting || l.sandbox.Info().Language != wanted {
		return l.sandbox.StartKernel(ctx, wanted)
	}
	kernel, release, err := l.sandbox.Kernel()
	if err != nil {
		return "", err
	}
	defer release()
	return pool.OwnKernel, kernel.Runner().Ready(ctx)
}

type textEvent struct {
	Event cellrunner.EventKind `json:"event"`
	Text  string               `json:"text"`
}

func (l *link) run(ctx context.Context, r *request) (any, error) {
	cell, err := l.cellOf(r)
	if err != nil {
		return nil, err
	}
	if len(l.tools) > 0 {
		calls, end := context.WithCancel(context.WithoutCancel(ctx))
		defer end()
		cell.Tools, cell.CallTool = l.tools, func(ctx context.Context, tool cellrunner.ToolCall) (json.RawMessage, error) {
			either, cancel := context.WithCancel(calls)
			defer cancel()
			defer context.AfterFunc(ctx, cancel)()
			return l.callTool(either, tool)
		}
	}
	if r.Stream {
		cell.OnEvent = func(event cellrunner.Event) {
			if event.Kind == cellrunner.EventStdout || event.Kind == cellrunner.EventStderr {
				if event.Kind == cellrunner.EventStderr {
					event.Text = rewordNotes(event.Text)
				}
				l.send(context.Background(), textEvent{event.Kind, event.Text})
			}
		}
	}
	execute := l.sandbox.Execute
	if r.Kernel != "" {
		kernel, err := l.sandbox.KernelByID(r.Kernel)
		if err != nil {
			return nil, err
		}
		execute = kernel.Execute
	}
	whole, err := execute(ctx, cell)
	if whole == nil || err != nil && ctx.Err() == nil {
		return nil, err
	}
	l.Ran(whole)
	if fault := whole.Fault; fault != nil && fault.Type == cellrunner.FaultStartupFailed {
		if !isExecFailure(whole, cell.Argv) {
			return nil, fault
		}
	}
	done := newResult(whole)
	if rest := done.Stderr[len(whole.Stderr):]; r.Stream && rest != "" {
		l.send(ctx, textEvent{cellrunner.EventStderr, rest})
	}
	return done, nil
}

func (l *link) cellOf(r *request) (cell cellrunner.Cell, err error) {
	cell = cellrunner.Cell{
		Argv: r.Argv, Language: cellrunner.Language(r.Language), Ephemeral: r.Kernel == "",
		FixedTimeout: true, MaxOutput: l.options.policy.MaxOutput, SkipFiles: !l.options.trackFiles,
	}
	if cell.Ephemeral && cell.Language == "" {
		cell.Language = cellrunner.Language(language.Default().Name)
	}
	cell.Timeout, err = cellrequest.Timeout(r.TimeoutS)
	if err != nil {
		return cell, refuse("timeout_s", "%v", err)
	}
	cell.Timeout = cmp.Or(cell.Timeout, l.options.policy.Timeout)
	switch {
	case r.Checkpoint != nil:
		cell.Code, err = cellrequest.Directive("checkpoint", *r.Checkpoint)
	case r.Rollback != nil:
		cell.Code, err = cellrequest.Directive("rollback", *r.Rollback)
	case r.Code == nil && len(r.Argv) == 0:
		err = invalidf("there is nothing to run; give code, or a command that is not empty")
	case r.Code != nil && r.Language == "sh":
		cell.Language, cell.Argv = "", shArgv(*r.Code)
	case r.Code != nil:
		cell.Code = *r.Code
	}
	if err != nil {
		err = invalidError{err}
	}
	return cell, err
}

// shArgv gives sh long code in pieces, since one argument may have only 128 KiB.
func shArgv(code string) []string {
	const piece = 100 << 10
	if len(code) <= piece {
		return []string{"sh", "-c", code}
	}
	argv := []string{"sh", "-c", `IFS=; set -- "$*"; unset IFS; eval "shift; $1"`, "sh"}
	for code != "" {
		first := digest.FirstBytes(code, piece)
		argv, code = append(argv, first), code[len(first):]
	}
	return argv
}
