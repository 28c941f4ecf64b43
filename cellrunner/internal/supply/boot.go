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

// IsReady reports whether the interpreter has started.
func (b *Boot) IsReady() bool {
	select {
	case <-b.done:
		return b.err == nil
	default:
		return false
	}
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
	command, err := s.cellCommand(l)
	if err != nil {
		return nil, err
	}
	if started := s.fromTemplate(ctx, l, command); started != nil {
		return started, nil
	}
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
	s.noteLimits(box)
	return interp.Start(ctx, box, s.cellOptions(l))
}

func (s *Supply) noteLimits(box *warmbox.Box) {
	limits := box.Limits()
	s.limits.Store(&limits)
}

// cellCommand returns all that a box for cells of l runs now.
func (s *Supply) cellCommand(l *language.Language) (warmbox.Command, error) {
	command, err := s.command(l)
	command.Env, command.Forks = append(command.Env, s.addedEnv()...), s.opts.Forks && l.CanFork()
	return command, err
}

func (s *Supply) cellOptions(l *language.Language) interp.Options {
	opts := s.interpOptions()
	opts.ShimDir, opts.ChildEnv = shimPath, programEnv()
	if !l.Warm() {
		opts.Script = l.Script.Input
		return opts
	}
	opts.Shim = &interp.Settings{
		Shell: s.opts.Shell, Network: s.hasNetwork(), Deps: depsPath, Memory: s.launcher.Memory(), MaxOutput: s.opts.MaxOutput,
	}
	if l == s.opts.Language.Preloader() {
		opts.Shim.Preload = s.opts.Preload
	}
	return opts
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
