package warmbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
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
	return must(r.Adopt(must(strconv.Atoi(r.line()))))
}

func (r *running) send() { must(r.control.WriteString("\n")) }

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
			if got.PeakMemory = 0; got != want {
				t.Errorf("%s: got %+v, want %+v", script, got, want)
			}
			_ = r.Close()
			wantText(t, string(must(io.ReadAll(r.stdout)))+string(must(io.ReadAll(r.stderr))), "out\nerr\n")
		}
		if left := entriesOf(l.policy.Workspace, 0); len(left) > 0 {
			t.Errorf("a crash left %v", left)
		}
	})
}

func TestDescriptorsOfTheCommand(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine})
		c := shellCommand("for n in 0 3; do readlink /proc/self/fd/$n; done | cut -d: -f1")
		wantText(t, outputOf(t, l, c), "socket\nsocket")
		c.NullStdin = true
		wantText(t, outputOf(t, l, c), "/dev/null\nsocket")
		c.NoControl = true
		wantText(t, outputOf(t, l, c), "/dev/null")
	})
}

func TestTheCommandsOwnPathComesFirst(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine})
		putFile(t, filepath.Join(l.policy.Workspace, "tools/true"), "#!/bin/sh\necho $PATH | cut -d: -f1,2")
		wantText(t, outputOf(t, l, Command{Argv: []string{"true"}, Path: []string{"/workspace/tools"}}), "/workspace/tools:/usr/local/bin")
	})
}

