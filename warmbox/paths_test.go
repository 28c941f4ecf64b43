package warmbox

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
)

// machine is a made-up home with a project in it.
type machine struct{ home, project, workspace string }

func newMachine(t *testing.T) machine {
	m := machine{home: filepath.Join(hostfs.RealPath(t.TempDir()), "home")}
	m.project = filepath.Join(m.home, "my café")
	m.workspace = filepath.Join(m.project, "work", "notebooks")
	t.Setenv("HOME", m.home)
	boxtest.PutFile(t, m.home+"/diary.txt", "secret")
	boxtest.PutFile(t, m.project+"/.git/config", "")
	boxtest.PutFile(t, m.project+"/work/data/rows.csv", "1,2")
	boxtest.PutFile(t, m.workspace+"/own.txt", "own")
	return m
}

func (m machine) policy(engine Engine) Policy {
	return Policy{Engine: engine, Workspace: m.workspace, RealPaths: true}
}

func allow(t *testing.T, l *Launcher, path string, readOnly bool) {
	t.Helper()
	boxtest.RequireOK(t, l.AllowPath(t.Context(), boxtest.Must(ResolvePath(path, readOnly))))
}

func TestPathsAreTheRealOnes(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		m := newMachine(t)
		boxtest.PutLink(t, m.workspace+"/latest", m.workspace+"/own.txt")
		boxtest.PutFile(t, m.workspace+"/.git/config", "")
		boxtest.PutFile(t, m.workspace+"/env/pyvenv.cfg", "")
		data := filepath.Dir(boxtest.PutFile(t, t.TempDir()+"/file", "mounted"))
		p := m.policy(engine)
		p.Workspace = boxtest.PutLink(t, m.home+"/shortcut", m.workspace)
		p.DepsReadOnly, p.Hide = true, []string{boxtest.PutFile(t, m.workspace+"/key.json", "key")}
		for _, target := range []string{"/extra", "/workspace/inner", "/home/box/.cache"} {
			p.Mounts = append(p.Mounts, Mount{Source: data, Target: target, ReadOnly: true})
		}
		checkIn(t, launcherFor(t, p), `
import grp, pwd
home, real = sys.argv[1:]
me = pwd.getpwuid(os.getuid())
assert os.getcwd() == os.environ["PWD"] == real and os.environ["HOME"] == me.pw_dir == home
assert os.geteuid() != 0 and os.environ["USER"] == os.environ["LOGNAME"] == me.pw_name and grp.getgrgid(os.getgid())
assert os.stat("own.txt").st_uid == os.getuid() and open("latest").read() == "own"
for name in real, "/workspace", home + "/shortcut", real.replace(home, "/home/box"):
    assert open(name + "/own.txt").read() == "own" and open(name + "/key.json").read() == ""
    for path in ".git/config", "env/x.pth", ".deps/x.py":
        fails(open, name + "/" + path, "w")
    fails(os.rename, name + "/.git", name + "/old")
for path in "/extra", "../extra", "inner", "/workspace/inner", home + "/.cache", "/home/box/.cache":
    assert open(path + "/file").read() == "mounted", path
for path in home + "/diary.txt", home + "/.local", "../data", "../../.git":
    assert not os.path.lexists(path), path
`, m.home, m.workspace)
	})
}

func TestPathsOfANamedWorkspace(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		m := newMachine(t)
		boxtest.PutFile(t, m.workspace+"/.git/config", "")
		checkIn(t, launcherFor(t, Policy{Engine: engine, Workspace: m.workspace}), `
real = sys.argv[1]
assert (os.getcwd(), os.environ["HOME"]) == ("/workspace", "/home/box")
assert os.path.realpath(real) == real and open(real + "/own.txt").read() == "own"
fails(open, real + "/.git/config", "w")
`, m.workspace)
	})
}

func TestPathsKeepAMountBesideAWorkspaceOfItsName(t *testing.T) {
	m := newMachine(t)
	p := m.policy(EngineBuiltin)
	p.Mounts = []Mount{{Source: m.project + "/work/data", Target: "/notebooks"}}
	boxtest.WantText(t, outputOf(t, launcherFor(t, p), shellCommand(`cat ../notebooks/rows.csv "$1/own.txt"`, m.workspace)), "1,2own")
}

func TestPathsOfAHomeBehindALink(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		m := newMachine(t)
		name := boxtest.PutLink(t, filepath.Join(t.TempDir(), "me"), m.home)
		t.Setenv("HOME", name)
		got := outputOf(t, launcherFor(t, m.policy(engine)), shellCommand(`echo $HOME; touch ~/a; ls "$1/a"; cat ~/my*/work/notebooks/own.txt`, m.home))
		boxtest.WantText(t, got, name+"\n"+m.home+"/a\nown")
	})
}

