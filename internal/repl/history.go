package repl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/atomicfile"
	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/internal/jsonio"
)

const (
	maxHistory = 1000
	// maxEntry keeps pasted data out of the file. Such a cell can still be recalled until the REPL ends.
	maxEntry = 64 << 10
)

// history is the cells that were typed. Its file has a JSON string on each line, and is only added to,
// so that several REPLs can share it.
type history struct {
	entries []string
	path    string // empty if nothing is saved
}

// openHistory returns a usable history even with an error, which says why it will not be saved.
func openHistory(language cellrunner.Language, workspace string) (*history, error) {
	h := &history{}
	dir, err := hostdirs.Data()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return h, err
	}
	if relative, err := filepath.Rel(workspace, dir); err == nil && filepath.IsLocal(relative) {
		return h, fmt.Errorf("%s is inside the workspace, where cells could read and change it", dir)
	}
	path := filepath.Join(dir, fmt.Sprintf("history-%s.jsonl", language))
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return h, err
	}
	saved := bytes.SplitAfter(data, []byte("\n"))
	recent := saved[max(0, len(saved)-1-maxHistory):]
	for _, line := range recent {
		var entry string
		if json.Unmarshal(line, &entry) == nil {
			h.entries = append(h.entries, entry)
		}
	}
	h.path = path
	if len(saved) > 2*maxHistory {
		return h, atomicfile.Write(path, bytes.Join(recent, nil), 0o600)
	}
	return h, nil
}

// add reports a failure to save once, and then stops trying.
func (h *history) add(code string) error {
	if n := len(h.entries); n > 0 && h.entries[n-1] == code {
		return nil
	}
	h.entries = append(h.entries, code)
	if h.path == "" || len(code) > maxEntry {
		return nil
	}
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		err = errors.Join(jsonio.WriteLine(file, code, jsonio.EscapeHTML), file.Close())
	}
	if err != nil {
		h.path = ""
	}
	return err
}
