package warmbox

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/engine"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/filter"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/gate"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/treecopy"
)

// Invitation is what a process of a box's host needs to come to the box. With one thread, it must:
//
//  1. call setns(Files[0], Namespaces, Pass...);
//  2. drop every capability, also from its bounding set;
//  3. call setns(-1, 0, Pass...);
//  4. fork twice, so that the second child is an orphan in the box, and exit.
type Invitation struct {
	Namespaces int
	Pass       [3]int
	// Files are a pidfd of the box's PID 1, and the command's ends of Control, Stdout and Stderr.
	Files []int
}

// vacancy is what a nested box has until a process has come.
type vacancy struct {
	streams    reaper.Streams
	closing    sync.Once
	namespaces int
	spec       *reaper.Spec
	ready      chan struct{} // has a value once the reaper has taken spec
}

// Admit makes a process from the host the main one of a box from [Launcher.Nest]. It is called once.
// send passes the invitation on, and only borrows its files. arrival then returns the pid that the process
// has in this box, which need not be trusted. After an error the caller must close the box.
func (b *Box) Admit(ctx context.Context, send func(Invitation) error, arrival func() (pid int, err error)) error {
	v := b.vacancy
	pass := b.nesting.family.Gate.Issue(gate.Destination{
		Namespaces: v.namespaces, Prepare: b.prepareGuest, IsEmpty: func() bool { return len(b.procs.Pids()) == 0 },
	})
	defer pass.Close()
	err := send(Invitation{
		Namespaces: v.namespaces, Pass: [3]int{filter.GateMark, int(pass.Ticket[0]), int(pass.Ticket[1])},
		Files: []int{b.child.Door(), v.streams.Control, v.streams.Stdout, v.streams.Stderr},
	})
	v.closeStreams()
	if err != nil {
		return err
	}
	pid, err := arrival()
	joiner, refusal := pass.Use()
	if err != nil || refusal != nil {
		return cmp.Or(err, refusal)
	}
	defer context.AfterFunc(ctx, func() { _ = joiner.SetReadDeadline(time.Unix(1, 0)) })()
	if err := engine.AwaitExit(joiner); err != nil {
		return errors.New("the process that came to the new box did not leave its host")
	}
	b.mu.Lock()
	main, err := b.track(pid)
	if err == nil {
		b.main = main
	}
	b.mu.Unlock()
	if err != nil {
		return err
	}
	if err := b.child.Send(v.spec); err != nil {
		return errEnded
	}
	select {
	case <-v.ready:
		b.cgroup.FitPids(b.caps.Pids, b.procs)
		return nil
	case <-b.ended:
		return errEnded
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// closeStreams may be called again, and on nil.
func (v *vacancy) closeStreams() {
	if v != nil {
		v.closing.Do(func() { reaper.CloseAll(v.streams.List()) })
	}
}

// prepareGuest puts a process under this box's limits, before it joins.
func (b *Box) prepareGuest(pid int) error {
	spec := b.vacancy.spec
	if spec.MaxTasks > 0 {
		_ = unix.Prlimit(pid, unix.RLIMIT_NPROC, &unix.Rlimit{Cur: spec.MaxTasks, Max: spec.MaxTasks}, nil) // fails if it is lower already
	}
	var files unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &files) == nil {
		spec.MaxFiles = files.Cur
	}
	return b.child.Take(pid)
}

// CopyPrivateFolders fills the home, /tmp and their like of a box from [Launcher.Nest] from its host's.
// It returns the paths that the host could not have read either.
func (b *Box) CopyPrivateFolders(ctx context.Context) (leftOut []string, err error) {
	host := b.nesting.host
	for _, folder := range b.files.private {
		theirs := slices.IndexFunc(host.files.private, func(p plan.Private) bool { return p.Path == folder.Path })
		if theirs < 0 || folder.Source != "" && folder.Source == host.files.private[theirs].Source {
			continue
		}
		missed, err := b.copyFolder(ctx, folder.Path, 0, func() (int, error) { return b.openInside(folder.Path) },
			func(_ string, isMount bool) bool { return isMount })
		if err != nil {
			return nil, err
		}
		leftOut = append(leftOut, missed...)
	}
	return leftOut, nil
}

// CopyWorkspace is CopyPrivateFolders for the workspace. It copies what the host sees there, so nothing
// that is hidden from it, but not the mounts and environments that this box is given itself.
func (b *Box) CopyWorkspace(ctx context.Context) (leftOut []string, err error) {
	b.files.mu.Lock()
	workspace, given := b.files.request.Workspace, b.files.plan.Foreign(b.files.request.Workspace)
	b.files.mu.Unlock()
	return b.copyFolder(ctx, WorkspacePath, b.nesting.host.disk.mostToCopy(), func() (int, error) { return reaper.OpenPath(workspace) },
		func(name string, _ bool) bool { return hostfs.WithinAny(WorkspacePath+"/"+name, given...) })
}

func (b *Box) copyFolder(
	ctx context.Context, dir string, mostBytes int64, openOwn func() (int, error), skips func(string, bool) bool,
) ([]string, error) {
	from, err := b.nesting.host.openInside(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s to copy it: %w", dir, err)
	}
	defer unix.Close(from)
	to, err := openOwn()
	if err != nil {
		return nil, fmt.Errorf("cannot open the copy of %s: %w", dir, err)
	}
	defer unix.Close(to)
	leftOut, err := (&treecopy.Job{From: from, To: to, Skips: skips, MostBytes: mostBytes}).Run(ctx)
	return convert(leftOut, func(name string) string { return path.Join(dir, name) }), err
}

// Stamp returns a text that changes when one of those files or folders of the box does.
func (b *Box) Stamp(paths []string) string {
	root, err := b.procs.OpenInit("root")
	if err != nil {
		return ""
	}
	defer unix.Close(root)
	var stamp []byte
	for _, path := range paths {
		var st unix.Stat_t
		how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
		fd, err := unix.Openat2(root, path, &how)
		for tries := 0; errors.Is(err, unix.EAGAIN) && tries < 100; tries++ { // after a mount or a rename anywhere
			fd, err = unix.Openat2(root, path, &how)
		}
		if err == nil {
			_ = errors.Join(unix.Fstat(fd, &st), unix.Close(fd)) // what cannot be read is stamped as missing
		}
		for _, n := range []int64{int64(st.Ino), st.Size, st.Mtim.Nano()} {
			stamp = binary.AppendVarint(stamp, n)
		}
	}
	return string(stamp)
}

// openInside returns a handle of a folder as the box sees it. It follows no link.
func (b *Box) openInside(dir string) (int, error) {
	root, err := b.procs.OpenInit("root")
	if err != nil {
		return -1, err
	}
	defer unix.Close(root)
	return unix.Openat2(root, strings.TrimPrefix(dir, "/"), &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
}
