package warmbox

import (
	"io"
	"os"
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/snapshot"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/workspace"
)

// ErrUnsafePath matches the error for a name that has "..", is absolute but not under /workspace,
// leads out through a link, is a special file, or would change something under .git.
var ErrUnsafePath = workspace.ErrUnsafePath

// Workspace is the host's access to the folder that boxes see as /workspace. It is safe for
// concurrent use, and while a box changes the folder: nothing outside it is read or written.
//
// Names are slash-separated, and relative to the workspace or under /workspace. Links are followed
// as the box would follow them, as long as they stay inside.
type Workspace struct{ files *workspace.Workspace }

// FileInfo describes a regular file. Path is relative to the workspace.
type FileInfo struct {
	Path    string    `json:"path"`
	Size    int64     `json:"size"`
	ModTime time.Time `json:"modified"`
}

// FileChange says what happened to a regular file. Path is relative to the workspace.
type FileChange struct {
	Path   string `json:"path"`
	Size   int64  `json:"size"`   // 0 for a deleted file
	Change string `json:"change"` // "created", "modified" or "deleted"
}

// Mark is the state of a workspace's files at one moment. The zero Mark is an empty workspace.
// Any number may be in use at once. One that is kept also keeps a record of all later changes.
type Mark struct{ mark workspace.Mark }

// OpenWorkspace opens an existing folder. The caller closes the result.
func OpenWorkspace(dir string) (*Workspace, error) {
	files, err := workspace.Open(dir)
	if err != nil {
		return nil, err
	}
	return &Workspace{files}, nil
}

// Dir returns the workspace's absolute path on the host.
func (w *Workspace) Dir() string { return w.files.Dir() }

// Whereabouts returns the folder's real path now, after any move. If it was deleted, that leads elsewhere.
func (w *Workspace) Whereabouts() string { return w.files.Whereabouts() }

// Reopen makes w stand for the folder at dir, after the one that it had open was deleted or replaced.
func (w *Workspace) Reopen(dir string) error { return w.files.Reopen(dir) }

// SetOwn says whether only boxes use the workspace, as Policy.OwnWorkspace does. If so, .git can be
// changed, and Snapshot and Restore carry it and symbolic links. The host must run nothing from there.
func (w *Workspace) SetOwn(own bool) { w.files.SetOwn(own) }

// Close releases the workspace and leaves its files.
func (w *Workspace) Close() error { return w.files.Close() }

// Open opens a regular file for reading. A folder gives syscall.EISDIR, and any other kind of file
// ErrUnsafePath.
func (w *Workspace) Open(name string) (*os.File, error) { return w.files.Open(name) }

// ReadFile returns a regular file's content. A file over 256 MiB gives syscall.EFBIG: use Open.
func (w *Workspace) ReadFile(name string) ([]byte, error) { return w.files.ReadFile(name) }

// WriteFile is Write for content that is in memory.
func (w *Workspace) WriteFile(name string, data []byte) error { return w.files.WriteFile(name, data) }

// Write creates or replaces a regular file, and makes the folders above it. Readers see the old
// content or all of the new; if r fails, the old content stays. A replaced file keeps its permissions.
func (w *Workspace) Write(name string, r io.Reader) error { return w.files.Write(name, r) }

// Remove deletes a file, an empty folder, or a link (not what it points to).
func (w *Workspace) Remove(name string) error { return w.files.Remove(name) }

// List returns the regular files under dir ("" for all), at any depth, sorted by path and never nil.
// It follows no link below dir, and leaves out folders that it may not read, and .deps and .git
// unless dir is in them. A tree of over a million entries is refused.
func (w *Workspace) List(dir string) ([]FileInfo, error) {
	found, err := w.files.List(dir)
	if err != nil {
		return nil, err
	}
	return convert(found, func(f workspace.FileInfo) FileInfo { return FileInfo(f) }), nil
}

// Mark records the workspace's files for ChangesSince. It leaves out .deps and .git.
//
// The first mark and its changes cost a walk each. From the second mark on, a large workspace is
// watched with inotify where that works, so that only the files that were touched cost time.
// Files may be opened and closed meanwhile, which releases this process's own fcntl locks on them.
func (w *Workspace) Mark() Mark { return Mark{w.files.Mark()} }

// Changes is ChangesSince for a caller that need not know whether the list is complete.
func (w *Workspace) Changes(since Mark) []FileChange {
	changes, _ := w.ChangesSince(since)
	return changes
}

// ChangesSince returns the regular files that differ from since, sorted by path and never nil.
// complete is false if a folder could not be read, or the workspace is over the limits on tracking.
// The list may then lack changes, but has none that did not happen.
func (w *Workspace) ChangesSince(since Mark) (changes []FileChange, complete bool) {
	found, complete := w.files.ChangesSince(since.mark)
	return convert(found, func(c workspace.FileChange) FileChange { return FileChange(c) }), complete
}

// Snapshot writes the workspace's regular files and folders to dst as a .tar.gz, .deps included,
// but not the paths in exclude. It returns what else it left out because Restore would not write it:
// links, special files and .git.
//
// A workspace over 8 GiB or 500,000 entries is refused before anything is written. The snapshot is
// not atomic: take it while no cell is writing.
func (w *Workspace) Snapshot(dst io.Writer, exclude ...string) (leftOut []string, err error) {
	return snapshot.Write(w.files, dst, exclude...)
}

// Restore unpacks a .tar.gz into the workspace. It replaces files and links of the same names and
// keeps all others. It passes over .git, and returns the paths that it passed over.
//
// It refuses an archive that is damaged, is over Snapshot's limits, or has a member that is absolute,
// has "..", or is neither a regular file nor a folder (these match ErrUnsafePath). On any error the
// workspace is as it was.
func (w *Workspace) Restore(src io.Reader) (leftOut []string, err error) {
	return snapshot.Restore(w.files, src)
}

// RestoreListed is Restore, and also returns the files and links that it wrote, sorted.
func (w *Workspace) RestoreListed(src io.Reader) (written, leftOut []string, err error) {
	return snapshot.RestoreListed(w.files, src)
}

// convert maps a list to one that is never nil.
func convert[From, To any](from []From, each func(From) To) []To {
	to := make([]To, len(from))
	for i, item := range from {
		to[i] = each(item)
	}
	return to
}
