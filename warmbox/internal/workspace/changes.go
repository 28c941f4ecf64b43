package workspace

import (
	"hash/crc32"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	maxMarkEntries = 10_000

	// File times advance in ticks of up to 10 ms, and many cells fit in one tick. A file changed this
	// recently can change again and keep its times, so a few small ones are also known by content.
	freshFor      = 20 * time.Millisecond
	maxFreshFiles = 64
	maxFreshBytes = 64 << 10
)

// FileChange says what happened to a regular file. Path is relative to the workspace.
type FileChange struct {
	Path   string
	Size   int64  // 0 for a deleted file
	Change string // "created", "modified" or "deleted"
}

// Mark is the state of a workspace's files at one moment. The zero Mark is an empty workspace.
type Mark struct {
	files  map[string]fileStamp
	sums   map[string]uint32 // of fresh files
	unread map[string]bool   // folders that may hold more than files says
}

type fileStamp struct {
	inode             uint64
	size              int64
	modified, changed int64
}

// Mark records the workspace's files for Changes. It leaves out .deps and .git, and looks at no more
// than 10,000 entries, the shallowest first.
func (w *Workspace) Mark() Mark {
	freshSince := time.Now().Add(-freshFor).UnixNano()
	m := w.stampFiles(0)
	for name, stamp := range m.files {
		if stamp.changed < freshSince || stamp.size == 0 || stamp.size > maxFreshBytes {
			continue
		}
		if m.sums == nil {
			m.sums = map[string]uint32{}
		}
		m.sums[name] = w.checksum(name)
		if len(m.sums) == maxFreshFiles {
			break
		}
	}
	return m
}

// ChangesSince returns the regular files that differ from since, sorted by path and never nil.
// If complete is false it may have missed changes. It reports none that did not happen.
func (w *Workspace) ChangesSince(since Mark) (changes []FileChange, complete bool) {
	now := w.stampFiles(len(since.files))
	changes = []FileChange{}
	for name, stamp := range now.files {
		before, existed := since.files[name]
		sum, fresh := since.sums[name]
		switch {
		case !existed && since.covers(name):
			changes = append(changes, FileChange{Path: name, Size: stamp.size, Change: "created"})
		case existed && (before != stamp || fresh && sum != w.checksum(name)):
			changes = append(changes, FileChange{Path: name, Size: stamp.size, Change: "modified"})
		}
	}
	for name := range since.files {
		if _, exists := now.files[name]; !exists && now.covers(name) {
			changes = append(changes, FileChange{Path: name, Change: "deleted"})
		}
	}
	slices.SortFunc(changes, func(a, b FileChange) int { return strings.Compare(a.Path, b.Path) })
	return changes, len(since.unread)+len(now.unread) == 0
}

// covers reports whether m would hold name if it had existed.
func (m Mark) covers(name string) bool {
	for len(m.unread) > 0 && name != "." {
		name = path.Dir(name)
		if m.unread[name] {
			return false
		}
	}
	return true
}

// stampFiles answers for an empty workspace with one system call, since it runs twice a cell and a
// walk would be a large part of a small cell's time.
func (w *Workspace) stampFiles(expected int) Mark {
	settled := w.settledChangeTime()
	if settled != 0 && settled == w.emptySince.Load() {
		return Mark{}
	}
	m, empty := Mark{files: make(map[string]fileStamp, expected)}, true
	_ = Walk(w.root, ".", maxMarkEntries,
		func(name string, info fs.FileInfo) bool {
			if isUnlisted(name) {
				return false
			}
			empty = false
			if stat, ok := info.Sys().(*syscall.Stat_t); ok && info.Mode().IsRegular() {
				m.files[name] = fileStamp{stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()}
			}
			return true
		},
		func(folder string, err error) error {
			if err != nil {
				if m.unread == nil {
					m.unread = map[string]bool{}
				}
				m.unread[folder] = true
			}
			return nil
		})
	if empty && m.unread == nil {
		w.emptySince.Store(settled)
	}
	return m
}

// settledChangeTime returns when the top folder's entries last changed, if the next change is sure
// to give another time, and otherwise 0. Some file systems keep whole seconds only.
func (w *Workspace) settledChangeTime() int64 {
	freshSince := time.Now().Add(-freshFor).UnixNano()
	info, err := w.top.Stat()
	if err != nil {
		return 0
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Ctim.Nsec != 0 && stat.Ctim.Nano() < freshSince {
		return stat.Ctim.Nano()
	}
	return 0
}

// checksum returns 0 for a file that cannot be read.
func (w *Workspace) checksum(name string) uint32 {
	f, info, err := OpenRegular(w.root, name)
	if err != nil {
		return 0
	}
	defer f.Close()
	content := make([]byte, min(info.Size(), maxFreshBytes))
	n, _ := io.ReadFull(f, content)
	return crc32.ChecksumIEEE(content[:n])
}
