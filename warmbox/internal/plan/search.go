package plan

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/interpreter"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
)

// Bounds on the search for repositories and environments in a writable folder, which may be huge.
const (
	guardDepth   = 4 // each folder above a guard is a mount too, so a deeper one is only named
	searchDepth  = 32
	guardEntries = 200_000
	guardFolders = 10_000
	guardFinds   = 128
)

// FindGuarded lists what the host will run later: this program, the interpreters, and the
// repositories and environments that are now in the folders that a box can write. The warnings
// name what cannot be guarded, and each place where the search could not look.
func FindGuarded(writable []string, interpreters []*interpreter.Interpreter) (found, warnings []string) {
	for _, root := range writable {
		s := guardSearch{root: root, entries: guardEntries, folders: guardFolders}
		s.run()
		found, warnings = append(found, s.found...), append(warnings, s.warnings()...)
	}
	if self, err := os.Executable(); err == nil {
		found = append(found, self, hostfs.OwnBin())
	}
	for _, installed := range interpreters {
		found = append(found, installed.Prefixes...)
	}
	return found, warnings
}

// guardSearch finds the repositories and environments in one writable folder.
type guardSearch struct {
	root             string
	entries, folders int // how many more it may look at

	found  []string
	count  int      // of what it would guard, also past guardFinds
	links  []string // each .git that is a link; kern can mount nothing on one
	closed []string // the folders that are guarded whole, since it could not look inside
	deep   []string // those below guardDepth
	depth  int      // of the folders that it is looking at
	missed error    // why some other folder was not searched
}

var (
	errTooManyFiles = errors.New("it has too many files and folders")
	errTooDeep      = errors.New("its folders are nested too deeply")
)

func (s *guardSearch) run() {
	if !hostfs.IsDir(s.root) {
		return
	}
	s.addRepository(s.root)
	// These are found however many files lie beside them.
	usual := []string{filepath.Join(s.root, ".venv"), filepath.Join(s.root, "venv")}
	usual = slices.DeleteFunc(usual, func(path string) bool { return !isEnvironment(path) })
	for _, path := range usual {
		s.add(hostfs.RealPath(path))
	}
	level := []string{s.root}
	for s.depth = 1; len(level) > 0; s.depth++ {
		if s.depth > searchDepth {
			s.missed = errTooDeep
			return
		}
		var next []string
		for _, dir := range level {
			for _, path := range s.foldersIn(dir) {
				switch name := filepath.Base(path); {
				case name == ".git" || name == layout.Deps || name == "node_modules" || slices.Contains(usual, path):
				case isEnvironment(path):
					s.add(path)
				case s.addRepository(path):
					next = append(next, path)
				}
			}
		}
		level = next
	}
}

// foldersIn lists the folders in dir, as far as the bounds allow.
func (s *guardSearch) foldersIn(dir string) (paths []string) {
	if s.entries < 0 || s.folders < 0 {
		return nil
	}
	f, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		s.cannotRead(dir, err)
		return nil
	}
	defer f.Close()
	if hasNoFolders(int(f.Fd())) {
		return nil
	}
	for {
		entries, err := f.ReadDir(1024)
		for _, entry := range entries {
			s.entries--
			if entry.IsDir() {
				s.folders--
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
			if s.entries < 0 || s.folders < 0 {
				s.missed = errTooManyFiles
				return paths
			}
		}
		if err != nil {
			s.cannotRead(dir, err)
			return paths
		}
	}
}

// hasNoFolders saves the listing of a data set, on the file systems where each folder is a link to its parent.
func hasNoFolders(dir int) bool {
	var st unix.Stat_t
	var system unix.Statfs_t
	return unix.Fstat(dir, &st) == nil && st.Nlink == 2 && unix.Fstatfs(dir, &system) == nil &&
		slices.Contains([]int64{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.TMPFS_MAGIC}, system.Type)
}

// cannotRead guards a closed folder whole: a cell may have closed it, to open it again in the next box.
func (s *guardSearch) cannotRead(dir string, err error) {
	var st unix.Stat_t
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, fs.ErrNotExist):
	case !errors.Is(err, fs.ErrPermission) || dir == s.root:
		s.missed = err
	case unix.Lstat(dir, &st) == nil && int(st.Uid) != os.Geteuid() && unix.Access(dir, unix.X_OK) != nil: // as closed to cells
	case s.depth > guardDepth:
		s.missed = err
	default:
		s.closed = append(s.closed, dir)
		s.add(dir)
	}
}

func (s *guardSearch) add(paths ...string) {
	if s.depth > guardDepth {
		s.deep = append(s.deep, paths...)
		return
	}
	s.count++
	if s.count <= guardFinds {
		s.found = append(s.found, paths...)
	}
}

// addRepository reports whether it could look into dir.
func (s *guardSearch) addRepository(dir string) bool {
	git := filepath.Join(dir, ".git")
	info, err := os.Lstat(git)
	if err != nil {
		s.cannotRead(dir, err)
		return errors.Is(err, fs.ErrNotExist)
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		s.links = append(s.links, git)
	}
	s.add(gitPaths(dir)...)
	return true
}

func (s *guardSearch) warnings() (all []string) {
	if len(s.links) > 0 {
		all = append(all, fmt.Sprintf("%q is a symbolic link, which a cell can replace with a repository whose hooks "+
			"git would run outside the sandbox. A .git file that says \"gitdir: PATH\" works the same, and is read-only.", s.links[0]))
	}
	if len(s.closed) > 0 {
		all = append(all, fmt.Sprintf("%q cannot be searched for repositories and environments, so all of it is read-only. "+
			"To use it, give it back its permissions with `chmod u+rwx` outside the sandbox, and start again.", s.closed[0]))
	}
	if len(s.deep) > 0 {
		all = append(all, fmt.Sprintf("%q is a repository or an environment that lies more than %d folders down, so cells can change it. "+
			"To keep it read-only, move it up.", s.deep[0], guardDepth))
	}
	if s.count > guardFinds {
		all = append(all, fmt.Sprintf("%q holds %d repositories and environments, and only %d are made read-only. "+
			"Cells can change the others, so prefer a folder that holds fewer.", s.root, s.count, guardFinds))
	}
	if failure, named := errors.AsType[*fs.PathError](s.missed); named {
		s.missed = failure.Err // the path is a cell's text
	}
	if s.missed != nil {
		all = append(all, fmt.Sprintf("Not all of %q could be searched for repositories and environments (%v). "+
			"Cells can change those that were missed, so prefer a folder that holds only what the code needs.", s.root, s.missed))
	}
	return all
}

func isEnvironment(dir string) bool {
	return hostfs.IsFile(filepath.Join(dir, "pyvenv.cfg")) || hostfs.IsDir(filepath.Join(dir, "conda-meta"))
}
