package access

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/atomicfile"
	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
)

// writtenRecord names the file which says that cells have been given dir to write, and holds that path.
// A later folder at the same path is another folder. The extension has the format's version.
func writtenRecord(dir string) (string, error) {
	var st unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, dir, 0, unix.STATX_INO|unix.STATX_BTIME, &st); err != nil {
		return "", err
	}
	data, err := hostdirs.Data()
	sum := sha256.Sum256(fmt.Appendln(nil, dir, st.Ino, st.Btime.Sec, st.Btime.Nsec))
	return filepath.Join(data, "written", fmt.Sprintf("%x.v1", sum[:16])), err
}

// RememberWritten records that cells can write the folder at a real path, which ResolveSource has accepted.
// Nothing that they leave there then makes it refuse the folder.
func RememberWritten(dir string) {
	record, err := writtenRecord(dir)
	if err != nil || unix.Access(record, unix.F_OK) == nil || os.MkdirAll(filepath.Dir(record), 0o700) != nil {
		return
	}
	_ = atomicfile.Write(record, []byte(dir), 0o600)    // without it, the folder is only refused more readily
	if strings.HasPrefix(filepath.Base(record), "00") { // one time in 256
		forgetDeleted(filepath.Dir(record))
	}
}

func forgetDeleted(records string) {
	for _, record := range hostfs.PathsIn(records, "*.v1") {
		dir := hostfs.ReadSmall(record)
		if _, err := os.Lstat(dir); dir != "" && errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(record) // the next round tries again
		}
	}
}

func wasWritten(dir string) bool {
	record, err := writtenRecord(dir)
	return err == nil && unix.Access(record, unix.F_OK) == nil
}
