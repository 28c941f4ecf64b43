// Package treecopy copies a folder that a box can change meanwhile, into another such. It follows no link
// on either side, and reads only what the box could. Files share their blocks where the file system allows.
package treecopy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
)

const (
	maxDepth = 128
	// batchSize is how many entries of a folder go to one goroutine.
	batchSize = 128
	// maxLeftOut bounds the names that are returned.
	maxLeftOut = 100
)

var errGrows = errors.New("files keep coming while they are copied; stop the process that writes or moves them")

// Job is one copy. From and To are open folders.
type Job struct {
	From, To int
	// Skips reports whether to leave out what is at a path below From, which may be a mount point.
	Skips func(name string, isMount bool) bool
	// MostBytes, unless 0, bounds the lengths of all files together. A file that is moved ahead of the
	// copy is met again.
	MostBytes int64

	bytes    atomic.Int64
	ctx      context.Context
	fail     context.CancelCauseFunc
	workers  chan struct{} // holds a value for each goroutine but the caller's
	noClones atomic.Bool

	mu      sync.Mutex
	linked  map[[2]uint64]string // the first name of each file that has several
	leftOut []string
}

// Run returns the paths that could not be read. It replaces nothing, and passes over sockets and devices.
func (j *Job) Run(ctx context.Context) (leftOut []string, err error) {
	j.ctx, j.fail = context.WithCancelCause(ctx)
	defer j.fail(nil)
	j.workers = make(chan struct{}, runtime.GOMAXPROCS(0)-1)
	j.asBox(func() {
		from, err := open(j.From, ".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
		if j.check(".", err) {
			j.copyEntries(from, j.To, "", 0)
		}
	})
	return j.leftOut, context.Cause(j.ctx)
}

func (j *Job) asBox(do func()) {
	if err := hostfs.WithoutCapabilities(func() error { do(); return nil }); err != nil {
		j.fail(err)
	}
}

// check reports whether err is nil, and otherwise records what it means for the copy.
func (j *Job) check(name string, err error) bool {
	switch {
	case err == nil:
		return true
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.EEXIST), errors.Is(err, unix.EXDEV):
	case errors.Is(err, unix.EACCES), errors.Is(err, unix.ELOOP), errors.Is(err, unix.ENOTDIR):
		j.mu.Lock()
		defer j.mu.Unlock()
		if len(j.leftOut) < maxLeftOut {
			j.leftOut = append(j.leftOut, name)
		}
	default:
		j.fail(fmt.Errorf("cannot copy %.300q: %w", name, err))
	}
	return false
}

