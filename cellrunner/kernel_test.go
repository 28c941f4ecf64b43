package cellrunner_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

func TestStateLastsAndTheResultHasItsShape(t *testing.T) {
	onBothEngines(t, func(t *testing.T, cfg config) {
		k := kernel(t, cfg)
		ok(t, k, "n = 6")
		r := run(t, k, cell{Code: "import sys\nprint('out')\nprint('err', file=sys.stderr)\nopen('a.csv', 'w').write('1,2')\nn * 7"})
		r.DurationMS = 0
		got, err := json.Marshal(r)
		must(t, err)
		equal(t, string(got), `{"stdout":"out\n","stderr":"err\n","exit_code":0,"success":true,"duration_ms":0,`+
			`"results":[{"text/plain":"42"}],"error":null,"fault":null,"files":[{"path":"a.csv","size":3,"change":"created"}],`+
			`"truncated":false,"state_lost":false}`)
	})
}

func TestEventsComeInOrder(t *testing.T) {
	var kinds []string
	code := "import os, sys\nfor n in range(200):\n    print(n)\n    print(n, file=sys.stderr)\n    display(n)\n    os.write(1, b'raw')\n    display(n)\n'end'"
	r := run(t, kernel(t, builtin(t)), cell{Code: code, OnEvent: func(e cellrunner.Event) {
		if len(kinds) == 0 || kinds[len(kinds)-1] != string(e.Kind) {
			kinds = append(kinds, string(e.Kind))
		}
	}})
	equal(t, strings.Join(kinds, " "), strings.Repeat("stdout stderr display stdout display ", 200)+"result")
	equal(t, len(r.Results), 401)
}

func TestResultsFollowUpdatesAndClearing(t *testing.T) {
	cfg := builtin(t)
	cfg.Shell, cfg.MaxOutput = cellrunner.ShellIPython, 10_000
	r := run(t, kernel(t, cfg), cell{Code: `from IPython.display import clear_output
for n in range(100):
    clear_output(wait=True)
    handle = display(n, display_id=True)
for n in range(100):
    handle.update(-n)
display('last')`})
	equal(t, r.Truncated, false)
	equal(t, len(r.Results), 2)
	equal(t, r.Results[0].Text("text/plain")+r.Results[1].Text("text/plain"), "-99'last'")
}

func TestInterruptKeepsVariables(t *testing.T) {
	onBothEngines(t, func(t *testing.T, cfg config) {
		k := kernel(t, cfg)
		ok(t, k, "kept = 1")
		wantError(t, run(t, k, cell{Code: "print('go')\n" + spin, OnEvent: whenPrinted(k.Interrupt)}), "KeyboardInterrupt", 1)
		for range 50 { // at the very start of a cell it is not lost, and when idle it does nothing
			wantError(t, run(t, k, cell{Code: spin, OnStart: k.Interrupt}), "KeyboardInterrupt", 1)
			k.Interrupt()
			equal(t, ok(t, k, "kept"), "1")
		}
	})
}

func TestCancellingInterruptsAndThenInsists(t *testing.T) {
	k := kernel(t, builtin(t))
	cancelled := func(code string) *result {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		r, err := k.Run(ctx, cell{Code: code + "print('go')\n" + spin, OnEvent: whenPrinted(cancel)})
		equal(t, err, context.Canceled)
		contains(t, r.Stdout, "go")
		return r
	}
	wantError(t, cancelled("kept = 1\n"), "KeyboardInterrupt", 1)
	equal(t, ok(t, k, "kept"), "1")
	r := cancelled("import signal\nsignal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])\n")
	wantFault(t, r, cellrunner.FaultKilled, 137, "cancelled")
	equal(t, r.StateLost, true)
}

func TestWaitingForInputDoesNotCount(t *testing.T) {
	k := kernel(t, builtin(t))
	ok(t, k, "import getpass")
	var asked []cellrunner.Prompt
	r := run(t, k, cell{Code: "input('Name? ') + getpass.getpass('Word? ')", Timeout: time.Second,
		Input: func(_ context.Context, p cellrunner.Prompt) (string, error) {
			asked = append(asked, p)
			time.Sleep(600 * time.Millisecond) // a slow typist
			return "é", nil
		}})
	equal(t, describe(r), describe(&result{}))
	equal(t, r.Results[0].Text("text/plain"), "'éé'")
	equal(t, fmt.Sprint(asked), "[{Name?  false} {Word?  true}]")

	eof := func(context.Context, cellrunner.Prompt) (string, error) { return "", io.EOF }
	wantError(t, run(t, k, cell{Code: "input()", Input: eof}), "EOFError", 1)
}

