package engine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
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
func (s *selfMounts) addTo(p *plan.Plan, image bool) ([]string, error) {
	program, err := s.program()
	if err == nil {
		err = p.Add(plan.Mount{Source: program, Target: layout.Reaper, ReadOnly: true})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot bring this program into the box: %w", err)
	}
	s.linked.Do(func() { s.loader, s.libDirs = parse.LoadedLibraries(hostfs.ReadSmall("/proc/self/maps")) })
	foreign := slices.ContainsFunc(s.libDirs, func(dir string) bool { return !hostfs.WithinAny(dir, layout.SystemDirs()...) })
	if s.loader == "" || !image && !foreign {
		return []string{layout.Reaper}, nil
	}
	// An image has another C library, or none, so the program brings its own.
	var loader string
	var search []string
	for i, dir := range s.libDirs {
		target := layout.Own + "/lib" + strconv.Itoa(i)
		if err := p.Add(plan.Mount{Source: dir, Target: target, ReadOnly: true}); err != nil {
			return nil, err
		}
		search = append(search, target)
		if dir == filepath.Dir(s.loader) {
			loader = filepath.Join(target, filepath.Base(s.loader))
		}
	}
	return []string{loader, "--library-path", strings.Join(search, ":"), layout.Reaper}, nil
}

// program returns a path that holds the running program, even after an upgrade.
func (s *selfMounts) program() (string, error) {
	running, err := os.Stat(hostfs.Self)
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
		if err := hostfs.CopyProgram(hostfs.Self, filepath.Join(scratch.Path, "reaper")); err != nil {
			return "", errors.Join(err, scratch.Remove())
		}
		s.scratch = scratch
	}
	return hostfs.RealPath(filepath.Join(s.scratch.Path, "reaper")), nil
}

func (s *selfMounts) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	scratch := s.scratch
	s.scratch = nil
	if scratch == nil {
		return nil
	}
	return scratch.Remove()
}
