package plan

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Skeletons makes and holds skeletons. The zero value is ready, and safe for concurrent use.
//
// A skeleton is a root folder with mount points, links and a synthetic /etc. It is cached under a
// name that changes with all that it was made from. Copies in it cost a start nothing, where each
// mount would.
type Skeletons struct {
	mu   sync.Mutex
	etc  []string        // the host's entries to copy
	from string          // what they were when the first box started
	held map[string]bool // the paths that it has locked
}

// skeletonLock keeps other processes from pruning a skeleton. It is shared, to save a server's descriptors.
type skeletonLock struct {
	folder *os.File
	users  int
}

// skeletonLocks has the lock of each path in use. Its mutex is taken after that of a Skeletons.
var skeletonLocks = struct {
	sync.Mutex
	byPath map[string]*skeletonLock
}{byPath: map[string]*skeletonLock{}}

func lockSkeleton(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	_ = unix.Flock(int(folder.Fd()), unix.LOCK_SH) // some file systems have no locks
	skeletonLocks.Lock()
	defer skeletonLocks.Unlock()
	lock := skeletonLocks.byPath[dir]
	if lock == nil {
		lock = &skeletonLock{}
		skeletonLocks.byPath[dir] = lock
	}
	lock.folder.Close() // it may be on a folder that has been deleted since
	lock.folder = folder
	lock.users++
	return nil
}

func unlockSkeleton(dir string) {
	skeletonLocks.Lock()
	defer skeletonLocks.Unlock()
	lock := skeletonLocks.byPath[dir]
	lock.users--
	if lock.users == 0 {
		lock.folder.Close()
		delete(skeletonLocks.byPath, dir)
	}
}

const boxHosts = "127.0.0.1\tlocalhost\n::1\tip6-localhost ip6-loopback\n127.0.0.1\t" + reaper.Hostname + "\n"

// networkHosts returns a file that has the box's own names and the host's.
func networkHosts() string {
	path, _ := hostfs.CacheFile("hosts", boxHosts+hostfs.ReadSmall("/etc/hosts")) // without it, the box has only its own names
	return path
}

func syntheticEtc(home string) [][2]string {
	return [][2]string{
		{"passwd", layout.User().Passwd(home)},
		{"group", layout.User().Groups()},
		{"hosts", boxHosts},
		{"hostname", reaper.Hostname + "\n"},
		{"nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"},
	}
}

// Get returns a skeleton that has links, and a place for each of p's mounts that lies in /etc or /sys.
func (s *Skeletons) Get(p *Plan, links []reaper.Link) (string, error) {
	var points []Bind
	key := fmt.Sprint(links, syntheticEtc(p.homeName))
	for _, m := range p.Mounts {
		if hostfs.WithinAny(m.Target, "/etc", "/sys") {
			points = append(points, m)
			key += fmt.Sprint(m.Target, m.isDir)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held == nil {
		s.etc, s.held = hostEtc(), map[string]bool{}
		s.from = fmt.Sprint(skeletonDirs(), sysFiles()) + hostfs.Stamp(s.etc...)
	}
	dir, err := hostfs.MountedPath("roots", s.from+key)
	if err != nil {
		return "", err
	}
	// The user may delete it at any time.
	if _, err := os.Lstat(filepath.Join(dir, "etc", "passwd")); err != nil {
		if err := s.build(dir, p.homeName, points, links); err != nil {
			return "", fmt.Errorf("cannot prepare the box's root in %s: %w", dir, err)
		}
	}
	if !s.held[dir] {
		if err := lockSkeleton(dir); err != nil {
			return "", err
		}
		s.held[dir] = true
	}
	return dir, nil
}

// Release closes the locks, so that the cache may drop the skeletons.
func (s *Skeletons) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for dir := range s.held {
		unlockSkeleton(dir)
	}
	s.held = nil
}

func skeletonDirs() []string {
	return append(sysDirs(), "/etc", "/usr", "/proc", "/dev", reaper.TmpDir, layout.Workspace, layout.Own)
}

func (s *Skeletons) build(dir, home string, points []Bind, links []reaper.Link) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	hostfs.Prune(filepath.Dir(dir))
	temp, err := os.MkdirTemp(filepath.Dir(dir), "temp")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	for _, name := range skeletonDirs() {
		err = errors.Join(err, os.MkdirAll(temp+name, 0o755))
	}
	// Mount points go first, so that no copied link stands where one must be.
	for _, m := range points {
		if m.isDir {
			err = errors.Join(err, os.MkdirAll(temp+m.Target, 0o755))
		} else {
			err = errors.Join(err, writeNew(temp+m.Target, ""))
		}
	}
	for _, file := range syntheticEtc(home) {
		err = errors.Join(err, os.WriteFile(filepath.Join(temp, "etc", file[0]), []byte(file[1]), 0o644))
	}
	err = errors.Join(err, writeNew(temp+layout.Reaper, ""), linkNew("/proc/self/mounts", temp+"/etc/mtab"))
	for _, file := range sysFiles() {
		err = errors.Join(err, writeNew(temp+file[0], file[1]))
	}
	for _, path := range s.etc {
		err = errors.Join(err, copyPublic(path, temp+path, true))
	}
	for _, link := range links {
		err = errors.Join(err, linkNew(link.To, temp+link.Path))
	}
	if err != nil {
		return err
	}
	if hostfs.IsDir(dir) && !hostfs.IsFile(filepath.Join(dir, "etc", "passwd")) {
		_ = os.RemoveAll(dir) // half cleared
	}
	if err := os.Rename(temp, dir); err != nil && !hostfs.IsDir(dir) { // another process may have won
		return err
	}
	return nil
}

// copyPublic copies what every user may read. A link stays a link, unless it is one of the listed
// entries and leads where a box cannot follow.
func copyPublic(from, to string, listed bool) error {
	if target, err := os.Readlink(from); err == nil {
		switch resolved := hostfs.RealPath(from); {
		case hostfs.Within(resolved, nixStore), listed && hostfs.WithinAny(resolved, layout.SystemDirs()...):
			return linkNew(resolved, to)
		case !listed:
			return linkNew(target, to)
		}
	}
	info, err := os.Stat(from)
	switch {
	case err != nil || info.Mode()&0o004 == 0 || info.IsDir() && info.Mode()&0o001 == 0:
		return nil //nolint:nilerr // what cannot be read is left out
	case info.Mode().IsRegular():
		return writeNew(to, hostfs.ReadSmall(from))
	}
	for _, entry := range hostfs.EntriesOf(from, 0) {
		if !isSiteSetting(entry.Name()) {
			err = errors.Join(err, copyPublic(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()), false))
		}
	}
	return err
}

func writeNew(path, data string) error {
	return makeNew(path, func() error {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			return err
		}
		_, err = f.WriteString(data)
		return errors.Join(err, f.Close())
	})
}

func linkNew(target, path string) error {
	return makeNew(path, func() error { return os.Symlink(target, path) })
}

// makeNew runs create, with the parent folders that it needs. What is already at path stays.
func makeNew(path string, create func() error) error {
	err := create()
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(filepath.Dir(path), 0o755)
		if err == nil {
			err = create()
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}
