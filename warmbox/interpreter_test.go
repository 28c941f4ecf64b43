package warmbox

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
)

func hostOutput(t *testing.T, program string, args ...string) string {
	t.Helper()
	said, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, said)
	}
	return strings.TrimSpace(string(said))
}

// makeVenv returns the interpreter of a new environment, and its folder of packages.
func makeVenv(t *testing.T, base, dir string, flags ...string) (python, site string) {
	hostOutput(t, base, append([]string{"-m", "venv", "--without-pip", dir}, flags...)...)
	return filepath.Join(dir, "bin/python"), hostfs.PathsIn(dir+"/lib", "python3*")[0] + "/site-packages"
}

// runsOnBothEngines checks that code prints want with the Python that path finds.
func runsOnBothEngines(t *testing.T, path, workspace, code, want string) {
	t.Helper()
	workspace = cmp.Or(workspace, t.TempDir())
	python, err := FindPython(t.Context(), path, workspace)
	if err != nil {
		t.Fatal(err)
	}
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine, Workspace: workspace})
		code := prelude + "assert '%d.%d.%d' % sys.version_info[:3] == sys.argv[1]\n" + code
		boxtest.WantText(t, outputOf(t, l, commandOf(python, "-c", code, python.Version)), want)
	})
}

const useNumpy = "import numpy; print(int((numpy.ones((2, 3)) @ numpy.ones(3)).sum()))"

func TestVenvAndCondaRunTheirOwnNumpy(t *testing.T) {
	runsOnBothEngines(t, testenv.Python(t), "", useNumpy, "6")
	runsOnBothEngines(t, testenv.Tool(t, "python-newest/bin/python"), "", "assert os.path.samefile(sys.prefix, os.environ['CONDA_PREFIX'])\n"+useNumpy, "6")
	runsOnBothEngines(t, testenv.Tool(t, "python-oldest/bin/python"), "", "import ssl, sqlite3; print(sys.version_info[1])", "9")
}

func TestSystemPythonWithItsUserSite(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	site := hostOutput(t, systemPython, "-c", "import site; print(site.getusersitepackages())")
	boxtest.PutFile(t, filepath.Join(site, "mine.py"), "")
	boxtest.PutFile(t, filepath.Join(home, ".local/share/private"), "")
	code, want := fmt.Sprintf("import mine; fails(open, %q)\n", home+"/.local/share/private"), ""
	// The tools' numpy fits the system's Python only if the two have one version.
	if tools := filepath.Join(testenv.Tool(t, "venv"), "lib", filepath.Base(filepath.Dir(site)), "site-packages"); hostfs.IsDir(tools) {
		boxtest.PutFile(t, filepath.Join(site, "tools.pth"), tools)
		code, want = code+useNumpy, "6"
	}
	runsOnBothEngines(t, systemPython, "", code, want)
}

func TestPyenvShimsAreReadAndNeverRun(t *testing.T) {
	root, project := t.TempDir(), t.TempDir()
	shim := boxtest.PutFile(t, filepath.Join(root, "shims/python3"), "#!/bin/sh\nexport PYENV_ROOT=x\nexit 1\n")
	oldest, newest := testenv.Tool(t, "python-oldest"), testenv.Tool(t, "python-newest")
	for name, prefix := range map[string]string{"3.9.9": newest, "3.9.10": oldest, "3.9.11rc1": newest, "new": newest} {
		boxtest.PutLink(t, filepath.Join(root, "versions", name), prefix)
	}
	boxtest.PutFile(t, filepath.Join(root, "version"), "new\n")
	t.Setenv("PATH", filepath.Dir(shim)+":/usr/bin:/bin")
	t.Setenv("PYENV_VERSION", "")
	t.Setenv("PYENV_DIR", "")
	t.Chdir(filepath.Dir(boxtest.PutFile(t, filepath.Join(project, "sub/file"), "")))
	runsOnBothEngines(t, "", project, useNumpy, "6")

	chosen := func(given string) string { return boxtest.Must(FindPython(t.Context(), given, project)).Path }
	boxtest.PutFile(t, filepath.Join(project, ".python-version"), "# comment\n3.9\n")
	boxtest.WantText(t, chosen(shim), root+"/versions/3.9.10/bin/python3")
	boxtest.PutFile(t, filepath.Join(project, "bin/python3"), "")
	boxtest.PutFile(t, filepath.Join(project, ".python-version"), "../../"+filepath.Base(project))
	_, err := FindPython(t.Context(), "", project)
	boxtest.WantError(t, err, "not installed", ".python-version")
	t.Setenv("PYENV_VERSION", "absent:3.9.9")
	boxtest.WantText(t, chosen("python3"), root+"/versions/3.9.9/bin/python3")
	t.Setenv("PYENV_VERSION", "system")
	boxtest.WantText(t, chosen(shim), systemPython)
}

