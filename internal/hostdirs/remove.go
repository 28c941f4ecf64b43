package hostdirs

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// maxOpenFolders bounds the descriptors that RemoveAll holds.
const maxOpenFolders = 16

// RemoveAll is os.RemoveAll for a tree that a box wrote, which may be of any depth, and whose folders
// may have lost their permissions. It follows no link.
func RemoveAll(dir string) error {
	top, err := openToEmpty(unix.AT_FDCWD, dir)
	if err != nil {
		return os.RemoveAll(dir) // it is missing, or no folder
	}
	defer top.Close()
	r := remover{top: int(top.Fd())}
	err = r.empty(top, 0)
	for ; len(r.raised) > 0; r.raised = r.raised[1:] {
		err = cmp.Or(err, r.remove(r.top, r.raised[0], 0))
	}
	err = cmp.Or(err, unix.Rmdir(dir))
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return &fs.PathError{Op: "remove", Path: dir, Err: err}
	}
	return nil
}

// remover empties one folder. What lies too deep is first moved to the top.
type remover struct {
	top    int
	raised []string
}

func (r *remover) empty(folder *os.File, depth int) error {
	names, err := folder.Readdirnames(0)
	for _, name := range names {
		err = cmp.Or(err, r.remove(int(folder.Fd()), name, depth))
	}
	return err
}

func (r *remover) remove(parent int, name string, depth int) (err error) {
	defer func() {
		if errors.Is(err, unix.ENOENT) {
			err = nil
		}
	}()
	if err := unix.Unlinkat(parent, name, 0); !errors.Is(err, unix.EISDIR) {
		return err
	}
	folder, err := openToEmpty(parent, name)
	if err != nil {
		return err
	}
	defer folder.Close()
	if depth == maxOpenFolders {
		raised := rand.Text()
		r.raised = append(r.raised, raised)
		return unix.Renameat(parent, name, r.top, raised)
	}
	return cmp.Or(r.empty(folder, depth+1), unix.Unlinkat(parent, name, unix.AT_REMOVEDIR))
}

// openToEmpty opens a folder, and first gives its owner every permission.
func openToEmpty(parent int, name string) (*os.File, error) {
	handle, err := unix.Openat(parent, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(handle)
	var st unix.Stat_t
	if unix.Fstat(handle, &st) == nil && st.Mode&0o700 != 0o700 {
		_ = unix.Chmod("/proc/self/fd/"+strconv.Itoa(handle), 0o700) // its use reports a failure
	}
	fd, err := unix.Openat(handle, ".", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}
