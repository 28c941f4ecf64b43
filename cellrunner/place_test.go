package cellrunner_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

func put(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

// says runs code that must succeed, and checks the notes that come with it.
func says(t *testing.T, on runner, code string, phrases ...string) *result {
	t.Helper()
	r := run(t, on, cell{Code: code})
	if !r.Success || len(phrases) == 0 && r.Stderr != "" {
		t.Fatalf("%s\n%s", code, describe(r))
	}
	contains(t, r.Stderr, phrases...)
	return r
}

func TestARenamedWorkspaceIsFollowed(t *testing.T) {
	t.Setenv("KERN_BIN", testenv.Kern(t))
	for _, engine := range []warmbox.Engine{warmbox.EngineBuiltin, warmbox.EngineKern} {
		cfg := configFor(t, engine)
		base, err := filepath.EvalSymlinks(t.TempDir())
		must(t, err)
		first, second, third := base+"/first", base+"/second", base+"/third"
		put(t, first+"/.git/config", "")
		must(t, exec.Command("/usr/bin/python3", "-m", "venv", "--without-pip", first+"/.venv").Run())
		cfg.Workspace, cfg.Python, cfg.RealPaths, cfg.Prewarm = first, first+"/.venv/bin/python", true, 1
		k := kernel(t, cfg)
		ok(t, k, "kept = 1")
		const check = `import os, sys
assert os.listdir(sys.prefix) and not os.access(".git", os.W_OK) and not os.access(sys.prefix, os.W_OK)
assert os.path.samefile(".", os.environ["PWD"]) and os.path.samefile(".", "/workspace")
open("saved", "a").write("x")
`
		must(t, os.Rename(first, second))
		says(t, k, check+"kept", "was moved from "+first+" to "+second)
		says(t, k, "%kern restart\n"+check)
		equal(t, k.Status().Workspace, second)
		must(t, os.Rename(second, third))
		says(t, k, "%%kern ephemeral\n"+check, "to "+third)
		must(t, os.Rename(third, first))
		says(t, k, "%kern restart\n"+check, "to "+first)
		saved, err := os.ReadFile(first + "/saved")
		must(t, err)
		equal(t, string(saved), "xxxx")
	}
}

func TestADeletedTemporaryWorkspaceIsMadeAgain(t *testing.T) {
	cfg := builtin(t)
	cfg.Prewarm = 1
	sandbox := open(t, cfg)
	k, err := sandbox.NewKernel(cellrunner.KernelOptions{})
	must(t, err)
	ok(t, k, "kept = 1")
	must(t, os.RemoveAll(filepath.Dir(sandbox.Config().Workspace)))
	says(t, k, "kept", "temporary workspace was deleted", "%kern restart")
	must(t, sandbox.Workspace().WriteFile("given", []byte("text")))
	r := says(t, k, "%kern restart\nopen('made', 'w').write(open('given').read())")
	equal(t, len(r.Files), 1)
	equal(t, r.Files[0], warmbox.FileChange{Path: "made", Size: 4, Change: "created"})
}

func TestADeletedWorkspaceIsExplainedAndCanBePutBack(t *testing.T) {
	cfg := builtin(t)
	cfg.Workspace = t.TempDir() + "/work"
	k := kernel(t, cfg)
	ok(t, k, "kept = 1")
	must(t, os.RemoveAll(cfg.Workspace))
	says(t, k, "kept", "was deleted", "Put a folder back")
	wantFault(t, run(t, k, cell{Code: "%kern restart"}), cellrunner.FaultStartupFailed, 125, "is gone", "put a folder back")
	put(t, cfg.Workspace+"/lib/.git/config", "")
	says(t, k, "import os; assert os.listdir() == ['lib'] and not os.access('lib/.git', os.W_OK)", "was replaced")
}

func TestAKernelOutlivesTheUsersCache(t *testing.T) {
	cache := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", cache)
	for _, engine := range []warmbox.Engine{warmbox.EngineBuiltin, warmbox.EngineKern} {
		k := kernel(t, configFor(t, engine))
		ok(t, k, "import os, pwd, socket")
		must(t, os.RemoveAll(cache))
		says(t, k, "pwd.getpwuid(os.getuid()), socket.gethostbyname('localhost')\n!command -v pip\n%kern restart")
	}
}

func TestARebuiltEnvironmentIsReadOnlyInTheNextCell(t *testing.T) {
	cfg := builtin(t)
	cfg.Workspace = t.TempDir()
	put(t, cfg.Workspace+"/.venv/pyvenv.cfg", "")
	k := kernel(t, cfg)
	ok(t, k, "import os")
	must(t, os.RemoveAll(cfg.Workspace+"/.venv"))
	put(t, cfg.Workspace+"/.venv/pyvenv.cfg", "")
	says(t, k, "assert not os.access('.venv', os.W_OK)", `/.venv" was replaced outside the sandbox`)
}

func TestAnEditableInstallThatIsLeftOutSaysHowToAllowIt(t *testing.T) {
	cfg := builtin(t)
	sibling := t.TempDir()
	cfg.Workspace = t.TempDir()
	cfg.Python = cfg.Workspace + "/.venv/bin/python"
	must(t, exec.Command("/usr/bin/python3", "-m", "venv", "--without-pip", cfg.Workspace+"/.venv").Run())
	sites, _ := filepath.Glob(cfg.Workspace + "/.venv/lib/*/site-packages")
	put(t, sites[0]+"/sibling.pth", sibling)
	put(t, sibling+"/sibling.py", "")
	put(t, sibling+"/pyproject.toml", "")
	r := run(t, open(t, cfg), cell{Code: "import sibling"})
	wantError(t, r, "ModuleNotFoundError", 1)
	contains(t, r.Stderr, "editable install at "+sibling, "does not show "+sibling+".\nTo allow it, add `--allow read="+sibling+"`")
	cfg.Allow = []string{"read=" + sibling}
	says(t, open(t, cfg), "import sibling")
}