func TestASlowCallbackStallsNeitherTheBoxNorItsDeadline(t *testing.T) {
	k := kernel(t, builtin(t))
	ok(t, k, "pass")
	r := run(t, k, cell{
		Code: "print('x' * 5_000_000)\nopen('past-the-pipe', 'w').close()\n" + spin, Timeout: 5 * time.Second,
		OnEvent: whenPrinted(func() {
			eventually(t, "the box torn down", func() bool { return k.Status().State == cellrunner.StateStopped })
		}),
	})
	wantFault(t, r, cellrunner.FaultTimeout, 124)
	equal(t, len(r.Stdout), 5_000_001)
	equal(t, len(r.Files), 1)
}

func TestLateOutput(t *testing.T) {
	const code = `import os, threading, time
def late():
    while not os.path.exists("go"): time.sleep(0.01)
    os.remove("go")
    print("late", end="")
    display("shown")
    open("said", "w").close()
threading.Thread(target=late).start()`
	sandbox := open(t, builtin(t))
	events := make(chan cellrunner.Event, 10)
	k, err := sandbox.NewKernel(cellrunner.KernelOptions{OnLate: func(e cellrunner.Event) { events <- e }})
	must(t, err)
	run(t, k, cell{Code: code, Origin: []byte(`{"header":{}}`)})
	must(t, sandbox.Workspace().WriteFile("go", nil))
	event := receive(t, events)
	equal(t, event.Text+string(event.Origin), `late{"header":{}}`)
	equal(t, receive(t, events).Kind, cellrunner.EventDisplay)

	k, err = sandbox.NewKernel(cellrunner.KernelOptions{})
	must(t, err)
	ok(t, k, code)
	must(t, sandbox.Workspace().WriteFile("go", nil))
	r := run(t, k, cell{Code: "[t.join() for t in threading.enumerate()[1:]] and None or None"})
	next := run(t, k, cell{Code: "None"}) // takes what the thread showed while that cell ran
	equal(t, r.Stdout+next.Stdout, "late")
	equal(t, len(r.Results)+len(next.Results), 1)
}

func TestRestartEndsABusyCellAndRunsExitHandlers(t *testing.T) {
	sandbox := open(t, builtin(t))
	k, err := sandbox.NewKernel(cellrunner.KernelOptions{})
	must(t, err)
	ok(t, k, "import atexit, pathlib, signal\natexit.register(pathlib.Path('bye').write_text, 'bye')")
	contains(t, ok(t, k, "%kern restart"), "variables are gone")
	equal(t, ok(t, k, "open('bye').read(), 'atexit' in globals()"), "('bye', False)")

	restarted := make(chan error, 1)
	r := run(t, k, cell{
		Code:    "import signal\nsignal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])\nprint('go')\n" + spin,
		OnEvent: whenPrinted(func() { go func() { restarted <- k.Restart(t.Context()) }() }),
	})
	wantFault(t, r, cellrunner.FaultKilled, 137, "restarted")
	must(t, receive(t, restarted))
	equal(t, ok(t, k, "'signal' in globals()"), "False")

	must(t, sandbox.Close())
	_, err = k.Run(t.Context(), cell{Code: "1"})
	equal(t, err, cellrunner.ErrClosed)
	_, err = sandbox.Run(t.Context(), cell{Code: "1"})
	equal(t, err, cellrunner.ErrClosed)
}

func TestDirectives(t *testing.T) {
	cfg := builtin(t)
	cfg.Memory = 256 << 20
	k := kernel(t, cfg)
	ok(t, k, "warm = 1")
	equal(t, ok(t, k, "%%kern ephemeral\r\nopen('f', 'w').write('x')\r\nother = 'warm' in globals()\r\nother"), "False")
	equal(t, ok(t, k, "warm, 'other' in globals(), open('f').read()"), "(1, False, 'x')")
	contains(t, ok(t, k, "%kern status"), "engine       builtin", "in use of 256m (enforced by the watchdog", "seen as /workspace")
	equal(t, ok(t, k, "text = '''\n%kern restart\n'''\nwarm"), "1")
	contains(t, strings.Join(run(t, k, cell{Code: "%%kern timeout=1m\n\n1 / 0"}).Error.Traceback, "\n"), "line 3")

	for code, phrase := range map[string]string{
		"%%kern timeout=3h\n1":   "--max-timeout",
		"%%kern timeout=soon\n1": "30s",
		"%%kern ephemerl\n1":     `"ephemerl"`,
		"%kern":                  "%kern status",
		"%kern reboot":           `"reboot"`,
		"%kern checkpoint":       "one name",
		"warm = 2\n%kern nope":   `"nope"`,
	} {
		wantError(t, run(t, k, cell{Code: code}), "UsageError", 1, phrase)
	}
	equal(t, ok(t, k, "warm"), "1")
	wantFault(t, run(t, k, cell{Code: "%%kern ephemeral timeout=0.2\n" + spin}), cellrunner.FaultTimeout, 124, "200ms")
	equal(t, ok(t, k, "warm"), "1")
}

