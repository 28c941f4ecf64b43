package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
)

// watchedWorkspace has enough files for its meter to use inotify.
func watchedWorkspace(t *testing.T) *Workspace {
	w := boxtest.Must(Open(t.TempDir()))
	t.Cleanup(func() { w.Close() })
	for i := range 2 * watchAbove {
		boxtest.PutFile(t, filepath.Join(w.dir, "many", fmt.Sprint(i)), "")
	}
	w.Size()
	w.Size()
	return w
}

func TestTheKeptSizeIsThatOfANewWalk(t *testing.T) {
	w := watchedWorkspace(t)
	names := rapid.SampledFrom([]string{"a", "b", "a/a", "a/b", "b/a", "a/a/a", ".git", ".git/a"})
	rapid.Check(t, func(t *rapid.T) {
		for range rapid.IntRange(1, 6).Draw(t, "steps") {
			from, to := filepath.Join(w.dir, names.Draw(t, "from")), filepath.Join(w.dir, names.Draw(t, "to"))
			size := rapid.Int64Range(0, 1<<20).Draw(t, "size")
			_ = rapid.SampledFrom([]func() error{ // many of them fail
				func() error { return os.WriteFile(to, make([]byte, size%20_000), 0o644) },
				func() error { return os.Truncate(to, size) },
				func() error { return os.MkdirAll(to, 0o755) },
				func() error { return os.Rename(from, to) },
				func() error { return os.Link(from, to) },
				func() error { return os.RemoveAll(to) },
			}).Draw(t, "step")()
		}
		fresh := boxtest.Must(Open(w.dir))
		defer fresh.Close()
		want, _ := fresh.Size()
		w.limit.meter.settled = time.Time{}
		if got, unread := w.Size(); got != want || unread != "" {
			t.Fatalf("kept %d, with %q unread; a walk finds %d", got, unread, want)
		}
	})
	if walked := len(w.limit.meter.walked); walked > 0 {
		t.Errorf("%d folders are walked for each cell", walked)
	}
}

func TestAClosedFolderKeepsItsSizeAndIsNamed(t *testing.T) {
	if boxtest.RanWithoutCapabilities(t) {
		return
	}
	w := watchedWorkspace(t)
	before, _ := w.Size()
	many := filepath.Join(w.dir, "many")
	boxtest.RequireOK(t, os.Chmod(many, 0o300))
	boxtest.PutFile(t, many+"/hidden", "")
	if size, unread := w.Size(); size < before || unread != "many" {
		t.Errorf("%d bytes became %d, with %q unread", before, size, unread)
	}
	boxtest.RequireOK(t, os.Chmod(many, 0o700))
	if size, unread := w.Size(); size != before+EntrySize || unread != "" {
		t.Errorf("%d bytes became %d, with %q unread", before, size, unread)
	}
}
