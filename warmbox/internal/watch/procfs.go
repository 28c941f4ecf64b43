package watch

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/quickcall"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Procfs reads a box through its own /proc, which lists only its processes, and its private folders.
// It is safe for concurrent use.
type Procfs struct {
	mu       sync.Mutex      // no other lock is taken under it
	handles  *reaper.Handles // nil once closed
	inMemory []int           // those of handles.Private that take memory
	spare    int             // a descriptor to give up when this process has no other, or -1
	buffer   []byte
	spawner  atomic.Int64
	hosts    atomic.Bool // boxes may be nested in this one

	failures atomic.Int64 // counts the files that could not be opened for want of resources
	stores   stores
}

// NewProcfs takes over the descriptors in handles, until Close. inMemory are those of its private
// folders that count as memory.
func NewProcfs(handles reaper.Handles, inMemory []int) *Procfs {
	f := &Procfs{handles: &handles, inMemory: inMemory}
	f.takeSpare()
	return f
}

// Pids lists the box's own processes, but for the reaper.
func (f *Procfs) Pids() []int {
	if f.hosts.Load() {
		return pidsOf(f.list())
	}
	return f.visible()
}

// SetHosts says that boxes may be nested in this one from now on. Their processes are not its own.
func (f *Procfs) SetHosts() { f.hosts.Store(true) }

// visible needs no new descriptor.
func (f *Procfs) visible() []int {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.handles == nil {
		return nil
	}
	return slices.DeleteFunc(reaper.NumbersFrom(f.handles.Proc, firstProcessEntry), func(pid int) bool { return pid == 1 || pid == f.Spawner() })
}

// Followers lists the other processes in the group that leader leads.
func (f *Procfs) Followers(leader int) []int {
	return pidsOf(slices.DeleteFunc(f.list(), func(s status) bool { return s.group != leader || s.pid == leader }))
}

// IsLiveChildOfInit reports whether pid is a process, not a thread, that runs as a child of PID 1.
func (f *Procfs) IsLiveChildOfInit(pid int) bool {
	s, found := f.status(pid)
	return found && f.owns(s) && s.parent == 1 && s.leader == pid && !s.ended()
}

// OpenProcess returns a descriptor that signals pid and no later process of that number, or -1.
// The caller closes it.
func (f *Procfs) OpenProcess(pid int) int { return f.open(pid, "") }

func pidsOf(all []status) []int {
	pids := make([]int, len(all))
	for i, s := range all {
		pids[i] = s.pid
	}
	return pids
}

// status is part of /proc/PID/status. Sizes are in bytes.
type status struct {
	pid, leader, parent, group, threads int
	zombie, nested                      bool
	passing                             bool  // it has capabilities in a host, as on the way to a nested box
	private, tables                     int64 // anonymous, swapped and page tables; the last alone
	files                               int64 // mapped pages of files
	borrowed                            bool  // its memory is its parent's
}

func (s status) ended() bool { return s.zombie && s.threads <= 1 }

// Close closes the handles. The box then looks empty.
func (f *Procfs) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.handles != nil {
		reaper.CloseAll(append(f.handles.List(), f.spare))
	}
	f.handles = nil
}

// open opens a file of a process, or its folder if name is empty. It returns -1 if it cannot.
func (f *Procfs) open(pid int, name string) int {
	fd, _ := f.openPath(strconv.Itoa(pid) + "/" + name)
	return fd
}

// OpenInit opens a file of the box's PID 1. The caller closes it.
func (f *Procfs) OpenInit(name string) (int, error) { return f.openPath("1/" + name) }

// LocateRoot opens the box's root folder with O_PATH. The caller closes it.
func (f *Procfs) LocateRoot() (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.handles == nil {
		return -1, unix.ESRCH
	}
	return quickcall.Proc().Locate(f.handles.Proc, "1/root", 0)
}

func (f *Procfs) openPath(path string) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.handles == nil {
		return -1, unix.ESRCH
	}
	return unix.Openat(f.handles.Proc, path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
}

// takeSpare is called with mu held, or before f is shared.
func (f *Procfs) takeSpare() {
	var err error
	f.spare, err = unix.FcntlInt(uintptr(f.handles.Proc), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		f.spare = -1
	}
}

