package warmbox

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// replacedPrefix starts the names that the user's own files have in a restore's draft folder.
const replacedPrefix = "replaced-"

// lockDraft marks a draft folder as in use until the file is closed or the process dies.
func lockDraft(draft *os.Root) (*os.File, error) {
	f, err := draft.Open(".")
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// clearAbandonedDrafts removes what killed restores had unpacked.
func (w *Workspace) clearAbandonedDrafts() {
	entries, _ := fs.ReadDir(w.root.FS(), ".")
	for _, entry := range entries {
		if entry.IsDir() && isDraftName(entry.Name()) && w.isAbandoned(entry) {
			_ = w.root.RemoveAll(entry.Name()) // the next restore tries again
		}
	}
}

// isAbandoned reports whether a draft folder has no owner, and no file of the user's.
func (w *Workspace) isAbandoned(entry fs.DirEntry) bool {
	draft, err := enterFolder(w.root, entry.Name())
	if err != nil {
		return false
	}
	defer draft.Close()
	// A new, empty one may be about to be locked.
	if info, err := draft.Stat("."); err != nil || time.Since(info.ModTime()) < time.Minute {
		if inside, _ := fs.ReadDir(draft.FS(), "."); len(inside) == 0 {
			return false
		}
	}
	lock, err := lockDraft(draft)
	if err != nil {
		return false
	}
	defer lock.Close()
	names, err := lock.Readdirnames(0)
	return err == nil && !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, replacedPrefix) })
}
