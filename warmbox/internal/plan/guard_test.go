package plan

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
)

func TestASearchThatRunsOutSaysSo(t *testing.T) {
	workspace := hostfs.RealPath(t.TempDir())
	boxtest.PutFile(t, filepath.Join(workspace, ".venv/pyvenv.cfg"), "")
	for i := range 8 {
		boxtest.PutFile(t, filepath.Join(workspace, fmt.Sprint(i), "file"), "")
	}
	for _, s := range []guardSearch{{root: workspace, entries: 4, folders: 100}, {root: workspace, entries: 100, folders: 4}} {
		s.run()
		boxtest.WantText(t, strings.Join(s.found, " "), workspace+"/.venv")
		boxtest.WantError(t, errors.New(strings.Join(s.warnings(), "")), "Not all of", "too many files")
	}
}

func TestAClosedFolderHidesNoRepository(t *testing.T) {
	if boxtest.RanWithoutCapabilities(t) {
		return
	}
	workspace := hostfs.RealPath(t.TempDir())
	git, vendor := filepath.Join(workspace, "vendor/lib/.git"), filepath.Join(workspace, "vendor")
	boxtest.PutFile(t, git+"/config", "")
	boxtest.RequireOK(t, os.Chmod(vendor, 0))
	defer func() { _ = os.Chmod(vendor, 0o700) }()
	got := guards([]Mount{{Source: workspace, Target: layout.Workspace}}, []string{git})
	if !slices.Equal(got, []Mount{{Source: vendor, Target: "/workspace/vendor", ReadOnly: true}}) {
		t.Errorf("%+v", got)
	}
}
