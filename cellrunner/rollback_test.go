package cellrunner_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

func TestACheckpointCanBeDeleted(t *testing.T) {
	k := kernel(t, builtin(t))
	ok(t, k, "%kern checkpoint a\n%kern checkpoint b\n%kern checkpoint c")
	contains(t, ok(t, k, "%kern forget a"), "Checkpoint a is deleted")
	must(t, k.DeleteCheckpoint(t.Context(), "c"))
	equal(t, errors.Is(k.DeleteCheckpoint(t.Context(), "c"), cellrunner.ErrInvalid), true)
	wantError(t, run(t, k, cell{Code: "%kern rollback a"}), "UsageError", 1, "Use one of these: b")
	eventually(t, "the deleted copies gone", func() bool { return k.Status().Usage.Processes == 2 })
	contains(t, ok(t, k, "%kern help"), "%kern forget NAME")
}

func TestALibraryThatLosesItsThreadsIsNamed(t *testing.T) {
	k := kernel(t, builtin(t))
	const work = "polars.DataFrame({'n': range(100_000)}).group_by('n').len().height"
	ok(t, k, "import polars\n"+work)
	contains(t, ok(t, k, "%kern checkpoint a"), "may hang or crash: polars")
	contains(t, ok(t, k, "%kern rollback a"), "lost their threads", "polars")
	contains(t, strings.Join(k.CheckpointWarnings(), " "), "polars")
	wantFault(t, run(t, k, cell{Code: work + "\n" + spin, Timeout: time.Second}), cellrunner.FaultTimeout, 124, "polars", "%kern restart")
	if r := run(t, k, cell{Code: segfault}); strings.Contains(r.Failure().Value, "polars") {
		t.Errorf("a new interpreter still blames the rollback: %s", describe(r))
	}
}

func TestACellThatOnlyReadsCanRunWithoutItsCheckpoint(t *testing.T) {
	cfg := builtin(t)
	cfg.Rollback, cfg.Shell, cfg.Memory = true, cellrunner.ShellPlain, 160<<20
	k := kernel(t, cfg)
	ok(t, k, "import time\nrows = [bytes(400) for _ in range(220_000)]")
	wantFault(t, run(t, k, cell{Code: "sum(map(len, rows))\ntime.sleep(60)"}), cellrunner.FaultOOM, 137, "%%kern no-rollback")
	equal(t, ok(t, k, "%%kern no-rollback\nsum(map(len, rows))"), "88000000")
}

func TestAWidgetsCallbackUnderRollback(t *testing.T) {
	onBothEngines(t, func(t *testing.T, cfg config) {
		cfg.Rollback = true
		late := make(chan cellrunner.Event, 1000)
		k, err := open(t, cfg).NewKernel(cellrunner.KernelOptions{OnLate: func(e cellrunner.Event) { late <- e }})
		must(t, err)
		id := ok(t, k, `import ctypes, ipywidgets, os, time
dial = ipywidgets.IntSlider(6)
dial.observe(lambda change: change.new == 13 and ctypes.string_at(0), "value")
print(dial.model_id, end="")`)
		move := func(value int) (events string) {
			data := fmt.Appendf(nil, `{"method": "update", "state": {"value": %d}, "buffer_paths": []}`, value)
			err := k.SendComm(t.Context(), cellrunner.Comm{Kind: cellrunner.CommMsg, ID: id, Data: data}, nil, func(e cellrunner.Event) {
				if e.Kind == cellrunner.EventError {
					events += e.Error.Value
				} else if e.Kind == cellrunner.EventComm && e.Comm.ID == id {
					events += string(e.Comm.Data)
				}
			})
			if err != nil {
				t.Error(err)
			}
			return events
		}
		contains(t, move(13), `"value":6`, "widget's callback", "SIGSEGV", "rolled back")
		contains(t, receive(t, late).Error.Value, "widget's callback")
		equal(t, ok(t, k, "dial.value"), "6")

		// The cell goes on once the move is waiting on the control socket.
		during := func(ending string, value int) string {
			moved := make(chan string, 1)
			r := run(t, k, cell{
				Code:    "import select\nprint('go')\nselect.select([61], [], [])\n" + ending,
				OnEvent: whenPrinted(func() { go func() { moved <- move(value) }() }),
			})
			equal(t, r.StateLost, false)
			return receive(t, moved)
		}
		contains(t, during(segfault, 50), `"value":50`)
		equal(t, ok(t, k, "dial.value"), "50")
		contains(t, during("kept = 1", 13), "rolled back")
		equal(t, ok(t, k, "dial.value, kept"), "(50, 1)")
	})
}
