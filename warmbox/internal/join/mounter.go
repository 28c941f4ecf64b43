package join

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

const harmless = unix.MS_NOSUID | unix.MS_NODEV

// stageDir is where mounts are put together. It is hidden only in the helper's copy of the host's
// mounts, and only once every source is open.
const stageDir = "/dev"

// view is a mount namespace and its root folder.
type view struct{ namespace, root int }

// mounter is the state of one Apply. The kernel copies and attaches mounts only in the caller's own
// namespace, so the helper moves between the box's and a private copy of the host's.
type mounter struct {
	*helper
	host, box view
	current   view
	covers    map[uint64]bool
	layered   map[int]int // what Layer.copyMounts returned
	places    int         // how many names newPlace has given
	staging   bool        // stageDir is mounted
	held      []int       // every descriptor that it has opened, which Apply closes
}

// hold takes the result of a call that opens a descriptor.
func (m *mounter) hold(fd int, err error) (int, error) {
	if err == nil {
		m.held = append(m.held, fd)
	}
	return fd, err
}

// release closes the descriptors that were opened since held had that length.
func (m *mounter) release(length int) {
	reaper.CloseAll(m.held[length:])
	m.held = m.held[:length]
}

// openOwn opens a path as the helper sees it.
func (m *mounter) openOwn(path string, flags int) (int, error) {
	return m.hold(m.call(unix.SYS_OPENAT, unix.AT_FDCWD, path, flags|unix.O_CLOEXEC))
}

func (m *mounter) begin() error {
	if _, err := m.call(unix.SYS_UNSHARE, unix.CLONE_NEWNS); err != nil {
		return err
	}
	// Without this, what the host mounts later would appear in the box with its own flags.
	if _, err := m.call(unix.SYS_MOUNT, "", "/", "", unix.MS_REC|unix.MS_PRIVATE); err != nil {
		return err
	}
	var errs [4]error
	m.host.namespace, errs[0] = m.openOwn("/proc/self/ns/mnt", unix.O_RDONLY)
	m.host.root, errs[1] = m.openOwn("/", unix.O_PATH)
	errs[2] = m.moveTo(m.box)
	m.box.root, errs[3] = m.openOwn("/", unix.O_PATH)
	return errors.Join(errs[:]...)
}

func (m *mounter) moveTo(v view) error {
	if m.current.namespace == v.namespace {
		return nil
	}
	_, err := m.call(unix.SYS_SETNS, v.namespace, unix.CLONE_NEWNS)
	if err == nil {
		m.current = v
	}
	return err
}

// open opens a path below dir as a handle. It fails if any part of the path is a link.
func (m *mounter) open(dir int, path string) (int, unix.Stat_t, error) {
	var st unix.Stat_t
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_BENEATH}
	fd, err := m.hold(unix.Openat2(dir, "./"+path, how))
	if err == nil {
		err = unix.Fstat(fd, &st)
	}
	return fd, st, err
}

// copyPath returns a detached copy of what is at path in v, with the mounts below it.
func (m *mounter) copyPath(v view, path string) (int, unix.Stat_t, error) {
	fd, st, err := m.open(v.root, path)
	if err == nil {
		fd, err = m.copyMount(v, fd, unix.AT_RECURSIVE)
	}
	return fd, st, err
}

func (m *mounter) copyMount(v view, fd, flags int) (int, error) {
	if err := m.moveTo(v); err != nil {
		return -1, err
	}
	return m.hold(m.call(unix.SYS_OPEN_TREE, fd, "", flags|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH))
}

func (m *mounter) attach(v view, tree, point int) error {
	if err := m.moveTo(v); err != nil {
		return err
	}
	_, err := m.call(unix.SYS_MOVE_MOUNT, tree, "", point, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
	return err
}

// newPlace returns a path in the host's view that nothing has been staged at.
func (m *mounter) newPlace() string {
	m.places++
	return stageDir + "/staged-" + strconv.Itoa(m.places)
}

// mountEmpty mounts a new, small file system at a path of the host's view.
func (m *mounter) mountEmpty(path string) error {
	if err := m.moveTo(m.host); err != nil {
		return err
	}
	_, err := m.call(unix.SYS_MOUNT, "tmpfs", path, "tmpfs", harmless, "mode=755,size=1m")
	return err
}

// stagePoint opens a path at or below a place, and first makes it if it is missing.
func (m *mounter) stagePoint(path string, isDir bool) (int, error) {
	if !m.staging {
		if err := m.mountEmpty(stageDir); err != nil {
			return -1, err
		}
		m.staging = true
	}
	return m.point(m.host, path, isDir)
}

// stage attaches t at a path at or below a place, and adds its flags.
func (m *mounter) stage(t tree, path string) error {
	defer m.release(len(m.held))
	point, err := m.stagePoint(path, t.isDir)
	if err != nil {
		return err
	}
	var st unix.Stat_t
	if t.guard != nil && (unix.Fstat(point, &st) != nil || st.Dev != t.guard.Device || st.Ino != t.guard.Inode) {
		return errors.New("it was replaced after it was checked")
	}
	if err := m.attach(m.host, t.fd, point); err != nil || t.flags == 0 {
		return err
	}
	// MOUNT_ATTR_RDONLY, NOSUID and NODEV have the values of their MS_ namesakes.
	attributes := make([]byte, unix.MOUNT_ATTR_SIZE_VER0)
	binary.NativeEndian.PutUint64(attributes, uint64(t.flags))
	_, err = m.call(unix.SYS_MOUNT_SETATTR, t.fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, attributes, len(attributes))
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) {
		return m.restrictEach(t, path)
	}
	return err
}

// restrictEach adds the flags of t, which is staged at path, to one mount at a time, as is needed
// before Linux 5.12. A mount that cannot be reached is an error.
func (m *mounter) restrictEach(t tree, path string) error {
	fd, err := m.call(unix.SYS_OPENAT, unix.AT_FDCWD, "/proc/self/mounts", unix.O_RDONLY|unix.O_CLOEXEC)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), "mounts")
	defer file.Close()
	table, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	points := slices.DeleteFunc(reaper.ParseMountPoints(string(table)), func(point string) bool { return !hostfs.Within(point, path) })
	if len(points) == 0 {
		return errors.New("its mount point was moved")
	}
	err = m.remount(t.fd, t.flags, 0)
	for _, point := range points {
		if err == nil {
			fd, _, err = m.open(m.host.root, point)
		}
		if err == nil {
			err = m.remount(fd, t.flags, 0)
		}
	}
	return err
}

// remount changes the flags of one mount in the host's view.
func (m *mounter) remount(fd, add, remove int) error {
	var fs unix.Statfs_t
	if err := errors.Join(unix.Fstatfs(fd, &fs), m.moveTo(m.host)); err != nil {
		return err
	}
	flags := int(fs.Flags)&(harmless|unix.MS_NOEXEC|unix.MS_RDONLY)&^remove | add
	_, err := m.call(unix.SYS_MOUNT, "", "/proc/self/fd/"+strconv.Itoa(fd), "", unix.MS_REMOUNT|unix.MS_BIND|flags)
	return err
}

func isDir(st unix.Stat_t) bool { return st.Mode&unix.S_IFMT == unix.S_IFDIR }

func readLink(dir int, name string) (string, error) {
	buffer := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(dir, name, buffer)
	return string(buffer[:max(n, 0)]), err
}
