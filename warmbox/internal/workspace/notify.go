package workspace

import (
	"cmp"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
)

const (
	// IN_ACCESS is of no use but to lie between two opens of a file, which inotify would merge.
	watchedEvents = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_ATTRIB |
		unix.IN_OPEN | unix.IN_ACCESS | unix.IN_CLOSE | unix.IN_EXCL_UNLINK | unix.IN_ONLYDIR
	// readPause keeps a cell that writes in a loop from waking the reader for each write.
	readPause = 2 * time.Millisecond
	// maxNamedChanges is how many names of one folder are kept before all of it counts as changed.
	maxNamedChanges = 16384
	// maxReads bounds one reading of the queue, and is more than a full queue of the default size needs.
	maxReads = 128
)

// shared is the one inotify instance of this process. A user has only 128 as a rule, and a server
// has more workspaces than that. It is open while any inbox is.
var shared struct {
	mu       sync.Mutex // taken before notifier.mu
	notifier *notifier
	users    int
}

// notifier sorts an inotify instance's events into inboxes. It owns the instance's descriptor and
// one goroutine, which keeps the kernel's queue from overflowing and ends when file is closed.
type notifier struct {
	file *os.File
	fd   int
	done chan struct{}

	mu         sync.Mutex // guards the rest, and every watch and inbox
	watches    map[int]*watch
	maxWatches int
	buffer     []byte
}

// watch is on one folder of the host, which several workspaces may hold.
type watch struct {
	id      int
	folders map[*folder]*inbox
	opens   map[string]int // how often each file is open, as far as events tell
}

// inbox collects the news for one tracker. Its methods watch and take do nothing on nil.
type inbox struct {
	*notifier
	news map[*folder]*folderNews
}

// folderNews is what may have changed in a folder since the last take.
type folderNews struct {
	changed, opened map[string]bool
	everything      bool
	watchInDoubt    bool // the watch has ended, or may have
	// lostName says that a file was made or changed under a name that it then lost. It may have others.
	lostName bool
}

// newInbox returns nil if there is no inotify instance to be had. The caller closes the result.
func newInbox() *inbox {
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if shared.notifier == nil {
		fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
		if err != nil {
			return nil
		}
		// Half of the user's watches are left for editors and other programs.
		allowed := parse.LeadingNumber([]byte(hostfs.ReadSmall("/proc/sys/fs/inotify/max_user_watches")))
		shared.notifier = &notifier{
			file: os.NewFile(uintptr(fd), "inotify"), fd: fd, done: make(chan struct{}),
			watches: map[int]*watch{}, maxWatches: int(cmp.Or(allowed, 8192) / 2), buffer: make([]byte, 64<<10),
		}
		go shared.notifier.run()
	}
	shared.users++
	return &inbox{notifier: shared.notifier}
}

// close is called once every folder has been unwatched.
func (in *inbox) close() {
	shared.mu.Lock()
	defer shared.mu.Unlock()
	shared.users--
	if shared.users == 0 {
		in.file.Close()
		<-in.done
		shared.notifier = nil
	}
}

// seesEveryWrite reports whether a folder is on a local file system. Elsewhere another machine, or
// the program behind a FUSE mount, can change a file with no event.
func seesEveryWrite(dir int) bool {
	const zfsMagic = 0x2fc12fc1
	var fs unix.Statfs_t
	return unix.Fstatfs(dir, &fs) == nil && slices.Contains([]int64{
		unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.BCACHEFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic,
	}, fs.Type)
}

// watch begins to collect news of f, which is open as dir. It returns nil if it cannot.
func (in *inbox) watch(f *folder, dir int) *watch {
	if in == nil || !seesEveryWrite(dir) {
		return nil
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.watches) >= in.maxWatches {
		return nil
	}
	// IN_MASK_ADD leaves an existing watch alone. Replacing its mask could lose an event.
	id, err := unix.InotifyAddWatch(in.fd, "/proc/self/fd/"+strconv.Itoa(dir), watchedEvents|unix.IN_MASK_ADD)
	if err != nil {
		return nil
	}
	w := in.watches[id]
	if w == nil {
		w = &watch{id: id, folders: map[*folder]*inbox{}, opens: map[string]int{}}
		in.watches[id] = w
	}
	w.folders[f] = in
	return w
}

