package reaper

import (
	"errors"
	"strconv"
	"syscall"
)

// The host and the reaper share one stream socket, the reaper's descriptor 0.
//
//	host                             reaper
//	Spec, with Streams         ->
//	                           <-    Paused, with its /proc/1     these two only if Spec has a Starter or Pause
//	Resume, maybe with a socket ->
//	                           <-    Filtered, with a listener    only if the filter leaves calls to the host
//	                           <-    Started, with Handles        or: a reason on stderr, and exit
//	                           <-    Exited, for each process reaped
//	Sweep                      ->
//	                           <-    Swept
//	end of file                ->    exits, which ends the box
//
// A request is a length, its kind, and then values, each with its own length. An event is three
// 32-bit words, of which the first is its kind.
type kind int

const (
	kindSpec kind = iota + 1
	kindSweep
	kindStarted
	kindExited
	kindSwept
	kindPaused
	kindResume
	kindSpawn
	kindSpawned
	kindFiltered
	kindNest
	kindBorn
	kindExecuted
)

// Request is what the host sends: one *Spec, perhaps one *Resume, and then any number of *Sweep and *Spawn.
type Request interface {
	kind() kind
	visit(*codec)
}

// Sweep asks the reaper to kill every process but itself and those to keep.
type Sweep struct {
	Keep       []int
	KeepNested bool // and those of the boxes that are nested in this one
}

// Resume answers Paused: the host has done its part of the box.
type Resume struct{}

func (*Resume) kind() kind   { return kindResume }
func (*Resume) visit(*codec) {}

func (*Spec) kind() kind  { return kindSpec }
func (*Sweep) kind() kind { return kindSweep }

// Event is what the reaper sends: Paused, Filtered, Started, Exited, Swept or Spawned. The builder
// also sends Born and Executed. Pids are as the box sees them.
type Event interface{ encode() []byte }

// Paused says that the box is built, and that nothing runs in it yet.
type Paused struct{}

// Filtered comes with the listener of the command's seccomp filter.
type Filtered struct{}

// Started answers a Spec: the command has been executed.
type Started struct {
	Pid     int
	Spawner int // the starter, if it stays
}

// Exited says that a child of the reaper has ended.
type Exited struct {
	Pid    int
	Status syscall.WaitStatus
}

// Swept answers a Sweep: the signals have been sent.
type Swept struct{}

// EventSize is the length of an encoded Event.
const EventSize = 12

// Streams are the descriptors that come with a Spec. Control is -1 if there is none.
type Streams struct{ Stdout, Stderr, Control int }

// maxFiles is the most that come with any request.
const maxStreams, maxFiles = 3, 4

// List returns the descriptors that there are, in the order of the wire.
func (s Streams) List() []int { return present(s.Stdout, s.Stderr, s.Control) }

func streamsOf(files []int) (s Streams, complete bool) {
	s.Control = -1
	complete = assign(files, &s.Stdout, &s.Stderr, &s.Control)
	return s, complete
}

// Handles are the descriptors that come with Started, by which the host sees into the box.
type Handles struct {
	Proc    int   // the box's /proc
	Private []int // the folders of Spec.Private
	SysV    int   // the box's table of System V memory; -1 if the kernel has none
}

// List returns the descriptors that there are, in the order of the wire.
func (h Handles) List() []int { return present(append(append([]int{h.Proc}, h.Private...), h.SysV)...) }

// HandlesOf is the reverse of Handles.List, for the answer to spec.
func HandlesOf(files []int, spec *Spec) (h Handles, complete bool) {
	h = Handles{Private: make([]int, len(spec.Private)), SysV: -1}
	fields := []*int{&h.Proc}
	for i := range h.Private {
		fields = append(fields, &h.Private[i])
	}
	complete = assign(files, append(fields, &h.SysV)...)
	return h, complete
}

// present drops the last descriptor, which is optional, if it is -1.
func present(files ...int) []int {
	if last := len(files) - 1; files[last] < 0 {
		return files[:last]
	}
	return files
}