func TestPathsForAnOrdinaryUserAndForRoot(t *testing.T) {
	passAsTheOtherUser(t, "^Test(PathsAreTheRealOnes|PathsOfANamedWorkspace|GrantsOfPaths|TheHomeSteersNothing)$")
}

func TestTheHomeLastsAndIsPrivate(t *testing.T) {
	t.Setenv("XDG_DATA_HOME", "")
	onBothEngines(t, func(t *testing.T, engine Engine) {
		m := newMachine(t)
		first := launcherFor(t, m.policy(engine))
		outputOf(t, first, shellCommand("echo kept > ~/saved && touch /tmp/gone /var/tmp/gone"))
		boxtest.RequireOK(t, first.Close())
		left := hostfs.PathsIn(first.Home(), "*")
		boxtest.WantText(t, strings.Join(left, " "), first.Home()+"/saved")
		if size, complete := DiskUse(first.Home()); size != 5 || !complete {
			t.Errorf("the home holds %d bytes (complete: %v)", size, complete)
		}

		l := launcherFor(t, m.policy(engine))
		boxtest.WantText(t, outputOf(t, l, shellCommand("cat /home/box/saved; ls /tmp/gone /var/tmp/gone 2>/dev/null; true")), "kept")
		search := shellCommand(`find / \( -path /proc -o -path /usr -o -path /sys \) -prune -o \( -name saved -o -name diary.txt \) -print; true`)
		other := Policy{Engine: engine, Workspace: m.project, RealPaths: true}
		boxtest.WantText(t, outputOf(t, launcherFor(t, other), search), "")
		boxtest.WantText(t, outputOf(t, launcherFor(t, Policy{Engine: engine, Workspace: m.workspace}), search), "")
		setup, bare := search, search
		setup.Setup, bare.Bare = true, true
		boxtest.WantText(t, outputOf(t, l, setup)+outputOf(t, l, bare), "")

		data := m.home + "/.local/share/kern-kernel"
		boxtest.PutFile(t, data+"/grants/x", "")
		boxtest.RequireOK(t, CheckSource(filepath.Dir(boxtest.PutFile(t, data+"/workspaces/one/file", ""))))
		for _, path := range []string{l.Home(), data, data + "/grants", data + "/workspaces", boxtest.PutLink(t, m.home+"/way", l.Home())} {
			if _, err := ResolvePath(path, true); !errors.Is(err, ErrPolicy) {
				t.Errorf("%s: got %v", path, err)
			}
		}
	})
}

func TestAHomeOfALaterFormatIsLeftAlone(t *testing.T) {
	m := newMachine(t)
	record := filepath.Dir(launcherFor(t, m.policy(EngineBuiltin)).Home()) + "/home.json"
	boxtest.PutFile(t, record, `{"version": 2}`)
	l := launcherFor(t, m.policy(EngineBuiltin))
	boxtest.WantError(t, errors.New(strings.Join(l.Warnings(), "")), "lost at a restart", "newer kern-kernel")
	boxtest.WantText(t, outputOf(t, l, shellCommand("pwd")), m.workspace)
}

func TestTheHomeSteersNothing(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		m := newMachine(t)
		victim := filepath.Dir(boxtest.PutFile(t, t.TempDir()+"/work/notebooks/planted", ""))
		victim = filepath.Dir(filepath.Dir(victim))
		l := launcherFor(t, m.policy(engine))
		for _, plant := range []string{`ln -s "$1" "my café"`, `mkfifo "my café"`, `mkdir "my café" && chmod 0 "my café" .`} {
			outputOf(t, l, shellCommand(`cd && mv "my café" "$(mktemp -u old.XXXXXX)" && `+plant, victim))
			boxtest.WantText(t, outputOf(t, l, shellCommand("pwd -P; ls")), m.workspace+"\nown.txt")
		}
		// The host removes its mount points at the end, by names that now lead elsewhere.
		boxtest.RequireOK(t, os.Remove(victim+"/work/notebooks/planted"))
		outputOf(t, l, shellCommand(`cd && mv "my café" last && ln -s "$1" "my café"`, victim))
		boxtest.RequireOK(t, l.Close())
		if !hostfs.IsDir(victim+"/work/notebooks") || len(hostfs.PathsIn(victim, "*")) != 1 {
			t.Errorf("%s was changed", victim)
		}
	})
}

func TestTemporaryFilesAreOnDisk(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		p := newMachine(t).policy(engine)
		p.Memory = 48 << 20
		r := startIn(t, launcherFor(t, p), shellCommand("head -c 64M /dev/zero > /tmp/a && cp /tmp/a /var/tmp/ && echo done && read _"))
		r.expect("done")
		if used := r.Usage().Memory; used > 32<<20 {
			t.Errorf("%d bytes count as memory", used)
		}
		temp := r.files.temp.Path
		r.close()
		if hostfs.IsDir(temp) {
			t.Errorf("%s is left", temp)
		}
	})
}

