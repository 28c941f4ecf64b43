package warmbox

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
)

func TestOnlyListedVariablesGetIn(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		for _, entry := range []string{"TZ=Asia/Tokyo", "LANG=POSIX", "LC_TIME=C", "OMP_NUM_THREADS=3", "MKL_NUM_THREADS=3", "LC_TOKEN=x", "LD_PRELOAD=x"} {
			name, value, _ := strings.Cut(entry, "=")
			t.Setenv(name, value)
		}
		l := launcherFor(t, Policy{Engine: engine, Pids: 8, Env: []string{"MKL_NUM_THREADS=5"}})
		boxtest.WantText(t, outputOf(t, l, shellCommand(`echo $TZ $LANG $LC_TIME $OMP_NUM_THREADS $MKL_NUM_THREADS $LC_TOKEN $LD_PRELOAD`)),
			"Asia/Tokyo POSIX C 3 5")
	})
}

// condaWithScript makes a conda environment of the system's Python, and returns its prefix.
func condaWithScript(t *testing.T, script string) string {
	prefix := hostfs.RealPath(t.TempDir()) + "/my env"
	boxtest.PutFile(t, prefix+"/etc/conda/activate.d/tides.sh", script)
	boxtest.PutFile(t, prefix+"/etc/conda/env_vars.d/tides.json", `{"FROM_PACKAGE": "p", "BOTH": "package", "not a name": "x"}`)
	boxtest.PutFile(t, prefix+"/conda-meta/state", `{"env_vars": {"BOTH": "user", "GONE": "***unset***"}}`)
	boxtest.PutLink(t, prefix+"/lib", "/usr/lib")
	boxtest.RequireOK(t, errors.Join(os.Mkdir(prefix+"/bin", 0o755), hostfs.CopyProgram(systemPython, prefix+"/bin/python3")))
	return prefix
}

func TestCondaIsActivatedInABoxAndOnce(t *testing.T) {
	marker := filepath.Join(t.TempDir(), "ran")
	t.Setenv("HOST_SECRET", "hunter2")
	prefix := condaWithScript(t, `echo noise; touch '`+marker+`'; sleep 100 &
export TIDE_DATA="$CONDA_PREFIX/share/$BOTH$HOST_SECRET" ONCE=$(cat /proc/sys/kernel/random/uuid) PATH="$CONDA_PREFIX/extra:$PATH"`)
	report := func(engine Engine) []string {
		python := boxtest.Must(FindPython(t.Context(), prefix+"/bin/python3", ""))
		c := shellCommand(`printf '%s\n' "$ONCE" "$TIDE_DATA" "$FROM_PACKAGE$GONE" "$PATH"`)
		c.Interpreters = []*Interpreter{python}
		return strings.Split(outputOf(t, launcherFor(t, Policy{Engine: engine}, python), c), "\n")
	}
	first := report(EngineBuiltin)[0]
	onBothEngines(t, func(t *testing.T, engine Engine) {
		got := report(engine)
		boxtest.WantText(t, strings.Join(got[:3], "|"), first+"|"+prefix+"/share/user|p")
		if !strings.HasPrefix(got[3], prefix+"/bin:"+prefix+"/extra:/usr/local/bin:") {
			t.Errorf("PATH is %s", got[3])
		}
	})
	if hostfs.IsFile(marker) {
		t.Error("the script ran on the host")
	}
	boxtest.PutFile(t, prefix+"/etc/conda/activate.d/tides.sh", "export ONCE=edited")
	boxtest.WantText(t, report(EngineBuiltin)[0], "edited")
}

func TestActivationLeadsTheSetUpToNothingThatCellsWrite(t *testing.T) {
	workspace := hostfs.RealPath(t.TempDir())
	prefix := condaWithScript(t, `export PATH="$PWD/bin:$PATH" LD_LIBRARY_PATH="$CONDA_PREFIX/extra:$LD_LIBRARY_PATH"
export CC='`+workspace+`/cc -O2' CFLAGS="-I$CONDA_PREFIX/include"`)
	python := boxtest.Must(FindPython(t.Context(), prefix+"/bin/python3", workspace))
	l := launcherFor(t, Policy{Engine: EngineBuiltin, Workspace: workspace}, python)
	c := shellCommand(`case $PATH in */workspace/bin*) printf own; esac; printf '|%s' "$LD_LIBRARY_PATH" "$CC" "$CFLAGS"`)
	c.Interpreters, c.Setup = []*Interpreter{python}, true
	boxtest.WantText(t, outputOf(t, l, c), "|"+prefix+"/extra||-I"+prefix+"/include")
	c.Setup = false
	boxtest.WantText(t, outputOf(t, l, c), "own|"+prefix+"/extra:|"+workspace+"/cc -O2|-I"+prefix+"/include")
}

func TestABrokenActivationScriptIsAWarning(t *testing.T) {
	prefix := condaWithScript(t, "exit 3")
	l := launcherFor(t, Policy{Engine: EngineBuiltin}, boxtest.Must(FindPython(t.Context(), prefix+"/bin/python3", "")))
	boxtest.WantError(t, errors.New(strings.Join(l.Warnings(), "\n")), prefix+"/etc/conda/activate.d", "--env")
}

