package workspace

import (
	"os"
	"slices"
	"strings"
	"sync"
)

const (
	// maxEntries bounds the files and folders that are tracked.
	maxEntries = 200_000
	// maxWalked bounds those that are taken on without a watch, and so cost time in every cell.
	maxWalked = 15_000
	// watchAbove is the size up to which a walk is cheap enough to need no watches.
	watchAbove = 32
)

// FileChange says what happened to a regular file. Path is relative to the workspace.
type FileChange struct {
	Path   string
	Size   int64  // 0 for a deleted file
	Change string // "created", "modified" or "deleted"
}

// Mark is a moment in a workspace's history. The zero Mark is an empty workspace.
type Mark struct {
	tracker    *tracker
	last       *record // the last change before it
	gaps       int
	incomplete bool
}

// record is one change in a list that runs from old to new. Only marks lead to the old ones, so
// they are freed with the marks, and a Mark needs no Close.
type record struct {
	path          string
	before, after stamp
	next          *record
}

// tracker keeps an index of a workspace's files, and a record of each change to the index. It
// learns what to look at again from inotify, and walks the folders that have no watch.
//
// Lock order: mu, then the notifier's locks.
type tracker struct {
	top *os.File // the workspace's; the tracker keeps no descriptor of its own

	mu      sync.Mutex
	root    *folder // nil until the first refresh
	last    *record
	entries int
	marks   int
	gaps    int // how often a folder could not be read
	closed  bool
	inbox   *inbox // nil while nothing is watched

	walked  map[*folder]bool // read, and not watched
	holding map[*folder]bool // with files that some process has open
	unread  map[*folder]bool
}

// Mark returns the present moment, for ChangesSince.
func (w *Workspace) Mark() Mark {
	t := &w.changes
	t.mu.Lock()
	defer t.mu.Unlock()
	// Watches take time to add and to remove, which a run of one cell would not win back.
	if t.inbox == nil && !t.closed && t.marks > 0 && (t.entries > watchAbove || len(t.unread) > 0) {
		t.inbox = newInbox()
	}
	t.marks++
	t.refresh(true)
	return Mark{tracker: t, last: t.last, gaps: t.gaps, incomplete: len(t.unread) > 0}
}

// ChangesSince returns the regular files that differ from since, sorted by path. If complete is
// false it may have missed changes. It reports none that did not happen.
func (w *Workspace) ChangesSince(since Mark) (changes []FileChange, complete bool) {
	t := &w.changes
	if since.tracker != t {
		return compare(since, w.Mark())
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refresh(false)
	return changesOf(netEffect(since.last)), !since.incomplete && since.gaps == t.gaps
}

// netEffect merges the records that follow last into one for each path.
func netEffect(last *record) map[string]record {
	net := map[string]record{}
	for r := last.next; r != nil; r = r.next {
		merged, seen := net[r.path]
		if !seen {
			merged.before = r.before
		}
		merged.after = r.after
		net[r.path] = merged
	}
	return net
}

func changesOf(net map[string]record) []FileChange {
	var changes []FileChange
	for name, r := range net {
		switch {
		case r.before == r.after:
		case !r.before.exists:
			changes = append(changes, FileChange{name, r.after.size, "created"})
		case !r.after.exists:
			changes = append(changes, FileChange{name, 0, "deleted"})
		default:
			changes = append(changes, FileChange{name, r.after.size, "modified"})
		}
	}
	slices.SortFunc(changes, func(a, b FileChange) int { return strings.Compare(a.Path, b.Path) })
	return changes
}

// compare serves marks that share no history: the zero Mark, and one of another Workspace.
func compare(from, to Mark) (changes []FileChange, complete bool) {
	before, allBefore := from.files()
	after, allAfter := to.files()
	net := map[string]record{}
	for name, s := range before {
		if allAfter || after[name].exists {
			net[name] = record{before: s, after: after[name]}
		}
	}
	for name, s := range after {
		if allBefore && !before[name].exists {
			net[name] = record{after: s}
		}
	}
	return changesOf(net), allBefore && allAfter
}

// files works back from the index to the files at m.
func (m Mark) files() (files map[string]stamp, complete bool) {
	t := m.tracker
	if t == nil {
		return nil, true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	files = map[string]stamp{}
	t.root.each(func(f *folder) {
		for name, s := range f.files {
			files[f.prefix+name] = s
		}
	})
	for name, r := range netEffect(m.last) {
		files[name] = r.before
	}
	for name, s := range files {
		s.revision = 0 // each tracker counts its own
		files[name] = s
	}
	return files, !m.incomplete && m.gaps == t.gaps
}

func (t *tracker) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	if t.inbox == nil {
		return
	}
	t.root.each(func(f *folder) {
		if f.watch != nil {
			t.unwatch(f)
			t.walked[f] = true
		}
	})
	t.inbox.close()
	t.inbox = nil
}
