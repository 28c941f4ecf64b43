package cellrunner

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

const (
	interpreterDied = "InterpreterDied"

	lostState   = "The box was torn down: variables are gone, and workspace files are kept."
	lostNothing = "Its box was torn down, and workspace files are kept."
)

// loss is the end of a session, put into words.
type loss struct {
	fault    FaultType // empty where the sandbox did not act
	what     string
	advice   string
	exitCode int
}

// explain classifies the end of the session from the host's own knowledge: what it did, what the
// watchdog or the cgroup saw, and the process's true wait status.
func (s *session) explain() loss {
	end, limits := s.ending, s.box.Limits()
	switch {
	case end.why == endedBySilence:
		return loss{fault: FaultTimeout, what: fmt.Sprintf("The interpreter did not answer within %s.", units.FormatDuration(end.timeout))}
	case end.why == endedByDeadline:
		return loss{fault: FaultTimeout, advice: raiseTimeout(end.timeout, s.cfg),
			what: fmt.Sprintf("The cell passed its time limit of %s.", units.FormatDuration(end.timeout))}
	case end.why == endedByCancel:
		return loss{fault: FaultKilled, what: "The cell was cancelled, and had to be killed."}
	case end.why == endedByHost:
		return loss{fault: FaultKilled, what: "The cell was killed, because its kernel was stopped or restarted."}
	case end.why == endedByProtocol:
		return loss{fault: FaultKilled, what: fmt.Sprintf("The interpreter %s.", end.detail),
			advice: "Code must leave alone the descriptors that it did not open."}
	case end.exit.Cause == warmbox.CauseMemory:
		return loss{fault: FaultOOM, advice: "Raise the limit with --memory.",
			what: fmt.Sprintf("The box passed its memory limit of %s, with a peak of %s.",
				units.FormatSize(limits.Memory), units.FormatSize(max(end.exit.PeakMemory, limits.Memory)))}
	case end.exit.Cause == warmbox.CausePids:
		return loss{fault: FaultKilled, advice: "Raise the limit with --pids.",
			what: fmt.Sprintf("The box passed its limit of %d processes and threads, with %d.", limits.Pids, end.exit.Processes)}
	case end.exit.Cause == warmbox.CauseSeccomp:
		return loss{fault: FaultEscapeBlocked, advice: "No flag allows such calls.",
			what: "The code made a system call that the sandbox forbids, such as mount, unshare or bpf."}
	case end.exit.Cause == warmbox.CauseKilled:
		return loss{fault: FaultKilled, what: "The process was killed with SIGKILL, though it had passed no limit of the sandbox.",
			advice: "If nobody sent that signal, the machine may be short of memory."}
	case end.exit.Signal != 0:
		return loss{exitCode: end.exit.Code,
			what: fmt.Sprintf("The process crashed with %s (%s).", unix.SignalName(end.exit.Signal), end.exit.Signal)}
	default:
		return loss{exitCode: end.exit.Code, what: fmt.Sprintf("The interpreter exited with code %d.", end.exit.Code)}
	}
}

// raiseTimeout advises only what the sandbox would accept of a cell that has passed timeout.
func raiseTimeout(timeout time.Duration, cfg *Config) string {
	switch {
	case timeout < cfg.MaxTimeout:
		more := min(cfg.MaxTimeout, max(time.Hour, min(timeout, cfg.MaxTimeout/2)*2))
		return "Raise the limit with --timeout, or for one cell with a first line such as `%%kern timeout=" + units.FormatDuration(more) + "`."
	case timeout > cfg.Timeout:
		return "That is the most that a cell may ask for; raise it with --max-timeout."
	}
	return "Raise the limit with --timeout."
}

// message puts what became of the state between the cause and the advice.
func (l loss) message(state string) string {
	return strings.TrimSpace(l.what + " " + state + " " + l.advice)
}

// failure returns the loss as Jupyter shows it.
func (l loss) failure(state string) *CellError {
	if l.fault == "" {
		return newCellError(interpreterDied, l.message(state))
	}
	return newCellError(l.fault.traits().name, l.message(state))
}

// report ends a cell with a loss.
func (c *call) report(l loss, state string) {
	if l.fault == "" {
		c.fail(interpreterDied, l.message(state), l.exitCode)
		return
	}
	c.fault(&Fault{l.fault, l.message(state)})
}

// startupError returns err as a startup_failed fault, unless it is of a kind that callers test for.
func startupError(err error) error {
	var fault *Fault
	switch {
	case errors.Is(err, warmbox.ErrPolicy):
		return invalidError{err}
	case errors.As(err, &fault), errors.Is(err, ErrInvalid), errors.Is(err, ErrClosed):
		return err
	}
	return &Fault{FaultStartupFailed, err.Error()}
}
