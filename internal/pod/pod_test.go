package pod

import (
	"slices"
	"strings"
	"testing"
)

const hosts = `# Kubernetes-managed hosts file. w-0.old.team.svc
127.0.0.1	localhost
10.244.1.5	w-0.w.team.svc.cluster.local	w-0
10.0.0.9	w-0.example.co.uk w-1.w.team.svc.cluster.local
`

func TestAPodHasItsOwnNamesOnly(t *testing.T) {
	want := []string{"w-0", "w-0.w", "w-0.w.team", "w-0.w.team.svc", "w-0.w.team.svc.cluster.local"}
	for _, hostname := range []string{"w-0", "w-0.w.team.svc.cluster.local"} {
		if got := namesIn(hosts, hostname); !slices.Equal(got, want) {
			t.Errorf("%s: %q", hostname, got)
		}
	}
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	if Names() != nil {
		t.Error("there are names outside a pod")
	}
}

func FuzzNamesIn(f *testing.F) {
	f.Add(hosts)
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range namesIn(text, "w-0") {
			if name != "w-0" && !strings.HasPrefix(name, "w-0.") {
				t.Errorf("%q is not the pod's", name)
			}
		}
	})
}
