package cellrunner_test

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/testenv"
)

// The protocol itself is tested with real clients, in tests/jupyter. This is for the race detector.
func TestDebuggingBesideFaultsAndRestarts(t *testing.T) {
	cfg := builtin(t)
	cfg.Python, cfg.Rollback = testenv.Python(t), true
	stops := make(chan struct{}, 8)
	k, err := open(t, cfg).NewKernel(cellrunner.KernelOptions{OnDebug: func(event json.RawMessage) {
		if strings.Contains(string(event), `"event":"stopped"`) {
			stops <- struct{}{}
		}
	}})
	must(t, err)
	try := func(command, arguments string) (json.RawMessage, error) {
		r := cellrunner.DebugRequest{Command: command}
		_ = json.Unmarshal([]byte(arguments), &r.Arguments)
		return k.Debug(t.Context(), r)
	}
	ask := func(command, arguments string) json.RawMessage {
		t.Helper()
		body, err := try(command, arguments)
		must(t, err)
		return body
	}
	ask("initialize", `{"adapterID": "kern"}`)
	ask("attach", "{}")
	var dumped struct{ SourcePath string }
	must(t, json.Unmarshal(ask("dumpCell", `{"code": "x = 1"}`), &dumped))
	ask("setBreakpoints", `{"source": {"path": "`+dumped.SourcePath+`"}, "breakpoints": [{"line": 1}]}`)

	var others sync.WaitGroup
	defer others.Wait()
	askBeside := func() {
		for range 4 {
			others.Go(func() { _, _ = try("inspectVariables", "{}") }) // it may meet the session's end
		}
	}
	askBeside()
	equal(t, run(t, k, cell{Code: segfault}).ExitCode, 139)
	askBeside()
	ask("inspectVariables", "{}")

	others.Go(func() { _, _ = k.Run(t.Context(), cell{Code: "x = 1"}) })
	<-stops
	askBeside()
	must(t, k.Restart(t.Context()))
	equal(t, strings.Contains(string(ask("debugInfo", "{}")), `"isStarted":false`), true)
	equal(t, run(t, k, cell{Code: "x = 1"}).Success, true)
}
