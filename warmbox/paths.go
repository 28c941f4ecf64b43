package warmbox

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

const (
	maxSmallFile = 4 << 20
)

// within reports whether path is dir or lies below it. Both are clean and absolute.
func within(path, dir string) bool {
	rest, found := strings.CutPrefix(path, dir)
	return found && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

func withinAny(path string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

// trace is filepath.EvalSymlinks that also returns the links on the way, each with an absolute target.
func trace(path string) (resolved string, links []reaper.Link, err error) {
	if !filepath.IsAbs(path) {
		cwd, err := syscall.Getwd()
		if err != nil {
			return "", nil, err
		}
		path = cwd + "/" + path
	}
	resolved = "/"
	for name := ""; path != ""; {
		name, path, _ = strings.Cut(path, "/")
		next := filepath.Join(resolved, name)
		if next == resolved {
			continue
		}
		info, err := os.Lstat(next)
		if err != nil {
			return "", links, err
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			resolved = next
			continue
		}
		to, err := os.Readlink(next)
		if err != nil {
			return "", links, err
		}
		if len(links) == maxLinkHops {
			return "", links, &fs.PathError{Op: "resolve", Path: next, Err: syscall.ELOOP}
		}
		if !filepath.IsAbs(to) {
			to = resolved + "/" + to
		}
		links = append(links, reaper.Link{Path: next, To: filepath.Clean(to)})
		resolved, path = "/", to+"/"+path
	}
	return resolved, links, nil
}

// realPath resolves the links in as much of path as exists. The empty path stays empty.
func realPath(path string) string {
	if path == "" {
		return ""
	}
	if resolved, _, err := trace(path); err == nil {
		return resolved
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(realPath(dir), filepath.Base(path))
	}
	return path
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// readStart returns up to limit bytes of a regular file, and nothing for anything else. A box may
// have made the file, so it can be huge, or a FIFO.
func readStart(path string, limit int64) string {
	if !isFile(path) {
		return ""
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return ""
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := io.ReadAll(io.LimitReader(f, limit))
	return string(data)
}

func readSmall(path string) string { return readStart(path, maxSmallFile) }

// entriesOf lists up to limit entries of a folder, or all if limit is 0, in no order.
func entriesOf(dir string, limit int) []fs.DirEntry {
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	entries, _ := f.ReadDir(limit)
	return entries
}

// pathsIn returns the sorted paths of the entries in dir whose names match pattern.
func pathsIn(dir, pattern string) []string {
	var paths []string
	for _, entry := range entriesOf(dir, 0) {
		if matched, _ := filepath.Match(pattern, entry.Name()); matched {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	slices.Sort(paths)
	return paths
}

// valueOf returns the value of key in a text of lines such as "key = value" or "key: value".
func valueOf(text, key, separator string) string {
	for line := range strings.Lines(text) {
		if name, value, found := strings.Cut(line, separator); found && strings.TrimSpace(name) == key {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// searchPath returns the folders of PATH, but for relative ones, which name the current folder.
func searchPath() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
}
