package workspace

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
)

// maxReadFile is the largest file that ReadFile loads into memory.
const maxReadFile = 256 << 20

// Workspace is the host's access to the folder that boxes see as /workspace. It is safe for
// concurrent use, and while a box changes the folder: nothing outside it is read or written.
//
// Names are slash-separated, and relative to the workspace or under /workspace. Links are followed
// as the box would follow them, as long as they stay inside.
type Workspace struct {
	dir     string
	real    string // dir with no link in it
	root    atomic.Pointer[os.Root]
	earlier []*os.Root // those that Reopen has replaced, which may be in use; under the tracker's lock
	top     *os.File   // the folder itself
	changes tracker
	limit   limit
	own     atomic.Bool
}

// Open opens an existing folder. The caller closes the result.
func Open(dir string) (*Workspace, error) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("workspace: %w", err)
	}
	return OpenAs(abs, abs)
}

// OpenAs opens the folder at files, which stands for the one at the absolute path abs.
func OpenAs(files, abs string) (*Workspace, error) {
	// The trailing slash makes the open fail on a FIFO instead of waiting for a writer.
	root, err := os.OpenRoot(files + "/")
	if err != nil {
		return nil, fmt.Errorf("workspace: %w", PathError("open", abs, err))
	}
	top, err := root.Open(".")
	if err != nil {
		root.Close()
		return nil, fmt.Errorf("workspace: %w", PathError("open", abs, err))
	}
	w := &Workspace{dir: abs, real: hostfs.RealPath(abs), top: top, changes: tracker{top: top}}
	w.root.Store(root)
	w.limit.meter.top = top
	return w, nil
}

// Reopen makes w stand for the folder at dir, which has taken the place of the one that it had open.
func (w *Workspace) Reopen(dir string) error {
	next, err := OpenAs(dir, w.dir)
	if err != nil {
		return err
	}
	defer next.top.Close()
	t := &w.changes
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.withTop(func(top int) error { return syscall.Dup3(int(next.top.Fd()), top, syscall.O_CLOEXEC) }); err != nil {
		return errors.Join(err, next.Root().Close())
	}
	w.limit.meter.renew()
	w.earlier = append(w.earlier, w.root.Swap(next.Root()))
	if t.root != nil {
		t.unwatch(t.root)
		t.walked[t.root], t.root.emptyAt = true, 0
	}
	return nil
}

// Dir returns the workspace's absolute path on the host.
func (w *Workspace) Dir() string { return w.dir }

// Whereabouts returns the path that the system has for the folder now. It may lead elsewhere, or be "".
func (w *Workspace) Whereabouts() (path string) {
	_ = w.changes.withTop(func(top int) (err error) {
		path, err = os.Readlink(fmt.Sprint("/proc/self/fd/", top))
		return err
	})
	return path
}

// SetOwn says whether the host runs nothing from the workspace, so that .git needs no guard.
func (w *Workspace) SetOwn(own bool) { w.own.Store(own) }

// IsOwn returns what SetOwn was given.
func (w *Workspace) IsOwn() bool { return w.own.Load() }

// Root gives access that stays inside the workspace. It is valid until Close.
func (w *Workspace) Root() *os.Root { return w.root.Load() }

// Close releases the workspace and leaves its files.
func (w *Workspace) Close() error {
	w.changes.close()
	w.limit.meter.close()
	err := errors.Join(w.top.Close(), w.Root().Close())
	w.changes.mu.Lock()
	defer w.changes.mu.Unlock()
	for _, root := range w.earlier {
		root.Close()
	}
	return err
}

// Open opens a regular file for reading. A folder gives syscall.EISDIR, and any other kind of file
// ErrUnsafePath.
func (w *Workspace) Open(name string) (*os.File, error) {
	resolved, err := w.resolve(name, true)
	if err != nil {
		return nil, PathError("open", name, err)
	}
	f, _, err := OpenRegular(w.Root(), resolved)
	return f, PathError("open", name, err)
}

