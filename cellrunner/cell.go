package cellrunner

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/units"
)

// Cell is one piece of code to run. Only Code, or Argv, is needed.
type Cell struct {
	// Code is the source. It may begin or end with directives, such as "%%kern timeout=5s".
	Code string
	// File is the path, as a box sees it, that Code was read from. It is Python's __file__
	// and sys.argv[0], with its folder first on sys.path, Node's __filename and
	// process.argv[1], and bash's $0. In [Sandbox.Run], or with Ephemeral, Code then runs as a script,
	// as under `python FILE` or `node FILE`.
	File string
	// Argv is a program and its arguments, to run in a fresh box instead of Code.
	Argv []string
	// Language defaults to the kernel's or the sandbox's. A kernel runs any other in a fresh box.
	Language Language
	// Timeout replaces Config.Timeout. It may not be above Config.MaxTimeout.
	Timeout time.Duration
	// FixedTimeout keeps a "%%kern timeout=" line from asking for more than Timeout.
	FixedTimeout bool
	// MaxOutput, if it is set and lower, replaces Config.MaxOutput.
	MaxOutput int64
	// Ephemeral makes a kernel run this cell in a fresh box, and leave its own state untouched.
	Ephemeral bool

	// OnEvent is given the output as it happens: one call at a time, in order, and all before Run
	// returns. A slow function stalls neither the box nor its deadline. It must not call the methods
	// of the Kernel that wait for a cell.
	OnEvent func(Event)
	// OnStart is called once the box has been sent the code, so a later SendComm cannot overtake it.
	// It is not called for a cell that never reaches a box.
	OnStart func()
	// StreamOnly leaves stdout, stderr and rich output out of the Result, since OnEvent has seen them.
	StreamOnly bool
	// SkipFiles leaves Result.Files empty, which saves the work of finding what changed.
	SkipFiles bool
	// Input answers a prompt. Any error reads as the end of input. Its context ends when the answer is
	// no longer wanted. If Input is nil, asking for input is an error in the cell.
	Input func(context.Context, Prompt) (string, error)
	// Tools are functions that the code can call by these names. The deadline keeps running meanwhile.
	Tools []string
	// CallTool runs one, and returns its value as JSON of up to 16 MiB. Calls may overlap, and their context
	// ends with the cell. An error is raised in the cell: a *CellError under its name.
	CallTool func(context.Context, ToolCall) (json.RawMessage, error)

	// Count is the execution count that the cell is shown with. If it is zero, the kernel counts.
	Count int
	// Silent runs the cell without showing its value, and implies NoHistory.
	Silent bool
	// NoHistory keeps the cell out of the shell's history and count.
	NoHistory bool
	// UserExpressions are evaluated after the cell, for Result.UserExpressions.
	UserExpressions map[string]string
	// Origin is the JSON object {"header": ..., "metadata": ...} of the Jupyter request behind the
	// cell, if any. Libraries in the box can read it, and it comes back on each Event.
	Origin []byte
	// InNotebook shows only the matplotlib figures that the backend shows, as ipykernel does. Otherwise
	// each open figure that is new or has changed is returned, whatever the backend.
	InNotebook bool
	// OnlyRichValue leaves out a script's last value, as its interpreter does, unless it is a table or the like.
	OnlyRichValue bool

	script bool // Code is the whole of File, and nothing follows it
}

// Prompt is a cell's request for a line of input.
type Prompt struct {
	Text string
	// Password asks that the answer not be shown.
	Password bool
}

// complete checks the cell, and fills in the defaults. Timeout stays zero, since a grant may change it before the cell runs.
func (c Cell) complete(fallback Language, limits timeouts) (Cell, error) {
	c.Language = cmp.Or(c.Language, fallback)
	c.NoHistory = c.NoHistory || c.Silent
	c.script = c.script || c.Ephemeral && c.File != ""
	l, err := c.Language.record()
	if err != nil {
		return c, err
	}
	hasNUL := func(text string) bool { return strings.ContainsRune(text, 0) }
	switch {
	case c.Code != "" && len(c.Argv) > 0:
		return c, invalidf("a cell has both code and an argv; give one of them")
	case len(c.Tools) > 0 && c.CallTool == nil:
		return c, invalidf("a cell has Tools and no CallTool; give both")
	case len(c.Code) > interp.MaxCode:
		return c, invalidf("the code is larger than %s; put the data in a workspace file", units.FormatSize(interp.MaxCode))
	case slices.ContainsFunc(c.Argv, hasNUL) || hasNUL(c.File) || !l.Warm() && hasNUL(c.Code):
		return c, invalidf("the command holds a NUL byte; remove it")
	case l.Warm() && !utf8.ValidString(c.Code):
		return c, invalidf("the code is not valid UTF-8; save it in that encoding")
	}
	return c, limits.check(c.Timeout)
}

func (t timeouts) check(timeout time.Duration) error {
	switch {
	case timeout < 0:
		return invalidf("the timeout is %s; it must be above zero", units.FormatDuration(timeout))
	case timeout > t.most:
		return invalidf("a timeout of %s is above the most that a cell may ask for, %s; ask for less, or raise --max-timeout",
			units.FormatDuration(timeout), units.FormatDuration(t.most))
	}
	return nil
}
