package access

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
)

func TestOnlyAWhollyPublicFolderOfEtcPasses(t *testing.T) {
	etc := t.TempDir()
	for _, name := range []string{"app/conf.d/a", "mixed/deep/password", "closed/inner/a", "ssl/private/key", "piped/a"} {
		boxtest.PutFile(t, etc+"/"+name, "")
	}
	boxtest.RequireOK(t, os.Chmod(etc+"/mixed/deep/password", 0o640))
	boxtest.RequireOK(t, os.Chmod(etc+"/closed", 0o750))
	boxtest.RequireOK(t, unix.Mkfifo(etc+"/piped/fifo", 0o644))
	boxtest.WantText(t, etcObjection(etc, etc+"/app"), "")
	for name, want := range map[string]string{
		"mixed": "deep/password", "closed": "not every user", "closed/inner": "not every user", "ssl": "credentials", "piped": "pipe",
	} {
		if why := etcObjection(etc, etc+"/"+name); !strings.Contains(why, want) {
			t.Errorf("%s: got %q, want %q", name, why, want)
		}
	}
}