// checker starts a box that runs each piece of Python that it is given, as checkIn does.
func checker(t *testing.T, l *Launcher) func(code string) {
	r := startIn(t, l, pythonCommand(`
import os, sys, traceback
def fails(call, *args):
    try:
        call(*args)
    except OSError:
        return
    raise AssertionError(args)
for line in sys.stdin:
    try:
        exec(eval(line))
        print("ok")
    except Exception:
        print(repr(traceback.format_exc()))
`))
	return func(code string) {
		t.Helper()
		boxtest.Must(r.control.WriteString(strconv.Quote(code) + "\n"))
		r.expect("ok")
	}
}

func TestGrantsOfPaths(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		for _, realPaths := range []bool{true, false} {
			m := newMachine(t)
			boxtest.PutFile(t, m.project+"/.venv/pyvenv.cfg", "")
			boxtest.PutFile(t, m.workspace+"/raw/a", "")
			outside := boxtest.PutFile(t, hostfs.RealPath(t.TempDir())+"/deep/er/file", "far")
			link := boxtest.PutLink(t, m.home+"/links/far", boxtest.PutLink(t, t.TempDir()+"/hop", outside))
			p := m.policy(engine)
			p.RealPaths = realPaths
			l := launcherFor(t, p)
			names := "project, link = " + strconv.Quote(m.project) + ", " + strconv.Quote(link) + "\n" +
				"real = project + '/work/notebooks'\nup = '..' if os.getcwd() == real else project + '/work'\n"
			running := checker(t, l)
			for _, step := range []struct {
				path     string
				readOnly bool
				check    string
			}{
				{link, true, `assert open(link).read() == "far"; fails(open, link, "w"); assert os.listdir(os.path.dirname(os.path.realpath(link))) == ["file"]`},
				{m.project, true, `assert open(up + "/data/rows.csv").read() == "1,2"; fails(open, up + "/new", "w"); open("mine", "w")`},
				{m.project, false, `open(up + "/new", "w"); fails(open, up + "/../.git/config", "w"); fails(open, project + "/.venv/x", "w")`},
				{m.project + "/work/data", true, `fails(open, up + "/data/rows.csv", "w"); fails(os.rename, up + "/data", up + "/x")`},
				{m.workspace + "/raw", true, `[fails(open, name + "/raw/a", "w") for name in (".", real, "/workspace")]`},
				{m.workspace + "/raw", false, `[open(name + "/raw/a", "w") for name in (".", real, "/workspace")]`},
				{m.project + "/work/data", false, `open(up + "/data/more", "w")`},
				{m.project, true, `open(up + "/new", "w"); fails(open, project + "/.git/config", "w")`},
			} {
				allow(t, l, step.path, step.readOnly)
				running(names + step.check)
				checker(t, l)(names + step.check)
			}
			if realPaths {
				checker(t, l)(`os.rename("mine", "../mine")`)
			}
		}
	})
}

func TestGrantsOnTheReadOnlyRoot(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		if !isInner() {
			boxtest.MustPass(t, nest(t, innerCommand(t, thisTest(t))))
			return
		}
		// These mounts are in the test's own namespace.
		for _, dir := range []string{"/mnt", "/media"} {
			boxtest.RequireOK(t, exec.CommandContext(t.Context(), "mount", "-t", "tmpfs", "tmpfs", dir).Run())
		}
		boxtest.PutFile(t, "/mnt/sets/2024/rows.csv", "1,2")
		l := launcherFor(t, Policy{Engine: engine})
		running := checker(t, l)
		allow(t, l, boxtest.PutLink(t, "/media/latest", "/mnt/sets/2024"), true)
		check := `assert open("/media/latest/rows.csv").read() == "1,2"; fails(open, "/mnt/sets/new", "w"); fails(open, "/media/latest/new", "w")`
		running(check)
		checker(t, l)(check)
	})
}

func TestGrantsThatAreRefused(t *testing.T) {
	m := newMachine(t)
	l := launcherFor(t, m.policy(EngineBuiltin))
	elsewhere := hostfs.RealPath(t.TempDir())
	try := func(path string, readOnly bool) error {
		return l.AllowPath(t.Context(), boxtest.Must(ResolvePath(path, readOnly)))
	}
	boxtest.WantError(t, try(boxtest.PutLink(t, m.workspace+"/data", elsewhere), true), "a link that a cell could have made", elsewhere)
	boxtest.WantError(t, try(m.project+"/.git", false), "stays read-only")

	swapped := boxtest.Must(ResolvePath(m.project+"/work/data", true))
	boxtest.RequireOK(t, os.Rename(swapped.Path, swapped.Path+".old"))
	boxtest.PutLink(t, swapped.Path, elsewhere)
	boxtest.WantError(t, l.AllowPath(t.Context(), swapped), "replaced after it was checked")

	// The order of two grants does not matter.
	boxtest.RequireOK(t, try(swapped.Path, true))
	boxtest.WantError(t, try(m.project, false), "a link that a cell could have made")
	if err := l.AllowPath(t.Context(), PathGrant{Path: m.home}); !errors.Is(err, ErrPolicy) {
		t.Errorf("a grant that was never checked gave %v", err)
	}

	boxtest.RequireOK(t, os.Remove(elsewhere))
	boxtest.PutLink(t, elsewhere, m.home)
	outputOf(t, l, shellCommand(`! cat "$1/diary.txt"`, elsewhere))
}

