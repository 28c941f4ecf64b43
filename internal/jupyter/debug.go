package jupyter

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

// maxDebugRequests bounds those that are open. JupyterLab sends one for each output of a cell.
const maxDebugRequests = 4096

// debugLine lets debug requests reach the box in order, beside any cell. None waits for the reply to an
// earlier one, since an expression that never ends must not keep the user from disconnecting.
type debugLine struct {
	mu    sync.Mutex
	last  <-chan struct{} // closed once the latest request has been sent
	open  int
	bytes int
}

// join returns what a request must wait for, which may be nil, and what it calls once it has been sent.
func (l *debugLine) join(size int) (turn <-chan struct{}, sent func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open == maxDebugRequests || l.open > 0 && l.bytes+size > maxWaitingBytes {
		return nil, nil, ErrQueueFull
	}
	next := make(chan struct{})
	turn, l.last = l.last, next
	l.open, l.bytes = l.open+1, l.bytes+size
	return turn, sync.OnceFunc(func() { close(next) }), nil
}

func (l *debugLine) leave(size int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open, l.bytes = l.open-1, l.bytes-size
}

// startDebugRequest serves r on a goroutine of its own, or returns why it cannot.
func (k *Kernel) startDebugRequest(r *request) error {
	turn, sent, err := k.debugLine.join(r.size)
	if err != nil {
		return err
	}
	r.onSent = sent
	go func() {
		defer k.debugLine.leave(r.size)
		defer sent()
		if turn != nil {
			<-turn
		}
		k.serve(k.queue.open, r)
	}()
	return nil
}

// failedDebugBody has the lists that JupyterLab reads without asking whether its request succeeded.
const failedDebugBody = `{"variables":[],"breakpoints":[],"modules":[],"stackFrames":[],"scopes":[]}`

func (k *Kernel) debug(ctx context.Context, r *request) (object, error) {
	ask := cellrunner.DebugRequest{OnSent: r.onSent}
	var body json.RawMessage
	err := decode("content", r.msg.Content, &ask)
	if err == nil && ask.Command == "" {
		err = fmt.Errorf(`%w: the content has no "command"`, errBadRequest)
	}
	if err == nil {
		body, err = k.runner.Debug(ctx, ask)
	}
	content := newObject(len(body)).text("type", "response").number("seq", int(k.debugReplies.Add(1))).
		number("request_seq", ask.Seq).text("command", ask.Command).flag("success", err == nil)
	if err == nil {
		return content.raw("body", body, "{}"), nil
	}
	if string(body) == "{}" {
		body = nil
	}
	return content.text("message", err.Error()).raw("body", body, failedDebugBody), nil
}

// publishDebugEvent gives the event no parent: for each message under a cell, JupyterLab asks for all variables.
func (k *Kernel) publishDebugEvent(event json.RawMessage) {
	k.out.send(k.opts.Session.New(kernelproto.DebugEvent, nil, event))
}
