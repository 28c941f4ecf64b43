package cellrunner_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

const (
	diskLimit = 1 << 20
	diskTools = `import mmap, os, shutil, subprocess, tempfile, threading, time
def put(name, size=2 << 20):
    with open(name, "wb") as f: f.write(bytes(size))
def clear():
    subprocess.run("rm -rf ./* .git .deps .kern*", shell=True)
`
	linger = "\ntime.sleep(60)"
)

func wantDiskFull(t *testing.T, r *result, phrases ...string) {
	t.Helper()
	wantFault(t, r, cellrunner.FaultDisk, 153, append(phrases, "limit of 1m", "--disk")...)
	equal(t, r.Failure().Name, "SandboxDiskFull")
}

func TestEveryWayToFillTheWorkspaceIsAFault(t *testing.T) {
	cfg := builtin(t)
	cfg.Disk, cfg.Rollback = diskLimit, true
	k := kernel(t, cfg)
	ok(t, k, diskTools)
	for name, code := range map[string]string{
		"a quick cell":       "put('big')",
		"a cell that lasts":  "put('big')" + linger,
		"a child":            "subprocess.run('head -c 2M /dev/zero > big', shell=True)",
		"an orphan":          "os.system('(head -c 2M /dev/zero > big &)')" + linger,
		"a sparse file":      "open('big', 'w').truncate(1 << 40)",
		"reserved blocks":    "subprocess.run('touch big; fallocate -n -l 4M big', shell=True)",
		"a deleted file":     "held = tempfile.TemporaryFile(dir='.'); held.write(bytes(2 << 20))",
		"empty files":        "for n in range(300): open(str(n), 'w')",
		"folders and links":  "for n in range(150): os.mkdir(str(n)); os.symlink('x', f'{n}/link')",
		"an unlisted folder": "os.makedirs('.deps/.git'); put('.deps/.git/big')",
		"a temporary name":   "put('.kern-kernel-draft-x')",
		"a deleted map": `import ctypes
with tempfile.TemporaryFile(dir='.') as f:
    held = ctypes.CDLL(None).mmap(None, 2 << 20, 3, 1, f.fileno(), 0)
    f.truncate(2 << 20)`,
	} {
		t.Run(name, func(t *testing.T) {
			ok(t, k, "%kern checkpoint empty")
			r := run(t, k, cell{Code: code})
			wantDiskFull(t, r)
			equal(t, r.StateLost, false)
			run(t, k, cell{Code: "%kern rollback empty"})
			ok(t, k, "clear()")
			equal(t, k.Status().DiskUsed, 0)
		})
	}
	// Two names of one file count once, and /tmp is no part of the workspace.
	ok(t, k, "put('a', 700 << 10); os.link('a', 'b'); held = tempfile.TemporaryFile(); held.write(bytes(2 << 20))")
}

func TestAFullWorkspaceCanBeListedAndCleared(t *testing.T) {
	onBothEngines(t, func(t *testing.T, cfg config) {
		cfg.Disk, cfg.Workspace = diskLimit, t.TempDir()
		sandbox := open(t, cfg)
		k, err := sandbox.NewKernel(cellrunner.KernelOptions{})
		must(t, err)
		r := run(t, k, cell{Code: diskTools + "held = tempfile.TemporaryFile(dir='.'); held.write(bytes(2 << 20))" + linger})
		wantDiskFull(t, r, "variables are gone")
		equal(t, r.StateLost, true)

		// What the user puts there costs a kernel nothing.
		ok(t, k, diskTools+"x = 1")
		must(t, os.WriteFile(filepath.Join(cfg.Workspace, "big"), make([]byte, 2*diskLimit), 0o644))
		bash := func(code string) *result { return run(t, sandbox, cell{Code: code, Language: cellrunner.Bash}) }
		equal(t, bash("ls").Stdout, "big\n")
		equal(t, bash("sleep 0.1").Success, true)
		wantDiskFull(t, bash("touch more"))
		wantDiskFull(t, run(t, sandbox, cell{Argv: []string{"touch", "yet more"}}))
		wantDiskFull(t, run(t, sandbox, cell{Code: "open('still more', 'w')"}), "Its box was torn down")
		contains(t, ok(t, k, "%kern status"), "2m in use of 1m")

		files := sandbox.Workspace()
		listed, err := files.List("")
		must(t, err)
		equal(t, len(listed), 4)
		must(t, files.Remove("more"))
		equal(t, errors.Is(files.WriteFile("upload", nil), warmbox.ErrDiskFull), true)
		equal(t, ok(t, k, "time.sleep(0.1); os.remove('big'); put('small', 1000); x"), "1")
		must(t, files.Write("upload", bytes.NewReader(make([]byte, diskLimit/2))))
	})
}

