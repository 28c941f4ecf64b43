package jupyter

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

// lane says when a request is served.
type lane int

const (
	atOnce      lane = iota // by Handle itself, even while the box boots or a cell runs
	cellLane                // in order
	queryLane               // in order
	commLane                // beside the running cell; see queue
	debugLane               // beside everything else; see debugLine
	restartLane             // in order, and never refused for a later restart
)

// handler serves one type of message.
type handler struct {
	lane lane
	// serve returns the reply's content, which is ignored if the type has no reply.
	serve func(k *Kernel, ctx context.Context, r *request) (object, error)
	// blank is the rest of an error reply: clients index these fields without looking at the status.
	blank string
}

// handlerFor is the table of handlers. It holds for shell and control alike.
func handlerFor(t kernelproto.Type) handler {
	switch t {
	case kernelproto.ExecuteRequest:
		return handler{cellLane, (*Kernel).execute, ""}
	case kernelproto.CommOpen, kernelproto.CommMsg, kernelproto.CommClose:
		return handler{commLane, (*Kernel).comm, ""}
	case kernelproto.CommInfoRequest:
		return handler{queryLane, (*Kernel).commInfo, `,"comms":{}`}
	case kernelproto.CompleteRequest:
		return handler{queryLane, (*Kernel).complete, `,"matches":[],"cursor_start":0,"cursor_end":0,"metadata":{}`}
	case kernelproto.InspectRequest:
		return handler{queryLane, (*Kernel).inspect, `,"found":false,"data":{},"metadata":{}`}
	case kernelproto.IsCompleteRequest:
		return handler{queryLane, (*Kernel).isComplete, ""}
	case kernelproto.HistoryRequest:
		return handler{queryLane, (*Kernel).history, `,"history":[]`}
	case kernelproto.KernelInfoRequest:
		return handler{atOnce, (*Kernel).kernelInfo, ""}
	case kernelproto.DebugRequest:
		return handler{debugLane, (*Kernel).debug, `,"type":"response","success":false,"body":` + failedDebugBody}
	case kernelproto.UsageRequest:
		return handler{atOnce, (*Kernel).usage, ""}
	case kernelproto.InterruptRequest:
		return handler{atOnce, (*Kernel).acknowledge, ""}
	case kernelproto.ShutdownRequest:
		return handler{atOnce, (*Kernel).shutdown, ""}
	default:
		return handler{atOnce, (*Kernel).unsupported, ""}
	}
}

// request is a message on its way through the kernel, or a call of Execute or Restart.
type request struct {
	handler handler
	msg     *kernelproto.Message // nil for Restart
	size    int
	arrival int // a cell's number in the order of arrival, from 1

	// A message has a channel and a client; a call has done, which gets its error.
	channel kernelproto.Channel
	from    Client
	done    chan<- error

	refusal error  // set while it waits: answer with this, and do not run it
	begun   bool   // its busy has been published
	origin  []byte // see setOrigin
	echo    []byte // the content of a reply that is also published
	after   func() // runs once its idle has been published
	onSent  func() // lets the next debug request go
	started time.Time
}

func (r *request) isRunningCell() bool { return r.handler.lane == cellLane && r.refusal == nil }

// Handle takes a message from a client. It never waits for a cell, but may call Publish and from.Send
// before it returns. Requests are served in the order of their calls.
func (k *Kernel) Handle(channel kernelproto.Channel, m *kernelproto.Message, from Client) {
	k.touch()
	if channel != kernelproto.Shell && channel != kernelproto.Control {
		if err := k.prompts.answer(channel, m); err != nil {
			k.log.Warn("dropped a message", "channel", channel, "type", brief(m.Type), "reason", err)
		}
		return
	}
	if m.Type == kernelproto.InterruptRequest {
		k.Interrupt() // ahead of its busy, which may have to wait behind the cell's output
	}
	r := &request{handler: handlerFor(m.Type), msg: m, size: m.Size(), channel: channel, from: from}
	if r.handler.lane != atOnce {
		accept := k.queue.add
		if r.handler.lane == debugLane {
			accept = k.startDebugRequest
		}
		refusal := accept(r)
		if refusal == nil {
			return
		}
		r.refusal = refusal
	} else if k.opts.SeparateChannels {
		k.serveAhead(r)
		return
	}
	k.serve(k.queue.open, r)
}

// maxUnpublished bounds the requests that have had their reply, and whose busy and idle are held up.
const maxUnpublished = 1024

// serveAhead replies to r before it publishes anything, since a slow subscriber can hold up iopub. If one
// does, r's busy and idle are left to follow, so that the sender's next request is not held up either.
func (k *Kernel) serveAhead(r *request) {
	content, err := k.call(k.queue.open, r)
	if reply := k.prepareReply(r, content, err); reply != nil {
		reply()
	}
	k.unpublished <- struct{}{}
	published := make(chan struct{})
	go func() {
		k.begin(r)
		k.end(r, nil)
		<-k.unpublished
		close(published)
	}()
	select {
	case <-published:
	case <-time.After(holdTime):
	}
}

