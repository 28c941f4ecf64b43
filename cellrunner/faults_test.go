package cellrunner_test

import (
	"errors"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

func TestEachFaultHappensForReal(t *testing.T) {
	onBothEngines(t, func(t *testing.T, cfg config) {
		cfg.Memory, cfg.Pids = 128<<20, 32
		k := kernel(t, cfg)
		for _, ephemeral := range []bool{false, true} {
			fails := func(code string, timeout time.Duration) *result {
				ok(t, k, "kept = 1")
				r := run(t, k, cell{Code: "print('before', end='')\n" + code, Timeout: timeout, Ephemeral: ephemeral})
				equal(t, r.Stdout, "before")
				equal(t, r.StateLost, !ephemeral)
				equal(t, ok(t, k, "'kept' in globals()") == "True", ephemeral)
				return r
			}
			r := fails(spin, time.Second)
			wantFault(t, r, cellrunner.FaultTimeout, 124, "1s", "files are kept", "--timeout")
			equal(t, r.Failure().Name, "SandboxTimeout")
			equal(t, strings.Contains(r.Fault.Message, "variables are gone"), !ephemeral)

			r = fails(hog, 0)
			wantFault(t, r, cellrunner.FaultOOM, 137, "--memory")
			equal(t, regexp.MustCompile(`limit of 128m, with a peak of \d{3}(\.\d)?m`).MatchString(r.Fault.Message), true)

			wantFault(t, fails("import os\nos.kill(os.getpid(), 9)", 0), cellrunner.FaultKilled, 137, "SIGKILL")
			wantFault(t, fails("import subprocess\n[p.wait() for p in [subprocess.Popen(['sleep', '20']) for _ in range(60)]]", 0),
				cellrunner.FaultKilled, 137, "limit of 32", "--pids")
			wantFault(t, fails(escape, 0), cellrunner.FaultEscapeBlocked, 159, "system call")
		}
	})
}

func TestStartupFailures(t *testing.T) {
	onBothEngines(t, func(t *testing.T, cfg config) {
		broken := cfg
		broken.Env = []string{"PYTHONHOME=/nowhere"}
		k := kernel(t, broken)
		var fault *cellrunner.Fault
		equal(t, errors.As(k.Ready(t.Context()), &fault), true)
		for range 2 { // each cell tries again
			wantFault(t, run(t, k, cell{Code: "1"}), cellrunner.FaultStartupFailed, 125, "did not start", "encodings")
		}
		wantFault(t, run(t, open(t, cfg), cell{Argv: []string{"no-such-program"}}), cellrunner.FaultStartupFailed, 125, "no-such-program")

		cfg.Python = "/no/such/python"
		r, err := cellrunner.RunOnce(t.Context(), cfg, cell{Code: "1"})
		must(t, err)
		wantFault(t, r, cellrunner.FaultStartupFailed, 125, "/no/such/python", "--python")
	})
}

func TestACellCannotForgeAFault(t *testing.T) {
	onBothEngines(t, func(t *testing.T, cfg config) {
		k := kernel(t, cfg)
		wantError(t, run(t, k, cell{Code: "raise MemoryError('kern: OOM-killed')"}), "MemoryError", 1)
		wantError(t, run(t, k, cell{Code: "import sys\nsys.exit(137)"}), "SystemExit", 137)
		equal(t, ok(t, k, "'sys' in globals()"), "True")
		for code, want := range map[string]int{"os._exit(137)": 137, "os._exit(159)": 159, "os._exit(124)": 124, segfault: 139, "os.abort()": 134} {
			r := run(t, k, cell{Code: "import os\nprint('last words', end='')\n" + code})
			wantError(t, r, "InterpreterDied", want, "variables are gone")
			equal(t, r.Stdout, "last words")
			equal(t, r.StateLost, true)
		}
		for _, c := range []cell{
			{Code: "import sys\nsys.exit(137)", Ephemeral: true}, {Code: "import os\nos._exit(137)", Ephemeral: true},
			{Code: "exit 137", Language: cellrunner.Bash}, {Code: "process.exit(137)", Language: cellrunner.Node},
		} {
			r := run(t, k, c)
			if r.Fault != nil || r.ExitCode != 137 || r.Success || r.StateLost {
				t.Errorf("%s: %s", c.Code, describe(r))
			}
		}
	})
}

func TestWhatTheNextCellMeets(t *testing.T) {
	cfg := builtin(t)
	timedOut := func(policy cellrunner.AfterFault) *cellrunner.Kernel {
		cfg.AfterFault = policy
		k := kernel(t, cfg)
		wantFault(t, run(t, k, cell{Code: spin, Timeout: 50 * time.Millisecond}), cellrunner.FaultTimeout, 124)
		return k
	}
	k := timedOut("") // the Go API refuses
	r := run(t, k, cell{Code: "open('ran', 'w')"})
	wantFault(t, r, cellrunner.FaultTimeout, 124, "was not run", "%kern restart")
	equal(t, len(r.Files), 0)
	must(t, k.Restart(t.Context()))
	ok(t, k, "1")

	k = timedOut(cellrunner.AfterFaultEphemeral)
	ok(t, k, "n = 1")
	equal(t, ok(t, k, "'n' in globals()"), "False")
	ok(t, k, "%kern restart\nn = 1")
	equal(t, ok(t, k, "n"), "1")
}

func TestALossBetweenCellsIsReportedOnce(t *testing.T) {
	sandbox := open(t, builtin(t))
	events := make(chan cellrunner.Event, 10)
	k, err := sandbox.NewKernel(cellrunner.KernelOptions{OnLate: func(e cellrunner.Event) { events <- e }})
	must(t, err)
	ok(t, k, "import os, threading, time\ndef die():\n    while not os.path.exists('go'): time.sleep(0.01)\n    os._exit(3)\nthreading.Thread(target=die).start()")
	must(t, sandbox.Workspace().WriteFile("go", nil))
	equal(t, receive(t, events).Error.Name, "InterpreterDied")
	equal(t, receive(t, events).Kind, cellrunner.EventReset)
	r := run(t, k, cell{Code: "1"})
	equal(t, r.Success && r.StateLost, true)
	contains(t, r.Stderr, "exited with code 3")
	ok(t, k, "1")
}

func TestOnTimeoutInterrupt(t *testing.T) {
	cfg := builtin(t)
	cfg.OnTimeout = cellrunner.OnTimeoutInterrupt
	k := kernel(t, cfg)
	ok(t, k, "kept = 1")
	var shown []string
	r := run(t, k, cell{Code: spin, Timeout: 100 * time.Millisecond, OnEvent: func(e cellrunner.Event) { shown = append(shown, e.Error.Name) }})
	wantFault(t, r, cellrunner.FaultTimeout, 124, "Variables and workspace files are kept")
	equal(t, strings.Join(shown, " "), "SandboxTimeout")
	equal(t, ok(t, k, "import signal\nsignal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])\nkept"), "1")

	r = run(t, k, cell{Code: spin, Timeout: 100 * time.Millisecond})
	wantFault(t, r, cellrunner.FaultTimeout, 124, "variables are gone")
	equal(t, r.StateLost, true)
}

func TestTimeoutLeavesNoProcess(t *testing.T) {
	for _, engine := range []warmbox.Engine{warmbox.EngineBuiltin, warmbox.EngineKern} {
		cfg := configFor(t, engine)
		must(t, open(t, cfg).Close())
		k := kernel(t, cfg)
		ok(t, k, "import subprocess\nsubprocess.Popen(['sleep', '100'], start_new_session=True)")
		running := descendants(os.Getpid())
		equal(t, len(running) >= 3, true)
		wantFault(t, run(t, k, cell{Code: spin, Timeout: 100 * time.Millisecond}), cellrunner.FaultTimeout, 124)
		eventually(t, "no process", func() bool { return len(descendants(os.Getpid())) == 0 })
	}
}

func TestAFloodIsCutAndTheHostStaysBounded(t *testing.T) {
	testenv.Slow(t)
	for _, engine := range []warmbox.Engine{warmbox.EngineBuiltin, warmbox.EngineKern} {
		cfg := configFor(t, engine)
		cfg.MaxOutput = 1 << 20
		k := kernel(t, cfg)
		notices := ""
		var peak uint64
		runtime.GC() // or the first sample has the garbage of earlier tests
		stop := make(chan struct{})
		sampled := make(chan struct{})
		go func() {
			defer close(sampled)
			for stats := new(runtime.MemStats); ; {
				runtime.ReadMemStats(stats)
				peak = max(peak, stats.HeapAlloc)
				select {
				case <-stop:
					return
				case <-time.After(20 * time.Millisecond):
				}
			}
		}()
		r := run(t, k, cell{
			Code: "for _ in range(200):\n    print('é' * 500_000)\nclass Big:\n    def _repr_html_(self): return 'x' * 50_000_000\ndisplay(Big())\n'after'",
			OnEvent: func(e cellrunner.Event) {
				if e.Kind == cellrunner.EventStderr {
					notices += e.Text
				}
			},
		})
		close(stop)
		<-sampled
		equal(t, r.Success && r.Truncated, true)
		equal(t, len(r.Stdout), 1<<20-1) // the limit falls inside a character
		equal(t, r.Results[0].Text("text/plain"), "'after'")
		equal(t, strings.Count(notices, "--max-output"), 2)
		if peak > 48<<20 {
			t.Errorf("the host's heap reached %d MiB", peak>>20)
		}
		r = run(t, k, cell{Code: "print('alive')"})
		equal(t, r.Stdout, "alive\n")
		equal(t, r.Truncated, false)
	}
}
