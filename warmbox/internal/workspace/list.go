package workspace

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

	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
)

// Limits on a walk.
const (
	MaxTreeDepth   = 128
	MaxListEntries = 1_000_000
)

// The reasons why Walk leaves a folder unread.
var (
	ErrTreeTooLarge = errors.New("too many files")
	ErrTreeTooDeep  = fmt.Errorf("folders nest more than %d deep", MaxTreeDepth)
)

// List returns the regular files under dir ("" for all), at any depth, sorted by path and never nil.
// It follows no link below dir, and leaves out folders that it may not read, and .deps and .git
// unless dir is in them. A tree of over a million entries is refused.
func (w *Workspace) List(dir string) ([]FileInfo, error) {
	top, err := w.resolve(dir, true)
	if err != nil {
		return nil, PathError("list", dir, err)
	}
	files := []FileInfo{}
	err = Walk(w.Root(), top, MaxListEntries,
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
			if errors.Is(err, ErrTreeTooLarge) {
				return fmt.Errorf("%w: over %d; list a smaller folder", err, MaxListEntries)
			}
			// A cell can close, nest, remove or swap a folder. A failure of the host's own must not pass for that.
			if folder == top || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM) || errors.Is(err, syscall.EIO) {
				return err
			}
			return nil
		})
	if err != nil {
		return nil, PathError("list", dir, err)
	}
	slices.SortFunc(files, func(a, b FileInfo) int { return strings.Compare(a.Path, b.Path) })
	return files, nil
}

func isUnlisted(name string) bool { return isUnlistedIn(!strings.Contains(name, "/"), path.Base(name)) }

func isUnlistedIn(top bool, base string) bool {
	return top && base == layout.Deps || IsGitName(base) || IsTempName(base)
}

// Walk reads at most budget entries below top, the shallowest first, and follows no link. It
// enters a folder if visit returns true for it. After each folder it calls finish, with the reason if
// it could not read all of it; an error from finish ends the walk.
func Walk(root *os.Root, top string, budget int,
	visit func(name string, info fs.FileInfo) bool, finish func(folder string, err error) error,
) error {
	queue := []string{top}
	read := func(folder string) error {
		if budget <= 0 {
			return ErrTreeTooLarge
		}
		if strings.Count(folder, "/") >= MaxTreeDepth || len(folder) > MaxPathBytes {
			return ErrTreeTooDeep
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
		return ErrTreeTooLarge
	}
	for ; len(queue) > 0; queue = queue[1:] {
		if err := finish(queue[0], read(queue[0])); err != nil {
			return err
		}
	}
	return nil
}

// FileInfo describes a regular file. Path is relative to the workspace.
type FileInfo struct {
	Path    string
	Size    int64
	ModTime time.Time
}
