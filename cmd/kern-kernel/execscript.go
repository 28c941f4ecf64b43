package main

import (
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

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
		data, err = textfile.ApplyCodingLine(data)
	}
	if err == nil {
		code, note, err = textfile.Decode(data)
	}
	if err != nil {
		return "", "", usagef("%s: %w", name, err)
	}
	if note != "" {
		note = name + ": " + note
	}
	return textfile.Newlines(code), note, nil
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
