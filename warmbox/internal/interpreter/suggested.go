package interpreter

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
)

// Suggestion is a Python that a file names, such as a notebook, and that the user has not chosen.
type Suggestion struct {
	Path string
	// Unvetted, if set, is a folder that holds Path's environment, and in which a cell may have made it.
	Unvetted string

	defaultPrefixes []string // of the Python on PATH
}

// SuggestedPython is FindPython for a suggestion, which must not widen a box. A box gets the
// environment and its installation, but not what its editable installs lead to. The host runs
// nothing of an unvetted environment, and accepts only a base interpreter that the user installed.
func SuggestedPython(ctx context.Context, s Suggestion, in Folders) (*Interpreter, error) {
	f := newPythonFinder(in)
	f.suggested = &s
	if s.Unvetted == "" {
		return f.findPython(ctx, s.Path)
	}
	if usual, err := FindPython(ctx, "", in); err == nil {
		s.defaultPrefixes = usual.Prefixes
	}
	s.Unvetted = hostfs.RealPath(s.Unvetted)
	if _, _, err := access.ResolveSource(s.Unvetted); err != nil {
		return nil, fmt.Errorf("%s holds sensitive files", s.Unvetted)
	}
	f.writable = append(f.writable, s.Unvetted)
	found, err := f.findPython(ctx, s.Path)
	if err != nil {
		return nil, err
	}
	found.HostDir = ""
	return found, nil
}

// checkVenv refuses an unvetted environment that is only a link to another folder, given its real path.
func (s *Suggestion) checkVenv(resolved string) error {
	if s == nil || s.Unvetted == "" || resolved == filepath.Join(s.Unvetted, filepath.Base(prefixOf(s.Path))) {
		return nil
	}
	return fmt.Errorf("it is a link to %s", resolved)
}

// checkBase refuses the interpreter behind an unvetted environment, unless it lies where Pythons are
// installed. It could otherwise be a program that a cell wrote in any folder that one was ever given.
func (s *Suggestion) checkBase(program string) error {
	if s == nil || s.Unvetted == "" {
		return nil
	}
	if (isManaged(program) || hostfs.WithinAny(program, s.defaultPrefixes...)) && !hostfs.Within(program, s.Unvetted) {
		return nil
	}
	return fmt.Errorf("it was made from %s, which is not the system's Python, a version manager's, or the one on PATH", program)
}

// isManaged reports whether a real path lies where the system or a version manager installs interpreters.
func isManaged(program string) bool {
	home := os.Getenv("HOME")
	data := cmp.Or(os.Getenv("XDG_DATA_HOME"), hostfs.Under(home, ".local/share"))
	managers := []string{
		cmp.Or(os.Getenv("UV_PYTHON_INSTALL_DIR"), hostfs.Under(data, "uv/python")),
		hostfs.Under(cmp.Or(os.Getenv("PYENV_ROOT"), hostfs.Under(home, ".pyenv")), "versions"),
		hostfs.Under(data, "mise/installs"), hostfs.Under(home, ".asdf/installs"), "/nix/store", os.Getenv("CONDA_PREFIX"),
	}
	return slices.ContainsFunc(append(layout.SystemDirs(), managers...), func(dir string) bool {
		return filepath.IsAbs(dir) && hostfs.Within(program, hostfs.RealPath(dir))
	})
}

// leaveOut notes an editable install that a box does not get.
func (f *finder) leaveOut(path string) {
	resolved := hostfs.RealPath(path)
	if _, err := os.Stat(resolved); err == nil && !hostfs.WithinAny(resolved, slices.Concat(layout.SystemDirs(), f.Prefixes, f.Unseen)...) {
		f.Unseen = append(f.Unseen, resolved)
	}
}
