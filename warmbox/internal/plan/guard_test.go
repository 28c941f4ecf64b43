package plan

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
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
	if hostfs.IsRoot() { // no folder is closed to root, unless it has no capabilities
		cmd := exec.CommandContext(t.Context(), boxtest.Must(os.Executable()), "-test.v", "-test.run=^"+t.Name()+"$")
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: 1, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: 1, Size: 1}},
		}
		boxtest.MustPass(t, cmd)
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
