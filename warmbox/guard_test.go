package warmbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
)

func TestAWorktreesHooksAreReadOnly(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		workspace := t.TempDir()
		putFile(t, filepath.Join(workspace, "main/.git"), "gitdir: ../.bare/worktrees/main\n")
		putFile(t, filepath.Join(workspace, ".bare/worktrees/main/commondir"), "../..\n")
		l := launcherFor(t, Policy{Engine: engine, Workspace: workspace})
		checkIn(t, l, `fails(open, ".bare/config", "w"); open("main/code.py", "w")`)
		wantText(t, strings.Join(l.Warnings(), ""), "")
	})
}

func TestAFIFONamedGitStopsNoBox(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		workspace := t.TempDir()
		putFile(t, filepath.Join(workspace, "sub/.git"), "gitdir: ../.git\n")
		requireOK(t, unix.Mkfifo(filepath.Join(workspace, ".git"), 0o644))
		checkIn(t, launcherFor(t, Policy{Engine: engine, Workspace: workspace}), `os.unlink(".git")`)
	})
}

func TestWhatCannotBeGuardedIsWarnedOf(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		workspace := t.TempDir()
		putFile(t, filepath.Join(workspace, ".store/config"), "")
		putLink(t, filepath.Join(workspace, ".git"), ".store")
		for i := range guardFinds {
			putFile(t, filepath.Join(workspace, fmt.Sprint("r", i), ".git/config"), "")
		}
		l := launcherFor(t, Policy{Engine: engine, Workspace: workspace})
		wantError(t, errors.New(strings.Join(l.Warnings(), " ")), `/.git" is a symbolic link`, "holds 129 repositories", "only 128")
		checkIn(t, l, `
fails(open, ".git/config", "w")
assert sum(os.access(f"r{i}/.git", os.W_OK) for i in range(128)) == 1
`)
	})
}

func TestTheUsualEnvironmentIsFoundAmongManyFiles(t *testing.T) {
	workspace := realPath(t.TempDir())
	first := putFile(t, filepath.Join(workspace, "first"), "")
	for i := range 8 * guardEntries {
		if i == 4*guardEntries {
			putFile(t, filepath.Join(workspace, ".venv/pyvenv.cfg"), "")
		}
		requireOK(t, os.Link(first, fmt.Sprint(first, i)))
	}
	var s guardSearch
	s.run(workspace)
	wantText(t, strings.Join(s.found, " "), workspace+"/.venv")
}

func TestAClosedFolderHidesNoRepository(t *testing.T) {
	if startedByRoot() && !isInner() { // no folder is closed to root, unless it has no capabilities
		cmd := innerCommand(t, thisTest(t))
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: 1, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: 1, Size: 1}},
		}
		mustPass(t, cmd)
		return
	}
	workspace := realPath(t.TempDir())
	git, vendor := filepath.Join(workspace, "vendor/lib/.git"), filepath.Join(workspace, "vendor")
	putFile(t, git+"/config", "")
	requireOK(t, os.Chmod(vendor, 0))
	defer func() { _ = os.Chmod(vendor, 0o700) }()
	got := guards([]Mount{{Source: workspace, Target: WorkspacePath}}, []string{git})
	if !slices.Equal(got, []Mount{{Source: vendor, Target: "/workspace/vendor", ReadOnly: true}}) {
		t.Errorf("%+v", got)
	}
}

func TestNamesThatKernMisreadsGoToTheBuiltinEngine(t *testing.T) {
	if os.Getenv("KERN_BIN") == "" {
		t.Setenv("KERN_BIN", testenv.Kern(t))
	}
	for _, name := range []string{"caf\xe9", "notes: "} {
		workspace := t.TempDir()
		putFile(t, filepath.Join(workspace, name, ".git/config"), "")
		checkIn(t, launcherFor(t, Policy{Workspace: workspace}), `[name] = os.listdir(); fails(open, name + "/.git/config", "w")`)
		_, err := launcherFor(t, Policy{Engine: EngineKern, Workspace: workspace}).Start(t.Context(), shellCommand("true"))
		wantError(t, err, "rename it", "--engine builtin")
	}
}
