package warmbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
)

const (
	selfPath   = "/proc/self/exe"
	reaperPath = ownDir + "/reaper"
)

// selfMounts brings this program into a kern box.
type selfMounts struct {
	mu      sync.Mutex
	scratch *hostdirs.Scratch // holds a copy, once the program's file has been removed or replaced

	linked  sync.Once
	loader  string // empty for a static program
	libDirs []string
}

// addTo adds the mounts that the reaper needs, and returns the command that runs it.
func (s *selfMounts) addTo(p *plan) ([]string, error) {
	program, err := s.program()
	if err == nil {
		err = p.add(Mount{Source: program, Target: reaperPath, ReadOnly: true})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot bring this program into the box: %w", err)
	}
	s.linked.Do(func() { s.loader, s.libDirs = loadedLibraries(readSmall("/proc/self/maps")) })
	foreign := slices.ContainsFunc(s.libDirs, func(dir string) bool { return !withinAny(dir, systemDirs()...) })
	if s.loader == "" || p.policy.Image == "" && !foreign {
		return []string{reaperPath}, nil
	}
	// An image has another C library, or none, so the program brings its own.
	var loader string
	var search []string
	for i, dir := range s.libDirs {
		target := ownDir + "/lib" + strconv.Itoa(i)
		if err := p.add(Mount{Source: dir, Target: target, ReadOnly: true}); err != nil {
			return nil, err
		}
		if search = append(search, target); dir == filepath.Dir(s.loader) {
			loader = filepath.Join(target, filepath.Base(s.loader))
		}
	}
	return []string{loader, "--library-path", strings.Join(search, ":"), reaperPath}, nil
}

// program returns a path that holds the running program, even after an upgrade.
func (s *selfMounts) program() (string, error) {
	running, err := os.Stat(selfPath)
	if err != nil {
		return "", err
	}
	if path, err := os.Executable(); err == nil {
		if onDisk, err := os.Lstat(path); err == nil && os.SameFile(running, onDisk) {
			return path, nil
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.scratch == nil {
		scratch, err := hostdirs.NewScratch("program")
		if err != nil {
			return "", err
		}
		if err := copyProgram(selfPath, filepath.Join(scratch.Path, "reaper")); err != nil {
			return "", errors.Join(err, scratch.Remove())
		}
		s.scratch = scratch
	}
	return realPath(filepath.Join(s.scratch.Path, "reaper")), nil
}

func copyProgram(from, to string) error {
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

func (s *selfMounts) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	scratch := s.scratch
	if s.scratch = nil; scratch == nil {
		return nil
	}
	return scratch.Remove()
}

// loadedLibraries returns the dynamic loader and the folders of the libraries in a process's maps.
func loadedLibraries(maps string) (loader string, dirs []string) {
	for line := range strings.Lines(maps) {
		at := strings.IndexByte(line, '/')
		if at < 0 {
			continue
		}
		path := strings.TrimSuffix(strings.TrimSuffix(line[at:], "\n"), " (deleted)")
		dir, name := filepath.Dir(path), filepath.Base(path)
		if !strings.HasSuffix(name, ".so") && !strings.Contains(name, ".so.") {
			continue
		}
		if strings.HasPrefix(name, "ld-") {
			loader = path
		}
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return loader, dirs
}
