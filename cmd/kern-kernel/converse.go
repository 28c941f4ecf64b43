package main

import (
	"context"
	"errors"
	"os"
	"syscall"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/signals"
)

// converse gives a sandbox to a loop that talks on standard input and output. The loop is stopped, and
// the sandbox cleared away, on a signal, and when nobody reads the output.
func converse(ctx context.Context, cfg cellrunner.Config, policy signals.Policy, loop func(context.Context, *cellrunner.Sandbox) error) error {
	ctx, stop := context.WithCancelCause(signals.Watch(ctx, policy))
	defer stop(nil)
	go func() {
		if signals.AwaitNoReader(os.Stdout) {
			stop(errNoReader)
		}
	}()

	sandbox, err := cellrunner.Open(ctx, cfg)
	if err != nil {
		return err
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
