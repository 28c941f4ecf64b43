package workspace

import (
	"errors"
	"maps"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// EntrySize is the least that a file, folder or link counts for, so that a limit on size also bounds their number.
const EntrySize = 4096

// meter keeps the size of all that is in a workspace. As a tracker does, it learns what to look at again
// from inotify, and walks the folders that have no watch. Of a folder it uses the place, the watch
// and the children, and of a stamp the inode. Its methods are called with mu held.
type meter struct {
	tracker

	files  map[uint64]*meteredFile // by inode, so that a file with two names counts once
	beyond int64                   // what the files hold past EntrySize

	inDoubt bool
	settled time.Time

	// While a folder is unread, the growth of the whole file system stands in for its own.
	systemUsed int64 // when all was last read
}

type meteredFile struct {
	beyond int64
	names  int
}

// measure returns the workspace's size, and a folder that could not be read, or "".
func (m *meter) measure() (size int64, unread string) {
	if m.root == nil {
		m.root, m.files = &folder{}, map[uint64]*meteredFile{}
		m.walked, m.unread = map[*folder]bool{m.root: true}, map[*folder]bool{}
	}
	var fs unix.Statfs_t
	_ = m.withTop(func(top int) error { return unix.Fstatfs(top, &fs) })
	systemUsed := int64(fs.Blocks-fs.Bfree)*fs.Bsize + int64(fs.Files-fs.Ffree)*EntrySize
	if m.inbox == nil && !m.closed && m.entries > watchAbove {
		m.inbox, m.settled = newInbox(), time.Now()
	}
	news := m.inbox.take()
	m.settleDoubt(news)
	due := slices.Concat(slices.Collect(maps.Keys(m.walked)), slices.Collect(maps.Keys(m.unread)), slices.Collect(maps.Keys(news)))
	// XFS sets blocks aside for a file that grows, and takes them back later.
	scan := meterPass{meter: m, queue: shallowFirst(due), trustBlocks: fs.Type != unix.XFS_SUPER_MAGIC}
	for ; len(scan.queue) > 0; scan.queue = scan.queue[1:] {
		f := scan.queue[0]
		if f.removed {
			continue
		}
		// One that has just gone is dropped with its parent's next news.
		if err := scan.update(f, news[f]); err == nil {
			delete(m.unread, f)
		} else if !errors.Is(err, unix.ENOENT) && !errors.Is(err, errSwapped) {
			m.unread[f] = true
		}
	}
	size = int64(m.entries)*EntrySize + m.beyond
	if len(m.unread) == 0 || m.systemUsed == 0 {
		m.systemUsed = systemUsed
	}
	if len(m.unread) == 0 {
		return size, ""
	}
	m.systemUsed = min(m.systemUsed, systemUsed)
	return size + systemUsed - m.systemUsed, path.Clean(shallowFirst(slices.Collect(maps.Keys(m.unread)))[0].prefix)
}

// renew is called, without mu, when another folder has taken the workspace's place.
func (m *meter) renew() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.root != nil {
		m.unwatch(m.root)
		m.walked[m.root] = true
	}
}

// settleDoubt has all folders walked again if a file may have grown under a name that it has lost. That
// also holds of every temporary file, so these walks get a small share of the time.
func (m *meter) settleDoubt(news map[*folder]*folderNews) {
	const pauseForEachEntry = 100 * time.Microsecond
	for _, n := range news {
		m.inDoubt = m.inDoubt || n.lostName
	}
	if m.inDoubt && time.Since(m.settled) > time.Duration(m.entries)*pauseForEachEntry {
		m.inDoubt, m.settled = false, time.Now()
		m.root.each(func(f *folder) { m.walked[f] = true })
	}
}

// meterPass is one refresh of a meter.
type meterPass struct {
	*meter
	queue       []*folder
	trustBlocks bool
}

func (p *meterPass) update(f *folder, news *folderNews) error {
	dir, _, err := p.openFolder(f)
	if err != nil {
		p.walked[f] = true // its news is lost, so all of it is read next time
		return err
	}
	defer unix.Close(dir)
	if news != nil && news.watchInDoubt {
		p.unwatch(f)
	}
	var names []string
	if f.watch == nil || news == nil || news.everything || p.walked[f] {
		if f.watch == nil {
			f.watch = p.inbox.watch(f, dir) // before the listing, so that no change falls between the two
		}
		p.walked[f] = true
		names, err = readNames(dir, MaxListEntries-p.entries+len(f.files)+len(f.folders))
		if err != nil {
			return err
		}
		names = slices.AppendSeq(slices.AppendSeq(names, maps.Keys(f.files)), maps.Keys(f.folders))
	} else {
		names = slices.AppendSeq(slices.Collect(maps.Keys(news.changed)), maps.Keys(news.opened))
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if err := p.lookAt(f, dir, name); err != nil {
			p.walked[f] = true
			return err
		}
	}
	if f.watch != nil {
		delete(p.walked, f)
	}
	return nil
}

// lookAt updates one entry of f.
func (p *meterPass) lookAt(f *folder, dir int, name string) error {
	var st unix.Stat_t
	err := uninterrupted(func() error { return unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) })
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return err
	}
	isFolder := st.Mode&unix.S_IFMT == unix.S_IFDIR
	if old := f.folders[name]; old != nil && isFolder && old.inode == st.Ino {
		return nil // a new folder with the old number is seen by the end of the old one's watch
	}
	p.drop(f, name)
	switch {
	case err != nil || isDraft(name) || isFolder && isOutOfReach(dir, name, &st):
		return nil
	case p.entries >= MaxListEntries:
		return ErrTreeTooLarge
	case f.files == nil:
		f.files, f.folders = map[string]stamp{}, map[string]*folder{}
	}
	p.entries++
	if isFolder {
		f.folders[name] = &folder{prefix: f.prefix + name + "/", inode: st.Ino}
		p.queue = append(p.queue, f.folders[name])
		return nil
	}
	f.files[name] = stamp{inode: st.Ino, exists: true}
	file := p.files[st.Ino]
	if file == nil {
		file = &meteredFile{}
		p.files[st.Ino] = file
	}
	// A sparse file counts at its length, since filling its holes through a map gives no event.
	size := st.Size
	if reserved := st.Blocks * 512; p.trustBlocks && reserved-size > 1<<20 {
		size = reserved
	}
	p.beyond -= file.beyond
	file.beyond, file.names = beyondEntry(size), file.names+1
	p.beyond += file.beyond
	return nil
}

// beyondEntry returns what a file of that size adds to EntrySize. It is bounded, so that no sum overflows.
func beyondEntry(size int64) int64 { return max(0, min(size, 1<<42)-EntrySize) }

// drop takes an entry out of the count, with all below it.
func (m *meter) drop(f *folder, name string) {
	if old := f.files[name]; old.exists {
		delete(f.files, name)
		m.entries--
		file := m.files[old.inode]
		file.names--
		if file.names == 0 {
			m.beyond -= file.beyond
			delete(m.files, old.inode)
		}
	}
	old := f.folders[name]
	if old == nil {
		return
	}
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(old.files)), maps.Keys(old.folders)) {
		m.drop(old, name)
	}
	delete(f.folders, name)
	m.entries--
	old.removed = true
	m.unwatch(old)
	delete(m.walked, old)
	delete(m.unread, old)
}
