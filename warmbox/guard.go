package warmbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Bounds on the search for repositories and environments in a writable folder, which may be huge.
const (
	guardDepth   = 2
	guardEntries = 1024
	guardFinds   = 32
)

// findGuarded lists what the host will run later: this program, the interpreters, and the
// repositories and environments that are now in the folders that a box can write.
func findGuarded(p *Policy, interpreters []*Interpreter) []string {
	var found []string
	for _, root := range p.writable() {
		found = append(found, searchGuarded(root)...)
	}
	if self, err := os.Executable(); err == nil {
		found = append(found, self, ownBin())
	}
	for _, interpreter := range interpreters {
		found = append(found, interpreter.prefixes...)
	}
	return found
}

// ownBin returns the folder of this program if it is called bin, and otherwise "".
func ownBin() string {
	if self, err := os.Executable(); err == nil && filepath.Base(filepath.Dir(self)) == "bin" {
		return filepath.Dir(self)
	}
	return ""
}

func searchGuarded(root string) []string {
	found := gitPaths(root)
	level, budget := []string{root}, guardEntries
	for range guardDepth {
		var next []string
		for _, dir := range level {
			if budget <= 0 {
				break
			}
			entries := entriesOf(dir, budget)
			budget -= len(entries)
			for _, entry := range entries {
				name, path := entry.Name(), filepath.Join(dir, entry.Name())
				switch {
				case len(found) >= guardFinds:
					return found
				case !entry.IsDir() || name == ".git" || name == DepsDir || name == "node_modules":
				case isFile(filepath.Join(path, "pyvenv.cfg")) || isDir(filepath.Join(path, "conda-meta")):
					found = append(found, path)
				default:
					found, next = append(found, gitPaths(path)...), append(next, path)
				}
			}
		}
		level = next
	}
	return found
}

// gitPaths returns the real paths of dir's .git and, if that is a file, of the folder that it names.
func gitPaths(dir string) []string {
	git := filepath.Join(dir, ".git")
	if _, err := os.Stat(git); err != nil {
		return nil
	}
	paths := []string{realPath(git)}
	if named := valueOf(readStart(git, 4096), "gitdir", ":"); named != "" {
		if !filepath.IsAbs(named) {
			named = filepath.Join(dir, named)
		}
		paths = append(paths, realPath(named))
	}
	return paths
}

// guards returns the mounts that make each guarded path read-only inside the writable mounts. The
// folders above it become mount points too: those cannot be renamed, so a cell cannot move the
// path aside and put its own in its place.
func guards(mounts []Mount, guarded []string) []Mount {
	slices.Sort(guarded)
	var extra []Mount
	for _, m := range mounts {
		var done []string
		for _, path := range guarded {
			if m.ReadOnly || path == m.Source || !within(path, m.Source) || withinAny(path, done...) {
				continue
			}
			target := m.Target + strings.TrimPrefix(path, m.Source)
			if resolved, _, err := trace(path); err != nil || resolved != path || isCovered(target, m, mounts) {
				continue
			}
			done = append(done, path)
			for at := path; at != m.Source; at, target = filepath.Dir(at), filepath.Dir(target) {
				extra = append(extra, Mount{Source: at, Target: target, ReadOnly: at == path})
			}
		}
	}
	return extra
}

// masks returns the mounts that put /dev/null wherever mounts would show one of the hidden files.
func masks(mounts []Mount, hidden []string) []Mount {
	var extra []Mount
	for _, path := range hidden {
		if info, err := os.Lstat(path); err != nil || info.IsDir() || info.Mode()&os.ModeSymlink != 0 {
			continue
		}
		for _, m := range mounts {
			if target := m.Target + strings.TrimPrefix(path, m.Source); within(path, m.Source) && !isCovered(target, m, mounts) {
				extra = append(extra, Mount{Source: os.DevNull, Target: target, ReadOnly: true})
			}
		}
	}
	return extra
}

// isCovered reports whether another mount lies over target, which is a path in m.
func isCovered(target string, m Mount, mounts []Mount) bool {
	return slices.ContainsFunc(mounts, func(other Mount) bool {
		return len(other.Target) > len(m.Target) && within(target, other.Target)
	})
}
