// Package pod tells whether this program runs in a Kubernetes pod, and what follows from that.
package pod

import (
	"os"
	"slices"
	"strings"
)

// Settings is a sentence with all that boxes need of a pod.
const Settings = "Give the pod `hostUsers: false`, and its container a securityContext with `runAsUser: 1000`, " +
	"`procMount: Unmasked`, `seccompProfile: {type: Unconfined}` and `appArmorProfile: {type: Unconfined}`"

// Inside goes by a variable that the kubelet gives every container.
func Inside() bool { return os.Getenv("KUBERNETES_SERVICE_HOST") != "" }

// Names returns the pod's own DNS names, and none outside a pod.
func Names() []string {
	if !Inside() {
		return nil
	}
	hostname, _ := os.Hostname()
	hosts, _ := os.ReadFile("/etc/hosts") // without it there is only the short name
	return namesIn(string(hosts), hostname)
}

// namesIn finds the full name that the kubelet wrote, and adds each shorter one that a search path completes.
func namesIn(hosts, hostname string) (names []string) {
	short, _, _ := strings.Cut(hostname, ".")
	if short == "" {
		return nil
	}
	names = []string{short}
	for line := range strings.Lines(hosts) {
		line, _, _ = strings.Cut(line, "#")
		for name := range strings.FieldsSeq(line) {
			labels := strings.Split(name, ".")
			if len(labels) < 4 || labels[0] != short || labels[3] != "svc" || slices.Contains(labels, "") {
				continue
			}
			names = append(names, strings.Join(labels[:2], "."), strings.Join(labels[:3], "."), strings.Join(labels[:4], "."), name)
		}
	}
	return names
}
