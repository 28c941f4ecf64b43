// Package interpreter finds a Python or Node of the host, and the paths and variables that a box needs
// to run it. It runs nothing that is in the workspace. Each language has its finder in its own file.
package interpreter

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

const probeTimeout = 30 * time.Second

// Interpreter is a program of the host, with all that a box needs to run it.
type Interpreter struct {
	Path    string // as the box runs it
	Version string // such as "3.11.7"
	Debugpy bool   // it is among the packages

	Paths    []string      // real paths to show read-only
	Links    []reaper.Link // the links that lead to them
	Prefixes []string      // those of Paths that the host runs, which no box may write
	Env      []string      // NAME=value
	HostDir  string        // the folder of Path on the host, if programs there can be trusted
	Unseen   []string      // the editable installs that were left out of Paths, since a cell may have named them
	Warning  string        // for the user, if it is not empty

	// Base is the installation alone, with nothing that a cell can write. It is nil if a cell may have
	// written the installation itself.
	Base *Interpreter

	Activation  *Activation // nil unless it is a conda environment with scripts
	ProgramDirs []string    // what those scripts add to PATH
}

// language is how one kind of interpreter is recognised.
type language struct {
	title, flag string
	commands    []string // to look for on PATH, best first
	realNames   []string // what the real program's name starts with
	whereArgs   []string // make a wrapper print the path of the real program
	whereEnv    []string // keeps the user's settings from changing that answer

	// readShim, if set, reports whether path is a version manager's shim, and which program that would
	// run. An empty program means the next one on PATH. file is the version file that chose, if one did.
	readShim func(path, versionDir string) (program, file string, isShim bool, err error)
}

// finder gathers an Interpreter. It runs nothing that is in the workspace: what it needs to know
// of a program there, it reads from files.
type finder struct {
	Interpreter
	language
	workspace  string
	writable   []string // the workspace, and the other folders that count as part of it here
	versionDir string   // where a version manager starts to look for its file
	sensitive  func() access.Places
	// suggested is set if a file chose the interpreter, and not the user.
	suggested *Suggestion
	// doubtful is set once a file or a link that a cell could have made has had a say in the search.
	doubtful bool
}

// Folders says which folders a search must be wary of.
type Folders struct {
	Workspace string   // may be empty
	Writable  []string // the other folders that cells can write
	// Untrusted says that the current folder may be a stranger's, so that its version files do not count.
	Untrusted bool
}

func newFinder(l language, in Folders) *finder {
	f := &finder{language: l, workspace: hostfs.RealPath(in.Workspace), versionDir: hostfs.RealPath(".")}
	if in.Untrusted {
		f.versionDir = "/"
	}
	for _, dir := range append([]string{in.Workspace}, in.Writable...) {
		f.writable = append(f.writable, hostfs.RealPath(dir))
	}
	var known access.Places
	f.sensitive = func() access.Places {
		if known == nil {
			known = access.SensitivePlaces()
		}
		return known
	}
	return f
}

// locate sets Path from what the user gave, and returns the real program behind it.
func (f *finder) locate(ctx context.Context, given string) (string, error) {
	path, err := f.lookUp(given)
	if err != nil {
		return "", err
	}
	program, links, err := hostfs.Trace(path)
	if err == nil && !f.isReal(program) {
		if f.tainted(program, links) {
			return "", fmt.Errorf("%s is in the workspace and is not a real %s, so it is not run: give the interpreter itself with %s", path, f.title, f.flag)
		}
		path, err = f.unwrap(ctx, path)
		if err != nil {
			return "", err
		}
		program, links, err = hostfs.Trace(path)
	}
	if err != nil {
		return "", fmt.Errorf("cannot use %s: %w", path, err)
	}
	f.Path, f.Links = path, links
	f.doubt(program, links)
	if dir, passed, err := hostfs.Trace(filepath.Dir(path)); err == nil && f.tainted(dir, passed) && !f.isWritable(dir) {
		f.Warning = fmt.Sprintf("%s is reached through a link that a cell could have made, so the sandbox sees the packages of %q. "+
			"If that is what you mean, give its own path with %s.", path, filepath.Dir(dir), f.flag)
	}
	return program, nil
}

