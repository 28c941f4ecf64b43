package warmbox

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
)

// The watchdog is the same under both engines, so these tests use one.

const memoryTools = `import ctypes, mmap, tempfile
def fill(to, megabytes, byte=b"x"):
    for _ in range(megabytes): to.write(byte * (1 << 20))
`

func wantEnd(t *testing.T, name string, r *running, cause Cause) {
	t.Helper()
	if exit := awaitExit(t, r.Main()); exit.Cause != cause {
		t.Errorf("%s: %+v", name, exit)
	}
	r.close()
}

// wantSpared runs code, and then a sample that no earlier one can stand in for.
func wantSpared(t *testing.T, l *Launcher, name, code string) {
	t.Helper()
	r := startBusy(t, l, memoryTools+code+"\nprint('done'); input(); print('alive')")
	defer r.close()
	r.expect("done")
	r.watchdog.SetMemoryLimit(r.watchdog.MemoryLimit())
	r.watchdog.Sample()
	if usage := r.Usage(); usage.Memory > 40*mib {
		t.Errorf("%s: %+v", name, usage)
	}
	r.send()
	r.expect("alive")
}

func folderInMemory(t *testing.T) string {
	dir := boxtest.Must(os.MkdirTemp("/dev/shm", "warmbox"))
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func TestSharedMapsCountForWhatTheyHold(t *testing.T) {
	boxtest.RanWithoutCapabilities(t) // and as root, who may ask for a map's size
	l := launcherFor(t, Policy{Engine: EngineBuiltin, Memory: 64 * mib})
	for name, code := range map[string]string{
		"split with /tmp": "fill(open('/tmp/x', 'wb', 0), 28); m = mmap.mmap(-1, 48 << 20); fill(m, 48, b'\\0')",
		"workers that have ended": `m = mmap.mmap(-1, 120 << 20)
for at in range(0, 120, 10):
    if os.fork() == 0:
        m.seek(at << 20); fill(m, 10); os._exit(0)
    os.wait()`,
		"maps that were let go": `maps = [mmap.mmap(-1, 10 << 20) for _ in range(12)]
for m in maps: fill(m, 10); m.madvise(mmap.MADV_DONTNEED)`,
		"a memfd behind many descriptors": `import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (9000, 9000))
many = [os.dup(0) for _ in range(8500)]
fill(open(os.memfd_create("x"), "wb", 0, closefd=False), 120)`,
	} {
		wantEnd(t, name, startBusy(t, l, memoryTools+code), CauseMemory)
	}
	wantSpared(t, l, "a large map that is hardly used", "m = mmap.mmap(-1, 900 << 20); fill(m, 5)")
	wantSpared(t, l, "a map of a file that is counted",
		"f = open('/dev/shm/x', 'w+b', 0); fill(f, 24); m = mmap.mmap(f.fileno(), 0); fill(m, 24)")
}

func TestMemoryThatIsNotTheBoxsDoesNotCount(t *testing.T) {
	data := folderInMemory(t)
	boxtest.RequireOK(t, os.WriteFile(filepath.Join(data, "rows"), make([]byte, 100*mib), 0o644))
	l := launcherFor(t, Policy{Engine: EngineBuiltin, Memory: 64 * mib, Workspace: data})
	wantSpared(t, l, "a file on tmpfs", "m = mmap.mmap(os.open('rows', os.O_RDONLY), 0, prot=mmap.PROT_READ); m.find(b'x')")
	wantSpared(t, l, "pages that were given back", `maps = [mmap.mmap(-1, 10 << 20, mmap.MAP_PRIVATE) for _ in range(12)]
for m in maps: fill(m, 10); m.madvise(mmap.MADV_FREE)`)
}

func TestAWorkspaceInMemoryCounts(t *testing.T) {
	dir := t.TempDir()
	layer := boxtest.Must(NewLayer(t.Context(), dir, 512*mib))
	t.Cleanup(layer.Close)
	for name, p := range map[string]Policy{"tmpfs": {Workspace: folderInMemory(t)}, "a layer": {Workspace: dir, Layer: layer}} {
		p.Engine, p.Memory = EngineBuiltin, 64*mib
		l := launcherFor(t, p)
		idle := startIn(t, l, shellCommand("echo ready; read line; echo alive"))
		idle.expect("ready")
		idle.Usage()
		wantEnd(t, name+", deleted", startBusy(t, l, memoryTools+"f = tempfile.TemporaryFile(dir='.'); fill(f, 300)"), CauseMemory)
		wantEnd(t, name, startBusy(t, l, memoryTools+"fill(open('x', 'wb'), 300)"), CauseMemory)
		// Neither a box that was at rest nor a later one pays for the file.
		idle.watchdog.Sample()
		idle.send()
		idle.expect("alive")
		wantSpared(t, l, name, "")
	}
}

func TestTheWatchdogDoesNotFailOpenAtTheDescriptorLimit(t *testing.T) {
	if !isInner() {
		boxtest.MustPass(t, innerCommand(t, thisTest(t)))
		return
	}
	var usual syscall.Rlimit
	boxtest.RequireOK(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	l := launcherFor(t, Policy{Engine: EngineBuiltin, Memory: 64 * mib})
	// Under the first limit the watchdog can use its spare descriptor. Under the second it cannot.
	for limit, cause := range map[uint64]Cause{256: CauseMemory, 3: CauseUnwatched} {
		r := startIn(t, l, pythonCommand("print('ready'); input(); x = b'x' * (200 << 20); input()"))
		r.expect("ready")
		boxtest.RequireOK(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: limit, Max: usual.Max}))
		var taken []int
		for fd, err := syscall.Dup(0); err == nil; fd, err = syscall.Dup(0) {
			taken = append(taken, fd)
		}
		r.send()
		r.SetBusy(true)
		exit := awaitExit(t, r.Main())
		for _, fd := range taken {
			syscall.Close(fd)
		}
		boxtest.RequireOK(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual))
		if exit.Cause != cause {
			t.Errorf("under a limit of %d: %+v", limit, exit)
		}
		r.close()
	}
}