// assign stores files in fields, and reports whether they fit. The last field is optional.
func assign(files []int, fields ...*int) bool {
	if len(files) < len(fields)-1 || len(files) > len(fields) {
		return false
	}
	for i, fd := range files {
		*fields[i] = fd
	}
	return true
}

// Threads is room for the reaper's own threads, which a cap on the command's must leave.
const Threads = 6

// The folders of a box that are its own.
const (
	TmpDir    = "/tmp"
	VarTmpDir = "/var/tmp"
	HomeDir   = "/home/box"
	ShmDir    = "/dev/shm"
)

// Hostname is the name of every box.
const Hostname = "box"

// Spec tells a reaper what to build and what to run.
type Spec struct {
	Argv         []string
	Env          []string // laid over the reaper's own, which holds an image's and kern's; the last wins
	Path         string   // put before the rest of PATH
	Dir          string
	ControlStdin bool     // the control socket is on descriptor 0 as well as 3
	Pause        bool     // wait for Resume before the command runs, as a box with a Starter always does
	Spawns       bool     // serve Spawn
	Capped       bool     // a cgroup may refuse a new thread
	Private      []string // the box's own folders, of which the host wants handles

	// Starter is how to run this program in the box. With it, the command gets a user namespace of
	// its own, in which it is UID and GID.
	Starter  []string
	UID, GID int

	// Build asks the reaper to make the root itself. Otherwise it only checks Mounts.
	Build    bool
	Loopback bool     // with Build: bring the loopback interface up
	Mask     bool     // with Build: /proc is read-only, and hides what only the host's root may read
	InMemory []string // with Build: the folders to make in memory
	TmpSize  int64    // with Build: bytes in each of them
	Mounts   []Mount
	Links    []Link
	Seeds    []Seed
	MaxTasks uint64 // RLIMIT_NPROC, or 0 to leave it
	MaxFiles uint64 // in a nested box: the soft RLIMIT_NOFILE, or 0 to leave it
	Filter   []byte // a seccomp program, if any
}

// Mount binds Source, a host path with no link in it, at Target. The command does not start unless
// Target is then the file that the host checked, which Device and Inode name.
type Mount struct {
	Source, Target string
	ReadOnly       bool
	Device, Inode  uint64
	Covered        bool // a later mount hides it, so it cannot be checked
}

// Link is a symbolic link to make at Path.
type Link struct{ Path, To string }

// Seed is a file to write in a private folder.
type Seed struct{ Path, Data string }

var errMalformed = errors.New("malformed message between the host and the reaper")

// codec writes or reads a message's values in order, so that one description serves both ways.
type codec struct {
	data    []byte
	reading bool
	bad     bool
}

func (c *codec) text(s *string) {
	if !c.reading {
		c.data = append(appendWord(c.data, len(*s)), *s...)
		return
	}
	if len(c.data) < 4 || word(c.data) > len(c.data)-4 {
		c.bad, c.data = true, nil
		return
	}
	end := 4 + word(c.data)
	*s, c.data = string(c.data[4:end]), c.data[end:]
}

func number[N int | int64 | uint64](c *codec, n *N) {
	s := strconv.FormatUint(uint64(*n), 10)
	c.text(&s)
	parsed, err := strconv.ParseUint(s, 10, 64)
	c.bad = c.bad || err != nil
	if c.reading {
		*n = N(parsed)
	}
}

func (c *codec) flag(b *bool) {
	s := strconv.FormatBool(*b)
	c.text(&s)
	if c.reading {
		*b = s == "true"
	}
}

func list[T any](c *codec, items *[]T, each func(*T)) {
	count := len(*items)
	number(c, &count)
	if c.reading && count != 0 {
		if count < 0 || count > len(c.data) {
			c.bad = true
			return
		}
		*items = make([]T, count)
	}
	for i := range *items {
		each(&(*items)[i])
	}
}