func (f *finder) lookUp(given string) (string, error) {
	if strings.Contains(given, "/") {
		path, err := filepath.Abs(given)
		if err != nil {
			return "", err
		}
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return "", fmt.Errorf("%s was not found: %s does not exist; correct %s", f.title, given, f.flag)
		} else if !hostfs.IsProgram(path) {
			return "", fmt.Errorf("%s is not a program that this user can run; give %s the path of %s itself", given, f.flag, f.commands[0])
		}
		if chosen, err := f.behindShim(path); chosen != "" || err != nil {
			return chosen, err
		}
		given = filepath.Base(path)
	}
	commands := f.commands
	if given != "" {
		commands = []string{given}
	}
	for _, command := range commands {
		for _, dir := range hostfs.SearchPath() {
			path := filepath.Join(dir, command)
			if !hostfs.IsProgram(path) {
				continue
			}
			if chosen, err := f.behindShim(path); chosen != "" || err != nil {
				return chosen, err
			}
		}
	}
	return "", fmt.Errorf("%s was not found: there is no %s on PATH; install it, or give its path with %s", f.title, commands[0], f.flag)
}

// behindShim returns path itself, or what the shim at path would run.
func (f *finder) behindShim(path string) (string, error) {
	if f.readShim != nil {
		if program, file, isShim, err := f.readShim(path, f.versionDir); isShim {
			if resolved, links, err := hostfs.Trace(file); file != "" && program != "" && err == nil {
				f.doubt(resolved, links)
			}
			return program, err
		}
	}
	return path, nil
}

// isReal tells the interpreter from a script or a version manager that stands for it.
func (f *finder) isReal(program string) bool {
	name := filepath.Base(program)
	return slices.ContainsFunc(f.realNames, func(start string) bool { return strings.HasPrefix(name, start) }) &&
		hostfs.ReadStart(program, 4) == "\x7fELF"
}

func (f *finder) isWritable(path string) bool { return hostfs.WithinAny(path, f.writable...) }

// tainted reports whether a box could have chosen where a path leads.
func (f *finder) tainted(resolved string, links []reaper.Link) bool {
	return f.isWritable(resolved) ||
		slices.ContainsFunc(links, func(link reaper.Link) bool { return f.isWritable(link.Path) })
}

// doubt notes a path that the search has followed.
func (f *finder) doubt(resolved string, links []reaper.Link) {
	f.doubtful = f.doubtful || f.tainted(resolved, links)
}

// mayRun reports whether the host may ask a real interpreter about itself. One that a cell may have
// pointed at could be a program that a cell wrote, in any folder that one was ever given.
func (f *finder) mayRun(program string) bool {
	if f.isWritable(program) {
		return false
	}
	var st syscall.Stat_t
	if !f.doubtful || isManaged(program) || syscall.Stat(program, &st) == nil && st.Uid == 0 && !hostfs.OwnsProc() {
		return true
	}
	for _, dir := range hostfs.SearchPath() {
		for _, command := range f.commands {
			if usual, links, err := hostfs.Trace(filepath.Join(dir, command)); err == nil && usual == program && !f.tainted(usual, links) {
				return true
			}
		}
	}
	return false
}

// unwrap asks a wrapper what it runs. The answer may depend on anything, so it is not cached.
func (f *finder) unwrap(ctx context.Context, wrapper string) (string, error) {
	dir := f.versionDir
	if f.isWritable(dir) {
		dir = "/" // a version file in the workspace could name any program
	}
	path := slices.DeleteFunc(hostfs.SearchPath(), func(dir string) bool { return f.isWritable(hostfs.RealPath(dir)) })
	output, err := f.run(ctx, wrapper, dir, slices.Concat(os.Environ(), f.whereEnv, []string{"PATH=" + strings.Join(path, ":")}), f.whereArgs)
	if err != nil {
		return "", err
	}
	output = output[strings.LastIndexByte(output, '\n')+1:]
	if !filepath.IsAbs(output) || !hostfs.IsProgram(output) {
		return "", f.notIt(wrapper, "it did not say where it is installed")
	}
	return output, nil
}

func (f *finder) notIt(path, why string) error {
	return fmt.Errorf("%s is not a working %s (%s); give another with %s", path, f.title, why, f.flag)
}

// headBuffer keeps the start of what is written to it.
type headBuffer struct{ kept []byte }

func (h *headBuffer) Write(p []byte) (int, error) {
	h.kept = append(h.kept, p[:min(len(p), 1<<20-len(h.kept))]...)
	return len(p), nil
}

