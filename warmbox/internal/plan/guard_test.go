package plan

import (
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

func TestTheUsualEnvironmentIsFoundAmongManyFiles(t *testing.T) {
	workspace := hostfs.RealPath(t.TempDir())
	first := boxtest.PutFile(t, filepath.Join(workspace, "first"), "")
	for i := range 8 * guardEntries {
		if i == 4*guardEntries {
			boxtest.PutFile(t, filepath.Join(workspace, ".venv/pyvenv.cfg"), "")
		}
		boxtest.RequireOK(t, os.Link(first, fmt.Sprint(first, i)))
	}
	var s guardSearch
	s.run(workspace)
	boxtest.WantText(t, strings.Join(s.found, " "), workspace+"/.venv")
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
