package plan

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
)

func TestACopyOfEtcLeavesOutWhatMayBeSecret(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	copied := map[string]bool{
		"m2.conf": true, "logging/simple.properties": true, "closed/file": false,
		"settings.xml": false, "settings.xml.dpkg-old": false, ".settings.xml.swp": false, "Renviron.site~": false,
	}
	for name := range copied {
		if err := writeNew(filepath.Join(from, name), "text"); err != nil {
			t.Fatal(err)
		}
	}
	for dir, mode := range map[string]os.FileMode{from: 0o755, from + "/closed": 0o754} {
		if err := os.Chmod(dir, mode); err != nil {
			t.Fatal(err)
		}
	}
	if err := copyPublic(from, to, true); err != nil {
		t.Fatal(err)
	}
	for name, want := range copied {
		if got := hostfs.IsFile(filepath.Join(to, name)); got != want {
			t.Errorf("%s: copied is %v", name, got)
		}
	}
}
