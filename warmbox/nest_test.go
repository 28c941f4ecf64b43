package warmbox

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
)

// carrier follows each Invitation that comes on descriptor 0. In the new box it executes a command as a
// reaper would have, or else goes on as a carrier. If it is given code, it runs that and prints "done".
const carrier = `
import ctypes, json, os, signal, socket
libc = ctypes.CDLL(None)
SETNS = 308 if os.uname().machine == "x86_64" else 268
def receive():
    data, files, _, _ = socket.recv_fds(control, 1 << 16, 4)
    while not data.endswith(b"\n"):
        data += control.recv(1 << 20) or os._exit(0)
    return json.loads(data), files
control = socket.socket(fileno=0)
while True:
    order, files = receive()
    if "Code" in order:
        exec(order["Code"]); print("done")
        continue
    if child := os.fork():
        os.waitpid(child, 0); list(map(os.close, files))
        continue
    assert libc.syscall(SETNS, files[0], order["Namespaces"], *order["Pass"]) == 0
    for capability in range(64):
        libc.prctl(24, capability, 0, 0, 0)
    libc.capset(b"\x22\x05\x08\x20\0\0\0\0", bytes(24))
    assert libc.syscall(SETNS, -1, 0, *order["Pass"]) == 0
    if child := os.fork():
        os.waitpid(child, 0); os._exit(0)
    if os.fork():
        os._exit(0)
    os.setsid(); os.chdir(order["Dir"])
    for place, fd in enumerate([*files[1:], files[1]]):
        os.dup2(fd, place)
    os.closerange(4, 99)
    os.write(0, b"%d\n" % os.getpid())
    command, _ = receive()
    os.write(0, b"\n")
    if command["Argv"]:
        if not command["ControlStdin"]:
            os.dup2(os.open("/dev/null", os.O_RDONLY), 0)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL); signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        env = dict(entry.split("=", 1) for entry in command["Env"])
        env["PATH"] = ":".join(filter(None, [command["Path"], env["PATH"]]))
        os.execvpe(command["Argv"][0], command["Argv"], env)
`

func tell(t testing.TB, to *running, message any, files ...int) {
	t.Helper()
	line := append(boxtest.Must(json.Marshal(message)), '\n')
	var rights []byte
	if len(files) > 0 {
		rights = unix.UnixRights(files...)
	}
	if err := unix.Sendmsg(to.Control, line[:1], rights, nil, 0); err != nil {
		t.Fatal(err)
	}
	boxtest.Must(to.control.Write(line[1:]))
}

// startInside nests a box of l in a carrier's. It runs c there, or another carrier if c is that.
func startInside(t testing.TB, l *Launcher, host *running, c Command) *running {
	t.Helper()
	b, err := l.Nest(t.Context(), host.Box, c)
	if err != nil {
		t.Fatal(err)
	}
	r, spec := wrapBox(t, l, b), *b.vacancy.spec
	err = b.Admit(t.Context(), func(i Invitation) error {
		tell(t, host, map[string]any{"Namespaces": i.Namespaces, "Pass": i.Pass, "Dir": spec.Dir}, i.Files...)
		return nil
	}, func() (pid int, err error) {
		_, err = fmt.Fscanln(bufio.NewReader(r.control), &pid)
		return pid, err
	})
	if err != nil {
		t.Fatal(err)
	}
	if slices.Contains(spec.Argv, carrier) {
		spec.Argv = nil
	}
	tell(t, r, map[string]any{"Argv": spec.Argv, "Env": spec.Env, "Path": spec.Path, "ControlStdin": spec.ControlStdin})
	boxtest.Must(r.control.Read(make([]byte, 1)))
	return r
}

func carrierCommand(template bool) Command {
	c := pythonCommand(carrier)
	c.Forks, c.Template = true, template
	return c
}

// The subtests in which startIn gives a nested box: one from a template, and a fork of such a one.
const inTemplate, inFork = "template", "fork"

// nestings returns the subtests for a test of what a box can see, do or use. Others have them under FULL_MATRIX=1.
func nestings(t *testing.T) []string {
	countsProcesses := regexp.MustCompile(`NoCommandLine|SIGINTToEvery|SIGKILLToTheHost|KilledFromOutside|CloseGivesUp|Leaves?Nothing|Interrupted|RequireLimits`)
	isolates := regexp.MustCompile(`Isolation|Escape|Cannot|Root|ReadOnly|Mounts$|NetworkOnly|OnePort|PidsCount|MemoryLimitChanges|GrantsOfPaths|TrueWait`)
	if countsProcesses.MatchString(t.Name()) || os.Getenv("FULL_MATRIX") == "" && !isolates.MatchString(t.Name()) {
		return nil
	}
	return []string{inTemplate, inFork}
}

