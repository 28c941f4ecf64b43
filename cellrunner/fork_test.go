package cellrunner_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

func fork(t *testing.T, k *cellrunner.Kernel, count int) []*cellrunner.Kernel {
	t.Helper()
	forks, err := k.Fork(t.Context(), count)
	must(t, err)
	for _, fork := range forks {
		t.Cleanup(func() { must(t, fork.Close()) })
	}
	return forks
}

func wantRefusal(t *testing.T, err error, phrases ...string) {
	t.Helper()
	if !errors.Is(err, cellrunner.ErrInvalid) {
		t.Fatalf("want a refusal, got %v", err)
	}
	contains(t, err.Error(), phrases...)
}

func TestAForkHasItsParentsStateAndSharesNoLaterChange(t *testing.T) {
	cfg := builtin(t)
	cfg.Engine = "" // the default choice
	parent := kernel(t, cfg)
	ok(t, parent, `
import ctypes, mmap, multiprocessing, os, random, socket, tempfile
rows = [1]
random.seed(1)
os.makedirs("sub/deep"); os.chdir("sub"); os.symlink("log", "link")
places = ["/workspace/sub", "/tmp", "/var/tmp", "/dev/shm", os.environ["HOME"]]
logs = [open(place + "/log", "w+") for place in places] + [tempfile.TemporaryFile("w+")]
for log in logs:
    log.write("flushed "); log.flush(); log.write("buffered ")
os.link("log", "twin")
with open("sparse", "wb") as f:
    f.seek(1 << 30); f.write(b"end")
for name in "mapped", "viewed":
    open(name, "wb").write(bytes(4096))
with open("mapped", "r+b") as f, open("viewed", "rb") as g:
    maps = [mmap.mmap(f.fileno(), 0), mmap.mmap(-1, 4096)]
    views = [mmap.mmap(g.fileno(), 0, access=access) for access in (mmap.ACCESS_READ, mmap.ACCESS_COPY)]
value, folder, pipe, pair = multiprocessing.Value("i", 5), os.open(".", os.O_RDONLY), os.pipe(), socket.socketpair()
server = socket.create_server(("127.0.0.1", 8123))
saved_stdout = os.dup(1)

def change(mark):
    rows.append(mark)
    for log in logs:
        log.write(mark); log.flush()
    for view in maps:
        view[0] = ord(mark)
    with open("viewed", "r+b") as f:
        f.write(mark.encode())
    value.value += ord(mark)
    os.close(os.open(mark, os.O_CREAT, dir_fd=folder))
    os.write(pipe[1], mark.encode()); pair[0].send(mark.encode())
    socket.create_connection(("127.0.0.1", 8123)).send(mark.encode())

def check(mark):
    assert rows == [1, mark] and os.getcwd() == "/workspace/sub"
    for log in logs:
        log.seek(0)
        assert (text := log.read()) == "flushed buffered " + mark, (log, text)
    assert open("twin").read() == open("link").read() == "flushed buffered " + mark
    assert [view[0] for view in maps + views[:1]] == [ord(mark)] * 3 and open("mapped").read(1) == mark
    assert views[1][0] in (0, ord(mark))
    assert value.value == 5 + ord(mark)
    assert [name for name in os.listdir() if len(name) == 1] == [mark]
    assert os.stat("sparse").st_blocks < 100 and os.stat("sparse").st_size == (1 << 30) + 3
    assert os.read(pipe[0], 9) == pair[1].recv(9) == server.accept()[0].recv(9) == mark.encode()
    os.write(saved_stdout, b"%f" % random.random())`)
	all := append(fork(t, parent, 2), parent)
	for i, k := range all {
		ok(t, k, fmt.Sprintf("change('%c')", 'a'+i))
	}
	for i, k := range all {
		equal(t, ok(t, k, fmt.Sprintf("check('%c')", 'a'+i)), "0.134364")
		equal(t, len(k.ForkWarnings()), 0)
	}
	text, err := all[1].Sandbox().Workspace().ReadFile("sub/log")
	must(t, err)
	equal(t, string(text), "flushed buffered b")
}

const seesOnlyItself = `
import os, signal
assert sorted(int(p) for p in os.listdir("/proc") if p.isdigit()) == [1, os.getpid()] and os.getppid() == 1
try:
    os.kill(-1, signal.SIGKILL)
    raise AssertionError("there was a process to kill")
except ProcessLookupError:
    pass`

