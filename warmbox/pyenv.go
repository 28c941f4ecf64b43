package warmbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

func isPyenvShim(path string) bool {
	return filepath.Base(filepath.Dir(path)) == "shims" && strings.Contains(readStart(path, 1024), "PYENV_ROOT")
}

// pyenvChoice returns the program that a shim would run, or "" for the system's. Running the shim
// takes longer than starting a box, and would obey a version file that a cell may have written.
func pyenvChoice(shim string) (string, error) {
	root, command := prefixOf(shim), filepath.Base(shim)
	names := strings.FieldsFunc(os.Getenv("PYENV_VERSION"), func(r rune) bool { return r == ':' })
	for dir, last := realPath(cmp.Or(os.Getenv("PYENV_DIR"), ".")), ""; len(names) == 0 && dir != last; dir, last = filepath.Dir(dir), dir {
		names = versionNames(filepath.Join(dir, ".python-version"))
	}
	if len(names) == 0 {
		names = versionNames(filepath.Join(root, "version"))
	}
	installed := len(names) == 0
	for _, name := range names {
		if name == "system" {
			return "", nil
		}
		if !isToken(name, "._-+/") || strings.Contains(name, "..") {
			continue
		}
		dir := filepath.Join(root, "versions", strings.TrimPrefix(name, "python-"))
		if !isDir(dir) { // "3.12" stands for the latest 3.12.x
			released := slices.DeleteFunc(pathsIn(filepath.Dir(dir), filepath.Base(dir)+".*"), func(path string) bool {
				_, err := strconv.Atoi(filepath.Ext(path)[1:])
				return err != nil
			})
			if len(released) == 0 {
				continue
			}
			dir = slices.MaxFunc(released, compareVersions)
		}
		if path := filepath.Join(dir, "bin", command); isProgram(path) {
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
	for line := range strings.Lines(readStart(file, 4096)) {
		if words := strings.Fields(line); len(words) > 0 && words[0][0] != '#' {
			names = append(names, words[0])
		}
	}
	return names
}
