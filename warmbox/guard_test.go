package warmbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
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

func TestManyFilesHideNoRepository(t *testing.T) {
	workspace := t.TempDir()
	first := boxtest.PutFile(t, filepath.Join(workspace, "first"), "")
	boxtest.PutFile(t, filepath.Join(workspace, "src/proj/.git/config"), "")
	for i := range 1100 {
		boxtest.RequireOK(t, os.Link(first, fmt.Sprint(first, i)))
	}
	l := launcherFor(t, Policy{Engine: EngineBuiltin, Workspace: workspace})
	checkIn(t, l, `fails(open, "src/proj/.git/config", "w")`)
	boxtest.WantText(t, strings.Join(l.Warnings(), ""), "")
}

func TestADeepRepositoryIsGuardedOrNamed(t *testing.T) {
	workspace := t.TempDir()
	for _, name := range []string{"a/b/c/d/.git/config", "a/b/c/env/pyvenv.cfg", "a/b/c/e/f/.git/config", strings.Repeat("x/", 40) + "file"} {
		boxtest.PutFile(t, filepath.Join(workspace, name), "")
	}
	l := launcherFor(t, Policy{Engine: EngineBuiltin, Workspace: workspace})
	checkIn(t, l, `fails(open, "a/b/c/d/.git/config", "w"); fails(open, "a/b/c/env/x", "w"); open("a/b/c/d/code.py", "w")`)
	boxtest.WantError(t, errors.New(strings.Join(l.Warnings(), " ")), `e/f/.git" is a repository`, "nested too deeply")
}

func TestAFolderThatACellClosedStaysClosed(t *testing.T) {
	if hostfs.IsRoot() {
		passAsTheOtherUser(t, thisTest(t))
		return
	}
	onBothEngines(t, func(t *testing.T, engine Engine) {
		workspace := t.TempDir()
		defer func() { _ = hostdirs.RemoveAll(workspace) }()
		for _, name := range []string{"a/proj/.git/config", "b/proj/.git/config", "c/proj/.git/config", "meta/d/e/repo/config"} {
			boxtest.PutFile(t, filepath.Join(workspace, name), "")
		}
		boxtest.PutFile(t, filepath.Join(workspace, ".git"), "gitdir: meta/d/e/repo\n")
		policy := Policy{Engine: engine, Workspace: workspace}
		outputOf(t, launcherFor(t, policy), shellCommand("chmod 0 a b/proj meta/d/e && chmod 300 c"))
		l := launcherFor(t, policy)
		boxtest.WantError(t, errors.New(strings.Join(l.Warnings(), " ")), "cannot be searched", "chmod u+rwx")
		checkIn(t, l, `
for folder in "a", "b/proj", "c", "meta/d/e":
    fails(os.chmod, folder, 0o700)
fails(open, "c/proj/.git/config", "w")
open("b/code.py", "w")`)
	})
}

func TestWhatTheHostRebuildsIsGuardedAgain(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		workspace := hostfs.RealPath(t.TempDir())
		files := []string{".venv/pyvenv.cfg", "src/in/proj/.git/config", "secret.json"}
		rebuild := func() {
			for _, name := range files {
				top, _, _ := strings.Cut(name, "/")
				boxtest.RequireOK(t, os.RemoveAll(filepath.Join(workspace, top)))
				boxtest.PutFile(t, filepath.Join(workspace, name), "text")
			}
		}
		rebuild()
		l := launcherFor(t, Policy{Engine: engine, Workspace: workspace, RealPaths: true, Hide: []string{workspace + "/secret.json"}})
		box := startIn(t, l, pythonCommand(prelude+`
import time
def guarded(name):
    return all(os.statvfs(top + name).f_flag & os.ST_RDONLY for top in ("./", "/workspace/"))
for line in sys.stdin:
    while line == "wait\n" and not all(map(guarded, sys.argv[1:])):
        time.sleep(0.02)
    assert all(map(guarded, sys.argv[1:])) and open("secret.json").read() == ""
    fails(os.rename, "src", "aside")
    open("src/in/proj/code.py", "w").close()
    print("guarded")`, append(files, ".git/config")...))
		ask := func(line string) {
			boxtest.Must(box.control.WriteString(line))
			box.expect("guarded")
		}

		// A spare box gets what a new one would, without a word.
		rebuild()
		boxtest.PutFile(t, filepath.Join(workspace, ".git/config"), "")
		box.Reguard()
		ask("now\n")
		boxtest.WantText(t, strings.Join(l.Notices(), ""), "")

		files = append(files, ".git/config")
		rebuild()
		ask("wait\n")
		box.Reguard() // which waits for the round to end
		boxtest.WantError(t, errors.New(strings.Join(l.Notices(), " ")), `/.venv" was replaced`, `/proj/.git" was replaced`)

		boxtest.RequireOK(t, os.RemoveAll(workspace+"/.git"))
		boxtest.PutLink(t, workspace+"/.git", "src")
		box.Reguard()
		boxtest.WantError(t, errors.New(strings.Join(l.Notices(), " ")), `/.git" cannot be kept read-only`)
	})
}

func TestCredentialsThatACellPlantedStopNoStart(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		policy := Policy{Engine: engine, Workspace: t.TempDir()}
		outputOf(t, launcherFor(t, policy), shellCommand("mkdir .gnupg .aws && echo x | tee .ssh .gnupg/key .aws/credentials docker.sock"))
		l := launcherFor(t, policy)
		boxtest.WantError(t, errors.New(strings.Join(l.Warnings(), " ")), `/.ssh" may give access`)
		checkIn(t, l, `assert open(".ssh").read() == "" and os.listdir(".gnupg") == os.listdir(".aws") == []`)

		// No cell has had this one, so its keys are the user's.
		other := filepath.Dir(filepath.Dir(boxtest.PutFile(t, t.TempDir()+"/.ssh/key", "")))
		boxtest.WantError(t, CheckSource(other), "gives access to other systems")
	})
}

func TestBoxesWithMoreRightsAreLedToNothingOfACells(t *testing.T) {
	workspace, out, elsewhere := t.TempDir(), t.TempDir(), t.TempDir()
	boxtest.PutFile(t, workspace+"/planted", "")
	l := launcherFor(t, Policy{
		Engine: EngineBuiltin, Workspace: workspace, Mounts: []Mount{{Source: out, Target: "/out"}},
		Env: []string{"PYTHONPATH=src:/out/lib:/opt/lib", "LD_PRELOAD=/workspace/x.so", "BASH_ENV=" + workspace + "/rc", "DATA_PATH=/workspace/data"},
	})
	c := shellCommand(`echo "$PYTHONPATH,$LD_PRELOAD,$BASH_ENV,$DATA_PATH" $(ls /workspace) $(ls -d /out 2>/dev/null)`)
	c.Env, c.Setup = []string{"PYTHONPATH=/own"}, true
	boxtest.WantText(t, outputOf(t, l, c), "/own:/opt/lib,,,/workspace/data planted /out")
	c.Setup, c.Bare = false, true
	boxtest.WantText(t, outputOf(t, l, c), "/own,,,")

	c.Mounts = []Mount{{Source: boxtest.PutLink(t, workspace+"/wheels", elsewhere), Target: "/wheels", ReadOnly: true}}
	_, err := l.Start(t.Context(), c)
	boxtest.WantError(t, err, "a link that a cell could have made")
}