// use lends work a file of a process, or its folder if name is empty, with mu held. It reports
// whether it could, which it can even while this process has no descriptor left.
func (f *Procfs) use(pid int, name string, work func(fd int)) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.handles == nil {
		return false
	}
	open := func() (int, error) {
		return unix.Openat(f.handles.Proc, strconv.Itoa(pid)+"/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	}
	fd, err := open()
	if isExhausted(err) && f.spare >= 0 {
		_ = unix.Close(f.spare)
		f.spare = -1
		fd, err = open()
	}
	if err != nil {
		if isExhausted(err) {
			f.failures.Add(1)
		} else if f.spare < 0 {
			f.takeSpare()
		}
		return false
	}
	work(fd)
	if f.spare < 0 && unix.Dup3(f.handles.Proc, fd, unix.O_CLOEXEC) == nil { // so that the number is never free
		f.spare = fd
	} else {
		_ = unix.Close(fd)
	}
	return true
}

func isExhausted(err error) bool {
	return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM)
}

// fields calls each with every line of a process's file, split at the colon.
func (f *Procfs) fields(pid int, name string, each func(key, value []byte)) (found bool) {
	f.use(pid, name, func(fd int) {
		for line := range bytes.Lines(f.readAll(fd)) {
			key, value, _ := bytes.Cut(line, []byte(":"))
			each(key, value)
			found = true
		}
	})
	return found
}

// readAll is called with mu held, and its result lasts until mu is released.
func (f *Procfs) readAll(fd int) []byte {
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

func (s *status) set(key, value []byte) {
	switch string(key) {
	case "State":
		s.zombie = bytes.ContainsAny(value, "ZX")
	case "Tgid":
		s.leader = int(parse.LeadingNumber(value))
	case "PPid":
		s.parent = int(parse.LeadingNumber(value))
	case "NSpid":
		s.nested = bytes.ContainsRune(bytes.TrimSpace(value), '\t')
	case "CapPrm":
		s.passing = len(bytes.Trim(value, "0 \t\n")) > 0
	case "NSpgid":
		s.group = int(parse.LeadingNumber(value))
	case "Threads":
		s.threads = int(parse.LeadingNumber(value))
	case "VmPTE":
		s.tables = parse.LeadingNumber(value) << 10
		s.private += s.tables
	case "RssAnon", "VmSwap":
		s.private += parse.LeadingNumber(value) << 10
	case "RssFile":
		s.files = parse.LeadingNumber(value) << 10
	}
}

func (f *Procfs) status(pid int) (status, bool) {
	s := status{pid: pid}
	found := f.fields(pid, "status", s.set)
	s.passing = s.passing && f.hosts.Load()
	if s.zombie && s.threads > 1 { // only its first thread has exited
		var live status
		f.fields(f.liveThread(s), "status", live.set)
		s.private, s.tables = live.private, live.tables
	}
	return s, found
}

// IsPending reports whether a process has been sent a signal that it does not block and has yet to take.
func (f *Procfs) IsPending(pid int, signal unix.Signal) bool {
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
func (f *Procfs) liveThread(s status) int {
	if s.zombie {
		if threads := f.numbers(s.pid, "task"); len(threads) > 0 {
			return threads[len(threads)-1]
		}
	}
	return s.pid
}

func (f *Procfs) numbers(pid int, name string) (numbers []int) {
	f.use(pid, name, func(dir int) { numbers = reaper.Numbers(dir) })
	return numbers
}

// owns leaves out the processes of nested boxes, which have watchdogs of their own.
func (f *Procfs) owns(s status) bool { return !s.nested || !f.hosts.Load() }

// list returns the processes that Pids does.
func (f *Procfs) list() []status {
	var all []status
	for _, pid := range f.visible() {
		if s, found := f.status(pid); found && f.owns(s) {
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
			child.borrowed, child.private = true, 0
		}
	}
}

// firstProcessEntry is the position in /proc where its fixed entries end and processes begin.
const firstProcessEntry = 256

// Signal sends a signal to a process, if it is still there.
func (f *Procfs) Signal(pid int, signal unix.Signal) {
	f.use(pid, "", func(handle int) { _ = unix.PidfdSendSignal(handle, signal, nil, 0) }) // it may have ended
}

// maxPassing is how many processes may be on their way to nested boxes without counting as their host's.
const maxPassing = 32

func countThreads(all []status) (n int) {
	passing := 0
	for _, s := range all {
		n += max(1, s.threads)
		if s.passing {
			passing++
		}
	}
	return n - min(passing, maxPassing)
}

// hasSwollenInit reports whether PID 1 holds far more than a reaper ever does.
func (f *Procfs) hasSwollenInit() bool {
	const mostMemory, mostThreads = 64 << 20, 64
	s, _ := f.status(1)
	return s.private > mostMemory || s.threads > mostThreads
}
