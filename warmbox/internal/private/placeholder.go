package private

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Placeholder is a mount point or a link that a private folder needs.
type Placeholder struct {
	Name   string // relative to the folder
	IsDir  bool
	LinkTo string // empty for a mount point
}

// maxTries bounds the names under which to set something aside.
const maxTries = 1000

// Furnish makes placeholders in dir, and the folders above them. What a cell has put in the way is
// renamed, never followed or removed. made is told each name before it is created, and may be nil.
func Furnish(dir string, wanted []Placeholder, made func(name string)) error {
	top, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("cannot open %s: %w", dir, err)
	}
	defer unix.Close(top)
	reopen(top)
	for _, p := range wanted {
		if err := furnish(top, "", p, made); err != nil {
			return fmt.Errorf("cannot make a place for %s in %s: %w", p.Name, dir, err)
		}
	}
	return nil
}

// furnish makes what is left of p below the open folder dir, whose name is above.
func furnish(dir int, above string, p Placeholder, made func(string)) error {
	name, rest, deeper := strings.Cut(p.Name, "/")
	step := Placeholder{Name: name, IsDir: p.IsDir || deeper}
	if !deeper {
		step.LinkTo = p.LinkTo
	}
	fd, err := ensure(dir, step, func() {
		if made != nil {
			made(path.Join(above, name))
		}
	})
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if !deeper {
		return nil
	}
	reopen(fd)
	p.Name = rest
	return furnish(fd, path.Join(above, name), p, made)
}

// ensure returns a handle of the entry p in dir.
func ensure(dir int, p Placeholder, making func()) (int, error) {
	for try := 1; try <= maxTries; try++ {
		fd, err := unix.Openat(dir, p.Name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		switch {
		case err == nil && p.matches(fd):
			return fd, nil
		case err == nil:
			_ = unix.Close(fd)
			err = setAside(dir, p.Name, fmt.Sprintf("%.200s.moved-%d", p.Name, try))
		case errors.Is(err, unix.ENOENT):
			making()
			err = p.create(dir)
		}
		if err != nil && !errors.Is(err, unix.EEXIST) && !errors.Is(err, unix.ENOENT) {
			return -1, err
		}
	}
	return -1, errors.New("something else keeps taking its name")
}

func setAside(dir int, name, to string) error {
	var st unix.Stat_t
	if unix.Fstatat(dir, to, &st, unix.AT_SYMLINK_NOFOLLOW) == nil { // NFS has no RENAME_NOREPLACE
		return unix.EEXIST
	}
	return unix.Renameat(dir, name, dir, to)
}

func (p Placeholder) matches(fd int) bool {
	if p.LinkTo != "" {
		to := make([]byte, len(p.LinkTo)+1)
		n, err := unix.Readlinkat(fd, "", to)
		return err == nil && string(to[:n]) == p.LinkTo
	}
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st) // after an error it matches nothing
	kind := st.Mode & unix.S_IFMT
	return p.IsDir && kind == unix.S_IFDIR || !p.IsDir && kind == unix.S_IFREG
}

func (p Placeholder) create(dir int) error {
	switch {
	case p.LinkTo != "":
		return unix.Symlinkat(p.LinkTo, dir, p.Name)
	case p.IsDir:
		return unix.Mkdirat(dir, p.Name, 0o755)
	}
	// With no permissions, a box that lacks the mount gets an error instead of an empty file.
	return unix.Mknodat(dir, p.Name, unix.S_IFREG, 0)
}

// reopen gives the owner back the use of a folder that a cell has closed.
func reopen(dir int) {
	var st unix.Stat_t
	if unix.Fstat(dir, &st) == nil && st.Mode&0o700 != 0o700 {
		_ = unix.Chmod("/proc/self/fd/"+strconv.Itoa(dir), st.Mode&0o777|0o700) // its use reports a failure
	}
}

func isFilePlaceholder(st *unix.Stat_t) bool { return st.Mode == unix.S_IFREG && st.Size == 0 }

// removePlaceholder removes name from top if it still is a link, an empty folder or a file's mount point.
func removePlaceholder(top int, name string) {
	dir, err := openBeneath(top, path.Dir(name), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return
	}
	defer unix.Close(dir)
	var st unix.Stat_t
	base := path.Base(name)
	switch {
	case unix.Fstatat(dir, base, &st, unix.AT_SYMLINK_NOFOLLOW) != nil:
	case st.Mode&unix.S_IFMT == unix.S_IFDIR:
		_ = unix.Unlinkat(dir, base, unix.AT_REMOVEDIR) // it stays if a cell has saved something there
	case st.Mode&unix.S_IFMT == unix.S_IFLNK, isFilePlaceholder(&st):
		_ = unix.Unlinkat(dir, base, 0)
	}
}

// openBeneath follows no link, and enters no other mount.
func openBeneath(dir int, name string, flags uint64) (int, error) {
	return unix.Openat2(dir, name, &unix.OpenHow{
		Flags: flags | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV,
	})
}
