package warmbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/hostdirs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
)

// innerVariable marks a copy of this test program that another copy started, for a test that
// needs a host of its own: another user, a namespace, or one to kill.
const innerVariable = "WARMBOX_TEST_INNER"

func TestMain(m *testing.M) {
	if isInner() {
		m.Run()
		return
	}
	dir := boxtest.Must(os.MkdirTemp("", "warmbox"))
	defer func() { _ = hostdirs.RemoveAll(dir) }()
	for _, name := range []string{"XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"} {
		_ = os.Setenv(name, filepath.Join(dir, name))
	}
	m.Run()
}

func isInner() bool { return os.Getenv(innerVariable) != "" }

// innerCommand runs the tests that match pattern in a copy of this program.
func innerCommand(t *testing.T, pattern string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), boxtest.Must(os.Executable()), "-test.v", "-test.run="+pattern)
	cmd.Env = append(os.Environ(), innerVariable+"=1", "GORACE=atexit_sleep_ms=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	return cmd
}

// thisTest is the pattern that matches only t.
func thisTest(t *testing.T) string { return "^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$" }

// nest makes cmd the root of new user and mount namespaces, where it can change what it likes.
func nest(t *testing.T, cmd *exec.Cmd) *exec.Cmd {
	cmd.Env = append(cmd.Env, "TMPDIR="+t.TempDir(), "XDG_RUNTIME_DIR="+t.TempDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	return cmd
}

// descendantsOf returns the host's pids of the live processes below pid.
func descendantsOf(pid int) []int {
	var all []int
	for _, task := range hostfs.PathsIn(fmt.Sprintf("/proc/%d/task", pid), "*") {
		for _, word := range strings.Fields(hostfs.ReadSmall(task + "/children")) {
			child := int(parse.LeadingNumber([]byte(word)))
			all = append(append(all, child), descendantsOf(child)...)
		}
	}
	return all
}

func hasEnded(pid int) bool {
	state := parse.ValueOf(hostfs.ReadSmall(fmt.Sprintf("/proc/%d/status", pid)), "State", ":")
	return state == "" || state[0] == 'Z'
}