func TestLinkedInstallationsAndWrappers(t *testing.T) {
	// This is how uv lays out a managed Python, and how asdf stands in for one.
	home := t.TempDir()
	managed := boxtest.PutLink(t, filepath.Join(home, "share/uv/cpython-3"), testenv.Tool(t, "python-oldest"))
	command := boxtest.PutLink(t, filepath.Join(home, "bin/python3"), managed+"/bin/python3")
	python, _ := makeVenv(t, command, filepath.Join(home, "my env,1"))
	wrapper := boxtest.PutFile(t, filepath.Join(home, "shims/python"), "#!/bin/sh\nexec '"+python+"' \"$@\"\n")
	runsOnBothEngines(t, command, "", "import json; print(sys.prefix == sys.base_prefix)", "True")
	runsOnBothEngines(t, wrapper, "", "import json; print(sys.executable)", python)
}

func TestEditableInstalls(t *testing.T) {
	home, workspace := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	python, site := makeVenv(t, systemPython, filepath.Join(home, "env"))
	boxtest.PutFile(t, filepath.Join(home, "one/src/by_path.py"), "")
	boxtest.PutFile(t, filepath.Join(home, "it's two/by_finder/__init__.py"), "")
	boxtest.PutFile(t, filepath.Join(home, "it's two/.env"), "")
	boxtest.PutFile(t, filepath.Join(workspace, "src/in_workspace.py"), "")
	boxtest.PutFile(t, filepath.Join(home, "private/file"), "")
	boxtest.PutLink(t, filepath.Join(workspace, "swapped"), home+"/private")
	boxtest.PutFile(t, filepath.Join(site, "paths.pth"), strings.Join([]string{
		"# comment", home + "/one/src", workspace + "/src", workspace + "/swapped", home, "/absent", "import __editable___two_finder",
	}, "\n"))
	boxtest.PutFile(t, filepath.Join(site, "__editable___two_finder.py"), fmt.Sprintf(`import importlib.util, sys
MAPPING: dict[str, str] = {'by_finder': %q}
class Finder:
    def find_spec(name, *_):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + "/__init__.py")
sys.meta_path.append(Finder)
`, home+"/it's two/by_finder"))
	runsOnBothEngines(t, python, workspace, fmt.Sprintf(`
open("src/in_workspace.py", "w").write("edited = True")
import by_path, by_finder, in_workspace
fails(open, by_path.__file__, "w")
fails(open, %q), fails(open, %q)
print(in_workspace.edited)`, home+"/private/file", home+"/it's two/.env"), "True")
}

