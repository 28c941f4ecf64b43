package interpreter

import (
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
)

const systemPython = "/usr/bin/python3"

func TestProgramsInTheWorkspaceAreNeverRun(t *testing.T) {
	workspace := t.TempDir()
	ran := filepath.Join(workspace, "ran")
	script := boxtest.PutFile(t, filepath.Join(workspace, "script/bin/python3"), "#!/bin/sh\ntouch "+ran)
	for _, path := range []string{script, boxtest.PutLink(t, workspace+"/link/python3", "/bin/sh"), boxtest.PutLink(t, t.TempDir()+"/python3", script)} {
		_, err := FindPython(t.Context(), path, Folders{Workspace: workspace})
		boxtest.WantError(t, err, "is not run", "--python")
		_, err = FindNode(t.Context(), path, Folders{Workspace: workspace})
		boxtest.WantError(t, err, "is not run", "--node")
	}
	// These would fail if they were run, so the versions can only have been read.
	python := boxtest.PutFile(t, workspace+"/conda/bin/python3.12", "\x7fELF")
	boxtest.PutFile(t, workspace+"/conda/lib/python3.12/os.py", "")
	boxtest.PutFile(t, workspace+"/conda/include/python3.12/patchlevel.h", "#define PY_VERSION   \"3.12.4\"\n")
	boxtest.WantText(t, boxtest.Must(FindPython(t.Context(), python, Folders{Workspace: workspace})).Version, "3.12.4")
	node := boxtest.PutFile(t, workspace+"/conda/bin/node", "\x7fELF")
	boxtest.PutFile(t, workspace+"/conda/include/node/node_version.h",
		"#define NODE_MAJOR_VERSION 22\n#define NODE_MINOR_VERSION 1\n#define NODE_PATCH_VERSION 0\n")
	boxtest.WantText(t, boxtest.Must(FindNode(t.Context(), node, Folders{Workspace: workspace})).Version, "22.1.0")
	if hostfs.IsFile(ran) {
		t.Error("the host ran a script from the workspace")
	}
}

func TestAProbeIsCachedUntilTheProgramChanges(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	python := filepath.Join(t.TempDir(), "python3")
	if err := hostfs.CopyProgram(systemPython, python); err != nil {
		t.Fatal(err)
	}
	faults := func() int64 {
		var usage unix.Rusage
		_ = unix.Getrusage(unix.RUSAGE_CHILDREN, &usage)
		return usage.Minflt
	}
	first := boxtest.Must(FindPython(t.Context(), python, Folders{}))
	before := faults()
	if again := boxtest.Must(FindPython(t.Context(), python, Folders{})); again.Version != first.Version || faults() != before {
		t.Error("a cached interpreter started a process")
	}
	boxtest.PutFile(t, python, "\x7fELF")
	_, err := FindPython(t.Context(), python, Folders{})
	boxtest.WantError(t, err, "not a working Python")
}

func TestAMissingInterpreterIsNamed(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("PATH", t.TempDir())
	for path, why := range map[string]string{
		"": "no python3 on PATH", "python9": "no python9 on PATH", "/absent/python": "does not exist",
		"/usr": "not a program", "/etc/passwd": "not a program", "/bin/true": "not a working Python", "/bin/false": "not a working Python",
	} {
		_, err := FindPython(t.Context(), path, Folders{})
		boxtest.WantError(t, err, why, "--python")
	}
	_, err := FindNode(t.Context(), "", Folders{})
	boxtest.WantError(t, err, "no node on PATH", "--node")
}
