package reaper

import (
	"errors"
	"strconv"
)

// The host and the reaper share one stream socket, the reaper's descriptor 0.
//
//	host                             reaper
//	Spec, with descriptors     ->
//	                           <-    Started, with descriptors    or: a reason on stderr, and exit
//	                           <-    Exited, for each process reaped
//	SweepRequest               ->
//	                           <-    Swept
//	end of file                ->    exits, which ends the box
//
// What the host sends is a length and then values, each with its own length.
const (
	Started = iota + 1
	Exited
	Swept
)

// Event is what the reaper sends. Pid is as the box sees it, and Status is a wait status.
type Event struct{ Kind, Pid, Status int }

// EventSize is the length of an encoded Event.
const EventSize = 12

// Positions of the descriptors that come with a Spec. Control may be absent.
const (
	SpecStdout = iota
	SpecStderr
	SpecControl
)

// Positions of the descriptors that come with Started.
const (
	StartedProc  = iota // the box's /proc
	StartedTmp          // TmpDir
	StartedHome         // HomeDir
	StartedShm          // ShmDir
	StartedSysV         // the box's table of System V memory; absent if the kernel has none
	StartedCount        // the most that may come
)

// The folders of a box that are in memory and its own.
const (
	TmpDir  = "/tmp"
	HomeDir = "/home/box"
	ShmDir  = "/dev/shm"
)

// Hostname is the name of every box.
const Hostname = "box"

// Spec tells a reaper what to build and what to run.
type Spec struct {
	Argv         []string
	Env          []string // laid over the reaper's own, which holds an image's and kern's; the last wins
	Path         string   // put before the rest of PATH
	Dir          string
	ControlStdin bool // the control socket is on descriptor 0 as well as 3

	// Build asks the reaper to make the root itself. Otherwise it only checks Mounts.
	Build    bool
	Loopback bool  // with Build: bring the loopback interface up
	Mask     bool  // with Build: hide what only the host's root may read in /proc
	TmpSize  int64 // with Build: bytes in each private folder
	Mounts   []Mount
	Links    []Link
	Seeds    []Seed
	MaxTasks uint64 // RLIMIT_NPROC, or 0 to leave it
	Filter   []byte // a seccomp program, if any
}

// Mount binds Source, a host path with no link in it, at Target. The command does not start unless
// Target is then the file that the host checked, which Device and Inode name.
type Mount struct {
	Source, Target string
	ReadOnly       bool
	Device, Inode  uint64
}

// Link is a symbolic link to make at Path.
type Link struct{ Path, To string }

// Seed is a file to write in a private folder.
type Seed struct{ Path, Data string }

var errMalformed = errors.New("malformed message from the host")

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
	if c.text(&s); c.reading {
		*b = s == "true"
	}
}

func list[T any](c *codec, items *[]T, each func(*T)) {
	count := len(*items)
	if number(c, &count); c.reading && count != 0 {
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
	c.text(&s.Path)
	c.text(&s.Dir)
	for _, b := range []*bool{&s.ControlStdin, &s.Build, &s.Loopback, &s.Mask} {
		c.flag(b)
	}
	number(c, &s.TmpSize)
	number(c, &s.MaxTasks)
	list(c, &s.Mounts, func(m *Mount) {
		c.text(&m.Source)
		c.text(&m.Target)
		c.flag(&m.ReadOnly)
		number(c, &m.Device)
		number(c, &m.Inode)
	})
	list(c, &s.Links, func(l *Link) { c.text(&l.Path); c.text(&l.To) })
	list(c, &s.Seeds, func(f *Seed) { c.text(&f.Path); c.text(&f.Data) })
	filter := string(s.Filter)
	if c.text(&filter); c.reading && filter != "" {
		s.Filter = []byte(filter)
	}
}

// Encode returns the message that carries s.
func (s *Spec) Encode() []byte { return encode(s.visit) }

// SweepRequest returns the message that kills every process but the reaper and those to keep.
func SweepRequest(keep []int) []byte { return encode(visitPids(&keep)) }

func visitPids(pids *[]int) func(*codec) {
	return func(c *codec) { list(c, pids, func(pid *int) { number(c, pid) }) }
}

func encode(visit func(*codec)) []byte {
	c := codec{data: make([]byte, 4, 4096)}
	visit(&c)
	appendWord(c.data[:0], len(c.data)-4)
	return c.data
}

func decode(body []byte, visit func(*codec)) error {
	c := codec{data: body, reading: true}
	if visit(&c); c.bad || len(c.data) > 0 {
		return errMalformed
	}
	return nil
}

func (e Event) encode() []byte {
	return appendWord(appendWord(appendWord(nil, e.Kind), e.Pid), e.Status)
}

// DecodeEvent reads an Event.
func DecodeEvent(b [EventSize]byte) Event {
	return Event{Kind: word(b[0:]), Pid: word(b[4:]), Status: word(b[8:])}
}

func appendWord(b []byte, n int) []byte {
	return append(b, byte(n), byte(n>>8), byte(n>>16), byte(n>>24))
}

func word(b []byte) int { return int(b[0]) | int(b[1])<<8 | int(b[2])<<16 | int(b[3])<<24 }
