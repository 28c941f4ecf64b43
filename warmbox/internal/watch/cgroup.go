package watch

import (
	"errors"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/cgroup"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Caps are a box's caps, and which of them a cgroup enforces.
type Caps struct {
	Memory int64
	Pids   int
	CPUs   float64

	HardMemory, HardPids, HardCPUs bool
}

const kernsShare = 16 << 20 // kern may add room for its own supervisor

// Cgroup is the one that caps a box's memory. Its methods do nothing on nil.
type Cgroup struct {
	dir     string
	outer   []string // those above it that cap only this box, with kern's supervisor
	kills   int64    // as last read
	ungroup sync.Once
}

// FindCgroup reads back what was set for the box whose PID 1 is pid, and records it in caps.
func FindCgroup(pid int, caps *Caps) *Cgroup {
	return readCaps(cgroup.Of(strconv.Itoa(pid)), cgroup.Of("self"), caps)
}

// readCaps looks from dir upwards. A cgroup that also holds the host is not the box's own. If either
// is not known, it finds no cap, and so leaves all to the watchdog.
func readCaps(dir, host string, caps *Caps) (found *Cgroup) {
	capped := func(file string, most int64) bool {
		n := parse.LeadingNumber([]byte(hostfs.ReadSmall(filepath.Join(dir, file))))
		return n > 0 && n <= most
	}
	for ; host != "" && len(dir) > 1 && !hostfs.Within(host, dir); dir = filepath.Dir(dir) {
		switch {
		case !capped("memory.max", caps.Memory+kernsShare):
		case found == nil:
			caps.HardMemory, found = true, &Cgroup{dir: dir}
		case strings.HasSuffix(dir, ".scope"): // a slice holds other boxes too
			found.outer = append(found.outer, dir)
		}
		if capped("pids.max", int64(caps.Pids)+4*reaper.Threads) {
			caps.HardPids = true
		}
		if caps.CPUs > 0 && capped("cpu.max", 1<<62) {
			caps.HardCPUs = true
		}
	}
	return found
}

// SetMemory changes the cap. It creates no file, so it fails once the cgroup has gone.
func (c *Cgroup) SetMemory(bytes int64) error {
	if c == nil {
		return nil
	}
	write := func(dir string, bytes int64) error {
		return cgroup.Write(dir, "memory.max", strconv.FormatInt(bytes, 10))
	}
	for _, dir := range c.outer {
		if err := write(dir, bytes+kernsShare); err != nil {
			return err
		}
	}
	return write(c.dir, bytes)
}

// NewKill reports whether the kernel has killed for memory here since the last call.
func (c *Cgroup) NewKill() bool {
	if c == nil {
		return false
	}
	before := c.kills
	c.kills = max(before, cgroup.Kills(c.dir))
	return c.kills > before
}

// IsGone reports whether kern has removed the cgroup, and its count of kills with it.
func (c *Cgroup) IsGone() bool {
	return c != nil && errors.Is(unix.Access(c.dir, unix.F_OK), unix.ENOENT)
}

// EndedBox reports, once the box has ended, whether the kernel killed it for memory. kern's verdict
// covers the box's whole life, so it says nothing new after a kill that the box outlived.
func (c *Cgroup) EndedBox(verdict bool) bool {
	return c.NewKill() || verdict && (c == nil || c.kills == 0)
}

// FitPids lowers the cap on tasks to pids, and those of the processes that make the box. If the command
// keeps forking while those are counted, it keeps their spare room too.
func (c *Cgroup) FitPids(pids int, procs *Procfs) {
	if c == nil {
		return
	}
	read := func(name string) int { return int(parse.LeadingNumber([]byte(hostfs.ReadSmall(c.dir + "/" + name)))) }
	for range 8 {
		before, command := read("pids.current"), countThreads(procs.list())
		if before > command && before == read("pids.current") {
			_ = cgroup.Write(c.dir, "pids.max", strconv.Itoa(min(read("pids.max"), pids+before-command)))
			return
		}
	}
}

// Ungroup has the kernel kill one process at the cap, and not the whole box.
func (c *Cgroup) Ungroup() {
	if c != nil {
		c.ungroup.Do(func() { _ = cgroup.Write(c.dir, "memory.oom.group", "0") })
	}
}

// Spare has the kernel kill one process at the cap, and not the whole box, and choose main or its
// children before frozen, which may be 0. If it cannot, the box ends there instead.
func (c *Cgroup) Spare(frozen, main int) {
	if c == nil {
		return
	}
	c.Ungroup()
	scores := map[string]string{strconv.Itoa(frozen): hostfs.ReadSmall("/proc/self/oom_score_adj"), strconv.Itoa(main): "1000"}
	for pid := range strings.FieldsSeq(hostfs.ReadSmall(c.dir + "/cgroup.procs")) {
		names := strings.Fields(parse.ValueOf(hostfs.ReadSmall("/proc/"+pid+"/status"), "NSpid", ":"))
		if len(names) > 1 && scores[names[len(names)-1]] != "" {
			_ = cgroup.Write("/proc/"+pid, "oom_score_adj", scores[names[len(names)-1]])
		}
	}
}
