// Package hostpath reads the paths that a user gives.
package hostpath

import (
	"os"
	"path/filepath"
	"strings"
)

// ExpandHome does what a shell does not for --flag=~/path, a variable, or a kernelspec.
func ExpandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

// Absolute returns path from the root, or as it is if the current folder is gone.
func Absolute(path string) string {
	if abs, err := filepath.Abs(ExpandHome(path)); err == nil {
		return abs
	}
	return path
}
