package shim

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func unpack(t *testing.T, variant string) string {
	t.Helper()
	dir, err := Unpack(variant)
	check(t, err)
	_, err = os.Stat(filepath.Join(dir, "node/acorn/acorn.js"))
	check(t, err)
	return dir
}

func TestUnpackPrunesOnlyWhatIsOldAndUnused(t *testing.T) {
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	locked := unpack(t, "first")
	cache := filepath.Dir(locked)
	folders := []struct {
		name string
		age  time.Duration
		kept bool
	}{
		{filepath.Base(locked), 2 * copyLife, true},
		{"shim-old", 2 * copyLife, false},
		{"shim-recent", copyLife / 2, true},
		{"draft-abandoned", 2 * temporaryLife, false},
		{"draft-being-written", 0, true},
		{"roots", 2 * copyLife, true},
	}
	for _, folder := range folders {
		dir := filepath.Join(cache, folder.name)
		check(t, os.MkdirAll(filepath.Join(dir, "python"), 0o700))
		check(t, os.Chtimes(dir, time.Time{}, time.Now().Add(-folder.age)))
	}
	unpack(t, "second")
	for _, folder := range folders {
		if _, err := os.Stat(filepath.Join(cache, folder.name)); (err == nil) != folder.kept {
			t.Errorf("%s: kept should be %v, but stat gave %v", folder.name, folder.kept, err)
		}
	}
	if entries, _ := os.ReadDir(cache); len(entries) != 5 {
		t.Errorf("the cache holds %v", entries)
	}
}

func TestUnpackWritesADeletedCopyAgain(t *testing.T) {
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	check(t, os.RemoveAll(filepath.Dir(unpack(t, ""))))
	unpack(t, "")
}
