package jupyter_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-zeromq/zmq4"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/jupyter"
	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/internal/wiretest"
	"github.com/kern-kernel/kern-kernel/kernelproto"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

type (
	fields  = wiretest.Fields
	message = wiretest.Message
)

// frontEnd is a client of a real kernel in a real box, over ZeroMQ.
type frontEnd struct {
	*jupyter.Kernel
	t         *testing.T
	log       wiretest.Log
	workspace string
	sockets   string

	shell, control, stdin, iopub *wiretest.Socket
	published, replies           []*message
}

func start(t *testing.T, cfg cellrunner.Config, opts jupyter.Options) *frontEnd {
	t.Helper()
	cfg.Engine, cfg.Python, cfg.Workspace = warmbox.EngineBuiltin, testenv.Python(t), t.TempDir()
	cfg.AfterFault, cfg.Timeout = cellrunner.AfterFaultRestart, 2*wiretest.Patience
	sandbox, err := cellrunner.Open(context.Background(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = sandbox.Close() })
	f := connect(t, opts, func(opts jupyter.Options) *jupyter.Kernel {
		k, err := jupyter.New(sandbox, opts)
		if err != nil {
			t.Fatal(err)
		}
		return k
	})
	f.workspace = cfg.Workspace
	return f
}

func startPlain(t *testing.T) *frontEnd {
	t.Helper()
	return start(t, cellrunner.Config{}, jupyter.Options{})
}

func connect(t *testing.T, opts jupyter.Options, newKernel func(jupyter.Options) *jupyter.Kernel) *frontEnd {
	t.Helper()
	dir, err := os.MkdirTemp("", "ipc") // t.TempDir can be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	f := &frontEnd{t: t, sockets: filepath.Join(dir, "k")}
	opts.Session, opts.Logger = kernelproto.NewSession(), slog.New(slog.NewTextHandler(&f.log, nil))
	server, err := kernelproto.Listen(kernelproto.Connection{
		Transport: "ipc", IP: f.sockets, Key: wiretest.Key, SignatureScheme: "hmac-sha256",
		ShellPort: 1, ControlPort: 2, StdinPort: 3, IOPubPort: 4, HeartbeatPort: 5,
	}, opts.Session, opts.Logger)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	opts.Publish, opts.SeparateChannels = server.Publish, true
	f.Kernel = newKernel(opts)
	t.Cleanup(func() { _ = f.Close() })
	server.Serve(func(channel kernelproto.Channel, m *kernelproto.Message, from *kernelproto.Client) {
		f.Handle(channel, m, from)
	})
	f.shell, f.control, f.stdin = f.dial(1, "client"), f.dial(2, "client"), f.dial(3, "client")
	f.iopub = wiretest.Subscribe(t, f.address(4))
	return f
}

func (f *frontEnd) address(port int) net.Addr {
	return &net.UnixAddr{Net: "unix", Name: fmt.Sprint(f.sockets, "-", port)}
}

func (f *frontEnd) dial(port int, identity string) *wiretest.Socket {
	return wiretest.Dial(f.t, f.address(port), zmq4.Dealer, identity)
}

// cell returns an execute_request. more alternates the names and values of further fields.
func cell(code string, more ...any) *message {
	content := fields{"code": code}
	for pair := range slices.Chunk(more, 2) {
		content[pair[0].(string)] = pair[1]
	}
	return wiretest.New("execute_request", content)
}

// untilGateOpens is Python that prints "waiting", and then blocks until openGate is called.
const untilGateOpens = "import os, time\nprint('waiting')\nwhile not os.path.exists('gate'): time.sleep(0.005)\n"

func (f *frontEnd) openGate() {
	if err := os.WriteFile(filepath.Join(f.workspace, "gate"), nil, 0o600); err != nil {
		f.t.Fatal(err)
	}
}

// block sends a cell that starts with untilGateOpens, and returns once it runs.
func (f *frontEnd) block(then string) *message {
	f.t.Helper()
	request := f.shell.Send(cell(untilGateOpens + then))
	f.await(request, "stream")
	return request
}

// sync returns once the kernel has taken all that was sent on shell.
func (f *frontEnd) sync() { f.ask("kernel_info_request", fields{}) }

// kind is the state in a status message, and the type of any other.
func kind(m *message) string {
	if state, ok := m.Content["execution_state"].(string); ok {
		return state
	}
	return m.Type()
}

// await returns the first message of a kind that request caused on iopub.
func (f *frontEnd) await(request *message, want string) *message {
	f.t.Helper()
	for i := 0; ; i++ {
		if i == len(f.published) {
			f.published = append(f.published, f.iopub.Receive())
		}
		if m := f.published[i]; m.Answers(request) && kind(m) == want {
			return m
		}
	}
}

// exchange is all that one request caused.
type exchange struct {
	reply   fields
	outputs []*message // between its busy and its idle
}

func (e exchange) kinds() string {
	var kinds []string
	for _, m := range e.outputs {
		kinds = append(kinds, kind(m))
	}
	return strings.Join(kinds, " ")
}

func (e exchange) text(stream string) string {
	var text strings.Builder
	for _, m := range e.outputs {
		if m.Type() == "stream" && m.Content["name"] == stream {
			text.WriteString(m.Content["text"].(string))
		}
	}
	return text.String()
}

func (e exchange) find(msgType string) *message {
	if i := slices.IndexFunc(e.outputs, func(m *message) bool { return m.Type() == msgType }); i >= 0 {
		return e.outputs[i]
	}
	return &message{}
}

func (e exchange) result() any {
	data, _ := e.find("execute_result").Content["data"].(fields)
	return data["text/plain"]
}

// finish waits for the end of a request that was sent on shell.
func (f *frontEnd) finish(request *message) exchange {
	f.t.Helper()
	return f.finishOn(f.shell, request)
}

// finishOn checks the rules that hold for every request: one busy first, one idle last, and one reply.
func (f *frontEnd) finishOn(socket *wiretest.Socket, request *message) exchange {
	f.t.Helper()
	idle := f.await(request, "idle")
	var e exchange
	for _, m := range f.published[:slices.Index(f.published, idle)] {
		if m.Answers(request) {
			e.outputs = append(e.outputs, m)
		}
	}
	if kinds := e.kinds(); !strings.HasPrefix(kinds, "busy") || strings.Count(kinds, "busy") != 1 {
		f.t.Fatalf("%s published %s idle", request.Type(), kinds)
	}
	e.outputs = e.outputs[1:]
	stem, hasReply := strings.CutSuffix(request.Type(), "_request")
	for i := 0; hasReply && e.reply == nil; i++ {
		if i == len(f.replies) {
			f.replies = append(f.replies, socket.Receive())
		}
		if m := f.replies[i]; m.Answers(request) && m.Type() == stem+"_reply" {
			e.reply = m.Content
		}
	}
	return e
}

func (f *frontEnd) ask(msgType string, content fields) exchange {
	f.t.Helper()
	return f.finish(f.shell.Send(wiretest.New(msgType, content)))
}

func (f *frontEnd) run(code string, more ...any) exchange {
	f.t.Helper()
	return f.finish(f.shell.Send(cell(code, more...)))
}

func (f *frontEnd) interrupt() {
	f.t.Helper()
	e := f.finishOn(f.control, f.control.Send(wiretest.New("interrupt_request", fields{})))
	same(f.t, e.reply, fields{"status": "ok"})
}

// same compares values by how they print, so that 1 equals the 1.0 that JSON gives.
func same(t *testing.T, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("got  %.2000v\nwant %.2000v", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func contains(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Fatalf("%q is not in %.2000v", want, fmt.Sprint(got))
	}
}
