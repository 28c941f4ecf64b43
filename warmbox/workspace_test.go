package warmbox

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
)

func TestWorkspaceWhilePathsAreSwapped(t *testing.T) {
	w := boxtest.Must(OpenWorkspace(boxtest.Folder(t, boxtest.FileTree{
		"d/secret": "plain", "f": "plain", ".git/HEAD": "head",
		"d1": "-> ../outside", "d2": "-> .git", "d3": "<fifo>", "f1": "-> ../outside/secret", "f2": "<fifo>",
	})))
	defer w.Close()
	other := boxtest.Must(OpenWorkspace(boxtest.Folder(t, boxtest.FileTree{"d/secret": "plain", "d/new": "plain"})))
	defer other.Close()
	var archive strings.Builder
	boxtest.Must(other.Snapshot(&archive))
	var stop atomic.Bool
	var swapper sync.WaitGroup
	var swaps, reads int
	swapper.Go(func() {
		for !stop.Load() {
			for _, other := range []string{"d1", "d1", "d2", "d2", "d3", "d3", "f1", "f1", "f2", "f2"} {
				a, b := filepath.Join(w.Dir(), other[:1]), filepath.Join(w.Dir(), other)
				if unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE) == nil {
					swaps++
				}
			}
		}
	})
	for i := range 1500 {
		for _, name := range []string{"d/secret", "f"} {
			if got, err := w.ReadFile(name); err == nil && string(got) != "plain" {
				t.Errorf("read %q from %s", got, name)
			} else if err == nil {
				reads++
			}
		}
		_ = w.WriteFile("d/new", []byte("plain"))
		_ = w.Remove("d/HEAD")
		_, _ = w.List("d")
		w.Changes(w.Mark())
		if i > 1480 { // last, as a restore replaces the links that it meets
			_, _ = w.Restore(strings.NewReader(archive.String()))
		}
	}
	stop.Store(true)
	swapper.Wait()
	if swaps == 0 || reads == 0 {
		t.Errorf("%d swaps and %d good reads test nothing", swaps, reads)
	}
	boxtest.RequireFileTree(t, filepath.Join(w.Dir(), ".git"), boxtest.FileTree{"HEAD": "head"})
}

func TestAWatchedWorkspaceSeesWhatABoxWrites(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		tree := boxtest.FileTree{"mapped": "0"}
		for i := range 100 { // enough to be watched
			tree[fmt.Sprint("node_modules/", i)] = ""
		}
		w := boxtest.Must(OpenWorkspace(boxtest.Folder(t, tree)))
		defer w.Close()
		r := startIn(t, launcherFor(t, Policy{Engine: engine, Workspace: w.Dir()}), pythonCommand(`
import mmap, os
input()
memory = mmap.mmap(os.open("mapped", os.O_RDWR), 0)
memory[0] = 1
os.makedirs("out/plots/2024")
open("out/plots/2024/b.png", "w").close()
os.remove("node_modules/7")
print("done")
input()`))
		w.Mark()
		mark := w.Mark()
		r.send()
		r.expect("done")
		want := []FileChange{{"mapped", 1, "modified"}, {"node_modules/7", 0, "deleted"}, {"out/plots/2024/b.png", 0, "created"}}
		if got, complete := w.ChangesSince(mark); !slices.Equal(got, want) || !complete {
			t.Errorf("got %v, %v; want %v", got, complete, want)
		}
	})
}
