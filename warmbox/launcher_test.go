package warmbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
)

func TestTheCommandsOwnPathComesFirst(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine})
		boxtest.PutFile(t, filepath.Join(l.policy.Workspace, "tools/true"), "#!/bin/sh\necho $PATH | cut -d: -f1,2")
		boxtest.WantText(t, outputOf(t, l, Command{Argv: []string{"true"}, Path: []string{"/workspace/tools"}}), "/workspace/tools:/usr/local/bin")
	})
}

func TestTheFontListReachesOnlyBoxesOnTheSameWorkspace(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		policy := Policy{Engine: engine, Workspace: t.TempDir()}
		l := launcherFor(t, policy)
		const enter = "mkdir -p ~/.cache/matplotlib; cd ~/.cache/matplotlib; "
		show := shellCommand(enter + "grep -r . || true")
		outputOf(t, l, shellCommand(enter+`ln -s "$1" fontlist-v1.json; mkfifo fontlist-v2.json`, boxtest.PutFile(t, t.TempDir()+"/host", "{}")))
		boxtest.WantText(t, outputOf(t, l, show), "")
		outputOf(t, l, shellCommand(enter+"echo {} > fontlist-v390.json; echo {} > other"))
		boxtest.WantText(t, outputOf(t, l, show), "fontlist-v390.json:{}")
		boxtest.WantText(t, outputOf(t, launcherFor(t, policy), show), "fontlist-v390.json:{}")
		boxtest.WantText(t, outputOf(t, launcherFor(t, Policy{Engine: engine}), show), "")
	})
}

func TestManyStartsLeaveNothing(t *testing.T) {
	testenv.Slow(t)
	onBothEngines(t, func(t *testing.T, engine Engine) {
		outputOf(t, launcherFor(t, Policy{Engine: engine}), shellCommand("true")) // the runtime opens its own descriptors once
		state := t.TempDir()
		t.Setenv("XDG_RUNTIME_DIR", state)
		before := len(hostfs.EntriesOf("/proc/self/fd", 0))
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
		left := boxtest.Must(filepath.Glob(state + "/kern/*/*kern-kernel-*"))
		if after, pids := len(hostfs.EntriesOf("/proc/self/fd", 0)), descendantsOf(os.Getpid()); after != before || len(pids)+len(left) > 0 {
			t.Errorf("descriptors went from %d to %d; processes %v; files %v", before, after, pids, left)
		}
	})
}

func TestAStartThatFailsSaysWhy(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine})
		for program, why := range map[string]string{"absent": "absent was not found on the box's PATH", "/etc/passwd": "permission denied"} {
			_, err := l.Start(t.Context(), Command{Argv: []string{program}})
			boxtest.WantError(t, err, why)
			if errors.Is(err, ErrPolicy) {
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

func TestBoxesStartAfterTheProgramOrItsFilesAreRemoved(t *testing.T) {
	if !isInner() {
		cmd := innerCommand(t, thisTest(t))
		cmd.Path = filepath.Join(t.TempDir(), "test")
		cmd.Env = append(cmd.Env, "KERN_BIN="+testenv.Kern(t), "XDG_DATA_HOME="+t.TempDir())
		if err := hostfs.CopyProgram(hostfs.Self, cmd.Path); err != nil {
			t.Fatal(err)
		}
		boxtest.MustPass(t, cmd)
		return
	}
	_ = os.Remove(strings.TrimSuffix(boxtest.Must(os.Executable()), " (deleted)"))
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine})
		for range 2 {
			boxtest.WantText(t, outputOf(t, l, shellCommand("id -un")), layout.User().Name)
			_ = os.RemoveAll(filepath.Join(os.Getenv("XDG_DATA_HOME"), "kern-kernel"))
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
