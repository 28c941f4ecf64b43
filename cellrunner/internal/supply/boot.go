package supply

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

const (
	// launchTimeout covers pulling an image.
	launchTimeout = 15 * time.Minute
	// maxStarts bounds the tries of a box that is blamed for a full workspace.
	maxStarts = 3
)

// Boot is an interpreter that is starting, or has started or failed to.
type Boot struct {
	cancel context.CancelFunc
	done   chan struct{}
	interp interp.Interpreter // valid after done
	err    error
}

// NewBoot calls start on a goroutine that spawn provides. Closing the Boot ends start's context.
func NewBoot(ctx context.Context, spawn func(func()), start func(context.Context) (interp.Interpreter, error)) *Boot {
	ctx, cancel := context.WithCancel(ctx)
	b := &Boot{cancel: cancel, done: make(chan struct{})}
	spawn(func() {
		defer close(b.done)
		defer cancel()
		if ctx.Err() != nil {
			b.err = ErrClosed
			return
		}
		b.interp, b.err = start(ctx)
		if b.err != nil && ctx.Err() != nil {
			b.err = ErrClosed
		}
	})
	return b
}

// Done is closed when the interpreter has started or failed to.
func (b *Boot) Done() <-chan struct{} { return b.done }

// Wait returns the outcome.
func (b *Boot) Wait() (interp.Interpreter, error) {
	<-b.done
	return b.interp, b.err
}

// Alive reports whether the interpreter is starting or running.
func (b *Boot) Alive() bool {
	select {
	case <-b.done:
		return b.err == nil && b.interp.Alive()
	default:
		return true
	}
}

// Close ends the box, started or not, and returns once it is gone.
func (b *Boot) Close() error {
	b.cancel()
	if started, err := b.Wait(); err == nil {
		started.Close(0)
	}
	return nil
}

// begin starts a boot that Close waits for.
func (s *Supply) begin(start func(context.Context) (interp.Interpreter, error)) *Boot {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return NewBoot(s.life, func(fail func()) { fail() }, start)
	}
	return NewBoot(s.life, s.work.Go, start)
}

func (s *Supply) boot(l *language.Language) *Boot {
	return s.begin(func(ctx context.Context) (interp.Interpreter, error) { return s.start(ctx, l) })
}

// start makes a box once the set-up is done, and waits for its shim's greeting.
func (s *Supply) start(ctx context.Context, l *language.Language) (interp.Interpreter, error) {
	if err := s.AwaitSetup(ctx, nil); err != nil {
		return nil, err
	}
	command, err := s.command(l)
	if err != nil {
		return nil, err
	}
	command.Env = append(command.Env, s.addedEnv()...)
	for tries := 1; ; tries++ {
		started, err := s.startOnce(ctx, l, command)
		failure, ok := errors.AsType[*interp.StartError](err)
		if !ok {
			return started, err
		}
		// A box that starts while another fills the workspace is stopped with it, though it has run no cell.
		if failure.Ending.Cause != interp.Disk || tries == maxStarts {
			return nil, explainStart(command.Argv[0], l, failure)
		}
	}
}

func (s *Supply) startOnce(ctx context.Context, l *language.Language, command warmbox.Command) (interp.Interpreter, error) {
	box, err := startBox(ctx, s.launcher, command)
	if err != nil {
		return nil, err
	}
	limits := box.Limits()
	s.limits.Store(&limits)
	opts := s.interpOptions()
	opts.ShimDir, opts.ChildEnv = shimPath, programEnv()
	if l.Warm() {
		opts.Shim = &interp.Settings{
			Shell: s.opts.Shell, Network: s.hasNetwork(),
			Deps: depsPath, Memory: limits.Memory, MaxOutput: s.opts.MaxOutput,
		}
	} else {
		opts.Script = l.Script.Input
	}
	return interp.Start(ctx, box, opts)
}

func (s *Supply) startProgram(ctx context.Context, launcher *warmbox.Launcher, command warmbox.Command, sink interp.Sink) (interp.Interpreter, error) {
	box, err := startBox(ctx, launcher, command)
	if err != nil {
		return nil, err
	}
	opts := s.interpOptions()
	opts.Sink = sink
	return interp.Start(ctx, box, opts)
}

func (s *Supply) interpOptions() interp.Options {
	return interp.Options{Life: s.life, Work: &s.work, MaxOutput: s.opts.MaxOutput}
}

func startBox(ctx context.Context, launcher *warmbox.Launcher, command warmbox.Command) (*warmbox.Box, error) {
	ctx, cancel := context.WithTimeout(ctx, launchTimeout)
	defer cancel()
	return launcher.Start(ctx, command)
}

func explainStart(program string, l *language.Language, failure *interp.StartError) error {
	message := strings.TrimSpace(failure.Ending.What + " " + failure.Ending.Advice)
	if said := strings.TrimSpace(strings.ToValidUTF8(failure.Said, "")); said != "" {
		message += " It said:\n" + said
	} else if failure.Ending.ByItself() {
		message += " Check it with `kern-kernel doctor`, or choose another with --" + l.Name + "."
	}
	return fmt.Errorf("%s did not start in the box. %s", program, message)
}
