package boxtest

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// FileTree maps paths to content, or to one of "<folder>", "<fifo>" and "-> target".
type FileTree map[string]string

// Create makes the tree in dir.
func (tree FileTree) Create(t Fataler, dir string) {
	t.Helper()
	for name, content := range tree {
		name = filepath.Join(dir, name)
		RequireOK(t, os.MkdirAll(filepath.Dir(name), 0o755))
		switch target, link := strings.CutPrefix(content, "-> "); {
		case link:
			RequireOK(t, os.Symlink(target, name))
		case content == "<folder>":
			RequireOK(t, os.MkdirAll(name, 0o755))
		case content == "<fifo>":
			RequireOK(t, syscall.Mkfifo(name, 0o644))
		default:
			RequireOK(t, os.WriteFile(name, []byte(content), 0o644))
		}
	}
}

// ReadFileTree returns all that is in dir.
func ReadFileTree(t Fataler, dir string) FileTree {
	t.Helper()
	tree := FileTree{}
	RequireOK(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == dir {
			return err
		}
		var content string
		switch entry.Type() {
		case fs.ModeDir:
			content = "<folder>"
		case fs.ModeNamedPipe:
			content = "<fifo>"
		case fs.ModeSymlink:
			content, err = os.Readlink(name)
			content = "-> " + content
		default:
			var data []byte
			data, err = os.ReadFile(name)
			content = string(data)
		}
		tree[name[len(dir)+1:]] = content
		return err
	}))
	return tree
}

// RequireFileTree ends the test unless dir holds exactly want.
func RequireFileTree(t Fataler, dir string, want FileTree) {
	t.Helper()
	if got := ReadFileTree(t, dir); !maps.Equal(got, want) {
		t.Fatal(fmt.Sprintf("files:\n got %q\nwant %q", got, want))
	}
}

// Folder returns a new folder that holds tree. Its parent also holds outside/secret, and the test
// fails if that is changed.
func Folder(t testing.TB, tree FileTree) string {
	t.Helper()
	parent := t.TempDir()
	FileTree{"ws": "<folder>", "outside/secret": "secret"}.Create(t, parent)
	tree.Create(t, filepath.Join(parent, "ws"))
	t.Cleanup(func() { RequireFileTree(t, filepath.Join(parent, "outside"), FileTree{"secret": "secret"}) })
	return filepath.Join(parent, "ws")
}
