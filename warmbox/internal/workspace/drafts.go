package workspace

import (
	"io/fs"
	"path"
)

// RemoveDrafts deletes what a Write left behind when its program was killed. No Write may be under way.
// It does what it can, and follows no link.
func (w *Workspace) RemoveDrafts() {
	_ = Walk(w.Root(), ".", MaxListEntries, func(name string, info fs.FileInfo) bool {
		if info.Mode().IsRegular() && IsTempName(path.Base(name)) {
			_ = w.Root().Remove(name)
		}
		return !isUnlisted(name)
	}, func(string, error) error { return nil })
}
