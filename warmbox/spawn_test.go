package warmbox

import (
	"os"
	"slices"
	"testing"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// interruptingEngine sends SIGINT to its first few reapers, as soon as Go's runtime catches it.
// A signal that comes too late is dropped, which is right too.
type interruptingEngine struct {
	engine
	left int
}

func (e *interruptingEngine) prepare(p *plan, spec *reaper.Spec) (launch, error) {
	how, err := e.engine.prepare(p, spec)
	if e.left--; e.left < 0 {
		return how, err
	}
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
	if e.name() == EngineKern {
		how.argv = slices.Insert(how.argv, slices.Index(how.argv, "--")+1, first...)
	} else {
		how.path, how.argv = first[0], append(first, must(os.Executable()))
	}
	return how, err
}

func TestAnInterruptedStartIsRepeated(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine})
		interrupting := &interruptingEngine{engine: l.engine}
		l.engine = interrupting
		for range 2 {
			interrupting.left = maxStartTries - 1
			wantText(t, outputOf(t, l, shellCommand("echo ran >> log; cat log; rm log")), "ran")
		}
	})
}
