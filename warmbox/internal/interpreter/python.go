package interpreter

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
)

// maxEditablePaths bounds what one folder of packages can add to a box.
const maxEditablePaths = 512

// pythonProbe runs isolated and without site, so it imports only from the standard library.
const pythonProbe = `import sys, os
print(".".join(map(str, sys.version_info[:3])), sys.base_prefix, os.path.dirname(os.__file__), sep="\n")
print(open("/proc/self/maps").read())`

// FindPython finds Python at path, or on PATH if path is empty, with its environment, user site
// and editable installs. It never runs or imports what cells can write.
// Once a program has been probed, finding it again starts no process.
func FindPython(ctx context.Context, path string, in Folders) (*Interpreter, error) {
	return newPythonFinder(in).findPython(ctx, path)
}

func newPythonFinder(in Folders) *finder {
	return newFinder(language{
		title: "Python", flag: "--python", commands: []string{"python3", "python"},
		realNames: []string{"python", "pypy", "platform-python"},
		whereArgs: []string{"-I", "-S", "-c", "import sys; print(sys.executable)"},
		readShim:  readPyenvShim,
	}, in)
}

func (f *finder) findPython(ctx context.Context, path string) (*Interpreter, error) {
	program, err := f.locate(ctx, path)
	if err != nil {
		return nil, err
	}
	base, venv := program, prefixOf(f.Path)
	config := hostfs.ReadSmall(filepath.Join(venv, "pyvenv.cfg"))
	if config != "" {
		base, err = f.addVenv(venv, config, program)
		if err != nil {
			return nil, err
		}
	}
	if err := f.suggested.checkBase(base); err != nil {
		return nil, err
	}
	prefix, stdlib, err := f.addInstallation(ctx, base)
	if err != nil {
		return nil, err
	}
	if config == "" {
		f.addConda(prefix)
	}
	name := filepath.Base(stdlib)
	var sites []string
	if config != "" {
		sites = append(sites, filepath.Join(venv, "lib", name, "site-packages"))
	}
	if config == "" || strings.EqualFold(parse.ValueOf(config, "include-system-site-packages", "="), "true") {
		sites = append(sites, f.addUserSite(name)...)
		sites = append(sites, filepath.Join(stdlib, "site-packages"), filepath.Join(prefix, "lib/python3/dist-packages"),
			filepath.Join(prefix, "local/lib", name, "dist-packages"), filepath.Join(prefix, "local/lib", name, "site-packages"))
	}
	f.addEditables(sites)
	f.Debugpy = slices.ContainsFunc(sites, func(site string) bool { return hostfs.IsDir(filepath.Join(site, "debugpy")) })
	return f.result(program, base)
}

// addEditables adds what the .pth files and finders in sites lead to.
func (f *finder) addEditables(sites []string) {
	var moved []string
	for _, site := range sites {
		// A cell may have made or chosen the environment, and so named any folder in it.
		doubtful := f.doubtful || f.isWritable(hostfs.RealPath(site))
		for _, path := range editablePaths(site) {
			if f.suggested != nil || doubtful && !f.isWritable(hostfs.RealPath(path)) {
				f.leaveOut(path)
				continue
			}
			if f.show(path) == "" {
				continue
			}
			if f.inBox(path) != path { // the box cannot follow the .pth file there
				if hostfs.IsFile(filepath.Join(path, "__init__.py")) || hostfs.IsFile(path) {
					path = filepath.Dir(path)
				}
				moved = append(moved, f.inBox(path))
			}
		}
	}
	if len(moved) > 0 {
		f.Env = append(f.Env, "PYTHONPATH="+strings.Join(moved, ":"))
	}
}

// addVenv returns the real interpreter that the environment was made from.
func (f *finder) addVenv(venv, config, program string) (string, error) {
	if resolved, links, err := hostfs.Trace(venv); err == nil {
		if err := f.suggested.checkVenv(resolved); err != nil {
			return "", err
		}
		f.Links = append(f.Links, links...)
		f.doubt(resolved, links)
		parts := []string{resolved + "/bin", resolved + "/lib", resolved + "/lib64", resolved + "/pyvenv.cfg"}
		if f.doubtful && !f.isWritable(resolved) {
			// A cell may have chosen it, and an environment can be the top of another project.
			f.showParts(append(parts, resolved+"/include", resolved+"/share")...)
			f.Path = filepath.Join(resolved, "bin", filepath.Base(f.Path))
		} else {
			f.showPrefix(resolved, parts...)
		}
	}
	f.Env = append(f.Env, "VIRTUAL_ENV="+f.inBox(prefixOf(f.Path)))
	home := parse.ValueOf(config, "home", "=")
	home = filepath.Clean(home)
	if !hostfs.Within(program, hostfs.RealPath(venv)) {
		// Python follows the links on the way to its home. A cell may have named any other folder there.
		if resolved, links, err := hostfs.Trace(home); err == nil && (!f.doubtful || resolved == filepath.Dir(program)) {
			f.Links = append(f.Links, links...)
		}
		return program, nil
	}
	// The environment holds a copy of its interpreter.
	var names []string
	for _, lib := range hostfs.PathsIn(filepath.Join(venv, "lib"), "python3*") {
		names = append(names, filepath.Base(lib))
	}
	for _, name := range append(names, "python3", "python") {
		if base, links, err := hostfs.Trace(filepath.Join(home, name)); err == nil && filepath.IsAbs(home) && f.isReal(base) {
			f.Links = append(f.Links, links...)
			return base, nil
		}
	}
	return "", fmt.Errorf("the environment %s was made from a Python in %s, which is gone; make it again", venv, home)
}

