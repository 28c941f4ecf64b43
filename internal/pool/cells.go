package pool

import (
	"context"
	"sync/atomic"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/audit"
)

// place is where a cell runs: a sandbox, a kernel, or neither for a run.
type place struct {
	owner, sandbox, kernel string
	home                   *Sandbox // nil unless it is a sandbox
	secrets                []string
	journal                *journal
	lasts                  bool // its files outlive the server
	// stopped is set before its boxes are ended. It is nil for a run, which only Close ends.
	stopped *atomic.Pointer[StopCause]
}

// watchCell runs every cell of the pool, whichever way it came. It refuses one while the pool drains.
func (p *local) watchCell(ctx context.Context, at place, cell cellrunner.Cell, run runFunc) (*cellrunner.Result, error) {
	if err := p.work.acquire(); err != nil {
		p.audit(at, audit.Entry{Event: audit.Refusal, Outcome: "shutting_down"})
		return nil, err
	}
	defer p.work.release()
	leave, err := at.home.Enter()
	if err != nil {
		return nil, err
	}
	defer leave()
	cell.SkipFiles = cell.SkipFiles && (p.config.Audit == nil || at.journal != nil)
	if p.config.Audit != nil && cell.CallTool != nil {
		cell.CallTool = p.auditTools(at, cell.CallTool)
	}
	tell := cell.OnEvent
	if tell != nil {
		cell.OnEvent = func(event cellrunner.Event) {
			if event.Kind != cellrunner.EventError || p.whyEnded(at) == nil {
				tell(event)
			}
		}
	}
	result, err := run(ctx, cell)
	if err != nil || !result.Success {
		// The box knows neither why it was ended nor what becomes of its files.
		if why := p.whyEnded(at); why != nil {
			result = ended(result, why, tell)
			err = why
		}
	}
	if p.config.Audit != nil {
		p.auditCell(at, cell, result, ctx.Err() != nil)
	}
	return result, err
}

// whyEnded returns nil unless the pool is ending the boxes of a place.
func (p *local) whyEnded(at place) error {
	cause := stopClosed
	if p.ctx.Err() == nil {
		if at.stopped == nil || at.stopped.Load() == nil {
			return nil
		}
		cause = *at.stopped.Load()
	}
	what, kept := "the kernel was stopped", at.lasts
	switch {
	case cause == stopClosed:
		what = "the server was stopped"
	case at.sandbox != "" && cause == stopDeleted:
		what, kept = "the sandbox was deleted", false
	case at.sandbox != "":
		what, kept = "the sandbox was stopped", true
	}
	files := "the workspace's files are deleted"
	if kept {
		files = "the workspace's files are kept"
	}
	return refuse(Stopped, "The cell did not finish, because %s. Variables are gone, and %s.", what, files)
}

// ended gives a cell's result, which may be nil, the true reason for its end.
func ended(result *cellrunner.Result, why error, tell func(cellrunner.Event)) *cellrunner.Result {
	if result == nil {
		result = &cellrunner.Result{}
	}
	result.Fault = &cellrunner.Fault{Type: cellrunner.FaultKilled, Message: why.Error()}
	result.Error, result.ExitCode, result.Success, result.StateLost = nil, result.Fault.ExitCode(), false, true
	if tell != nil {
		tell(cellrunner.Event{Kind: cellrunner.EventError, Error: result.Failure()})
	}
	return result
}

// Outcome is one word for how a cell ended: "ok", "error", or a fault's type.
func Outcome(result *cellrunner.Result) string {
	switch {
	case result.Fault != nil:
		return string(result.Fault.Type)
	case !result.Success:
		return "error"
	}
	return "ok"
}
