package hostdirs

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSweepRemovesOnlyAbandonedScratch(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	users := t.TempDir()
	kept := filepath.Join(users, "notes.txt")
	live, err := NewScratch("workspace")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = live.Remove() })
	dead, err := NewScratch("workspace")
	if err != nil {
		t.Fatal(err)
	}
	base := filepath.Dir(dead.holder)
	for _, err := range []error{
		os.WriteFile(kept, nil, 0o600),
		os.Symlink(users, filepath.Join(dead.Path, "link")),
		os.Symlink(users, filepath.Join(base, "link")),
		os.MkdirAll(filepath.Join(dead.Path, "locked", "inner"), 0o700),
		os.Chmod(filepath.Join(dead.Path, "locked"), 0),
		dead.lock.Close(), // as the system does when the owner dies
	} {
		if err != nil {
			t.Fatal(err)
		}
	}

	sweep(base)
	for path, want := range map[string]bool{live.Path: true, kept: true, dead.holder: false} {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: %v, but it should exist: %v", path, err, want)
		}
	}
}

func TestManyScratchFoldersShareLocksAndLeaveNothing(t *testing.T) {
	base := t.TempDir()
	var all []*Scratch
	for range maxLocks + 8 {
		s, err := newScratch(base, "workspace")
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, s)
	}
	if holders, _ := os.ReadDir(base); len(holders) > maxLocks {
		t.Errorf("there are %d locks", len(holders))
	}
	sweep(base)
	for _, s := range all {
		if _, err := os.Stat(s.Path); err != nil {
			t.Fatalf("a folder went with another: %v", err)
		} else if err := errors.Join(s.Remove(), s.Remove()); err != nil { // the second must not count
			t.Fatal(err)
		} else if _, err := os.Stat(s.Path); err == nil {
			t.Fatalf("%s is left", s.Path)
		}
	}
	if left, _ := os.ReadDir(base); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestAPlantedTempFolderIsRefused(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	dir, err := Temp()
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(dir); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(t.TempDir(), dir); err != nil {
		t.Fatal(err)
	}
	if _, err := NewScratch("workspace"); err == nil || !strings.Contains(err.Error(), dir) {
		t.Fatalf("a link in place of the user's own folder gave %v", err)
	}
}
