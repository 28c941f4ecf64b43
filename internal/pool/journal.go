package pool

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/audit"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// This file writes the pool's lines of the audit log.

const (
	// maxAuditedFiles bounds the lines that one step adds.
	maxAuditedFiles = 10_000
	// maxPassedValues bounds the values of commands' variables that a journal remembers.
	maxPassedValues = 256
)

// journal follows a running sandbox for the audit log, since its processes also work between cells.
// A nil journal follows nothing.
type journal struct {
	mu     sync.Mutex
	files  *warmbox.Workspace // nil once the sandbox has stopped
	mark   warmbox.Mark       // the log has the changes up to here
	passed []string           // the latest values that commands were given
}

func (p *local) newJournal(files *warmbox.Workspace) *journal {
	if p.config.Audit == nil {
		return nil
	}
	return &journal{files: files, mark: files.Mark()}
}

// changes returns those since the last call. ok is false if the journal does not follow the files.
func (j *journal) changes() (changes []warmbox.FileChange, complete, ok bool) {
	if j == nil {
		return nil, true, false
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.files == nil {
		return nil, true, false
	}
	since := j.mark
	j.mark = j.files.Mark() // first, so that a change is rather told twice than never
	changes, complete = j.files.ChangesSince(since)
	return changes, complete, true
}

// end must be called before the workspace is closed.
func (j *journal) end() {
	if j != nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.files, j.mark = nil, warmbox.Mark{}
	}
}

// hideValues keeps the values of a command's variables out of its lines, and out of later ones.
func (at place) hideValues(variables []string) place {
	j := at.journal
	if j == nil {
		return at
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, variable := range variables {
		_, value, _ := strings.Cut(variable, "=")
		at.secrets = append(slices.Clip(at.secrets), value)
		j.passed = append(slices.DeleteFunc(j.passed, func(known string) bool { return known == value }), value)
	}
	j.passed = slices.Delete(j.passed, 0, max(0, len(j.passed)-maxPassedValues))
	return at
}

func (j *journal) secrets() []string {
	if j == nil {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.passed)
}

func (p *local) audit(at place, entry audit.Entry) {
	if p.config.Audit == nil {
		return
	}
	entry.User, entry.Sandbox, entry.Kernel = at.owner, at.sandbox, at.kernel
	entry.Secrets = slices.Concat(entry.Secrets, at.secrets, at.journal.secrets())
	p.config.Audit.Record(entry)
}

func (p *local) auditCell(at place, cell cellrunner.Cell, result *cellrunner.Result, cancelled bool) {
	entry := audit.Entry{Event: audit.Cell, Language: string(cell.Language), Code: cell.Code, Outcome: "refused"}
	if len(cell.Argv) > 0 {
		entry.Code = strings.Join(cell.Argv, " ")
	}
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
	p.auditChanges(at, result)
}

type toolFunc = func(context.Context, cellrunner.ToolCall) (json.RawMessage, error)

// auditTools records each call as it ends. Arguments and values are the caller's data, and are left out.
func (p *local) auditTools(at place, call toolFunc) toolFunc {
	return func(ctx context.Context, tool cellrunner.ToolCall) (json.RawMessage, error) {
		began := time.Now()
		value, err := call(ctx, tool)
		entry := audit.Entry{Event: audit.Tool, Tool: tool.Name, Outcome: "ok", DurationMS: float64(time.Since(began).Microseconds()) / 1000}
		if errors.Is(err, context.Canceled) {
			entry.Outcome = "cancelled"
		} else if err != nil {
			entry.Outcome = "error"
		}
		p.audit(at, entry)
		return value, err
	}
}

// auditChanges records what a cell or a command has changed. In a sandbox, that is all since the last time.
func (p *local) auditChanges(at place, result *cellrunner.Result) {
	changes, complete, ok := at.journal.changes()
	if !ok {
		changes, complete = result.Files, !result.FilesTruncated
	}
	p.auditFiles(at, changes, complete)
}

// auditWrites records what the host itself has done to files, after what boxes did before.
func (p *local) auditWrites(at place, action string, paths []string) {
	if p.config.Audit == nil {
		return
	}
	written, own := make(map[string]bool, len(paths)), make([]warmbox.FileChange, len(paths))
	for i, path := range paths {
		written[path], own[i] = true, warmbox.FileChange{Path: path, Change: action}
	}
	others, complete, _ := at.journal.changes()
	p.auditFiles(at, slices.DeleteFunc(others, func(c warmbox.FileChange) bool { return written[c.Path] }), complete)
	p.auditFiles(at, own, true)
}

func (p *local) auditFiles(at place, changes []warmbox.FileChange, complete bool) {
	for _, file := range changes[:min(len(changes), maxAuditedFiles)] {
		p.audit(at, audit.Entry{Event: audit.File, Action: file.Change, Path: file.Path})
	}
	if !complete || len(changes) > maxAuditedFiles {
		p.audit(at, audit.Entry{Event: audit.File, Action: "omitted"})
	}
}
