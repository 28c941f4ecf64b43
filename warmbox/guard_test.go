package warmbox

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
)

func TestAWorktreesHooksAreReadOnly(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		workspace := t.TempDir()
		boxtest.PutFile(t, filepath.Join(workspace, "main/.git"), "gitdir: ../.bare/worktrees/main\n")
		boxtest.PutFile(t, filepath.Join(workspace, ".bare/worktrees/main/commondir"), "../..\n")
		l := launcherFor(t, Policy{Engine: engine, Workspace: workspace})
		checkIn(t, l, `fails(open, ".bare/config", "w"); open("main/code.py", "w")`)
		boxtest.WantText(t, strings.Join(l.Warnings(), ""), "")
	})
}

func TestAFIFONamedGitStopsNoBox(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		workspace := t.TempDir()
		boxtest.PutFile(t, filepath.Join(workspace, "sub/.git"), "gitdir: ../.git\n")
		boxtest.RequireOK(t, unix.Mkfifo(filepath.Join(workspace, ".git"), 0o644))
		checkIn(t, launcherFor(t, Policy{Engine: engine, Workspace: workspace}), `os.unlink(".git")`)
	})
}

func TestWhatCannotBeGuardedIsWarnedOf(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		workspace := t.TempDir()
		boxtest.PutFile(t, filepath.Join(workspace, ".store/config"), "")
		boxtest.PutLink(t, filepath.Join(workspace, ".git"), ".store")
		for i := range 128 {
			boxtest.PutFile(t, filepath.Join(workspace, fmt.Sprint("r", i), ".git/config"), "")
		}
		l := launcherFor(t, Policy{Engine: engine, Workspace: workspace})
		boxtest.WantError(t, errors.New(strings.Join(l.Warnings(), " ")), `/.git" is a symbolic link`, "holds 129 repositories", "only 128")
		checkIn(t, l, `
fails(open, ".git/config", "w")
assert sum(os.access(f"r{i}/.git", os.W_OK) for i in range(128)) == 1
`)
	})
}

func TestNamesThatKernMisreadsAreGuardedToo(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		for _, name := range []string{"caf\xe9", "notes: "} {
			workspace := t.TempDir()
			boxtest.PutFile(t, filepath.Join(workspace, name, ".git/config"), "")
			checkIn(t, launcherFor(t, Policy{Engine: engine, Workspace: workspace}), `[name] = os.listdir(); fails(open, name + "/.git/config", "w")`)
		}
	})
}
