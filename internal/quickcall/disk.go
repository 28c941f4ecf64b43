package quickcall

import (
	"path/filepath"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Disk looks at files. Its calls are quick only where no server has to answer them, since one that
// hung would stop the whole process. The zero value makes ordinary calls.
type Disk struct{ isLocal bool }

// Proc is the Disk for what /proc answers by itself.
func Proc() Disk { return Disk{true} }

// DiskAt returns the Disk for absolute paths, judging also by each folder on the way to them.
func DiskAt(paths ...string) Disk {
	for _, path := range paths {
		for previous := ""; path != previous; previous, path = path, filepath.Dir(path) {
			var system unix.Statfs_t
			if unix.Statfs(path, &system) != nil || !isLocal(&system) {
				return Disk{}
			}
		}
	}
	return Disk{true}
}

// DiskOf returns the Disk for an open file.
func DiskOf(fd int) Disk {
	var system unix.Statfs_t
	return Disk{unix.Fstatfs(fd, &system) == nil && isLocal(&system)}
}

func isLocal(system *unix.Statfs_t) bool {
	switch system.Type {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
		return true
	}
	return false
}

// Statx is statx(2).
func (d Disk) Statx(dir int, path string, flags, mask int, into *unix.Statx_t) error {
	name, err := unix.BytePtrFromString(path)
	if err != nil || !d.isLocal {
		return unix.Statx(dir, path, flags, mask, into)
	}
	_, err = outcome(syscall.RawSyscall6(unix.SYS_STATX, uintptr(dir), uintptr(unsafe.Pointer(name)), uintptr(flags), uintptr(mask), uintptr(unsafe.Pointer(into)), 0))
	return err
}

// Locate opens a path with O_PATH, which reads nothing of the file. resolve has the flags of openat2(2).
func (d Disk) Locate(dir int, path string, resolve uint64) (int, error) {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: resolve}
	name, err := unix.BytePtrFromString(path)
	if err != nil || !d.isLocal {
		return unix.Openat2(dir, path, how)
	}
	return outcome(syscall.RawSyscall6(unix.SYS_OPENAT2, uintptr(dir), uintptr(unsafe.Pointer(name)), uintptr(unsafe.Pointer(how)), unix.SizeofOpenHow, 0, 0))
}

// Fstatfs is fstatfs(2).
func (d Disk) Fstatfs(fd int, into *unix.Statfs_t) error {
	if !d.isLocal {
		return unix.Fstatfs(fd, into)
	}
	_, err := outcome(syscall.RawSyscall(unix.SYS_FSTATFS, uintptr(fd), uintptr(unsafe.Pointer(into)), 0))
	return err
}

// Release closes a descriptor from Locate.
func (d Disk) Release(fd int) {
	if d.isLocal {
		_, _, _ = syscall.RawSyscall(unix.SYS_CLOSE, uintptr(fd), 0, 0)
	} else {
		_ = unix.Close(fd)
	}
}
