// Package link is the server's end of the libraries in clients/. It reads their options, runs their cells,
// relays their tools, and gives results the shape that kern-sandbox gives them. docs/link-protocol.md
// has the messages.
//
// A link has its caller's goroutine, which reads, and one that serves its calls, one at a time.
package link

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gorilla/websocket"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/jsonio"
	"github.com/kern-kernel/kern-kernel/internal/pool"
)

const (
	maxMessage = 64 << 20
	// keepAlive keeps proxies from closing a quiet connection.
	keepAlive = 30 * time.Second
)

// Problem is an error as a library gets it.
type Problem struct {
	Message string `json:"message"`
	Reason  string `json:"reason"`
	Option  string `json:"option,omitempty"`
	// RetryAfter, in seconds, says that nothing was started, and that there may be room later.
	RetryAfter int `json:"retry_after,omitempty"`
}

// ProblemOf describes the errors that a library treats apart, and returns nil for the rest.
func ProblemOf(err error) *Problem {
	if refusal, ok := errors.AsType[*OptionError](err); ok {
		problem := &Problem{Message: refusal.Message, Reason: "bad_option", Option: refusal.Option}
		if refusal.Mount {
			problem.Reason = "mount_refused"
		}
		return problem
	} else if fault, ok := errors.AsType[*cellrunner.Fault](err); ok {
		return &Problem{Message: Reword(fault.Message), Reason: string(fault.Type)}
	}
	return nil
}

// Host is what a link needs of its server.
type Host struct {
	Pool        pool.Pool
	Owner, Name string
	// Private says that the pool's policy was made from the library's options.
	Private bool
	// Refused describes an error, and records it.
	Refused func(op string, err error) *Problem
	// Ran is told of each cell.
	Ran func(*cellrunner.Result)
	// Begin, if set, comes before each call, and may refuse it. done follows the call's last message.
	Begin func() (done func(), err error)
}

// request has the fields of every op.
type request struct {
	Op string `json:"op"`

	Options   jsontext.Value `json:"options"`
	Tools     []string       `json:"tools"`
	Create    bool           `json:"create"`
	Temporary bool           `json:"temporary"`

	Code       *string  `json:"code"`
	Argv       []string `json:"argv"`
	Checkpoint *string  `json:"checkpoint"`
	Rollback   *string  `json:"rollback"`
	Language   string   `json:"language"`
	Kernel     string   `json:"kernel"`
	TimeoutS   float64  `json:"timeout_s"`
	Stream     bool     `json:"stream"`
	Lasting    bool     `json:"lasting"`
	Count      int      `json:"count"`

	Call  int64                 `json:"call"`
	Value jsontext.Value        `json:"value"`
	Error *cellrunner.CellError `json:"error"`

	malformed error
}

type invalidError struct{ error }

func (invalidError) Is(target error) bool { return target == cellrunner.ErrInvalid }

func invalidf(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }

var strict = jsonv2.JoinOptions(jsonv2.RejectUnknownMembers(true), jsontext.AllowDuplicateNames(true))

func parseRequest(data []byte) *request {
	r := &request{}
	if err := jsonv2.Unmarshal(data, r, strict); err != nil {
		where := "the message"
		if wrong, ok := errors.AsType[*jsonv2.SemanticError](err); ok && wrong.JSONPointer != "" {
			where = fmt.Sprintf("%.60q", wrong.JSONPointer[1:])
		} else if wrong, ok := errors.AsType[*jsontext.SyntacticError](err); ok && wrong.JSONPointer != "" {
			where = fmt.Sprintf("%.60q", wrong.JSONPointer[1:])
		}
		r.malformed = invalidf("%s is unknown to this server, has the wrong type, or is not JSON in UTF-8", where)
	}
	return r
}

// marshal encodes plain values, and JSON that has been checked.
func marshal(value any) []byte {
	data, _ := jsonio.Marshal(value)
	return data
}