func TestCommandsAndTheLastingShellKeepToTheDiskLimit(t *testing.T) {
	cfg := builtin(t)
	cfg.Disk, cfg.Commands, cfg.Language = diskLimit, true, cellrunner.Bash
	k := kernel(t, cfg)
	command := func(code string) *result {
		job, err := k.StartCommand(t.Context(), cellrunner.Command{Command: code})
		must(t, err)
		return job.Wait()
	}
	for _, do := range []func(string) *result{command, func(code string) *result { return run(t, k, cell{Code: code}) }} {
		for _, code := range []string{"head -c 2M /dev/zero > big", "head -c 2M /dev/zero > big; sleep 60"} {
			wantDiskFull(t, do(code))
			equal(t, do("sleep 0.05; ls").Stdout, "big\n")
			equal(t, do("rm big").Success, true)
		}
	}
}

func TestAWriterBetweenCellsIsStopped(t *testing.T) {
	cfg := builtin(t)
	cfg.Disk, cfg.Workspace = diskLimit, t.TempDir()
	k := kernel(t, cfg)
	ok(t, k, diskTools+`writer = subprocess.Popen("until [ -e go ]; do sleep 0.01; done; head -c 2M /dev/zero > big; sleep 60", shell=True)`)
	must(t, os.WriteFile(filepath.Join(cfg.Workspace, "go"), nil, 0o644))
	eventually(t, "the kernel stopped", func() bool { return k.Status().State == cellrunner.StateStopped })
	r := run(t, k, cell{Code: "import os; os.remove('big')"})
	contains(t, r.Stderr, "The workspace passed its limit of 1m")
	equal(t, r.Success && r.StateLost, true)
	equal(t, r.EarlierFault.Type, cellrunner.FaultDisk)
}

func TestCellsCannotGrowAFullWorkspaceForEver(t *testing.T) {
	cfg := builtin(t)
	cfg.Disk, cfg.Commands, cfg.Workspace = diskLimit, true, t.TempDir()
	sandbox := open(t, cfg)
	k, err := sandbox.NewKernel(cellrunner.KernelOptions{})
	must(t, err)
	grow := cell{Code: "with open('big', 'ab') as f: f.truncate(f.tell() + (2 << 20))"}
	for range 4 {
		equal(t, run(t, k, grow).Fault.Type, cellrunner.FaultDisk)
	}
	wantFault(t, run(t, sandbox, grow), cellrunner.FaultDisk, 153, "was not run", "to 4m")
	_, err = k.StartCommand(t.Context(), cellrunner.Command{Command: "true"})
	contains(t, fmt.Sprint(err), "was not run")
	must(t, sandbox.Workspace().WriteFile("big", nil))
	equal(t, ok(t, k, "1"), "1")
}

func TestTheSetUpAndAnUntrustedBoxKeepToTheDiskLimit(t *testing.T) {
	cfg := builtin(t)
	cfg.Disk, cfg.Language = diskLimit, cellrunner.Bash
	const fill = "head -c 2M /dev/zero > /workspace/big"
	untrusted := cfg
	untrusted.Untrusted = true
	wantDiskFull(t, run(t, open(t, untrusted), cell{Code: fill}))
	cfg.Setup = fill
	wantFault(t, run(t, open(t, cfg), cell{Code: "true"}), cellrunner.FaultStartupFailed, 125, "limit of 1m")
}
