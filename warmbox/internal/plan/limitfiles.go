package plan

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

const (
	// limitsDir is where a box sees the folder that holds the made-up cgroup.
	limitsDir = layout.Own + "/limits"
	// cgroupLink is the middle of the way from layout.Cgroup to limitsDir, under kern.
	cgroupLink = reaper.ShmDir + "/.cgroup"
	cpuPeriod  = 100_000 // microseconds
)

// LimitFiles stands in for the cgroup of boxes that have none, so that libraries which size
// themselves by its files see the limits that the watchdog enforces. The files lie in a scratch
// folder that the boxes share read-only, so a change reaches those that run. It is safe for
// concurrent use.
type LimitFiles struct {
	pids int
	cpus float64
	own  func() map[string]string // ownCgroups, as the first box found them

	mu      sync.Mutex // no other lock is taken under it
	memory  int64
	scratch *hostdirs.Scratch // nil until a box needs it
}

// NewLimitFiles returns the files for these limits. cpus may be 0. The caller closes them.
func NewLimitFiles(memory int64, pids int, cpus float64) *LimitFiles {
	return &LimitFiles{memory: memory, pids: pids, cpus: cpus, own: sync.OnceValue(ownCgroups)}
}

// SetMemory changes the memory limit. Each file is replaced in one step.
func (f *LimitFiles) SetMemory(bytes int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.memory = bytes
	if !f.exists() {
		return nil
	}
	for name, text := range f.contents(f.own()) {
		if path := f.scratch.Path + "/files/cgroup/" + name; hostfs.ReadSmall(path) != text+"\n" {
			temp := f.scratch.Path + "/new"
			if err := os.WriteFile(temp, []byte(text+"\n"), 0o644); err != nil {
				return fmt.Errorf("cannot write the box's limits: %w", err)
			}
			if err := os.Rename(temp, path); err != nil {
				return fmt.Errorf("cannot write the box's limits: %w", err)
			}
		}
	}
	return nil
}

func (f *LimitFiles) exists() bool { return f.scratch != nil && hostfs.IsDir(f.scratch.Path+"/link") }

// AddTo shows the files at layout.Cgroup.
//
// kern mounts a real cgroup there after every volume, unless it finds a link that leads nowhere. With
// linked, the way to the files is such a link until the reaper makes the one that AddTo returns.
func (f *LimitFiles) AddTo(p *Plan, linked bool) ([]reaper.Link, error) {
	own := f.own()
	dir, err := f.folder(own)
	if err != nil {
		return nil, fmt.Errorf("cannot write the box's limits in a temporary folder (set TMPDIR to another): %w", err)
	}
	// The JVM looks for cgroups in the table of mounts, and then reads below the paths that it gives.
	// So the real ones are mounted, and then covered.
	for controller, source := range own {
		p.covered = append(p.covered, reaper.Mount{
			Source: source, Target: filepath.Join(limitsDir, "cgroup", controller), ReadOnly: true, Covered: true,
		})
	}
	shown, links := dir+"/files", []reaper.Link(nil)
	if linked {
		shown, links = dir+"/link", []reaper.Link{{Path: cgroupLink, To: limitsDir + "/cgroup"}}
	}
	return links, errors.Join(
		p.Add(Mount{Source: dir + "/files", Target: limitsDir, ReadOnly: true}),
		p.Add(Mount{Source: shown, Target: filepath.Dir(layout.Cgroup), ReadOnly: true}))
}

// folder makes the scratch folder, also again if it has been removed, and returns its real path.
func (f *LimitFiles) folder(own map[string]string) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.exists() {
		return hostfs.RealPath(f.scratch.Path), nil
	}
	_ = f.remove() // what is left of it
	scratch, err := hostdirs.NewScratch("limits")
	if err != nil {
		return "", err
	}
	for name, text := range f.contents(own) {
		err = errors.Join(err, writeNew(scratch.Path+"/files/cgroup/"+name, text+"\n"))
	}
	if err := errors.Join(err, linkNew(cgroupLink, scratch.Path+"/link/cgroup")); err != nil {
		return "", errors.Join(err, scratch.Remove())
	}
	f.scratch = scratch
	return hostfs.RealPath(scratch.Path), nil
}

