package main

import (
	"strings"
	"unsafe"
)

// hideEnvValues returns a copy of the arguments, and blanks the values of --env in the originals.
// Those are the process's own argv, which ps shows to every user.
func hideEnvValues(args []string) []string {
	kept := make([]string, len(args))
	for i, arg := range args {
		kept[i] = strings.Clone(arg)
	}
	for i, arg := range args {
		if arg == "--" {
			break
		}
		entry, joined := strings.CutPrefix(arg, "--env=")
		if !joined && (i == 0 || kept[i-1] != "--env") {
			continue
		}
		if _, value, _ := strings.Cut(entry, "="); value != "" {
			secret := unsafe.Slice(unsafe.StringData(value), len(value))
			for j := range secret {
				secret[j] = '*'
			}
		}
	}
	return kept
}
