package language

import (
	"path"
	"slices"
	"strings"
)

// Find returns the first language that matches, or nil.
func Find(matches func(*Language) bool) *Language {
	for _, l := range All() {
		if matches(l) {
			return l
		}
	}
	return nil
}

// ForAlias returns the language that a notebook means by a language's or a kernel's name, or nil.
func ForAlias(name string) *Language {
	return Find(func(l *Language) bool {
		return slices.ContainsFunc(l.Aliases, func(pattern string) bool {
			matched, _ := path.Match(pattern, name) // the patterns are well formed
			return matched
		})
	})
}

// ForProgram returns the language that a program such as /usr/bin/python3.12 runs, or nil.
func ForProgram(program string) *Language {
	name := strings.TrimRight(path.Base(program), "0123456789.")
	return Find(func(l *Language) bool { return slices.Contains(l.Shebangs, name) })
}

// ForScript goes by a file's extension, and then by its #! line. It returns nil where neither says.
func ForScript(name, code string) *Language {
	extension := strings.ToLower(path.Ext(name))
	if l := Find(func(l *Language) bool { return slices.Contains(l.Extensions, extension) }); l != nil {
		return l
	}
	first, _, _ := strings.Cut(code, "\n")
	if command, ok := strings.CutPrefix(first, "#!"); ok {
		for word := range strings.FieldsSeq(command) {
			if l := ForProgram(word); l != nil {
				return l
			}
		}
	}
	return nil
}
