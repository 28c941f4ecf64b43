package warmbox

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

var errSoftLimits = errors.New("--require-limits needs hard caps, and this host gives kern no cgroup v2 with the memory and pids " +
	"controllers: run in a systemd user session or a unit with Delegate=yes, or drop --require-limits to use the watchdog")

// cgroup is the one that caps a box's memory. Its methods do nothing on nil.
type cgroup struct {
	dir     string
	kills   int64 // as last read
	ungroup sync.Once
}

func hasCgroups() bool {
	var fs unix.Statfs_t
	return unix.Statfs(cgroupRoot, &fs) == nil && fs.Type == unix.CGROUP2_SUPER_MAGIC
}

func cgroupOf(process string) string {
	return filepath.Join(cgroupRoot, valueOf(readSmall("/proc/"+process+"/cgroup"), "0", "::"))
}

// findCgroup reads back what kern set for the box whose PID 1 is pid, and records it in limits.
func findCgroup(pid int, limits *Limits) *cgroup {
	return readCaps(cgroupOf(strconv.Itoa(pid)), cgroupOf("self"), limits)
}

// readCaps looks from dir upwards. A cgroup that also holds the host is not the box's own.
func readCaps(dir, host string, limits *Limits) (found *cgroup) {
	capped := func(file string, most int64) bool {
		n := leadingNumber([]byte(readSmall(filepath.Join(dir, file))))
		return n > 0 && n <= most
	}
	for ; !within(host, dir); dir = filepath.Dir(dir) {
		const kernsShare = 16 << 20 // kern may add room for its own supervisor
		if found == nil && capped("memory.max", limits.Memory+kernsShare) {
			limits.MemoryBy, found = byCgroup, &cgroup{dir: dir}
		}
		if capped("pids.max", int64(limits.Pids)+2*reaperThreads) {
			limits.PidsBy = byCgroup
		}
		if limits.CPUs > 0 && capped("cpu.max", 1<<62) {
			limits.CPUsBy = byCgroup
		}
	}
	return found
}

// newKill reports whether the kernel has killed for memory here since the last call.
func (c *cgroup) newKill() bool {
	if c == nil {
		return false
	}
	before := c.kills
	c.kills = max(before, leadingNumber([]byte(valueOf(readSmall(filepath.Join(c.dir, "memory.events")), "oom_kill", " "))))
	return c.kills > before
}

// isGone reports whether kern has removed the cgroup, and its count of kills with it.
func (c *cgroup) isGone() bool {
	return c != nil && errors.Is(unix.Access(c.dir, unix.F_OK), unix.ENOENT)
}

// endedBox reports, once the box has ended, whether the kernel killed it for memory. kern's verdict
// covers the box's whole life, so it says nothing new after a kill that the box outlived.
func (c *cgroup) endedBox(verdict bool) bool {
	return c.newKill() || verdict && (c == nil || c.kills == 0)
}

// spareOthers asks the kernel to kill the largest process at the cap, and not the whole box with
// its frozen copies. If it cannot, the box ends there instead.
func (c *cgroup) spareOthers() {
	if c != nil {
		c.ungroup.Do(func() { _ = os.WriteFile(filepath.Join(c.dir, "memory.oom.group"), []byte("0"), 0o644) })
	}
}

// reportedOOM reads kern's last word, which outlasts the cgroup. Its third byte is 1 after a kill for memory.
func (c *child) reportedOOM() bool {
	if c.verdict < 0 {
		return false
	}
	var verdict [4]byte
	n, _ := unix.Read(c.verdict, verdict[:])
	return n >= 3 && verdict[2] == 1
}
