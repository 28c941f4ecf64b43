package workspace

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/quickcall"
)

// stamp tells one state of a regular file from another. The zero stamp is no file.
type stamp struct {
	inode             uint64
	size              int64
	modified, changed int64
	revision          uint32 // counts the changes that only the content showed
	exists            bool
}

// folder is a node of the tracker's index.
type folder struct {
	prefix  string // its path and a slash; empty for the root
	inode   uint64
	files   map[string]stamp
	folders map[string]*folder
	sums    map[string]uint32 // of the files whose times may miss a change
	held    map[string]bool   // the files that a process has open; true once they have changed so
	watch   *watch

	read    bool // files and folders are known, so that a difference is a change; a new folder starts so
	removed bool

	emptyAt     int64 // its change time when it was found empty
	tooLargeAt  int64 // its change time when it had over tooLargeFor entries
	tooLargeFor int
	disk        quickcall.Disk // of the top folder, while it is empty
}

// each calls visit for f and every folder below it.
func (f *folder) each(visit func(*folder)) {
	visit(f)
	for _, child := range f.folders {
		child.each(visit)
	}
}

// pass is one refresh of the index.
type pass struct {
	*tracker
	queue      []*folder // found in this pass, and yet to be listed
	listed     int       // entries of folders that have no watch
	summed     int
	freshSince int64
	linked     map[uint64]stamp // changed files that have other names, by inode
}

// refresh brings the index up to date. With extend, it also tries the folders that are unread.
func (t *tracker) refresh(extend bool) {
	if t.root == nil {
		t.root, t.last = &folder{}, &record{}
		t.walked, t.holding, t.unread = map[*folder]bool{}, map[*folder]bool{}, map[*folder]bool{t.root: true}
	}
	p := pass{tracker: t, freshSince: time.Now().Add(-freshFor).UnixNano()}
	if p.stillEmpty() {
		return
	}
	news := t.inbox.take()
	t.widenForLostNames(news)
	due := slices.Collect(maps.Keys(t.walked))
	due = slices.AppendSeq(slices.AppendSeq(due, maps.Keys(t.holding)), maps.Keys(news))
	for _, f := range shallowFirst(due) {
		p.visit(f, news[f])
	}
	p.drainQueue()
	if extend {
		p.queue = shallowFirst(slices.Collect(maps.Keys(t.unread)))
		p.drainQueue()
	}
	p.updateLinks()
}

// widenForLostNames has every folder read if a write may have gone through a hard link that has been
// removed since, of which inotify tells the file's other names nothing. A workspace that is too large to
// walk is spared, since any temporary file looks the same.
func (t *tracker) widenForLostNames(news map[*folder]*folderNews) {
	if t.entries > maxWalked || !slices.ContainsFunc(slices.Collect(maps.Values(news)), func(n *folderNews) bool { return n.lostName }) {
		return
	}
	t.root.each(func(f *folder) {
		if f.watch != nil {
			news[f] = cmp.Or(news[f], &folderNews{})
			news[f].everything = true
		}
	})
}

// stillEmpty answers for an empty workspace with one system call, since a listing would be a large
// part of a small cell's time.
func (p *pass) stillEmpty() bool {
	var st unix.Statx_t
	look := func(top int) error { return p.root.disk.Statx(top, "", unix.AT_EMPTY_PATH, unix.STATX_CTIME, &st) }
	return p.root.emptyAt != 0 && p.root.watch == nil &&
		p.withTop(look) == nil && st.Ctime.Sec*int64(time.Second)+int64(st.Ctime.Nsec) == p.root.emptyAt
}

// shallowFirst sorts folders and drops repeats. A parent's visit can then remove a child that is gone.
func shallowFirst(folders []*folder) []*folder {
	slices.SortFunc(folders, func(a, b *folder) int {
		return cmp.Or(strings.Count(a.prefix, "/")-strings.Count(b.prefix, "/"), strings.Compare(a.prefix, b.prefix))
	})
	return slices.Compact(folders)
}

