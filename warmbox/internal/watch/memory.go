package watch

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// measureShared adds up what a box holds apart from its processes: the private folders, memfd files
// and System V segments.
func (f *Procfs) measureShared(all []status) int64 {
	total := f.memfds(all)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.handles == nil {
		return 0
	}
	for _, folder := range f.inMemory {
		const inodeSize = 1024 // about what the kernel spends on an empty file
		var fs unix.Statfs_t
		_ = unix.Fstatfs(folder, &fs)
		total += int64(fs.Blocks-fs.Bfree)*fs.Bsize + int64(fs.Files-fs.Ffree)*inodeSize
	}
	if f.handles.SysV >= 0 {
		const rssColumn = 14
		for line := range bytes.Lines(f.readAll(f.handles.SysV)) {
			if columns := bytes.Fields(line); len(columns) > rssColumn {
				total += parse.LeadingNumber(columns[rssColumn])
			}
		}
	}
	return total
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

// maxDescriptors bounds the search for memfd files, which would otherwise hold up the watchdog.
const maxDescriptors = 8192

// memfds adds up the anonymous files that processes hold open, each once.
func (f *Procfs) memfds(all []status) (total int64) {
	const prefix = "/memfd:"
	seen, budget := map[uint64]bool{}, maxDescriptors
	for _, s := range all {
		dir := f.open(f.liveThread(s), "fd")
		if dir < 0 {
			continue
		}
		open := reaper.Numbers(dir)
		open = open[:min(len(open), budget)]
		budget -= len(open)
		for _, fd := range open {
			var target [len(prefix)]byte
			var st unix.Stat_t
			name := strconv.Itoa(fd)
			if _, err := unix.Readlinkat(dir, name, target[:]); err == nil && strings.HasPrefix(string(target[:]), prefix) &&
				unix.Fstatat(dir, name, &st, 0) == nil && !seen[st.Ino] {
				seen[st.Ino] = true
				total += st.Blocks * 512
			}
		}
		_ = unix.Close(dir)
	}
	return total
}

// boundMemory is never less than exactMemory, and costs nothing more to find. The shared memory
// that processes have mapped is mostly that of measureShared seen again, so only the larger counts.
func boundMemory(all []status, shared int64) int64 {
	var private, mapped int64
	for _, s := range all {
		private, mapped = private+s.private, mapped+s.shared
	}
	return private + max(shared, mapped)
}

// exactMemory counts once the pages that forked processes share. It walks their page tables, which
// takes milliseconds for each gigabyte.
func (f *Procfs) exactMemory(all []status, shared int64) int64 {
	if len(all) <= 1 {
		return boundMemory(all, shared)
	}
	var private, mapped int64
	for _, s := range all {
		if s.borrowed {
			continue
		}
		f.fields(f.liveThread(s), "smaps_rollup", func(key, value []byte) {
			switch string(key) {
			case "Pss_Anon", "SwapPss":
				private += parse.LeadingNumber(value) << 10
			case "Pss_Shmem":
				mapped += parse.LeadingNumber(value) << 10
			}
		})
	}
	return private + max(shared, mapped)
}
