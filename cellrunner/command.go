package cellrunner

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// backgroundOutput is how much of each stream a background command keeps.
const backgroundOutput = 1 << 20

// maxCommandLine is the system's limit on one argument.
const maxCommandLine = 128<<10 - 1

// ErrNotListening is the error of [Kernel.Dial] when no process of the box listens on the port.
var ErrNotListening = warmbox.ErrNotListening

// Command is a program to run in a kernel's own box. Only Command, or Argv, is needed.
type Command struct {
	// Command is a line for bash, or for sh where the box has no bash.
	Command string
	// Argv is a program and its arguments, to run instead of Command.
	Argv []string
	// Dir may be relative to where cells start, which is also the default.
	Dir string
	// Env holds K=V variables, which are laid over those that the box started with.
	Env []string
	// Stdin is all of its input.
	Stdin string
	// Timeout replaces Config.Timeout, and may not be above Config.MaxTimeout. A background command
	// has no limit but this one.
	Timeout time.Duration
	// Background lets the command outlive the context of StartCommand, and lists it in [Kernel.Jobs].
	// It keeps the last mebibyte of each stream, where any other keeps the last Config.MaxOutput.
	Background bool
	// SkipFiles leaves Result.Files empty, as it always is for a background command.
	SkipFiles bool
}

func (c Command) check(limits timeouts) error {
	switch {
	case (c.Command == "") == (len(c.Argv) == 0):
		return invalidf("give either a command or an argv")
	case len(c.Command) > maxCommandLine || slices.ContainsFunc(c.Argv, func(arg string) bool { return len(arg) > maxCommandLine }):
		return invalidf("the command or one of its arguments is over %s; put it in a file, or send it as stdin", units.FormatSize(maxCommandLine+1))
	case c.Background && c.Timeout >= 0:
		return nil
	}
	return limits.check(c.Timeout)
}

// StartCommand starts a command in the kernel's own box, and starts that box if need be. It needs
// Config.Commands. The command shares the files, /tmp, loopback, limits and grants of the kernel's cells,
// and runs beside them: it does not wait for one, and an interrupt does not reach it. It is killed with
// the interpreter, by a restart, a rollback or a teardown.
//
// A program that cannot be run gives a Job that has ended with code 126 or 127, as in a shell. The
// errors are ErrInvalid, ErrClosed, that of ctx, and a *Fault if there is no box to run in, or no room.
func (k *Kernel) StartCommand(ctx context.Context, command Command) (*Job, error) {
	if !k.sb.cfg.Commands {
		return nil, invalidf("this kernel's box takes no commands; set Config.Commands")
	}
	limits := k.sb.grants.timeouts()
	if err := command.check(limits); err != nil {
		return nil, err
	}
	if !command.Background {
		command.Timeout = cmp.Or(command.Timeout, limits.usual)
	}
	if err := k.sb.enter(); err != nil {
		return nil, err
	}
	defer k.sb.runs.Done()
	k.sb.followWorkspace()
	if err := k.sb.checkDisk(); err != nil {
		return nil, err
	}
	for tries := 1; ; tries++ {
		host, err := k.box(ctx)
		if err != nil {
			return nil, err
		}
		job := k.newJob(command)
		child, err := k.spawn(host, command, job.call)
		if failure, ok := errors.AsType[*warmbox.ExecError](err); ok {
			job.notRun(failure)
		} else if errors.Is(err, warmbox.ErrEnded) && tries < 3 {
			host.Wait()
			continue
		} else if err != nil {
			return nil, startupError(err)
		} else {
			job.follow(ctx, child, command)
		}
		job.afterLoss = k.lostUntold.Swap(false)
		if command.Background {
			k.jobs.add(job)
		}
		return job, nil
	}
}

func (k *Kernel) spawn(host interp.Interpreter, command Command, sink interp.Sink) (child *interp.Child, err error) {
	program := warmbox.Program{Argv: command.Argv, Dir: command.Dir}
	// The caller's come first in the list, where an error counts them, and so must not be repeated.
	program.Env = slices.Clone(command.Env)
	for name, value := range k.sb.grants.variablesToSend() {
		if !slices.ContainsFunc(command.Env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") }) {
			program.Env = append(program.Env, name+"="+value)
		}
	}
	if len(command.Argv) > 0 {
		return host.Spawn(program, sink)
	}
	for _, runner := range language.WithShell().Shell.Runners {
		program.Argv = append(slices.Clone(runner), command.Command)
		program.OnOwnPath = true
		child, err = host.Spawn(program, sink)
		if !errors.As(err, new(*warmbox.ExecError)) {
			break
		}
	}
	return child, err
}

// box returns the kernel's interpreter, starting one if there is none. It never waits for a cell that
// is running there.
func (k *Kernel) box(ctx context.Context) (interp.Interpreter, error) {
	for {
		now, changed := k.lifecycle.observe()
		if _, closing := k.scheduler.activity(); closing {
			return nil, ErrClosed
		}
		var booted <-chan struct{}
		switch now.phase {
		case ready:
			if now.interp.Alive() {
				return now.interp, nil
			}
		case starting:
			booted = now.boot.Done()
		case empty, failed, lost:
			if err := k.startForCommand(ctx, changed); err != nil {
				return nil, err
			}
			continue
		case stopping, closed:
		}
		select {
		case <-booted:
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// startForCommand starts a box, or returns why the last one did not start. It gives up once changed is
// closed, since whoever holds the kernel has then done that.
func (k *Kernel) startForCommand(ctx context.Context, changed <-chan struct{}) error {
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-changed:
			stop()
		case <-waiting.Done():
		}
	}()
	t, err := k.scheduler.acquire(waiting, first)
	if errors.Is(err, ErrClosed) {
		return err
	} else if err != nil {
		return ctx.Err()
	}
	defer k.scheduler.release(t)
	if why, stopped := k.awaitsRestart(); stopped {
		return &Fault{cmp.Or(why.fault, FaultKilled), "The command was not run, because the kernel lost its box earlier: " + why.what +
			" Restart the kernel, or use --after-fault restart."}
	}
	switch now := k.lifecycle.current(); now.phase {
	case failed:
		k.lifecycle.moveTo(state{phase: empty})
		return now.err
	case empty, lost:
		k.start()
	}
	return nil
}

// Dial connects to a process of the kernel's box that listens on a TCP port of 127.0.0.1, ::1 or every
// address. It reaches no other program, also with Config.Network. It starts no box: with none, the error
// is ErrNotListening.
func (k *Kernel) Dial(ctx context.Context, port int) (net.Conn, error) {
	if err := warmbox.CheckPort(port); err != nil {
		return nil, invalid(err)
	}
	now := k.lifecycle.current()
	if now.phase != ready {
		return nil, ErrNotListening
	}
	return now.interp.Dial(ctx, port)
}
