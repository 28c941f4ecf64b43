// Package parse reads the small text formats of /proc, settings and version numbers. It accepts any
// text, since a cell may have written it.
package parse

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
)

// ValueOf returns the value of key in a text of lines such as "key = value" or "key: value".
func ValueOf(text, key, separator string) string {
	for line := range strings.Lines(text) {
		if name, value, found := strings.Cut(line, separator); found && strings.TrimSpace(name) == key {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// LeadingNumber reads the first number in a value such as "\t  1024 kB".
func LeadingNumber(value []byte) (n int64) {
	for _, c := range bytes.TrimLeft(value, " \t") {
		if c < '0' || c > '9' {
			break
		}
		n = n*10 + int64(c-'0')
	}
	return n
}

// CompareVersions orders versions such as "3.11.7" by their numbers.
func CompareVersions(a, b string) int {
	numbers := func(version string) (all []int64) {
		for part := range strings.SplitSeq(version, ".") {
			all = append(all, LeadingNumber([]byte(part)))
		}
		return all
	}
	return slices.Compare(numbers(a), numbers(b))
}

// HasControl reports whether s holds an ASCII control character.
func HasControl(s string) bool {
	return strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r == 0x7f })
}

// IsToken reports whether s starts with a letter or digit, and holds only those and extra.
// Such a value cannot be taken for a flag, or for two values.
func IsToken(s, extra string) bool {
	for i, r := range s {
		plain := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
		if !plain && (i == 0 || !strings.ContainsRune(extra, r)) {
			return false
		}
	}
	return s != "" && len(s) <= 512
}

// LoadedLibraries returns the dynamic loader and the folders of the libraries in a process's maps.
func LoadedLibraries(maps string) (loader string, dirs []string) {
	for line := range strings.Lines(maps) {
		at := strings.IndexByte(line, '/')
		if at < 0 {
			continue
		}
		path := strings.TrimSuffix(strings.TrimSuffix(line[at:], "\n"), " (deleted)")
		dir, name := filepath.Dir(path), filepath.Base(path)
		if !strings.HasSuffix(name, ".so") && !strings.Contains(name, ".so.") {
			continue
		}
		if strings.HasPrefix(name, "ld-") {
			loader = path
		}
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return loader, dirs
}