// link is one connection.
type link struct {
	Host
	ws      *websocket.Conn
	writing sync.Mutex

	// These belong to the goroutine that serves calls, and are set by "open".
	sandbox *pool.Sandbox
	options *Options
	tools   []string
	leave   func()

	mu        sync.Mutex
	cancel    context.CancelFunc // of the call under way, or nil
	lastTool  int64
	openTools map[int64]chan *request
}

type call struct {
	*request
	ctx context.Context
}

// Serve answers a library until it leaves or ctx ends. It closes ws, and returns once no call is under way.
func Serve(ctx context.Context, ws *websocket.Conn, host Host) {
	l := &link{Host: host, ws: ws, leave: func() {}, openTools: map[int64]chan *request{}}
	ws.SetReadLimit(maxMessage)
	ctx, end := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { ws.Close() })
	calls := make(chan call, 1)
	var work sync.WaitGroup
	work.Go(func() {
		for c := range calls {
			l.answer(c)
		}
		l.leave()
	})
	if !host.Private {
		work.Go(func() { l.ping(ctx) })
	}
	l.read(ctx, calls)
	end()
	close(calls)
	work.Wait()
}

func (l *link) ping(ctx context.Context) {
	ticker := time.NewTicker(keepAlive)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			_ = l.ws.WriteControl(websocket.PingMessage, nil, time.Time{}) // the reader notices a broken connection
		}
	}
}

func (l *link) read(ctx context.Context, calls chan<- call) {
	for {
		_, data, err := l.ws.ReadMessage()
		if err != nil {
			return
		}
		r := parseRequest(data)
		l.mu.Lock()
		busy := l.cancel != nil
		switch {
		case r.Op == "cancel":
			if busy {
				l.cancel()
			}
		case r.Op == "tool_result":
			if waiting := l.openTools[r.Call]; waiting != nil {
				delete(l.openTools, r.Call)
				waiting <- r
			}
		case busy:
			l.mu.Unlock()
			reason := websocket.FormatCloseMessage(websocket.ClosePolicyViolation, "a link takes one call at a time")
			_ = l.ws.WriteControl(websocket.CloseMessage, reason, time.Time{}) // it is closed either way
			return
		default:
			c := call{request: r}
			c.ctx, l.cancel = context.WithCancel(ctx)
			calls <- c
		}
		l.mu.Unlock()
	}
}

func (l *link) answer(c call) {
	var final struct {
		Result any      `json:"result,omitempty"`
		Error  *Problem `json:"error,omitempty"`
	}
	var refusal error
	if l.Begin != nil {
		var done func()
		done, refusal = l.Begin()
		defer done()
	}
	if refusal != nil {
		final.Error = l.Refused(c.Op, refusal)
	} else if value, err := l.serve(c.ctx, c.request); err != nil {
		final.Error = l.Refused(c.Op, err)
	} else {
		final.Result = value
	}
	l.mu.Lock()
	l.cancel()
	l.cancel = nil
	l.mu.Unlock()
	l.send(context.Background(), final)
}

// send drops a message once ctx has ended, so that no event follows the final message of its call.
func (l *link) send(ctx context.Context, message any) {
	data := marshal(message)
	l.writing.Lock()
	defer l.writing.Unlock()
	if ctx.Err() == nil && l.ws.WriteMessage(websocket.TextMessage, data) != nil {
		l.ws.Close()
	}
}

// callTool asks the library to run one of its functions. ctx ends with the cell.
func (l *link) callTool(ctx context.Context, tool cellrunner.ToolCall) (json.RawMessage, error) {
	answered := make(chan *request, 1)
	l.mu.Lock()
	l.lastTool++
	number := l.lastTool
	l.openTools[number] = answered
	l.mu.Unlock()
	l.send(ctx, map[string]any{"event": "tool", "call": number, "name": tool.Name, "args": tool.Args, "kwargs": tool.Kwargs, "aside": tool.Aside})
	select {
	case r := <-answered:
		if r.Error != nil {
			return nil, r.Error
		}
		return json.RawMessage(r.Value), r.malformed
	case <-ctx.Done():
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.openTools, number)
		return nil, ctx.Err()
	}
}