func (s *Spec) visit(c *codec) {
	list(c, &s.Argv, c.text)
	list(c, &s.Env, c.text)
	list(c, &s.Private, c.text)
	list(c, &s.InMemory, c.text)
	list(c, &s.Starter, c.text)
	number(c, &s.UID)
	number(c, &s.GID)
	c.text(&s.Path)
	c.text(&s.Dir)
	for _, b := range []*bool{&s.ControlStdin, &s.Pause, &s.Spawns, &s.Build, &s.Loopback, &s.Mask, &s.Capped} {
		c.flag(b)
	}
	number(c, &s.TmpSize)
	number(c, &s.MaxTasks)
	number(c, &s.MaxFiles)
	list(c, &s.Mounts, func(m *Mount) {
		c.text(&m.Source)
		c.text(&m.Target)
		c.flag(&m.ReadOnly)
		number(c, &m.Device)
		number(c, &m.Inode)
		c.flag(&m.Covered)
	})
	list(c, &s.Links, func(l *Link) { c.text(&l.Path); c.text(&l.To) })
	list(c, &s.Seeds, func(f *Seed) { c.text(&f.Path); c.text(&f.Data) })
	filter := string(s.Filter)
	c.text(&filter)
	if c.reading && filter != "" {
		s.Filter = []byte(filter)
	}
}

func (s *Sweep) visit(c *codec) {
	list(c, &s.Keep, func(pid *int) { number(c, pid) })
	c.flag(&s.KeepNested)
}

// EncodeRequest returns the message that carries r.
func EncodeRequest(r Request) []byte {
	c := codec{data: appendWord(make([]byte, 4, 4096), int(r.kind()))}
	r.visit(&c)
	appendWord(c.data[:0], len(c.data)-4)
	return c.data
}

// decodeRequest reads a message without its length.
func decodeRequest(body []byte) (Request, error) {
	if len(body) < 4 {
		return nil, errMalformed
	}
	var r Request
	switch kind(word(body)) {
	case kindSpec:
		r = new(Spec)
	case kindResume:
		r = new(Resume)
	case kindSweep:
		r = new(Sweep)
	case kindSpawn:
		r = new(Spawn)
	case kindNest:
		r = new(Nest)
	default:
		return nil, errMalformed
	}
	c := codec{data: body[4:], reading: true}
	r.visit(&c)
	if c.bad || len(c.data) > 0 {
		return nil, errMalformed
	}
	return r, nil
}

func (e Started) encode() []byte { return encodeEvent(kindStarted, e.Pid, e.Spawner) }
func (e Exited) encode() []byte  { return encodeEvent(kindExited, e.Pid, int(e.Status)) }
func (Paused) encode() []byte    { return encodeEvent(kindPaused, 0, 0) }
func (Filtered) encode() []byte  { return encodeEvent(kindFiltered, 0, 0) }
func (Swept) encode() []byte     { return encodeEvent(kindSwept, 0, 0) }

func encodeEvent(k kind, pid, status int) []byte {
	return appendWord(appendWord(appendWord(nil, int(k)), pid), status)
}

// DecodeEvent reads an Event.
func DecodeEvent(b [EventSize]byte) (Event, error) {
	switch kind(word(b[:])) {
	case kindStarted:
		return Started{Pid: word(b[4:]), Spawner: word(b[8:])}, nil
	case kindSpawned:
		return decodeSpawned(word(b[4:]), word(b[8:])), nil
	case kindExited:
		return Exited{Pid: word(b[4:]), Status: syscall.WaitStatus(word(b[8:]))}, nil
	case kindPaused:
		return Paused{}, nil
	case kindFiltered:
		return Filtered{}, nil
	case kindSwept:
		return Swept{}, nil
	case kindExecuted:
		return Executed{}, nil
	case kindBorn:
		return Born{}, nil
	}
	return nil, errMalformed
}

func appendWord(b []byte, n int) []byte {
	return append(b, byte(n), byte(n>>8), byte(n>>16), byte(n>>24))
}

func word(b []byte) int { return int(b[0]) | int(b[1])<<8 | int(b[2])<<16 | int(b[3])<<24 }
