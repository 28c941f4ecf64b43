// Package scriptfile reads a file of code on the host, and names it for a box.
package scriptfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/hostpath"
	"github.com/kern-kernel/kern-kernel/internal/textfile"
	"github.com/kern-kernel/kern-kernel/internal/usage"
)

const maxSize = 128 << 20

// Read returns the code in a file, or in stdin for "-". note is for the user, if it is not empty.
func Read(name string, stdin io.Reader) (code, note string, err error) {
	var data []byte
	if name == "-" {
		name = "standard input"
		data, err = textfile.ReadAll(stdin, maxSize)
	} else if strings.EqualFold(filepath.Ext(name), ".ipynb") {
		return "", "", usage.Errorf("%s is a notebook; use `kern-kernel run %[1]s`", name)
	} else {
		data, err = textfile.Read(name, maxSize)
	}
	if errors.Is(err, os.ErrNotExist) {
		return "", "", usage.Errorf("there is no file %s; to run a program, put -- before it, and for code, use -c", name)
	}
	if err == nil {
		data, err = textfile.ApplyCodingLine(data)
	}
	if err == nil {
		code, note, err = textfile.Decode(data)
	}
	if err != nil {
		return "", "", usage.Errorf("%s: %w", name, err)
	}
	if note != "" {
		note = name + ": " + note
	}
	return textfile.Newlines(code), note, nil
}

// CheckLink looks at a file that the host is about to read for a box. A cell may have put a link in its
// place, to be given another file of the user's. A link out of the writable folders is refused, unless
// it leads from code to code of the same kind; note then says so.
func CheckLink(name string, isCode bool, writable []string) (note string, err error) {
	target := hostpath.LeadsOut(name, writable...)
	if name == "-" || target == "" {
		return "", nil
	}
	message := fmt.Sprintf("%s leads to %q through a link that a cell could have made; if you mean that file, give its own path", name, target)
	if kind := filepath.Ext(name); isCode && kind != "" && kind == filepath.Ext(target) {
		return message, nil
	}
	return "", usage.Errorf("%s", message)
}

// PathInBox returns where a box that starts in dir sees a file of the workspace. Any other file is
// named as if it lay at the top, so that what it writes beside itself is kept.
func PathInBox(name, workspace, dir string) string {
	if workspace != "" {
		if inside, err := filepath.Rel(hostpath.Absolute(workspace), hostpath.Absolute(name)); err == nil && filepath.IsLocal(inside) {
			return path.Join(dir, inside)
		}
	}
	return path.Join(dir, filepath.Base(name))
}
