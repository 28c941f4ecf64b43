package interp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
	"github.com/kern-kernel/kern-kernel/internal/units"
)

const (
	// maxToolBytes bounds a call's arguments, and its value.
	maxToolBytes = 16 << 20
	// maxToolBacklog bounds the arguments of a box's open calls, and the values that it has yet to read.
	maxToolBacklog = 4 * maxToolBytes
	maxToolCalls   = 256
	maxToolFields  = 1 << 10
)

// ToolCall is a cell's call of one of the caller's functions.
type ToolCall struct {
	Name string
	// Args is a JSON array, and Kwargs a JSON object.
	Args, Kwargs json.RawMessage
	// Aside says that a thread other than the cell's own made the call.
	Aside bool
}

type toolFields struct {
	Call  int64  `json:"call"`
	Name  string `json:"name"`
	Aside bool   `json:"aside"`
}

// callTool answers a tool frame, on a goroutine unless it refuses it. x is nil if its cell has ended.
func (r receiver) callTool(x *exchange, f shimlink.Frame) {
	var fields toolFields
	if r.link == nil || len(f.Parts) != 3 || len(f.Parts[0]) > maxToolFields || decodeFields(f.Parts[0], &fields) != nil {
		return
	}
	call, size := ToolCall{fields.Name, f.Parts[1], f.Parts[2], fields.Aside}, len(f.Parts[1])+len(f.Parts[2])
	refuse := func(format string, args ...any) { r.answerTool(f.ID, fields.Call, nil, fmt.Errorf(format, args...)) }
	switch {
	case x == nil || x.CallTool == nil:
		refuse("no running cell has tools")
	case size > maxToolBytes:
		refuse("the arguments are over %s; put the data in a workspace file", units.FormatSize(maxToolBytes))
	case r.toolCalls == maxToolCalls || r.toolBytes+size > maxToolBacklog:
		refuse("at most %d calls, with %s of arguments, may be open at once", maxToolCalls, units.FormatSize(maxToolBacklog))
	default:
		r.toolCalls, r.toolBytes = r.toolCalls+1, r.toolBytes+size
		go r.runTool(x, fields.Call, call, size)
	}
}

func (p *process) runTool(x *exchange, number int64, call ToolCall, size int) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		select {
		case <-x.done:
		case <-p.ended:
		case <-ctx.Done():
		}
		cancel()
	}()
	var value json.RawMessage
	err := errors.New("the arguments are not valid JSON")
	if shaped(call.Args, '[') != nil && isJSON(call.Args) && isObject(call.Kwargs) {
		value, err = x.CallTool(ctx, call)
	}
	switch {
	case err != nil:
	case len(value) > maxToolBytes:
		err = fmt.Errorf("the value of %s is over %s; put the data in a workspace file", call.Name, units.FormatSize(maxToolBytes))
	case len(value) > 0 && !isJSON(value):
		err = fmt.Errorf("the value of %s is not valid JSON", call.Name)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.toolCalls, p.toolBytes = p.toolCalls-1, p.toolBytes-size
	if ctx.Err() == nil && !isClosed(x.done) {
		p.answerTool(x.id, number, value, err)
	}
}

// ToolError is an exception of a tool's own. Any other error reaches the cell under the name ToolError.
type ToolError struct {
	Name  string `json:"ename"`
	Value string `json:"evalue"`
}

func (e *ToolError) Error() string { return e.Name + ": " + e.Value }

// answerTool drops the answer if the box has long stopped reading. The cell's deadline deals with that.
func (p *process) answerTool(id uint32, number int64, value json.RawMessage, err error) {
	const maxText = 64 << 10
	unsent := p.link.Unsent()
	if unsent > maxToolBacklog+maxToolBytes {
		return
	} else if err == nil && unsent+len(value) > maxToolBacklog {
		err = fmt.Errorf("over %s of values are waiting to be read; make fewer calls at once", units.FormatSize(maxToolBacklog))
	}
	fields := map[string]any{"call": number}
	if err != nil {
		failure, isOwn := errors.AsType[*ToolError](err)
		if !isOwn {
			failure = &ToolError{"ToolError", err.Error()}
		}
		fields["error"] = ToolError{failure.Name[:min(len(failure.Name), maxToolFields)], failure.Value[:min(len(failure.Value), maxText)]}
	}
	if err != nil || len(value) == 0 {
		value = json.RawMessage("null")
	}
	_ = p.link.Send(shimlink.Frame{Type: shimlink.ToolReply, ID: id, Parts: [][]byte{marshal(fields), value}}.Encode()) // as in tell
}
