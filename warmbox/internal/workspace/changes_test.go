package workspace

import (
	"crypto/rand"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
)

// changesIn describes the changes since a mark, which must be complete.
func changesIn(t boxtest.Fataler, w *Workspace, since Mark) string {
	t.Helper()
	changes, complete := w.ChangesSince(since)
	if !complete {
		t.Fatal("incomplete:", changes)
	}
	var words []string
	for _, c := range changes {
		words = append(words, c.Change+" "+c.Path)
	}
	return strings.Join(words, ", ")
}

func manyFiles(folder string, count int) boxtest.FileTree {
	tree := boxtest.FileTree{}
	for i := range count {
		tree[fmt.Sprint(folder, "/", i)] = ""
	}
	return tree
}

// watched returns a workspace with enough files to be watched, which it then is.
func watched(t testing.TB, tree boxtest.FileTree) *Workspace {
	w := workspaceWith(t, tree)
	manyFiles("padding", watchAbove).Create(t, w.Dir())
	w.Mark()
	w.Mark()
	if len(w.changes.walked) > 0 {
		t.Fatal("some folders have no watch")
	}
	return w
}

// inEachWay runs test on a workspace that is walked, one that is watched, and one that has run out
// of watches for new folders.
func inEachWay(t *testing.T, tree boxtest.FileTree, test func(t *testing.T, w *Workspace)) {
	t.Run("walked", func(t *testing.T) { test(t, workspaceWith(t, tree)) })
	t.Run("watched", func(t *testing.T) { test(t, watched(t, tree)) })
	t.Run("out of watches", func(t *testing.T) {
		w := watched(t, tree)
		w.changes.inbox.maxWatches = 0
		test(t, w)
	})
}

func TestChanges(t *testing.T) {
	inEachWay(t, boxtest.FileTree{"same": "1", "edit": "1", "old/gone": "1"}, func(t *testing.T, w *Workspace) {
		first := w.Mark()
		boxtest.FileTree{"edit": "2", "new/a/file": "abc", ".deps/x": "", ".git/x": "", "link": "-> same", "pipe": "<fifo>"}.Create(t, w.Dir())
		boxtest.RequireOK(t, os.RemoveAll(w.Dir()+"/old"))
		want := []FileChange{{"edit", 1, "modified"}, {"new/a/file", 3, "created"}, {"old/gone", 0, "deleted"}}
		if got, complete := w.ChangesSince(first); !slices.Equal(got, want) || !complete {
			t.Errorf("got %v, %v; want %v", got, complete, want)
		}
		second := w.Mark()
		boxtest.WantText(t, changesIn(t, w, second), "")
		boxtest.RequireOK(t, os.Rename(w.Dir()+"/new", w.Dir()+"/moved"))
		boxtest.WantText(t, changesIn(t, w, second), "created moved/a/file, deleted new/a/file")
		third := w.Mark()
		boxtest.FileTree{"moved/a/file": "x"}.Create(t, w.Dir())
		boxtest.WantText(t, changesIn(t, w, third), "modified moved/a/file")
		boxtest.WantText(t, changesIn(t, w, first), "modified edit, created moved/a/file, deleted old/gone")
	})
}

func TestChangesSinceTheZeroMarkOrAnotherWorkspaces(t *testing.T) {
	w := workspaceWith(t, boxtest.FileTree{"a": "1", "b/c": "1"})
	boxtest.WantText(t, changesIn(t, w, Mark{}), "created a, created b/c")
	mark := w.Mark()
	boxtest.RequireOK(t, w.Remove("a"))
	w.Mark()
	w.Close()
	again := boxtest.Must(Open(w.Dir()))
	defer again.Close()
	boxtest.WantText(t, changesIn(t, again, mark), "deleted a")
}

func TestChangesWithinOneClockTick(t *testing.T) {
	inEachWay(t, boxtest.FileTree{"n": "000"}, func(t *testing.T, w *Workspace) {
		for i := 1; i < 100; i++ {
			mark := w.Mark()
			boxtest.FileTree{"n": fmt.Sprintf("%03d", i)}.Create(t, w.Dir())
			boxtest.WantText(t, changesIn(t, w, mark), "modified n")
		}
	})
}

