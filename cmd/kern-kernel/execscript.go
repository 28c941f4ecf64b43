package main

import (
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/textfile"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

const maxScript = 128 << 20

// readScript returns the code in a file, or in stdin for "-". note is for the user, if it is not empty.
func readScript(name string, stdin io.Reader) (code, note string, err error) {
	var data []byte
	if name == "-" {
		name = "standard input"
		data, err = textfile.ReadAll(stdin, maxScript)
	} else if strings.EqualFold(filepath.Ext(name), ".ipynb") {
		return "", "", usagef("%s is a notebook; use `kern-kernel run %[1]s`", name)
	} else if data, err = textfile.Read(name, maxScript); errors.Is(err, os.ErrNotExist) {
		return "", "", usagef("there is no file %s; to run a program, put -- before it, and for code, use -c", name)
	}
	if err == nil {
		code, note, err = textfile.Decode(data)
	}
	if err != nil {
		return "", "", usagef("%s: %w", name, err)
	}
	code = textfile.Newlines(code)
	if note == "" {
		return code, "", nil
	}
	// It is not UTF-8, and was read as Windows-1252. A coding line says whether that is right.
	switch coding := regexp.MustCompile(`^(?:.*\n)??[ \t]*#.*?coding[:=][ \t]*([-\w.]+)`).FindStringSubmatch(code); {
	case coding == nil:
		return code, name + ": " + note, nil
	case regexp.MustCompile(`(?i)^(latin[-_]?1|iso[-_]?8859[-_]1|(cp|windows-)1252)$`).MatchString(coding[1]):
		return code, "", nil
	default:
		return "", "", usagef("%s is not UTF-8, and declares the coding %s; convert it, as with `iconv -f %[2]s -t utf-8`", name, coding[1])
	}
}

// scriptLanguage goes by a file's extension, and then by its #! line. It returns "" where neither says.
func scriptLanguage(name, code string) cellrunner.Language {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".py":
		return cellrunner.Python
	case ".js", ".mjs", ".cjs", ".ts", ".mts":
		return cellrunner.Node
	case ".sh", ".bash":
		return cellrunner.Bash
	}
	line, _, _ := strings.Cut(code, "\n")
	if line, ok := strings.CutPrefix(line, "#!"); ok {
		for word := range strings.FieldsSeq(line) {
			switch strings.TrimRight(path.Base(word), "0123456789.") {
			case "python":
				return cellrunner.Python
			case "node", "nodejs":
				return cellrunner.Node
			case "bash", "sh":
				return cellrunner.Bash
			}
		}
	}
	return ""
}

// scriptPath returns where a box sees a file of the workspace. Any other file is named as if it lay at
// the top, so that what it writes beside itself is kept.
func scriptPath(name, workspace string) string {
	if workspace != "" {
		if inside, err := filepath.Rel(absolute(workspace), absolute(name)); err == nil && filepath.IsLocal(inside) {
			return path.Join(warmbox.WorkspacePath, inside)
		}
	}
	return path.Join(warmbox.WorkspacePath, filepath.Base(name))
}
