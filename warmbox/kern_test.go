package warmbox

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
)

func kernLauncher(t *testing.T, p Policy) *Launcher {
	t.Helper()
	t.Setenv("KERN_BIN", testenv.Kern(t))
	return launcherFor(t, p)
}

func TestPythonFromAnImage(t *testing.T) {
	data := filepath.Dir(boxtest.PutFile(t, filepath.Join(t.TempDir(), "file"), "text"))
	l := kernLauncher(t, Policy{Image: testenv.PythonImage(t), Mounts: []Mount{{Source: data, Target: "/tmp/data", ReadOnly: true}}})
	boxtest.WantText(t, outputOf(t, l, Command{Argv: []string{"python3", "-c", prelude + `
assert not os.path.exists("/usr/bin/ls") and os.getcwd() == "/workspace"
fails(open, "/etc/image", "w")
open("made", "w"), open("/tmp/made", "w"), open(os.path.expanduser("~/made"), "w")
socket.gethostbyname("localhost")
print(open("/etc/image").read(), os.environ[sys.argv[1]], open("/tmp/data/file").read())`, testenv.ImageMarker}}),
		"test-python:1 yes text")
}

func TestPathsInAnImage(t *testing.T) {
	image, m := testenv.PythonImage(t), newMachine(t)
	p := m.policy(EngineKern)
	p.Image = image
	l := kernLauncher(t, p)
	running := checker(t, l)
	boxtest.PutFile(t, m.home+"/sets/rows.csv", "1,2")
	allow(t, l, boxtest.PutLink(t, m.home+"/latest", "sets"), true)
	allow(t, l, m.project, false)
	check := fmt.Sprintf(`
import pwd
home = pwd.getpwuid(os.getuid()).pw_dir
assert os.getuid() != 0 and (home, os.getcwd()) == (%q, %q) and os.path.samefile(home, "/home/box")
for path in "../data/rows.csv", home + "/latest/rows.csv", "/home/box/latest/rows.csv":
    assert open(path).read() == "1,2"
fails(open, "../../.git/config", "w")
fails(open, "/home/box/my café/.git/config", "w")
`, m.home, m.workspace)
	running(check)
	checker(t, l)(check)
}

func TestTheReaperRunsInAnImageWithNoCLibrary(t *testing.T) {
	_, err := kernLauncher(t, Policy{Image: testenv.Image(t, "empty:1")}).Start(t.Context(), Command{Argv: []string{"python3"}})
	boxtest.WantError(t, err, "python3 was not found on the box's PATH")
}

func TestAProfilesMemoryAppliesUnlessMemoryIsGiven(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	for _, args := range [][]string{{"vcpu:small", "--memory", "100m", "--cpus", "1"}, {"vcpu:slow", "--cpus", "0.5"}} {
		if said, err := exec.Command(testenv.Kern(t), append([]string{"config", "add"}, args...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, said)
		}
	}
	for _, c := range []struct {
		policy Policy
		memory int64
		cpus   float64
	}{
		{Policy{Profiles: []string{"vcpu:small"}, DefaultMemory: 4096 * mib}, 100 * mib, 1},
		{Policy{Profiles: []string{"vcpu:small"}, Memory: 200 * mib, CPUs: 0.25}, 200 * mib, 0.25},
		{Policy{Profiles: []string{"vcpu:slow"}, DefaultMemory: 4096 * mib}, 4096 * mib, 0.5},
		{Policy{CPUs: 1e6}, 512 * mib, float64(runtime.NumCPU())},
	} {
		if got := startIn(t, kernLauncher(t, c.policy), shellCommand("true")).Limits(); got.Memory != c.memory || got.CPUs != c.cpus {
			t.Errorf("%+v gave %+v", c.policy, got)
		}
	}
	hog := startBusy(t, kernLauncher(t, Policy{Profiles: []string{"vcpu:small"}}), "x = b'x' * (200 << 20)")
	if exit := awaitExit(t, hog.Main()); exit.Cause != CauseMemory {
		t.Errorf("%+v", exit)
	}
	_, err := NewLauncher(Policy{Workspace: t.TempDir(), Profiles: []string{"vcpu:absent"}})
	boxtest.WantError(t, err, "absent")
	if !errors.Is(err, ErrPolicy) {
		t.Errorf("%v is no policy error", err)
	}
}

