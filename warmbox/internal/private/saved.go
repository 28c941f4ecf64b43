package private

import (
	"errors"
	"io"
	"os"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/quickcall"
)

// walk lists a tree, nearest entries first, without following links or entering other mounts.
type walk struct {
	top        int
	budget     int
	incomplete bool
}

// from calls visit for each entry below start, and enters the folders for which it returns true.
func (w *walk) from(start string, visit func(name string, st *unix.Stat_t) bool) {
	for todo := []string{start}; len(todo) > 0; todo = todo[1:] {
		fd, err := openBeneath(w.top, todo[0], unix.O_RDONLY|unix.O_DIRECTORY)
		if err != nil {
			w.incomplete = true
			continue
		}
		dir := os.NewFile(uintptr(fd), todo[0])
		names, err := dir.Readdirnames(w.budget + 1)
		w.incomplete = w.incomplete || len(names) > w.budget || err != nil && !errors.Is(err, io.EOF)
		for _, name := range names[:min(len(names), w.budget)] {
			var st unix.Stat_t
			w.budget--
			if unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
				continue
			}
			if name := path.Join(todo[0], name); visit(name, &st) && st.Mode&unix.S_IFMT == unix.S_IFDIR {
				todo = append(todo, name)
			}
		}
		dir.Close()
		if w.budget == 0 {
			w.incomplete = w.incomplete || len(todo) > 1
			return
		}
	}
}

const (
	maxLooked  = 2048 // entries in one search
	maxWatched = 32   // folders
	// clockSlack is how far a file system's times may lag behind the clock.
	clockSlack = 20 * time.Millisecond
)

// Watch finds the visible files that are saved in part of a private folder, by any process. It
// searches only when the time of a folder has changed, so a check costs a few calls of fstat.
// It is not safe for concurrent use.
type Watch struct {
	top     int
	start   string
	since   int64
	watched []watched // empty until the first search
	disk    quickcall.Disk
	settled bool // a change since the last search must have changed a time
}

type watched struct {
	fd      int
	changed unix.Timespec
}

// NewWatch watches start, which is "." or a folder in top, for what is saved after since. top must
// stay open until Close.
func NewWatch(top int, start string, since time.Time) *Watch {
	return &Watch{top: top, start: start, since: since.Add(-clockSlack).UnixNano()}
}

// Saved returns the files that were saved, by their names in top, or nothing if no folder has changed.
func (w *Watch) Saved() []string {
	if w.settled && !w.changed() {
		return nil
	}
	w.Close()
	w.settled, w.disk = true, quickcall.DiskOf(w.top)
	w.watch(w.start)
	var saved []string
	search := walk{top: w.top, budget: maxLooked}
	search.from(w.start, func(name string, st *unix.Stat_t) bool {
		if base := path.Base(name); strings.HasPrefix(base, ".") || base == "__pycache__" {
			return false
		}
		switch st.Mode & unix.S_IFMT {
		case unix.S_IFDIR:
			w.watch(name)
		case unix.S_IFREG:
			if st.Ctim.Nano() >= w.since && !isFilePlaceholder(st) && w.isOwn(name) {
				saved = append(saved, name)
			}
		}
		return true
	})
	return saved
}

// isOwn tells a file of the folder from one that is mounted there.
func (w *Watch) isOwn(name string) bool {
	fd, err := openBeneath(w.top, name, unix.O_PATH)
	return err == nil && unix.Close(fd) == nil
}

func (w *Watch) watch(name string) {
	if len(w.watched) == maxWatched {
		return
	}
	fd, err := openBeneath(w.top, name, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return
	}
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st) // after an error, the next check searches again
	w.watched = append(w.watched, watched{fd, st.Ctim})
	if age := time.Since(time.Unix(st.Ctim.Unix())); age.Abs() < clockSlack {
		w.settled = false
	}
}

func (w *Watch) changed() bool {
	for _, dir := range w.watched {
		var st unix.Statx_t
		err := w.disk.Statx(dir.fd, "", unix.AT_EMPTY_PATH, unix.STATX_CTIME, &st)
		if err != nil || st.Ctime.Sec != dir.changed.Sec || int64(st.Ctime.Nsec) != dir.changed.Nsec {
			return true
		}
	}
	return false
}

// Close frees the watch's descriptors.
func (w *Watch) Close() {
	for _, dir := range w.watched {
		_ = unix.Close(dir.fd)
	}
	w.watched = nil
}
