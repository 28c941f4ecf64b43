package join

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Layer is a file system in memory, mounted in a namespace that no process is in. The host's descriptors
// and the boxes' mounts are all that hold it, so it is gone when they are, however they end.
//
// It is safe for concurrent use, but for Close.
type Layer struct {
	// Dir is the host's path of the layer's top folder, which is valid in this process until Close.
	Dir string

	namespace, root int
	space           *Box
}

// NewLayer makes an empty layer that holds up to size bytes.
func NewLayer(ctx context.Context, size int64) (*Layer, error) {
	l := &Layer{namespace: -1, root: -1}
	l.space = New(func(string) (int, error) { return unix.FcntlInt(uintptr(l.namespace), unix.F_DUPFD_CLOEXEC, 0) })
	err := withHelper(ctx, func(h *helper) error {
		m := &mounter{helper: h}
		defer func() { reaper.CloseAll(m.held) }()
		if err := m.newNamespaces(); err != nil {
			return fmt.Errorf("cannot create namespaces: %w", err)
		}
		options := fmt.Sprintf("mode=700,size=%d,nr_inodes=%d", size, 1024+size/4096)
		if _, err := h.call(unix.SYS_MOUNT, "tmpfs", stageDir, "tmpfs", harmless, options); err != nil {
			return fmt.Errorf("cannot mount a tmpfs: %w", err)
		}
		var errs [2]error
		l.root, errs[0] = h.call(unix.SYS_OPENAT, unix.AT_FDCWD, stageDir, unix.O_PATH|unix.O_CLOEXEC)
		l.namespace, errs[1] = h.call(unix.SYS_OPENAT, unix.AT_FDCWD, "/proc/self/ns/mnt", unix.O_RDONLY|unix.O_CLOEXEC)
		return errors.Join(errs[:]...)
	})
	if err != nil {
		l.Close()
		return nil, err
	}
	l.Dir = descriptorPath(l.root)
	return l, nil
}

// newNamespaces moves the helper to a mount namespace, and a user namespace that owns it and keeps the user's ids.
func (m *mounter) newNamespaces() error {
	if _, err := m.call(unix.SYS_UNSHARE, unix.CLONE_NEWUSER|unix.CLONE_NEWNS); err != nil {
		return err
	}
	same := func(id int) string { return strconv.Itoa(id) + " " + strconv.Itoa(id) + " 1" }
	for _, file := range [][2]string{{"setgroups", "deny"}, {"uid_map", same(os.Geteuid())}, {"gid_map", same(os.Getegid())}} {
		fd, err := m.openOwn("/proc/self/"+file[0], unix.O_WRONLY)
		if err == nil {
			_, err = m.call(unix.SYS_WRITE, fd, file[1], len(file[1]))
		}
		if err != nil {
			return err
		}
	}
	return m.dieWithHost()
}

// Overlay shows the host's folder lower at target, with all changes kept in upper. These two and work are
// names of empty folders in the layer. It needs Linux 5.11, and a folder with nothing mounted inside.
func (l *Layer) Overlay(ctx context.Context, lower, upper, work, target string) error {
	return l.inside(ctx, func(m *mounter) error {
		// A descriptor stands for lower, whose name may hold the separators of the options.
		fd, err := m.openOwn(lower, unix.O_PATH|unix.O_DIRECTORY)
		if err != nil {
			return err
		}
		options := fmt.Sprintf("userxattr,lowerdir=%s,upperdir=%s/%s,workdir=%s/%s", descriptorPath(fd), l.Dir, upper, l.Dir, work)
		_, err = m.call(unix.SYS_MOUNT, "overlay", filepath.Join(l.Dir, target), "overlay", harmless, options)
		return err
	})
}

func (l *Layer) inside(ctx context.Context, work func(*mounter) error) error {
	return l.space.enter(ctx, "mnt", func(h *helper, namespace int) error {
		m := &mounter{helper: h}
		defer func() { reaper.CloseAll(m.held) }()
		if err := m.moveTo(view{namespace: namespace}); err != nil {
			return err
		}
		return work(m)
	})
}

// Holds reports whether a path of the host's is in the layer. l may be nil.
func (l *Layer) Holds(path string) bool { return l != nil && hostfs.Within(path, l.Dir) }

// Open returns a handle of a path that the layer holds. It fails if any part of that is a link.
func (l *Layer) Open(path string) (int, error) {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_BENEATH}
	return unix.Openat2(l.root, "."+path[len(l.Dir):], how)
}

// copyMounts returns, by their place in mounts, detached copies of those that come from the layer. The caller
// closes them, also after an error. A box's helper cannot make them, since it has no rights in the layer.
func (l *Layer) copyMounts(ctx context.Context, mounts []reaper.Mount) (map[int]int, error) {
	copies := map[int]int{}
	if l == nil {
		return copies, nil
	}
	return copies, l.inside(ctx, func(m *mounter) error {
		for i, mount := range mounts {
			if !l.Holds(mount.Source) {
				continue
			}
			fd, err := m.hold(l.Open(mount.Source))
			if err == nil {
				copies[i], err = m.call(unix.SYS_OPEN_TREE, fd, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH)
			}
			if err != nil {
				return failure("mount "+mount.Target, err)
			}
		}
		return nil
	})
}

// Close lets go of the layer.
func (l *Layer) Close() {
	reaper.CloseAll([]int{l.root, l.namespace})
	l.root, l.namespace = -1, -1
}

func descriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
