package warmbox

import (
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/watch"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/workspace"
)

// stores returns the file systems in memory that a box which starts now can write: the layer, and those
// of a workspace, a mount or a grant on tmpfs.
func (l *Launcher) stores() (stores []watch.Store) {
	p := &l.policy
	if p.Layer != nil {
		layer, _ := watch.NewStore(p.Layer.files.Dir)
		stores = append(stores, layer)
	}
	since := time.Now().Add(-20 * time.Millisecond) // the times of files advance in ticks
	for _, dir := range l.paths.current().writable {
		store, inMemory := watch.NewStore(dir)
		if !inMemory || dir == p.Workspace && p.Layer != nil {
			continue
		}
		store.Dirs, store.Written = []string{dir}, func() int64 { return writtenSince(dir, since) }
		if dir == p.Workspace {
			store.Dirs = append(store.Dirs, WorkspacePath)
		}
		for _, m := range p.Mounts {
			if m.Source == dir {
				store.Dirs = append(store.Dirs, m.Target)
			}
		}
		stores = append(stores, store)
	}
	return stores
}

// writtenSince returns the memory of what has changed at or below path. If it cannot read all, that has no bound.
func writtenSince(path string, since time.Time) (total int64) {
	const unknown = 1 << 60
	add := func(_ string, info fs.FileInfo) bool {
		if st, ok := info.Sys().(*syscall.Stat_t); ok && st.Ctim.Nano() >= since.UnixNano() {
			total += watch.InodeSize + st.Blocks*512/max(1, int64(st.Nlink))
		}
		return true
	}
	if info, err := os.Lstat(path); err == nil && !info.IsDir() {
		add(path, info)
		return total
	}
	root, err := os.OpenRoot(path + "/")
	if err != nil {
		return unknown
	}
	defer root.Close()
	err = workspace.Walk(root, ".", workspace.MaxListEntries, add, func(_ string, err error) error {
		if os.IsNotExist(err) {
			return nil
		}
		return err
	})
	if err != nil {
		return unknown
	}
	return total
}
