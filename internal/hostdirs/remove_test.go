package hostdirs

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestADeepClosedTreeIsRemovedWithFewDescriptors(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	outside, top := t.TempDir(), t.TempDir()
	must(os.WriteFile(outside+"/kept", nil, 0o600))
	dir, err := unix.Open(top, unix.O_RDONLY, 0)
	for range 3000 {
		must(errors.Join(err, unix.Mkdirat(dir, "deeper", 0o700), unix.Symlinkat(outside, dir, "link")))
		above := dir
		dir, err = unix.Openat(above, "deeper", unix.O_RDONLY, 0)
		must(errors.Join(unix.Fchmod(above, 0), unix.Close(above)))
	}
	must(unix.Close(dir))

	var limit unix.Rlimit
	must(unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	must(unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 64, Max: limit.Max}))
	must(errors.Join(RemoveAll(top), unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)))
	if _, err := os.Lstat(top); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the tree is still there: %v", err)
	}
	_, err = os.Stat(outside + "/kept")
	must(err)
}