func (in *inbox) unwatch(f *folder) {
	in.mu.Lock()
	defer in.mu.Unlock()
	w := f.watch
	delete(w.folders, f)
	delete(in.news, f)
	if len(w.folders) == 0 && in.watches[w.id] == w {
		delete(in.watches, w.id)
		_, _ = unix.InotifyRmWatch(in.fd, uint32(w.id)) // the folder may be gone, and its watch with it
	}
}

func (in *inbox) isOpen(f *folder, name string) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return f.watch.opens[name] > 0
}

// assumeOpen counts an open that no event told of.
func (in *inbox) assumeOpen(f *folder, name string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.readEvents()
	f.watch.opens[name] = max(1, f.watch.opens[name])
}

// take returns the news of all that happened before the call.
func (in *inbox) take() map[*folder]*folderNews {
	if in == nil {
		return nil
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.readEvents() {
		in.lostEvents()
	}
	news := in.news
	in.news = nil
	return news
}

func (n *notifier) run() {
	defer close(n.done)
	raw, err := n.file.SyscallConn()
	if err != nil {
		return // take reads the queue too
	}
	_ = raw.Read(func(uintptr) bool { // returns when file is closed
		n.mu.Lock()
		n.readEvents()
		n.mu.Unlock()
		time.Sleep(readPause)
		return false
	})
}

// readEvents is called with mu held. It reports whether it reached the end of the queue.
func (n *notifier) readEvents() bool {
	type file struct {
		watch *watch
		name  string
	}
	opened := map[file]bool{}
	// Most files are closed again by now, and are no news.
	defer func() {
		for f := range opened {
			if f.watch.opens[f.name] > 0 {
				f.watch.tell(func(news *folderNews) { news.opened = news.add(news.opened, f.name) })
			}
		}
	}()
	for range maxReads {
		size, err := unix.Read(n.fd, n.buffer)
		if err != nil {
			return errors.Is(err, unix.EAGAIN)
		}
		for rest := n.buffer[:size]; len(rest) > 0; {
			id, mask := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			name := unix.ByteSliceToString(rest[unix.SizeofInotifyEvent:end])
			rest = rest[end:]
			if mask&unix.IN_Q_OVERFLOW != 0 {
				n.lostEvents()
			}
			w := n.watches[int(id)]
			if w == nil {
				continue
			}
			if mask == unix.IN_OPEN { // of a file; a folder's has IN_ISDIR too
				opened[file{w, name}] = true
			}
			n.handle(w, mask, name)
		}
	}
	return false
}

func (n *notifier) handle(w *watch, mask uint32, name string) {
	switch {
	case mask == unix.IN_OPEN:
		w.opens[name]++
	case mask&unix.IN_CLOSE != 0 && w.opens[name] > 1:
		w.opens[name]--
	case mask&(unix.IN_CLOSE|unix.IN_DELETE|unix.IN_MOVED_FROM) != 0:
		delete(w.opens, name)
	}
	switch {
	case mask&(unix.IN_OPEN|unix.IN_ACCESS|unix.IN_CLOSE_NOWRITE) != 0:
	case mask&unix.IN_IGNORED != 0:
		delete(n.watches, w.id)
		w.tell(func(news *folderNews) { news.everything, news.watchInDoubt = true, true })
	case name == "": // the folder's own mode, which decides whether it can be read
		w.tell(func(news *folderNews) { news.everything = true })
	case mask == unix.IN_MOVED_TO: // it may be open under its old name
		w.tell(func(news *folderNews) {
			news.lostName = news.lostName || news.changed[name]
			news.opened = news.add(news.opened, name)
		})
	default:
		w.tell(func(news *folderNews) {
			news.lostName = news.lostName || mask == unix.IN_DELETE && (news.changed[name] || news.opened[name] || news.everything)
			news.changed = news.add(news.changed, name)
		})
	}
}

// lostEvents has every folder read again. A watch may have ended unseen, so each is renewed.
func (n *notifier) lostEvents() {
	for _, w := range n.watches {
		clear(w.opens)
		w.tell(func(news *folderNews) { news.everything, news.watchInDoubt = true, true })
	}
}

// tell changes the news of each workspace that holds the folder.
func (w *watch) tell(change func(*folderNews)) {
	for f, in := range w.folders {
		if in.news == nil {
			in.news = map[*folder]*folderNews{}
		}
		if in.news[f] == nil {
			in.news[f] = &folderNews{}
		}
		change(in.news[f])
	}
}

func (news *folderNews) add(names map[string]bool, name string) map[string]bool {
	if len(names) < maxNamedChanges {
		return addName(names, name)
	}
	news.everything = true
	return names
}