var carriers sync.Map // of *running, by the launcher that nests boxes in it

// carrierFor returns nil unless the test is one of nestings. The carrier is another launcher's, with another workspace.
func carrierFor(t testing.TB, l *Launcher, c Command) *running {
	parts := strings.Split(t.Name(), "/")
	if c.Setup || c.NoControl || c.Forks || !slices.Contains(parts, inTemplate) && !slices.Contains(parts, inFork) {
		return nil
	}
	if host, ok := carriers.Load(l); ok {
		return host.(*running)
	}
	other := launcherFor(t, Policy{Engine: EngineBuiltin, Network: l.policy.Network})
	host := startIn(t, other, carrierCommand(true))
	if slices.Contains(parts, inFork) {
		host = startInside(t, other, host, carrierCommand(false))
	}
	carriers.Store(l, host)
	t.Cleanup(func() { carriers.Delete(l) })
	return host
}

func runIn(t *testing.T, box *running, code string) {
	t.Helper()
	tell(t, box, map[string]string{"Code": prelude + code})
	box.expect("done")
}

func TestIsolationBetweenNestedBoxes(t *testing.T) {
	l := launcherFor(t, Policy{Engine: EngineBuiltin})
	parent := startInside(t, l, startIn(t, l, carrierCommand(true)), carrierCommand(false))
	first, second := startInside(t, l, parent, carrierCommand(false)), startInside(t, l, parent, carrierCommand(false))
	runIn(t, parent, `held = [socket.create_server(("127.0.0.1", 8000)), open("/tmp/mine", "w")]`)
	for _, box := range []*running{first, second, first} {
		runIn(t, box, `
assert sorted(int(p) for p in os.listdir("/proc") if p.isdigit()) == [1, os.getpid()]
for pid in {-1, *range(2, 500)} - {os.getpid(), *map(int, os.listdir("/proc/1/task"))}:
    fails(os.kill, pid, signal.SIGKILL)
if "held" not in globals():
    held = [socket.create_server(("127.0.0.1", 8000)), open("/tmp/mine", "x"), open("/dev/shm/mine", "x"), socket.create_server("\0mine", family=socket.AF_UNIX)]
    assert libc.shmget(1234, 4096, 0o3600) >= 0`)
	}

	// The parent can see its forks' processes. It gains nothing that they lack.
	runIn(t, parent, `
inits = [p for p in os.listdir("/proc") if p.isdigit() and open(f"/proc/{p}/status").read().split("NSpid:")[1].split("\n")[0].endswith(f"{p}\t1")]
assert len(inits) == 2
for pid in inits:
    status = dict(line.split(":", 1) for line in open(f"/proc/{pid}/status"))
    assert not int(status["CapPrm"], 16) and not int(status["CapBnd"], 16) and int(status["Seccomp"]) == 2, status
    if os.access(f"/proc/{pid}/exe", os.F_OK):
        assert os.statvfs(f"/proc/{pid}/exe").f_flag & os.ST_RDONLY
fails(socket.socket, socket.AF_NETLINK, socket.SOCK_RAW, 12)
socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 0)`)
}

// A host's processes have every capability over a nested box, which is built from the machine's files.
func TestIsolationOfANestedBoxWhileItIsBuilt(t *testing.T) {
	l := launcherFor(t, Policy{Engine: EngineBuiltin})
	secret := boxtest.PutFile(t, t.TempDir()+"/secret", "hunter2")
	host := startIn(t, l, carrierCommand(false))
	runIn(t, host, fmt.Sprintf(`
def spy():
    seen = set()
    while not os.path.exists("stop"):
        for pid in (p for p in os.listdir("/proc") if p.isdigit() and p != "1"):
            try:
                status = open(f"/proc/{pid}/status").read()
                if "Name:\texe" in status:
                    seen.add(pid)
                    open("seen", "w").close()
                # Many kernels open the root and the namespaces of a process that exits, so these must be harmless.
                mounts = open(f"/proc/{pid}/mounts").readlines()
                assert all(line.split()[2] == "tmpfs" for line in mounts if line.split()[1] == "/"), mounts
                assert not os.path.exists(f"/proc/{pid}/root" + %q), status
                memory = os.open(f"/proc/{pid}/mem", os.O_RDWR)
                status = open(f"/proc/{pid}/status").read()
                os.close(memory)
                assert "Seccomp:\t2" in status, status
            except OSError:
                pass
watcher = os.fork()
if watcher == 0:
    spy(); os._exit(0)`, secret))
	for built := 0; built < 10 || !hostfs.IsFile(host.workspace+"/seen"); built++ {
		if built == 2000 {
			t.Fatal("the host never saw a box being built")
		}
		wrapBox(t, l, boxtest.Must(l.Nest(t.Context(), host.Box, carrierCommand(false)))).close()
	}
	runIn(t, host, `open("stop", "w").close(); assert os.waitpid(watcher, 0)[1] == 0`)
}

