package shim

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// The names of the cache's folders. Every release uses the same, so that each can prune for the others.
const (
	copyPrefix      = "shim-"
	temporaryPrefix = "draft-"
)

// How long a folder stays after its last use.
const (
	copyLife      = 7 * 24 * time.Hour
	temporaryLife = time.Hour
)

// lockShared opens a folder, and keeps prune from it until the caller closes it.
func lockShared(dir string) (*os.File, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	// Any other failure means a file system with no locks, where prune gets none either.
	for errors.Is(syscall.Flock(int(folder.Fd()), syscall.LOCK_SH), syscall.EINTR) {
		continue
	}
	if !isAt(folder, dir) { // it was pruned while this waited
		folder.Close()
		return nil, &fs.PathError{Op: "lock", Path: dir, Err: fs.ErrNotExist}
	}
	return folder, nil
}

// isAt reports whether path still names the open folder.
func isAt(folder *os.File, path string) bool {
	opened, err := folder.Stat()
	named, pathErr := os.Stat(path)
	return err == nil && pathErr == nil && os.SameFile(opened, named)
}

func markUsed(dir string) {
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // at worst, a later start writes the copy again
}

// prune removes the cache's old copies and temporary folders, unless they are in use. Whatever it
// fails to remove, the next start tries again.
func prune(cache string) {
	entries, _ := os.ReadDir(cache)
	for _, entry := range entries {
		life := copyLife
		if strings.HasPrefix(entry.Name(), temporaryPrefix) {
			life = temporaryLife
		} else if !strings.HasPrefix(entry.Name(), copyPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && info.IsDir() && time.Since(info.ModTime()) > life {
			removeIfUnused(filepath.Join(cache, entry.Name()))
		}
	}
}

// removeIfUnused removes a folder that no process has locked and no box has mounted. The first
// release takes no lock, but needs its copy only in a box: it writes a missing one at each boot.
func removeIfUnused(dir string) {
	folder, err := os.Open(dir)
	if err != nil {
		return
	}
	defer folder.Close()
	if syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil || !isAt(folder, dir) {
		return
	}
	if mayBeMounted(filepath.Base(dir)) {
		markUsed(dir)
		return
	}
	// Moved aside first, so that nobody finds half a copy under its name.
	aside, err := os.MkdirTemp(filepath.Dir(dir), temporaryPrefix)
	if err != nil {
		return
	}
	_ = os.Rename(dir, filepath.Join(aside, "old"))
	_ = os.RemoveAll(aside)
}

// mayBeMounted reports whether any process has a mount of a folder of this name, or from inside one.
// When it cannot tell, the answer is yes.
func mayBeMounted(name string) bool {
	tables, _ := filepath.Glob("/proc/[0-9]*/mountinfo") // the pattern is valid
	for _, table := range tables {
		mounts, err := os.ReadFile(table)
		ended := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) || errors.Is(err, syscall.EINVAL)
		if err != nil && !ended && isOurs(filepath.Dir(table)) {
			return true
		}
		if bytes.Contains(mounts, []byte("/"+name+"/")) || bytes.Contains(mounts, []byte("/"+name+" ")) {
			return true
		}
	}
	return len(tables) == 0
}

// isOurs reports whether a folder of /proc may be that of one of this user's processes.
func isOurs(process string) bool {
	var st syscall.Stat_t
	return syscall.Stat(process, &st) == nil && int(st.Uid) == os.Geteuid()
}