// contents maps each file to its text. A limit on this program itself, as in a container, shows
// where it is the lower one. Use is not tracked, and reads as none.
func (f *LimitFiles) contents(own map[string]string) map[string]string {
	read := func(controller, file string) string { return hostfs.ReadSmall(hostfs.Under(own[controller], file)) }
	number := func(text string) int64 { return parse.LeadingNumber([]byte(text)) }
	share := func(quota, period string) int64 { return number(quota) * cpuPeriod / max(1, number(period)) }
	memory := lowest(f.memory, number(read("memory", "memory.limit_in_bytes")))
	quota := lowest(int64(f.cpus*cpuPeriod), share(read("cpu", "cpu.cfs_quota_us"), read("cpu", "cpu.cfs_period_us")))
	for dir := own[""]; hostfs.Within(dir, layout.Cgroup); dir = filepath.Dir(dir) {
		hostQuota, hostPeriod, _ := strings.Cut(hostfs.ReadSmall(dir+"/cpu.max"), " ")
		memory, quota = lowest(memory, number(hostfs.ReadSmall(dir+"/memory.max"))), lowest(quota, share(hostQuota, hostPeriod))
	}

	bytes, period := strconv.FormatInt(memory, 10), strconv.Itoa(cpuPeriod)
	quotaV1, quotaV2 := "-1", "max"
	if quota > 0 {
		quotaV1, quotaV2 = strconv.FormatInt(quota, 10), strconv.FormatInt(quota, 10)
	}
	files := map[string]string{
		"cgroup.controllers": "cpu memory pids", "cpu.max": quotaV2 + " " + period, "pids.max": strconv.Itoa(f.pids),
		"memory.max": bytes, "memory.high": "max", "memory.swap.max": "0", "memory.current": "0",
	}
	if own["memory"] != "" { // /proc/self/cgroup sends readers to the files of version 1
		files["memory/memory.limit_in_bytes"], files["memory/memory.soft_limit_in_bytes"] = bytes, bytes
		files["memory/memory.usage_in_bytes"] = "0"
		files["cpu/cpu.cfs_quota_us"], files["cpu/cpu.cfs_period_us"] = quotaV1, period
	}
	return files
}

// lowest returns the least of the limits that are above 0, or 0.
func lowest(limits ...int64) int64 {
	limits = slices.DeleteFunc(limits, func(limit int64) bool { return limit <= 0 })
	if len(limits) == 0 {
		return 0
	}
	return slices.Min(limits)
}

// ownCgroups returns the folders of this program's cgroups: under "" that of version 2, or else one for
// each controller of version 1 that the JVM insists on.
func ownCgroups() map[string]string {
	own := map[string]string{}
	for line := range strings.Lines(hostfs.ReadSmall("/proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) < 3 {
			continue
		}
		controller, _, _ := strings.Cut(fields[1], ",")
		if !slices.Contains([]string{"", "memory", "cpu", "cpuacct", "cpuset"}, controller) {
			continue
		}
		// A container may have only its own part of the tree mounted.
		root := filepath.Join(layout.Cgroup, fields[1])
		for _, dir := range []string{filepath.Join(root, fields[2]), root} {
			if hostfs.Within(dir, root) && isCgroup(dir) {
				own[controller] = hostfs.RealPath(dir)
				break
			}
		}
	}
	return own
}

func isCgroup(dir string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(dir, &fs) == nil && (fs.Type == unix.CGROUP2_SUPER_MAGIC || fs.Type == unix.CGROUP_SUPER_MAGIC)
}

// Close removes the files.
func (f *LimitFiles) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.remove()
}

func (f *LimitFiles) remove() error {
	scratch := f.scratch
	f.scratch = nil
	if scratch == nil {
		return nil
	}
	return scratch.Remove()
}