func TestForksEndAloneAndOutliveTheirParents(t *testing.T) {
	cfg := builtin(t)
	cfg.Memory, cfg.Pids, cfg.Rollback, cfg.Commands = 128<<20, 8, true, true
	sandbox := open(t, cfg)
	parent, err := sandbox.NewKernel(cellrunner.KernelOptions{})
	must(t, err)
	ok(t, parent, "x = 1; open('kept', 'w').write('1')")
	forks := fork(t, parent, 10) // which are more processes than the parent may have
	ok(t, forks[0], "%%kern no-rollback"+seesOnlyItself)
	wantFault(t, run(t, forks[1], cell{Code: spin, Timeout: 100 * time.Millisecond}), cellrunner.FaultTimeout, 124)
	wantFault(t, run(t, forks[2], cell{Code: hog}), cellrunner.FaultOOM, 137)
	equal(t, ok(t, forks[2], "x"), "1")
	equal(t, parent.Status().Usage.Processes, 1)
	wantFault(t, run(t, forks[4], cell{Code: escape}), cellrunner.FaultEscapeBlocked, 159)
	wantFault(t, run(t, forks[5], cell{Code: "import subprocess\n[p.wait() for p in [subprocess.Popen(['sleep', '20']) for _ in range(20)]]"}),
		cellrunner.FaultKilled, 137, "limit of 8")

	wantFault(t, run(t, parent, cell{Code: "x = 2\n" + spin, Timeout: 100 * time.Millisecond}), cellrunner.FaultTimeout, 124)
	equal(t, ok(t, parent, "x"), "1")
	must(t, parent.Restart(t.Context()))
	ok(t, forks[3], "x += 1")
	must(t, sandbox.Close())
	grandchild := fork(t, forks[3], 1)[0]
	must(t, forks[3].Close())
	equal(t, ok(t, grandchild, "x, open('kept').read()"), "(2, '1')")
	equal(t, run(t, grandchild, cell{Language: cellrunner.Bash, Code: "cat kept"}).Stdout, "1")
	equal(t, ok(t, forks[9], "x"), "1")
	must(t, grandchild.Restart(t.Context()))
	equal(t, ok(t, grandchild, "'x' in dir(), open('kept').read()"), "(False, '1')")
}

func TestAForkNamesWhatItLacks(t *testing.T) {
	cfg := builtin(t)
	shared := t.TempDir()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	cfg.Mounts, cfg.Allow = []warmbox.Mount{{Source: shared, Target: "/data"}}, []string{"connect=" + listener.Addr().String()}
	parent := kernel(t, cfg)
	ok(t, parent, fmt.Sprintf(`
import os, socket, sqlite3, subprocess, threading
databases = {name: sqlite3.connect(name) for name in ("plain.db", "wal.db", "empty.db")}
databases["wal.db"].execute("PRAGMA journal_mode=WAL")
for name in "plain.db", "wal.db":
    databases[name].executescript("CREATE TABLE t(x); INSERT INTO t VALUES (1)")
    databases[name].execute("INSERT INTO t VALUES (2)")  # not committed
outside = open("/data/log", "w")
address = %q.split(":")
connection = socket.create_connection(address)
child = subprocess.Popen(["sleep", "600"])
threading.Thread(target=threading.Event().wait, name="waiter", daemon=True).start()
os.mkdir("closed", 0)`, listener.Addr().String()))
	child := fork(t, parent, 1)[0]
	warnings := strings.Join(child.ForkWarnings(), "\n")
	contains(t, warnings, "each: /workspace/empty.db, /workspace/plain.db, /workspace/wal.db.", "closed them: /data/log.",
		"closed in the fork: "+listener.Addr().String(), "threads: waiter", "copy of them: /workspace/closed")
	contains(t, run(t, child, cell{Code: "1"}).Stderr, "threads: waiter")
	wantError(t, run(t, child, cell{Code: "databases['wal.db'].commit()"}), "ProgrammingError", 1, "closed database")
	wantError(t, run(t, child, cell{Code: "outside.write('x')"}), "ValueError", 1, "closed file")
	const addAndSum = `
for name, database in databases.items():
    database.executescript("CREATE TABLE IF NOT EXISTS t(x); INSERT INTO t VALUES (%d)")
[database.execute("SELECT sum(x) FROM t").fetchone()[0] for database in databases.values()], child.poll()`
	ok(t, child, "databases = {name: sqlite3.connect(name) for name in databases}; socket.create_connection(address)")
	equal(t, ok(t, child, fmt.Sprintf(addAndSum, 10)), "([11, 11, 10], -9)")
	equal(t, ok(t, parent, fmt.Sprintf(addAndSum, 100)), "([103, 103, 100], None)")
	ok(t, parent, "os.rmdir('closed')")
}

func TestAForkOfANamedWorkspaceLeavesItAloneAndSeesNothingHidden(t *testing.T) {
	cfg := builtin(t)
	cfg.Workspace, cfg.Shell, cfg.DepsReadOnly = t.TempDir(), cellrunner.ShellIPython, true
	secret := filepath.Join(cfg.Workspace, "token")
	must(t, os.WriteFile(secret, []byte("hunter2"), 0o600))
	cfg.Hide = []string{secret}
	parent := kernel(t, cfg)
	ok(t, parent, fmt.Sprintf("import asyncio, os; os.chdir(%q); log = open(os.path.abspath('log'), 'w'); event = asyncio.Event()\n"+
		"task = asyncio.ensure_future(event.wait())", cfg.Workspace))
	child := fork(t, parent, 1)[0]
	equal(t, ok(t, child, "log.write('fork'); log.close(); event.set(); await task, open('/workspace/log').read(), os.path.exists('token')"),
		"(True, 'fork', False)")
	equal(t, ok(t, parent, "task.done(), open('log').read()"), "(False, '')")
	wantError(t, run(t, child, cell{Code: "open('.deps/x', 'w')"}), "OSError", 1, "Read-only")
}

