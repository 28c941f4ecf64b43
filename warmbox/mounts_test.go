package warmbox

import (
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
)

func TestWhatTheHostRunsLaterIsReadOnly(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		workspace := t.TempDir()
		boxtest.PutFile(t, filepath.Join(workspace, ".git"), "gitdir: meta/deep/repo\n")
		boxtest.PutFile(t, filepath.Join(workspace, "meta/deep/repo/config"), "")
		boxtest.PutFile(t, filepath.Join(workspace, "vendor/lib/.git/config"), "")
		boxtest.PutFile(t, filepath.Join(workspace, "other-env/pyvenv.cfg"), "")
		l := launcherFor(t, Policy{Engine: engine, Workspace: workspace, DepsReadOnly: true})
		checkIn(t, l, `
for path in ".git", "meta/deep/repo/config", "vendor/lib/.git/hook", "other-env/x.pth", ".deps/x.py":
    fails(open, path, "w")
for path in ".git", "meta", "meta/deep", "meta/deep/repo", "vendor", "vendor/lib", "vendor/lib/.git", ".deps":
    fails(os.rename, path, path + ".old")
fails(os.unlink, ".git")
fails(os.link, "vendor/lib/.git/config", "alias")
open("vendor/lib/code.py", "w").close()
`)
		setup := shellCommand("touch .deps/x.py && ! touch vendor/lib/.git/hook")
		setup.Setup = true
		outputOf(t, l, setup)
	})
}

func TestARepositoryMadeLaterIsGuardedFromTheNextBox(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		workspace := t.TempDir()
		l := launcherFor(t, Policy{Engine: engine, Workspace: workspace})
		boxtest.PutFile(t, filepath.Join(workspace, ".git/config"), "")
		checkIn(t, l, `fails(open, ".git/config", "w")`)
	})
}

func TestMounts(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		base := filepath.Join(t.TempDir(), `a b:c,d="e" -v`)
		t.Setenv("XDG_DATA_HOME", filepath.Join(base, "own"))
		data, out, workspace := filepath.Join(base, "data"), filepath.Join(base, "out"), filepath.Join(base, "work")
		for _, dir := range []string{data, out, workspace} {
			boxtest.PutFile(t, filepath.Join(dir, "file"), "text")
		}
		plain := filepath.Dir(boxtest.PutFile(t, filepath.Join(t.TempDir(), `x,ro "y" \z`, "file"), "text"))
		targets := []string{"/my data,x=1", "/odd:name", "/tmp/in/here", "/home/box/.cache", "/workspace/inner", "/etc/app"}
		mounts := []Mount{{Source: out, Target: "/out"}, {Source: data + "/file", Target: "/one/file", ReadOnly: true},
			{Source: plain, Target: "/plain", ReadOnly: true}}
		for _, target := range targets {
			mounts = append(mounts, Mount{Source: data, Target: target, ReadOnly: true})
		}
		checkIn(t, launcherFor(t, Policy{Engine: engine, Workspace: workspace, Mounts: mounts}), `
for folder in sys.argv[1:] + ["/one", "/plain"]:
    assert open(folder + "/file").read() == "text", folder
    fails(open, folder + "/file", "w")
open("/out/file", "w").write("changed")
`, targets...)
		boxtest.WantText(t, hostfs.ReadSmall(filepath.Join(out, "file")), "changed")
	})
}

func TestAMountSwappedForALinkIsNotFollowed(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		workspace, elsewhere := t.TempDir(), t.TempDir()
		data := filepath.Dir(boxtest.PutFile(t, filepath.Join(workspace, "data/file"), ""))
		policy := Policy{Engine: engine, Workspace: workspace, Mounts: []Mount{{Source: data, Target: "/data"}}}
		l := launcherFor(t, policy)
		outputOf(t, l, shellCommand(`mv data old && ln -s "$1" data`, elsewhere))
		_, err := l.Start(t.Context(), shellCommand("true"))
		boxtest.WantError(t, err, "replaced by a link")
		_, err = NewLauncher(policy)
		boxtest.WantError(t, err, "a link that a cell could have made", elsewhere)
	})
}

func TestAFolderWithAMountInside(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		if !isInner() {
			boxtest.MustPass(t, nest(t, innerCommand(t, thisTest(t))))
			return
		}
		data := t.TempDir()
		boxtest.PutFile(t, filepath.Join(data, "top"), "text")
		boxtest.PutLink(t, filepath.Join(data, "lib/link"), "../top")
		inner := filepath.Dir(boxtest.PutFile(t, filepath.Join(data, "lib/inner/covered"), ""))
		if err := unix.Mount("tmpfs", inner, "tmpfs", 0, ""); err != nil {
			t.Fatal(err)
		}
		defer func() { _ = unix.Unmount(inner, unix.MNT_DETACH) }()
		boxtest.PutFile(t, filepath.Join(inner, "file"), "text")
		checkIn(t, launcherFor(t, Policy{Engine: engine, Mounts: []Mount{{Source: data, Target: "/data", ReadOnly: true}}}), `
for path in "/data/top", "/data/lib/link", "/data/lib/inner/file":
    assert open(path).read() == "text"
    fails(open, path, "w")
`)
		outputOf(t, launcherFor(t, Policy{Engine: engine, Workspace: data}), shellCommand("touch lib/inner/made"))
	})
}
