package workspace

import (
	"cmp"
	"errors"
	"hash/crc32"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// File times advance in ticks of up to 10 ms, and many cells fit in one tick. A file changed this
// recently can change again and keep its times, so a few small ones are also known by content.
const (
	freshFor       = 20 * time.Millisecond
	maxSummedFiles = 64
	maxSummedBytes = 64 << 10
)

var errSwapped = errors.New("another folder has taken its place")

// withTop lends use the workspace's descriptor, and fails once that is closed.
func (t *tracker) withTop(use func(top int) error) error {
	raw, err := t.top.SyscallConn()
	if err != nil {
		return err
	}
	var useErr error
	err = raw.Control(func(top uintptr) { useErr = uninterrupted(func() error { return use(int(top)) }) })
	return cmp.Or(err, useErr)
}

// uninterrupted repeats a call that a signal ended, as happens on FUSE and network file systems.
func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// openFolder follows no link. It returns a descriptor for the caller to close, and f's change time.
func (t *tracker) openFolder(f *folder) (dir int, changed int64, err error) {
	if strings.Count(f.prefix, "/") > MaxTreeDepth {
		return -1, 0, ErrTreeTooDeep
	}
	err = t.withTop(func(top int) (err error) {
		dir, err = unix.Openat2(top, f.prefix+".", &unix.OpenHow{
			Flags: unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
		})
		return err
	})
	if err != nil {
		return -1, 0, err
	}
	var st unix.Stat_t
	err = unix.Fstat(dir, &st)
	if err == nil && f != t.root && st.Ino != f.inode {
		err = errSwapped
	}
	if err != nil {
		_ = unix.Close(dir)
		return -1, 0, err
	}
	return dir, st.Ctim.Nano(), nil
}

// readNames lists a folder, unless it has over limit entries.
func readNames(dir, limit int) ([]string, error) {
	var names []string
	var buffer [8192]byte
	for len(names) <= limit {
		n, err := unix.ReadDirent(dir, buffer[:])
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil || n == 0:
			return names, err
		default:
			_, _, names = unix.ParseDirent(buffer[:n], -1, names)
		}
	}
	return nil, ErrTreeTooLarge
}

// isOutOfReach reports whether a folder is another user's and closed to this one, as lost+found is.
// No cell can change what is in it, so it makes no list incomplete.
func isOutOfReach(dir int, name string, st *unix.Stat_t) bool {
	return st.Mode&0o001 == 0 && int(st.Uid) != os.Geteuid() && errors.Is(unix.Faccessat(dir, name, unix.X_OK, 0), unix.EACCES)
}

// stampOf returns the stamp of a file, which also tells of a change that left its times alone.
func (p *pass) stampOf(f *folder, dir int, name string, st *unix.Stat_t) stamp {
	before := f.files[name]
	now := stamp{st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano(), before.revision, true}
	written, held := f.held[name]
	if held && f.read && now != before {
		// Only the first write to a mapped page sets the times, until the page is flushed.
		written, f.held[name] = true, true
	}
	oldSum, compare := f.sums[name]
	compare = compare && now == before
	keep := (written || now.changed >= p.freshSince) && now.size > 0 && now.size <= maxSummedBytes && p.summed < maxSummedFiles
	delete(f.sums, name)
	if !compare && !keep {
		return now
	}
	sum, ok := checksum(dir, name, now.size)
	if ok && compare && sum != oldSum {
		now.revision++
	}
	if ok && keep {
		if f.sums == nil {
			f.sums = map[string]uint32{}
		}
		f.sums[name] = sum
		p.summed++
	}
	return now
}

// openEntry opens what was a regular file a moment ago, without blocking or following a link.
func openEntry(dir int, name string) (int, error) {
	return unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
}

func checksum(dir int, name string, size int64) (sum uint32, ok bool) {
	fd, err := openEntry(dir, name)
	if err != nil {
		return 0, false
	}
	defer unix.Close(fd)
	content := make([]byte, size)
	n, err := unix.Pread(fd, content, 0)
	return crc32.ChecksumIEEE(content), err == nil && n == len(content)
}

// hold makes every refresh look at a file. inotify says nothing of a write through a memory map, so
// a file is held for as long as any process has it open or mapped.
func (t *tracker) hold(f *folder, name string) {
	if f.watch == nil || f.held[name] {
		return
	}
	if f.held == nil {
		f.held = map[string]bool{}
	}
	f.held[name], t.holding[f] = false, true
}

// holdOpenFiles finds the files that were opened before f's watch could tell of it.
func (t *tracker) holdOpenFiles(f *folder, dir int) {
	for name := range f.files {
		if mayBeOpen(dir, name) {
			t.hold(f, name)
			t.inbox.assumeOpen(f, name)
		}
	}
}

// releaseClosed stops holding the files that are closed. The count of opens can be too low, since
// inotify merges equal events, so the kernel has the last word.
func (t *tracker) releaseClosed(f *folder, dir int) {
	for name := range f.held {
		switch {
		case !f.files[name].exists:
			delete(f.held, name)
		case t.inbox.isOpen(f, name):
		case mayBeOpen(dir, name):
			t.inbox.assumeOpen(f, name)
		default:
			delete(f.held, name)
		}
	}
	if len(f.held) == 0 {
		delete(t.holding, f)
	}
}

// mayBeOpen asks for a lease, which the kernel gives only if nobody else has the file open or mapped.
// Only a file's owner may ask. Another's file then counts as open if a cell could write it.
func mayBeOpen(dir int, name string) bool {
	fd, err := openEntry(dir, name)
	if err != nil {
		return true
	}
	defer unix.Close(fd)
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_WRLCK)
	if err == nil {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) // a fork may keep fd past its close
		return false
	}
	return errors.Is(err, unix.EAGAIN) || unix.Faccessat(dir, name, unix.W_OK, 0) == nil
}
