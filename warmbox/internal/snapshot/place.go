package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/workspace"
)

var errUndoFailed = errors.New("the workspace could not be put back as it was")

// placer moves unpacked members into the workspace, and can take every step back. What a member
// replaces waits in the staging folder until the end.
type placer struct {
	root    *os.Root
	staging *os.File
	steps   []placeStep
	folders map[string]bool // known to be folders; true if made here

	// The last folder used, since an archive's neighbours mostly share theirs.
	parentName string
	parent     *os.File
}

// placeStep says that name was moved into the staging folder as movedTo or, if that is empty, was created.
type placeStep struct {
	name, movedTo string
	folder        bool
}

func placeMembers(root, staging *os.Root, members []member) error {
	stagingFolder, err := staging.Open(".")
	if err != nil {
		return err
	}
	defer stagingFolder.Close()
	p := placer{root: root, staging: stagingFolder, folders: map[string]bool{".": false}}
	defer p.closeParent()
	for _, m := range members {
		if m.temp == "" {
			err = p.makeFolder(m.name, m.mode)
		} else {
			err = p.placeFile(m)
		}
		if err != nil {
			err = workspace.PathError("write", m.name, err)
			if undoErr := p.undo(); undoErr != nil {
				return fmt.Errorf("%w; %w (%w); the replaced files are in %s", err, errUndoFailed, undoErr, staging.Name())
			}
			return err
		}
	}
	for _, m := range members {
		if p.folders[m.name] {
			_ = root.Chtimes(m.name, time.Time{}, m.modified) // not every time fits every file system
		}
	}
	return nil
}

func (p *placer) makeFolder(name string, mode fs.FileMode) error {
	if _, known := p.folders[name]; known {
		return nil
	}
	parent, isFolder, err := p.clear(name)
	if err != nil {
		return err
	}
	if !isFolder {
		if err := unix.Mkdirat(parent, path.Base(name), uint32(mode)); err != nil {
			return err
		}
		p.steps = append(p.steps, placeStep{name: name, folder: true})
	}
	p.folders[name] = !isFolder
	return nil
}

func (p *placer) placeFile(m member) error {
	parent, isFolder, err := p.clear(m.name)
	if err != nil {
		return err
	}
	if isFolder {
		return errors.New("it is a file in the archive and a folder in the workspace; move the folder away first")
	}
	if err := unix.Renameat(int(p.staging.Fd()), m.temp, parent, path.Base(m.name)); err != nil {
		return err
	}
	p.steps = append(p.steps, placeStep{name: m.name})
	return nil
}

// clear makes the folders above name, and moves aside whatever is at name unless it is a folder.
func (p *placer) clear(name string) (parent int, isFolder bool, err error) {
	if err := p.makeFolder(path.Dir(name), 0o777); err != nil {
		return 0, false, err
	}
	parent, err = p.openParent(name)
	if err != nil {
		return 0, false, err
	}
	var stat unix.Stat_t
	switch err := unix.Fstatat(parent, path.Base(name), &stat, unix.AT_SYMLINK_NOFOLLOW); {
	case errors.Is(err, fs.ErrNotExist):
		return parent, false, nil
	case err != nil || stat.Mode&unix.S_IFMT == unix.S_IFDIR:
		return parent, true, err
	}
	movedTo := replacedPrefix + strconv.Itoa(len(p.steps))
	if err := unix.Renameat(parent, path.Base(name), int(p.staging.Fd()), movedTo); err != nil {
		return 0, false, err
	}
	p.steps = append(p.steps, placeStep{name: name, movedTo: movedTo})
	return parent, false, nil
}

func (p *placer) undo() (first error) {
	for _, step := range slices.Backward(p.steps) {
		parent, err := p.openParent(step.name)
		switch base := path.Base(step.name); {
		case err != nil:
		case step.movedTo != "":
			err = unix.Renameat(int(p.staging.Fd()), step.movedTo, parent, base)
		case step.folder:
			err = unix.Unlinkat(parent, base, unix.AT_REMOVEDIR)
		default:
			err = unix.Unlinkat(parent, base, 0)
		}
		if first == nil {
			first = workspace.PathError("undo", step.name, err)
		}
	}
	return first
}

// openParent returns a descriptor for the folder that holds name, valid until the next call. Steps
// use it with a single element, because os.Root's own Rename would follow a link into .git.
func (p *placer) openParent(name string) (int, error) {
	if dir := path.Dir(name); p.parent == nil || p.parentName != dir {
		p.closeParent()
		folder, err := workspace.OpenFolder(p.root, dir, false)
		if err != nil {
			return 0, err
		}
		defer folder.Close()
		p.parent, err = folder.Open(".")
		if err != nil {
			return 0, err
		}
		p.parentName = dir
	}
	return int(p.parent.Fd()), nil
}

func (p *placer) closeParent() {
	if p.parent != nil {
		p.parent.Close()
		p.parent = nil
	}
}
