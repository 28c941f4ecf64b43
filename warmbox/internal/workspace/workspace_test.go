package workspace

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
)

func workspaceWith(t testing.TB, tree boxtest.FileTree) *Workspace {
	w := boxtest.Must(Open(boxtest.Folder(t, tree)))
	t.Cleanup(func() { w.Close() })
	return w
}

func TestWorkspaceWriteReadListRemove(t *testing.T) {
	w := workspaceWith(t, boxtest.FileTree{
		".deps/pkg.py": "", ".git/HEAD": "", "pipe": "<fifo>", "out": "-> ../outside",
		"data/v1": "one", "latest": "-> /workspace/data/v1", "data/up": "-> ..",
	})
	boxtest.RequireOK(t, w.WriteFile("/workspace/a/b/é.txt", []byte("hello")))
	boxtest.RequireOK(t, os.Chmod(filepath.Join(w.Dir(), "data/v1"), 0o750))
	boxtest.RequireOK(t, w.WriteFile("latest", []byte("two")))
	for name, want := range map[string]string{"a//b/./é.txt": "hello", "data/v1": "two", "data/up/latest": "two"} {
		if got, err := w.ReadFile(name); string(got) != want {
			t.Errorf("ReadFile(%q) = %q, %v; want %q", name, got, err, want)
		}
	}
	if info, _ := os.Stat(filepath.Join(w.Dir(), "data/v1")); info.Mode() != 0o750 {
		t.Errorf("a replaced file has mode %v", info.Mode())
	}
	boxtest.RequireOK(t, w.Remove("latest"))
	for dir, want := range map[string]string{"": "a/b/é.txt:5 data/v1:3", "/workspace/data/": "data/v1:3", ".deps": ".deps/pkg.py:0"} {
		files, err := w.List(dir)
		boxtest.RequireOK(t, err)
		var got []string
		for _, f := range files {
			got = append(got, fmt.Sprintf("%s:%d", f.Path, f.Size))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("List(%q) = %q, want %q", dir, got, want)
		}
	}
}

func TestWorkspaceRefusals(t *testing.T) {
	w := workspaceWith(t, boxtest.FileTree{
		"file": "x", "dir/f": "", "pipe": "<fifo>", "loop": "-> loop", ".git/config": "c", "repo": "-> .git",
		"out": "-> ../outside", "leak": "-> ../outside/secret", "sneak": "-> /workspace/../outside/secret",
	})
	outside := filepath.Join(w.Dir(), "../outside/secret")
	boxtest.FileTree{"abs": "-> " + outside}.Create(t, w.Dir())
	before := boxtest.ReadFileTree(t, w.Dir())
	for name, want := range map[string]error{
		"../outside/secret": ErrUnsafePath, "dir/../file": ErrUnsafePath, outside: ErrUnsafePath,
		"/workspace/../x": ErrUnsafePath, "/workspaces/x": ErrUnsafePath, "a\x00b": ErrUnsafePath,
		"out/secret": ErrUnsafePath, "leak": ErrUnsafePath, "sneak": ErrUnsafePath, "abs": ErrUnsafePath,
		"pipe": ErrUnsafePath, "pipe/x": syscall.ENOTDIR, "file/x": syscall.ENOTDIR, "loop": syscall.ELOOP,
		"": syscall.EISDIR, "dir": syscall.EISDIR, strings.Repeat("a/", 3000): syscall.ENAMETOOLONG,
	} {
		if _, err := w.ReadFile(name); !errors.Is(err, want) {
			t.Errorf("ReadFile(%.40q): %v, want %v", name, err, want)
		}
		if err := w.WriteFile(name, []byte("new")); !errors.Is(err, want) {
			t.Errorf("WriteFile(%.40q): %v, want %v", name, err, want)
		}
		if _, err := w.List(name); err == nil && want != syscall.EISDIR {
			t.Errorf("List(%.40q) succeeded", name)
		}
	}
	for _, name := range []string{".git/config", ".git/hooks/x", "repo/config", "dir/.git", ".GIT/x", "out/secret"} {
		if err := w.WriteFile(name, nil); !errors.Is(err, ErrUnsafePath) {
			t.Errorf("WriteFile(%q): %v", name, err)
		}
		if err := w.Remove(name); !errors.Is(err, ErrUnsafePath) {
			t.Errorf("Remove(%q): %v", name, err)
		}
	}
	if err := w.Write("file", io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrClosedPipe))); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("Write from a broken reader: %v", err)
	}
	if _, err := Open(filepath.Join(w.Dir(), "pipe")); !errors.Is(err, syscall.ENOTDIR) {
		t.Errorf("Open on a FIFO: %v", err)
	}
	boxtest.RequireFileTree(t, w.Dir(), before)

	boxtest.RequireOK(t, os.Truncate(filepath.Join(w.Dir(), "file"), maxReadFile+1))
	if _, err := w.ReadFile("file"); !errors.Is(err, syscall.EFBIG) {
		t.Errorf("ReadFile of a huge file: %v", err)
	}
}
