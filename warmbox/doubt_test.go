package warmbox

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
)

func TestAnEnvironmentThatACellMadeOrChoseShowsNoOtherProject(t *testing.T) {
	base := hostfs.RealPath(t.TempDir())
	workspace, out, other := base+"/work", base+"/out", base+"/other"
	for _, name := range []string{"pyproject.toml", ".env", "sibling.py"} {
		boxtest.PutFile(t, filepath.Join(other, name), "")
	}
	// The last is the top of the other project itself.
	for _, venv := range []string{workspace + "/.venv", out + "/env", base + "/pyenv/versions/theirs", other} {
		_, site := makeVenv(t, systemPython, venv)
		boxtest.PutFile(t, site+"/sibling.pth", other)
	}
	boxtest.PutLink(t, workspace+"/linked", other)
	boxtest.PutFile(t, workspace+"/.python-version", "theirs")
	shim := boxtest.PutFile(t, base+"/pyenv/shims/python3", "#!/bin/sh\nexport PYENV_ROOT\n")
	t.Setenv("PATH", workspace+"/.venv/bin:/usr/bin:/bin")
	t.Setenv("PYENV_VERSION", "")
	t.Setenv("PYENV_DIR", workspace)

	policy := Policy{Engine: EngineBuiltin, Workspace: workspace, Mounts: []Mount{{Source: out, Target: "/out"}}}
	for _, given := range []string{"", workspace + "/.venv/bin/python", out + "/env/bin/python", shim, workspace + "/linked/bin/python"} {
		python := boxtest.Must(policy.FindPython(t.Context(), given))
		l := launcherFor(t, policy, python)
		look := commandOf(python, "-c", "import os, sys; print(sys.prefix != sys.base_prefix, os.path.exists(sys.argv[1]))", other+"/.env")
		boxtest.WantText(t, outputOf(t, l, look), "True False")
		boxtest.WantText(t, fmt.Sprint(l.Unseen()), "["+other+"]")
		if strings.Contains(given, "linked") {
			boxtest.WantError(t, errors.New(strings.Join(l.Warnings(), "")), "a link that a cell could have made", other)
		}

		boxtest.RequireOK(t, l.AllowPath(t.Context(), boxtest.Must(ResolvePath(other, true))))
		outputOf(t, l, commandOf(python, "-c", "import sibling"))
		boxtest.WantText(t, fmt.Sprint(l.Unseen()), "[]")
	}
}

func TestTheHostRunsNoProgramThatALinkInTheWorkspaceLeadsTo(t *testing.T) {
	workspace, earlier := t.TempDir(), filepath.Dir(boxtest.PutFile(t, t.TempDir()+"/bin/file", ""))
	for _, name := range []string{"python3", "node"} { // which fail if they are run
		boxtest.RequireOK(t, hostfs.CopyProgram("/bin/false", filepath.Join(earlier, name)))
		boxtest.PutLink(t, filepath.Join(workspace, "bin", name), filepath.Join(earlier, name))
	}
	_, err := FindPython(t.Context(), workspace+"/bin/python3", workspace)
	boxtest.WantError(t, err, "a cell may have chosen", "PATH")
	node, err := FindNode(t.Context(), workspace+"/bin/node", workspace)
	boxtest.RequireOK(t, err)
	if node.Installation() != nil {
		t.Error("it counts as an installation that no cell wrote")
	}
}

func TestAnInstallationLeavesOutItsEnvironment(t *testing.T) {
	workspace := t.TempDir()
	path, _ := makeVenv(t, systemPython, workspace+"/.venv", "--copies")
	base := boxtest.Must(FindPython(t.Context(), path, workspace)).Installation()
	c := commandOf(base, "-c", "import os, sys; print(sys.prefix, os.path.exists(sys.argv[1]))", workspace)
	c.Bare = true
	boxtest.WantText(t, outputOf(t, launcherFor(t, Policy{Engine: EngineBuiltin, Workspace: workspace}), c), "/usr False")
}
