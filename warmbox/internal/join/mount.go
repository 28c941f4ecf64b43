package join

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Change is what to add to a box's files. Every path is absolute and clean, and passes no link.
type Change struct {
	// Mounts come from the host, with what is mounted below them, all nosuid and (but for a device
	// itself) nodev. Each source must still be the file that Device and Inode name. Of two with one
	// target, the later is on top.
	Mounts []reaper.Mount
	// Layer, if set, holds some of their sources. Nothing in it leads out, so those are not checked.
	Layer *Layer
	// Keep lists paths of the box that Mounts would hide, and that must stay as they are, with what
	// is mounted below them.
	Keep []string
	// Move lists mounts of the box that Mounts would hide, and that are then moved back on top. Unlike
	// with Keep, a process whose current folder is in one finds the new mounts above it.
	Move []string
	// Dirs and Links are made before the mounts. One that is there already is no error.
	Dirs  []string
	Links []reaper.Link
}

// Apply makes the change. A mount appears at one stroke with those inside it, so that a writable
// folder is never seen without its guards. All is checked and prepared before the first one appears.
//
// Missing mount points are made, also in the read-only parts of the box, whose sources on the host
// do not change. A mount inside a read-only mount of the same change needs a point that exists.
func (b *Box) Apply(ctx context.Context, c Change) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	copies, err := c.Layer.copyMounts(ctx, c.Mounts)
	defer reaper.CloseAll(slices.Collect(maps.Values(copies)))
	if err != nil {
		return err
	}
	return b.enter(ctx, "mnt", func(h *helper, namespace int) error {
		m := &mounter{helper: h, box: view{namespace: namespace}, covers: b.covers, layered: copies}
		defer func() { reaper.CloseAll(m.held) }()
		if err := m.begin(); err != nil {
			return fmt.Errorf("cannot join the box's mounts: %w", err)
		}
		return m.apply(c)
	})
}

// tree is a detached copy of a mount and those below it.
type tree struct {
	fd     int
	target string
	isDir  bool
	flags  int // to add to each of its mounts
	// guard is set for a mount of a file over itself. It names the file that must be at the mount
	// point, so that a rename cannot leave the file unguarded.
	guard *reaper.Mount
}

func (m *mounter) apply(c Change) error {
	trees, err := m.collect(c)
	if err != nil {
		return err
	}
	trees, err = m.assemble(trees)
	if err != nil {
		return err
	}
	for _, dir := range c.Dirs {
		if _, err := m.boxPoint(dir, true); err != nil {
			return failure("make "+dir+" in the box", err)
		}
	}
	for _, link := range c.Links {
		if err := m.link(link); err != nil {
			return failure("link "+link.Path+" in the box", err)
		}
	}
	// Making one point may cover the folder of another, so each is opened again to be used.
	for _, t := range trees {
		if _, err := m.boxPoint(t.target, t.isDir); err != nil {
			return failure("make the mount point "+t.target, err)
		}
	}
	for _, path := range c.Move {
		fd, st, err := m.open(m.box.root, path)
		if err != nil {
			return failure("move "+path+" in the box", err)
		}
		trees = append(trees, tree{fd: fd, target: path, isDir: isDir(st)})
	}
	for _, t := range trees {
		point, err := m.boxPoint(t.target, t.isDir)
		if err == nil {
			err = m.attach(m.box, t.fd, point)
		}
		if err != nil {
			return failure("mount "+t.target, err)
		}
	}
	return nil
}

// collect copies what c mounts and keeps. A folder comes before what is inside it.
func (m *mounter) collect(c Change) ([]tree, error) {
	var trees []tree
	for i, mount := range c.Mounts {
		var st unix.Stat_t
		var err error
		fd, layered := m.layered[i]
		if layered {
			err = unix.Fstat(fd, &st)
		} else {
			fd, st, err = m.copyPath(m.host, mount.Source)
		}
		if err != nil {
			return nil, failure("mount "+mount.Source, err)
		}
		if !layered && (st.Dev != mount.Device || st.Ino != mount.Inode) {
			return nil, fmt.Errorf("cannot mount %s: it was replaced after it was checked", mount.Source)
		}
		t := tree{fd: fd, target: mount.Target, isDir: isDir(st), flags: harmless}
		if st.Mode&unix.S_IFMT == unix.S_IFCHR {
			t.flags = unix.MS_NOSUID
		}
		if mount.ReadOnly {
			t.flags |= unix.MS_RDONLY
		}
		if !layered && showsAlready(c.Mounts, mount) {
			t.guard = &mount
		}
		trees = append(trees, t)
	}
	for _, path := range c.Keep {
		fd, st, err := m.copyPath(m.box, path)
		if err != nil {
			return nil, failure("keep "+path+" in the box", err)
		}
		trees = append(trees, tree{fd: fd, target: path, isDir: isDir(st)})
	}
	slices.SortStableFunc(trees, func(a, b tree) int { return cmp.Compare(a.target+"/", b.target+"/") })
	return trees, nil
}

// showsAlready reports whether the nearest of mounts that holds inner's target has inner's source there.
func showsAlready(mounts []reaper.Mount, inner reaper.Mount) bool {
	var nearest reaper.Mount
	for _, m := range mounts {
		if m.Target != inner.Target && hostfs.Within(inner.Target, m.Target) && len(m.Target) >= len(nearest.Target) {
			nearest = m
		}
	}
	return nearest.Target != "" && nearest.Source+strings.TrimPrefix(inner.Target, nearest.Target) == inner.Source
}

// assemble sets the flags of each tree and mounts it in the one that holds it, out of the box's
// sight. It returns the outermost trees.
func (m *mounter) assemble(trees []tree) ([]tree, error) {
	var outer []tree
	var places []string // where each of outer is staged
	for _, t := range trees {
		if t.target == "/" {
			return nil, errors.New("cannot mount over the root of a running box")
		}
		if len(outer) == 0 || !hostfs.Within(t.target, outer[len(outer)-1].target) {
			outer, places = append(outer, t), append(places, m.newPlace())
		}
		last := len(outer) - 1
		path := places[last] + strings.TrimPrefix(t.target, outer[last].target)
		if err := m.stage(t, path); err != nil {
			return nil, failure("prepare the mount "+t.target, err)
		}
	}
	for i := range outer {
		var err error
		outer[i].fd, _, err = m.copyPath(m.host, places[i])
		if err != nil {
			return nil, failure("prepare the mount "+outer[i].target, err)
		}
	}
	return outer, nil
}

func (m *mounter) link(link reaper.Link) error {
	dir, err := m.boxPoint(filepath.Dir(link.Path), true)
	if err != nil {
		return err
	}
	name := filepath.Base(link.Path)
	switch to, err := readLink(dir, name); {
	case err == nil && to == link.To:
		return nil
	case !errors.Is(err, unix.ENOENT):
		return unix.EEXIST
	}
	dir, err = m.writable(dir)
	if err == nil {
		_, err = m.call(unix.SYS_SYMLINKAT, link.To, dir, name)
	}
	return err
}

func failure(action string, err error) error {
	if errors.Is(err, unix.ELOOP) {
		return fmt.Errorf("cannot %s: part of that path is a link: %w", action, err)
	}
	return fmt.Errorf("cannot %s: %w", action, err)
}