func TestChangesThroughMapsDescriptorsAndHardLinks(t *testing.T) {
	w := workspaceWith(t, boxtest.FileTree{"early": "0", "late": "0", "log": "", "a/one": "0", "b": "<folder>"})
	manyFiles("padding", watchAbove).Create(t, w.Dir())
	mapped := func(name string) []byte {
		f := boxtest.Must(os.OpenFile(filepath.Join(w.Dir(), name), os.O_RDWR, 0))
		defer f.Close()
		memory := boxtest.Must(unix.Mmap(int(f.Fd()), 0, 1, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))
		t.Cleanup(func() { _ = unix.Munmap(memory) })
		return memory
	}
	early := mapped("early") // before there is any watch
	log := boxtest.Must(os.OpenFile(w.Dir()+"/log", os.O_WRONLY, 0))
	defer log.Close()
	boxtest.RequireOK(t, os.Link(w.Dir()+"/a/one", w.Dir()+"/b/two"))
	w.Mark()
	w.Mark()
	late := mapped("late")
	boxtest.FileTree{"new/file": "0"}.Create(t, w.Dir())
	inNew := mapped("new/file")
	for i := range byte(3) {
		mark := w.Mark()
		early[0], late[0], inNew[0] = i, i, i
		boxtest.Must(log.WriteString("line"))
		boxtest.FileTree{"a/one": strings.Repeat("x", 2+int(i))}.Create(t, w.Dir())
		boxtest.WantText(t, changesIn(t, w, mark),
			"modified a/one, modified b/two, modified early, modified late, modified log, modified new/file")
	}
}

func TestAWriteThroughALinkThatHasGoneIsSeen(t *testing.T) {
	w := workspaceWith(t, boxtest.FileTree{"a/one": "0", "b/other": ""})
	manyFiles("padding", watchAbove).Create(t, w.Dir())
	w.Mark()
	for i, drop := range []func(string) error{os.Remove, func(link string) error { return os.Rename(w.Dir()+"/b/other", link) }} {
		mark := w.Mark()
		boxtest.RequireOK(t, os.Link(w.Dir()+"/a/one", w.Dir()+"/b/two"))
		boxtest.FileTree{"b/two": strings.Repeat("x", 2+i)}.Create(t, w.Dir())
		boxtest.RequireOK(t, drop(w.Dir()+"/b/two"))
		if got := changesIn(t, w, mark); !strings.HasPrefix(got, "modified a/one") {
			t.Errorf("%d: got %q", i, got)
		}
	}
}

func TestALargeWorkspaceIsCompleteAndNotReadAgain(t *testing.T) {
	w := workspaceWith(t, boxtest.FileTree{"data": "<folder>"})
	for i := range maxWalked + 100 {
		boxtest.RequireOK(t, unix.Mknod(fmt.Sprint(w.Dir(), "/data/", i), unix.S_IFREG|0o644, 0))
	}
	mark := w.Mark()
	boxtest.FileTree{"out/plots/2024/b.png": "x"}.Create(t, w.Dir())
	if got, complete := w.ChangesSince(mark); complete || !slices.Equal(got, []FileChange{{"out/plots/2024/b.png", 1, "created"}}) {
		t.Errorf("the first cell got %v, %v", got, complete)
	}
	mark = w.Mark()
	boxtest.RequireOK(t, w.WriteFile("data/7", []byte("x")))
	boxtest.WantText(t, changesIn(t, w, mark), "modified data/7")

	// A folder that is looked at is opened first, which a watch of the test's own shows.
	boxtest.Eventually(t, "a cell leaves the large folder alone", func() bool {
		spy := boxtest.Must(unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC))
		defer unix.Close(spy)
		boxtest.Must(unix.InotifyAddWatch(spy, w.Dir()+"/data", unix.IN_OPEN))
		mark = w.Mark()
		boxtest.RequireOK(t, w.WriteFile("out/plots/2024/b.png", nil))
		boxtest.WantText(t, changesIn(t, w, mark), "modified out/plots/2024/b.png")
		return boxtest.Must(unix.IoctlGetInt(spy, unix.TIOCINQ)) == 0
	})
}

func TestChangesAfterTheQueueOverflowed(t *testing.T) {
	w := watched(t, boxtest.FileTree{"a": "", "b": "", "mapped": "0", "again/old": ""})
	mark := w.Mark()
	in := w.changes.inbox
	in.mu.Lock() // holds up the reader
	for range parse.LeadingNumber([]byte(hostfs.ReadSmall("/proc/sys/fs/inotify/max_queued_events")))/2 + 1 {
		boxtest.Must(os.Open(w.Dir() + "/a")).Close()
	}
	_ = os.RemoveAll(w.Dir() + "/again")
	boxtest.FileTree{"b": "x", "again/new": ""}.Create(t, w.Dir())
	file := boxtest.Must(os.OpenFile(w.Dir()+"/mapped", os.O_RDWR, 0))
	defer file.Close()
	memory := boxtest.Must(unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))
	defer func() { _ = unix.Munmap(memory) }()
	in.mu.Unlock()
	boxtest.WantText(t, changesIn(t, w, mark), "created again/new, deleted again/old, modified b")
	mark = w.Mark()
	boxtest.FileTree{"again/new": "x"}.Create(t, w.Dir())
	boxtest.WantText(t, changesIn(t, w, mark), "modified again/new")
	time.Sleep(2 * freshFor) // until its content is no longer compared
	w.Mark()
	mark = w.Mark()
	memory[0]++
	boxtest.WantText(t, changesIn(t, w, mark), "modified mapped")
}