// addInstallation adds the prefix of a real interpreter, and sets Version.
func (f *finder) addInstallation(ctx context.Context, program string) (prefix, stdlib string, err error) {
	var libDirs []string
	if !f.mayRun(program) {
		prefix = prefixOf(program)
		for _, dir := range slices.Concat(hostfs.PathsIn(prefix+"/lib64", "python3*"), hostfs.PathsIn(prefix+"/lib", "python3*")) {
			if hostfs.IsFile(filepath.Join(dir, "os.py")) && hostfs.RealPath(dir) == dir {
				stdlib = dir
			}
		}
		if stdlib == "" && !f.isWritable(program) {
			return "", "", fmt.Errorf("%s leads to %q, which a cell may have chosen and which has no standard library beside it; "+
				"if it is your Python, put its folder on PATH", f.Path, program)
		} else if stdlib == "" {
			return "", "", f.notIt(program, "it is in the workspace, with no standard library beside it")
		}
		name := filepath.Base(stdlib)
		f.Version = cmp.Or(defined(hostfs.ReadSmall(filepath.Join(prefix, "include", name, "patchlevel.h")), "PY_VERSION"),
			strings.TrimPrefix(name, "python"))
	} else {
		answer, err := f.probe(ctx, program, "-I", "-S", "-c", pythonProbe)
		if err != nil {
			return "", "", err
		}
		lines := strings.SplitN(answer, "\n", 4)
		if len(lines) < 4 || !filepath.IsAbs(lines[1]) || !filepath.IsAbs(lines[2]) {
			return "", "", f.notIt(program, "it did not say where it is installed")
		}
		f.Version, prefix, stdlib = lines[0], lines[1], lines[2]
		_, libDirs = parse.LoadedLibraries(lines[3])
	}
	if parse.CompareVersions(f.Version, "3.9") < 0 {
		return "", "", fmt.Errorf("%s is Python %s, and 3.9 or later is needed; give another with --python", f.Path, f.Version)
	}
	f.showPrefix(prefix, program, stdlib, filepath.Join(prefix, "lib"))
	for _, dir := range libDirs {
		f.show(dir)
	}
	if hostfs.IsDir(filepath.Join(prefix, "conda-meta")) {
		f.Env = append(f.Env, "CONDA_PREFIX="+f.inBox(prefix))
	}
	return prefix, stdlib, nil
}

// addUserSite adds what `pip install --user` filled, if there is such a folder.
func (f *finder) addUserSite(name string) []string {
	base := cmp.Or(os.Getenv("PYTHONUSERBASE"), hostfs.Under(os.Getenv("HOME"), ".local"))
	site := filepath.Join(base, "lib", name, "site-packages")
	if !filepath.IsAbs(base) || os.Getenv("PYTHONNOUSERSITE") != "" || !hostfs.IsDir(site) {
		return nil
	}
	f.showPrefix(site)
	f.Env = append(f.Env, "PYTHONUSERBASE="+f.inBox(base))
	return []string{site}
}

// editablePaths returns the paths that the .pth files and setuptools' finders in site lead to.
func editablePaths(site string) []string {
	var paths []string
	for _, entry := range hostfs.EntriesOf(site, 0) {
		switch name := entry.Name(); {
		case strings.HasSuffix(name, ".pth"):
			paths = append(paths, pthPaths(site, hostfs.ReadSmall(filepath.Join(site, name)))...)
		case strings.HasSuffix(name, ".py") && (strings.HasPrefix(name, "__editable__") || strings.HasPrefix(name, "_editable_impl_")):
			for _, path := range quotedPaths(hostfs.ReadSmall(filepath.Join(site, name))) {
				paths = append(paths, path, path+".py") // a lone module is named without its suffix
			}
		}
	}
	slices.Sort(paths)
	return paths[:min(len(paths), maxEditablePaths)]
}

func pthPaths(site, text string) []string {
	var paths []string
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, " \t\r\n")
		switch {
		case line == "" || line[0] == '#' || strings.HasPrefix(line, "import ") || strings.HasPrefix(line, "import\t"):
		case filepath.IsAbs(line):
			paths = append(paths, line)
		default:
			paths = append(paths, filepath.Join(site, line))
		}
	}
	return paths
}

// quotedPaths returns the absolute paths among the strings on the lines of a finder that map
// modules to files.
func quotedPaths(source string) []string {
	var paths []string
	for line := range strings.Lines(source) {
		if !strings.HasPrefix(line, "MAPPING") && !strings.HasPrefix(line, "NAMESPACES") && !strings.Contains(line, ".map_module(") {
			continue
		}
		for at := strings.IndexAny(line, `'"`); at >= 0; at = strings.IndexAny(line, `'"`) {
			quote := line[at]
			var text []byte
			for line = line[at+1:]; line != "" && line[0] != quote; line = line[1:] {
				if line[0] == '\\' && len(line) > 1 {
					line = line[1:]
				}
				text = append(text, line[0])
			}
			line = line[min(1, len(line)):]
			if filepath.IsAbs(string(text)) {
				paths = append(paths, string(text))
			}
		}
	}
	return paths
}
