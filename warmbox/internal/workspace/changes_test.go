package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
)

func TestWorkspaceChanges(t *testing.T) {
	w := workspaceWith(t, boxtest.FileTree{"same": "1", "edit": "1", "old/gone": "1"})
	mark := w.Mark()
	boxtest.FileTree{"edit": "2", "new/file": "abc", ".deps/x": "", ".git/x": "", "link": "-> same", "pipe": "<fifo>"}.Create(t, w.Dir())
	boxtest.RequireOK(t, os.RemoveAll(filepath.Join(w.Dir(), "old")))
	want := []FileChange{{"edit", 1, "modified"}, {"new/file", 3, "created"}, {"old/gone", 0, "deleted"}}
	if got := changesOf(w, mark); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := changesOf(w, w.Mark()); got == nil || len(got) > 0 {
		t.Errorf("with no change, got %#v", got)
	}
}

func TestWorkspaceChangesAfterALongEmptySpell(t *testing.T) {
	w := workspaceWith(t, boxtest.FileTree{".deps/x": ""})
	time.Sleep(2 * freshFor) // the shortcut for an empty workspace applies only once it is this old
	w.Mark()
	mark := w.Mark()
	boxtest.FileTree{"new": "x"}.Create(t, w.Dir())
	for range 2 {
		if got := changesOf(w, mark); !slices.Equal(got, []FileChange{{"new", 1, "created"}}) {
			t.Errorf("got %v", got)
		}
		time.Sleep(2 * freshFor)
	}
}

func TestWorkspaceChangesWithinOneClockTick(t *testing.T) {
	w := workspaceWith(t, boxtest.FileTree{"n": "000"})
	for i := 1; i < 100; i++ {
		mark := w.Mark()
		boxtest.FileTree{"n": fmt.Sprintf("%03d", i)}.Create(t, w.Dir())
		if got := changesOf(w, mark); len(got) != 1 {
			t.Fatalf("write %d: got %v", i, got)
		}
	}
}

func TestWorkspaceChangesInAHugeTreeInventNothing(t *testing.T) {
	w := workspaceWith(t, boxtest.FileTree{"big/0": ""})
	for i := 1; i < maxMarkEntries+100; i++ {
		boxtest.RequireOK(t, os.WriteFile(filepath.Join(w.Dir(), "big", fmt.Sprint(i)), nil, 0o644))
	}
	mark := w.Mark()
	boxtest.FileTree{"a": "x", "b": "x"}.Create(t, w.Dir()) // these push others out of the next walk
	want := []FileChange{{"a", 1, "created"}, {"b", 1, "created"}}
	if got := changesOf(w, mark); !slices.Equal(got, want) || len(mark.files) > maxMarkEntries {
		t.Errorf("got %v from a mark of %d files, want %v", got, len(mark.files), want)
	}
}

func BenchmarkWorkspaceChanges(b *testing.B) {
	for _, files := range []int{0, 10, 5000} {
		tree := boxtest.FileTree{}
		for i := range files {
			tree[fmt.Sprintf("%d/%d", i/100, i)] = ""
		}
		w := workspaceWith(b, tree)
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			for b.Loop() {
				changesOf(w, w.Mark())
			}
		})
	}
}

func changesOf(w *Workspace, since Mark) []FileChange {
	changes, _ := w.ChangesSince(since)
	return changes
}
