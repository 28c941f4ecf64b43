package warmbox

import (
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestUnavailableUserNamespacesAreExplained(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		if !isInner() {
			mustPass(t, innerCommand(t, thisTest(t)))
			return
		}
		forbidUserNamespaces(t)
		_, err := launcherFor(t, Policy{Engine: engine}).Start(t.Context(), shellCommand("true"))
		wantError(t, err, "user namespaces are not available", "seccomp=unconfined")
	})
}

func TestEachCauseOfMissingNamespacesHasItsFix(t *testing.T) {
	for setting, fix := range map[string]string{
		"/proc/sys/user/max_user_namespaces=0":                     "sysctl -w user.max_user_namespaces",
		"/proc/sys/kernel/unprivileged_userns_clone=0":             "unprivileged_userns_clone=1",
		"/proc/sys/kernel/apparmor_restrict_unprivileged_userns=1": "AppArmor profile",
	} {
		read := func(path string) string { return valueOf(setting, path, "=") }
		if advice := namespaceAdvice("cannot use the new namespaces: permission denied", read); !strings.Contains(advice, fix) {
			t.Errorf("%s: %q", setting, advice)
		}
		wantText(t, namespaceAdvice("python was not found on the box's PATH", read), "")
	}
}

// forbidUserNamespaces does to this process what Docker's default profile does.
func forbidUserNamespaces(t *testing.T) {
	const load, equal, anyBit, leave = 0x20, 0x15, 0x45, 0x06
	program := []unix.SockFilter{
		{Code: load}, {Code: equal, K: unix.SYS_UNSHARE, Jt: 1}, {Code: equal, K: unix.SYS_CLONE, Jf: 3},
		{Code: load, K: 16}, {Code: anyBit, K: unix.CLONE_NEWUSER, Jf: 1},
		{Code: leave, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}, {Code: leave, K: unix.SECCOMP_RET_ALLOW},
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