func TestForkIsRefusedClearly(t *testing.T) {
	cfg := builtin(t)
	refusal := func(change func(*config), count int) error {
		cfg := cfg
		change(&cfg)
		k := kernel(t, cfg)
		_, err := k.Fork(t.Context(), count)
		return err
	}
	wantRefusal(t, refusal(func(c *config) { c.Engine = warmbox.EngineKern }, 1), "kern box", "--engine auto")
	wantRefusal(t, refusal(func(c *config) { c.Language = cellrunner.Node }, 1), "only a Python kernel")
	wantRefusal(t, refusal(func(c *config) { c.Ephemeral = true }, 1), "--ephemeral")
	wantRefusal(t, refusal(func(c *config) { c.Untrusted = true }, 1), "--untrusted")
	wantRefusal(t, refusal(func(*config) {}, 0), "from 1 to 256")

	k := kernel(t, cfg)
	ok(t, k, "depth = 0")
	for range warmbox.MaxForkDepth {
		next := fork(t, k, 1)[0]
		must(t, k.Close())
		k = next
		ok(t, k, "depth += 1")
	}
	_, err := k.Fork(t.Context(), 1)
	wantRefusal(t, err, "24 deep", "restart it")
	equal(t, ok(t, k, "depth"), "24")
	must(t, k.Restart(t.Context()))
	fork(t, k, 1)
}

func TestForksThatAreDroppedLeaveNothing(t *testing.T) {
	rounds := 5
	if os.Getenv("FULL_MATRIX") != "" {
		rounds = 1000
	}
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	parent := kernel(t, configFor(t, warmbox.EngineAuto))
	ok(t, parent, "x = 1; open('file', 'w').write('x'); open('/tmp/file', 'w').write('x')")
	holdings := func() string {
		var files int
		must(t, filepath.WalkDir(temp, func(_ string, _ fs.DirEntry, err error) error { files++; return err }))
		mounts, err := os.ReadFile("/proc/self/mounts")
		must(t, err)
		return fmt.Sprintf("%d processes, %d descriptors, %d files, %d bytes of mounts, %s", len(descendants(os.Getpid())), openDescriptors(t), files,
			len(mounts), ok(t, parent, "import os; [len([n for n in os.listdir(d) if n.isdigit()]) for d in ('/proc', '/proc/self/fd')]"))
	}
	round := func(count int) {
		forks, err := parent.Fork(t.Context(), count)
		must(t, err)
		more, err := forks[0].Fork(t.Context(), 1)
		must(t, err)
		for _, k := range append(forks, more...) { // the first goes before its own fork
			equal(t, ok(t, k, "x += 1; x"), "2")
			must(t, k.Close())
		}
	}
	round(1) // which starts the builder
	var before string
	eventually(t, "only the parent", func() bool { before = holdings(); return strings.HasPrefix(before, "3 processes") })
	for range rounds {
		round(9)
	}
	defer func() { equal(t, holdings(), before) }()
	eventually(t, "nothing left", func() bool { return holdings() == before })
}

func TestACopyThatKeepsItsCapabilitiesIsRefused(t *testing.T) {
	parent := kernel(t, builtin(t))
	fork(t, parent, 1)
	ok(t, parent, "import sys; module = sys.modules['_kern_shim.core.fork']; capset = module._capset; module._capset = lambda *_: 0")
	_, err := parent.Fork(t.Context(), 1)
	wantRefusal(t, err, "no fork was made")
	ok(t, parent, "module._capset = capset; module._checked = lambda result: max(result, 0)")
	fork(t, parent, 1)
	ok(t, parent, "module._capset = lambda *_: 0") // and it now goes on though the host has said no
	_, err = parent.Fork(t.Context(), 1)
	wantRefusal(t, err, "did not give up its capabilities")

	// With no ticket, not even the mark helps.
	equal(t, ok(t, parent, `
import ctypes, os
door = os.pidfd_open(max(int(p) for p in os.listdir("/proc") if p.isdigit()))
module._syscall(module._SETNS, door, 0x7e020000, 0x6b65726e, 1, 2, 0), ctypes.get_errno()`), "(-1, 1)")
	wantFault(t, run(t, parent, cell{Code: "ctypes.CDLL(None).setns(door, 0x7e020000, 0)"}), cellrunner.FaultEscapeBlocked, 159)
}
