package watch

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// This file finds the files that no folder lists, and that a box keeps by a descriptor or a map.

const deleted = " (deleted)"

// unlinked is such a file. path is the one that it had in the box.
type unlinked struct {
	path            string
	inode           uint64
	size, allocated int64
}

// mapping is one process's map of such a file.
type mapping struct {
	path                  string
	inode                 uint64
	pid                   int
	start, length, offset int64
}

// isAnonymous reports whether path is the kernel's name for a memfd file, or for the memory behind mmap(-1).
func isAnonymous(path string) bool {
	return path == "/dev/zero" || strings.HasPrefix(path, "/memfd:") || strings.HasPrefix(path, "[anon_shmem:")
}

func (f *Procfs) unlinkedOpen(all []status) (files []unlinked) {
	var target [unix.PathMax]byte
	for _, s := range all {
		f.use(f.liveThread(s), "fd", func(dir int) {
			for _, fd := range reaper.Numbers(dir) {
				var st unix.Stat_t
				name := strconv.Itoa(fd)
				n, err := unix.Readlinkat(dir, name, target[:])
				if err == nil && bytes.HasSuffix(target[:n], []byte(deleted)) && unix.Fstatat(dir, name, &st, 0) == nil {
					files = append(files, unlinked{string(target[:n-len(deleted)]), st.Ino, st.Size, st.Blocks * 512})
				}
			}
		})
	}
	return files
}

func (f *Procfs) unlinkedMaps(all []status) (maps []mapping) {
	for _, s := range all {
		pid := f.liveThread(s)
		f.use(pid, "maps", func(fd int) {
			for line := range bytes.Lines(f.readAll(fd)) {
				if m, ok := parseMapping(line); ok {
					m.pid = pid
					maps = append(maps, m)
				}
			}
		})
	}
	return maps
}

// parseMapping reads a line of /proc/PID/maps, if that is of a file with no name.
func parseMapping(line []byte) (m mapping, ok bool) {
	line, ok = bytes.CutSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte(deleted))
	if !ok && !bytes.Contains(line, []byte(" [anon_shmem:")) {
		return m, false
	}
	columns := strings.SplitN(string(line), " ", 6) // range, access, offset, device, inode, path
	if len(columns) < 6 {
		return m, false
	}
	hex := func(text string) int64 {
		n, err := strconv.ParseUint(text, 16, 60)
		ok = ok && err == nil
		return int64(n)
	}
	start, end, ok := strings.Cut(columns[0], "-")
	m = mapping{path: strings.TrimLeft(columns[5], " "), start: hex(start), length: hex(end) - hex(start), offset: hex(columns[2])}
	m.inode, _ = strconv.ParseUint(columns[4], 10, 64)
	return m, ok && m.length > 0
}

// sizesIn maps the inodes of those files that were in one of dirs to their sizes. A file that is only
// mapped is at least as long as its map.
func sizesIn(dirs []string, open []unlinked, mapped []mapping, size func(unlinked) int64) map[uint64]int64 {
	sizes := map[uint64]int64{}
	for _, m := range mapped {
		if hostfs.WithinAny(m.path, dirs...) {
			sizes[m.inode] = max(sizes[m.inode], m.offset+m.length)
		}
	}
	for _, file := range open {
		if hostfs.WithinAny(file.path, dirs...) {
			sizes[file.inode] = size(file)
		}
	}
	return sizes
}

// Deleted maps the inodes of the files that were deleted from dirs, and that the box still has open or
// mapped, to their sizes.
func (f *Procfs) Deleted(dirs []string) map[uint64]int64 {
	all := f.list()
	return sizesIn(dirs, f.unlinkedOpen(all), f.unlinkedMaps(all), func(file unlinked) int64 { return max(file.size, file.allocated) })
}

// measureMaps adds up the shared memory behind maps. Its pages stay when the process that touched them
// ends, so they may be in no process's figures.
func (f *Procfs) measureMaps(maps []mapping) (total int64) {
	byInode := map[uint64][]mapping{}
	for _, m := range maps {
		byInode[m.inode] = append(byInode[m.inode], m)
	}
	var resident map[uint64]int64
	for inode, views := range byInode {
		if size, known := f.allocated(views[0]); known {
			total += size
			continue
		}
		if resident == nil {
			resident = f.resident(maps)
		}
		var written int64
		probed := map[int64]bool{}
		for _, m := range views {
			if !probed[m.offset] {
				probed[m.offset] = true
				written += f.probe(m)
			}
		}
		total += max(resident[inode], written)
	}
	return total
}

// allocated asks for the size of the file behind a map, which the kernel tells only root.
func (f *Procfs) allocated(m mapping) (size int64, known bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var st unix.Stat_t
	known = f.handles != nil && unix.Fstatat(f.handles.Proc, fmt.Sprintf("%d/map_files/%x-%x", m.pid, m.start, m.start+m.length), &st, 0) == nil
	return st.Blocks * 512, known
}

// resident returns, by inode, how much of maps is in the page tables of the processes.
func (f *Procfs) resident(maps []mapping) map[uint64]int64 {
	sizes, read := map[uint64]int64{}, map[int]bool{}
	for _, m := range maps {
		if read[m.pid] {
			continue
		}
		read[m.pid] = true
		f.use(m.pid, "smaps", func(fd int) {
			var inode uint64 // of the last heading, until its Pss has come
			for line := range bytes.Lines(f.readAll(fd)) {
				if heading, ok := parseMapping(line); ok {
					inode = heading.inode
				} else if value, isPss := bytes.CutPrefix(line, []byte("Pss:")); isPss {
					sizes[inode] += parse.LeadingNumber(value) << 10
					inode = 0
				}
			}
		})
	}
	return sizes
}

// probe estimates from below how much of a map has been written, by reading evenly spaced pages.
// That allocates those which were not, so there are few, and always the same ones.
func (f *Procfs) probe(m mapping) int64 {
	const page, minProbes, maxProbes, spacing = 4096, 64, 1024, 4 << 20
	probes := min(max(m.length/spacing, minProbes), maxProbes)
	if m.length < 16*probes*page {
		probes = m.length / (16 * page)
	}
	if probes == 0 {
		return m.length
	}
	var used int64
	opened := f.use(m.pid, "mem", func(fd int) {
		var content [page]byte
		for i := range probes {
			at := m.start + (2*i+1)*(m.length/page)/(2*probes)*page
			n, _ := unix.Pread(fd, content[:], at)
			if slices.ContainsFunc(content[:max(0, n)], func(b byte) bool { return b != 0 }) {
				used++
			}
		}
	})
	if s, _ := f.status(m.pid); !opened && s.private > 0 { // it lives, and cannot be read
		return min(m.length, machineShared())
	}
	if used == probes {
		return m.length
	}
	return max(0, used-1) * (m.length / probes)
}

// machineShared returns all the shared memory and files in memory that the machine holds.
func machineShared() int64 {
	var host unix.Sysinfo_t
	_ = unix.Sysinfo(&host)
	return int64(host.Sharedram) * int64(host.Unit)
}
