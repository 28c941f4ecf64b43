package warmbox

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
)

// prelude gives test programs `fails(f, ...)`, which asserts that a call raises OSError.
// A refused write must not be for want of the folder, which would test nothing.
const prelude = `
import os, socket, sys
def fails(f, *args):
    try:
        f(*args)
    except OSError as error:
        if f is open and args[1:] and isinstance(error, FileNotFoundError):
            raise
        return
    raise AssertionError(f"{f.__name__}{args} worked")
`

func checkIn(t *testing.T, l *Launcher, code string, args ...string) {
	t.Helper()
	boxtest.WantText(t, outputOf(t, l, pythonCommand(prelude+code+"\nprint('checked')", args...)), "checked")
}

func listenOnLoopback(t *testing.T) (port string) {
	listener := boxtest.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func TestIsolationFromTheHost(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		home, workspace := t.TempDir(), t.TempDir()
		t.Setenv("HOME", home)
		t.Setenv("HOST_SECRET", "hunter2")
		secret := boxtest.PutFile(t, filepath.Join(home, "diary"), "hunter2")
		connection := boxtest.PutFile(t, filepath.Join(home, ".local/share/jupyter/runtime/kernel-1.json"), "hunter2")
		beside := boxtest.PutFile(t, filepath.Join(workspace, "run/kernel-2.json"), "hunter2")
		boxtest.PutLink(t, filepath.Join(workspace, "out"), secret)
		abstract := fmt.Sprintf("warmbox-test-%d", os.Getpid())
		defer boxtest.Must(net.Listen("unix", "@"+abstract)).Close()
		t.Chdir(workspace) // a socket's path must be short
		defer boxtest.Must(net.Listen("unix", "channel")).Close()
		leaked := boxtest.Must(unix.Open(secret, unix.O_RDONLY, 0)) // stays open across exec
		defer unix.Close(leaked)

		checkIn(t, launcherFor(t, Policy{Engine: engine, Workspace: workspace, Hide: []string{beside, "channel", "absent"}}), `
port, abstract, secret, connection = sys.argv[1:]
fails(socket.create_connection, ("127.0.0.1", int(port)))
fails(socket.socket(socket.AF_UNIX).connect, "\0" + abstract)
fails(socket.socket(socket.AF_UNIX).connect, "channel")
assert "lo" in [name for _, name in socket.if_nameindex()]
for path in secret, connection, "out", "/proc/1/environ", "/proc/1/mem", "/proc/1/exe", "/proc/1/fd/0":
    fails(open, path)
assert os.path.samefile("run/kernel-2.json", "/dev/null")
fails(os.rename, "run", "moved")
assert not [k for k, v in os.environ.items() if "hunter2" in v or "KERN" in k or k == "GOMAXPROCS"], os.environ
assert sorted(int(p) for p in os.listdir("/proc") if p.isdigit()) == [1, os.getpid()]
assert sorted(os.listdir("/proc/self/fd")) == ["0", "1", "2", "3", "4"]
fails(open, "/dev/tty")
for folder in "/", "/usr", "/usr/lib", "/etc", "/dev", "/home", "/proc/sys", "/sys/devices":
    assert os.statvfs(folder).f_flag & os.ST_RDONLY, folder
assert not os.path.exists(os.path.dirname(secret))
for folder in "/workspace", "/tmp", "/dev/shm", os.environ["HOME"]:
    open(folder + "/made", "w").close()
status = dict(line.split(":", 1) for line in open("/proc/self/status"))
assert all(int(status[key], 16) == 0 for key in ("CapEff", "CapPrm", "CapBnd", "SigBlk")), status
assert int(status["NoNewPrivs"]) == 1 and int(status["Seccomp"]) == 2
assert not os.path.exists("/proc/keys") or os.path.samefile("/proc/keys", "/dev/null")
for thread in os.listdir("/proc/1/task"):
    status = dict(line.split(":", 1) for line in open(f"/proc/1/task/{thread}/status"))
    assert int(status["NoNewPrivs"]) == 1 and int(status["Seccomp"]) == 2 and not int(status["SigCgt"], 16), status
    assert not int(status["CapPrm"], 16), status  # also where the tests link C, as with -race
`, listenOnLoopback(t), abstract, secret, connection)

		if !hostfs.IsFile(filepath.Join(workspace, "made")) || len(hostfs.EntriesOf(home, 0)) != 2 {
			t.Error("a write did not land in the workspace alone")
		}
	})
}

