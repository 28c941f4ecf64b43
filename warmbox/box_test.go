package warmbox

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
)

// freezer defines freeze(), which leaves a waiting copy of the program as a child of PID 1 and
// prints its pid. The copy returns True once it is sent a byte.
const freezer = `
import os, sys, time
def freeze():
    child = os.fork()
    if child:
        os.waitpid(child, 0)
        return False
    if os.fork():
        os._exit(0)
    os.setpgid(0, 0)
    while os.getppid() != 1:
        time.sleep(0.001)
    print(os.getpid())
    os.read(3, 1)
    return True
`

func (r *running) adopt() *Process {
	r.t.Helper()
	return boxtest.Must(r.Adopt(boxtest.Must(strconv.Atoi(r.line()))))
}

func (r *running) send() { boxtest.Must(r.control.WriteString("\n")) }

func TestExitsAreTheTrueWaitStatus(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine})
		for script, want := range map[string]Exit{
			"exit 0":        {},
			"exit 137":      {Code: 137},
			"exit 159":      {Code: 159},
			"kill -ABRT $$": {Code: 134, Signal: syscall.SIGABRT},
			"kill -SEGV $$": {Code: 139, Signal: syscall.SIGSEGV},
			"kill -KILL $$": {Code: 137, Signal: syscall.SIGKILL, Cause: CauseKilled},
			"for s in $(seq 64); do kill -$s 1; done; exit 3": {Code: 3},
		} {
			r := startIn(t, l, shellCommand("echo out; echo err >&2; "+script))
			got := awaitExit(t, r.Main())
			got.PeakMemory = 0
			if got != want {
				t.Errorf("%s: got %+v, want %+v", script, got, want)
			}
			_ = r.Close()
			boxtest.WantText(t, string(boxtest.Must(io.ReadAll(r.stdout)))+string(boxtest.Must(io.ReadAll(r.stderr))), "out\nerr\n")
		}
		if left := hostfs.EntriesOf(l.policy.Workspace, 0); len(left) > 0 {
			t.Errorf("a crash left %v", left)
		}
	})
}

func TestDescriptorsOfTheCommand(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine})
		c := shellCommand("for n in 0 3; do readlink /proc/self/fd/$n; done | cut -d: -f1")
		boxtest.WantText(t, outputOf(t, l, c), "socket\nsocket")
		c.NullStdin = true
		boxtest.WantText(t, outputOf(t, l, c), "/dev/null\nsocket")
		c.NoControl = true
		boxtest.WantText(t, outputOf(t, l, c), "/dev/null")
	})
}

func TestInterruptReachesTheGroupAndNoFrozenCopy(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine})
		r := startIn(t, l, pythonCommand(freezer+`
import signal, subprocess
if freeze():
    sys.exit(7)
signal.signal(signal.SIGINT, lambda *_: None)
child = subprocess.Popen(["sleep", "100"])
open("ready", "w")
sys.exit(-child.wait())`))
		frozen := r.adopt()
		boxtest.Eventually(t, "sleep runs", func() bool { return hostfs.IsFile(filepath.Join(r.workspace, "ready")) })
		if err := r.Main().Interrupt(); err != nil {
			t.Fatal(err)
		}
		r.send()
		if main, other := awaitExit(t, r.Main()), awaitExit(t, frozen); main.Code != int(syscall.SIGINT) || other.Code != 7 {
			t.Errorf("main %+v, frozen %+v", main, other)
		}
		if err := r.Main().Interrupt(); !errors.Is(err, os.ErrProcessDone) {
			t.Errorf("after the end: %v", err)
		}
	})
}

func TestSIGINTToEveryDescendantEndsNoBox(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		r := startIn(t, launcherFor(t, Policy{Engine: engine}), pythonCommand(`
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("ready")
for _ in range(3):
    signal.sigwait([signal.SIGINT])
    print("interrupted")
print(input())`))
		r.expect("ready")
		for range 3 {
			for _, pid := range descendantsOf(os.Getpid()) {
				if boxtest.Must(syscall.Getpgid(pid)) == syscall.Getpgrp() {
					t.Errorf("process %d is in the host's group", pid)
				}
				_ = syscall.Kill(pid, syscall.SIGINT)
			}
			r.expect("interrupted")
		}
		r.send()
		if exit := awaitExit(t, r.Main()); exit.Code != 0 || r.Sweep(t.Context()) != nil {
			t.Errorf("%+v", exit)
		}
	})
}

