package cellrunner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/supply"
	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/internal/quickcall"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// place follows the workspace's folder, which the user may move, replace or delete under a running sandbox.
type place struct {
	changes atomic.Int64 // a box that started before the last change may have another folder

	mu      sync.Mutex
	boxes   *supply.Supply
	folder  *os.File // finds the folder under any name; nil where the sandbox's Workspace has it open anyway
	closed  bool
	was     fs.FileInfo
	disk    quickcall.Disk
	path    string // real
	missing bool   // the user has been told that it is gone
	notes   []string
}

func (p *place) open(dir string, hold bool) error {
	path, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	was, err := folder.Stat()
	if err != nil {
		return errors.Join(err, folder.Close())
	}
	if !hold {
		folder.Close()
		folder = nil
	}
	p.folder.Close()
	p.folder, p.was, p.path, p.missing = folder, was, path, false
	p.disk = quickcall.DiskAt(path)
	return nil
}

// isInPlace reports whether the folder still has its path.
func (p *place) isInPlace() bool {
	var now unix.Statx_t
	was, ok := p.was.Sys().(*syscall.Stat_t)
	return ok && p.disk.Statx(unix.AT_FDCWD, p.path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO, &now) == nil &&
		now.Ino == was.Ino && unix.Mkdev(now.Dev_major, now.Dev_minor) == was.Dev
}

func (p *place) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.folder.Close()
	p.closed = true
}

// current returns where the workspace is, given where it was at first.
func (p *place) current(first string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.changes.Load() == 0 {
		return first
	}
	return p.path
}

func (p *place) use(boxes *supply.Supply) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.boxes = boxes
}

func (p *place) supply() *supply.Supply {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.boxes
}

// movedTo returns the folder's path now, or "" if it has none.
func (p *place) movedTo(workspace *warmbox.Workspace) string {
	path := workspace.Whereabouts()
	if p.folder != nil {
		path, _ = os.Readlink("/proc/self/fd/" + strconv.Itoa(int(p.folder.Fd()))) // "" names nothing
	}
	if now, err := os.Lstat(path); err != nil || !os.SameFile(now, p.was) {
		return ""
	}
	return path
}

// followWorkspace makes later boxes work after the host has changed the workspace's folder, and leaves a
// note for the next cell. It takes one system call while nothing has changed.
func (sb *Sandbox) followWorkspace() {
	p := &sb.place
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.boxes == nil {
		return
	}
	if p.isInPlace() {
		p.missing = false
		return
	}
	now, err := os.Lstat(p.path)
	note, err := sb.findWorkspace(err == nil && now.IsDir())
	if err != nil {
		note = fmt.Sprintf("%v. A running kernel may be unable to save files. "+
			"Put a folder back at %s and run `%%kern restart`, or start again with another workspace.", err, p.path)
		if p.missing {
			return
		}
		p.missing = true
	}
	p.notes = append(p.notes, note)
	p.changes.Add(1)
	p.boxes.RenewSpares()
}

// findWorkspace is called with the place's lock held. replaced says that another folder has the workspace's path.
func (sb *Sandbox) findWorkspace(replaced bool) (note string, err error) {
	const restart = " A kernel that was running then cannot save files there until `%kern restart`."
	p := &sb.place
	old := p.path
	switch moved := p.movedTo(sb.workspace); {
	case replaced:
		note = "The workspace " + old + " was replaced by another folder." + restart
	case sb.scratch != nil:
		if err := sb.scratch.Remake(); err != nil {
			return "", fmt.Errorf("the temporary workspace was deleted, and cannot be made again (%w)", err)
		}
		note = "The temporary workspace was deleted outside the sandbox, so its files are gone, and a new one is empty." + restart
	case moved == "":
		return "", fmt.Errorf("the workspace %s was deleted, or moved to another disk", old)
	default:
		if err := p.boxes.Launcher().FollowWorkspace(context.Background(), moved); err != nil {
			return "", fmt.Errorf("the workspace was moved, and cannot be followed (%w)", err)
		}
		p.path, p.missing = moved, false
		return fmt.Sprintf("The workspace was moved from %s to %s. Cells go on working in it, under either path.", old, moved), nil
	}
	err = p.boxes.Launcher().FollowWorkspace(context.Background(), old)
	if err == nil {
		err = p.open(old, sb.layer != nil)
	}
	if err != nil {
		return "", fmt.Errorf("the workspace was replaced, and cannot be used (%w)", err)
	}
	if sb.layer != nil { // whose files are its own
		return note, nil
	}
	return note, sb.workspace.Reopen(old)
}

// noteChanges tells c what the host has done to the workspace, and to the guards in it.
func (sb *Sandbox) noteChanges(c *call) {
	if c.cell.Silent || c.cell.NoHistory { // whose output nobody sees
		return
	}
	p := &sb.place
	p.mu.Lock()
	notes := p.notes
	p.notes = nil
	if p.boxes != nil {
		notes = slices.Concat(notes, p.boxes.Launcher().Notices(), p.boxes.TemplateNotes())
	}
	p.mu.Unlock()
	for _, note := range notes {
		c.note(note)
	}
}

// maxUnseen bounds the warnings of unseenInstalls.
const maxUnseen = 4

// unseenInstalls says how to let cells import the editable installs that were left out.
func (sb *Sandbox) unseenInstalls(boxes *supply.Supply) (warnings []string) {
	for _, path := range boxes.Unseen() {
		if wanted := (grant.Grant{Kind: grant.Read, Value: path}); grant.IsShowable(path) && len(warnings) < maxUnseen {
			warnings = append(warnings, fmt.Sprintf("The sandbox does not see the editable install at %s, since a cell could have made or "+
				"chosen this Python environment. %s", path, sb.grants.advice(wanted)))
		}
	}
	return warnings
}
