package cellrunner_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

func TestFilesLastAndVariablesDoNot(t *testing.T) {
	onBothEngines(t, func(t *testing.T, cfg config) {
		sandbox := open(t, cfg)
		r := run(t, sandbox, cell{Code: "never_closed = open('log', 'w')\nnever_closed.write('python\\n')\nopen('/tmp/private', 'w').close()"})
		equal(t, fmt.Sprint(r.Files), "[{log 7 created}]")
		r = run(t, sandbox, cell{Language: cellrunner.Node, Code: "setTimeout(() => require('fs').appendFileSync('log', 'node\\n'), 1); 6 * 7"})
		equal(t, fmt.Sprint(r.Files, r.Results[0].Text("text/plain")), "[{log 12 modified}]42")
		r = run(t, sandbox, cell{Language: cellrunner.Bash, Code: "cat - log\necho \"it's $# args\" >&2\nls /tmp\nexit 3"})
		equal(t, fmt.Sprint(r.Stdout, r.Stderr, r.ExitCode), "python\nnode\n"+inNewTmp("%s\n")+"it's 0 args\n3")
		r = run(t, sandbox, cell{Argv: []string{"mv", "log", "a b; c"}})
		equal(t, fmt.Sprint(r.Files), "[{a b; c 12 created} {log 0 deleted}]")
		equal(t, ok(t, sandbox, "'never_closed' in globals()"), "False")
		wantError(t, run(t, sandbox, cell{Code: "%kern checkpoint a"}), "UsageError", 1, "warm kernel")
	})
}

func TestEphemeralRichResultsAreTheWarmKernels(t *testing.T) {
	const code = "import matplotlib.pyplot as plt, pandas\nplt.plot([1, 2])\nplt.show()\npandas.DataFrame({'a': [1]})"
	k := kernel(t, builtin(t))
	warm, fresh := run(t, k, cell{Code: code}), run(t, k, cell{Code: code, Ephemeral: true})
	equal(t, len(fresh.Results), 2)
	equal(t, fmt.Sprintf("%s", fresh.Results), fmt.Sprintf("%s", warm.Results))
	png, err := fresh.Results[0].Bytes("image/png")
	must(t, err)
	equal(t, string(png[1:4]), "PNG")
}

func TestAFileIsAScriptUnlessCellsFollow(t *testing.T) {
	sandbox := open(t, builtin(t))
	k, err := sandbox.NewKernel(cellrunner.KernelOptions{})
	must(t, err)
	file := cell{Code: "6 * 7", File: "/workspace/job.py"}
	equal(t, len(run(t, sandbox, file).Results), 1)
	file.OnlyRichValue = true
	equal(t, len(run(t, sandbox, file).Results), 0)
	equal(t, len(run(t, k, file).Results), 1)

	_, err = k.RunScript(t.Context(), cell{Code: "1"})
	equal(t, errors.Is(err, cellrunner.ErrInvalid), true)
	file.Code = "raise SystemExit(_)"
	r, err := k.RunScript(t.Context(), file)
	must(t, err)
	equal(t, r.ExitCode, 42)
	_, err = k.Run(t.Context(), file)
	equal(t, err, cellrunner.ErrClosed)
}

func TestCancellingKillsAnEphemeralRun(t *testing.T) {
	sandbox := open(t, builtin(t))
	for _, c := range []cell{{Code: "print('go')\n" + spin}, {Code: "echo go; sleep 100", Language: cellrunner.Bash}} {
		ctx, cancel := context.WithCancel(t.Context())
		c.OnEvent = whenPrinted(cancel)
		r, err := sandbox.Run(ctx, c)
		equal(t, err, context.Canceled)
		wantFault(t, r, cellrunner.FaultKilled, 137, "cancelled")
		contains(t, r.Stdout, "go")
	}
}

// templateProcesses are a template's reaper and interpreter, and the builder.
const templateProcesses = 3

// inNewTmp formats the one name in a new box's /tmp, or is "" if there is none. A checkout
// below /tmp puts a folder there, since the interpreters keep their paths.
func inNewTmp(format string) string {
	below, found := strings.CutPrefix(testenv.Root(), "/tmp/")
	if !found {
		return ""
	}
	name, _, _ := strings.Cut(below, "/")
	return fmt.Sprintf(format, name)
}

