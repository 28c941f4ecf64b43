package watch

import (
	"bytes"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
)

// SetSpawner names a process that is the box's own, as the reaper is, and so is never listed. 0 names none.
func (f *Procfs) SetSpawner(pid int) { f.spawner.Store(int64(pid)) }

// Spawner returns what SetSpawner was given.
func (f *Procfs) Spawner() int { return int(f.spawner.Load()) }

// HasOnly reports whether the box surely has no process of its own but those. A listed process that has gone
// before it is read may have left a child, and one listing can miss a child when the numbers start over.
func (f *Procfs) HasOnly(pids []int) bool {
	mayBeAnother := func(pid int) bool {
		s, found := f.status(pid)
		return !found || f.owns(s) && !slices.Contains(pids, pid)
	}
	for range 2 {
		listed := f.visible()
		slices.Reverse(listed) // a guest's newest processes are the likeliest to go before they are read
		if slices.ContainsFunc(listed, mayBeAnother) {
			return false
		}
	}
	return true
}

// Tagged lists the live processes whose soft limit on file locks is tag.
func (f *Procfs) Tagged(tag uint64) []int {
	return pidsOf(slices.DeleteFunc(f.list(), func(s status) bool {
		var tagged bool
		f.fields(s.pid, "limits", func(line, _ []byte) {
			if limits, ok := bytes.CutPrefix(line, []byte("Max file locks")); ok {
				tagged = uint64(parse.LeadingNumber(limits)) == tag
			}
		})
		return !tagged || s.ended()
	}))
}

// Sockets returns the inodes of the sockets that the box's processes hold.
func (f *Procfs) Sockets() map[uint64]bool {
	held := map[uint64]bool{}
	var link [64]byte
	for _, s := range f.list() {
		pid := f.liveThread(s)
		dir := f.open(pid, "fd")
		if dir < 0 {
			continue
		}
		for _, fd := range f.numbers(pid, "fd") {
			n, _ := unix.Readlinkat(dir, strconv.Itoa(fd), link[:])
			if inode, ok := bytes.CutPrefix(link[:max(n, 0)], []byte("socket:[")); ok {
				held[uint64(parse.LeadingNumber(inode))] = true
			}
		}
		_ = unix.Close(dir)
	}
	return held
}
