package warmbox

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
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

const probeTimeout = 30 * time.Second

// Interpreter is a Python or Node of the host, with all that a box needs to run it.
type Interpreter struct {
	Path    string // as the box runs it
	Version string // such as "3.11.7"

	paths    []string      // real paths to show read-only
	links    []reaper.Link // the links that lead to them
	prefixes []string      // those of paths that the host runs, which no box may write
	env      []string
	hostDir  string // the folder of Path on the host
}

// language is how one kind of interpreter is recognised.
type language struct {
	title, flag string
	commands    []string // to look for on PATH, best first
	realNames   []string // what the real program's name starts with
	whereArgs   []string // make a wrapper print the path of the real program
}

// finder gathers an Interpreter. It runs nothing that is in the workspace: what it needs to know
// of a program there, it reads from files.
type finder struct {
	Interpreter
	language
	workspace string
	sensitive func() places
}

func newFinder(l language, workspace string) *finder {
	f := &finder{language: l, workspace: realPath(workspace)}
	var known places
	f.sensitive = func() places {
		if known == nil {
			known = sensitivePlaces()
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
	program, links, err := trace(path)
	if err == nil && !f.isReal(program) {
		if f.tainted(program, links) {
			return "", fmt.Errorf("%s is in the workspace and is not a real %s, so it is not run: give the interpreter itself with %s", path, f.title, f.flag)
		}
		if path, err = f.unwrap(ctx, path); err != nil {
			return "", err
		}
		program, links, err = trace(path)
	}
	if err != nil {
		return "", fmt.Errorf("cannot use %s: %w", path, err)
	}
	f.Path, f.links = path, links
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
		} else if !isProgram(path) {
			return "", fmt.Errorf("%s is not a program that this user can run; give %s the path of %s itself", given, f.flag, f.commands[0])
		}
		if !isPyenvShim(path) {
			return path, nil
		}
		if chosen, err := pyenvChoice(path); chosen != "" || err != nil {
			return chosen, err
		}
		given = filepath.Base(path)
	}
	commands := f.commands
	if given != "" {
		commands = []string{given}
	}
	for _, command := range commands {
		for _, dir := range searchPath() {
			path := filepath.Join(dir, command)
			if !isProgram(path) {
				continue
			}
			if !isPyenvShim(path) {
				return path, nil
			}
			if chosen, err := pyenvChoice(path); chosen != "" || err != nil {
				return chosen, err
			}
		}
	}
	return "", fmt.Errorf("%s was not found: there is no %s on PATH; install it, or give its path with %s", f.title, commands[0], f.flag)
}

// isReal tells the interpreter from a script or a version manager that stands for it.
func (f *finder) isReal(program string) bool {
	name := filepath.Base(program)
	return slices.ContainsFunc(f.realNames, func(start string) bool { return strings.HasPrefix(name, start) }) &&
		readStart(program, 4) == "\x7fELF"
}

// tainted reports whether a box could have chosen where a path leads.
func (f *finder) tainted(resolved string, links []reaper.Link) bool {
	return within(resolved, f.workspace) ||
		slices.ContainsFunc(links, func(link reaper.Link) bool { return within(link.Path, f.workspace) })
}

// unwrap asks a wrapper what it runs. The answer may depend on anything, so it is not cached.
func (f *finder) unwrap(ctx context.Context, wrapper string) (string, error) {
	dir := realPath(".")
	if within(dir, f.workspace) {
		dir = "/" // a version file in the workspace could name any program
	}
	path := slices.DeleteFunc(searchPath(), func(dir string) bool { return within(realPath(dir), f.workspace) })
	output, err := f.run(ctx, wrapper, dir, append(os.Environ(), "NODE_OPTIONS=", "PATH="+strings.Join(path, ":")), f.whereArgs)
	if err != nil {
		return "", err
	}
	if output = output[strings.LastIndexByte(output, '\n')+1:]; !filepath.IsAbs(output) || !isProgram(output) {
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
	cached, cacheErr := cachePath("probes", stamp(program)+strings.Join(args, "\x00"))
	if answer := readSmall(cached); strings.HasSuffix(answer, "\n") {
		return strings.TrimSuffix(answer, "\n"), nil
	}
	answer, err := f.run(ctx, program, "/", f.libraryPath(program), args)
	if err == nil && cacheErr == nil {
		writeCache(cached, answer+"\n")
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
	resolved, links, err := trace(path)
	if err != nil || hasControl(resolved) || !isDir(resolved) && !isFile(resolved) {
		return ""
	}
	if !withinAny(resolved, systemDirs()...) && !withinAny(resolved, f.paths...) {
		if !within(resolved, f.workspace) && (f.tainted(resolved, links) || f.sensitive().objection(resolved) != "") {
			return ""
		}
		f.paths = append(f.paths, resolved)
	}
	f.links = append(f.links, links...)
	return resolved
}

// showPrefix adds an installation. Of one that is a sensitive folder, such as ~/.local, or the
// workspace itself, only the parts are added.
func (f *finder) showPrefix(prefix string, parts ...string) {
	if resolved := f.show(prefix); resolved != "" && !within(f.workspace, resolved) {
		f.prefixes = append(f.prefixes, resolved)
		return
	}
	for _, part := range parts {
		if resolved := f.show(part); resolved != "" {
			f.prefixes = append(f.prefixes, resolved)
		}
	}
}

func (f *finder) inBox(path string) string {
	if f.workspace == WorkspacePath {
		return path
	}
	return aside(path)
}

// result checks that the box will see the program.
func (f *finder) result(program string) (*Interpreter, error) {
	if f.show(program) == "" {
		return nil, refusef("%s is in a folder that a box cannot have; install %s elsewhere", program, f.title)
	}
	f.env = append(f.env, f.libraryPath(program)...)
	found := f.Interpreter
	found.Path, found.hostDir = f.inBox(f.Path), filepath.Dir(f.Path)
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

// FindNode finds Node at path, or on PATH if path is empty, as FindPython does for Python.
func FindNode(ctx context.Context, path, workspace string) (*Interpreter, error) {
	f := newFinder(language{
		title: "Node", flag: "--node", commands: []string{"node", "nodejs"}, realNames: []string{"node"},
		whereArgs: []string{"-p", "process.execPath"},
	}, workspace)
	program, err := f.locate(ctx, path)
	if err != nil {
		return nil, err
	}
	prefix := prefixOf(program)
	if within(program, f.workspace) {
		header := readSmall(filepath.Join(prefix, "include", "node", "node_version.h"))
		if major := defined(header, "NODE_MAJOR_VERSION"); major != "" {
			f.Version = major + "." + defined(header, "NODE_MINOR_VERSION") + "." + defined(header, "NODE_PATCH_VERSION")
		}
	} else {
		answer, err := f.probe(ctx, program, "--version")
		if err != nil {
			return nil, err
		}
		if f.Version = strings.TrimPrefix(answer, "v"); f.Version == answer {
			return nil, f.notIt(f.Path, "it gave no version")
		}
	}
	// A lone program in some bin folder does not make the folder above it an installation.
	if isDir(filepath.Join(prefix, "lib", "node_modules")) || isDir(filepath.Join(prefix, "include", "node")) {
		f.showPrefix(prefix, program, filepath.Join(prefix, "lib", "node_modules"))
	} else {
		f.showPrefix(program)
	}
	return f.result(program)
}
