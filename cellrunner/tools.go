package cellrunner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
)

// ToolCall is a cell's call of one of Cell.Tools. Its arguments come from the box, and are not to be trusted.
type ToolCall struct {
	Name string
	// Args is a JSON array, and Kwargs a JSON object. They have at most 16 MiB together.
	Args, Kwargs json.RawMessage
	// Aside says that a thread other than the cell's own made the call.
	Aside bool
}

// toolCaller returns what answers the calls of c's cell, or nil if it has no tools.
func (c *call) toolCaller() func(context.Context, interp.ToolCall) (json.RawMessage, error) {
	names, callTool := c.cell.Tools, c.cell.CallTool
	if len(names) == 0 {
		return nil
	}
	return func(ctx context.Context, call interp.ToolCall) (json.RawMessage, error) {
		if !slices.Contains(names, call.Name) {
			return nil, fmt.Errorf("this cell has no tool %.80q", call.Name)
		}
		c.out.flush() // the output that leads up to the call comes first
		value, err := callTool(ctx, ToolCall(call))
		if raised, ok := errors.AsType[*CellError](err); ok {
			err = &interp.ToolError{Name: raised.Name, Value: raised.Value}
		}
		return value, err
	}
}
