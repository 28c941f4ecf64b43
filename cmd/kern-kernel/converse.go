package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

// converse gives a sandbox to a loop that talks on standard input and output. The loop is stopped, and
// the sandbox cleared away, on an ending signal or any of alsoOn, and when nobody reads the output.
func converse(ctx context.Context, cfg cellrunner.Config, loop func(context.Context, *cellrunner.Sandbox) error, alsoOn ...os.Signal) error {
	ctx, stop := untilEnded(ctx, alsoOn...)
	defer stop(nil)
	go func() {
		if awaitNoReader(os.Stdout) {
			stop(errNoReader)
		}
	}()

	sandbox, err := cellrunner.Open(ctx, cfg)
	if err != nil {
		return err
	}
	for _, warning := range sandbox.Warnings() {
		fmt.Fprintln(os.Stderr, "kern-kernel:", warning)
	}
	context.AfterFunc(ctx, func() { _ = sandbox.Close() }) // ends a cell that ignores its interrupt
	err = loop(ctx, sandbox)
	if errors.Is(err, syscall.EPIPE) {
		stop(errNoReader)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return errors.Join(err, sandbox.Close())
}

// errNoReader ends a command quietly, as SIGPIPE would have.
const errNoReader = exitCodeError(128 + syscall.SIGPIPE)

// untilEnded returns a context that an ending signal, or any of alsoOn, cancels with its exit code as the cause.
func untilEnded(ctx context.Context, alsoOn ...os.Signal) (context.Context, context.CancelCauseFunc) {
	ctx, stop := context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, append(alsoOn, endingSignals()...)...)
	// A broken pipe must come back as a write's error, and not end the process before it has cleared up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		number, _ := (<-signals).(syscall.Signal)
		stop(exitWith(128 + int(number)))
	}()
	return ctx, stop
}

// awaitNoReader returns true once the other end of a pipe, socket or terminal has closed.
func awaitNoReader(f *os.File) bool {
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(f.Fd())}}, -1); err != unix.EINTR {
			return err == nil
		}
	}
}