func open(dir int, name string, flags int, mode uint32) (int, error) {
	return unix.Openat2(dir, name, &unix.OpenHow{
		Flags: uint64(flags | unix.O_CLOEXEC), Mode: uint64(mode), Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
}

// copyEntries closes from.
func (j *Job) copyEntries(from, to int, dir string, depth int) {
	folder := os.NewFile(uintptr(from), dir)
	defer folder.Close()
	var batches sync.WaitGroup
	defer batches.Wait()
	for j.ctx.Err() == nil {
		names, err := folder.Readdirnames(batchSize)
		if errors.Is(err, io.EOF) || !j.check(dir, err) {
			return
		}
		copyAll := func() {
			for _, name := range names {
				if j.ctx.Err() == nil {
					j.check(path.Join(dir, name), j.copyEntry(from, to, dir, name, depth))
				}
			}
		}
		if len(names) < batchSize/8 {
			copyAll()
			continue
		}
		select {
		case j.workers <- struct{}{}:
			batches.Go(func() {
				j.asBox(copyAll)
				<-j.workers
			})
		default:
			copyAll()
		}
	}
}

func (j *Job) copyEntry(from, to int, dir, name string, depth int) error {
	var st unix.Statx_t
	if err := unix.Statx(from, name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS, &st); err != nil {
		return err
	}
	whole := path.Join(dir, name)
	if j.Skips(whole, st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0) {
		return nil
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return j.copyFolder(from, to, whole, depth, &st)
	case unix.S_IFREG:
		return j.copyFile(from, to, whole)
	case unix.S_IFIFO:
		return unix.Mknodat(to, name, unix.S_IFIFO|uint32(st.Mode&0o777), 0)
	case unix.S_IFLNK:
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(from, name, target)
		if err != nil {
			return err
		}
		return unix.Symlinkat(string(target[:n]), to, name)
	}
	return nil
}

func (j *Job) copyFolder(from, to int, whole string, depth int, st *unix.Statx_t) error {
	if depth == maxDepth {
		return unix.ELOOP
	}
	name := path.Base(whole)
	made := unix.Mkdirat(to, name, 0o700)
	if made != nil && !errors.Is(made, unix.EEXIST) {
		return made
	}
	target, err := unix.Openat2(to, name, &unix.OpenHow{
		Flags:   unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV,
	})
	if err != nil {
		return err
	}
	defer unix.Close(target)
	source, err := open(from, name, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	j.copyEntries(source, target, whole, depth+1)
	if made != nil {
		return nil
	}
	return errors.Join(unix.Fchmod(target, uint32(st.Mode&0o3777)), setTime(target, unix.Timespec{Sec: st.Mtime.Sec, Nsec: int64(st.Mtime.Nsec)}))
}

func (j *Job) copyFile(from, to int, whole string) error {
	name := path.Base(whole)
	source, err := open(from, name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	defer unix.Close(source)
	var st unix.Stat_t
	if err := unix.Fstat(source, &st); err != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		return err
	}
	target, err := j.create(to, whole, &st)
	if target < 0 {
		return err
	}
	defer unix.Close(target)
	if j.MostBytes > 0 && (st.Size > j.MostBytes || j.bytes.Add(st.Size) > j.MostBytes) {
		return errGrows
	}
	// Python's bytecode is valid only while its source keeps its time.
	return errors.Join(j.copyData(source, target, &st), unix.Fchmod(target, st.Mode&0o777), setTime(target, st.Mtim))
}

// create returns -1 if it has made another name for a file that is copied already.
func (j *Job) create(to int, whole string, st *unix.Stat_t) (int, error) {
	if st.Nlink > 1 {
		j.mu.Lock()
		defer j.mu.Unlock()
		if first, found := j.linked[[2]uint64{st.Dev, st.Ino}]; found {
			return -1, j.link(first, to, path.Base(whole))
		}
	}
	target, err := open(to, path.Base(whole), unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err == nil && st.Nlink > 1 {
		if j.linked == nil {
			j.linked = map[[2]uint64]string{}
		}
		j.linked[[2]uint64{st.Dev, st.Ino}] = whole
	}
	return target, err
}

func (j *Job) link(first string, to int, name string) error {
	file, err := open(j.To, first, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer unix.Close(file)
	return unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(file), to, name, unix.AT_SYMLINK_FOLLOW)
}

// copyData keeps the holes of a sparse file.
func (j *Job) copyData(source, target int, st *unix.Stat_t) error {
	if st.Size == 0 || !j.noClones.Load() && unix.IoctlFileClone(target, source) == nil {
		return nil
	}
	j.noClones.Store(true)
	if st.Blocks*512 >= st.Size {
		return j.copyRange(source, target, 0, st.Size)
	}
	for at := int64(0); at < st.Size; {
		start, err := unix.Seek(source, at, unix.SEEK_DATA)
		if err == nil {
			at, err = unix.Seek(source, start, unix.SEEK_HOLE)
		}
		if errors.Is(err, unix.ENXIO) {
			break
		}
		if err == nil {
			_, err = unix.Seek(target, start, io.SeekStart)
		}
		if err == nil {
			err = j.copyRange(source, target, start, min(at, st.Size))
		}
		if err != nil {
			return err
		}
	}
	return unix.Ftruncate(target, st.Size)
}

// copyRange writes at the target's own position.
func (j *Job) copyRange(source, target int, at, end int64) error {
	const mostAtOnce = 64 << 20
	for at < end && j.ctx.Err() == nil {
		n, err := unix.Sendfile(target, source, &at, int(min(end-at, mostAtOnce)))
		if n <= 0 && !errors.Is(err, unix.EINTR) {
			return err // with none, the file has shrunk
		}
	}
	return nil
}

func setTime(fd int, modified unix.Timespec) error {
	times := [2]unix.Timespec{{Nsec: unix.UTIME_OMIT}, modified}
	if _, _, errno := unix.Syscall6(unix.SYS_UTIMENSAT, uintptr(fd), 0, uintptr(unsafe.Pointer(&times)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