func TestAClosedFolderMakesTheListIncomplete(t *testing.T) {
	if boxtest.RanWithoutCapabilities(t) {
		return
	}
	inEachWay(t, boxtest.FileTree{"a/b/kept": "1"}, func(t *testing.T, w *Workspace) {
		mark := w.Mark()
		boxtest.FileTree{"a/b/hidden": "", "seen": ""}.Create(t, w.Dir())
		boxtest.RequireOK(t, os.Chmod(w.Dir()+"/a", 0))
		closed := w.Mark()
		got, complete := w.ChangesSince(mark)
		boxtest.RequireOK(t, os.Chmod(w.Dir()+"/a", 0o755))
		if complete || !slices.Equal(got, []FileChange{{"seen", 0, "created"}}) {
			t.Errorf("while closed: %v, %v", got, complete)
		}
		mark = w.Mark()
		if got, complete := w.ChangesSince(closed); complete || len(got) > 0 {
			t.Errorf("since it was closed: %v, %v", got, complete)
		}
		boxtest.RequireOK(t, w.Remove("a/b/kept"))
		boxtest.WantText(t, changesIn(t, w, mark), "deleted a/b/kept")
	})
}

func TestManyWorkspacesShareOneInstanceFromTheirSecondMark(t *testing.T) {
	instances := func() (n int) {
		for _, fd := range hostfs.PathsIn("/proc/self/fd", "*") {
			if to, _ := os.Readlink(fd); to == "anon_inode:inotify" {
				n++
			}
		}
		return n
	}
	dir := boxtest.Folder(t, manyFiles("data", 2*watchAbove))
	marks := map[*Workspace]Mark{}
	for range 200 {
		w := boxtest.Must(Open(dir))
		marks[w] = w.Mark()
		changesIn(t, w, marks[w])
	}
	afterOneCell := instances()
	for w := range marks {
		marks[w] = w.Mark()
	}
	afterTwo := instances()
	boxtest.FileTree{"data/1": "x"}.Create(t, dir)
	for w, mark := range marks {
		boxtest.WantText(t, changesIn(t, w, mark), "modified data/1")
		w.Close()
	}
	if afterOneCell != 0 || afterTwo != 1 || instances() != 0 {
		t.Errorf("%d instances, then %d, and %d at the end", afterOneCell, afterTwo, instances())
	}
}

// Whatever is done, the watched index must hold what a new walk finds.
func TestWatchingAgreesWithWalking(t *testing.T) {
	name := rapid.Custom(func(r *rapid.T) string {
		return path.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b"}), 1, 3).Draw(r, "elements")...)
	})
	w := watched(t, nil)
	rapid.Check(t, func(r *rapid.T) {
		walker := boxtest.Must(Open(w.Dir()))
		defer walker.Close()
		mark, walkersMark := w.Mark(), walker.Mark()
		for range rapid.IntRange(1, 8).Draw(r, "steps") {
			one, other := filepath.Join(w.Dir(), name.Draw(r, "one")), filepath.Join(w.Dir(), name.Draw(r, "other"))
			switch rapid.IntRange(0, 5).Draw(r, "step") { // many fail, which is as good
			case 0, 1:
				_ = os.MkdirAll(filepath.Dir(one), 0o755)
				_ = os.WriteFile(one, []byte(rand.Text()), 0o644)
			case 2:
				_ = os.RemoveAll(one)
			case 3:
				_ = os.Rename(one, other)
			case 4:
				_ = unix.Renameat2(unix.AT_FDCWD, one, unix.AT_FDCWD, other, unix.RENAME_EXCHANGE)
			case 5:
				w.Mark()
				walker.ChangesSince(walkersMark)
			}
		}
		if got, want := changesIn(r, w, mark), changesIn(r, walker, walkersMark); got != want {
			r.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestWorkspaceChangesAfterALongEmptySpell(t *testing.T) {
	w := workspaceWith(t, boxtest.FileTree{".deps/x": ""})
	time.Sleep(2 * freshFor) // the shortcut for an empty workspace applies only once it is this old
	w.Mark()
	mark := w.Mark()
	boxtest.FileTree{"new": "x"}.Create(t, w.Dir())
	for range 2 {
		if got := changesIn(t, w, mark); got != "created new" {
			t.Errorf("got %v", got)
		}
		time.Sleep(2 * freshFor)
	}
}

func BenchmarkChanges(b *testing.B) {
	for _, files := range []int{0, 10, 12_000} {
		tree := boxtest.FileTree{}
		for i := range files {
			tree[fmt.Sprintf("%d/%d", i/10, i)] = ""
		}
		dir := boxtest.Folder(b, tree)
		for _, cells := range []int{1, 2, 1000} {
			b.Run(fmt.Sprintf("%d files/%d cells", files, cells), func(b *testing.B) {
				for b.Loop() {
					w := boxtest.Must(Open(dir))
					for range cells {
						w.ChangesSince(w.Mark())
					}
					w.Close()
				}
			})
		}
	}
}
