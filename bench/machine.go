package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// field returns what follows "name:" in a file under /proc, or "" if there is no such line.
func field(path, name string) string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if key, value, ok := strings.Cut(line, ":"); ok && strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func kilobytes(path, name string) float64 {
	value, _ := strconv.ParseFloat(strings.TrimSuffix(field(path, name), " kB"), 64)
	return value * 1024
}

// processTree lists a process and all its descendants.
func processTree(root int) []int {
	children := map[string][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			parent := field(fmt.Sprintf("/proc/%d/status", pid), "PPid")
			children[parent] = append(children[parent], pid)
		}
	}
	tree := []int{root}
	for i := 0; i < len(tree); i++ {
		tree = append(tree, children[strconv.Itoa(tree[i])]...)
	}
	return tree
}

// memory sums the processes' "Rss" or "Pss", in bytes. One that hides its maps counts with its whole RSS.
func memory(kind string, pids ...int) float64 {
	var total float64
	for _, pid := range pids {
		total += cmp.Or(kilobytes(fmt.Sprintf("/proc/%d/smaps_rollup", pid), kind), kilobytes(fmt.Sprintf("/proc/%d/status", pid), "VmRSS"))
	}
	return total
}

// footprint is the processes' PSS with their page tables, which forks do not share.
func footprint(pids []int) float64 {
	total := memory("Pss", pids...)
	for _, pid := range pids {
		total += kilobytes(fmt.Sprintf("/proc/%d/status", pid), "VmPTE")
	}
	return total
}

func availableMemory() float64 { return kilobytes("/proc/meminfo", "MemAvailable") }

// cpuTime sums the processes' CPU clocks, which are exact where /proc counts whole ticks.
func cpuTime(pids []int) time.Duration {
	var total time.Duration
	for _, pid := range pids {
		var used unix.Timespec
		if unix.ClockGettime(^int32(pid)<<3|2, &used) == nil { // the id that clock_getcpuclockid(3) gives
			total += time.Duration(used.Nano())
		}
	}
	return total
}

// busyShare watches for a moment, and returns the share of all processors that is in use.
func busyShare() float64 {
	read := func() (busy, idle float64) {
		var user, nice, system float64
		text, _ := os.ReadFile("/proc/stat")
		_, _ = fmt.Sscanf(string(text), "cpu %f %f %f %f", &user, &nice, &system, &idle)
		return user + nice + system, idle
	}
	busy, idle := read()
	time.Sleep(300 * time.Millisecond)
	busyAfter, idleAfter := read()
	return (busyAfter - busy) / (busyAfter - busy + idleAfter - idle)
}

// describe returns the hardware and versions, as a Markdown list.
func (l *lab) describe() (string, error) {
	const versions = `
import importlib.metadata, platform
names = "ipython ipykernel pyzmq jupyter_client jupyter_server nbclient papermill pandas kern-sandbox".split()
print(", ".join(["Python " + platform.python_version(), *(f"{n} {importlib.metadata.version(n)}" for n in names)]))`
	found := []string{"Go " + strings.TrimPrefix(runtime.Version(), "go")}
	for _, argv := range [][]string{
		{l.tool("venv/bin/kern"), "--version"},
		{l.node(), "-p", "'Node ' + process.versions.node"},
		{l.python(), "-c", versions},
	} {
		text, err := l.output(argv...)
		if err != nil {
			return "", err
		}
		found = append(found, text)
	}
	found = append(found, fmt.Sprintf("xeus-python %s (on Python %s)", l.condaVersion("xeus-python"), l.condaVersion("python")))
	var system unix.Utsname
	if err := unix.Uname(&system); err != nil {
		return "", err
	}
	release, _, _ := strings.Cut(unix.ByteSliceToString(system.Release[:]), "-")
	return fmt.Sprintf("- Hardware: %s, %d cores, %.0f GiB, Linux %s on %s\n- Versions: %s\n",
		field("/proc/cpuinfo", "model name"), runtime.NumCPU(), kilobytes("/proc/meminfo", "MemTotal")/(1<<30),
		release, runtime.GOARCH, strings.Join(found, ", ")), nil
}

func (l *lab) condaVersion(name string) string {
	records, _ := filepath.Glob(l.tool("xeus/conda-meta/" + name + "-[0-9]*.json"))
	if len(records) == 0 {
		return "unknown"
	}
	version, _, _ := strings.Cut(strings.TrimPrefix(filepath.Base(records[0]), name+"-"), "-")
	return version
}