func TestSystemFolders(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		checkIn(t, launcherFor(t, Policy{Engine: engine}), `
open("/var/lock/mine", "w").close()
assert os.path.exists("/run/lock/mine")
assert os.listdir("/sys/class/net") == ["lo"] and os.listdir("/sys/class/power_supply") == []
assert open("/sys/devices/system/cpu/cpu0/topology/core_id").read() == sys.argv[1]
for path in "/etc/maven/settings.xml", "/etc/machine-id", "/etc/pip.conf", "/etc/ssh", "/sys/class/dmi":
    assert not os.path.exists(path), path
for folder in "/sys/class", "/sys/devices/system/cpu", "/sys/fs/cgroup":
    assert os.statvfs(folder).f_flag & os.ST_RDONLY, folder
`, hostfs.ReadSmall("/sys/devices/system/cpu/cpu0/topology/core_id"))
	})
}

func TestAPublicFolderOfEtcCanBeMountedReadOnly(t *testing.T) {
	const folder = "/etc/apt/apt.conf.d"
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine, Mounts: []Mount{{Source: folder, Target: folder, ReadOnly: true}}})
		checkIn(t, l, `assert os.listdir(sys.argv[1]); fails(open, sys.argv[1] + "/new", "w")`, folder)
	})
	for _, m := range []Mount{{Source: folder}, {Source: "/etc", ReadOnly: true}, {Source: "/etc/passwd", ReadOnly: true}} {
		m.Target = "/data"
		if _, err := NewLauncher(Policy{Workspace: t.TempDir(), Mounts: []Mount{m}}); !errors.Is(err, ErrPolicy) {
			t.Errorf("%+v: %v", m, err)
		}
	}
}

func TestCgroupFilesHoldTheLimits(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		node := boxtest.Must(FindNode(t.Context(), testenv.Node(t), ""))
		l := launcherFor(t, Policy{Engine: engine, Memory: 300 * mib})
		boxtest.WantText(t, outputOf(t, l, shellCommand("cat /sys/fs/cgroup/memory.max")), "314572800")
		boxtest.WantText(t, outputOf(t, l, commandOf(node, "-p", "process.constrainedMemory() / 2 ** 20")), "300")
		checkIn(t, l, `fails(os.open, "/sys/fs/cgroup/memory.max", os.O_WRONLY)`)
	})
}

func TestADebuggerReachesTheBoxButNotTheReaper(t *testing.T) {
	checkIn(t, launcherFor(t, Policy{Engine: EngineBuiltin}), `
import ctypes, errno, signal
c, SEIZE, TRACEME = ctypes.CDLL(None, use_errno=True), 0x4206, 0
child = os.fork() or signal.pause()
assert c.ptrace(SEIZE, child, 0, 0) == 0
text = ctypes.create_string_buffer(8)
span = (ctypes.c_size_t * 2)(ctypes.addressof(text), 8)
assert c.process_vm_readv(child, span, 1, span, 1, 0) == 8
for thread in map(int, os.listdir("/proc/1/task")):
    assert c.ptrace(SEIZE, thread, 0, 0) == -1 and ctypes.get_errno() == errno.EPERM
    assert c.process_vm_readv(thread, span, 1, span, 1, 0) == -1 and ctypes.get_errno() == errno.EPERM
`)
}

func TestAnUnfitKernIsPassedOverOrNamed(t *testing.T) {
	for answer, why := range map[string]string{"echo kern 0.9.1": "0.30 or later", "echo kerning tool 2.0": "some other program", "exit 3": "--version failed"} {
		t.Setenv("KERN_BIN", boxtest.PutFile(t, filepath.Join(t.TempDir(), "kern"), "#!/bin/sh\n"+answer))
		boxtest.WantText(t, string(launcherFor(t, Policy{}).Engine()), "builtin")
		_, err := NewLauncher(Policy{Engine: EngineKern, Workspace: t.TempDir()})
		boxtest.WantError(t, err, why, "kern-sandbox")
	}
}

func TestAutoFallsBackWhereKernCannotStart(t *testing.T) {
	if !isInner() {
		boxtest.MustPass(t, nest(t, innerCommand(t, thisTest(t))))
		return
	}
	t.Setenv("KERN_BIN", testenv.Kern(t))
	l := launcherFor(t, Policy{})
	if _, err := l.Start(t.Context(), Command{Argv: []string{"absent"}}); err == nil || l.Engine() != EngineKern {
		t.Errorf("a missing program gave %v, and the engine %s", err, l.Engine())
	}
	// The runtime folder has room for kern's own folders, and none for a box's.
	boxtest.RequireOK(t, unix.Mount("tmpfs", os.Getenv("XDG_RUNTIME_DIR"), "tmpfs", 0, "size=4k,nr_inodes=6,mode=700"))
	if _, err := launcherFor(t, Policy{Engine: EngineKern}).Start(t.Context(), shellCommand("true")); err == nil {
		t.Fatal("kern started, so this tests nothing")
	}
	boxtest.WantText(t, outputOf(t, l, shellCommand("echo ran >> log; cat log")), "ran")
	boxtest.WantText(t, string(l.Engine()), "builtin")
}

func TestAProcMountedNoatime(t *testing.T) {
	if !isInner() {
		if !hostfs.IsRoot() {
			t.Skip("only root can change how /proc records access times")
		}
		cmd := innerCommand(t, thisTest(t))
		cmd.SysProcAttr.Unshareflags = unix.CLONE_NEWNS // which also makes every mount private
		boxtest.MustPass(t, cmd)
		return
	}
	boxtest.RequireOK(t, unix.Mount("", "/proc", "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_NOATIME, ""))
	t.Setenv("KERN_BIN", testenv.Kern(t))
	boxtest.WantText(t, outputOf(t, launcherFor(t, Policy{}), shellCommand("echo ran")), "ran")
	_, err := launcherFor(t, Policy{Engine: EngineKern}).Start(t.Context(), shellCommand("true"))
	boxtest.WantError(t, err, "noatime", "--engine builtin")
}
