package join

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// maxCovered bounds the entries of a folder that cover copies, since each takes a mount.
const maxCovered = 4096

func (m *mounter) boxPoint(path string, wantDir bool) (int, error) {
	return m.point(m.box, path, wantDir)
}

// point opens a folder or a file of v, and first makes it if it is missing.
func (m *mounter) point(v view, path string, wantDir bool) (int, error) {
	fd, st, err := m.open(v.root, path)
	if errors.Is(err, unix.ENOENT) && filepath.Dir(path) != path {
		if err := m.create(v, path, wantDir); err != nil && !errors.Is(err, unix.EEXIST) {
			return -1, err
		}
		fd, st, err = m.open(v.root, path)
	}
	switch {
	case err != nil:
		return -1, err
	case wantDir && !isDir(st):
		return -1, unix.ENOTDIR
	case !wantDir && isDir(st):
		return -1, unix.EISDIR
	}
	return fd, nil
}

func (m *mounter) create(v view, path string, wantDir bool) error {
	dir, err := m.point(v, filepath.Dir(path), true)
	if err == nil && v == m.box {
		dir, err = m.writable(dir)
	}
	if err != nil {
		return err
	}
	return m.makeEntry(dir, filepath.Base(path), wantDir)
}

func (m *mounter) makeEntry(dir int, name string, wantDir bool) (err error) {
	if wantDir {
		_, err = m.call(unix.SYS_MKDIRAT, dir, name, 0o755)
	} else {
		_, err = m.call(unix.SYS_MKNODAT, dir, name, unix.S_IFREG|0o644)
	}
	return err
}

// writable returns a handle through which entries can be added to a folder of the box. The box's
// own view of a read-only folder is never writable, not even for a moment.
func (m *mounter) writable(dir int) (int, error) {
	var fs unix.Statfs_t
	var st, root unix.Stat_t
	if err := errors.Join(unix.Fstatfs(dir, &fs), unix.Fstat(dir, &st), unix.Fstat(m.box.root, &root)); err != nil {
		return -1, err
	}
	if fs.Flags&unix.ST_RDONLY == 0 {
		return dir, nil
	}
	// The root is a tmpfs, or an overlay whose upper layer is the box's own.
	ownRoot := st.Dev == root.Dev && (fs.Type == unix.TMPFS_MAGIC || fs.Type == unix.OVERLAYFS_SUPER_MAGIC)
	if !ownRoot && !m.covers[st.Dev] {
		if st.Dev == root.Dev && st.Ino == root.Ino {
			return -1, unix.EROFS // running processes would not see a cover of their root
		}
		return m.cover(dir)
	}
	copied, err := m.copyMount(m.box, dir, 0)
	if err != nil {
		return -1, err
	}
	if err := m.stage(tree{fd: copied, isDir: true}, m.newPlace()); err != nil {
		return -1, err
	}
	return copied, m.remount(copied, 0, unix.MS_RDONLY)
}

// cover mounts a read-only tmpfs over a folder of the box that must not change, such as one that
// other boxes share. Each entry of the folder is mounted in it again. It returns a writable handle.
func (m *mounter) cover(dir int) (int, error) {
	place := m.newPlace()
	if _, err := m.stagePoint(place, true); err != nil {
		return -1, err
	}
	if err := m.mountEmpty(place); err != nil {
		return -1, err
	}
	top, st, err := m.open(m.host.root, place)
	if err != nil {
		return -1, err
	}
	if err := m.copyEntries(dir, top); err != nil {
		return -1, err
	}
	if err := m.remount(top, unix.MS_RDONLY, 0); err != nil {
		return -1, err
	}
	whole, err := m.copyMount(m.host, top, unix.AT_RECURSIVE)
	if err != nil {
		return -1, err
	}
	if err := m.attach(m.box, whole, dir); err != nil {
		return -1, err
	}
	m.covers[st.Dev] = true
	return top, m.remount(top, 0, unix.MS_RDONLY)
}

// copyEntries shows each entry of a folder of the box in a staged folder.
func (m *mounter) copyEntries(from, to int) error {
	fd, err := unix.Openat(from, ".", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	folder := os.NewFile(uintptr(fd), "folder")
	defer folder.Close()
	names, err := folder.Readdirnames(0)
	if err != nil {
		return err
	}
	if len(names) > maxCovered {
		return fmt.Errorf("its folder is read-only, and has more than %d entries", maxCovered)
	}
	for _, name := range names {
		if err := m.copyEntry(from, to, name); err != nil {
			return err
		}
	}
	return nil
}

func (m *mounter) copyEntry(from, to int, name string) error {
	defer m.release(len(m.held))
	if target, err := readLink(from, name); err == nil {
		_, err := m.call(unix.SYS_SYMLINKAT, target, to, name)
		return err
	}
	entry, st, err := m.open(from, name)
	if err != nil {
		return err
	}
	copied, err := m.copyMount(m.box, entry, unix.AT_RECURSIVE)
	if err != nil {
		return err
	}
	if err := m.makeEntry(to, name, isDir(st)); err != nil {
		return err
	}
	point, _, err := m.open(to, name)
	if err != nil {
		return err
	}
	return m.attach(m.host, copied, point)
}
