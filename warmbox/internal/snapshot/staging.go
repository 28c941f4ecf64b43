package snapshot

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/workspace"
)

// replacedPrefix starts the names that the user's own files have in a restore's staging folder.
const replacedPrefix = "replaced-"

// lockStaging marks a staging folder as in use until the file is closed or the process dies.
func lockStaging(staging *os.Root) (*os.File, error) {
	f, err := staging.Open(".")
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// clearAbandoned removes what killed restores had unpacked.
func clearAbandoned(w *workspace.Workspace) {
	entries, _ := fs.ReadDir(w.Root().FS(), ".")
	for _, entry := range entries {
		if entry.IsDir() && workspace.IsTempName(entry.Name()) && isAbandoned(w, entry) {
			_ = w.Root().RemoveAll(entry.Name()) // the next restore tries again
		}
	}
}

// isAbandoned reports whether a staging folder has no owner, and no file of the user's.
func isAbandoned(w *workspace.Workspace, entry fs.DirEntry) bool {
	staging, err := workspace.EnterFolder(w.Root(), entry.Name())
	if err != nil {
		return false
	}
	defer staging.Close()
	// A new, empty one may be about to be locked.
	if info, err := staging.Stat("."); err != nil || time.Since(info.ModTime()) < time.Minute {
		if inside, _ := fs.ReadDir(staging.FS(), "."); len(inside) == 0 {
			return false
		}
	}
	lock, err := lockStaging(staging)
	if err != nil {
		return false
	}
	defer lock.Close()
	names, err := lock.Readdirnames(0)
	return err == nil && !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, replacedPrefix) })
}