// ReadFile returns a regular file's content. A file over 256 MiB gives syscall.EFBIG: use Open.
func (w *Workspace) ReadFile(name string) ([]byte, error) {
	f, err := w.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, PathError("read", name, err)
	}
	if info.Size() <= maxReadFile {
		content := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
		if _, err := content.ReadFrom(io.LimitReader(f, maxReadFile+1)); err != nil {
			return nil, PathError("read", name, err)
		}
		if content.Len() <= maxReadFile {
			return content.Bytes(), nil
		}
	}
	return nil, PathError("read", name, fmt.Errorf("%w: over %d MiB; stream it instead", syscall.EFBIG, maxReadFile>>20))
}

// WriteFile is Write for content that is in memory.
func (w *Workspace) WriteFile(name string, data []byte) error {
	return w.Write(name, bytes.NewReader(data))
}

// Write creates or replaces a regular file, and makes the folders above it. Readers see the old
// content or all of the new; if r fails, the old content stays. A replaced file keeps its permissions.
func (w *Workspace) Write(name string, r io.Reader) error {
	return PathError("write", name, w.write(name, r))
}

func (w *Workspace) write(name string, r io.Reader) error {
	resolved, err := w.resolveForChange(name, true)
	if err != nil {
		return err
	}
	draft := w.NewDraft()
	defer draft.Close()
	parent, err := draft.makeFolders(path.Dir(resolved))
	if err != nil {
		return err
	}
	defer parent.Close()
	base := path.Base(resolved)
	old, err := parent.Lstat(base)
	if err == nil {
		err = requireRegular(old)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	temp := draft.Name
	f, err := parent.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if old != nil {
		_ = f.Chmod(old.Mode().Perm()) // some file systems have no permissions
	}
	size, err := io.Copy(f, draft.reader(r))
	if closeErr := f.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		draft.Add(resolved, size)
		err = draft.Place(func() error { return parent.Rename(temp, base) })
	}
	if err != nil {
		_ = parent.Remove(temp)
	}
	return err
}

// Remove deletes a file, an empty folder, or a link (not what it points to).
func (w *Workspace) Remove(name string) error {
	resolved, err := w.resolveForChange(name, false)
	if err != nil {
		return PathError("remove", name, err)
	}
	parent, err := OpenFolder(w.Root(), path.Dir(resolved), false)
	if err != nil {
		return PathError("remove", name, err)
	}
	defer parent.Close()
	return PathError("remove", name, parent.Remove(path.Base(resolved)))
}

// TempPrefix starts the names of the host's temporary files, which no listing shows. Earlier
// versions may have left such files, so the text must not change.
const TempPrefix = ".kern-kernel-draft-"

// TempName returns a new name for a temporary file or folder.
func TempName() string { return TempPrefix + rand.Text() }

// IsTempName reports whether a path element is a name from TempName.
func IsTempName(element string) bool { return strings.HasPrefix(element, TempPrefix) }

// OpenRegular looks before it opens, since opening a device can have effects, and again afterwards,
// since a box may have swapped the file. O_NONBLOCK keeps a swapped-in FIFO from blocking the open.
func OpenRegular(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	info, err := root.Lstat(name)
	if err == nil {
		err = requireRegular(info)
	}
	if err != nil {
		return nil, nil, err
	}
	const flags = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY
	f, err := root.OpenFile(name, flags, 0)
	for tries := 0; errors.Is(err, syscall.EAGAIN) && tries < 100; tries++ { // a lease, such as mayBeOpen takes for a moment
		time.Sleep(time.Millisecond)
		f, err = root.OpenFile(name, flags, 0)
	}
	if err != nil {
		return nil, nil, err
	}
	info, err = f.Stat()
	if err == nil {
		err = requireRegular(info)
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

func requireRegular(info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return syscall.EISDIR
	case !info.Mode().IsRegular():
		return fmt.Errorf("%w: not a regular file", ErrUnsafePath)
	}
	return nil
}

// PathError reports err under the name that the caller used, and keeps nil.
func PathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := err.(*fs.PathError); ok { //nolint:errorlint // a wrapped one is about another file
		err = inner.Err
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