func TestIsolationKeepsTheBoxUsable(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine})
		for range 2 { // the second box must not see the first one's private files
			checkIn(t, l, `
import getpass, locale, multiprocessing, pwd, ssl, subprocess
for folder in "/tmp", "/var/tmp", os.path.expanduser("~"):
    open(folder + "/mine", "x").close()
assert os.getcwd() == "/workspace" and getpass.getuser() == pwd.getpwuid(os.getuid()).pw_name != "root" and socket.gethostname() == "box"
assert locale.getpreferredencoding().upper() == "UTF-8"
assert os.getsid(0) == os.getpgrp() == os.getpid()
assert os.cpu_count() and open("/sys/devices/system/cpu/online").read()
assert os.isatty(os.openpty()[1])
server = socket.create_server(("localhost", 0))
socket.create_connection(("localhost", server.getsockname()[1]))
socket.gethostbyname("box")
assert not os.path.exists("/etc/resolv.conf") and not os.path.exists("/etc/shadow")
assert ssl.create_default_context().cert_store_stats()["x509_ca"] > 0
assert subprocess.check_output("echo a b | awk '{print $2}' > /dev/null && echo ok", shell=True) == b"ok\n"
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map(abs, [-1, -2]) == [1, 2]
`)
		}
	})
}

func TestKernsBoxHasProcMasked(t *testing.T) {
	if os.Getenv("KERN_BIN") == "" {
		t.Setenv("KERN_BIN", testenv.Kern(t))
	}
	checkIn(t, launcherFor(t, Policy{Engine: EngineKern}), `
for path in filter(os.path.exists, ["/proc/sys", "/proc/irq", "/proc/bus", "/proc/fs"]):
    assert os.statvfs(path).f_flag & os.ST_RDONLY, path
for path in filter(os.path.exists, ["/proc/keys", "/proc/kallsyms", "/proc/kmsg", "/proc/timer_list"]):
    assert os.path.samefile(path, "/dev/null"), path
`)
}

func TestIsolationForAnOrdinaryUserAndForRoot(t *testing.T) {
	passAsTheOtherUser(t, "^Test(KernsBoxHasProcMasked|IsolationFromTheHost|IsolationKeepsTheBoxUsable|EscapeAttemptsKillAndProbesFail|"+
		"IsolationBetweenNestedBoxes|IsolationOfANestedBoxWhileItIsBuilt)$")
}

// passAsTheOtherUser runs the tests that match pattern as an ordinary user if this is root, and
// otherwise as the root of a user namespace.
func passAsTheOtherUser(t *testing.T, pattern string) {
	dir := boxtest.Must(os.MkdirTemp("/tmp", "warmbox")) // where another user can reach it
	defer func() { _ = hostdirs.RemoveAll(dir) }()
	cmd := innerCommand(t, pattern)
	cmd.Path, cmd.Dir = filepath.Join(dir, "test"), dir
	for to, from := range map[string]string{cmd.Path: hostfs.Self, filepath.Join(dir, "engine"): testenv.Kern(t)} {
		if err := hostfs.CopyProgram(from, to); err != nil {
			t.Fatal(err)
		}
	}
	cmd.Env = []string{innerVariable + "=1", "PATH=/usr/bin:/bin", "KERN_BIN=" + dir + "/engine", "TMPDIR=" + dir,
		"XDG_CACHE_HOME=" + dir + "/cache", "XDG_RUNTIME_DIR=" + dir}
	if hostfs.IsRoot() {
		const nobody = 65534
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(dir, nobody, nobody); err != nil {
			t.Fatal(err)
		}
	} else {
		nest(t, cmd)
	}
	boxtest.MustPass(t, cmd)
}

func TestABoxOfRootsCannotUseRootsFiles(t *testing.T) {
	if !hostfs.OwnsProc() {
		boxtest.MustPass(t, nest(t, innerCommand(t, thisTest(t))))
		return
	}
	if os.Getenv(innerVariable) == "" { // root is still root under another id
		renamed := nest(t, innerCommand(t, thisTest(t)))
		renamed.SysProcAttr.UidMappings[0].ContainerID = 1234
		boxtest.MustPass(t, renamed)
	}
	onBothEngines(t, func(t *testing.T, engine Engine) {
		checkIn(t, launcherFor(t, Policy{Engine: engine}), `
for path in "/proc/sys/kernel/core_pattern", "/proc/sys/vm/overcommit_memory":
    fails(os.open, path, os.O_WRONLY)
for name in "null", "zero", "full", "random", "urandom":
    assert os.statvfs("/dev/" + name).f_flag & os.ST_RDONLY, name
open("/dev/null", "w").write("x")
open("program", "w").close()
os.chmod("program", 0o755)
for mode in 0o4755, 0o2755:
    fails(os.chmod, "program", mode)
    fails(os.open, "another", os.O_CREAT | os.O_WRONLY, mode)
    fails(os.mknod, "another", 0o100000 | mode)
    fails(os.fchmod, os.open("program", os.O_RDONLY), mode)
import subprocess
subprocess.run("""set -e; mkdir -p a/sub x; chmod 2770 a "$PWD/a/sub"; cp -a a b; tar c a | tar xp -C x
    mkdir c; ln -s /workspace/c link; cd a; chmod 2770 ../link""", shell=True, check=True)
__import__("shutil").copytree("a", "d")
for name in "a/sub", "b/sub", "x/a/sub", "c", "d/sub":
    assert os.stat(name).st_mode & 0o7777 == 0o2770, name
os.symlink("program", "to-program")
for name in "to-program", "missing", "", "/etc", "../../../sys":
    fails(os.chmod, name, 0o2755)
assert os.stat("program").st_mode & 0o7777 == 0o755
`)
	})
}

