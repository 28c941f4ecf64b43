package interpreter

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
)

func readPyenvShim(path, versionDir string) (program, file string, isShim bool, err error) {
	if filepath.Base(filepath.Dir(path)) != "shims" || !strings.Contains(hostfs.ReadStart(path, 1024), "PYENV_ROOT") {
		return "", "", false, nil
	}
	names, file := pyenvVersions(prefixOf(path), versionDir)
	program, err = pyenvChoice(path, names)
	return program, file, true, err
}

// pyenvVersions returns the versions that pyenv is set to, and the file that says so, if one does.
func pyenvVersions(root, versionDir string) (names []string, file string) {
	names = strings.FieldsFunc(os.Getenv("PYENV_VERSION"), func(r rune) bool { return r == ':' })
	for dir, last := hostfs.RealPath(cmp.Or(os.Getenv("PYENV_DIR"), versionDir)), ""; len(names) == 0 && dir != last; dir, last = filepath.Dir(dir), dir {
		file = filepath.Join(dir, ".python-version")
		names = versionNames(file)
	}
	if len(names) == 0 {
		file = filepath.Join(root, "version")
		names = versionNames(file)
	}
	return names, file
}

// pyenvChoice returns the program that a shim would run, or "" for the system's. Running the shim
// takes longer than starting a box, and would obey a version file that a cell may have written.
func pyenvChoice(shim string, names []string) (string, error) {
	root, command := prefixOf(shim), filepath.Base(shim)
	installed := len(names) == 0
	for _, name := range names {
		if name == "system" {
			return "", nil
		}
		if !parse.IsToken(name, "._-+/") || strings.Contains(name, "..") {
			continue
		}
		dir := filepath.Join(root, "versions", strings.TrimPrefix(name, "python-"))
		if !hostfs.IsDir(dir) { // "3.12" stands for the latest 3.12.x
			released := slices.DeleteFunc(hostfs.PathsIn(filepath.Dir(dir), filepath.Base(dir)+".*"), func(path string) bool {
				_, err := strconv.Atoi(filepath.Ext(path)[1:])
				return err != nil
			})
			if len(released) == 0 {
				continue
			}
			dir = slices.MaxFunc(released, parse.CompareVersions)
		}
		if path := filepath.Join(dir, "bin", command); hostfs.IsProgram(path) {
			return path, nil
		}
		installed = true
	}
	if !installed {
		return "", fmt.Errorf("pyenv is set to version %.60q, which is not installed: "+
			"install it, correct .python-version or PYENV_VERSION, or give a path with --python", names[0])
	}
	return "", nil
}

func versionNames(file string) []string {
	var names []string
	for line := range strings.Lines(hostfs.ReadStart(file, 4096)) {
		if words := strings.Fields(line); len(words) > 0 && words[0][0] != '#' {
			names = append(names, words[0])
		}
	}
	return names
}
