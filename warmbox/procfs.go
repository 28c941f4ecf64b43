package warmbox

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// procfs reads a box through its own /proc, which lists only its processes, and its private folders.
type procfs struct {
	mu      sync.Mutex
	handles []int // as the reaper sent them; nil once closed
	buffer  []byte
}

// status is part of /proc/PID/status. Sizes are in bytes.
type status struct {
	pid, leader, parent, group, threads int
	zombie                              bool
	private, shared                     int64 // anonymous and swapped; mapped shared memory
	files                               int64 // mapped pages of files
	borrowed                            bool  // its memory is its parent's
}

func (s status) ended() bool { return s.zombie && s.threads <= 1 }

func (f *procfs) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	reaper.CloseAll(f.handles)
	f.handles = nil
}

// open opens a file of a process, or its folder if name is empty. It returns -1 if it cannot.
func (f *procfs) open(pid int, name string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.handles == nil {
		return -1
	}
	fd, err := unix.Openat(f.handles[reaper.StartedProc], strconv.Itoa(pid)+"/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1
	}
	return fd
}

// fields calls each with every line of a process's file, split at the colon.
func (f *procfs) fields(pid int, name string, each func(key, value []byte)) bool {
	fd := f.open(pid, name)
	if fd < 0 {
		return false
	}
	defer unix.Close(fd)
	f.mu.Lock()
	defer f.mu.Unlock()
	text := f.readAll(fd)
	for line := range bytes.Lines(text) {
		key, value, _ := bytes.Cut(line, []byte(":"))
		each(key, value)
	}
	return len(text) > 0
}

// readAll is called with mu held, and its result lasts until mu is released.
func (f *procfs) readAll(fd int) []byte {
	for size := 0; ; {
		if size == len(f.buffer) {
			f.buffer = append(f.buffer, make([]byte, max(size, 4096))...)
		}
		n, err := unix.Pread(fd, f.buffer[size:], int64(size))
		if n > 0 {
			size += n
		} else if !errors.Is(err, unix.EINTR) {
			return f.buffer[:size]
		}
	}
}

// leadingNumber reads the first number in a value such as "\t  1024 kB".
func leadingNumber(value []byte) (n int64) {
	for _, c := range bytes.TrimLeft(value, " \t") {
		if c < '0' || c > '9' {
			break
		}
		n = n*10 + int64(c-'0')
	}
	return n
}

func (s *status) set(key, value []byte) {
	switch string(key) {
	case "State":
		s.zombie = bytes.ContainsAny(value, "ZX")
	case "Tgid":
		s.leader = int(leadingNumber(value))
	case "PPid":
		s.parent = int(leadingNumber(value))
	case "NSpgid":
		s.group = int(leadingNumber(value))
	case "Threads":
		s.threads = int(leadingNumber(value))
	case "RssAnon", "VmSwap", "VmPTE":
		s.private += leadingNumber(value) << 10
	case "RssFile":
		s.files = leadingNumber(value) << 10
	case "RssShmem":
		s.shared = leadingNumber(value) << 10
	}
}

func (f *procfs) status(pid int) (status, bool) {
	s := status{pid: pid}
	found := f.fields(pid, "status", s.set)
	if s.zombie && s.threads > 1 { // only its first thread has exited
		var live status
		f.fields(f.liveThread(s), "status", live.set)
		s.private, s.shared = live.private, live.shared
	}
	return s, found
}

// isDue reports whether a process has been sent a signal that it does not block and has yet to take.
func (f *procfs) isDue(pid int, signal unix.Signal) bool {
	var pending, blocked uint64
	f.fields(pid, "status", func(key, value []byte) {
		if name := string(key); name == "ShdPnd" {
			pending, _ = strconv.ParseUint(string(bytes.TrimSpace(value)), 16, 64)
		} else if name == "SigBlk" {
			blocked, _ = strconv.ParseUint(string(bytes.TrimSpace(value)), 16, 64)
		}
	})
	return pending&^blocked&(1<<(signal-1)) != 0
}

// liveThread returns an id under which /proc shows the memory and descriptors of s.
func (f *procfs) liveThread(s status) int {
	if s.zombie {
		if threads := f.numbers(s.pid, "task"); len(threads) > 0 {
			return threads[len(threads)-1]
		}
	}
	return s.pid
}

func (f *procfs) numbers(pid int, name string) []int {
	dir := f.open(pid, name)
	if dir < 0 {
		return nil
	}
	defer unix.Close(dir)
	return reaper.Numbers(dir)
}

// list returns every process but the reaper.
func (f *procfs) list() []status {
	var pids []int
	f.mu.Lock()
	if f.handles != nil {
		pids = reaper.NumbersFrom(f.handles[reaper.StartedProc], firstProcessEntry)
	}
	f.mu.Unlock()
	var all []status
	for _, pid := range pids {
		if pid == 1 {
			continue
		}
		if s, found := f.status(pid); found {
			all = append(all, s)
		}
	}
	markBorrowed(all)
	return all
}

// markBorrowed finds the children of vfork, which show their parent's memory as their own until
// they execute a program. A true fork differs at once, because it does not copy the pages of files.
func markBorrowed(all []status) {
	for i := range all {
		child := &all[i]
		at, found := slices.BinarySearchFunc(all, child.parent, func(s status, pid int) int { return s.pid - pid })
		if !found {
			continue
		}
		gap := all[at].private - child.private
		if child.files == all[at].files && max(gap, -gap) < child.private/16 {
			child.borrowed, child.private, child.shared = true, 0, 0
		}
	}
}

// firstProcessEntry is the position in /proc where its fixed entries end and processes begin.
const firstProcessEntry = 256

func (f *procfs) signal(pid int, signal unix.Signal) {
	if handle := f.open(pid, ""); handle >= 0 {
		_ = unix.PidfdSendSignal(handle, signal, nil, 0) // it may have ended
		_ = unix.Close(handle)
	}
}

func countThreads(all []status) (n int) {
	for _, s := range all {
		n += max(1, s.threads)
	}
	return n
}

// measureShared adds up what a box holds apart from its processes: the private folders, memfd files
// and System V segments.
func (f *procfs) measureShared(all []status) int64 {
	total := f.memfds(all)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.handles == nil {
		return 0
	}
	for _, folder := range []int{reaper.StartedTmp, reaper.StartedHome, reaper.StartedShm} {
		const inodeSize = 1024 // about what the kernel spends on an empty file
		var fs unix.Statfs_t
		_ = unix.Fstatfs(f.handles[folder], &fs)
		total += int64(fs.Blocks-fs.Bfree)*fs.Bsize + int64(fs.Files-fs.Ffree)*inodeSize
	}
	if len(f.handles) > reaper.StartedSysV {
		const rssColumn = 14
		for line := range bytes.Lines(f.readAll(f.handles[reaper.StartedSysV])) {
			if columns := bytes.Fields(line); len(columns) > rssColumn {
				total += leadingNumber(columns[rssColumn])
			}
		}
	}
	return total
}

// maxDescriptors bounds the search for memfd files, which would otherwise hold up the watchdog.
const maxDescriptors = 8192

// memfds adds up the anonymous files that processes hold open, each once.
func (f *procfs) memfds(all []status) (total int64) {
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
func (f *procfs) exactMemory(all []status, shared int64) int64 {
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
				private += leadingNumber(value) << 10
			case "Pss_Shmem":
				mapped += leadingNumber(value) << 10
			}
		})
	}
	return private + max(shared, mapped)
}