func TestAdoptSweepPromote(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		r := startIn(t, launcherFor(t, Policy{Engine: engine}), pythonCommand(freezer+`
state = "before"
if freeze():
    print(state)
    sys.exit(5)
state = "after"
os.system("setsid sleep 100 & sleep 100 & kill -STOP $!")
for _ in range(3000):  # a chain of short-lived processes, which a list alone would miss
    if os.fork():
        os._exit(0)
time.sleep(100)`))
		first, frozen := r.Main(), r.adopt()
		for _, pid := range []int{-1, 0, 1, first.pid, frozen.pid, 1 << 30} {
			if _, err := r.Adopt(pid); err == nil {
				t.Errorf("adopted %d", pid)
			}
		}
		awaitExit(t, first)
		if err := r.Sweep(t.Context()); err != nil {
			t.Fatal(err)
		}
		if n := r.Usage().Processes; n != 1 {
			t.Errorf("%d processes are left", n)
		}
		r.Promote(frozen)
		r.send()
		r.expect("before")
		if exit := awaitExit(t, r.Main()); exit.Code != 5 {
			t.Errorf("%+v", exit)
		}
	})
}

func TestABoxKilledFromOutside(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		r := startIn(t, launcherFor(t, Policy{Engine: engine}), shellCommand("sleep 100 & echo ready; wait"))
		r.expect("ready")
		pids := descendantsOf(os.Getpid())
		_ = syscall.Kill(pids[0], syscall.SIGKILL)
		if exit := awaitExit(t, r.Main()); exit.Cause != CauseKilled || exit.Code != 137 {
			t.Errorf("%+v", exit)
		}
		if _, err := r.Adopt(5); err == nil || r.Sweep(t.Context()) == nil {
			t.Error("an ended box still answers")
		}
		_ = r.Close()
		if !hasEnded(pids[len(pids)-1]) || r.Usage().Processes != 0 {
			t.Error("Close returned before the processes had gone")
		}
	})
}

func TestSIGKILLToTheHostLeavesNothing(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		if isInner() {
			r := startIn(t, launcherFor(t, Policy{Engine: engine}), pythonCommand(`
import os, signal
os.system("setsid sleep 100 &")
signal.alarm(100)
print("ready")
sum(range(10**12))`))
			fmt.Println(r.line())
			awaitExit(t, r.Main())
		}
		state := t.TempDir()
		t.Setenv("XDG_RUNTIME_DIR", state)
		host := innerCommand(t, thisTest(t))
		host.Env = append(host.Env, "TMPDIR="+t.TempDir())
		lines := bufio.NewScanner(boxtest.Must(host.StdoutPipe()))
		if err := host.Start(); err != nil {
			t.Fatal(err)
		}
		for lines.Scan() && lines.Text() != "ready" {
			t.Log(lines.Text())
		}
		pids := descendantsOf(host.Process.Pid)
		_ = host.Process.Kill()
		_ = host.Wait()
		if len(pids) < 3 {
			t.Fatalf("the box had only %v", pids)
		}
		boxtest.Eventually(t, "the box has gone", func() bool {
			return !slices.ContainsFunc(pids, func(pid int) bool { return !hasEnded(pid) })
		})
		leftovers := func() []string { return boxtest.Must(filepath.Glob(state + "/kern/*/*kern-kernel-*")) }
		if engine == EngineKern && len(leftovers()) == 0 {
			t.Error("kern keeps its files elsewhere now")
		}
		_ = launcherFor(t, Policy{Engine: engine}).Close()
		if left := leftovers(); len(left) > 0 {
			t.Errorf("the next launcher left %v", left)
		}
	})
}

// The test traces a process of its own box. Until a tracer has seen a killed process, it stays.
func TestCloseGivesUpOnAProcessThatStays(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine})
		r := startIn(t, l, shellCommand("echo ready; read line"))
		r.expect("ready")
		pids := descendantsOf(os.Getpid())
		command := pids[len(pids)-1]
		runtime.LockOSThread() // the tracer is a thread
		defer runtime.UnlockOSThread()
		boxtest.RequireOK(t, unix.PtraceSeize(command))
		r.closeLimit = 200 * time.Millisecond
		closed := make(chan error, 1)
		go func() { closed <- r.Close() }()
		select {
		case err := <-closed:
			boxtest.WantError(t, err, "still there", "debugger")
			boxtest.WantError(t, l.Close(), "still there")
			awaitExit(t, r.Main())
		case <-time.After(boxtest.Patience):
			t.Error("Close is still waiting")
		}
		boxtest.Must(unix.Wait4(command, nil, unix.WALL, nil))
		boxtest.Eventually(t, "the box is freed after all", func() bool { return len(descendantsOf(os.Getpid())) == 0 })
	})
}
