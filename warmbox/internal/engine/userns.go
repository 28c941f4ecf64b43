package engine

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/pod"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
)

// explain turns what an engine said as it failed into an error. Where the host forbids user
// namespaces, the error leads with the cause and the fix.
func explain(said string) error {
	read := func(path string) string { return strings.TrimSpace(hostfs.ReadSmall(path)) }
	if advice := namespaceAdvice(said, read, filterRefusesNamespaces); advice != "" {
		return fmt.Errorf("%s (%s)", advice, said)
	}
	return errors.New(said)
}

// filterRefusesNamespaces asks for a user namespace, which the kernel never gives a program with several
// threads. It says EINVAL before it asks AppArmor, so any other answer is a seccomp filter's.
func filterRefusesNamespaces() bool { return !errors.Is(unix.Unshare(unix.CLONE_NEWUSER), unix.EINVAL) }

// hasUnusualAccessTimes reports whether a table of mounts has /proc with other than the default.
func hasUnusualAccessTimes(mounts string) (unusual bool) {
	for line := range strings.Lines(mounts) {
		if fields := strings.Fields(line); len(fields) > 3 && fields[1] == "/proc" {
			unusual = !strings.Contains(fields[3], "relatime") || strings.Contains(fields[3], "nodiratime")
		}
	}
	return unusual
}

// containerFix returns the advice for Docker, or in a pod all of a pod's settings.
func containerFix(docker string) string {
	if pod.Inside() {
		return pod.Settings
	}
	return docker
}

// isPowerlessRoot reports whether a /proc/PID/status is that of uid 0 without CAP_SETFCAP, which Linux
// does not let into a user namespace.
func isPowerlessRoot(status string) bool {
	ids := strings.Fields(parse.ValueOf(status, "Uid", ":"))
	held, err := strconv.ParseUint(parse.ValueOf(status, "CapEff", ":"), 16, 64)
	return len(ids) > 1 && ids[1] == "0" && err == nil && held&(1<<unix.CAP_SETFCAP) == 0
}

func namespaceAdvice(said string, read func(path string) string, filterRefuses func() bool) string {
	said = strings.ToLower(said)
	mentions := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(said, word) })
	}
	const lead = "user namespaces are not available: "
	if mentions("mount(proc") && mentions("not permitted") && hasUnusualAccessTimes(read("/proc/self/mounts")) {
		return "kern cannot mount a box's /proc, because the host's is mounted with noatime or its like. " +
			"Use --engine builtin, or run `sudo mount -o remount,relatime,diratime /proc`"
	}
	if mentions("mount /proc:", "mount(proc") && mentions("not permitted") {
		return "a box cannot mount its own /proc, because this container hides parts of its /proc. " +
			containerFix("Start the container with `--security-opt systempaths=unconfined`")
	}
	if pod.Inside() && mentions("mount") && mentions("permission denied") {
		return "a box cannot mount its files, which a pod's default AppArmor profile forbids. " + pod.Settings
	}
	if !mentions("namespaces", "unshare", "uid_map", "gid_map", "setgroups", "userns") ||
		!mentions("not permitted", "denied", "no space left", "invalid argument", "unavailable", "disabled", "restrict") {
		return ""
	}
	switch {
	case read("/proc/sys/user/max_user_namespaces") == "0":
		return lead + "user.max_user_namespaces is 0. Run `sudo sysctl -w user.max_user_namespaces=15000`"
	case mentions("no space left"):
		return lead + "a limit under /proc/sys/user has been reached. Close some boxes, or raise user.max_user_namespaces with sysctl"
	case mentions("temporarily unavailable"):
		return ""
	case read("/proc/sys/kernel/unprivileged_userns_clone") == "0":
		return lead + "kernel.unprivileged_userns_clone is 0. Run `sudo sysctl -w kernel.unprivileged_userns_clone=1`"
	case parse.ValueOf(read("/proc/self/status"), "Seccomp", ":") == "2" && filterRefuses():
		return lead + "a seccomp filter forbids them, as a container's default does. " + containerFix("Start the container with "+
			"`--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`")
	case isPowerlessRoot(read("/proc/self/status")):
		return lead + "uid 0 needs CAP_SETFCAP to use one. " + containerFix("Run as another user, as with `docker run --user 1000`")
	case read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1":
		return lead + "AppArmor restricts them, as it does from Ubuntu 24.04. Give this program an AppArmor profile with `userns,`, " +
			"or run `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`"
	case pod.Inside():
		return lead + "the kernel refused to make one. " + pod.Settings
	}
	return lead + "the kernel refused to make one. It needs CONFIG_USER_NS, and no chroot or security module in the way"
}
