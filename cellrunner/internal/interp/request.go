package interp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// Request is one thing to ask of an interpreter.
type Request struct {
	// Message is a *Code, a *Query or a *Comm.
	Message Message
	// Sink may be nil.
	Sink Sink
	// Timeout does not count the wait for input, a stop in the debugger, nor a comm's wait behind a running cell.
	Timeout time.Duration
	// InterruptAtDeadline tries an interrupt first. Otherwise the deadline ends the interpreter at once.
	InterruptAtDeadline bool
	// KeepCopies leaves the box and its frozen copies if the interpreter ends during this request.
	KeepCopies bool
	// Warn, if set, is called WarnBefore the deadline, and must not block.
	Warn       func()
	WarnBefore time.Duration

	// Input answers a prompt, on a goroutine of its own. Any error reads as the end of input, as does nil.
	Input func(context.Context, Prompt) (string, error)
	// CallTool answers each tool call, on a goroutine of its own. Its context ends with the request.
	CallTool func(context.Context, ToolCall) (json.RawMessage, error)
	// A value on Interrupt interrupts the request, and one on Abort ends the interpreter.
	Interrupt, Abort <-chan struct{}
	// OnSent, if set, is called once no later request can overtake this one.
	OnSent func()
}

// Message is what a Request sends.
type Message interface {
	encode() (shimlink.Type, [][]byte)
}

// Reply is how a request went. Only a Code sets the fields down to Clues.
type Reply struct {
	Error *Exception
	// Truncated says that the middle of Error was left out.
	Truncated bool
	ExitCode  int
	// Payload is nil or a JSON array, and UserExpressions nil or a JSON object.
	Payload, UserExpressions json.RawMessage
	Clues                    Clues
	// Late says that the request ended only because it was interrupted at its deadline.
	// The traceback of that interrupt is in Error, and was kept from the Sink.
	Late bool
	// Disk is set if a cell that reached its end has taken the workspace past its limit.
	Disk *warmbox.DiskBreach
	// Last says that the box has ended with the cell, as Code.Last asked.
	Last bool
	// Missed says that a Comm never reached its handlers. It is also set if the interpreter has ended.
	Missed bool
	// Unsent says that a fresh box was stopped for a full workspace before it was given its cell.
	Unsent bool

	fields []byte
}

// Code is a cell.
type Code struct {
	Source string `json:"-"`
	Origin []byte `json:"-"`

	Count           int               `json:"count"`
	Silent          bool              `json:"silent,omitempty"`
	StoreHistory    bool              `json:"store_history,omitempty"`
	AllowStdin      bool              `json:"allow_stdin,omitempty"`
	File            string            `json:"file,omitempty"`
	UserExpressions map[string]string `json:"user_expressions,omitempty"`
	// Env holds variables for the shim to set, each once.
	Env map[string]string `json:"env,omitempty"`
	// Tools are the names that the shim defines for Request.CallTool.
	Tools []string `json:"tools,omitempty"`
	// Network says that the box may connect somewhere, which it may not have when it started.
	Network bool `json:"network,omitempty"`
	// Last marks the only cell of a fresh box. The box is killed at the reply, or as soon as the
	// context ends, since no state is worth an interrupt's grace.
	Last bool `json:"last,omitempty"`
	// Script says that Source is the whole of File. Closing asks, with no Source, for the exit code.
	// The interpreter runs no cell after either.
	Script  bool `json:"script,omitempty"`
	Closing bool `json:"closing,omitempty"`
	// OnlyRich drops a script's last value if it is mere text.
	OnlyRich bool `json:"only_rich,omitempty"`
	// Notebook leaves figures to matplotlib's backend.
	Notebook bool `json:"notebook,omitempty"`
}

func (c *Code) encode() (shimlink.Type, [][]byte) {
	return shimlink.Execute, [][]byte{marshal(c), []byte(c.Source), c.Origin}
}

// decodeResult reads the done of a cell.
func decodeResult(reply *Reply, errorText int) error {
	if string(reply.fields) == emptyObject { // a plain success
		return nil
	}
	var done struct {
		Error           *rawException   `json:"error"`
		ExitCode        int             `json:"exit_code"`
		Payload         json.RawMessage `json:"payload"`
		Clues           json.RawMessage `json:"clues"`
		UserExpressions json.RawMessage `json:"user_expressions"`
	}
	if err := unmarshal(reply.fields, &done); err != nil {
		return err
	}
	reply.Error, reply.Truncated = done.Error.bounded(errorText)
	reply.ExitCode, reply.Clues = done.ExitCode, decodeClues(done.Clues)
	if done.ExitCode < 0 || done.ExitCode > 255 {
		reply.ExitCode = cmp.Or(done.ExitCode&255, 1) // as the system would cut it, but never to success
	}
	reply.Payload, reply.UserExpressions = shaped(done.Payload, '['), shaped(done.UserExpressions, '{')
	return nil
}

// Comm is a message between a widget and its front end.
type Comm struct {
	Kind         string `json:"kind"`
	ID           string `json:"comm_id"`
	TargetName   string `json:"target_name,omitempty"`
	TargetModule string `json:"target_module,omitempty"`
	// OnlyInCell has the message missed, unless the running cell awaits before it ends.
	OnlyInCell bool `json:"only_in_cell,omitempty"`

	Data     json.RawMessage `json:"-"`
	Metadata json.RawMessage `json:"-"`
	Buffers  [][]byte        `json:"-"`
	Origin   []byte          `json:"-"`
}

func (c *Comm) encode() (shimlink.Type, [][]byte) {
	data := c.Data
	if len(data) == 0 {
		data = []byte(emptyObject)
	}
	return shimlink.CommIn, append([][]byte{marshal(c), data, objectOrEmpty(c.Metadata), c.Origin}, c.Buffers...)
}

// Check says why a comm cannot be sent.
func (c *Comm) Check() error {
	const maxBuffers = 1<<16 - 8 // leaves room in a frame for the other parts
	_, parts := c.encode()
	switch {
	case shimlink.Frame{Parts: parts}.Size() > shimlink.MaxFrame || len(c.Buffers) > maxBuffers:
		return fmt.Errorf("the comm message is above the limit of %s in %d buffers; send it in pieces",
			units.FormatSize(shimlink.MaxFrame), maxBuffers)
	case !isJSON(parts[1]) || !isObject(parts[2]):
		return fmt.Errorf("a comm's data must be JSON, and its metadata a JSON object")
	}
	return nil
}

// control is a request of this package's own.
type control struct {
	kind   shimlink.Type
	fields any
}

func (c control) encode() (shimlink.Type, [][]byte) {
	if c.fields == nil {
		return c.kind, [][]byte{[]byte(emptyObject)}
	}
	return c.kind, [][]byte{marshal(c.fields)}
}
