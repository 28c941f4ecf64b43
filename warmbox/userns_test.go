package warmbox

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
)

func TestNamespacesForbiddenBySeccompAreExplained(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		if !isInner() {
			boxtest.MustPass(t, innerCommand(t, thisTest(t)))
			return
		}
		// This is what Docker's default profile does.
		filterThisProcess(t, unix.EPERM,
			bpf.JumpIf{Val: unix.SYS_UNSHARE, SkipTrue: 1}, bpf.JumpIf{Val: unix.SYS_CLONE, SkipFalse: 3},
			bpf.LoadAbsolute{Off: 16, Size: 4}, bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: unix.CLONE_NEWUSER, SkipFalse: 1})
		_, err := launcherFor(t, Policy{Engine: engine}).Start(t.Context(), shellCommand("true"))
		boxtest.WantError(t, err, "user namespaces are not available", "seccomp=unconfined")
	})
}

func TestNamespacesTurnedOffAreExplained(t *testing.T) {
	if !isInner() {
		boxtest.MustPass(t, nest(t, innerCommand(t, thisTest(t))))
		return
	}
	// Each user namespace has this setting for itself, and this one is the test's own.
	if !strings.HasSuffix(hostfs.ReadSmall("/proc/self/uid_map"), " 1\n") {
		t.Fatal("not in a namespace of the test's own")
	}
	boxtest.PutFile(t, "/proc/sys/user/max_user_namespaces", "0")
	onBothEngines(t, func(t *testing.T, engine Engine) {
		_, err := launcherFor(t, Policy{Engine: engine}).Start(t.Context(), shellCommand("true"))
		boxtest.WantError(t, err, "user namespaces are not available", "sysctl -w user.max_user_namespaces")
	})
}

func TestAContainerThatMasksProcIsExplained(t *testing.T) {
	if !isInner() {
		boxtest.MustPass(t, nest(t, innerCommand(t, thisTest(t))))
		return
	}
	if err := unix.Mount(os.DevNull, "/proc/version", "", unix.MS_BIND, ""); err != nil {
		t.Fatal(err)
	}
	onBothEngines(t, func(t *testing.T, engine Engine) {
		_, err := launcherFor(t, Policy{Engine: engine}).Start(t.Context(), shellCommand("true"))
		boxtest.WantError(t, err, "systempaths=unconfined")
	})
}

func TestTheBuiltinEngineOnAKernelWithoutMountSetattr(t *testing.T) {
	if !isInner() {
		boxtest.MustPass(t, innerCommand(t, thisTest(t)))
		return
	}
	filterThisProcess(t, unix.ENOSYS, bpf.JumpIf{Val: unix.SYS_MOUNT_SETATTR, SkipFalse: 1})
	boxtest.MustPass(t, nest(t, innerCommand(t, "^Test(AFolderWithAMountInside|IsolationFromTheHost|Mounts)$/builtin")))
}

// filterThisProcess makes a call fail with errno unless one of tests jumps just past the last.
func filterThisProcess(t *testing.T, errno unix.Errno, tests ...bpf.Instruction) {
	var program []unix.SockFilter
	for _, op := range boxtest.Must(bpf.Assemble(slices.Concat([]bpf.Instruction{bpf.LoadAbsolute{Size: 4}}, tests, []bpf.Instruction{
		bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}, bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW},
	}))) {
		program = append(program, unix.SockFilter{Code: op.Op, Jt: op.Jt, Jf: op.Jf, K: op.K})
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	header := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC,
		uintptr(unsafe.Pointer(&header))); errno != 0 {
		t.Fatal(errno)
	}
}
