package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
)

// ErrUnsafePath matches the error for a name that has "..", is absolute but not under /workspace,
// leads out through a link, is a special file, or would change something under .git.
var ErrUnsafePath = errors.New("unsafe path")

const (
	// MaxPathBytes is Linux's PATH_MAX.
	MaxPathBytes = 4096
)

var errLinkLeaves = fmt.Errorf("%w: a link leads out of the workspace", ErrUnsafePath)

// SplitName checks a caller's name and returns its elements.
func SplitName(name string) ([]string, error) {
	if len(name) > MaxPathBytes {
		return nil, syscall.ENAMETOOLONG
	}
	if strings.ContainsRune(name, 0) {
		return nil, fmt.Errorf("%w: the name has a NUL byte", ErrUnsafePath)
	}
	if path.IsAbs(name) {
		var inside bool
		name, inside = cutFolder(name, layout.Workspace)
		if !inside {
			return nil, fmt.Errorf("%w: give a path relative to the workspace, or under %s", ErrUnsafePath, layout.Workspace)
		}
	}
	elements := PathElements(name)
	if slices.Contains(elements, "..") {
		return nil, fmt.Errorf(`%w: ".." is not allowed`, ErrUnsafePath)
	}
	return elements, nil
}

// PathElements splits name at slashes, and drops the empty and "." elements.
func PathElements(name string) []string {
	return slices.DeleteFunc(strings.Split(name, "/"), func(e string) bool { return e == "" || e == "." })
}

// cutFolder returns the part of name below folder, and whether name is in it.
func cutFolder(name, folder string) (string, bool) {
	rest, found := strings.CutPrefix(name, folder)
	return rest, found && (rest == "" || rest[0] == '/')
}

// cutOwnName is cutFolder for each name that the workspace has in a box.
func (w *Workspace) cutOwnName(name string) (string, bool) {
	for _, folder := range []string{w.real, w.dir, layout.Aside(w.real), layout.Workspace} {
		if rest, inside := cutFolder(name, folder); inside {
			return rest, true
		}
	}
	return "", false
}

// resolve replaces the links in name, so that absolute ones into the workspace work on the host
// and the caller can judge where name really leads. A box may change the tree straight afterwards:
// it is os.Root that keeps every access inside.
func (w *Workspace) resolve(name string, followLast bool) (string, error) {
	todo, err := SplitName(name)
	if err != nil {
		return "", err
	}
	done := "."
	for hops := 0; len(todo) > 0; {
		next := path.Join(done, todo[0])
		todo = todo[1:]
		if _, above := cutFolder(next, ".."); above {
			return "", errLinkLeaves
		}
		if len(next) > MaxPathBytes || strings.Count(next, "/") > MaxTreeDepth {
			return "", syscall.ENAMETOOLONG
		}
		target, err := w.Root().Readlink(next)
		if err != nil || (len(todo) == 0 && !followLast) {
			done = next // not a link; any other error will meet the access itself
			continue
		}
		hops++
		if hops > hostfs.MaxLinkHops {
			return "", syscall.ELOOP
		}
		if path.IsAbs(target) {
			var inside bool
			target, inside = w.cutOwnName(target)
			if !inside {
				return "", errLinkLeaves
			}
			done = "."
		}
		todo = append(PathElements(target), todo...)
	}
	return done, nil
}

// resolveForChange also refuses .git, whose hooks and settings the host's git would run.
func (w *Workspace) resolveForChange(name string, followLast bool) (string, error) {
	resolved, err := w.resolve(name, followLast)
	switch {
	case err != nil:
		return "", err
	case resolved == ".":
		return "", syscall.EISDIR
	case !w.IsOwn() && (hasGitElement(resolved) || hasGitElement(name)):
		return "", fmt.Errorf("%w: .git is read-only", ErrUnsafePath)
	}
	return resolved, nil
}

func hasGitElement(name string) bool { return slices.ContainsFunc(PathElements(name), IsGitName) }

// IsGitName ignores case, as the file system of a Windows drive under WSL2 does.
func IsGitName(element string) bool { return strings.EqualFold(element, ".git") }

// OpenFolder opens a folder below root without following any link, so the result is the folder that
// dir names even if a box swaps one in. With create, it makes what is missing.
func OpenFolder(root *os.Root, dir string, create bool) (*os.Root, error) {
	current, err := root.OpenRoot(".")
	if err != nil {
		return nil, err
	}
	for _, element := range PathElements(dir) {
		if create {
			if err := current.Mkdir(element, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
				current.Close()
				return nil, err
			}
		}
		next, err := EnterFolder(current, element)
		current.Close()
		if err != nil {
			return nil, err
		}
		current = next
	}
	return current, nil
}

// EnterFolder is OpenFolder for one element that exists.
func EnterFolder(parent *os.Root, element string) (*os.Root, error) {
	swapped := fmt.Errorf("%w: %s became a link", ErrUnsafePath, element)
	want, err := parent.Lstat(element)
	switch {
	case err != nil:
		return nil, err
	case want.Mode()&fs.ModeSymlink != 0:
		return nil, swapped
	case !want.IsDir():
		return nil, syscall.ENOTDIR
	}
	// With "/." the element is opened as a folder, which fails on a swapped-in FIFO instead of blocking.
	child, err := parent.OpenRoot(element + "/.")
	if err != nil {
		return nil, err
	}
	if got, err := child.Stat("."); err != nil || !os.SameFile(want, got) {
		child.Close()
		return nil, swapped
	}
	return child, nil
}
