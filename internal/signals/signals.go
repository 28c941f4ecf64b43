// Package signals is the one place where a command's signals are handled.
package signals

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Received is the cause of a context that a signal ended.
type Received struct{ Signal syscall.Signal }

func (r Received) Error() string { return r.Signal.String() + " signal received" }

// ExitCode is the one that a shell gives for the signal.
func (r Received) ExitCode() int { return 128 + int(r.Signal) }

// AtOnce is a Policy.FatalAfter under which the second signal ends the process.
const AtOnce time.Duration = -1

// Policy is how one command differs from the others.
type Policy struct {
	// Interrupts, if set, is sent each SIGINT, which then does not end the command. It needs a buffer.
	Interrupts chan<- os.Signal
	// Hangups, if set, is sent each SIGHUP, which then does not end the command. It needs a buffer.
	Hangups chan<- os.Signal
	// DieOnBrokenPipe lets a write to a closed stdout or stderr end the process. Otherwise the write
	// fails, so that the command can go on or clean up.
	DieOnBrokenPipe bool
	// FatalAfter, if set, is how long after the first signal another ends the process with no clean-up.
	// Otherwise later signals are ignored.
	FatalAfter time.Duration
}

// Watch returns a context that SIGTERM, SIGHUP or SIGINT ends, with a [Received] as its cause. SIGHUP
// stays ignored under nohup. A command calls it once: its goroutine and handlers last as long as the process.
func Watch(ctx context.Context, policy Policy) context.Context {
	ending := make(chan os.Signal, 1)
	signal.Notify(ending, syscall.SIGTERM)
	if policy.Hangups != nil {
		signal.Notify(policy.Hangups, syscall.SIGHUP)
	} else if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(ending, syscall.SIGHUP)
	}
	if policy.Interrupts != nil {
		signal.Notify(policy.Interrupts, syscall.SIGINT)
	} else {
		signal.Notify(ending, syscall.SIGINT)
	}
	if !policy.DieOnBrokenPipe {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // not Ignore, which children would inherit
	}

	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		number, _ := (<-ending).(syscall.Signal)
		if policy.FatalAfter == AtOnce {
			signal.Stop(ending)
		} else if policy.FatalAfter > 0 {
			time.AfterFunc(policy.FatalAfter, func() { signal.Stop(ending) })
		}
		cancel(Received{number})
	}()
	return ctx
}

// AwaitNoReader returns true once the other end of a pipe, socket or terminal has closed, which
// SIGPIPE would tell only at the next write.
func AwaitNoReader(f *os.File) bool {
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(f.Fd())}}, -1); err != unix.EINTR {
			return err == nil
		}
	}
}

// AwaitExit returns once a process has ended. A parent-death signal would come when only the thread
// that started this one has.
func AwaitExit(pid int) {
	if fd, err := unix.PidfdOpen(pid, 0); err == nil {
		defer unix.Close(fd)
		for err = unix.EINTR; err == unix.EINTR; {
			_, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1)
		}
		if err == nil {
			return
		}
	}
	for unix.Kill(pid, 0) != unix.ESRCH { // a container's filter may refuse pidfd_open
		time.Sleep(200 * time.Millisecond)
	}
}
