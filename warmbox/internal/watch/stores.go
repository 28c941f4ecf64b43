package watch

import (
	"bytes"
	"hash/crc32"
	"sync"

	"golang.org/x/sys/unix"
)

// Store is a file system in memory that a box can write, and that outlasts it. As under a cgroup, the
// box is charged what it adds there.
type Store struct {
	// Path is on the file system, for the host.
	Path string
	// Dirs are the folders that the box can write there, as it sees them.
	Dirs []string
	// Written returns the memory of the files in them that have changed since the box started.
	// It is nil where nobody else writes to the file system.
	Written func() int64

	used, added int64 // as last measured
}

// stores is a Procfs's account of its Stores. Its lock is taken before the Procfs's.
type stores struct {
	mu       sync.Mutex
	all      []Store
	activity uint32
}

// usedAt reports whether path is on a file system in memory, and how much that holds.
func usedAt(path string) (used int64, inMemory bool) {
	var fs unix.Statfs_t
	if unix.Statfs(path, &fs) != nil || fs.Type != unix.TMPFS_MAGIC {
		return 0, false
	}
	return usedIn(&fs), true
}

// NewStore returns the store at path as it is now, before the box starts.
func NewStore(path string) (s Store, inMemory bool) {
	used, inMemory := usedAt(path)
	return Store{Path: path, used: used}, inMemory
}

// SetStores is called before the first sample.
func (f *Procfs) SetStores(all []Store) { f.stores.all = all }

// measureStores returns what the box has added to its stores. One that has not run has added nothing.
func (f *Procfs) measureStores(open []unlinked, mapped []mapping, busy bool) (total int64) {
	const worthAWalk = 4 << 20
	if len(f.stores.all) == 0 {
		return 0
	}
	f.stores.mu.Lock()
	defer f.stores.mu.Unlock()
	activity := f.Activity()
	ran := busy || activity != f.stores.activity
	f.stores.activity = activity
	for i := range f.stores.all {
		s := &f.stores.all[i]
		used, _ := usedAt(s.Path)
		growth := used - s.used
		s.used = used
		switch {
		case s.Written == nil && (ran || growth < 0):
			s.added = max(0, s.added+growth)
		case s.Written == nil || growth == 0 || !ran && growth > 0:
		case growth > 0 && s.added+growth < worthAWalk:
			s.added += growth
		case growth > 0 || s.added > 0: // the change may be anyone's
			written := s.Written()
			for _, size := range sizesIn(s.Dirs, open, mapped, func(file unlinked) int64 { return file.allocated }) {
				written += size
			}
			s.added = min(written, s.added+max(0, growth), used)
		}
		total += s.added
	}
	return total
}

// Activity returns a number that changes when the box writes, starts or ends a process, or uses a clock
// tick of CPU time.
func (f *Procfs) Activity() (sum uint32) {
	add := func(text []byte) { sum = crc32.Update(sum, crc32.IEEETable, text) }
	for _, pid := range append(f.Pids(), 1) {
		f.use(pid, "stat", func(fd int) {
			const childFaults, userTime, systemTime = 8, 11, 12 // among the columns after the name
			text := f.readAll(fd)
			if columns := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:]); len(columns) > systemTime {
				add(columns[childFaults])
				if pid != 1 { // the work of its orphans is the box's, but its own is not
					add(bytes.Join([][]byte{text[:bytes.IndexByte(text, ' ')], columns[userTime], columns[systemTime]}, []byte{' '}))
				}
			}
		})
		if pid != 1 {
			f.fields(pid, "io", func(key, value []byte) {
				if string(key) == "wchar" {
					add(value)
				}
			})
		}
	}
	return sum
}
