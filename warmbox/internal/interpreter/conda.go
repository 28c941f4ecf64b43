package interpreter

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
)

// activationScript prints the environment before and after the scripts in $1, each with an empty
// entry at its end.
const activationScript = `env -0; printf '\0'
for _script in "$1"/*.sh; do . "$_script"; done >/dev/null 2>&1
command -p env -0; printf '\0'`

// maxVariable is the kernel's limit on one NAME=value.
const maxVariable = 128<<10 - 1

// Activation describes the scripts that `conda activate` would run. A cell may have written them, so
// only a box may run them.
type Activation struct {
	Dir  string   // where they are on the host
	Argv []string // a command for a box, whose output Interpreter.Activate takes
	Key  string   // changes when that output may
}

// addConda adds the variables that a conda environment declares, and notes its activation scripts.
func (f *finder) addConda(prefix string) {
	state := filepath.Join(prefix, "conda-meta", "state")
	if !hostfs.IsDir(filepath.Dir(state)) {
		return
	}
	// The files may be links that a cell made, so only those that the box could read itself count.
	read := func(path string, into any) {
		if hostfs.Within(hostfs.RealPath(path), hostfs.RealPath(prefix)) {
			_ = json.Unmarshal([]byte(hostfs.ReadSmall(path)), into) // a broken file declares nothing
		}
	}
	declared := struct {
		Variables map[string]string `json:"env_vars"`
	}{map[string]string{"CONDA_DEFAULT_ENV": filepath.Base(prefix)}}
	for _, path := range hostfs.PathsIn(filepath.Join(prefix, "etc/conda/env_vars.d"), "*") {
		read(path, &declared.Variables)
	}
	read(state, &declared)
	for _, name := range slices.Sorted(maps.Keys(declared.Variables)) {
		const unset = "***unset***" // what `conda env config vars unset` leaves
		if entry := name + "=" + declared.Variables[name]; declared.Variables[name] != unset && isVariable(entry) {
			f.Env = append(f.Env, entry)
		}
	}
	dir := filepath.Join(prefix, "etc/conda/activate.d")
	if scripts := hostfs.PathsIn(dir, "*.sh"); len(scripts) > 0 {
		f.Activation = &Activation{
			Dir: dir, Argv: []string{"bash", "-c", activationScript, "bash", f.inBox(dir)},
			Key: activationScript + strings.Join(f.Env, "\x00") + hostfs.Stamp(append(scripts, filepath.Dir(state))...),
		}
	}
}

func isVariable(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return name != "" && parse.IsToken("x"+name, "_") && len(entry) <= maxVariable && !strings.ContainsRune(entry, 0)
}

// Activate adds what the scripts changed, given the output of Activation.Argv. It reports false, and
// changes nothing, if that output is incomplete.
func (i *Interpreter) Activate(output string) bool {
	lists := strings.Split(output, "\x00\x00")
	if len(lists) != 3 {
		return false
	}
	before := strings.Split(lists[0], "\x00")
	for entry := range strings.SplitSeq(lists[1], "\x00") {
		name, value, _ := strings.Cut(entry, "=")
		switch {
		case slices.Contains(before, entry) || !isVariable(entry) || slices.Contains([]string{"_", "PWD", "OLDPWD", "SHLVL"}, name):
		case name == "PATH":
			old := filepath.SplitList(parse.ValueOf(strings.Join(before, "\n"), "PATH", "="))
			i.ProgramDirs = slices.DeleteFunc(filepath.SplitList(value), func(dir string) bool {
				return !filepath.IsAbs(dir) || slices.Contains(old, dir)
			})
		default:
			i.Env = append(i.Env, entry)
		}
	}
	return true
}

// KeepClearOf takes out of a conda environment's variables whatever leads into one of the writable folders,
// so that a program that follows them runs nothing of a cell's. It changes no slice that i had.
func (i *Interpreter) KeepClearOf(writable []string) {
	if !slices.ContainsFunc(i.Env, func(entry string) bool { return strings.HasPrefix(entry, "CONDA_DEFAULT_ENV=") }) {
		return
	}
	exposed := exposure(writable, i.Prefixes)
	i.ProgramDirs = slices.DeleteFunc(slices.Clone(i.ProgramDirs), exposed.inSearchPath)
	i.Env = exposed.clear(i.Env, func(string) bool { return true })
}

// ClearOf is KeepClearOf for variables of the user's own. It changes only those that say where code is loaded from.
func ClearOf(env, writable []string, interpreters []*Interpreter) []string {
	var prefixes []string
	for _, i := range interpreters {
		prefixes = append(prefixes, i.Prefixes...)
	}
	return exposure(writable, prefixes).clear(env, func(name string) bool {
		return slices.Contains([]string{
			"HOME", "BASH_ENV", "ENV", "NODE_OPTIONS", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONPYCACHEPREFIX", "VIRTUAL_ENV", "XDG_CONFIG_HOME",
		}, name)
	})
}

// isExposed reports whether a cell can write what an absolute path names.
type isExposed func(path string) bool

// exposure spares the prefixes, which no box can write, wherever they lie.
func exposure(writable, prefixes []string) isExposed {
	own := slices.Clone(prefixes)
	for _, prefix := range prefixes {
		own = append(own, layout.Aside(prefix))
	}
	return func(path string) bool {
		return slices.ContainsFunc([]string{filepath.Clean(path), hostfs.RealPath(path)}, func(path string) bool {
			return hostfs.WithinAny(path, writable...) && !hostfs.WithinAny(path, own...)
		})
	}
}

// inSearchPath also counts an empty or relative entry, which stands for the current folder: the workspace.
func (exposed isExposed) inSearchPath(dir string) bool { return !filepath.IsAbs(dir) || exposed(dir) }

// clear drops the exposed entries of search paths, and each other variable that matters and names an exposed path.
func (exposed isExposed) clear(env []string, matters func(name string) bool) (kept []string) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if strings.HasSuffix(name, "PATH") && matters(name) || slices.Contains(codePaths, name) {
			if dirs := slices.DeleteFunc(filepath.SplitList(value), exposed.inSearchPath); len(dirs) > 0 {
				kept = append(kept, name+"="+strings.Join(dirs, ":"))
			}
		} else if !matters(name) || !slices.ContainsFunc(pathsIn(value), exposed) {
			kept = append(kept, entry)
		}
	}
	return kept
}

// codePaths are the lists of places that programs, modules and libraries are loaded from.
var codePaths = []string{"PATH", "PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "LD_AUDIT"}

// pathsIn returns what may be absolute paths in a value, such as /a in "-I/a -O2". Since a path can hold
// spaces, each is also given with the rest of the value.
func pathsIn(value string) []string {
	var paths []string
	for rest := value; strings.Contains(rest, "/"); {
		rest = rest[strings.IndexByte(rest, '/'):]
		end := strings.IndexAny(rest+" ", " :,;")
		paths = append(paths, rest[:end], rest)
		rest = rest[end:]
	}
	return paths
}
