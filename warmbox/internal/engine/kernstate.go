package engine

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/access"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
)

// boxNamePrefix marks our boxes in `kern ps` and in kern's runtime folder.
const boxNamePrefix = "kern-kernel-"

func makeSpareRuntimeDir() bool {
	dir := access.SpareRuntimeDir()
	_ = os.Mkdir(dir, 0o700)
	return isOwnDir(dir)
}

// isOwnDir reports whether dir is a real folder that only this user can write.
func isOwnDir(dir string) bool {
	var st unix.Stat_t
	return unix.Lstat(dir, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR && int(st.Uid) == os.Geteuid() && st.Mode&0o022 == 0
}

// clearKernLeftovers removes what kern kept for those of our boxes whose launcher was killed.
// kern names each entry after the box and the launcher's pid, and writes it as .NAME.tmp first.
func clearKernLeftovers() {
	uid := strconv.Itoa(os.Geteuid())
	for _, state := range []string{
		hostfs.Under(os.Getenv("XDG_RUNTIME_DIR"), "kern"), access.SpareRuntimeDir() + "/kern",
		"/run/user/" + uid + "/kern", "/tmp/kern-" + uid, "/dev/shm/kern-" + uid,
	} {
		if !isOwnDir(state) {
			continue
		}
		for _, kind := range []string{"scratch", "instances", "env"} {
			dir := filepath.Join(state, kind)
			for _, path := range append(hostfs.PathsIn(dir, boxNamePrefix+"*-*"), hostfs.PathsIn(dir, "."+boxNamePrefix+"*-*.tmp")...) {
				pid, err := strconv.Atoi(strings.TrimSuffix(path[strings.LastIndexByte(path, '-')+1:], ".tmp"))
				if err == nil && pid > 0 && hostfs.HasEnded(pid) {
					_ = hostdirs.RemoveAll(path) // the next launcher tries again
				}
			}
		}
	}
}
