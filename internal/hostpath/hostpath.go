// Package hostpath reads the paths that a user gives.
package hostpath

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// ExpandHome does what a shell does not for --flag=~/path, a variable, or a kernelspec.
func ExpandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

// Absolute returns path from the root, or as it is if the current folder is gone.
func Absolute(path string) string {
	if abs, err := filepath.Abs(ExpandHome(path)); err == nil {
		return abs
	}
	return path
}

// PassesThrough reports whether the way to path leads into one of dirs, by its name or through a link
// on it. Whoever can write that folder can then choose which file the path names.
func PassesThrough(path string, dirs ...string) bool {
	const maxLinks = 40
	pending := []string{Absolute(path)}
	for links := 0; len(pending) > 0; pending = pending[1:] {
		for at := pending[0]; at != filepath.Dir(at); at = filepath.Dir(at) {
			if slices.ContainsFunc(dirs, func(dir string) bool { return SameFile(at, dir) }) {
				return true
			}
			target, err := os.Readlink(at)
			if err != nil {
				continue
			}
			if !filepath.IsAbs(target) {
				parent, _ := filepath.EvalSymlinks(filepath.Dir(at)) // it holds the link that was just read
				target = filepath.Join(parent, target)
			}
			links++
			if links > maxLinks {
				return true
			}
			pending = append(pending, filepath.Join(target, strings.TrimPrefix(pending[0], at)))
		}
	}
	return false
}

// LeadsOut returns the real path of a file that was opened through one of dirs but lies in none, or else "".
// Whoever can write that folder may have made the link that leads there. It asks the open file, since
// the link may have changed since.
func LeadsOut(file *os.File, dirs ...string) (string, error) {
	if !PassesThrough(file.Name(), dirs...) {
		return "", nil
	}
	resolved, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(file.Fd())))
	if filepath.IsAbs(resolved) && PassesThrough(resolved, dirs...) {
		return "", nil
	}
	return resolved, err
}

// SameFile reports whether two paths lead to one existing file.
func SameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
