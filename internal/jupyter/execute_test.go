package jupyter_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/jupyter"
	"github.com/kern-kernel/kern-kernel/internal/wiretest"
)

func TestACellFromBusyToIdle(t *testing.T) {
	f := startPlain(t)
	const code = "import sys\nprint('out')\nprint('err', file=sys.stderr)\n6 * 7"
	e := f.run(code, "user_expressions", fields{"n": "1 + 1"})
	same(t, e.find("execute_input").Content, fields{"code": code, "execution_count": 1})
	same(t, e.text("stdout")+e.text("stderr"), "out\nerr\n")
	same(t, e.outputs[len(e.outputs)-1].Content, fields{"data": fields{"text/plain": "42"}, "metadata": fields{}, "execution_count": 1})
	same(t, e.reply, fields{
		"status": "ok", "execution_count": 1, "payload": []any{},
		"user_expressions": fields{"n": fields{"status": "ok", "data": fields{"text/plain": "2"}, "metadata": fields{}}},
	})

	e = f.run("1 / 0")
	same(t, e.kinds(), "execute_input error")
	same(t, []any{e.reply["status"], e.reply["ename"], e.reply["execution_count"]}, []any{"error", "ZeroDivisionError", 2})
	same(t, e.find("error").Content["traceback"], e.reply["traceback"])
}

func TestOnlyStoredCellsTakeANumberOrTheNotice(t *testing.T) {
	f := start(t, cellrunner.Config{}, jupyter.Options{Notice: "files are elsewhere"})
	for _, c := range []struct {
		request *message
		kinds   string
		count   int
		notice  string
	}{
		{cell("1", "silent", true), "", 0, ""},
		{cell("1", "store_history", false), "execute_input execute_result", 0, ""},
		{cell(" \n"), "execute_input", 0, ""},
		{cell("1"), "execute_input stream execute_result", 1, "files are elsewhere\n"},
		{cell("1"), "execute_input execute_result", 2, ""},
	} {
		e := f.finish(f.shell.Send(c.request))
		same(t, []any{e.kinds(), e.reply["execution_count"], e.text("stderr")}, []any{c.kinds, c.count, c.notice})
	}
}

func TestAFailureAbortsTheCellsBehindIt(t *testing.T) {
	for _, shell := range []cellrunner.Shell{cellrunner.ShellPlain, cellrunner.ShellIPython} {
		f := start(t, cellrunner.Config{Shell: shell}, jupyter.Options{})
		for _, code := range []string{"1 / 0", "raise SystemExit", "import sys; sys.exit(0)", "import sys; sys.exit(3)"} {
			failing := f.block("os.remove('gate')\n" + code)
			behind := f.shell.Send(cell("ran = True"))
			query := f.shell.Send(wiretest.New("is_complete_request", fields{"code": "1"}))
			f.sync()
			f.openGate()
			same(t, []any{code, f.finish(failing).reply["status"]}, []any{code, "error"})
			e := f.finish(behind)
			same(t, []any{code, e.kinds(), e.reply}, []any{code, "", fields{"status": "aborted", "execution_count": 0}})
			same(t, f.finish(query).reply["status"], "complete")
			same(t, f.run("'ran' in globals()").result(), "False")
		}
	}
}

// AutoGen and AG2 send their next cell as soon as they see the error, without waiting for the reply.
func TestACellSentInAnswerToAnErrorIsNotAborted(t *testing.T) {
	for _, shell := range []cellrunner.Shell{cellrunner.ShellPlain, cellrunner.ShellIPython} {
		f := start(t, cellrunner.Config{Shell: shell}, jupyter.Options{})
		for _, code := range slices.Repeat([]string{"1 / 0", "raise SystemExit(3)", "%kern nonsense", "import os; os._exit(1)"}, 3) {
			f.run("pass") // starts the timer that publishes what is held
			f.await(f.shell.Send(cell(code)), "error")
			same(t, []any{code, f.run("6").result()}, []any{code, "6"})
		}
	}
}

