package warmbox

import (
	"errors"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
)

const mib = 1 << 20

// startBusy starts a program that waits for a line, as a cell does, and then runs code.
func startBusy(t *testing.T, l *Launcher, code string) *running {
	r := startIn(t, l, pythonCommand("import os, sys, time\ninput()\n"+code+"\ntime.sleep(60)"))
	r.SetBusy(true)
	r.send()
	return r
}

func TestEveryKindOfMemoryCounts(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine, Memory: 128 * mib})
		for name, code := range map[string]string{
			"heap":     `x = b"x" * (400 << 20)`,
			"children": "os.fork(); os.fork(); x = b'x' * (50 << 20)",
			"mapping":  "import mmap; m = mmap.mmap(-1, 200 << 20)\nfor _ in range(200): m.write(b'x' * (1 << 20))",
			"memfd":    "f = os.memfd_create('x')\nfor _ in range(200): os.write(f, b'x' * (1 << 20))",
			"files": `for folder in "/tmp", "/dev/shm", os.environ["HOME"]:
    with open(folder + "/x", "wb") as f:
        for _ in range(50): f.write(b"x" * (1 << 20))`,
			"System V": `import ctypes; c = ctypes.CDLL(None); c.shmat.restype = ctypes.c_void_p
for _ in range(20):
    at = c.shmat(c.shmget(0, 10 << 20, 0o600), None, 0)
    ctypes.memset(at, 1, 10 << 20)
    c.shmdt(ctypes.c_void_p(at))`,
		} {
			r := startBusy(t, l, code)
			if exit := awaitExit(t, r.Main()); exit.Cause != CauseMemory || exit.PeakMemory < 128*mib || exit.Code != 137 {
				t.Errorf("%s: %+v", name, exit)
			}
			r.close()
		}
	})
}

func TestGrowthIsCaughtInARestingBox(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine, Memory: 128 * mib})
		for _, busy := range []bool{true, false} { // by a cell, and by a thread between cells
			r := startIn(t, l, pythonCommand("print('ready'); input(); x = b'x' * (400 << 20); input()"))
			r.expect("ready")
			if r.Limits().MemoryBy == byWatchdog {
				boxtest.Eventually(t, "the watchdog rests", r.watchdog.Resting)
			}
			r.SetBusy(busy)
			r.send()
			if exit := awaitExit(t, r.Main()); exit.Cause != CauseMemory {
				t.Errorf("busy %v: %+v", busy, exit)
			}
		}
	})
}

func TestAFullTmpIsAnErrorAndNoFault(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		checkIn(t, launcherFor(t, Policy{Engine: engine, Memory: 64 * mib}), `
file = os.open("/tmp/x", os.O_CREAT | os.O_WRONLY)
os.posix_fallocate(file, 0, 20 << 20)
fails(os.posix_fallocate, file, 0, 40 << 20)`)
	})
}

func TestFrozenCopiesCountOnceAndSurviveABreach(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		r := startIn(t, launcherFor(t, Policy{Engine: engine, Memory: 128 * mib}), pythonCommand(freezer+`
data = bytearray(b"x") * (80 << 20)
for _ in range(3):
    if freeze():
        print(data[:1].decode())
        time.sleep(60)
while not os.path.exists("go"):
    time.sleep(0.005)
for at in range(0, len(data), 4096):  # copies on write, which no process's own size shows
    data[at] = 0
time.sleep(60)`))
		r.SetBusy(true)
		frozen := []*Process{r.adopt(), r.adopt(), r.adopt()}
		boxtest.Eventually(t, "the copies count once", func() bool {
			usage := r.Usage()
			return usage.Memory > 80*mib && usage.Memory < 110*mib && usage.Processes == 4
		})
		boxtest.PutFile(t, filepath.Join(r.workspace, "go"), "")
		if exit := awaitExit(t, r.Main()); exit.Cause != CauseMemory {
			t.Fatalf("%+v", exit)
		}
		for _, p := range frozen[1:] {
			p.Kill()
		}
		if err := r.Sweep(t.Context()); err != nil {
			t.Fatal(err)
		}
		r.Promote(frozen[0])
		r.send()
		r.expect("x")
	})
}

func TestPidsCountProcessesAndThreads(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine, Pids: 16})
		for _, one := range []string{
			"os.fork() or time.sleep(60) or os._exit(0)",
			"import threading; threading.Thread(target=time.sleep, args=[60]).start()",
		} {
			r := startBusy(t, l, "for _ in range(40):\n    "+one)
			exit := awaitExit(t, r.Main())
			if r.Limits().PidsBy == byCgroup && exit.Code == 1 {
				continue // a cgroup refuses the fork instead
			}
			if exit.Cause != CausePids || exit.Processes <= 16 {
				t.Errorf("%s: %+v", one, exit)
			}
			boxtest.Eventually(t, "all are gone", func() bool { return r.Usage().Processes == 0 })
		}
	})
}

func TestRequireLimitsGivesHardCapsOrNoBox(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		usual := startIn(t, launcherFor(t, Policy{Engine: engine}), shellCommand("true")).Limits()
		if usual.Memory != 512*mib || usual.Pids != 256 {
			t.Errorf("%+v", usual)
		}
		strict := launcherFor(t, Policy{Engine: engine, RequireLimits: true})
		if usual.MemoryBy == byCgroup && usual.PidsBy == byCgroup {
			outputOf(t, strict, shellCommand("true"))
			return
		}
		_, err := strict.Start(t.Context(), shellCommand("true"))
		boxtest.WantError(t, err, "--require-limits", "cgroup")
		if errors.Is(err, ErrPolicy) {
			t.Error("a host without cgroups is no bad setting")
		}
	})
}

func BenchmarkSetBusy(b *testing.B) {
	r := startIn(b, launcherFor(b, Policy{Engine: EngineBuiltin}), shellCommand("read line"))
	for b.Loop() {
		r.SetBusy(true)
		r.SetBusy(false)
	}
}

func BenchmarkWatchdogSample(b *testing.B) {
	r := startIn(b, launcherFor(b, Policy{Engine: EngineBuiltin}), shellCommand("read line"))
	for b.Loop() {
		r.watchdog.Sample()
	}
}

func TestStartingAProgramDoesNotCountTheParentTwice(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		r := startBusy(t, launcherFor(t, Policy{Engine: engine, Memory: 128 * mib}), `
data = b"x" * (90 << 20)
os.mkfifo("gate")  # holds the child between vfork and exec
os.posix_spawn("/bin/true", ["true"], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, "gate", os.O_RDONLY, 0)])`)
		boxtest.Eventually(t, "the child waits", func() bool { return r.Usage().Processes == 2 })
		if usage := r.Usage(); usage.Memory < 90*mib || usage.PeakMemory > 110*mib {
			t.Errorf("%+v", usage)
		}
	})
}

func BenchmarkRestingBoxes(b *testing.B) {
	const untilRest = 4 * time.Second
	l := launcherFor(b, Policy{Engine: EngineBuiltin})
	for range 200 {
		startIn(b, l, shellCommand("read line"))
	}
	spent := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	time.Sleep(untilRest)
	before := spent()
	for b.Loop() {
		time.Sleep(untilRest)
	}
	b.ReportMetric(100*float64(spent()-before)/float64(b.Elapsed()), "%cpu")
}
