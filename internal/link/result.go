package link

import (
	"cmp"
	"strings"
	"syscall"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/digest"
	"github.com/kern-kernel/kern-kernel/internal/jsonio"
	"github.com/kern-kernel/kern-kernel/internal/term/ansi"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// result is a cell's, in kern-sandbox's terms.
type result struct {
	Stdout     string                `json:"stdout,omitempty"`
	Stderr     string                `json:"stderr,omitempty"`
	ExitCode   int                   `json:"exit_code,omitempty"`
	DurationMS int64                 `json:"duration_ms,omitempty"`
	Fault      *cellrunner.Fault     `json:"fault,omitempty"`
	Files      []warmbox.FileChange  `json:"files,omitempty"`
	Truncated  bool                  `json:"truncated,omitempty"`
	Results    []cellrunner.Bundle   `json:"results,omitempty"`
	Error      *cellrunner.CellError `json:"error,omitempty"`
	StateLost  bool                  `json:"state_lost,omitempty"`
	// EarlierFault cost the kernel its variables between cells.
	EarlierFault *cellrunner.Fault `json:"earlier_fault,omitempty"`
	// Ended says that this very cell cost its kernel the interpreter.
	Ended    bool   `json:"ended,omitempty"`
	ForModel string `json:"for_model"`
}

// killedCode is what kern-sandbox gives for every box that it ends.
const killedCode = 137

// newResult changes whole.
func newResult(whole *cellrunner.Result) *result {
	if fault := whole.Fault; fault != nil && (fault.Type == cellrunner.FaultDisk || fault.Type == cellrunner.FaultTimeout) {
		whole.ExitCode = killedCode
	}
	whole.Fault, whole.Error, whole.Stderr = libraryFault(whole.Fault), libraryError(whole.Error), rewordNotes(whole.Stderr)
	r := &result{
		Stdout: whole.Stdout, Stderr: whole.Stderr + traceback(whole), ExitCode: whole.ExitCode, DurationMS: int64(whole.DurationMS),
		Fault: whole.Fault, Truncated: whole.Truncated, Results: whole.Results, Error: whole.Error, StateLost: whole.StateLost,
		Ended:        whole.StateLost && (whole.Fault != nil || whole.Error != nil && whole.Error.Name == "InterpreterDied"),
		EarlierFault: libraryFault(whole.EarlierFault), ForModel: forModel(*whole),
	}
	for _, file := range whole.Files {
		if file.Change != "deleted" {
			r.Files = append(r.Files, file)
		}
	}
	for _, bundle := range r.Results {
		for mime, form := range bundle {
			if len(form) > 0 && (form[0] != '"' || strings.HasSuffix(mime, "json")) { // each form is text there, JSON too
				bundle[mime] = jsonio.AppendString(nil, []byte(form))
			}
		}
	}
	return r
}

func forModel(whole cellrunner.Result) string {
	if !whole.Truncated {
		return digest.Text(&whole)
	}
	whole.Truncated = false
	return digest.Text(&whole, Reword(digest.TruncatedNote))
}

// libraryError rewords the errors that kern-kernel raises, and leaves a cell's own, or nil, as it is.
func libraryError(e *cellrunner.CellError) *cellrunner.CellError {
	if e == nil || e.Name != "UsageError" && e.Name != "InterpreterDied" {
		return e
	}
	told := &cellrunner.CellError{Name: e.Name, Value: Reword(e.Value), Traceback: []string{}}
	for _, line := range e.Traceback {
		told.Traceback = append(told.Traceback, strings.Replace(line, e.Value, told.Value, 1))
	}
	return told
}

// libraryFault returns a fault, which may be nil, in a library's words.
func libraryFault(fault *cellrunner.Fault) *cellrunner.Fault {
	if fault == nil {
		return nil
	}
	told := &cellrunner.Fault{Type: fault.Type, Message: Reword(fault.Message)}
	if fault.Type == cellrunner.FaultDisk {
		told.Type = "workspace_full"
	}
	return told
}

// isExecFailure reports whether a box failed to start only because its program could not be run, and
// then makes that the result's fault. No cell has a hand in the message.
func isExecFailure(r *cellrunner.Result, argv []string) bool {
	if len(argv) == 0 || !strings.Contains(r.Fault.Message, argv[0]+" was not found") && !strings.Contains(r.Fault.Message, argv[0]+" in the box: ") {
		return false
	}
	r.Fault, r.ExitCode = &cellrunner.Fault{Type: "exec_failed", Message: r.Fault.Message}, 126
	if text := r.Fault.Message; strings.Contains(text, " was not found") || strings.HasSuffix(text, syscall.ENOENT.Error()) {
		r.ExitCode = 127 // as in a shell
	}
	return true
}

// traceback returns what an interpreter would have written to stderr for the cell's exception.
func traceback(r *cellrunner.Result) string {
	if r.Error == nil || r.Error.Name == "SystemExit" && strings.Trim(r.Error.Value, "-0123456789") == "" {
		return ""
	}
	text := cmp.Or(strings.Trim(ansi.Strip(strings.Join(r.Error.Traceback, "\n")), "\n"), r.Error.Error()) + "\n"
	if r.Stderr != "" && !strings.HasSuffix(r.Stderr, "\n") {
		text = "\n" + text
	}
	return text
}