func TestAnErrorThatACellOnlyShowsDoesNotSpareTheCellsBehindIt(t *testing.T) {
	f := start(t, cellrunner.Config{Shell: cellrunner.ShellIPython}, jupyter.Options{})
	const shows = "try: 1 / 0\nexcept Exception: get_ipython().showtraceback()\n" + untilGateOpens + "os.remove('gate')\n"
	for _, code := range []string{"1 / 0", "%nonsense"} { // IPython publishes no error for the second
		failing := f.shell.Send(cell(shows + code))
		f.await(failing, "error")
		behind := f.shell.Send(cell("2"))
		f.sync()
		f.openGate()
		same(t, []any{code, f.finish(behind).reply["status"]}, []any{code, "aborted"})
	}
}

func TestSomeFailuresAbortNothing(t *testing.T) {
	for _, option := range [][]any{{"stop_on_error", false}, {"silent", true}} {
		f := startPlain(t)
		failing := f.shell.Send(cell(untilGateOpens+"1 / 0", option...))
		behind := f.shell.Send(cell("2"))
		f.sync()
		f.openGate()
		same(t, []any{f.finish(failing).reply["status"], f.finish(behind).result()}, []any{"error", "2"})
	}
}

func TestInterrupt(t *testing.T) {
	f := startPlain(t)
	f.run("kept = 1")
	f.interrupt()
	same(t, f.run("import time; time.sleep(0.05); kept").result(), "1")

	// An interrupt counts from the moment that a client can see the cell's busy.
	for range 30 {
		request := f.shell.Send(cell("while True: pass", "stop_on_error", false))
		f.await(request, "busy")
		f.Interrupt()
		same(t, f.finish(request).reply["ename"], "KeyboardInterrupt")
	}
	same(t, f.run("kept").result(), "1")
}

func TestMetadataAsksForAnEphemeralRunOrATimeout(t *testing.T) {
	f := startPlain(t)
	with := func(settings any, code string) exchange {
		request := cell(code)
		request.Metadata = fields{"cellId": "c", "kern": settings}
		return f.finish(f.shell.Send(request))
	}
	f.run("warm = 1")
	same(t, with(fields{"ephemeral": true}, "'warm' in globals()").result(), "False")
	for _, nothing := range []any{nil, fields{}, fields{"ephemeral": false, "timeout_s": nil}, fields{"timeout_s": 0}} {
		same(t, with(nothing, "warm").result(), "1")
	}
	for _, c := range []struct {
		settings any
		problem  string
	}{
		{"ephemeral", `must be a JSON object, such as {"ephemeral": true`},
		{fields{"ephemeral": "yes"}, `"ephemeral" in the metadata's "kern" must be true or false`},
		{fields{"timeout_s": "90"}, "must be a number of seconds"},
		{fields{"timeout_s": -1}, "must be above zero"},
		{fields{"timeout_s": 1e300}, "--max-timeout"},
		{fields{"network": true}, `"network" in the metadata's "kern" is not a setting`},
	} {
		e := with(c.settings, "warm = 2")
		same(t, []any{e.kinds(), e.reply["ename"]}, []any{"execute_input error", "UsageError"})
		contains(t, e.reply["evalue"], c.problem)
	}
	same(t, f.run("warm").result(), "1")
	same(t, with(fields{"timeout_s": 0.05}, "while True: pass").reply["ename"], "SandboxTimeout")
}

func TestDisplaysKeepTheirPlaceInTheText(t *testing.T) {
	f := start(t, cellrunner.Config{Shell: cellrunner.ShellIPython}, jupyter.Options{})
	e := f.run(`from IPython.display import clear_output
print('a', end='')
shown = display({'text/html': '<b>1</b>'}, raw=True, display_id='d', metadata={'k': 1})
print('b', end='')
shown.update({'application/json': {'n': 2}}, raw=True)
clear_output(wait=True)`)
	same(t, e.kinds(), "execute_input stream display_data stream update_display_data clear_output")
	named := fields{"display_id": "d"}
	same(t, e.outputs[2].Content, fields{"data": fields{"text/html": "<b>1</b>"}, "metadata": fields{"k": 1}, "transient": named})
	same(t, e.outputs[4].Content, fields{"data": fields{"application/json": fields{"n": 2}}, "metadata": fields{}, "transient": named})
	same(t, e.outputs[5].Content, fields{"wait": true})
}

