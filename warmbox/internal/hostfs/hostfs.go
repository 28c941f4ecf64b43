// Package hostfs resolves and reads paths of the host, and keeps warmbox's cache. A box may have made
// what it reads, so no read blocks or is unbounded. A file that cannot be read counts as empty.
package hostfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

const (
	// MaxSmallFile is the most that ReadSmall returns.
	MaxSmallFile = 4 << 20
	// MaxLinkHops is how many links Linux follows in one path.
	MaxLinkHops = 40
	// Self is the running program, even after its file was removed.
	Self = "/proc/self/exe"
)

// Within reports whether path is dir or lies below it. Both are clean and absolute.
func Within(path, dir string) bool {
	rest, found := strings.CutPrefix(path, dir)
	return found && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

// WithinAny reports whether path is within one of dirs.
func WithinAny(path string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(path, dir) })
}

// Trace is filepath.EvalSymlinks that also returns the links on the way, each with an absolute target.
func Trace(path string) (resolved string, links []reaper.Link, err error) {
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
		if len(links) == MaxLinkHops {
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

// RealPath resolves the links in as much of path as exists. The empty path stays empty.
func RealPath(path string) string {
	if path == "" {
		return ""
	}
	if resolved, _, err := Trace(path); err == nil {
		return resolved
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(RealPath(dir), filepath.Base(path))
	}
	return path
}

// IsDir reports whether path leads to a folder.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// IsFile reports whether path leads to a regular file.
func IsFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// IsProgram reports whether path leads to an executable file.
func IsProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// ReadStart returns up to limit bytes of a regular file, and nothing for anything else. A box may
// have made the file, so it can be huge, or a FIFO.
func ReadStart(path string, limit int64) string {
	if !IsFile(path) {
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

// ReadSmall is ReadStart with a limit of MaxSmallFile.
func ReadSmall(path string) string { return ReadStart(path, MaxSmallFile) }

// EntriesOf lists up to limit entries of a folder, or all if limit is 0, in no order.
func EntriesOf(dir string, limit int) []fs.DirEntry {
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	entries, _ := f.ReadDir(limit)
	return entries
}

// PathsIn returns the sorted paths of the entries in dir whose names match pattern.
func PathsIn(dir, pattern string) []string {
	var paths []string
	for _, entry := range EntriesOf(dir, 0) {
		if matched, _ := filepath.Match(pattern, entry.Name()); matched {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	slices.Sort(paths)
	return paths
}

// SearchPath returns the folders of PATH, but for relative ones, which name the current folder.
func SearchPath() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
}

// Under joins dir and name, and returns "" if dir is empty.
func Under(dir, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, name)
}

// AccountHome reads /etc/passwd, since HOME may point elsewhere. Package os/user would link libc.
func AccountHome(uid string) string {
	for line := range strings.Lines(ReadSmall("/etc/passwd")) {
		if fields := strings.Split(line, ":"); len(fields) >= 7 && fields[2] == uid && fields[5] != "/" {
			return fields[5]
		}
	}
	return ""
}

// CopyProgram copies a file to a new, executable one.
func CopyProgram(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// OwnBin returns the folder of this program if it is called bin, and otherwise "".
func OwnBin() string {
	if self, err := os.Executable(); err == nil && filepath.Base(filepath.Dir(self)) == "bin" {
		return filepath.Dir(self)
	}
	return ""
}

// HasEnded reports whether the host's process pid has exited.
func HasEnded(pid int) bool {
	return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) ||
		strings.Contains(ReadSmall("/proc/"+strconv.Itoa(pid)+"/status"), "\nState:\tZ")
}

// IsRoot reports whether this program runs as root.
func IsRoot() bool { return os.Geteuid() == 0 }

// OwnsProc reports whether the kernel's files in /proc are this user's, as they are root's under any name.
func OwnsProc() bool {
	var st syscall.Stat_t
	return IsRoot() || syscall.Stat("/proc/sys", &st) != nil || int(st.Uid) == os.Geteuid()
}
