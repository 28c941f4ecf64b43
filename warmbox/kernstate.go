package warmbox

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
)

// boxNamePrefix marks our boxes in `kern ps` and in kern's runtime folder.
const boxNamePrefix = "kern-kernel-"

// spareRuntimeDir is kern's runtime folder for a user who has none. Left to itself kern would keep
// each box's overlay on disk, and ending a box would then wait for that disk to sync.
func spareRuntimeDir() string { return "/dev/shm/kern-kernel-" + strconv.Itoa(os.Geteuid()) }

func makeSpareRuntimeDir() bool {
	dir := spareRuntimeDir()
	_ = os.Mkdir(dir, 0o700)
	return isOwnDir(dir)
}

// isOwnDir reports whether dir is a real folder that only this user can write.
func isOwnDir(dir string) bool {
	var st unix.Stat_t
	return unix.Lstat(dir, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR && int(st.Uid) == os.Geteuid() && st.Mode&0o022 == 0
}

// clearKernLeftovers removes what kern kept for those of our boxes whose launcher was killed.
// kern names each entry after the box and the launcher's pid.
func clearKernLeftovers() {
	uid := strconv.Itoa(os.Geteuid())
	for _, state := range []string{
		under(os.Getenv("XDG_RUNTIME_DIR"), "kern"), spareRuntimeDir() + "/kern",
		"/run/user/" + uid + "/kern", "/tmp/kern-" + uid, "/dev/shm/kern-" + uid,
	} {
		if !isOwnDir(state) {
			continue
		}
		for _, kind := range []string{"scratch", "instances", "env"} {
			for _, path := range pathsIn(filepath.Join(state, kind), boxNamePrefix+"*-*") {
				pid, err := strconv.Atoi(path[strings.LastIndexByte(path, '-')+1:])
				if err == nil && pid > 0 && hasEnded(pid) {
					_ = hostdirs.RemoveAll(path) // the next launcher tries again
				}
			}
		}
	}
}

func hasEnded(pid int) bool {
	return errors.Is(unix.Kill(pid, 0), unix.ESRCH) ||
		strings.HasPrefix(valueOf(readSmall("/proc/"+strconv.Itoa(pid)+"/status"), "State", ":"), "Z")
}
