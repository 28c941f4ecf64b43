package cgroup

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
)

const (
	prefix   = "kern-kernel-"
	hostLeaf = prefix + "host"

	// maxTries bounds the races with another program that sets up or clears the same group.
	maxTries = 8
	// emptyWithin is how long killed processes get to leave a group.
	emptyWithin = 5 * time.Second
	cpuPeriod   = 100_000 // microseconds
)

// serial numbers this program's groups.
var serial atomic.Int64

// Parent holds the groups of one launcher's boxes. It is safe for concurrent use.
type Parent struct {
	dir  string
	cpus bool
}

// Open makes a Parent whose groups cap memory and pids, and with cpus also CPU time if that controller
// was delegated. The error says why this host gives none. The caller closes the result.
func Open(cpus bool) (*Parent, error) {
	base, err := findDelegated()
	if err != nil {
		return nil, err
	}
	sweep(base)
	p := &Parent{dir: filepath.Join(base, fmt.Sprintf("%s%d-%d", prefix, os.Getpid(), serial.Add(1)))}
	p.cpus = cpus && hasController(base, "cpu")
	wanted := "+memory +pids"
	if p.cpus {
		wanted += " +cpu"
	}
	for range maxTries {
		err = os.MkdirAll(p.dir, 0o755)
		if err == nil {
			err = Write(base, "cgroup.subtree_control", wanted)
		}
		if errors.Is(err, unix.EBUSY) {
			_ = os.Mkdir(filepath.Join(base, hostLeaf), 0o755) // the next try shows a failure
			moveAll(base, filepath.Join(base, hostLeaf))
		} else if err == nil {
			err = Write(p.dir, "cgroup.subtree_control", wanted)
		}
		if err == nil {
			return p, nil
		}
	}
	_ = p.Close() // err is the one to report
	return nil, fmt.Errorf("the cgroup %s cannot be divided (%w)", base, err)
}

// CapsCPUs reports whether the groups can cap CPU time. p may be nil.
func (p *Parent) CapsCPUs() bool { return p != nil && p.cpus }

// Close is called once every box has ended. The last Parent in a delegated group puts that back as
// it was. p may be nil.
func (p *Parent) Close() error {
	if p == nil {
		return nil
	}
	err := remove(p.dir, emptyWithin)
	base := filepath.Dir(p.dir)
	leaf := filepath.Join(base, hostLeaf)
	sweep(base)
	if slices.Equal(children(base), []string{leaf}) && Write(base, "cgroup.subtree_control", "-memory -pids -cpu") == nil {
		for tries := 0; errors.Is(unix.Rmdir(leaf), unix.EBUSY) && tries < maxTries; tries++ {
			moveAll(leaf, base)
		}
	}
	return err
}

// Caps are the limits of a Group. CPUs may be 0.
type Caps struct {
	Memory int64
	Tasks  int
	CPUs   float64
}

// Group is one box's cgroup.
type Group struct{ Dir string }

// NewGroup makes a group with no caps yet. The caller removes it.
func (p *Parent) NewGroup() (*Group, error) {
	g := &Group{filepath.Join(p.dir, "box-"+strconv.FormatInt(serial.Add(1), 10))}
	if err := os.Mkdir(g.Dir, 0o755); err != nil {
		return nil, fmt.Errorf("cannot make the box's cgroup: %w", err)
	}
	return g, nil
}

// Cap sets the limits. At the memory cap, the kernel kills every process in the group.
func (g *Group) Cap(caps Caps) error {
	swapErr := Write(g.Dir, "memory.swap.max", "0")
	if errors.Is(swapErr, unix.ENOENT) { // this kernel has no swap, or does not count it
		swapErr = nil
	}
	err := errors.Join(swapErr, Write(g.Dir, "memory.max", strconv.FormatInt(caps.Memory, 10)),
		Write(g.Dir, "memory.oom.group", "1"), Write(g.Dir, "pids.max", strconv.Itoa(caps.Tasks)))
	if err == nil && caps.CPUs > 0 {
		err = Write(g.Dir, "cpu.max", fmt.Sprintf("%d %d", int64(math.Round(caps.CPUs*cpuPeriod)), cpuPeriod))
	}
	if err != nil {
		return fmt.Errorf("cannot set the box's limits: %w", err)
	}
	return nil
}

// Take moves a process into the group.
func (g *Group) Take(pid int) error {
	if pid <= 0 { // which would stand for this program
		return errors.New("cannot move the box to its cgroup: its process is not known")
	}
	if err := Write(g.Dir, "cgroup.procs", strconv.Itoa(pid)); err != nil {
		return fmt.Errorf("cannot move the box to its cgroup: %w", err)
	}
	return nil
}

// Remove waits for the group's processes, which have been killed, and removes it. If it cannot,
// Parent.Close tries again. g may be nil.
func (g *Group) Remove() {
	if g != nil {
		_ = remove(g.Dir, emptyWithin)
	}
}

// Write sets one of a group's files. It creates none, so it fails once the group has gone.
func Write(dir, name, value string) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}

// Kills returns how many processes the kernel has killed in a group for want of memory.
func Kills(dir string) int64 {
	return parse.LeadingNumber([]byte(parse.ValueOf(hostfs.ReadSmall(dir+"/memory.events"), "oom_kill", " ")))
}

// moveAll moves the processes of one group to another. One that ends or forks meanwhile is left to the next call.
func moveAll(from, to string) {
	for pid := range strings.FieldsSeq(hostfs.ReadSmall(filepath.Join(from, "cgroup.procs"))) {
		_ = Write(to, "cgroup.procs", pid)
	}
}

func children(dir string) (groups []string) {
	for _, entry := range hostfs.EntriesOf(dir, 0) {
		if entry.IsDir() {
			groups = append(groups, filepath.Join(dir, entry.Name()))
		}
	}
	return groups
}

// remove deletes a group and those below it, and waits up to patience for processes to leave them.
func remove(dir string, patience time.Duration) error {
	for pause, end := 200*time.Microsecond, time.Now().Add(patience); ; pause += pause / 2 {
		err := unix.Rmdir(dir)
		if errors.Is(err, unix.EBUSY) {
			for _, child := range children(dir) {
				_ = remove(child, 0) // dir then stays busy
			}
			err = unix.Rmdir(dir)
		}
		if err == nil || errors.Is(err, unix.ENOENT) {
			return nil
		}
		if !errors.Is(err, unix.EBUSY) || !time.Now().Before(end) {
			return fmt.Errorf("cannot remove the cgroup %s: %w", dir, err)
		}
		time.Sleep(pause)
	}
}

// sweep removes the groups of programs that were killed. Their boxes died with them.
func sweep(base string) {
	for _, dir := range hostfs.PathsIn(base, prefix+"*-*") {
		owner, _, _ := strings.Cut(strings.TrimPrefix(filepath.Base(dir), prefix), "-")
		if pid, err := strconv.Atoi(owner); err == nil && pid > 0 && hostfs.HasEnded(pid) {
			_ = remove(dir, 0) // the next sweep tries again
		}
	}
}
