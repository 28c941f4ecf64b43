package warmbox

import (
	"path/filepath"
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
