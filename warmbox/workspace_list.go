package warmbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	maxTreeDepth   = 128
	maxListEntries = 1_000_000
)

var (
	errTreeTooLarge = errors.New("too many files")
	errTreeTooDeep  = fmt.Errorf("folders nest more than %d deep", maxTreeDepth)
)

// FileInfo describes a regular file. Path is relative to the workspace.
type FileInfo struct {
	Path    string    `json:"path"`
	Size    int64     `json:"size"`
	ModTime time.Time `json:"modified"`
}

// List returns the regular files under dir ("" for all), at any depth, sorted by path and never nil.
// It follows no link below dir, and leaves out folders that it may not read, and .deps and .git
// unless dir is in them. A tree of over a million entries is refused.
func (w *Workspace) List(dir string) ([]FileInfo, error) {
	top, err := w.resolve(dir, true)
	if err != nil {
		return nil, pathError("list", dir, err)
	}
	files := []FileInfo{}
	err = walkTree(w.root, top, maxListEntries,
		func(name string, info fs.FileInfo) bool {
			if isUnlisted(name) {
				return false
			}
			if info.Mode().IsRegular() {
				files = append(files, FileInfo{Path: name, Size: info.Size(), ModTime: info.ModTime()})
			}
			return true
		},
		func(folder string, err error) error {
			if errors.Is(err, errTreeTooLarge) {
				return fmt.Errorf("%w: over %d; list a smaller folder", err, maxListEntries)
			}
			if folder == top {
				return err
			}
			return nil
		})
	if err != nil {
		return nil, pathError("list", dir, err)
	}
	slices.SortFunc(files, func(a, b FileInfo) int { return strings.Compare(a.Path, b.Path) })
	return files, nil
}

func isUnlisted(name string) bool {
	base := path.Base(name)
	return name == DepsDir || isGitName(base) || isDraftName(base)
}

// walkTree reads at most budget entries below top, the shallowest first, and follows no link. It
// enters a folder if visit returns true for it. After each folder it calls finish, with the reason if
// it could not read all of it; an error from finish ends the walk.
func walkTree(root *os.Root, top string, budget int,
	visit func(name string, info fs.FileInfo) bool, finish func(folder string, err error) error,
) error {
	queue := []string{top}
	read := func(folder string) error {
		if budget <= 0 {
			return errTreeTooLarge
		}
		if strings.Count(folder, "/") >= maxTreeDepth || len(folder) > maxPathBytes {
			return errTreeTooDeep
		}
		f, err := root.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		defer f.Close()
		prefix := strings.TrimPrefix(folder+"/", "./")
		for budget > 0 {
			infos, err := f.Readdir(min(budget, 1024))
			budget -= len(infos)
			for _, info := range infos {
				if name := prefix + info.Name(); visit(name, info) && info.IsDir() {
					queue = append(queue, name)
				}
			}
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
		return errTreeTooLarge
	}
	for ; len(queue) > 0; queue = queue[1:] {
		if err := finish(queue[0], read(queue[0])); err != nil {
			return err
		}
	}
	return nil
}
