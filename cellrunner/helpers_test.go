package cellrunner_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

type (
	cell   = cellrunner.Cell
	config = cellrunner.Config
	result = cellrunner.Result
)

const patience = 2 * time.Minute

// onBothEngines runs a test twice, in parallel with other tests, with the engine and interpreters filled in.
func onBothEngines(t *testing.T, test func(*testing.T, config)) {
	t.Parallel()
	for _, engine := range testenv.Engines(t, warmbox.EngineBuiltin, warmbox.EngineKern) {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			test(t, configFor(t, engine))
		})
	}
}

func configFor(t *testing.T, engine warmbox.Engine) config {
	return config{Engine: engine, Python: testenv.Python(t), Node: testenv.Node(t), Timeout: patience, AfterFault: cellrunner.AfterFaultRestart}
}

// builtin is for behaviour that lies above the engines.
func builtin(t *testing.T) config {
	t.Parallel()
	return configFor(t, warmbox.EngineBuiltin)
}

func open(t *testing.T, cfg config) *cellrunner.Sandbox {
	t.Helper()
	sandbox, err := cellrunner.Open(t.Context(), cfg)
	must(t, err)
	t.Cleanup(func() { must(t, sandbox.Close()) })
	return sandbox
}

func kernel(t *testing.T, cfg config) *cellrunner.Kernel {
	t.Helper()
	k, err := open(t, cfg).NewKernel(cellrunner.KernelOptions{})
	must(t, err)
	return k
}

type runner interface {
	Run(context.Context, cell) (*result, error)
}

func run(t *testing.T, on runner, c cell) *result {
	t.Helper()
	r, err := on.Run(t.Context(), c)
	must(t, err)
	return r
}

// ok runs code that must succeed, and returns its value as text, or else what it printed.
func ok(t *testing.T, on runner, code string) string {
	t.Helper()
	r := run(t, on, cell{Code: code})
	if !r.Success || r.StateLost {
		t.Fatalf("%s\nfailed: %s", code, describe(r))
	}
	if len(r.Results) > 0 {
		return r.Results[len(r.Results)-1].Text("text/plain")
	}
	return r.Stdout
}

func describe(r *result) string {
	return fmt.Sprintf("exit %d, state lost %v, failure %v, stdout %.300q, stderr %.600q", r.ExitCode, r.StateLost, r.Failure(), r.Stdout, r.Stderr)
}

func wantFault(t *testing.T, r *result, kind cellrunner.FaultType, exitCode int, phrases ...string) {
	t.Helper()
	if r.Fault == nil || r.Fault.Type != kind || r.ExitCode != exitCode || r.Success || r.Error != nil {
		t.Fatalf("want the fault %s, got %s", kind, describe(r))
	}
	contains(t, r.Fault.Message, phrases...)
}

func wantError(t *testing.T, r *result, name string, exitCode int, phrases ...string) {
	t.Helper()
	if r.Fault != nil || r.Error == nil || r.Error.Name != name || r.ExitCode != exitCode {
		t.Fatalf("want %s with exit code %d, got %s", name, exitCode, describe(r))
	}
	contains(t, r.Error.Value, phrases...)
}

func contains(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in %.2000q", phrase, text)
		}
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %.500s, want %.500s", fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// whenPrinted returns an OnEvent that calls then at the cell's first text.
func whenPrinted(then func()) func(cellrunner.Event) {
	once := sync.OnceFunc(then)
	return func(e cellrunner.Event) {
		if e.Kind == cellrunner.EventStdout {
			once()
		}
	}
}

func receive[T any](t *testing.T, from <-chan T) (got T) {
	t.Helper()
	select {
	case got = <-from:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return got
}

// eventually polls for a state of the system that sends no event.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never saw %s", what)
		}
	}
}

// descendants lists the processes below this one. It means something only in a test that is not parallel.
func descendants(pid int) (all []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		data, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(data)) {
			child, _ := strconv.Atoi(field)
			all = append(append(all, child), descendants(child)...)
		}
	}
	return all
}

func openDescriptors(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	return len(entries)
}

// The hostile cells of these tests. Each ends by itself if its guard fails.
const (
	spin     = "import time\nend = time.monotonic() + 100\nwhile time.monotonic() < end: pass"
	segfault = "import ctypes\nctypes.string_at(0)"
	hog      = "import time\nhog = []\nfor _ in range(40):\n    hog.append(b'x' * 10_000_000)\ntime.sleep(20)"
	escape   = "import ctypes\nctypes.CDLL(None).mount(b'none', b'/tmp', b'tmpfs', 0, None)"
)
