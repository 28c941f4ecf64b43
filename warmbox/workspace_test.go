package warmbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/sys/unix"
)

// fileTree maps paths to content, or to one of "<folder>", "<fifo>" and "-> target".
type fileTree map[string]string

type fataler interface {
	Helper()
	Fatal(args ...any)
}

func requireOK(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (tree fileTree) create(t fataler, dir string) {
	t.Helper()
	for name, content := range tree {
		name = filepath.Join(dir, name)
		requireOK(t, os.MkdirAll(filepath.Dir(name), 0o755))
		switch target, link := strings.CutPrefix(content, "-> "); {
		case link:
			requireOK(t, os.Symlink(target, name))
		case content == "<folder>":
			requireOK(t, os.MkdirAll(name, 0o755))
		case content == "<fifo>":
			requireOK(t, syscall.Mkfifo(name, 0o644))
		default:
			requireOK(t, os.WriteFile(name, []byte(content), 0o644))
		}
	}
}

func readFileTree(t fataler, dir string) fileTree {
	t.Helper()
	tree := fileTree{}
	requireOK(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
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

func requireFileTree(t fataler, dir string, want fileTree) {
	t.Helper()
	if got := readFileTree(t, dir); !maps.Equal(got, want) {
		t.Fatal(fmt.Sprintf("files:\n got %q\nwant %q", got, want))
	}
}

// workspaceWith returns a workspace whose parent also holds outside/secret.
func workspaceWith(t testing.TB, tree fileTree) *Workspace {
	t.Helper()
	parent := t.TempDir()
	fileTree{"ws": "<folder>", "outside/secret": "secret"}.create(t, parent)
	tree.create(t, filepath.Join(parent, "ws"))
	w, err := OpenWorkspace(filepath.Join(parent, "ws"))
	requireOK(t, err)
	t.Cleanup(func() {
		w.Close()
		requireFileTree(t, filepath.Join(parent, "outside"), fileTree{"secret": "secret"})
	})
	return w
}

func TestWorkspaceWriteReadListRemove(t *testing.T) {
	w := workspaceWith(t, fileTree{
		".deps/pkg.py": "", ".git/HEAD": "", "pipe": "<fifo>", "out": "-> ../outside",
		"data/v1": "one", "latest": "-> /workspace/data/v1", "data/up": "-> ..",
	})
	requireOK(t, w.WriteFile("/workspace/a/b/é.txt", []byte("hello")))
	requireOK(t, os.Chmod(filepath.Join(w.Dir(), "data/v1"), 0o750))
	requireOK(t, w.WriteFile("latest", []byte("two")))
	for name, want := range map[string]string{"a//b/./é.txt": "hello", "data/v1": "two", "data/up/latest": "two"} {
		if got, err := w.ReadFile(name); string(got) != want {
			t.Errorf("ReadFile(%q) = %q, %v; want %q", name, got, err, want)
		}
	}
	if info, _ := os.Stat(filepath.Join(w.Dir(), "data/v1")); info.Mode() != 0o750 {
		t.Errorf("a replaced file has mode %v", info.Mode())
	}
	requireOK(t, w.Remove("latest"))
	for dir, want := range map[string]string{"": "a/b/é.txt:5 data/v1:3", "/workspace/data/": "data/v1:3", ".deps": ".deps/pkg.py:0"} {
		files, err := w.List(dir)
		requireOK(t, err)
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
	w := workspaceWith(t, fileTree{
		"file": "x", "dir/f": "", "pipe": "<fifo>", "loop": "-> loop", ".git/config": "c", "repo": "-> .git",
		"out": "-> ../outside", "leak": "-> ../outside/secret", "sneak": "-> /workspace/../outside/secret",
	})
	outside := filepath.Join(w.Dir(), "../outside/secret")
	fileTree{"abs": "-> " + outside}.create(t, w.Dir())
	before := readFileTree(t, w.Dir())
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
	if _, err := OpenWorkspace(filepath.Join(w.Dir(), "pipe")); !errors.Is(err, syscall.ENOTDIR) {
		t.Errorf("OpenWorkspace on a FIFO: %v", err)
	}
	requireFileTree(t, w.Dir(), before)

	requireOK(t, os.Truncate(filepath.Join(w.Dir(), "file"), maxReadFile+1))
	if _, err := w.ReadFile("file"); !errors.Is(err, syscall.EFBIG) {
		t.Errorf("ReadFile of a huge file: %v", err)
	}
}

func TestWorkspaceWhilePathsAreSwapped(t *testing.T) {
	w := workspaceWith(t, fileTree{
		"d/secret": "plain", "f": "plain", ".git/HEAD": "head",
		"d1": "-> ../outside", "d2": "-> .git", "d3": "<fifo>", "f1": "-> ../outside/secret", "f2": "<fifo>",
	})
	archive := archiveOf(t, fileMember("d/secret", "plain"), fileMember("d/new", "plain"))
	var stop atomic.Bool
	var swapper sync.WaitGroup
	swapper.Go(func() {
		for !stop.Load() {
			for _, other := range []string{"d1", "d1", "d2", "d2", "d3", "d3", "f1", "f1", "f2", "f2"} {
				a, b := filepath.Join(w.Dir(), other[:1]), filepath.Join(w.Dir(), other)
				_ = unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
			}
		}
	})
	for i := range 1500 {
		for _, name := range []string{"d/secret", "f"} {
			if got, err := w.ReadFile(name); err == nil && string(got) != "plain" {
				t.Errorf("read %q from %s", got, name)
			}
		}
		_ = w.WriteFile("d/new", []byte("plain"))
		_ = w.Remove("d/HEAD")
		_, _ = w.List("d")
		w.Changes(w.Mark())
		if i > 1480 { // last, as a restore replaces the links that it meets
			_, _ = w.Restore(strings.NewReader(archive))
		}
	}
	stop.Store(true)
	swapper.Wait()
	requireFileTree(t, filepath.Join(w.Dir(), ".git"), fileTree{"HEAD": "head"})
}

func TestWorkspaceChanges(t *testing.T) {
	w := workspaceWith(t, fileTree{"same": "1", "edit": "1", "old/gone": "1"})
	mark := w.Mark()
	fileTree{"edit": "2", "new/file": "abc", ".deps/x": "", ".git/x": "", "link": "-> same", "pipe": "<fifo>"}.create(t, w.Dir())
	requireOK(t, os.RemoveAll(filepath.Join(w.Dir(), "old")))
	want := []FileChange{{"edit", 1, "modified"}, {"new/file", 3, "created"}, {"old/gone", 0, "deleted"}}
	if got := w.Changes(mark); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := w.Changes(w.Mark()); got == nil || len(got) > 0 {
		t.Errorf("with no change, got %#v", got)
	}
}

func TestWorkspaceChangesAfterALongEmptySpell(t *testing.T) {
	w := workspaceWith(t, fileTree{".deps/x": ""})
	time.Sleep(2 * freshFor) // the shortcut for an empty workspace applies only once it is this old
	w.Mark()
	mark := w.Mark()
	fileTree{"new": "x"}.create(t, w.Dir())
	for range 2 {
		if got := w.Changes(mark); !slices.Equal(got, []FileChange{{"new", 1, "created"}}) {
			t.Errorf("got %v", got)
		}
		time.Sleep(2 * freshFor)
	}
}

func TestWorkspaceChangesWithinOneClockTick(t *testing.T) {
	w := workspaceWith(t, fileTree{"n": "000"})
	for i := 1; i < 100; i++ {
		mark := w.Mark()
		fileTree{"n": fmt.Sprintf("%03d", i)}.create(t, w.Dir())
		if got := w.Changes(mark); len(got) != 1 {
			t.Fatalf("write %d: got %v", i, got)
		}
	}
}

func TestWorkspaceChangesInAHugeTreeInventNothing(t *testing.T) {
	w := workspaceWith(t, fileTree{"big/0": ""})
	for i := 1; i < maxMarkEntries+100; i++ {
		requireOK(t, os.WriteFile(filepath.Join(w.Dir(), "big", fmt.Sprint(i)), nil, 0o644))
	}
	mark := w.Mark()
	fileTree{"a": "x", "b": "x"}.create(t, w.Dir()) // these push others out of the next walk
	want := []FileChange{{"a", 1, "created"}, {"b", 1, "created"}}
	if got := w.Changes(mark); !slices.Equal(got, want) || len(mark.files) > maxMarkEntries {
		t.Errorf("got %v from a mark of %d files, want %v", got, len(mark.files), want)
	}
}

func BenchmarkWorkspaceChanges(b *testing.B) {
	for _, files := range []int{0, 10, 5000} {
		tree := fileTree{}
		for i := range files {
			tree[fmt.Sprintf("%d/%d", i/100, i)] = ""
		}
		w := workspaceWith(b, tree)
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			for b.Loop() {
				w.Changes(w.Mark())
			}
		})
	}
}
