package warmbox

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/engine"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// interruptingEngine runs a program of the test's before each of its first few reapers.
type interruptingEngine struct {
	engines
	chosen      engine.Engine
	first       []string // its arguments are the reaper's command
	left, tries int
}

func (e *interruptingEngine) Prepare(p *plan.Plan, spec *reaper.Spec, role engine.Role) (engine.Launch, error) {
	how, err := e.chosen.Prepare(p, spec, role)
	e.tries++
	e.left--
	switch {
	case e.left < 0:
	case e.Name() == engine.Kern:
		how.Argv = slices.Insert(how.Argv, slices.Index(how.Argv, "--")+1, e.first...)
	default:
		how.Path, how.Argv = e.first[0], append(slices.Clone(e.first), boxtest.Must(os.Executable()))
	}
	return how, err
}

func (e *interruptingEngine) Use(ctx context.Context, start func(engine.Engine) error) error {
	return e.engines.Use(ctx, func(chosen engine.Engine) error {
		e.chosen = chosen
		return start(e)
	})
}

func TestAnInterruptedStartIsRepeated(t *testing.T) {
	// This sends SIGINT to the reaper as soon as Go's runtime catches it.
	first := pythonCommand(`import ctypes, os, signal, sys
signal.signal(signal.SIGINT, signal.SIG_DFL)
tgkill, status = ctypes.CDLL(None).tgkill, os.dup2(os.open("/proc/self/status", 0), 20, False)
if os.fork() == 0:
    os.closerange(0, 20)
    for _ in range(20_000):
        if int(os.pread(status, 8192, 0).split(b"SigCgt:")[1].split()[0], 16) & 2:
            tgkill(1, 1, signal.SIGINT)
            break
    os._exit(0)
os.execv(sys.argv[1], sys.argv[1:])`).Argv
	onBothEngines(t, func(t *testing.T, name Engine) {
		l := launcherFor(t, Policy{Engine: name})
		e := &interruptingEngine{engines: l.engine, first: first}
		l.engine = e
		// A signal that comes too late is dropped, which is right too, but tests nothing.
		boxtest.Eventually(t, "a start has been interrupted", func() bool {
			e.left, e.tries = maxStartTries-1, 0
			boxtest.WantText(t, outputOf(t, l, shellCommand("echo ran >> log; cat log; rm log")), "ran")
			return e.tries > 1
		})
	})
}

func TestStartsAreNotRepeatedForEver(t *testing.T) {
	onBothEngines(t, func(t *testing.T, name Engine) {
		l := launcherFor(t, Policy{Engine: name})
		e := &interruptingEngine{engines: l.engine, first: []string{"/bin/sh", "-c", "exit 2"}, left: 2 * maxStartTries}
		l.engine = e
		if _, err := l.Start(t.Context(), shellCommand("true")); !errors.Is(err, engine.ErrInterrupted) || e.tries != maxStartTries {
			t.Errorf("%v after %d tries", err, e.tries)
		}
	})
}
