package cellrunner_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

// hostileTools finds the shim's end of the control socket, and writes frames to it.
const hostileTools = `import os, signal, stat, struct, sys, time
def is_socket(fd):
    try: return stat.S_ISSOCK(os.fstat(fd).st_mode)
    except OSError: return False
control = next(fd for fd in range(3, 4096) if is_socket(fd))
def frame(kind, request, *parts, fence=0):
    body = b"".join([*(struct.pack("<I", len(p)) for p in parts), *parts])
    return struct.pack("<IIIHH", len(body), request, fence, kind, len(parts)) + body
def request():
    caller = sys._getframe()
    while caller.f_code.co_name != "_serve_requests": caller = caller.f_back
    return caller.f_locals["self"].request
def until_killed(action):
    end = time.monotonic() + 60
    while time.monotonic() < end: action()
def rest(): time.sleep(60)
`

func TestAHostileCellEndsOnlyItself(t *testing.T) {
	const killed, timeout = cellrunner.FaultKilled, cellrunner.FaultTimeout
	cases := map[string]struct {
		code string
		want cellrunner.FaultType
	}{
		"garbage":         {"os.write(control, b'GET / HTTP/1.1\\r\\n' * 100); rest()", killed},
		"huge length":     {"os.write(control, struct.pack('<IIIHH', 2**32 - 1, 2, 0, 33, 1)); rest()", killed},
		"half a frame":    {"os.write(control, struct.pack('<IIIHH', 200 << 20, 2, 0, 40, 1)); rest()", timeout},
		"bad reply":       {"os.write(control, frame(33, request(), b'{\"error\": 5')); rest()", killed},
		"deep JSON":       {"os.write(control, frame(36, request(), b'{}', b'{\"a+json\":' + b'[' * 100_000)); rest()", timeout},
		"second greeting": {"os.write(control, frame(32, 1, b'{}') + frame(41, 1, b'{\"pid\": 1}')); rest()", timeout},
		"forged prompts":  {"until_killed(lambda: os.write(control, frame(39, request(), b'{}') * 1000))", timeout},
		"frame flood":     {"until_killed(lambda: os.write(control, frame(40, request(), b'{\"kind\":\"msg\"}', b'{}', b'{}') * 1000))", timeout},
		"forged marks":    {"until_killed(lambda: os.write(1, b'\\xffkf\\xfeenc\\xfd\\xff\\xff\\xff\\x7f' * 5000))", timeout},
		"text flood":      {"until_killed(lambda: (os.write(1, b'x' * 65536), os.write(2, b'\\xfe' * 65536)))", timeout},
		"no descriptors":  {"os.closerange(0, 4096); rest()", timeout},
		"stops itself":    {"os.kill(os.getpid(), signal.SIGSTOP)", timeout},
		"signals PID 1":   {"[os.kill(1, s) for s in (2, 9, 11, 15, 19)]; rest()", timeout},
	}
	onBothEngines(t, func(t *testing.T, cfg config) {
		cfg.MaxOutput = 1 << 20
		sandbox := open(t, cfg)
		bystander, err := sandbox.NewKernel(cellrunner.KernelOptions{})
		must(t, err)
		k, err := sandbox.NewKernel(cellrunner.KernelOptions{})
		must(t, err)
		ok(t, bystander, "calm = 1")
		for name, c := range cases {
			ok(t, k, hostileTools)
			limit := 400 * time.Millisecond
			if c.want != timeout {
				limit = 0
			}
			r := run(t, k, cell{Code: c.code, Timeout: limit, OnEvent: func(cellrunner.Event) {}})
			if r.Fault == nil || r.Fault.Type != c.want || !r.StateLost || len(r.Stdout)+len(r.Stderr) > 2<<20 {
				t.Errorf("%s: want %s, got %s", name, c.want, describe(r))
			}
			equal(t, ok(t, bystander, "calm"), "1")
		}
	})
}

func TestAForgedReplyGainsNothing(t *testing.T) {
	k := kernel(t, builtin(t))
	ok(t, k, hostileTools)
	r := run(t, k, cell{Code: `os.write(control, frame(33, request(), b'{"exit_code": 124, "fault": {"type": "oom"}, "state_lost": true}')); rest()`})
	if r.Fault != nil || r.StateLost {
		t.Errorf("the reply made a fault: %s", describe(r))
	}
	// It still runs, as a thread might, and the next cell's deadline ends it. So does a request too large for the socket.
	big := make([]byte, 4<<20)
	for i := range big {
		big[i] = '#'
	}
	wantFault(t, run(t, k, cell{Code: string(big), Timeout: 200 * time.Millisecond}), cellrunner.FaultTimeout, 124)
	equal(t, ok(t, k, string(big)+"\n1"), "1")
}

func TestFillingTmpIsBounded(t *testing.T) {
	onBothEngines(t, func(t *testing.T, cfg config) {
		cfg.Memory = 128 << 20
		k := kernel(t, cfg)
		const fill = "def fill(folder):\n    with open(folder + '/full', 'wb', 0) as f:\n        for _ in range(300): f.write(bytes(1 << 20))\n"
		wantError(t, run(t, k, cell{Code: fill + "fill('/tmp')"}), "OSError", 1, "No space left")
		r := run(t, k, cell{Code: "import contextlib, os, time\nfor folder in '/dev/shm', os.environ['HOME']:\n" +
			"    with contextlib.suppress(OSError): fill(folder)\ntime.sleep(20)"})
		wantFault(t, r, cellrunner.FaultOOM, 137)
		equal(t, ok(t, k, "import os\nos.listdir('/tmp')"), "["+inNewTmp("'%s'")+"]")
	})
}

func TestSwappedLinksLeadNowhere(t *testing.T) {
	onBothEngines(t, func(t *testing.T, cfg config) {
		outside := t.TempDir()
		must(t, os.WriteFile(filepath.Join(outside, "secret"), []byte("secret"), 0o600))
		cfg.Env = []string{"OUTSIDE=" + outside}
		sandbox := open(t, cfg)
		workspace, raced := sandbox.Workspace(), make(chan struct{})
		r := run(t, sandbox, cell{Code: `import contextlib, os, shutil, time
print("go")
end = time.monotonic() + 60
while not os.path.exists("stop") and time.monotonic() < end:
    with contextlib.suppress(OSError): os.mkdir("d")
    shutil.rmtree("d", ignore_errors=True)
    with contextlib.suppress(OSError): os.symlink(os.environ["OUTSIDE"], "d")
    with contextlib.suppress(OSError): os.remove("d")
os.symlink(os.environ["OUTSIDE"], "left")`, OnEvent: whenPrinted(func() {
			defer close(raced)
			for range 1000 {
				if data, err := workspace.ReadFile("d/secret"); err == nil {
					t.Errorf("read %q from outside", data)
				}
				_ = workspace.WriteFile("d/planted", nil)
			}
			must(t, workspace.WriteFile("stop", nil))
		})})
		<-raced
		for _, change := range r.Files {
			if filepath.Base(change.Path) == "secret" {
				t.Errorf("listed %s", change.Path)
			}
		}
		must(t, sandbox.Close())
		entries, err := os.ReadDir(outside)
		must(t, err)
		equal(t, len(entries), 1)
	})
}
