package engine

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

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
// in /proc. It returns the socket of the starter, if it launched one, for the caller to close.
func (c *Child) finish(ctx context.Context, how Launch, spec *reaper.Spec, init int) (starter []int, err error) {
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
	if len(spec.Starter) == 0 || !hostfs.IsRoot() {
		return nil, nil
	}
	program := join.Program{Argv: spec.Starter, Env: reaper.StarterEnv(), UID: spec.UID, GID: spec.GID}
	if how.cgroups {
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
	unified := func(table string) string {
		_, rest, _ := strings.Cut("\n"+table, "\n0::")
		path, _, _ := strings.Cut(rest, "\n")
		return path
	}
	if path := unified(string(theirs)); path != unified(hostfs.ReadSmall("/proc/self/cgroup")) {
		return "/sys/fs/cgroup" + path, err
	}
	return "", err
}
