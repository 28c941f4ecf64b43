package cellrunner_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

// nestedInits is code that lists the PID 1 of each box that is nested in the cell's, the oldest first.
const nestedInits = `
import os, sys, time
def nested_inits():
    def is_init(pid):
        try:
            return open(f"/proc/{pid}/status").read().split("NSpid:")[1].split("\n")[0].endswith(f"{pid}\t1")
        except OSError:
            return False
    return sorted(int(pid) for pid in os.listdir("/proc") if pid.isdigit() and is_init(pid))
`

func TestAProcessThatEntersTheWrongBoxIsUnderItsLimits(t *testing.T) {
	cfg := builtin(t)
	cfg.Memory = 128 << 20
	parent := kernel(t, cfg)
	older := fork(t, parent, 1)[0]
	fork(t, older, 1) // so that it is a host too
	ok(t, parent, nestedInits+`
module, door = sys.modules["_kern_shim.core.fork"], os.pidfd_open(nested_inits()[0])
def go_astray(self):
    module._checked(module._syscall(module._SETNS, door, self._namespaces, *self._pass, 0))
    if module._bare_fork() == 0:
        os.closerange(0, 2000)
        while not os.path.exists("/tmp/go"):
            time.sleep(0.01)
        hog = b"x" * (300 << 20)
        time.sleep(30)
    os._exit(0)
module._Invitation._join = go_astray`)
	_, err := parent.Fork(t.Context(), 1)
	wantRefusal(t, err, "no fork was made")
	wantFault(t, run(t, older, cell{Code: "import time; open('/tmp/go', 'w'); time.sleep(30)"}), cellrunner.FaultOOM, 137)
}

// A parent can trace the PID 1 of its fork, which a watchdog does not count as the box's.
func TestAParentCannotKeepMemoryInTheInitOfAFork(t *testing.T) {
	for _, hasEnded := range []bool{false, true} {
		t.Run(fmt.Sprint("ended=", hasEnded), func(t *testing.T) {
			cfg := builtin(t)
			cfg.Memory = 128 << 20
			parent := kernel(t, cfg)
			child := fork(t, parent, 1)[0]
			if hasEnded {
				fork(t, child, 1)
				must(t, child.Close())
			}
			ok(t, parent, nestedInits+`
init = nested_inits()[0]
spans = [[int(address, 16) for address in line.split()[0].split("-")] for line in open(f"/proc/{init}/maps") if " ---p " in line]
start, _ = max(spans, key=lambda span: span[1] - span[0])
ptrace = __import__("ctypes").CDLL(None).ptrace
ptrace.argtypes = [__import__("ctypes").c_long] * 4
ATTACH, POKE, DETACH, ANY_CHILD = 16, 5, 17, 0x40000000
if ptrace(ATTACH, init, 0, 0) == 0:  # Yama may let nobody
    os.waitpid(init, ANY_CHILD)
    for address in range(start, start + (80 << 20), 4096):
        ptrace(POKE, init, address, 1)
    if ptrace(DETACH, init, 0, 0):
        os.waitpid(init, ANY_CHILD)
    end = time.monotonic() + 30
    while init in nested_inits():
        assert time.monotonic() < end
        time.sleep(0.01)`)
		})
	}
}

func TestCodeThatACellLeavesForTheTemplateIsUnderTheLimitOnDisk(t *testing.T) {
	cfg := builtin(t)
	cfg.Workspace, cfg.Disk = t.TempDir(), 4<<20
	sandbox := withModules(t, cfg, map[string]string{".deps/early.pth": "import filler", ".deps/filler.py": `
import time
with open("/workspace/big", "wb", 0) as file:
    for _ in range(100):
        file.write(b"x" * (1 << 20)); time.sleep(0.05)`})
	sandbox.StartTemplate(t.Context())
	info, err := os.Stat(filepath.Join(cfg.Workspace, "big"))
	must(t, err)
	if info.Size() == 100<<20 {
		t.Error("the template wrote it all")
	}
}

func TestAThreadThatStartsWithTheInterpreterIsInEveryBox(t *testing.T) {
	sandbox := withModules(t, builtin(t), map[string]string{".deps/early.pth": "import agent", ".deps/agent.py": `
import threading
thread = threading.Thread(target=threading.Event().wait, daemon=True); thread.start()`})
	sandbox.StartTemplate(t.Context())
	equal(t, ok(t, sandbox, "import agent; agent.thread.is_alive()"), "True")
}

func TestATemplateIsRenewedWhenAStartUpFileIsRewritten(t *testing.T) {
	sandbox := withModules(t, builtin(t), map[string]string{".deps/early.pth": "import sys; sys.mark = 1"})
	sandbox.StartTemplate(t.Context())
	ok(t, sandbox, "open('.deps/early.pth', 'w').write('import sys; sys.mark = 22')")
	equal(t, ok(t, sandbox, "import sys; sys.mark"), "22")
}

func TestAForkReadsAPrivateMapFromItsOwnFile(t *testing.T) {
	cfg := builtin(t)
	cfg.Memory = 128 << 20
	parent := kernel(t, cfg)
	ok(t, parent, `
import mmap, os
with open("table", "w+b") as file:
    file.write(b"a"); file.truncate(256 << 20)
    clean = mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ)  # as Arrow does
    written = mmap.mmap(file.fileno(), 8192, mmap.MAP_PRIVATE)
written[4096] = ord("w")`)
	child := fork(t, parent, 1)[0]
	ok(t, parent, "open('table', 'r+b', 0).write(b'p')")
	equal(t, ok(t, child, "clean[:1], written[:1], written[4096:4097]"), "(b'a', b'a', b'w')")
	if memory := child.Status().Usage.Memory; memory > 64<<20 {
		t.Errorf("the fork holds %d bytes", memory)
	}
}

func TestSocketPairsStayPairsInAFork(t *testing.T) {
	parent := kernel(t, builtin(t))
	ok(t, parent, `
import socket
held, pairs = [], []
for _ in range(4):
    held.append(socket.socket())
    pairs.append(socket.socketpair())`)
	ok(t, fork(t, parent, 1)[0], `
for number, (first, second) in enumerate(pairs):
    first.send(bytes([number]))
    assert second.recv(9, socket.MSG_DONTWAIT) == bytes([number])`)
}

func TestAForkNamesAPortThatItCannotHave(t *testing.T) {
	cfg := builtin(t)
	cfg.Network = true
	parent := kernel(t, cfg)
	port := ok(t, parent, "import socket; server = socket.create_server(('127.0.0.1', 0)); server.getsockname()[1]")
	contains(t, strings.Join(fork(t, parent, 1)[0].ForkWarnings(), "\n"), "127.0.0.1:"+port)
}
