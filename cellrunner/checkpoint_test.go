package cellrunner_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

func TestABadCellLeavesTheDataAsItWas(t *testing.T) {
	onBothEngines(t, func(t *testing.T, cfg config) {
		for _, shell := range []cellrunner.Shell{cellrunner.ShellPlain, cellrunner.ShellIPython} {
			cfg.Shell, cfg.Rollback, cfg.Memory = shell, true, 448<<20
			k := kernel(t, cfg)
			ok(t, k, "import ctypes, numpy as np, pandas as pd\ndf = pd.DataFrame(np.ones((2_000_000, 8)))\nnp.ones((300, 300)) @ np.ones((300, 300))")
			const damage = "df.iloc[:1000] = 0\ndf['new'] = 1\nprint('damaged')\n"
			const maskedLoop = "libc = ctypes.PyDLL(None)\nlibc.sigprocmask(0, b'\\xff' * 128, None)\nimport itertools\nsum(itertools.repeat(1, 10**10))"
			for _, bad := range []struct {
				code    string
				timeout time.Duration
				name    string
			}{{spin, time.Second, "SandboxTimeout"}, {maskedLoop, time.Second, "SandboxTimeout"}, {segfault, 0, "InterpreterDied"}, {hog, 0, "SandboxOOM"}} {
				r := run(t, k, cell{Code: damage + bad.code, Timeout: bad.timeout})
				if r.Failure() == nil || r.Failure().Name != bad.name || r.StateLost {
					t.Fatalf("%s, %s: %s", shell, bad.name, describe(r))
				}
				contains(t, r.Failure().Value, "rolled back", "Variables are restored")
				equal(t, r.Stdout, "damaged\n")
				equal(t, ok(t, k, "df.shape, float(df.sum().sum())"), "((2000000, 8), 16000000.0)")
			}
			equal(t, ok(t, k, "float((np.ones((300, 300)) @ np.ones((300, 300)))[0, 0])"), "300.0")
			r := run(t, k, cell{Code: "import matplotlib.pyplot as plt\n_ = plt.plot(df[0][:5])"})
			if len(r.Results) != 1 || r.Results[0]["image/png"] == nil {
				t.Errorf("no plot: %s", describe(r))
			}
			must(t, k.Close())
		}
	})
}

func TestNamedCheckpoints(t *testing.T) {
	onBothEngines(t, func(t *testing.T, cfg config) {
		k := kernel(t, cfg)
		contains(t, ok(t, k, `import asyncio, os, random, subprocess, threading, numpy as np
items, generator = [1], np.random.default_rng(1)
await asyncio.sleep(0)
threading.Thread(target=threading.Event().wait, name="poller", daemon=True).start()
%kern checkpoint first`), "Checkpoint first saved", "poller")
		const draw = "items.append(2)\nawait asyncio.sleep(0.001)\nitems, random.random(), generator.random(), np.random.random()"
		want := ok(t, k, draw)
		wantError(t, run(t, k, cell{Code: "os.wait()"}), "ChildProcessError", 1)
		for range 3 {
			ok(t, k, "child = subprocess.Popen(['sleep', '100'])\nopen('file', 'a').write('x')")
			contains(t, ok(t, k, "%kern rollback first"), "threads were lost: poller")
			equal(t, ok(t, k, draw), want)
		}
		equal(t, ok(t, k, "open('file').read(), 'child' in globals()"), "('xxx', False)")
		equal(t, ok(t, k, "[p for p in os.listdir('/proc') if p.isdigit() and b'sleep' in open(f'/proc/{p}/comm', 'rb').read()]"), "[]")

		for n := range 7 {
			must(t, k.Checkpoint(t.Context(), fmt.Sprint("n", n)))
		}
		wantError(t, run(t, k, cell{Code: "%kern checkpoint ninth"}), "UsageError", 1, "at most 8", "first")
		ok(t, k, "items = 'replaced'\n%kern checkpoint n3")
		_, err := k.Rollback(t.Context(), "first")
		must(t, err)
		equal(t, ok(t, k, "%kern rollback n3\nitems"), "'replaced'")
		contains(t, ok(t, k, "%kern status"), "checkpoints  first, n0, n1, n2, n4, n5, n6, n3")

		wantError(t, run(t, k, cell{Code: segfault}), "InterpreterDied", 139, "variables are gone") // the default is still teardown
		wantError(t, run(t, k, cell{Code: "%kern rollback first"}), "UsageError", 1, "There are none")
	})
}