func TestEachSpareIsUsedOnce(t *testing.T) {
	cfg := configFor(t, warmbox.EngineBuiltin)
	cfg.Prewarm = 2
	sandbox := open(t, cfg)
	for range 4 {
		eventually(t, "two spares, of a reaper and an interpreter each", func() bool { return len(descendants(os.Getpid())) == templateProcesses+4 })
		equal(t, ok(t, sandbox, "import os\nseen = 'used' in globals(), os.listdir('/tmp')\nused = open('/tmp/used', 'w')\nseen"), "(False, ["+inNewTmp("'%s'")+"])")
	}
	must(t, sandbox.Close())
	equal(t, len(descendants(os.Getpid())), 0)
}

func TestAHundredRunsAtOnceLeaveNothing(t *testing.T) {
	testenv.Slow(t)
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	leftovers := func() (names []string) {
		must(t, filepath.WalkDir(temp, func(name string, _ fs.DirEntry, err error) error {
			names = append(names, name)
			return err
		}))
		return names
	}
	for _, engine := range []warmbox.Engine{warmbox.EngineBuiltin, warmbox.EngineKern} {
		cfg := configFor(t, engine)
		_, err := cellrunner.RunOnce(t.Context(), cfg, cell{Code: "1"}) // makes the folders and descriptors that stay
		must(t, err)
		descriptors, files := openDescriptors(t), leftovers()

		sandbox := open(t, cfg)
		var runs sync.WaitGroup
		for n := range 100 {
			runs.Go(func() {
				r, err := sandbox.Run(t.Context(), cell{Code: fmt.Sprintf("open('%d', 'w').close()\nprint(%[1]d)", n)})
				if err != nil || !r.Success || r.Stdout != fmt.Sprintln(n) {
					t.Errorf("run %d: %+v, %v", n, r, err)
				}
			})
		}
		runs.Wait()
		made, err := sandbox.Workspace().List("")
		must(t, err)
		equal(t, len(made), 100)
		kept := map[warmbox.Engine]int{warmbox.EngineBuiltin: templateProcesses}[engine]
		eventually(t, "no process of a run", func() bool { return len(descendants(os.Getpid())) == kept })
		must(t, sandbox.Close())
		equal(t, len(descendants(os.Getpid())), 0)
		equal(t, openDescriptors(t), descriptors)
		equal(t, fmt.Sprint(leftovers()), fmt.Sprint(files))
	}
}

func TestAReservedBoxIsUsedOnceAndNotReplaced(t *testing.T) {
	cfg := configFor(t, warmbox.EngineBuiltin)
	_, err := cellrunner.RunOnce(t.Context(), cfg, cell{Code: "1"}) // compiles the shim, in a box that would be counted
	must(t, err)
	sandbox := open(t, cfg)
	reserved := sandbox.Reserve()
	must(t, reserved.Ready(t.Context()))
	before := descendants(os.Getpid())
	const outlastARefill = "import os, time\ntime.sleep(0.1)\nprint('go')\nwhile not os.path.exists('seen'): time.sleep(0.01)"
	run(t, reserved, cell{Code: outlastARefill, OnEvent: whenPrinted(func() {
		equal(t, fmt.Sprint(descendants(os.Getpid())), fmt.Sprint(before))
		must(t, sandbox.Workspace().WriteFile("seen", nil))
	})})
	equal(t, reserved.Alive(), false)
	eventually(t, "no box", func() bool { return len(descendants(os.Getpid())) == 0 })

	dead := sandbox.Reserve()
	must(t, dead.Ready(t.Context()))
	for _, pid := range descendants(os.Getpid()) {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have died with an earlier one
	}
	eventually(t, "the reservation dead", func() bool { return !dead.Alive() })
	equal(t, ok(t, dead, "6 * 7"), "42")
	must(t, dead.Close())
}

func TestWarningsReachTheUserOnce(t *testing.T) {
	cfg := builtin(t)
	cfg.Workspace = t.TempDir()
	must(t, os.Symlink(t.TempDir(), filepath.Join(cfg.Workspace, ".git")))
	sandbox := open(t, cfg)
	k, err := sandbox.NewKernel(cellrunner.KernelOptions{})
	must(t, err)
	equal(t, run(t, k, cell{Code: "1", Silent: true}).Stderr, "")
	for _, on := range []runner{sandbox, k} {
		contains(t, run(t, on, cell{Code: "1"}).Stderr, ".git")
		equal(t, run(t, on, cell{Code: "1"}).Stderr, "")
	}

	heard := ""
	cfg.OnWarning = func(warning string) { heard += warning }
	r, err := cellrunner.RunOnce(t.Context(), cfg, cell{Code: "1"})
	must(t, err)
	equal(t, r.Stderr, "")
	equal(t, heard, sandbox.Warnings()[0])
}