func TestGitWorksInAGrantedWorktree(t *testing.T) {
	base := hostfs.RealPath(t.TempDir())
	script := `git init -q main && git -C main -c user.name=a -c user.email=a@b commit -q --allow-empty -m first && git -C main worktree add -q ../tree &&
		mkdir forged && cp tree/.git forged/`
	prepare := exec.CommandContext(t.Context(), "sh", "-c", script)
	prepare.Dir = base
	boxtest.RequireOK(t, prepare.Run())
	log := `git -C "$1" log --format=%s 2>/dev/null; ! touch "$1/../main/.git/hooks/x" 2>/dev/null`
	for name, want := range map[string]string{"tree": "first", "forged": ""} {
		dir := filepath.Join(base, name)
		l := launcherFor(t, Policy{Engine: EngineBuiltin, Workspace: dir})
		boxtest.WantText(t, outputOf(t, l, shellCommand(log, dir)), "")
		allow(t, l, dir, false)
		boxtest.WantText(t, outputOf(t, l, shellCommand(log, dir)), want)
	}
}

func TestNoProgramOfAWritableGrantIsRun(t *testing.T) {
	m := newMachine(t)
	planted := boxtest.PutFile(t, m.project+"/bin/python3", "#!/bin/sh\ntouch \"$0.ran\"\n")
	p := m.policy(EngineKern)
	p.WillWrite = []string{m.project}
	_, err := p.FindPython(t.Context(), planted)
	boxtest.WantError(t, err, "so it is not run")
	t.Setenv("KERN_BIN", planted)
	_, err = NewLauncher(p)
	boxtest.WantError(t, err, "a cell could replace")
	if hostfs.IsFile(planted + ".ran") {
		t.Error("the planted program ran")
	}
}

// Jupyter restarts a kernel by the folder's name, so a link put there would choose the next workspace.
func TestAWritableGrantCannotMoveTheWorkspace(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		m := newMachine(t)
		boxtest.PutFile(t, m.workspace+"/covered/secret", "")
		p := m.policy(engine)
		p.Mounts = []Mount{{Source: t.TempDir(), Target: "/workspace/covered"}}
		l := launcherFor(t, p)
		running := checker(t, l)
		allow(t, l, m.project, false)
		check := "work = " + strconv.Quote(m.project+"/work") + `
assert os.listdir("/.kern-kernel/pins" + work + "/notebooks/covered") == []
fails(os.rename, work, work + "2"); fails(os.rename, work + "/notebooks", work + "/other")
os.rename(work + "/data", work + "/other"); os.rename(work + "/other", work + "/data")`
		running(check)
		checker(t, l)(check)
	})
}

func TestKernStaysReadOnlyInALaterGrant(t *testing.T) {
	m := newMachine(t)
	installed := testenv.Kern(t)
	wrapper := boxtest.PutFile(t, m.project+"/bin/kern", "#!/bin/sh\nexec "+strconv.Quote(installed)+` "$@"`+"\n")
	t.Setenv("KERN_BIN", wrapper)
	l := launcherFor(t, m.policy(EngineKern))
	running := checker(t, l)
	allow(t, l, m.project, false)
	running("kern = " + strconv.Quote(wrapper) + `; fails(open, kern, "a"); fails(os.rename, kern, kern + "2")`)
}

func TestLocateDoesNotTellWhetherAFolderThatGitNamesExists(t *testing.T) {
	m := newMachine(t)
	there, missing := m.project+"/work/data", m.project+"/work/missing"
	boxtest.PutFile(t, m.workspace+"/a/.git", "gitdir: "+there)
	boxtest.PutFile(t, m.workspace+"/b/.git", "gitdir: "+missing)
	l := launcherFor(t, m.policy(EngineBuiltin))
	for path, want := range map[string]Sight{there: Hidden, missing: Hidden, m.workspace + "/a/.git": Guarded} {
		if got := l.Locate("", path).Sight; got != want {
			t.Errorf("%s has sight %d, want %d", path, got, want)
		}
	}
}