func TestQueries(t *testing.T) {
	k := kernel(t, builtin(t))
	ok(t, k, "def harvest(field):\n    'Bring it in.'")
	found, err := k.Complete(t.Context(), "'🌾'; harv", 99)
	must(t, err)
	equal(t, fmt.Sprint(found.Matches, found.Start, found.End), "[harvest] 5 9")
	bundle, err := k.Inspect(t.Context(), "harvest", 7, 0)
	must(t, err)
	contains(t, bundle.Text("text/plain"), "Bring it in.")
	for code, want := range map[string]string{"1": "complete", "if 1:": "incomplete", "%kern status": "complete", "%%kern ephemeral": "incomplete"} {
		got, err := k.IsComplete(t.Context(), code)
		must(t, err)
		equal(t, got.Status, want)
	}
}

func TestACommIsServedWhileACellAwaits(t *testing.T) {
	cfg := builtin(t)
	cfg.Shell = cellrunner.ShellIPython
	k := kernel(t, cfg)
	ok(t, k, `import asyncio, comm
opened = asyncio.Event()
def accept(channel, message):
    print("heard", bytes(message["buffers"][0]))
    opened.set()
comm.get_comm_manager().register_target("door", accept)`)
	heard := make(chan string, 1)
	r := run(t, k, cell{Code: "print('waiting')\nawait opened.wait()\nprint('through')", OnStart: func() {
		go func() {
			text := ""
			err := k.SendComm(t.Context(), cellrunner.Comm{Kind: cellrunner.CommOpen, ID: "c", TargetName: "door", Buffers: [][]byte{{0xff}}},
				nil, func(e cellrunner.Event) { text += e.Text })
			heard <- fmt.Sprint(text, err)
		}()
	}})
	equal(t, r.Stdout, "waiting\nthrough\n")
	equal(t, receive(t, heard), "heard b'\\xff'\n<nil>")
}

func TestBadSettingsAndCellsNameTheFix(t *testing.T) {
	good := builtin(t)
	for phrase, change := range map[string]func(*config){
		"python, node or bash": func(c *config) { c.Language = "ruby" },
		"--shell":              func(c *config) { c.Shell = "zsh" },
		"--max-timeout":        func(c *config) { c.MaxTimeout = time.Second },
		"--prewarm":            func(c *config) { c.Prewarm = -1 },
		"/etc":                 func(c *config) { c.Workspace = "/etc" },
		"it is a file":         func(c *config) { c.Workspace = c.Python },
		"Python kernel":        func(c *config) { c.Language, c.Rollback = cellrunner.Node, true },
		"--ephemeral":          func(c *config) { c.Ephemeral, c.Rollback = true, true },
	} {
		cfg := good
		change(&cfg)
		_, err := cellrunner.Open(t.Context(), cfg)
		equal(t, errors.Is(err, cellrunner.ErrInvalid), true)
		contains(t, fmt.Sprint(err), phrase)
	}
	sandbox := open(t, good)
	for phrase, c := range map[string]cell{
		"--max-timeout": {Timeout: time.Hour}, "UTF-8": {Code: "\xff"}, "one of them": {Code: "1", Argv: []string{"ls"}},
		"NUL": {Code: "\x00", Language: cellrunner.Bash},
	} {
		_, err := sandbox.Run(t.Context(), c)
		equal(t, errors.Is(err, cellrunner.ErrInvalid), true)
		contains(t, fmt.Sprint(err), phrase)
	}
}

// A child that dies of SIGINT at once must not end before its waiting parent hears the signal. The parent
// shares its core and does not preempt it, as on a busy machine.
func TestAnInterruptedChildKeepsItsStatus(t *testing.T) {
	k := kernel(t, builtin(t))
	ok(t, k, "import os, subprocess\nos.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"+
		"os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))")
	const code = `child = subprocess.Popen("until grep -q '^State:.S' /proc/$PPID/status; do sleep 0.001; done; echo go; read line", shell=True, stdin=subprocess.PIPE)
child.wait()`
	for range 20 {
		wantError(t, run(t, k, cell{Code: code, OnEvent: whenPrinted(k.Interrupt)}), "KeyboardInterrupt", 1)
		equal(t, ok(t, k, "child.wait()"), "-2")
	}
}
