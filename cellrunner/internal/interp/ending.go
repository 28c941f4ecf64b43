package interp

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// Cause says why an interpreter ended.
type Cause int

// The causes. For all but the first two, the sandbox acted.
const (
	Exited Cause = iota
	Crashed
	Stopped   // by a close, a restart or a rollback
	Closed    // with Options.Life
	Deadline  // of a cell or a comm
	Silence   // the deadline of any other request, which no flag sets
	Cancelled // with the request's context
	Protocol
	Memory
	Pids
	Disk
	Seccomp
	Killed  // by a SIGKILL that was not ours
	Crowded // for the memory that all boxes share
)

// Ending is how an interpreter ended.
type Ending struct {
	Cause Cause
	// What and Advice are sentences for the user. Advice may be empty.
	What, Advice string
	// ExitCode is set for Exited and Crashed, and Timeout for Deadline.
	ExitCode int
	Timeout  time.Duration
	// Memory is the limit that was passed.
	Memory int64
}

// ByItself reports whether the sandbox had no part in the ending.
func (e Ending) ByItself() bool { return e.Cause == Exited || e.Cause == Crashed }

// stopOrder is the host's reason for ending a process. It is zero if the host gave none.
type stopOrder struct {
	cause   Cause
	detail  string        // for Protocol
	timeout time.Duration // for Deadline and Silence
}

// explain classifies an ending from the host's own knowledge: what it did, what the watchdog or the
// cgroup saw, and the true wait status. Nothing that the box wrote has a say.
func explain(order stopOrder, exit warmbox.Exit, limits warmbox.Limits) Ending {
	e := Ending{Cause: order.cause, Timeout: order.timeout}
	switch order.cause {
	case Silence:
		e.What = fmt.Sprintf("The interpreter did not answer within %s.", units.FormatDuration(order.timeout))
	case Deadline:
		e.What = fmt.Sprintf("The cell passed its time limit of %s.", units.FormatDuration(order.timeout))
	case Cancelled:
		e.What = "The cell was cancelled, and had to be killed."
	case Stopped, Closed:
		e.What = "The cell was killed, because its kernel was stopped or restarted."
	case Protocol:
		e.What = fmt.Sprintf("The interpreter %s.", order.detail)
		e.Advice = "Code must leave alone the descriptors that it did not open."
	default:
		return explainExit(exit, limits)
	}
	return e
}

// DiskEnding explains a workspace that has passed its limit.
func DiskEnding(breach *warmbox.DiskBreach) Ending {
	e := Ending{Cause: Disk, Advice: "Delete files, or raise the limit with --disk. Cells still run, unless they go on filling it.",
		What: fmt.Sprintf("The workspace passed its limit of %s, with %s.", units.FormatSize(breach.Limit), units.FormatSize(breach.Size))}
	if breach.Unread != "" {
		e.What += fmt.Sprintf(" Its folder %.200q is closed, too deep or too large to read, so all that the disk gained is counted.", breach.Unread)
	}
	return e
}

// orDisk blames a process that exited by itself, if the workspace has passed its limit since check began.
func (e Ending) orDisk(check warmbox.DiskCheck) Ending {
	if e.Cause == Exited {
		if breach, _ := check(); breach != nil {
			return DiskEnding(breach)
		}
	}
	return e
}

func explainExit(exit warmbox.Exit, limits warmbox.Limits) Ending {
	switch {
	case exit.Cause == warmbox.CauseMemory:
		return Ending{Cause: Memory, Memory: limits.Memory, Advice: "Raise the limit with --memory.",
			What: fmt.Sprintf("The box passed its memory limit of %s, with a peak of %s.",
				units.FormatSize(limits.Memory), units.FormatSize(max(exit.PeakMemory, limits.Memory)))}
	case exit.Cause == warmbox.CauseCrowded:
		return Ending{Cause: Crowded, Advice: "Use less memory, or have the server given more.",
			What: fmt.Sprintf("The server was running out of memory, and this box held the most, with a peak of %s.", units.DescribeSize(exit.PeakMemory))}
	case exit.Cause == warmbox.CausePids:
		return Ending{Cause: Pids, Advice: "Raise the limit with --pids.",
			What: fmt.Sprintf("The box passed its limit of %d processes and threads, with %d.", limits.Pids, exit.Processes)}
	case exit.Cause == warmbox.CauseDisk:
		return DiskEnding(exit.Disk)
	case exit.Cause == warmbox.CauseUnwatched:
		return Ending{Cause: Killed, Advice: "Raise `ulimit -n`, or run fewer boxes at once.",
			What: "kern-kernel had no file descriptor left with which to measure the box, so it could not hold its limits."}
	case exit.Cause == warmbox.CauseSeccomp:
		return Ending{Cause: Seccomp, Advice: "No flag allows mount and its like. For a debugger or a profiler, use --engine builtin.",
			What: "The code made a system call that the sandbox forbids, such as mount, or under kern also ptrace or bpf."}
	case exit.Cause == warmbox.CauseKilled:
		return Ending{Cause: Killed, Advice: "If nobody sent that signal, the machine may be short of memory.",
			What: "The process was killed with SIGKILL, though it had passed no limit of the sandbox."}
	case exit.Signal != 0:
		return Ending{Cause: Crashed, ExitCode: exit.Code,
			What: fmt.Sprintf("The process crashed with %s (%s).", unix.SignalName(exit.Signal), exit.Signal)}
	default:
		return Ending{Cause: Exited, ExitCode: exit.Code, What: fmt.Sprintf("The interpreter exited with code %d.", exit.Code)}
	}
}
