package workspace

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/kern-kernel/kern-kernel/internal/units"
)

// ErrDiskFull matches the error for a write that would take a workspace past its limit.
var ErrDiskFull error = diskFullError{}

// diskFullError also matches the system's error for a spent quota.
type diskFullError struct{}

func (diskFullError) Error() string        { return "the workspace is full" }
func (diskFullError) Is(target error) bool { return target == syscall.EDQUOT }

// limit is a Workspace's cap on its size.
//
// The meter's lock also guards the last two fields.
type limit struct {
	bytes atomic.Int64 // 0 for none
	meter meter

	drafted int64                    // what all drafts hold
	deleted map[any]map[uint64]int64 // by holder, as given to SetDeleted
}

// These are the whole program's, which may have one folder open as several Workspaces.
var (
	// drafts holds the names of the drafts that are being written, which no meter counts.
	drafts sync.Map
	// fullAt holds, for each folder that is over its limit, the least size that CheckGrowth has seen since.
	fullAt sync.Map
	// placing has a lock for each folder, by its hash. It is held from a draft's last check until the
	// draft is in place, and taken before a meter's.
	placing [64]sync.Mutex
)

func isDraft(name string) (found bool) {
	if IsTempName(name) {
		_, found = drafts.Load(name)
	}
	return found
}

// SetLimit caps the workspace's size for writes through w. 0 lifts the cap.
func (w *Workspace) SetLimit(bytes int64) { w.limit.bytes.Store(bytes) }

// Limit returns the cap, or 0.
func (w *Workspace) Limit() int64 { return w.limit.bytes.Load() }

// Size returns what the workspace holds. unread is a folder whose part in that is a guess, or "".
func (w *Workspace) Size() (size int64, unread string) {
	l := &w.limit
	l.meter.mu.Lock()
	defer l.meter.mu.Unlock()
	size, unread = l.meter.measure()
	counted := map[uint64]int64{}
	for _, files := range l.deleted {
		for inode, held := range files {
			known, found := counted[inode]
			if named := l.meter.files[inode]; !found && named != nil {
				known = EntrySize + named.beyond
			}
			counted[inode] = max(known, EntrySize+beyondEntry(held))
			size += counted[inode] - known
		}
	}
	return size, unread
}

// CheckGrowth is called before code is run. It fails once a workspace that was full already has grown
// by its limit again, and until it has shrunk from there.
func (w *Workspace) CheckGrowth() error {
	limit := w.Limit()
	if limit == 0 {
		return nil
	}
	size, _ := w.Size()
	if size <= limit {
		fullAt.Delete(w.real)
		return nil
	}
	first, _ := fullAt.LoadOrStore(w.real, size)
	if least, _ := first.(int64); size < least {
		fullAt.Store(w.real, size)
	} else if size-least > limit {
		return fmt.Errorf("%w: it has gone on growing, to %s, though its limit is %s", ErrDiskFull, units.FormatSize(size), units.FormatSize(limit))
	}
	return nil
}

// SetDeleted has Size count the deleted files that holder keeps open: their sizes, by inode.
func (w *Workspace) SetDeleted(holder any, files map[uint64]int64) {
	l := &w.limit
	l.meter.mu.Lock()
	defer l.meter.mu.Unlock()
	if l.deleted == nil {
		l.deleted = map[any]map[uint64]int64{}
	}
	l.deleted[holder] = files
	if len(files) == 0 {
		delete(l.deleted, holder)
	}
}

// Draft is a temporary file or folder of the host's, whose content counts only once it is in place.
// So a file can be replaced in a workspace that has no room for both versions.
type Draft struct {
	Name string // from TempName

	w      *Workspace
	limit  int64
	room   int64 // for all drafts together
	held   int64
	growth int64
	made   []string // the folders that were made for it, the deepest first
}

// NewDraft returns a draft that holds nothing. The caller creates it, removes it, and then calls Close.
func (w *Workspace) NewDraft() *Draft {
	d := &Draft{Name: TempName(), w: w, limit: w.Limit()}
	if d.limit == 0 {
		return d
	}
	size, _ := w.Size()
	d.room = max(d.limit, size)
	drafts.Store(d.Name, nil)
	return d
}

// Hold is called before the draft takes more bytes. It refuses what cannot fit, whatever is replaced.
func (d *Draft) Hold(bytes int64) error {
	if d.limit == 0 {
		return nil
	}
	l := &d.w.limit
	l.meter.mu.Lock()
	defer l.meter.mu.Unlock()
	if bytes > d.room-l.drafted {
		return d.refusal("")
	}
	d.held, l.drafted = d.held+bytes, l.drafted+bytes
	return nil
}

// Add counts a file of that size, or a folder, that is to be put at name, a path with no link in it.
func (d *Draft) Add(name string, size int64) {
	if d.limit == 0 {
		return
	}
	d.growth += beyondEntry(size)
	old, err := d.w.Root().Lstat(name)
	if err != nil {
		d.growth += EntrySize
	} else if st, ok := old.Sys().(*syscall.Stat_t); ok && old.Mode().IsRegular() && st.Nlink == 1 {
		d.growth -= beyondEntry(st.Size)
	}
}

// Place calls move, unless what was added would grow the workspace past its limit.
func (d *Draft) Place(move func() error) error {
	if d.limit == 0 {
		return move()
	}
	lock := &placing[crc32.ChecksumIEEE([]byte(d.w.real))%uint32(len(placing))]
	lock.Lock()
	defer lock.Unlock()
	if err := d.check(d.growth); err != nil {
		return err
	}
	d.made = nil
	return move()
}

func (d *Draft) check(growth int64) error {
	if size, _ := d.w.Size(); growth > 0 && size+growth > d.limit {
		return d.refusal(", with " + units.DescribeSize(size) + " in use")
	}
	return nil
}

func (d *Draft) refusal(use string) error {
	return fmt.Errorf("%w: this would pass its limit of %s%s; delete files, or raise --disk", ErrDiskFull, units.FormatSize(d.limit), use)
}

// Close ends the draft.
func (d *Draft) Close() {
	if d.limit == 0 {
		return
	}
	for _, dir := range d.made {
		if parent, err := OpenFolder(d.w.Root(), path.Dir(dir), false); err == nil {
			if info, err := parent.Lstat(path.Base(dir)); err == nil && info.IsDir() {
				_ = parent.Remove(path.Base(dir)) // someone else may have put a file there
			}
			parent.Close()
		}
	}
	l := &d.w.limit
	l.meter.mu.Lock()
	defer l.meter.mu.Unlock()
	l.drafted -= d.held
	drafts.Delete(d.Name)
}

// makeFolders opens the folder of a file that is to be written, and makes it if there is room. Unless
// the file is put in place, Close removes the folders that were made.
func (d *Draft) makeFolders(name string) (folder *os.Root, err error) {
	for dir := name; d.limit > 0 && dir != "."; dir = path.Dir(dir) {
		if _, err := d.w.Root().Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		d.made = append(d.made, dir)
	}
	if len(d.made) > 0 {
		if err := d.check(int64(len(d.made)+1) * EntrySize); err != nil {
			d.made = nil
			return nil, err
		}
	}
	return OpenFolder(d.w.Root(), name, true)
}

// reader returns r, which fails once the draft cannot hold what was read.
func (d *Draft) reader(r io.Reader) io.Reader {
	if d.limit == 0 {
		return r
	}
	return draftReader{d, r}
}

type draftReader struct {
	draft *Draft
	from  io.Reader
}

func (r draftReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	if full := r.draft.Hold(int64(n)); full != nil {
		return 0, full
	}
	return n, err
}