func TestEscapeAttemptsKillAndProbesFail(t *testing.T) {
	const call = "import ctypes, sys; c = ctypes.CDLL(None, use_errno=True)\n" +
		"print(c.syscall(int(sys.argv[1]), int(sys.argv[2]), 0, 0, 0, 0), ctypes.get_errno())"
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine})
		fatal := [][2]int{{unix.SYS_MOUNT}, {unix.SYS_PIVOT_ROOT}, {unix.SYS_OPEN_TREE}, {unix.SYS_SETNS, -1}}
		for _, c := range [][2]int{{unix.SYS_BPF}, {unix.SYS_UNSHARE}, {unix.SYS_CLONE, unix.CLONE_NEWUSER | unix.CLONE_FS}} {
			if engine == EngineKern && !hostfs.IsRoot() && c[0] == unix.SYS_BPF { // kern's own filter is in force too
				fatal = append(fatal, c)
			} else {
				boxtest.WantText(t, outputOf(t, l, pythonCommand(call, strconv.Itoa(c[0]), strconv.Itoa(c[1]))), fmt.Sprint(-1, int(unix.EPERM)))
			}
		}
		for _, c := range fatal {
			exit := awaitExit(t, startIn(t, l, pythonCommand(call, strconv.Itoa(c[0]), strconv.Itoa(c[1]))).Main())
			if exit.Cause != CauseSeccomp || exit.Code != 159 {
				t.Errorf("call %d: %+v", c[0], exit)
			}
		}
		for _, number := range []int{unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP, unix.SYS_PERF_EVENT_OPEN, unix.SYS_KEYCTL, 999} {
			boxtest.WantText(t, outputOf(t, l, pythonCommand(call, strconv.Itoa(number), "0")), fmt.Sprint(-1, int(unix.ENOSYS)))
		}
	})
}

func TestEnvironmentReachesTheCommandAndNoCommandLine(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		const secret = "s3cret --privileged\n# é="
		big := strings.Repeat("x", 120_000)
		l := launcherFor(t, Policy{Engine: engine, Env: []string{"TOKEN=" + secret, "BOTH=policy", "A=" + big, "B=" + big, "C=" + big}})
		c := pythonCommand(`import os; e = os.environ; print(e["TOKEN"].encode().hex(), e["BOTH"], e["OWN"], len(e["C"])); input()`)
		c.Env = []string{"BOTH=command", "OWN=own"}
		startIn(t, l, c).expect(fmt.Sprintf("%x policy own 120000", secret))
		processes := descendantsOf(os.Getpid())
		for i, pid := range processes {
			shown := hostfs.ReadSmall(fmt.Sprintf("/proc/%d/cmdline", pid))
			if i < len(processes)-1 { // all but the command itself
				shown += hostfs.ReadSmall(fmt.Sprintf("/proc/%d/environ", pid))
			}
			if shown == "" || strings.Contains(shown, "s3cret") {
				t.Errorf("process %d shows %q", pid, shown)
			}
		}
	})
}

func TestNetworkOnlyWhenAskedOrInSetup(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		reach := pythonCommand(prelude+`assert "\tbox\n" in open("/etc/hosts").read()
print(socket.socket().connect_ex(("localhost", int(sys.argv[1]))) == 0,
			os.path.exists("/etc/resolv.conf"))`, listenOnLoopback(t))
		open := "True " + map[bool]string{true: "True", false: "False"}[hostfs.IsFile("/etc/resolv.conf")]
		boxtest.WantText(t, outputOf(t, launcherFor(t, Policy{Engine: engine, Network: true}), reach), open)
		closed := launcherFor(t, Policy{Engine: engine})
		boxtest.WantText(t, outputOf(t, closed, reach), "False False")
		reach.Setup = true
		boxtest.WantText(t, outputOf(t, closed, reach), open)
	})
}