func TestAScriptKeepsItsNamesAcrossARollback(t *testing.T) {
	k := kernel(t, builtin(t))
	for _, code := range []string{"import os, sys", "%kern checkpoint a", "%kern rollback a"} {
		equal(t, run(t, k, cell{Code: code, File: "/workspace/job.py"}).Success, true)
	}
	r := run(t, k, cell{Code: "print(os.path.basename(__file__), sys.path.count('/workspace') < 3)", File: "/workspace/job.py"})
	equal(t, describe(r), describe(&result{Stdout: "job.py True\n"}))
}

func TestTeardownIsTheFallback(t *testing.T) {
	cfg := builtin(t)
	cfg.Rollback = true
	k := kernel(t, cfg)
	const killTheCopy = "import os\nos.kill(-1, 9)\n" // in the box's own process namespace
	for _, code := range []string{killTheCopy + segfault, escape} {
		ok(t, k, "kept = 1")
		r := run(t, k, cell{Code: "import os\nassert os.getppid() == 1 and os.getcwd() == '/workspace'\n" + code})
		equal(t, r.StateLost, true)
		contains(t, r.Failure().Value, "variables are gone")
		equal(t, ok(t, k, "'kept' in globals()"), "False")
	}
}

func TestCopiesShareTheirPages(t *testing.T) {
	cfg := builtin(t)
	cfg.Memory = 160 << 20
	k := kernel(t, cfg)
	ok(t, k, "data = b'x' * 100_000_000")
	for n := range 4 {
		must(t, k.Checkpoint(t.Context(), fmt.Sprint(n)))
	}
	if used := k.Status().Usage.Memory; used < 100e6 || used > 150e6 {
		t.Errorf("five copies of 100 MB count as %d", used)
	}
	// The fault's peak is the watchdog's own count: 200 MB and the interpreter, not 600.
	r := run(t, k, cell{Code: "import time\nmore = b'y' * 100_000_000\ntime.sleep(60)"})
	wantFault(t, r, cellrunner.FaultOOM, 137)
	if !regexp.MustCompile(`a peak of (1[6-9]\d|2[0-4]\d)[.m]`).MatchString(r.Fault.Message) {
		t.Error(r.Fault.Message)
	}
}

func TestOtherKernelsRefuseCheckpoints(t *testing.T) {
	node, ephemeral := builtin(t), configFor(t, warmbox.EngineBuiltin)
	node.Language, ephemeral.Ephemeral = cellrunner.Node, true
	for phrase, cfg := range map[string]config{"need a Python kernel": node, "need a warm kernel": ephemeral} {
		k := kernel(t, cfg)
		wantError(t, run(t, k, cell{Code: "%kern checkpoint a"}), "UsageError", 1, phrase)
		wantError(t, run(t, k, cell{Code: "%kern rollback a"}), "UsageError", 1, phrase)
		equal(t, errors.Is(k.Checkpoint(t.Context(), "a"), cellrunner.ErrInvalid), true)
	}
}

func TestAThousandCellsUnderRollbackStayFlat(t *testing.T) {
	testenv.Slow(t)
	cfg := configFor(t, warmbox.EngineKern)
	cfg.Rollback = true
	k := kernel(t, cfg)
	ok(t, k, "import os\nn = 0")
	measure := func(cells int) (inBox string, memory int64) {
		for range cells {
			ok(t, k, "n += 1")
		}
		inBox = ok(t, k, "len(os.listdir('/proc/self/fd'))")
		eventually(t, "the last copy gone", func() bool { return k.Status().Usage.Processes == 1 })
		return inBox, k.Status().Usage.Memory
	}
	inBox, memory := measure(50)
	descriptors, processes := openDescriptors(t), len(descendants(os.Getpid()))
	inBoxAfter, memoryAfter := measure(1000)
	equal(t, inBoxAfter, inBox)
	eventually(t, "as few descriptors and processes as before", func() bool {
		return openDescriptors(t) <= descriptors && len(descendants(os.Getpid())) <= processes
	})
	if memoryAfter > memory+2<<20 {
		t.Errorf("memory grew from %d to %d", memory, memoryAfter)
	}
	equal(t, ok(t, k, "n"), "1050")
	t.Logf("descriptors: host %d, box %s; processes %d; box memory %d then %d", descriptors, inBox, processes, memory, memoryAfter)
}