func (p *pass) drainQueue() {
	for ; len(p.queue) > 0; p.queue = p.queue[1:] {
		p.visit(p.queue[0], nil)
	}
}

// visit updates one folder, or marks it as unread.
func (p *pass) visit(f *folder, news *folderNews) {
	if f.removed || p.update(f, news) == nil {
		return
	}
	p.gaps++
	p.forget(f, false)
	p.unread[f] = true
}

func (p *pass) update(f *folder, news *folderNews) error {
	const minRoom = 256 // with less, most folders would be listed only to be found too large
	if !f.read && p.room(f, p.inbox != nil) < minRoom {
		return ErrTreeTooLarge
	}
	dir, changed, err := p.openFolder(f)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	if news == nil {
		news = &folderNews{}
	}
	if news.watchInDoubt && f.watch != nil && p.inbox.watch(f, dir) != f.watch {
		p.unwatch(f) // list takes up the new watch
	}
	for name := range news.opened {
		p.hold(f, name)
	}
	if f.watch == nil || news.everything {
		err = p.list(f, dir, changed)
	} else {
		err = p.lookAtEach(f, dir, news.changed)
	}
	if err != nil {
		return err
	}
	if news.watchInDoubt && f.watch != nil {
		p.holdOpenFiles(f, dir) // their events may be among the lost ones
	}
	p.releaseClosed(f, dir)
	return nil
}

// room returns how many entries f may have.
func (p *pass) room(f *folder, watched bool) int {
	room := maxEntries - p.entries + len(f.files) + len(f.folders)
	if watched || f.read || f == p.root {
		return room
	}
	return min(room, maxWalked-p.listed)
}

// list reads the whole of a folder, and begins to watch it if it can.
func (p *pass) list(f *folder, dir int, changed int64) error {
	if changed == f.tooLargeAt && p.room(f, p.inbox != nil) <= f.tooLargeFor {
		return ErrTreeTooLarge
	}
	wasWatched := f.watch != nil
	if !wasWatched {
		f.watch = p.inbox.watch(f, dir) // before the listing, so that no change falls between the two
	}
	room := p.room(f, f.watch != nil)
	names, err := readNames(dir, room)
	if errors.Is(err, ErrTreeTooLarge) {
		f.tooLargeAt, f.tooLargeFor = changed, p.room(f, p.inbox != nil)
	}
	if err != nil {
		return err
	}
	if f.files == nil {
		f.files, f.folders = make(map[string]stamp, len(names)), map[string]*folder{}
	}
	known, met := len(f.files)+len(f.folders), 0
	for _, name := range names {
		if f.files[name].exists || f.folders[name] != nil {
			met++
		}
		if err := p.lookAt(f, dir, name); err != nil {
			return err
		}
	}
	if met < known {
		p.dropAllBut(f, names)
	}
	f.read, f.emptyAt = true, 0
	// The next change is sure to give another time, unless the file system keeps whole seconds only.
	if changed < p.freshSince && changed%int64(time.Second) != 0 && len(f.files)+len(f.folders) == 0 {
		f.emptyAt = changed
		if f == p.root {
			f.disk = quickcall.DiskOf(dir)
		}
	}
	delete(p.unread, f)
	if f.watch == nil {
		p.walked[f] = true
		p.listed += len(names)
		return nil
	}
	delete(p.walked, f)
	if !wasWatched {
		p.holdOpenFiles(f, dir)
	}
	return nil
}

func (p *pass) dropAllBut(f *folder, names []string) {
	slices.Sort(names)
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(f.files)), maps.Keys(f.folders)) {
		if _, found := slices.BinarySearch(names, name); !found {
			p.setFile(f, name, stamp{})
			p.setFolder(f, name, nil)
		}
	}
}

