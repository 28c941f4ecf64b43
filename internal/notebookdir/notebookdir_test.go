package notebookdir

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

func TestASensitiveFolderGetsALastingWorkspace(t *testing.T) {
	data := t.TempDir()
	t.Setenv("XDG_DATA_HOME", data)
	var cfg cellrunner.Config
	notice, err := Use(&cfg, "/etc")
	want := filepath.Join(data, "kern-kernel", "workspaces", "etc-2824684d") // users keep files under this name
	if err != nil || cfg.Workspace != want || !strings.Contains(notice, want) {
		t.Errorf("got %q, %q, %v", cfg.Workspace, notice, err)
	}
	cfg = cellrunner.Config{}
	dir := t.TempDir()
	if notice, err := Use(&cfg, dir); err != nil || notice != "" || cfg.Workspace != dir {
		t.Errorf("got %q, %q, %v", cfg.Workspace, notice, err)
	}
}
