package watch

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
)

func TestCapsAreReadBackFromTheBoxsOwnCgroups(t *testing.T) {
	root := t.TempDir()
	host, scope := filepath.Join(root, "user/host"), filepath.Join(root, "user/scope")
	boxtest.PutFile(t, filepath.Join(root, "user/pids.max"), "100\n") // shared with the host
	boxtest.PutFile(t, filepath.Join(scope, "memory.max"), "134217728\n")
	boxtest.PutFile(t, filepath.Join(scope, "box/memory.max"), "max\n")
	boxtest.PutFile(t, filepath.Join(scope, "box/cpu.max"), "50000 100000\n")
	caps := Caps{Memory: 128 << 20, Pids: 256, CPUs: 0.5}
	found := readCaps(filepath.Join(scope, "box"), host, &caps)
	if !caps.HardMemory || caps.HardPids || !caps.HardCPUs || found.NewKill() {
		t.Errorf("%+v", caps)
	}
	boxtest.PutFile(t, filepath.Join(scope, "memory.events"), "oom 3\noom_kill 1\noom_group_kill 0\n")
	if !found.NewKill() || found.NewKill() {
		t.Error("a kill must be reported once")
	}
	if found.IsGone() || os.RemoveAll(scope) != nil || !found.IsGone() {
		t.Error("a cgroup is gone when its folder is")
	}
	if found.EndedBox(true) {
		t.Error("kern's verdict on a kill that the box outlived explains no later one")
	}
	if unread := (&Cgroup{dir: scope}); !unread.EndedBox(true) || unread.EndedBox(false) {
		t.Error("kern's verdict must stand for a cgroup that went unread")
	}
}

func TestACgroupThatCannotBeReadIsLeftToTheWatchdog(t *testing.T) {
	box := t.TempDir()
	boxtest.PutFile(t, box+"/memory.max", "134217728\n")
	for _, dirs := range [][2]string{{"", box}, {box, ""}, {"", ""}} {
		if caps := (Caps{Memory: 128 << 20}); readCaps(dirs[0], dirs[1], &caps) != nil || caps.HardMemory {
			t.Errorf("%q: %+v", dirs, caps)
		}
	}
}

func TestANewCapReachesTheScopeAroundTheBox(t *testing.T) {
	slice := filepath.Join(t.TempDir(), "all.slice")
	box := filepath.Join(slice, "one.scope/box")
	for dir := box; dir != filepath.Dir(slice); dir = filepath.Dir(dir) {
		boxtest.PutFile(t, dir+"/memory.max", "134217728\n")
	}
	found := readCaps(box, filepath.Dir(slice), &Caps{Memory: 128 << 20})
	boxtest.RequireOK(t, found.SetMemory(256<<20))
	for dir, want := range map[string]string{box: "268435456", filepath.Dir(box): "285212672", slice: "134217728\n"} {
		boxtest.WantText(t, string(boxtest.Must(os.ReadFile(dir+"/memory.max"))), want)
	}
}
