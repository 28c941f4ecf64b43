package engine

import (
	"context"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/cgroup"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/join"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// nestingFlags let the reaper launch the starter, which takes the user's own id. They relax kern's
// filter for the reaper alone: the command is also under the built-in engine's, and has no capability.
// kern gives them to ordinary users only, so for root the host launches the starter, in finish.
func nestingFlags() []string {
	if hostfs.IsRoot() {
		return nil
	}
	return []string{"--privileged", "--cap-add", "SYS_ADMIN", "--cap-add", "SETFCAP", "--cap-add", "SETPCAP"}
}

// finish does the host's part of a kern box while its reaper is paused. init is the reaper's folder
// in /proc, and pid its number on a host with cgroups. It returns the socket of the starter, if it launched one, for the caller to close.
func (c *Child) finish(ctx context.Context, how Launch, spec *reaper.Spec, init, pid int) (starter []int, err error) {
	if c.group != nil && how.namespaces == 0 {
		if err := c.group.Take(pid); err != nil {
			return nil, err
		}
	}
	open := func(name string) (int, error) { return unix.Openat(init, name, unix.O_RDONLY|unix.O_CLOEXEC, 0) }
	box := join.New(open)
	if len(how.late) > 0 {
		if err := box.Apply(ctx, join.Change{Mounts: how.late, Layer: how.layer}); err != nil {
			return nil, err
		}
	}
	if how.BeforeCommand != nil {
		if err := how.BeforeCommand(init); err != nil {
			return nil, err
		}
	}
	if how.namespaces != 0 || len(spec.Starter) == 0 || !hostfs.IsRoot() {
		return nil, nil
	}
	program := join.Program{Argv: spec.Starter, Env: reaper.StarterEnv(), UID: spec.UID, GID: spec.GID}
	if how.capped() {
		program.Cgroup, err = otherCgroup(open)
		if err != nil {
			return nil, fmt.Errorf("cannot find the box's cgroup: %w", err)
		}
	}
	// Go raises this limit for itself, and gives the first one back to the processes that it starts.
	c.mu.Lock()
	err = unix.Prlimit(c.pid, unix.RLIMIT_NOFILE, nil, &program.OpenFiles)
	c.mu.Unlock()
	if err != nil {
		return nil, fmt.Errorf("cannot read kern's limits: %w", err)
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot make the box's channels (see `ulimit -n`): %w", err)
	}
	defer unix.Close(ends[1])
	program.Socket = ends[1]
	return ends[:1], box.Spawn(program)
}

// otherCgroup returns the folder of a process's cgroup, or "" if this program is in it too.
func otherCgroup(open func(string) (int, error)) (string, error) {
	fd, err := open("cgroup")
	if err != nil {
		return "", err
	}
	file := os.NewFile(uintptr(fd), "cgroup")
	defer file.Close()
	theirs, err := io.ReadAll(file)
	if dir := cgroup.In(string(theirs)); dir != cgroup.Of("self") {
		return dir, err
	}
	return "", err
}
