package access

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
)

func TestSensitiveSources(t *testing.T) {
	base := t.TempDir()
	home := filepath.Join(base, "users/me")
	t.Setenv("HOME", home)
	t.Setenv("TMPDIR", filepath.Dir(boxtest.PutFile(t, base+"/temp/file", "")))
	for _, name := range []string{"XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"} {
		t.Setenv(name, "")
	}
	t.Setenv("JUPYTER_RUNTIME_DIR", base+"/jupyter/run")
	folder := func(path string) string { return filepath.Dir(boxtest.PutFile(t, filepath.Join(path, "file"), "")) }
	boxtest.PutLink(t, home+"/.aws", folder(base+"/dotfiles/aws"))
	folder(base + "/backup/.ssh")
	t.Chdir(folder(base + "/sockets")) // a socket's path must be short
	defer boxtest.Must(net.Listen("unix", "docker.sock")).Close()
	scratch := boxtest.Must(hostdirs.NewScratch("workspace"))
	defer func() { _ = scratch.Remove() }()

	for _, path := range []string{
		"/", "/etc", "/etc/passwd", "/proc", "/proc/self", "/sys/kernel", "/dev", "/dev/null", "/run", "/var", "/tmp", "", "a\nb",
		home, home + "/", base + "/users", folder(home + "/.ssh"), home + "/.ssh/file", folder(home + "/.config/gcloud"), home + "/.config",
		base + "/dotfiles", base + "/backup", base + "/sockets", "docker.sock", ".", folder(base + "/jupyter/run"), base + "/jupyter",
		folder(home + "/.local/share/jupyter/runtime"), folder(home + "/.cache/kern"), folder(boxtest.Must(hostdirs.Cache()) + "/roots"),
		boxtest.Must(hostdirs.Temp()), filepath.Dir(filepath.Dir(scratch.Path)), boxtest.PutLink(t, base+"/innocent", home+"/.ssh"),
		folder(home+"/project") + "/..", boxtest.PutLink(t, base+"/loop", base+"/loop"),
	} {
		if _, _, err := ResolveSource(path); !errors.Is(err, ErrRefused) {
			t.Errorf("%q: %v", path, err)
		}
	}
	for _, path := range []string{
		home + "/project", home + "/project/file", folder(home + "/.sshfs"), folder(home + "/.cache/models"), scratch.Path,
		folder(boxtest.Must(hostdirs.Data()) + "/workspaces/one"), "/usr/share", boxtest.PutLink(t, base+"/shortcut", home+"/project"),
	} {
		if _, _, err := ResolveSource(path); err != nil {
			t.Error(err)
		}
	}
}

func TestOnlyTheRecordsOfDeletedFoldersAreForgotten(t *testing.T) {
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	kept, deleted := t.TempDir(), t.TempDir()
	RememberWritten(kept)
	RememberWritten(deleted)
	record := boxtest.Must(writtenRecord(deleted))
	boxtest.RequireOK(t, os.Remove(deleted))
	forgetDeleted(filepath.Dir(record))
	if _, err := os.Stat(record); err == nil || !wasWritten(kept) {
		t.Errorf("the record gave %v, and the other folder %v", err, wasWritten(kept))
	}
}