// lookAtEach looks at the entries that inotify named, and at the files that are open.
func (p *pass) lookAtEach(f *folder, dir int, names map[string]bool) error {
	for name := range f.held {
		if !names[name] {
			if err := p.lookAt(f, dir, name); err != nil {
				return err
			}
		}
	}
	for name := range names {
		if err := p.lookAt(f, dir, name); err != nil {
			return err
		}
	}
	if p.entries > maxEntries {
		return ErrTreeTooLarge
	}
	return nil
}

// lookAt updates one entry of f.
func (p *pass) lookAt(f *folder, dir int, name string) error {
	if isUnlistedIn(f.prefix == "", name) {
		return nil
	}
	var st unix.Stat_t
	err := uninterrupted(func() error { return unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) })
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return err
	}
	var file stamp
	var child *unix.Stat_t
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		file = p.stampOf(f, dir, name, &st)
	case unix.S_IFDIR:
		if !isOutOfReach(dir, name, &st) {
			child = &st
		}
	}
	if p.setFile(f, name, file) && st.Nlink > 1 && file.exists {
		if p.linked == nil {
			p.linked = map[uint64]stamp{}
		}
		p.linked[file.inode] = file
	}
	p.setFolder(f, name, child)
	return nil
}

// setFile stores a file's stamp, and reports whether it recorded a change.
func (p *pass) setFile(f *folder, name string, now stamp) bool {
	before := f.files[name]
	if now == before {
		return false
	}
	if before.exists {
		p.entries--
	}
	if now.exists {
		p.entries++
		f.files[name] = now
	} else {
		delete(f.files, name)
		delete(f.sums, name)
	}
	if f.read {
		p.record(f.prefix+name, before, now)
	}
	return f.read
}

func (t *tracker) record(path string, before, after stamp) {
	t.last.next = &record{path: path, before: before, after: after}
	t.last = t.last.next
}

// setFolder makes the index hold the folder that st describes at name, or none if st is nil.
// A renamed folder is thus one that was removed and one that was created.
func (p *pass) setFolder(f *folder, name string, st *unix.Stat_t) {
	old := f.folders[name]
	if old != nil && st != nil && old.inode == st.Ino {
		return
	}
	if old != nil {
		p.forget(old, true)
		old.removed = true
		delete(f.folders, name)
		p.entries--
	}
	if st != nil {
		child := &folder{prefix: f.prefix + name + "/", inode: st.Ino, read: f.read}
		f.folders[name] = child
		p.entries++
		p.queue = append(p.queue, child)
	}
}

// forget empties f in the index. With deleted, its files are recorded as such.
func (p *pass) forget(f *folder, deleted bool) {
	for _, child := range f.folders {
		p.forget(child, deleted)
		child.removed = true
	}
	if deleted {
		for name, before := range f.files {
			p.record(f.prefix+name, before, stamp{})
		}
	}
	p.entries -= len(f.files) + len(f.folders)
	p.unwatch(f)
	delete(p.walked, f)
	delete(p.unread, f)
	f.files, f.folders, f.sums, f.read, f.emptyAt = nil, nil, nil, false, 0
}

func (t *tracker) unwatch(f *folder) {
	if f.watch != nil {
		t.inbox.unwatch(f)
	}
	f.watch, f.held = nil, nil
	delete(t.holding, f)
}

// updateLinks passes a change on to a file's other names, of which inotify says nothing.
func (p *pass) updateLinks() {
	if len(p.linked) == 0 || p.inbox == nil {
		return
	}
	stale := map[*folder]map[string]bool{}
	p.root.each(func(f *folder) {
		for name, s := range f.files {
			if now, found := p.linked[s.inode]; found && now != s {
				stale[f] = addName(stale[f], name)
			}
		}
	})
	for f, names := range stale {
		p.visit(f, &folderNews{changed: names})
	}
	p.drainQueue()
}

func addName(names map[string]bool, name string) map[string]bool {
	if names == nil {
		names = map[string]bool{}
	}
	names[name] = true
	return names
}
