package doctor

import (
	"fmt"

	"github.com/kern-kernel/kern-kernel/internal/pod"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// containerChecks reports the memory limit that all boxes share and, in a pod, what the pod needs.
func containerChecks(cellsRun bool) (checks []check) {
	if pod.Inside() && cellsRun {
		checks = append(checks, check{"pod", checkOK, "its settings let boxes start", ""})
	} else if pod.Inside() {
		checks = append(checks, check{"pod", checkNote, "boxes need settings that a pod lacks by default", pod.Settings + "."})
	}
	container, err := warmbox.GuardContainer(func(int64, int64) {}) // no box is left to end
	if err != nil {
		return append(checks, check{"total", checkNote, "`serve` cannot start", err.Error()})
	}
	defer container.Close()
	switch used, limit := container.Memory(); {
	case limit > 0:
		detail := fmt.Sprintf("%s of memory for all boxes together, of which %s is in use", units.DescribeSize(limit), units.DescribeSize(used))
		checks = append(checks, check{"total", checkOK, detail, ""})
	case pod.Inside():
		checks = append(checks, check{"total", checkNote, "no memory limit was found, so boxes can fill the node",
			"Set resources.limits.memory on the container, and use nodes with cgroup v2."})
	}
	return checks
}