// serve takes one request from its busy to its idle.
func (k *Kernel) serve(ctx context.Context, r *request) {
	// A cell publishes its own busy, together with its input.
	if r.msg != nil && r.handler.lane != cellLane {
		k.begin(r)
	}
	r.started = time.Now()
	content, err := k.call(ctx, r)
	if r.isRunningCell() {
		k.queue.setStage(noCell)
	}
	if r.done != nil {
		if r.begun {
			k.out.end(r, nil, true)
		}
		r.done <- err
		return
	}
	k.begin(r)
	k.end(r, k.prepareReply(r, content, err))
}

// prepareReply returns what sends r's reply, or nil if its type has none.
func (k *Kernel) prepareReply(r *request, content object, err error) func() {
	if errors.Is(err, errBadRequest) || errors.Is(err, ErrQueueFull) {
		k.log.Warn("refused a request", "channel", r.channel, "type", brief(r.msg.Type), "reason", err)
	}
	if err != nil {
		content = k.errorReply(r, err)
	}
	replyType := r.msg.Type.Reply()
	if replyType == "" {
		return nil
	}
	m := k.opts.Session.New(replyType, r.msg.Header, []byte(content.end()))
	if r.handler.lane == cellLane {
		m.Metadata = []byte(newObject(0).text("started", r.started.UTC().Format("2006-01-02T15:04:05.000000Z")).end())
	}
	return func() { _ = r.from.Send(r.channel, m) } // a client that has left needs no reply
}

// end calls reply if it is not nil, and publishes r's idle.
func (k *Kernel) end(r *request, reply func()) {
	if r.echo != nil {
		k.out.send(k.opts.Session.New(r.msg.Type.Reply(), r.msg.Header, r.echo))
	}
	k.out.end(r, reply, k.opts.SeparateChannels)
	if r.after != nil {
		r.after()
	}
}

// begin publishes r's busy, followed by more, unless that has been done.
func (k *Kernel) begin(r *request, more ...*kernelproto.Message) {
	if !r.begun {
		r.begun = true
		k.out.begin(r, more)
	}
}

func (k *Kernel) call(ctx context.Context, r *request) (content object, err error) {
	if r.refusal != nil {
		return nil, r.refusal
	}
	defer func() {
		if cause := recover(); cause != nil {
			k.log.Warn("a handler panicked; please report this", "panic", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("a bug in kern-kernel: %v", cause)
		}
	}()
	return r.handler.serve(k, ctx, r)
}

func (k *Kernel) errorReply(r *request, err error) object {
	content := newObject(0)
	if r.handler.lane == cellLane {
		if r.refusal != nil && !errors.Is(err, ErrQueueFull) {
			// JupyterLab would show any other number beside the cell, as if it had run.
			return content.text("status", "aborted").number("execution_count", 0)
		}
		content = content.number("execution_count", int(k.count.Load()))
		k.publishError(r.msg.Header, describe(err))
	}
	return append(content.text("status", "error").failure(describe(err)), r.handler.blank...)
}

// errBadRequest marks what a client got wrong.
var errBadRequest = errors.New("bad request")

// describe gives one of the host's errors the form of an exception.
func describe(err error) *cellrunner.CellError {
	if fault, ok := errors.AsType[*cellrunner.Fault](err); ok {
		return (&cellrunner.Result{Fault: fault}).Failure()
	}
	name := "KernelError"
	if errors.Is(err, errBadRequest) || errors.Is(err, cellrunner.ErrInvalid) {
		name = "UsageError"
	}
	return &cellrunner.CellError{Name: name, Value: err.Error(), Traceback: []string{name + ": " + err.Error()}}
}

// decode reads a part of a client's message. Half of a surrogate pair, which an editor can leave in a
// cell, becomes U+FFFD.
func decode(what string, part []byte, into any) error {
	if len(part) == 0 || string(part) == "{}" {
		return nil
	}
	err := jsonv2.Unmarshal(part, into, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		return nil
	}
	if mismatch, ok := errors.AsType[*jsonv2.SemanticError](err); ok {
		if mismatch.JSONPointer == "" {
			return fmt.Errorf("%w: the %s must be a JSON object", errBadRequest, what)
		}
		return fmt.Errorf("%w: %q in the %s has a value of the wrong type", errBadRequest, brief(mismatch.JSONPointer[1:]), what)
	}
	return fmt.Errorf("%w: the %s is not valid JSON: %s", errBadRequest, what, brief(err.Error()))
}

// brief shortens text that a client chose, for a log line or an error.
func brief[Text ~string](text Text) string { return fmt.Sprintf("%.160s", string(text)) }

func (*Kernel) acknowledge(context.Context, *request) (object, error) { return okReply(), nil }

func (*Kernel) unsupported(_ context.Context, r *request) (object, error) {
	return nil, fmt.Errorf("%w: this kernel does not support %q", errBadRequest, brief(r.msg.Type))
}

func (k *Kernel) shutdown(_ context.Context, r *request) (object, error) {
	var ask struct {
		Restart bool `json:"restart"`
	}
	if err := decode("content", r.msg.Content, &ask); err != nil {
		return nil, err
	}
	content := okReply().flag("restart", ask.Restart)
	r.echo = slices.Clone(content).end() // as ipykernel does, so that other clients learn of it
	if k.opts.OnShutdown != nil {
		r.after = func() { go k.opts.OnShutdown(ask.Restart) }
	}
	return content, nil
}
