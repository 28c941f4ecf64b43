package cellrunner

import (
	"encoding/json"
	"fmt"

	"github.com/kern-kernel/kern-kernel/warmbox"
)

// Result is all that a cell did. Its JSON form is the one that the commands and the server give.
type Result struct {
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
	// ExitCode is 1 for an exception, a fault's own code, or what the code exited with.
	ExitCode int `json:"exit_code"`
	// Success means exit code 0, and so no fault. Whether later cells should run is for Failure to say:
	// sys.exit(0) is a success that ends a notebook.
	Success    bool    `json:"success"`
	DurationMS float64 `json:"duration_ms"`
	// Results holds the displays and the cell's value in order, with updates and clearing applied.
	Results []Bundle `json:"results"`
	// Error is the exception that ended the cell, or InterpreterDied after a crash.
	Error *CellError `json:"error"`
	// Fault is set only when the sandbox acted.
	Fault *Fault `json:"fault"`
	// EarlierFault is what cost the kernel its variables while no cell ran. This cell has run all the same.
	EarlierFault *Fault `json:"earlier_fault,omitempty"`
	// Files lists what changed in the workspace while the cell ran, whoever changed it.
	Files []warmbox.FileChange `json:"files"`
	// FilesTruncated says that the workspace could not be checked whole, so Files may lack changes.
	FilesTruncated bool `json:"files_truncated,omitempty"`
	// Truncated says that output passed Config.MaxOutput, and the rest was dropped.
	Truncated bool `json:"truncated"`
	// StateLost says that the warm interpreter's variables are gone, by a fault or a crash.
	StateLost bool `json:"state_lost"`

	// Payload is nil, or the JSON array of a Jupyter execute reply's "payload".
	Payload json.RawMessage `json:"-"`
	// UserExpressions is nil, or the JSON object that answers Cell.UserExpressions.
	UserExpressions json.RawMessage `json:"-"`
}

// Failure returns what kept the cell from reaching its end, as Jupyter shows it, or nil. It is the one
// definition of a failed cell.
func (r *Result) Failure() *CellError {
	switch {
	case r.Fault != nil:
		return newCellError(r.Fault.Type.traits().name, r.Fault.Message)
	case r.Error != nil:
		return r.Error
	case r.ExitCode != 0:
		return newCellError("SystemExit", fmt.Sprint(r.ExitCode))
	}
	return nil
}

// CellError is an exception in a cell.
type CellError struct {
	Name  string `json:"ename"`
	Value string `json:"evalue"`
	// Traceback is never nil. Its entries may hold several lines, and ANSI colours.
	Traceback []string `json:"traceback"`
}

func (e *CellError) Error() string {
	if e.Value == "" {
		return e.Name
	}
	return e.Name + ": " + e.Value
}

// newCellError makes an error of the host's own. Front ends show only the traceback, so it says all.
func newCellError(name, value string) *CellError {
	e := &CellError{Name: name, Value: value}
	e.Traceback = []string{e.Error()}
	return e
}

// FaultType says how the sandbox acted.
type FaultType string

// The faults.
const (
	// FaultTimeout: the cell passed its deadline.
	FaultTimeout FaultType = "timeout"
	// FaultStartupFailed: the box, its interpreter or the set-up command did not start or finish.
	FaultStartupFailed FaultType = "startup_failed"
	// FaultOOM: the box passed its memory limit.
	FaultOOM FaultType = "oom"
	// FaultKilled: the box passed its process limit, broke the protocol, or got SIGKILL.
	FaultKilled FaultType = "killed"
	// FaultEscapeBlocked: the code made a system call that the sandbox forbids.
	FaultEscapeBlocked FaultType = "escape_blocked"
	// FaultDisk: the workspace passed its limit.
	FaultDisk FaultType = "disk_full"
)

type faultTraits struct {
	name     string
	exitCode int
}

func (t FaultType) traits() faultTraits {
	switch t {
	case FaultTimeout:
		return faultTraits{"SandboxTimeout", 124}
	case FaultStartupFailed:
		return faultTraits{"SandboxStartupFailed", 125}
	case FaultOOM:
		return faultTraits{"SandboxOOM", 137}
	case FaultEscapeBlocked:
		return faultTraits{"SandboxEscapeBlocked", 159}
	case FaultDisk:
		return faultTraits{"SandboxDiskFull", 153} // as for SIGXFSZ
	default:
		return faultTraits{"SandboxKilled", 137}
	}
}

// Fault says that the sandbox acted. It comes from what the host knows, never from what a cell prints
// or exits with.
type Fault struct {
	Type FaultType `json:"type"`
	// Message gives the limit, what was lost, what was kept, and the flag that raises the limit.
	Message string `json:"message"`
}

func (f *Fault) Error() string { return f.Message }

// ExitCode returns the code that a command exits with after this fault.
func (f *Fault) ExitCode() int { return f.Type.traits().exitCode }
