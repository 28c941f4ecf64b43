package jupyter_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/jupyter"
	"github.com/kern-kernel/kern-kernel/internal/wiretest"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

func TestKernelInfoIsAnsweredWhileACellRuns(t *testing.T) {
	f := start(t, cellrunner.Config{}, jupyter.Options{Version: "1.2.3"})
	f.block("")
	features := []any{}
	if f.Status().Debugger { // which depends on the machine's Python
		features = append(features, "debugger")
	}
	for _, socket := range []*wiretest.Socket{f.shell, f.control} {
		reply := f.finishOn(socket, socket.Send(wiretest.New("kernel_info_request", fields{}))).reply
		language := reply["language_info"].(fields)
		same(t, []any{reply["status"], reply["protocol_version"], reply["implementation_version"], reply["supported_features"]},
			[]any{"ok", "5.5", "1.2.3", features})
		same(t, []any{language["name"], language["file_extension"], language["version"]}, []any{"python", ".py", f.Status().Version})
		// A front end that shows the latest status must not be left with "idle".
		next := f.iopub.Receive()
		same(t, []any{kind(next), next.Parent, f.State()}, []any{"busy", fields{}, "busy"})
	}
}

func TestKernelInfoNamesTheKernelsOwnLanguage(t *testing.T) {
	for language, want := range map[cellrunner.Language][2]string{
		cellrunner.Node: {"javascript", "Node.js"}, cellrunner.Bash: {"bash", "Bash"},
	} {
		f := connect(t, jupyter.Options{Language: language}, func(opts jupyter.Options) *jupyter.Kernel {
			return jupyter.NewUnavailable(&cellrunner.Fault{}, opts)
		})
		reply := f.ask("kernel_info_request", fields{}).reply
		same(t, reply["language_info"].(fields)["name"], want[0])
		contains(t, reply["banner"], want[1]+" in a sandbox")
	}
}

func TestQueries(t *testing.T) {
	f := startPlain(t)
	f.run("harvest_total = 1")
	for _, cursor := range []any{17, 999, nil} {
		reply := f.ask("complete_request", fields{"code": "'😀' and harvest_t", "cursor_pos": cursor}).reply
		same(t, []any{reply["matches"], reply["cursor_start"], reply["cursor_end"]}, []any{[]string{"harvest_total"}, 8, 17})
	}
	same(t, f.ask("complete_request", fields{"code": "no_such", "cursor_pos": 7}).reply["matches"], []any{})
	contains(t, f.ask("inspect_request", fields{"code": "len", "cursor_pos": 3}).reply["data"], "number of items")
	same(t, f.ask("inspect_request", fields{"code": "no_such", "cursor_pos": -1}).reply,
		fields{"status": "ok", "found": false, "data": fields{}, "metadata": fields{}})
	same(t, f.ask("is_complete_request", fields{"code": "if x:"}).reply, fields{"status": "incomplete", "indent": "    "})
	same(t, f.ask("is_complete_request", fields{"code": "1"}).reply, fields{"status": "complete"})
	contains(t, f.ask("history_request", fields{"hist_access_type": "tail", "n": 1, "raw": true}).reply["history"], "harvest_total = 1")
}

func TestEveryBadRequestIsAnswered(t *testing.T) {
	f := startPlain(t)
	for _, c := range []struct{ msgType, metadata, content, problem string }{
		{"execute_request", "{}", "{}", `the content has no "code"`},
		{"execute_request", "{}", `{"code": 5}`, `"code" in the content has a value of the wrong type`},
		{"execute_request", "{}", `{"code": "1", "user_expressions": {"a": 1}}`, `"user_expressions/a"`},
		{"execute_request", "{}", `{"code"`, "the content is not valid JSON"},
		{"execute_request", "{}", `{"x":` + strings.Repeat("[", 100_000), "the content is not valid JSON"},
		{"execute_request", "[]", `{"code": "1"}`, "the metadata must be a JSON object"},
		{"complete_request", "{}", `{"cursor_pos": "end"}`, `"cursor_pos"`},
		{"inspect_request", "{}", "[]", "the content must be a JSON object"},
		{"is_complete_request", "{}", `{"code": []}`, `"code"`},
		{"history_request", "{}", "5", "the content must be a JSON object"},
		{"comm_info_request", "{}", `{"target_name": 5}`, `"target_name"`},
		{"shutdown_request", "{}", `{"restart": "no"}`, `"restart"`},
		{"create_subshell_request", "{}", "{}", `does not support "create_subshell_request"`},
		{"comm_msg", "{}", "{}", ""},
		{"comm_open", "{}", `{"comm_id": 5}`, ""},
		{"no_such_type", "{}", "{}", ""},
	} {
		request := wiretest.New(c.msgType, nil)
		header, _ := json.Marshal(request.Header)
		f.shell.SendFrames(wiretest.Sign(string(header), "{}", c.metadata, c.content)...)
		if reply := f.finish(request).reply; c.problem != "" {
			same(t, []any{reply["status"], reply["ename"]}, []any{"error", "UsageError"})
			contains(t, reply["evalue"], c.problem)
		}
	}
	f.stdin.Send(cell("wrong_channel = 1"))
	f.log.Await(t, "only input_reply on stdin")
	f.log.Await(t, "refused a request")
	same(t, f.run("'wrong_channel' in globals()").result(), "False")

	request := cell("")
	header, _ := json.Marshal(request.Header)
	f.shell.SendFrames(wiretest.Sign(string(header), "{}", "{}", `{"code": "len('\ud83d')"}`)...)
	same(t, f.finish(request).result(), "1")
}

