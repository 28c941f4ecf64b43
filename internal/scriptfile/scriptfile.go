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
func Read(name string, stdin io.Reader, links Links) (code, note string, err error) {
	var data []byte
	if name == "-" {
		name = "standard input"
		data, err = textfile.ReadAll(stdin, maxSize)
	} else if strings.EqualFold(filepath.Ext(name), ".ipynb") {
		return "", "", usage.Errorf("%s is a notebook; use `kern-kernel run %[1]s`", name)
	} else {
		data, err = links.Read(name, maxSize, true)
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

// Links guards the files that the host reads for a box. A cell may have put a link in the place of one,
// to be given another file of the user's.
type Links struct {
	Writable []string // the folders that cells can write
	Warn     func(string)
}

// Read is textfile.Read. It refuses a link out of the writable folders, unless that leads from code to
// code of the same kind, which it warns of.
func (l Links) Read(name string, limit int64, isCode bool) ([]byte, error) {
	return textfile.ReadChecked(name, limit, func(file *os.File) error {
		target, err := hostpath.LeadsOut(file, l.Writable...)
		if target == "" {
			return err
		}
		message := fmt.Sprintf("leads to %q through a link that a cell could have made; if you mean that file, give its own path", target)
		if kind := filepath.Ext(name); isCode && kind != "" && kind == filepath.Ext(target) {
			l.Warn(name + " " + message)
			return nil
		}
		return usage.Errorf("it %s", message)
	})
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
