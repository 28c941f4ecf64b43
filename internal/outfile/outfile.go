// Package outfile replaces a file atomically, again and again, in a folder that untrusted code may
// be changing at the same time.
package outfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const maxLinks = 40

// File is a place to save to. It holds nothing open.
type File struct {
	path string      // absolute, and no folder in it is a link
	mode fs.FileMode // of the file that was there; 0 for a new one
}

// Prepare checks that path can be written, and changes nothing.
//
// A link in the file's own place is replaced, never followed. A link among its folders is an error
// if it lies in one of the untrusted folders, which untrusted code can write. Elsewhere it is the
// user's own, and is resolved now, once.
func Prepare(path string, untrusted []string) (*File, error) {
	if strings.HasSuffix(path, "/") {
		return nil, errors.New("it names a folder; give the file's name too")
	}
	resolved, err := resolve(path, untrusted)
	if err != nil {
		return nil, err
	}
	f := &File{path: resolved}
	switch info, err := os.Lstat(resolved); {
	case err != nil, info.Mode()&fs.ModeSymlink != 0:
	case info.IsDir():
		return nil, errors.New("it is a folder; give the file's name too")
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	default:
		if err := unix.Access(resolved, unix.W_OK); err != nil {
			return nil, err
		}
		f.mode = info.Mode().Perm()
	}
	dir, err := f.openFolder()
	if err != nil {
		return nil, err
	}
	defer unix.Close(dir)
	temporary, err := createTemporary(dir)
	if err != nil {
		return nil, err
	}
	return f, errors.Join(temporary.Close(), unix.Unlinkat(dir, temporary.Name(), 0))
}

func resolve(path string, untrusted []string) (string, error) {
	if !filepath.IsAbs(path) {
		cwd, err := unix.Getwd()
		if err != nil {
			return "", err
		}
		path = cwd + "/" + path
	}
	done, todo := "/", strings.Split(path, "/")
	for links := 0; len(todo) > 0; {
		next := filepath.Join(done, todo[0])
		todo = todo[1:]
		target, err := os.Readlink(next)
		switch {
		case errors.Is(err, fs.ErrNotExist) && len(todo) > 0:
			return "", fmt.Errorf("the folder %s does not exist", next)
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.EINVAL):
			done = next
		case err != nil:
			return "", errors.Unwrap(err)
		case len(todo) == 0:
			done = next
		case isWithin(done, untrusted):
			return "", fmt.Errorf("%s is a link in a folder that cells can write; if you trust it, name its target, %q", next, target)
		case links == maxLinks:
			return "", unix.ELOOP
		default:
			links++
			if filepath.IsAbs(target) {
				done = "/"
			}
			todo = append(strings.Split(target, "/"), todo...)
		}
	}
	return done, nil
}

func isWithin(dir string, roots []string) bool {
	for _, root := range roots {
		root, _ = filepath.Abs(root)
		if root, err := filepath.EvalSymlinks(root); err == nil && strings.HasPrefix(dir+"/", root+"/") {
			return true
		}
	}
	return false
}

// Save replaces the file with data: a reader sees the old content or the new, never a part. With
// durable set, the content is on disk before it takes the old one's place.
func (f *File) Save(data []byte, durable bool) error {
	dir, err := f.openFolder()
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	temporary, err := createTemporary(dir)
	if err != nil {
		return err
	}
	if f.mode != 0 {
		_ = temporary.Chmod(f.mode) // some file systems have no modes
	}
	_, err = temporary.Write(data)
	if err == nil && durable {
		err = temporary.Sync()
	}
	err = errors.Join(err, temporary.Close())
	if err == nil {
		err = unix.Renameat(dir, temporary.Name(), dir, filepath.Base(f.path))
	}
	if err != nil {
		_ = unix.Unlinkat(dir, temporary.Name(), 0)
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return errno // without the temporary file's name, which means nothing to the user
	}
	return err
}

// openFolder walks to the file's folder without following links. It does so for every save, and
// makes what is missing, because a cell may clear out its results folder and make it anew.
func (f *File) openFolder() (int, error) {
	const flags = unix.O_PATH | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	dir, err := unix.Open("/", flags, 0)
	if err != nil {
		return -1, err
	}
	for name := range strings.FieldsFuncSeq(filepath.Dir(f.path), func(r rune) bool { return r == '/' }) {
		next, err := unix.Openat(dir, name, flags, 0)
		if errors.Is(err, unix.ENOENT) && unix.Mkdirat(dir, name, 0o777) == nil {
			next, err = unix.Openat(dir, name, flags, 0)
		}
		_ = unix.Close(dir)
		if err != nil {
			return -1, fmt.Errorf("folder %s: %w", name, err)
		}
		dir = next
	}
	return dir, nil
}

// createTemporary makes a new file in dir under a name that nobody could have prepared.
func createTemporary(dir int) (*os.File, error) {
	name := ".kern-" + rand.Text() + ".tmp"
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o666)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}
