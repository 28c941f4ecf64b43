package cgroup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/layout"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
)

const systemdTimeout = time.Minute

// IsV2 reports whether the host has cgroup v2 alone. Beside version 1, that holds no controller.
func IsV2() bool {
	var fs unix.Statfs_t
	return unix.Statfs(layout.Cgroup, &fs) == nil && fs.Type == unix.CGROUP2_SUPER_MAGIC
}

// Of returns the folder of a process's group. process is a pid, or "self".
func Of(process string) string { return In(hostfs.ReadSmall("/proc/" + process + "/cgroup")) }

// In returns the folder of the group that the text of a /proc/PID/cgroup names, or "".
func In(table string) string { return hostfs.Under(layout.Cgroup, parse.ValueOf(table, "0", "::")) }

func hasController(dir, name string) bool {
	return slices.Contains(strings.Fields(hostfs.ReadSmall(dir+"/cgroup.controllers")), name)
}

// findDelegated returns the group that this program may divide: its own, or else the one above that.
func findDelegated() (string, error) {
	if !IsV2() {
		return "", errors.New("this host uses cgroup v1, and only v2 can be delegated")
	}
	own := Of("self")
	if filepath.Base(own) == hostLeaf {
		own = filepath.Dir(own)
	}
	err := checkDelegated(own)
	if err == nil {
		return own, nil
	}
	// Boxes must not slip out from under a limit, so the group above serves only where its own has none.
	if above := filepath.Dir(own); above != layout.Cgroup && !isLimited(own) && checkDelegated(above) == nil {
		return above, nil
	}
	return "", err
}

func checkDelegated(dir string) error {
	if !hostfs.Within(dir, layout.Cgroup) {
		return errors.New("this program's cgroup is not under " + layout.Cgroup)
	}
	for _, name := range []string{"", "/cgroup.procs", "/cgroup.subtree_control"} {
		if err := unix.Access(dir+name, unix.W_OK); errors.Is(err, unix.EROFS) {
			return errors.New(layout.Cgroup + " is read-only, as in most containers")
		} else if err != nil {
			return fmt.Errorf("the cgroup %s is not delegated to this user", dir)
		}
	}
	// Root may write every group, and a user all those of their own systemd. Those are still systemd's.
	if u, found := unitOf(dir); hasSystemd() && (found || hostfs.IsRoot()) && !u.delegates() {
		return fmt.Errorf("the cgroup %s is not in a systemd unit with Delegate=yes", dir)
	}
	if !hasController(dir, "memory") || !hasController(dir, "pids") {
		return fmt.Errorf("the cgroup %s lacks the memory or the pids controller", dir)
	}
	return nil
}

// isLimited takes a limit that cannot be read for one that is set.
func isLimited(dir string) bool {
	return slices.ContainsFunc([]string{"/memory.max", "/memory.high", "/cpu.max"}, func(name string) bool {
		limit, err := os.ReadFile(dir + name)
		return parse.LeadingNumber(limit) > 0 || err != nil && !errors.Is(err, os.ErrNotExist)
	})
}

func hasSystemd() bool { return hostfs.IsDir("/run/systemd/system") }

// unit is a service or a scope of systemd's.
type unit struct {
	name   string
	ofUser bool // its manager is the user's own
}

// unitOf returns the innermost unit that holds a group.
func unitOf(dir string) (u unit, found bool) {
	for name := range strings.SplitSeq(dir, "/") {
		if strings.HasSuffix(name, ".service") || strings.HasSuffix(name, ".scope") {
			u, found = unit{name: strings.TrimPrefix(name, "_"), ofUser: u.ofUser || isUserManager(u.name)}, true
		}
	}
	return u, found
}

func isUserManager(name string) bool { return strings.HasPrefix(name, "user@") }

// answers holds what systemd has said of each unit.
var answers sync.Map

// delegates reports whether the unit has Delegate=yes. What a user's manager was given is its own to divide.
func (u unit) delegates() bool {
	if u.name == "" || isUserManager(u.name) {
		return false
	}
	if strings.HasSuffix(u.name, ".scope") { // as every terminal is, where a file saves starting a program
		value := parse.ValueOf(hostfs.ReadSmall(runtimeDir(u.ofUser)+"/systemd/transient/"+u.name), "Delegate", "=")
		return value != "" && value != "no"
	}
	if answer, known := answers.Load(u); known {
		return answer == true
	}
	said, err := askSystemd(u.ofUser, "systemctl", "show", "--property=Delegate", "--", u.name)
	answer := parse.ValueOf(said, "Delegate", "=") == "yes"
	if err == nil {
		answers.Store(u, answer)
	}
	return answer
}

func runtimeDir(ofUser bool) string {
	if ofUser {
		return "/run/user/" + strconv.Itoa(os.Geteuid())
	}
	return "/run"
}

// askSystemd runs one of systemd's programs, from the system's own folders: a cell may write those on PATH.
func askSystemd(ofUser bool, program string, args ...string) (string, error) {
	dirs := []string{"/usr/bin/", "/bin/", "/run/current-system/sw/bin/"}
	at := slices.IndexFunc(dirs, func(dir string) bool { return hostfs.IsProgram(dir + program) })
	if at < 0 {
		return "", fmt.Errorf("%s was not found", program)
	}
	if ofUser {
		args = append([]string{"--user"}, args...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), systemdTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, dirs[at]+program, args...)
	cmd.Dir, cmd.Env = "/", []string{"XDG_RUNTIME_DIR=" + runtimeDir(ofUser)}
	said, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %.200s", program, err, strings.TrimSpace(string(said)))
	}
	return string(said), nil
}

// scopeMu keeps two launchers from asking for a scope at once.
var scopeMu sync.Mutex

// EnterScope asks systemd to move this program from a terminal's or a login's scope to a delegated one
// of its own, and reports whether it is in one now. It leaves no service, and no group that has a limit.
func EnterScope() (entered bool, err error) {
	scopeMu.Lock()
	defer scopeMu.Unlock()
	pid, own := strconv.Itoa(os.Getpid()), Of("self")
	name := prefix + pid + ".scope"
	u, _ := unitOf(own)
	if u.name == name {
		return true, nil
	}
	if !IsV2() || !hasSystemd() || !strings.HasSuffix(u.name, ".scope") || isLimited(own) {
		return false, nil
	}
	_, err = askSystemd(!hostfs.IsRoot(), "busctl", "call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
		"org.freedesktop.systemd1.Manager", "StartTransientUnit", "ssa(sv)a(sa(sv))", name, "fail",
		"3", "PIDs", "au", "1", pid, "Delegate", "b", "true", "CollectMode", "s", "inactive-or-failed", "0")
	if err != nil {
		return false, fmt.Errorf("systemd gave this program no scope (%w)", err)
	}
	// The answer says only that the job is queued.
	for end := time.Now().Add(systemdTimeout); time.Now().Before(end); time.Sleep(2 * time.Millisecond) {
		if filepath.Base(Of("self")) == name {
			// systemd hands the controllers down before it moves a process.
			return true, nil
		}
	}
	return false, errors.New("systemd did not move this program to its scope")
}