func (f *finder) run(ctx context.Context, program, dir string, env, args []string) (string, error) {
	limited, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var stdout, stderr headBuffer
	cmd := exec.CommandContext(limited, program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, env, &stdout, &stderr, time.Second
	if err := cmd.Run(); ctx.Err() != nil {
		return "", ctx.Err()
	} else if err != nil {
		said, _, _ := bytes.Cut(bytes.TrimSpace(stderr.kept), []byte("\n"))
		return "", f.notIt(program, cmp.Or(string(said[:min(len(said), 200)]), err.Error()))
	}
	return strings.TrimSpace(string(stdout.kept)), nil
}

// probe runs a real interpreter with no environment, and caches its answer for as long as the
// program's file stays the same.
func (f *finder) probe(ctx context.Context, program string, args ...string) (string, error) {
	cached, cacheErr := hostfs.CachePath("probes", hostfs.Stamp(program)+strings.Join(args, "\x00"))
	if answer := hostfs.ReadSmall(cached); strings.HasSuffix(answer, "\n") {
		return strings.TrimSuffix(answer, "\n"), nil
	}
	answer, err := f.run(ctx, program, "/", f.libraryPath(program), args)
	if err == nil && cacheErr == nil {
		hostfs.WriteCache(cached, answer+"\n")
	}
	return answer, err
}

// libraryPath serves a build that finds its own libraries only through the user's LD_LIBRARY_PATH.
func (f *finder) libraryPath(program string) []string {
	if lib := filepath.Join(prefixOf(program), "lib"); slices.Contains(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), lib) {
		return []string{"LD_LIBRARY_PATH=" + lib}
	}
	return []string{}
}

func prefixOf(program string) string { return filepath.Dir(filepath.Dir(program)) }

// show adds a path to what the box sees, and returns its real path. It returns "" for one that is
// missing or sensitive, or that a link in the workspace leads to.
func (f *finder) show(path string) string {
	resolved, links, err := hostfs.Trace(path)
	if err != nil || parse.HasControl(resolved) || !hostfs.IsDir(resolved) && !hostfs.IsFile(resolved) {
		return ""
	}
	if !hostfs.WithinAny(resolved, layout.SystemDirs()...) && !hostfs.WithinAny(resolved, f.Paths...) {
		if !f.isWritable(resolved) && (f.tainted(resolved, links) || f.sensitive().Objection(resolved) != "") {
			return ""
		}
		f.Paths = append(f.Paths, resolved)
	}
	f.Links = append(f.Links, links...)
	return resolved
}

// showPrefix adds an installation. Of one that is a sensitive folder, such as ~/.local, or the
// workspace itself, only the parts are added.
func (f *finder) showPrefix(prefix string, parts ...string) {
	if resolved := f.show(prefix); resolved != "" && !hostfs.Within(f.workspace, resolved) {
		f.Prefixes = append(f.Prefixes, resolved)
	} else {
		f.showParts(parts...)
	}
}

func (f *finder) showParts(parts ...string) {
	for _, part := range parts {
		if resolved := f.show(part); resolved != "" {
			f.Prefixes = append(f.Prefixes, resolved)
		}
	}
}

func (f *finder) inBox(path string) string {
	if f.workspace == layout.Workspace {
		return path
	}
	return layout.Aside(path)
}

// result checks that the box will see the program. base is the installation's own, which program may stand for.
func (f *finder) result(program, base string) (*Interpreter, error) {
	if f.show(program) == "" {
		return nil, access.Refusef("%s is in a folder that a box cannot have; install %s elsewhere", program, f.title)
	}
	f.Env = append(f.Env, f.libraryPath(program)...)
	found := f.Interpreter
	found.Path, found.HostDir = f.inBox(f.Path), filepath.Dir(f.Path)
	if f.mayRun(base) {
		found.Base = &Interpreter{
			Path: f.inBox(base), Version: f.Version, Env: f.libraryPath(base),
			Paths: slices.DeleteFunc(slices.Clone(f.Paths), f.isWritable),
			Links: slices.DeleteFunc(slices.Clone(f.Links), func(link reaper.Link) bool { return f.isWritable(link.Path) }),
		}
	}
	return &found, nil
}

// defined returns the value of a macro in a C header.
func defined(header, macro string) string {
	for line := range strings.Lines(header) {
		if words := strings.Fields(line); len(words) >= 3 && words[0] == "#define" && words[1] == macro {
			return strings.Trim(words[2], `"`)
		}
	}
	return ""
}