func TestTextIsMergedAndSplitAndNoneIsLost(t *testing.T) {
	f := startPlain(t)
	e := f.run("import sys\nfor i in range(20000):\n    print(i)\n    print(i, file=sys.stderr)")
	var want strings.Builder
	for i := range 20000 {
		fmt.Fprintln(&want, i)
	}
	if e.text("stdout") != want.String() || e.text("stderr") != want.String() {
		t.Fatal("text was lost or reordered")
	}
	if len(e.outputs) > 10000 {
		t.Fatalf("40,000 lines took %d messages", len(e.outputs))
	}

	e = f.run("print('x' + '€' * 1_000_000, end='')")
	if e.text("stdout") != "x"+strings.Repeat("€", 1_000_000) {
		t.Fatal("a character was split")
	}
	for _, m := range e.outputs {
		if text, _ := m.Content["text"].(string); len(text) > 256<<10 {
			t.Fatalf("a message has %d bytes of text", len(text))
		}
	}
}

func TestLateOutputKeepsItsParent(t *testing.T) {
	f := startPlain(t)
	first := f.shell.Send(cell(`import os, threading, time
def later():
    while not os.path.exists('gate'): time.sleep(0.005)
    print('late', end='')
threading.Thread(target=later).start()`))
	same(t, f.finish(first).kinds(), "execute_input")
	f.sync()
	f.openGate()
	same(t, f.await(first, "stream").Content["text"], "late")
}

func TestSetupProgressIsShownAndKernelInfoDoesNotWaitForIt(t *testing.T) {
	f := start(t, cellrunner.Config{Setup: "echo fetching; while [ ! -e gate ]; do sleep 0.01; done"}, jupyter.Options{})
	same(t, f.State(), jupyter.StateStarting)
	request := f.shell.Send(cell("1"))
	same(t, f.await(request, "stream").Content["name"], "stderr")
	f.sync()
	f.openGate()
	e := f.finish(request)
	contains(t, e.text("stderr"), "fetching\n")
	same(t, e.result(), "1")
}

func TestPrompts(t *testing.T) {
	f := startPlain(t)
	bystander := f.dial(3, "bystander")
	answer := func(parent fields, value any) {
		reply := wiretest.New("input_reply", fields{"value": value})
		reply.Parent = parent
		f.stdin.Send(reply)
	}

	request := f.shell.Send(cell("import getpass\ninput('Name: ') + getpass.getpass()", "allow_stdin", true))
	first := f.stdin.Receive()
	same(t, []any{first.Type(), first.Answers(request), first.Content}, []any{"input_request", true, fields{"prompt": "Name: ", "password": false}})
	answer(fields{}, "Ada")
	second := f.stdin.Receive()
	same(t, second.Content["password"], true)
	answer(first.Header, "late")
	answer(second.Header, 5)
	answer(second.Header, "!")
	same(t, f.finish(request).result(), "'Ada!'")
	f.log.Await(t, "its prompt is no longer open")
	f.log.Await(t, "wrong type")

	request = f.shell.Send(cell("input()", "allow_stdin", true))
	f.stdin.Receive()
	answer(fields{}, "\x04")
	same(t, f.finish(request).reply["ename"], "EOFError")

	request = f.shell.Send(cell("input()", "allow_stdin", true))
	f.stdin.Receive()
	f.interrupt()
	same(t, f.finish(request).reply["ename"], "KeyboardInterrupt")
	same(t, f.run("input()").reply["status"], "error")

	// The first prompt that the bystander sees is its own.
	own := f.dial(1, "bystander").Send(cell("input()", "allow_stdin", true))
	same(t, bystander.Receive().Answers(own), true)
}