func TestWhereKernIsLookedFor(t *testing.T) {
	workspace, kern := t.TempDir(), testenv.Kern(t)
	python := boxtest.Must(FindPython(t.Context(), testenv.Python(t), workspace))
	planted := boxtest.PutFile(t, filepath.Join(workspace, "bin/kern"), "")
	linked := boxtest.PutLink(t, filepath.Join(workspace, "links/kern"), kern)
	t.Chdir(workspace)
	t.Setenv("KERN_BIN", "")
	t.Setenv("PATH", strings.Join([]string{"bin", filepath.Dir(planted), filepath.Dir(linked)}, ":"))
	policy := Policy{Workspace: workspace}
	boxtest.WantText(t, string(launcherFor(t, policy).Engine()), "builtin")
	boxtest.WantText(t, string(launcherFor(t, policy, python).Engine()), "kern")
	_, err := NewLauncher(Policy{Workspace: workspace, Engine: EngineKern})
	boxtest.WantError(t, err, "pip install kern-sandbox")
	for flag, p := range map[string]Policy{
		"--image": {Image: "a"}, "--profile": {Profiles: []string{"vcpu:a"}},
	} {
		for _, p.Engine = range []Engine{EngineAuto, EngineBuiltin} {
			p.Workspace = workspace
			_, err := NewLauncher(p)
			boxtest.WantError(t, err, flag, "pip install kern-sandbox")
			if !errors.Is(err, ErrPolicy) {
				t.Errorf("%v is no policy error", err)
			}
		}
	}
	t.Setenv("PATH", filepath.Dir(kern))
	boxtest.WantText(t, string(launcherFor(t, policy).Engine()), "kern")
	for path, why := range map[string]string{planted: "a cell could replace", linked: "a cell could replace", "/absent": "not a program"} {
		t.Setenv("KERN_BIN", path)
		_, err := NewLauncher(policy)
		boxtest.WantError(t, err, "KERN_BIN", why)
	}
}

func TestACPULimitThatNothingHoldsIsRefusedOrWarnedOf(t *testing.T) {
	kern := kernLauncher(t, Policy{Engine: EngineKern, CPUs: 1})
	held := startIn(t, kern, shellCommand("read line")).Limits().CPUsBy == byCgroup
	if warned := strings.Contains(strings.Join(kern.Warnings(), ""), "--cpus is not enforced"); warned == held {
		t.Errorf("held is %v, and the warnings are %q", held, kern.Warnings())
	}
	if !held {
		_, err := NewLauncher(Policy{Engine: EngineBuiltin, CPUs: 1, Workspace: t.TempDir()})
		boxtest.WantError(t, err, "--cpus needs a cgroup", "Delegate=yes")
		if !errors.Is(err, ErrPolicy) {
			t.Errorf("%v is no policy error", err)
		}
	}
}

func TestKernBesideThisProgramInAProjectsEnvironment(t *testing.T) {
	if !isInner() {
		bin := filepath.Dir(boxtest.PutFile(t, filepath.Join(t.TempDir(), "tools/bin/activate"), ""))
		cmd := innerCommand(t, thisTest(t))
		cmd.Path, cmd.Dir, cmd.Env = bin+"/test", filepath.Dir(filepath.Dir(bin)), append(cmd.Env, "KERN_BIN=")
		if err := errors.Join(hostfs.CopyProgram(hostfs.Self, cmd.Path), hostfs.CopyProgram(testenv.Kern(t), bin+"/kern")); err != nil {
			t.Fatal(err)
		}
		boxtest.MustPass(t, cmd)
		return
	}
	checkIn(t, launcherFor(t, Policy{Engine: EngineKern, Workspace: "."}), `
fails(open, "tools/bin/new", "w"), fails(os.unlink, "tools/bin/kern"), fails(os.rename, "tools", "old")`)
	t.Setenv("PATH", "")
	boxtest.WantText(t, string(launcherFor(t, Policy{Workspace: "tools/bin"}).Engine()), "builtin")
}
