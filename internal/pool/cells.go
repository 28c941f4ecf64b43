package pool

import (
	"context"
	"maps"
	"slices"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/audit"
)

// maxAuditedFiles bounds the lines that one cell adds to the audit log.
const maxAuditedFiles = 1000

// place is where a cell runs: a sandbox, a kernel, or neither for a run.
type place struct {
	owner, sandbox, kernel string
	secrets                []string
	lasts                  bool // its files outlive the server
}

func (p *local) audit(at place, entry audit.Entry) {
	entry.User, entry.Sandbox, entry.Kernel = at.owner, at.sandbox, at.kernel
	entry.Secrets = slices.Concat(entry.Secrets, at.secrets)
	p.config.Audit.Record(entry)
}

// watchCell runs every cell of the pool, whichever way it came. It refuses one while the pool drains.
func (p *local) watchCell(ctx context.Context, at place, cell cellrunner.Cell, run runFunc) (*cellrunner.Result, error) {
	if err := p.work.acquire(); err != nil {
		p.audit(at, audit.Entry{Event: audit.Refusal, Outcome: "shutting_down"})
		return nil, err
	}
	defer p.work.release()
	if p.config.Audit == nil {
		return run(ctx, cell)
	}
	cell.SkipFiles = false
	result, err := run(ctx, cell)
	p.auditCell(at, cell, result, ctx.Err() != nil)
	return result, err
}

func (p *local) auditCell(at place, cell cellrunner.Cell, result *cellrunner.Result, cancelled bool) {
	entry := audit.Entry{Event: audit.Cell, Language: string(cell.Language), Code: cell.Code, Outcome: "refused"}
	for _, name := range slices.Sorted(maps.Keys(cell.UserExpressions)) { // which are code too
		entry.Code += "\n" + cell.UserExpressions[name]
	}
	if result == nil {
		result = &cellrunner.Result{}
	} else {
		entry.Outcome, entry.DurationMS = Outcome(result), result.DurationMS
	}
	if cancelled && !result.Success {
		entry.Outcome = "cancelled"
	}
	p.audit(at, entry)
	for _, file := range result.Files[:min(len(result.Files), maxAuditedFiles)] {
		p.audit(at, audit.Entry{Event: audit.File, Action: file.Change, Path: file.Path})
	}
	if result.FilesTruncated || len(result.Files) > maxAuditedFiles {
		p.audit(at, audit.Entry{Event: audit.File, Action: "omitted"})
	}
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
