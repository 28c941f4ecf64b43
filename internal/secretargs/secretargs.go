// Package secretargs keeps secrets out of a process's command line.
package secretargs

import (
	"strings"
	"unsafe"
)

// Hide returns a copy of the arguments, and blanks the values of --env and --token in the originals.
// Those are the process's own argv, which ps shows to every user.
func Hide(args []string) []string {
	kept := make([]string, len(args))
	for i, arg := range args {
		kept[i] = strings.Clone(arg)
	}
	for i, arg := range args {
		if arg == "--" {
			break
		}
		flag, value, _ := strings.Cut(arg, "=")
		if i > 0 && (kept[i-1] == "--env" || kept[i-1] == "--token") {
			flag, value = kept[i-1], arg
		}
		if flag == "--env" {
			_, value, _ = strings.Cut(value, "=")
		} else if flag != "--token" {
			continue
		}
		secret := unsafe.Slice(unsafe.StringData(value), len(value))
		for j := range secret {
			secret[j] = '*'
		}
	}
	return kept
}