func TestShutdownIsAnsweredAndCloseRunsExitHandlers(t *testing.T) {
	asked := make(chan bool, 1)
	f := start(t, cellrunner.Config{}, jupyter.Options{OnShutdown: func(restart bool) { asked <- restart }})
	f.run("import atexit, pathlib; atexit.register(pathlib.Path('ended').touch)")
	running, waiting := f.block(""), f.shell.Send(cell("1"))
	f.sync()
	e := f.finishOn(f.control, f.control.Send(wiretest.New("shutdown_request", fields{"restart": true})))
	same(t, []any{e.reply, e.kinds(), <-asked}, []any{fields{"status": "ok", "restart": true}, "shutdown_reply", true})

	if err := f.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(f.workspace, "ended")); err != nil {
		t.Fatal(err)
	}
	same(t, []any{f.finish(running).reply["status"], f.finish(waiting).reply["status"], f.run("1").reply["status"], f.State()},
		[]string{"error", "aborted", "aborted", jupyter.StateDead})
}

func TestRestartInPlace(t *testing.T) {
	f := startEcho(t)
	running, waiting := f.block(""), f.shell.Send(cell("1"))
	query := f.shell.Send(wiretest.New("complete_request", fields{"code": "he"}))
	f.sync()
	if err := f.Restart(t.Context()); err != nil {
		t.Fatal(err)
	}
	same(t, []any{f.finish(running).reply["status"], f.finish(waiting).reply["status"], f.finish(query).reply["matches"]},
		[]any{"error", "aborted", []any{}})
	same(t, f.await(running, "comm_close").Content["comm_id"], "c")
	e := f.run("'heard' in globals()")
	same(t, []any{e.result(), e.reply["execution_count"], f.State()}, []any{"False", 1, jupyter.StateIdle})
}

func TestExecuteSharesTheQueueTheCountAndIOPub(t *testing.T) {
	f := startPlain(t)
	running := f.block("x = 20")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := f.Execute(ctx, cellrunner.Cell{Code: "x = 'withdrawn'"}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	f.openGate()
	var streamed strings.Builder
	result, err := f.Execute(t.Context(), cellrunner.Cell{
		Code: "x += 1; print(x)", OnEvent: func(e cellrunner.Event) { streamed.WriteString(e.Text) },
	})
	if err != nil {
		t.Fatal(err)
	}
	same(t, []any{result.Stdout, streamed.String()}, []string{"21\n", "21\n"})
	f.finish(running)
	direct := &message{Header: f.iopub.Receive().Parent}
	same(t, f.await(direct, "execute_input").Content["execution_count"], 2)
	contains(t, f.await(direct, "stream").Content["text"], "21")
	f.await(direct, "idle")
	same(t, f.run("x").reply["execution_count"], 3)
}

func TestAFullQueueRefusesAtOnce(t *testing.T) {
	f := startPlain(t)
	f.block("")
	large := kernelproto.NewSession().New(kernelproto.CommInfoRequest, nil, nil)
	large.Buffers = [][]byte{make([]byte, 256<<20)} // never touched, so it costs no memory
	f.Handle(kernelproto.Shell, large, goneClient{})
	reply := f.run("1").reply
	same(t, []any{reply["status"], reply["evalue"]}, []any{"error", jupyter.ErrQueueFull})
	if _, err := f.Execute(t.Context(), cellrunner.Cell{Code: "1"}); !errors.Is(err, jupyter.ErrQueueFull) {
		t.Fatalf("got %v", err)
	}
	same(t, f.State(), jupyter.StateBusy)
}

type goneClient struct{}

func (goneClient) Send(kernelproto.Channel, *kernelproto.Message) error { return errors.New("gone") }

func TestAKernelWithoutASandboxSaysWhyInEachCell(t *testing.T) {
	fault := &cellrunner.Fault{Type: cellrunner.FaultStartupFailed, Message: "no Python was found"}
	f := connect(t, jupyter.Options{}, func(opts jupyter.Options) *jupyter.Kernel { return jupyter.NewUnavailable(fault, opts) })
	f.log.Await(t, fault.Message)
	same(t, f.ask("kernel_info_request", fields{}).reply["status"], "ok")
	for range 2 {
		e := f.run("1")
		same(t, []any{e.reply["ename"], e.find("error").Content["evalue"]}, []string{"SandboxStartupFailed", fault.Message})
	}
	same(t, f.ask("is_complete_request", fields{"code": "1"}).reply["status"], "unknown")
	same(t, f.ask("history_request", fields{}).reply["history"], []any{})
	same(t, f.finish(f.shell.Send(commOpen("c", "any"))).kinds(), "comm_close")
}

// wire records the order in which a transport with one ordered connection is given messages.
type wire chan string

func (w wire) Send(_ kernelproto.Channel, m *kernelproto.Message) error {
	w <- string(m.Type)
	return nil
}

func (w wire) publish(batch []*kernelproto.Message) {
	for _, m := range batch { // where one batch ends depends on a timer
		w <- string(m.Type)
	}
}

func TestOutputComesBeforeTheReplyAndIdleAfterIt(t *testing.T) {
	w := make(wire, 10)
	k := jupyter.NewUnavailable(&cellrunner.Fault{}, jupyter.Options{Publish: w.publish})
	defer k.Close()
	k.Handle(kernelproto.Shell, kernelproto.NewSession().New(kernelproto.ExecuteRequest, nil, []byte(`{"code":"1"}`)), w)
	same(t, []string{<-w, <-w, <-w, <-w, <-w, <-w}, []string{"status", "status", "execute_input", "error", "execute_reply", "status"})
}
