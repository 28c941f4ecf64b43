package warmbox

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
)

func limitedWorkspace(t *testing.T, limit int64) *Workspace {
	w := boxtest.Must(OpenWorkspace(t.TempDir()))
	t.Cleanup(func() { w.Close() })
	w.SetLimit(limit)
	return w
}

func wantFull(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, ErrDiskFull) {
		t.Fatalf("got %v, want ErrDiskFull", err)
	}
	boxtest.WantError(t, err, "1m", "--disk")
}

func TestAnUploadPastTheLimitChangesNothing(t *testing.T) {
	w := limitedWorkspace(t, mib)
	boxtest.RequireOK(t, w.WriteFile("a", make([]byte, 700<<10)))
	wantFull(t, w.WriteFile("a", make([]byte, mib+1)))
	wantFull(t, w.WriteFile("new/folder/b", make([]byte, 400<<10)))
	zero := boxtest.Must(os.Open("/dev/zero"))
	defer zero.Close()
	wantFull(t, w.Write("endless", zero))
	if left := boxtest.Must(os.ReadDir(w.Dir())); len(left) != 1 || len(boxtest.Must(w.ReadFile("a"))) != 700<<10 {
		t.Errorf("the workspace holds %v", left)
	}
	boxtest.RequireOK(t, w.WriteFile("a", make([]byte, mib))) // though both versions do not fit
	wantFull(t, w.WriteFile("empty", nil))

	boxtest.RequireOK(t, os.Truncate(filepath.Join(w.Dir(), "a"), 3*mib))
	boxtest.RequireOK(t, w.WriteFile("a", make([]byte, 2*mib))) // still over, but smaller
	boxtest.RequireOK(t, w.Remove("a"))

	var uploads sync.WaitGroup
	var passed atomic.Int64
	for i := range 8 {
		uploads.Go(func() {
			if w.WriteFile(fmt.Sprint(i), make([]byte, 300<<10)) == nil {
				passed.Add(1)
			}
		})
	}
	uploads.Wait()
	if use, _ := w.DiskUse(); use > mib || use != passed.Load()*300<<10 || use == 0 {
		t.Errorf("%d uploads at once hold %d bytes", passed.Load(), use)
	}
}

func TestARestorePastTheLimitChangesNothing(t *testing.T) {
	source, w := limitedWorkspace(t, 0), limitedWorkspace(t, mib)
	restore := func() error {
		var archive bytes.Buffer
		boxtest.Must(source.Snapshot(&archive))
		_, err := w.Restore(&archive)
		return err
	}
	boxtest.RequireOK(t, source.WriteFile("data/a", make([]byte, 700<<10)))
	boxtest.RequireOK(t, restore())
	boxtest.RequireOK(t, restore()) // it replaces what it holds
	boxtest.RequireOK(t, source.Remove("data/a"))
	for _, size := range []int{400 << 10, 2 * mib} {
		boxtest.RequireOK(t, source.WriteFile("b", make([]byte, size)))
		wantFull(t, restore())
		if left := boxtest.Must(os.ReadDir(w.Dir())); len(left) != 1 {
			t.Errorf("the workspace holds %v", left)
		}
	}
}