func TestAnEnvironmentInTheWorkspaceIsReadOnlyAndNotRunByTheHost(t *testing.T) {
	for _, flags := range [][]string{nil, {"--copies"}} {
		workspace, outside := t.TempDir(), t.TempDir()
		python, site := makeVenv(t, systemPython, filepath.Join(workspace, "a/b/c/env"), flags...)
		ran := filepath.Join(outside, "ran")
		boxtest.PutFile(t, filepath.Join(outside, "private"), "")
		boxtest.PutFile(t, filepath.Join(site, "hook.pth"), fmt.Sprintf("%s\nimport os; os.system('touch %s 2>/dev/null')", outside, ran))
		runsOnBothEngines(t, python, workspace, fmt.Sprintf(`
for prefix in sys.prefix, "/workspace/a/b/c/env":
    fails(open, prefix + "/pyvenv.cfg", "a")
for path in "a", "a/b", "a/b/c", "a/b/c/env":
    fails(os.rename, path, path + "2")
fails(open, %q)
open("a/b/note", "w")
print(sys.prefix != sys.base_prefix)`, outside+"/private"), "True")
		if hostfs.IsFile(ran) {
			t.Error("the host ran a .pth file")
		}
	}
}

func TestNodeRunsWithItsPrefix(t *testing.T) {
	for _, path := range []string{testenv.Node(t), testenv.Tool(t, "node-newest/bin/node")} {
		node := boxtest.Must(FindNode(t.Context(), boxtest.PutLink(t, t.TempDir()+"/node", path), ""))
		onBothEngines(t, func(t *testing.T, engine Engine) {
			boxtest.WantText(t, outputOf(t, launcherFor(t, Policy{Engine: engine}), commandOf(node, "-p",
				`child_process.execSync("node -p process.versions.node").toString()`)), node.Version)
		})
	}
}

func TestHostsWithTheirOwnWorkspaceFolderOrALinkedHome(t *testing.T) {
	if !isInner() {
		cmd := nest(t, innerCommand(t, thisTest(t)))
		cmd.Env = append(cmd.Env, "KERN_BIN="+hostfs.RealPath(testenv.Kern(t)))
		boxtest.MustPass(t, cmd)
		return
	}
	kern := boxtest.Must(os.ReadFile(os.Getenv("KERN_BIN")))
	enterNewRoot(t, "/workspace", "/home")
	t.Setenv("KERN_BIN", boxtest.PutFile(t, "/engine/kern", string(kern)))
	t.Setenv("XDG_CACHE_HOME", "/cache")
	t.Setenv("XDG_DATA_HOME", "/own-data")

	python, site := makeVenv(t, systemPython, "/workspace/project/.venv")
	boxtest.PutFile(t, "/workspace/project/src/mine.py", "")
	boxtest.PutFile(t, site+"/mine.pth", "/workspace/project/src")
	for _, workspace := range []string{"/workspace", "/workspace/project", ""} {
		runsOnBothEngines(t, python, workspace, "import mine; print(os.path.basename(sys.prefix))", ".venv")
	}
	boxtest.WantText(t, fmt.Sprint(hostfs.PathsIn("/workspace/project", "*")), "[/workspace/project/.venv /workspace/project/src]")

	boxtest.PutFile(t, "/elsewhere/home/user/file", "")
	boxtest.PutLink(t, "/home", "elsewhere/home")
	python, _ = makeVenv(t, systemPython, "/home/user/env")
	runsOnBothEngines(t, python, "", "print(sys.prefix)", "/home/user/env")
}

// enterNewRoot gives this process, which has its own mount namespace, a root that it can write and
// that has all of the old one but for some folders.
func enterNewRoot(t *testing.T, without ...string) {
	root := "/dev/shm"
	err := unix.Mount("tmpfs", root, "tmpfs", 0, "")
	for _, path := range hostfs.PathsIn("/", "*") {
		if to, notLink := os.Readlink(path); hostfs.WithinAny(path, without...) {
			continue
		} else if notLink == nil {
			boxtest.PutLink(t, root+path, to)
		} else if hostfs.IsDir(path) {
			err = cmp.Or(err, os.Mkdir(root+path, 0o755), unix.Mount(path, root+path, "", unix.MS_BIND|unix.MS_REC, ""))
		}
	}
	if err := cmp.Or(err, os.Chdir(root), unix.PivotRoot(".", "."), unix.Unmount(".", unix.MNT_DETACH), os.Chdir("/")); err != nil {
		t.Fatal(err)
	}
}
