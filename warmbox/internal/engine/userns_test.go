package engine

import (
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
)

func TestEachCauseOfMissingNamespacesHasItsFix(t *testing.T) {
	for setting, fix := range map[string]string{
		"/proc/sys/user/max_user_namespaces=0":                     "sysctl -w user.max_user_namespaces",
		"/proc/sys/kernel/unprivileged_userns_clone=0":             "unprivileged_userns_clone=1",
		"/proc/sys/kernel/apparmor_restrict_unprivileged_userns=1": "AppArmor profile",
	} {
		read := func(path string) string { return parse.ValueOf(setting, path, "=") }
		if advice := namespaceAdvice("cannot use the new namespaces: permission denied", read, nil); !strings.Contains(advice, fix) {
			t.Errorf("%s: %q", setting, advice)
		}
		boxtest.WantText(t, namespaceAdvice("python was not found on the box's PATH", read, nil), "")
	}
}

// Docker on Ubuntu 24.04 has both restrictions, and a service there may have a filter that allows namespaces.
func TestAFilterIsBlamedOnlyIfItRefuses(t *testing.T) {
	host := map[string]string{"/proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1", "/proc/self/status": "Seccomp:\t2"}
	for refuses, cause := range map[bool]string{true: "a seccomp filter forbids", false: "AppArmor restricts"} {
		advice := namespaceAdvice("cannot create namespaces: operation not permitted",
			func(path string) string { return host[path] }, func() bool { return refuses })
		if !strings.Contains(advice, cause) {
			t.Errorf("got %q, want %q", advice, cause)
		}
	}
	if filterRefusesNamespaces() {
		t.Error("this host, where boxes start, is said to refuse namespaces")
	}
}

func TestAPodIsGivenAPodsSettings(t *testing.T) {
	const root = "Uid:\t0\t0\t0\t0\nCapEff:\t0000000000000000\n"
	for _, c := range []struct{ said, status, cause, docker string }{
		{"cannot create namespaces: operation not permitted", "Seccomp:\t2", "seccomp filter", "seccomp=unconfined"},
		{"mount /proc: operation not permitted", "", "hides parts of its /proc", "systempaths=unconfined"},
		{"cannot create namespaces: operation not permitted", root, "CAP_SETFCAP", "--user 1000"},
		{"cannot create namespaces: operation not permitted", "", "the kernel refused", "CONFIG_USER_NS"},
	} {
		read := func(path string) string { return map[string]string{"/proc/self/status": c.status}[path] }
		for variable, fix := range map[string]string{"": c.docker, "10.96.0.1": "`hostUsers: false`"} {
			t.Setenv("KUBERNETES_SERVICE_HOST", variable)
			advice := namespaceAdvice(c.said, read, func() bool { return true })
			if !strings.Contains(advice, c.cause) || !strings.Contains(advice, fix) || variable != "" && strings.Contains(advice, c.docker) {
				t.Errorf("got %q, want %q and %q", advice, c.cause, fix)
			}
		}
	}
}
