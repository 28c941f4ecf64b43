package engine

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// Whatever this host has, kern is started as on one with cgroup v2. The host must then learn which
// process is the box's PID 1, whose cgroup it reads, and kern must answer on the verdict's pipe.
// The caps themselves need a real cgroup, and are tested in tests/guest.
func TestKernStartedForCgroups(t *testing.T) {
	t.Setenv("KERN_BIN", testenv.Kern(t))
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	dir := hostfs.RealPath(t.TempDir())
	config := &Config{Name: Kern, Memory: 64 << 20, Pids: 16, Writable: []string{dir}}
	choice := boxtest.Must(Choose(config))
	defer choice.Close()
	e := choice.first.(*kernEngine)
	e.cgroups, e.env = true, kernEnv(config, true)
	spec := &reaper.Spec{Argv: []string{"/bin/sleep", "100"}, Dir: "/"}
	view := boxtest.Must(plan.New(plan.Request{Workspace: dir}))
	view.Memory = config.Memory
	how := boxtest.Must(e.Prepare(view, spec, Alone))
	started := boxtest.Must(Start(t.Context(), how, spec, false))
	defer reaper.CloseAll(append(started.Streams.List(), started.Handles.List()...))
	defer started.Child.Close()

	pids := parse.ValueOf(hostfs.ReadSmall(fmt.Sprintf("/proc/%d/status", started.InitPid)), "NSpid", ":")
	if !strings.HasSuffix(pids, "\t1") {
		t.Errorf("process %d has the pids %q, and is no box's PID 1", started.InitPid, pids)
	}
	started.Child.Disconnect()
	started.Child.Wait()
	if n, err := unix.IoctlGetInt(started.Child.verdict, unix.TIOCINQ); err != nil || n < 3 {
		t.Errorf("kern's verdict has %d bytes (%v)", n, err)
	}
	if started.Child.ReportedOOM() {
		t.Error("a box that ended by itself was reported as out of memory")
	}
}