// chainOfForks is what killing one by one cannot catch. It has a few processes at a time, and ends by itself.
const chainOfForks = `
if os.fork() == 0:
    end = __import__("time").time() + 20
    while __import__("time").time() < end and os.fork() == 0:
        pass
    os._exit(0)`

func TestAChainOfForksCannotHideFromTheSweepOfAHost(t *testing.T) {
	l := launcherFor(t, Policy{Engine: EngineBuiltin})
	for range 4 {
		host := startIn(t, l, carrierCommand(false))
		guest := startInside(t, l, host, carrierCommand(false))
		// While the status of each of these is read, the chain leaves the numbers that were listed.
		runIn(t, guest, `[os.posix_spawnp("sleep", ["sleep", "60"], {}) for _ in range(150)]`)
		runIn(t, host, chainOfForks)
		boxtest.RequireOK(t, host.Sweep(t.Context()))
		// Each link of the chain holds this pipe.
		pipe := []unix.PollFd{{Fd: int32(host.Stdout)}}
		if _, err := unix.Poll(pipe, 0); pipe[0].Revents&unix.POLLHUP == 0 {
			t.Fatalf("a process outlived the sweep (%v)", err)
		}
		runIn(t, guest, "")
		guest.close()
		host.close()
	}
}

func TestTheSweepOfAHostDoesNotStopABusyGuest(t *testing.T) {
	l := launcherFor(t, Policy{Engine: EngineBuiltin})
	host := startIn(t, l, carrierCommand(false))
	guest := startInside(t, l, host, carrierCommand(false))
	boxtest.RequireOK(t, host.Sweep(t.Context())) // which may stop the guest, if the host's process is slow to go
	runIn(t, guest, `
[os.posix_spawnp("sleep", ["sleep", "60"], {}) for _ in range(100)]
os.posix_spawnp("timeout", ["timeout", "20", "sh", "-c", "while :; do /bin/true; done"], os.environ)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCONT])`)
	for range 20 {
		boxtest.RequireOK(t, host.Sweep(t.Context()))
	}
	runIn(t, guest, "assert signal.SIGCONT not in signal.sigpending()")
}

func TestAHostThatEndsKeepsOnlyItsInitUntilItsGuestsHaveGone(t *testing.T) {
	l, other := launcherFor(t, Policy{Engine: EngineBuiltin}), launcherFor(t, Policy{Engine: EngineBuiltin})
	host := startIn(t, l, carrierCommand(false))
	guest := startInside(t, other, host, carrierCommand(false))
	runIn(t, host, chainOfForks)
	if err := l.Close(); err != nil {
		t.Fatal(err)
	}
	if exit := awaitExit(t, host.Main()); exit.Signal != syscall.SIGKILL {
		t.Errorf("%+v", exit)
	}
	if _, err := other.Nest(t.Context(), host.Box, carrierCommand(false)); !errors.Is(err, ErrEnded) {
		t.Errorf("a box that has ended gave %v", err)
	}
	runIn(t, guest, "")
	if left := len(descendantsOf(os.Getpid())); left != 4 {
		t.Errorf("%d processes are left, and not two of PID 1, the guest and the builder", left)
	}
	guest.close()
	if left := descendantsOf(os.Getpid()); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestTheCountOfForksIsBounded(t *testing.T) {
	l := launcherFor(t, Policy{Engine: EngineBuiltin})
	parent := startIn(t, l, carrierCommand(false))
	parent.nesting.forks.Store(MaxForks - 2)
	child := startInside(t, l, parent, carrierCommand(false))
	grandchild := startInside(t, l, child, carrierCommand(false))
	for _, host := range []*running{parent, grandchild} {
		if _, err := l.Nest(t.Context(), host.Box, carrierCommand(false)); !errors.Is(err, ErrPolicy) || !strings.Contains(err.Error(), "256 forks") {
			t.Errorf("got %v", err)
		}
	}
	grandchild.close()
	startInside(t, l, parent, carrierCommand(false))
}
