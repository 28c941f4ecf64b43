package watch

import (
	"bytes"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// shared is the memory that a box holds apart from its processes' own. A map of a file does not count,
// since the file is either counted here or not the box's.
type shared struct {
	files int64     // in the private folders, stores, memfd files and System V segments
	maps  []mapping // of shared memory that has no name and no descriptor
}

// bound is never less than what s holds.
func (s shared) bound() int64 {
	total := s.files
	for _, m := range s.maps {
		total += m.length
	}
	return total
}

// measureShared adds up what a box holds apart from its processes. busy says that a cell is running.
func (f *Procfs) measureShared(all []status, busy bool) (s shared) {
	open, mapped := f.unlinkedOpen(all), f.unlinkedMaps(all)
	memfds := map[uint64]bool{}
	for _, file := range open {
		if isAnonymous(file.path) && !memfds[file.inode] {
			memfds[file.inode] = true
			s.files += file.allocated
		}
	}
	for _, m := range mapped {
		if isAnonymous(m.path) && !memfds[m.inode] {
			s.maps = append(s.maps, m)
		}
	}
	s.files += f.measureStores(open, mapped, busy) + f.inFolders()

	f.mu.Lock()
	defer f.mu.Unlock()
	if f.handles == nil {
		return shared{}
	}
	if f.handles.SysV >= 0 {
		const rssColumn = 14
		for line := range bytes.Lines(f.readAll(f.handles.SysV)) {
			if columns := bytes.Fields(line); len(columns) > rssColumn {
				s.files += parse.LeadingNumber(columns[rssColumn])
			}
		}
	}
	return s
}

// inFolders returns what the private folders in memory hold.
func (f *Procfs) inFolders() (total int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.handles == nil {
		return 0
	}
	for _, folder := range f.inMemory {
		var fs unix.Statfs_t
		_ = unix.Fstatfs(folder, &fs)
		total += usedIn(&fs)
	}
	return total
}

// InodeSize is about the memory that the kernel spends on an empty file.
const InodeSize = 1024

func usedIn(fs *unix.Statfs_t) int64 {
	return int64(fs.Blocks-fs.Bfree)*fs.Bsize + int64(fs.Files-fs.Ffree)*InodeSize
}

// OpenInMemory returns new descriptors of the private folders that are in memory, which the caller
// closes. There are none once f is closed.
func (f *Procfs) OpenInMemory() (folders []int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.handles == nil {
		return nil, nil
	}
	for _, folder := range f.inMemory {
		fd, err := unix.FcntlInt(uintptr(folder), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			reaper.CloseAll(folders)
			return nil, fmt.Errorf("cannot open the box's folders (see `ulimit -n`): %w", err)
		}
		folders = append(folders, fd)
	}
	return folders, nil
}

// boundMemory is never less than exactMemory, and costs nothing more to find.
func boundMemory(all []status, s shared) int64 {
	total := s.bound()
	for _, process := range all {
		total += process.private
	}
	return total
}

// exactMemory counts once the pages that forked processes share, and leaves out those that they have
// given back with MADV_FREE. It walks their page tables, which takes milliseconds for each gigabyte.
func (f *Procfs) exactMemory(all []status, s shared) int64 {
	total := s.files + f.measureMaps(s.maps)
	for _, process := range all {
		if !process.borrowed {
			total += f.ownMemory(process)
		}
	}
	return total
}

// pageSizes returns a process's smaps_rollup, in KiB. It is empty if the process has ended.
func (f *Procfs) pageSizes(s status) map[string]int64 {
	sizes := map[string]int64{}
	f.fields(f.liveThread(s), "smaps_rollup", func(key, value []byte) { sizes[string(key)] = parse.LeadingNumber(value) })
	return sizes
}

func (f *Procfs) ownMemory(s status) int64 {
	sizes := f.pageSizes(s)
	if len(sizes) == 0 {
		again, _ := f.status(s.pid) // nothing, if it has ended
		return again.private
	}
	share := sizes["Pss_Anon"]
	share -= sizes["LazyFree"] * share / max(1, sizes["Anonymous"])
	return (share+sizes["SwapPss"])<<10 + s.tables
}
