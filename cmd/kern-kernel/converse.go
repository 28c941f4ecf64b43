package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

// converse gives a sandbox to a loop that talks on standard input and output. The loop is stopped, and
// the sandbox cleared away, on an ending signal or any of alsoOn, and when nobody reads the output.
func converse(ctx context.Context, cfg cellrunner.Config, loop func(context.Context, *cellrunner.Sandbox) error, alsoOn ...os.Signal) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, append(alsoOn, endingSignals()...)...)
	defer signal.Stop(signals)
	// A broken pipe must come back as a write's error, and not end the process before it has cleared up.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	defer signal.Stop(brokenPipes)
	endAs := func(s syscall.Signal) { stop(exitWith(128 + int(s))) }
	go func() {
		select {
		case s := <-signals:
			number, _ := s.(syscall.Signal)
			endAs(number)
		case <-ctx.Done():
		}
	}()
	go func() {
		if awaitNoReader(os.Stdout) {
			endAs(syscall.SIGPIPE)
		}
	}()

	sandbox, err := cellrunner.Open(ctx, cfg)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = sandbox.Close() }) // ends a cell that ignores its interrupt
	err = loop(ctx, sandbox)
	if errors.Is(err, syscall.EPIPE) {
		endAs(syscall.SIGPIPE)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return errors.Join(err, sandbox.Close())
}

// awaitNoReader returns true once the other end of a pipe, socket or terminal has closed.
func awaitNoReader(f *os.File) bool {
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(f.Fd())}}, -1); err != unix.EINTR {
			return err == nil
		}
	}
}
