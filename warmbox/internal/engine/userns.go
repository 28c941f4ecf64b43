package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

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
			"Start the container with `--security-opt systempaths=unconfined`, or in Kubernetes with `procMount: Unmasked`"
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
		return lead + "a seccomp filter forbids them, as Docker's default does. Start the container with " +
			"`--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`"
	case read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1":
		return lead + "AppArmor restricts them, as it does from Ubuntu 24.04. Give this program an AppArmor profile with `userns,`, " +
			"or run `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`"
	}
	return lead + "the kernel refused to make one. It needs CONFIG_USER_NS, and no chroot or security module in the way"
}
