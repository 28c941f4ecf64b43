package cellrunner

import (
	"errors"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

const (
	interpreterDied = "InterpreterDied"

	lostState   = "The box was torn down: variables are gone, and workspace files are kept."
	lostNothing = "Its box was torn down, and workspace files are kept."
)

// loss is the end of an interpreter, as a Result tells it.
type loss struct {
	fault    FaultType // empty where the sandbox did not act
	what     string
	advice   string
	exitCode int
}

// stateLostError is a request, other than a cell, that cost the kernel its interpreter.
type stateLostError struct{ loss }

func (e *stateLostError) Error() string { return e.message(lostState) }

func (sb *Sandbox) lossOf(end interp.Ending) loss {
	l := loss{fault: FaultKilled, what: end.What, advice: sb.limitAdvice(end), exitCode: end.ExitCode}
	switch end.Cause {
	case interp.Exited, interp.Crashed:
		l.fault = ""
	case interp.Deadline, interp.Silence:
		l.fault = FaultTimeout
	case interp.Memory, interp.Crowded:
		l.fault = FaultOOM
	case interp.Disk:
		l.fault = FaultDisk
	case interp.Seccomp:
		l.fault = FaultEscapeBlocked
	}
	return l
}

// advice suggests only what the sandbox would accept of a cell that has passed timeout.
func (t timeouts) advice(timeout time.Duration) string {
	line, allowed := t.forOneCell(timeout)
	switch {
	case allowed:
		return "Raise the limit with --timeout, or for one cell with a first line such as `" + line + "`."
	case timeout > t.usual:
		return "That is the most that a cell may ask for; raise it with --max-timeout."
	}
	return "Raise the limit with --timeout."
}

// forOneCell returns a first line that gives a cell more than timeout, if one is allowed.
func (t timeouts) forOneCell(timeout time.Duration) (line string, allowed bool) {
	more := min(t.most, max(time.Hour, min(timeout, t.most/2)*2))
	return "%%kern timeout=" + units.FormatDuration(more), timeout < t.most
}

// message puts the consequence between the cause and the advice.
func (l loss) message(consequence string) string {
	return strings.TrimSpace(l.what + " " + consequence + " " + l.advice)
}

// failure returns the loss as Jupyter shows it.
func (l loss) failure(consequence string) *CellError {
	if l.fault == "" {
		return newCellError(interpreterDied, l.message(consequence))
	}
	return newCellError(l.fault.traits().name, l.message(consequence))
}

// asFault returns nil where the sandbox did not act.
func (l loss) asFault(consequence string) *Fault {
	if l.fault == "" {
		return nil
	}
	return &Fault{l.fault, l.message(consequence)}
}

// report ends a cell with a loss.
func (c *call) report(l loss, consequence string) {
	if l.fault == "" {
		c.fail(interpreterDied, l.message(consequence), l.exitCode)
		return
	}
	c.fault(l.asFault(consequence))
}

// refuse ends a cell that cannot run because of an earlier loss.
func (c *call) refuse(l loss) {
	l.what = "This cell was not run, because the kernel lost its variables earlier: " + l.what
	l.advice, l.exitCode = "", max(1, l.exitCode)
	c.update(func(r *Result) { r.StateLost = true })
	c.report(l, "Workspace files are kept. Restart the kernel, as with `%kern restart`, or use --after-fault restart.")
}

// checkDisk returns a *Fault if no more code may run, because cells have gone on filling a full workspace.
func (sb *Sandbox) checkDisk() error {
	if sb.cfg.Disk == 0 {
		return nil
	}
	if err := sb.workspace.CheckGrowth(); err != nil {
		return &Fault{FaultDisk, "This was not run, because " + err.Error() + ". Variables and workspace files are kept. " +
			"Delete or empty files from outside the box, as with the file routes or tools, or raise the limit with --disk."}
	}
	return nil
}

// usage ends a cell whose directive cannot be followed.
func (c *call) usage(err error) { c.fail("UsageError", err.Error(), 1) }

// startupError returns err as a startup_failed fault, unless it is nil or of a kind that callers test for.
func startupError(err error) error {
	_, isFault := errors.AsType[*Fault](err)
	switch {
	case errors.Is(err, warmbox.ErrPolicy):
		return invalid(err)
	case err == nil, isFault, errors.Is(err, ErrInvalid), errors.Is(err, ErrClosed):
		return err
	}
	return &Fault{FaultStartupFailed, err.Error()}
}
