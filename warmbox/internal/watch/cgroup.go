package watch

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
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

const (
	cgroupRoot = layout.Cgroup
	kernsShare = 16 << 20 // kern may add room for its own supervisor
)

// Cgroup is the one that caps a box's memory. Its methods do nothing on nil.
type Cgroup struct {
	dir     string
	outer   []string // those above it that cap only this box, with kern's supervisor
	kills   int64    // as last read
	ungroup sync.Once
}

// HasCgroups reports whether the host has cgroup v2.
func HasCgroups() bool {
	var fs unix.Statfs_t
	return unix.Statfs(cgroupRoot, &fs) == nil && fs.Type == unix.CGROUP2_SUPER_MAGIC
}

// IsDelegated reports, on a host with cgroup v2, whether this user may make a cgroup with a memory cap:
// beside or above its own, or under the user's systemd.
func IsDelegated() bool {
	uid := strconv.Itoa(os.Geteuid())
	dirs := []string{cgroupRoot + "/user.slice/user-" + uid + ".slice/user@" + uid + ".service"}
	for dir := cgroupOf("self"); hostfs.Within(dir, cgroupRoot); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return slices.ContainsFunc(dirs, func(dir string) bool {
		return unix.Access(dir, unix.W_OK) == nil && strings.Contains(hostfs.ReadSmall(dir+"/cgroup.subtree_control"), "memory")
	})
}

func cgroupOf(process string) string {
	return filepath.Join(cgroupRoot, parse.ValueOf(hostfs.ReadSmall("/proc/"+process+"/cgroup"), "0", "::"))
}

// FindCgroup reads back what kern set for the box whose PID 1 is pid, and records it in caps.
func FindCgroup(pid int, caps *Caps) *Cgroup {
	return readCaps(cgroupOf(strconv.Itoa(pid)), cgroupOf("self"), caps)
}

// readCaps looks from dir upwards. A cgroup that also holds the host is not the box's own.
func readCaps(dir, host string, caps *Caps) (found *Cgroup) {
	capped := func(file string, most int64) bool {
		n := parse.LeadingNumber([]byte(hostfs.ReadSmall(filepath.Join(dir, file))))
		return n > 0 && n <= most
	}
	for ; !hostfs.Within(host, dir); dir = filepath.Dir(dir) {
		switch {
		case !capped("memory.max", caps.Memory+kernsShare):
		case found == nil:
			caps.HardMemory, found = true, &Cgroup{dir: dir}
		case strings.HasSuffix(dir, ".scope"): // a slice holds other boxes too
			found.outer = append(found.outer, dir)
		}
		if capped("pids.max", int64(caps.Pids)+2*reaper.Threads) {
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
		file, err := os.OpenFile(filepath.Join(dir, "memory.max"), os.O_WRONLY|os.O_TRUNC, 0)
		if err != nil {
			return err
		}
		_, err = file.WriteString(strconv.FormatInt(bytes, 10))
		return errors.Join(err, file.Close())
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
	c.kills = max(before, parse.LeadingNumber([]byte(parse.ValueOf(hostfs.ReadSmall(filepath.Join(c.dir, "memory.events")), "oom_kill", " "))))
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

// SpareOthers asks the kernel to kill the largest process at the cap, and not the whole box with
// its frozen copies. If it cannot, the box ends there instead.
func (c *Cgroup) SpareOthers() {
	if c != nil {
		c.ungroup.Do(func() { _ = os.WriteFile(filepath.Join(c.dir, "memory.oom.group"), []byte("0"), 0o644) })
	}
}