func TestTheFontListReachesOnlyBoxesOnTheSameWorkspace(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		policy := Policy{Engine: engine, Workspace: t.TempDir()}
		l := launcherFor(t, policy)
		const enter = "mkdir -p ~/.cache/matplotlib; cd ~/.cache/matplotlib; "
		show := shellCommand(enter + "grep -r . || true")
		outputOf(t, l, shellCommand(enter+`ln -s "$1" fontlist-v1.json; mkfifo fontlist-v2.json`, putFile(t, t.TempDir()+"/host", "{}")))
		wantText(t, outputOf(t, l, show), "")
		outputOf(t, l, shellCommand(enter+"echo {} > fontlist-v390.json; echo {} > other"))
		wantText(t, outputOf(t, l, show), "fontlist-v390.json:{}")
		wantText(t, outputOf(t, launcherFor(t, policy), show), "fontlist-v390.json:{}")
		wantText(t, outputOf(t, launcherFor(t, Policy{Engine: engine}), show), "")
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
open("/tmp/ready", "w")
sys.exit(-child.wait())`))
		frozen := r.adopt()
		eventually(t, "sleep runs", func() bool { return r.procs.measureShared(nil) > 3<<10 })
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
				if must(syscall.Getpgid(pid)) == syscall.Getpgrp() {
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
		lines := bufio.NewScanner(must(host.StdoutPipe()))
		if err := host.Start(); err != nil {
			t.Fatal(err)
		}
		for lines.Scan() && lines.Text() != "ready" {
			t.Log(lines.Text())
		}
		pids := descendantsOf(host.Process.Pid)
		_ = host.Process.Kill()
		if _ = host.Wait(); len(pids) < 3 {
			t.Fatalf("the box had only %v", pids)
		}
		eventually(t, "the box has gone", func() bool {
			return !slices.ContainsFunc(pids, func(pid int) bool { return !hasEnded(pid) })
		})
		leftovers := func() []string { return must(filepath.Glob(state + "/kern/*/*" + boxNamePrefix + "*")) }
		if engine == EngineKern && len(leftovers()) == 0 {
			t.Error("kern keeps its files elsewhere now")
		}
		_ = launcherFor(t, Policy{Engine: engine}).Close()
		if left := leftovers(); len(left) > 0 {
			t.Errorf("the next launcher left %v", left)
		}
	})
}

func TestManyStartsLeaveNothing(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		outputOf(t, launcherFor(t, Policy{Engine: engine}), shellCommand("true")) // the runtime opens its own descriptors once
		state := t.TempDir()
		t.Setenv("XDG_RUNTIME_DIR", state)
		before := len(entriesOf("/proc/self/fd", 0))
		l := launcherFor(t, Policy{Engine: engine})
		var group sync.WaitGroup
		for i := range 40 {
			group.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*time.Millisecond)
				defer cancel()
				c := shellCommand("sleep 100")
				switch i % 4 {
				case 0: // cancelled at some point of the start
				case 1:
					ctx, c = t.Context(), Command{Argv: []string{"absent"}}
				default:
					ctx = t.Context()
				}
				b, err := l.Start(ctx, c)
				if err == nil {
					_, _, _ = syscall.Close(b.Control), syscall.Close(b.Stdout), syscall.Close(b.Stderr)
				} else if i%4 > 1 || i%4 == 0 && !errors.Is(err, context.DeadlineExceeded) {
					t.Error(err)
				}
			})
		}
		group.Wait()
		_ = l.Close()
		if _, err := l.Start(t.Context(), shellCommand("true")); err == nil {
			t.Error("a closed launcher started a box")
		}
		left := must(filepath.Glob(state + "/kern/*/*" + boxNamePrefix + "*"))
		if after, pids := len(entriesOf("/proc/self/fd", 0)), descendantsOf(os.Getpid()); after != before || len(pids)+len(left) > 0 {
			t.Errorf("descriptors went from %d to %d; processes %v; files %v", before, after, pids, left)
		}
	})
}

func TestAStartThatFailsSaysWhy(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine})
		for program, why := range map[string]string{"absent": "absent was not found on the box's PATH", "/etc/passwd": "permission denied"} {
			_, err := l.Start(t.Context(), Command{Argv: []string{program}})
			if wantError(t, err, why); errors.Is(err, ErrPolicy) {
				t.Errorf("%v is no policy error", err)
			}
		}
		for _, argv := range [][]string{nil, {""}, {"sh", "a\x00b"}} {
			if _, err := l.Start(t.Context(), Command{Argv: argv}); !errors.Is(err, ErrPolicy) {
				t.Errorf("%q: %v", argv, err)
			}
		}
	})
}

func TestBoxesStartAfterTheProgramOrCacheIsRemoved(t *testing.T) {
	if !isInner() {
		cmd := innerCommand(t, thisTest(t))
		cmd.Path = filepath.Join(t.TempDir(), "test")
		cmd.Env = append(cmd.Env, "KERN_BIN="+testenv.Kern(t), "XDG_CACHE_HOME="+t.TempDir())
		if err := copyProgram(selfPath, cmd.Path); err != nil {
			t.Fatal(err)
		}
		mustPass(t, cmd)
		return
	}
	_ = os.Remove(strings.TrimSuffix(must(os.Executable()), " (deleted)"))
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine})
		for range 2 {
			wantText(t, outputOf(t, l, shellCommand("id -un")), "root")
			_ = os.RemoveAll(filepath.Join(os.Getenv("XDG_CACHE_HOME"), "kern-kernel"))
		}
	})
}

func BenchmarkStart(b *testing.B) {
	b.Setenv("KERN_BIN", testenv.Kern(b))
	var spent int64
	for _, engine := range []Engine{EngineKern, EngineBuiltin} {
		b.Run(string(engine), func(b *testing.B) {
			l := launcherFor(b, Policy{Engine: engine})
			var starts []time.Duration
			for b.Loop() {
				began := time.Now()
				r := startIn(b, l, Command{Argv: []string{"true"}})
				starts = append(starts, time.Since(began))
				r.close()
			}
			slices.Sort(starts)
			b.ReportMetric(starts[len(starts)/2].Seconds()*1000, "median-ms/start")
			var usage syscall.Rusage
			_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage)
			b.ReportMetric(float64(usage.Utime.Nano()+usage.Stime.Nano()-spent)/1e6/float64(len(starts)), "box-cpu-ms")
			spent = usage.Utime.Nano() + usage.Stime.Nano()
			b.ReportMetric(starts[0].Seconds()*1000, "least-ms/start")
		})
	}
}
