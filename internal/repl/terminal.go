package repl

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/term/lineedit"
	"github.com/kern-kernel/kern-kernel/internal/term/termout"
)

// console is a REPL at a terminal. Only the goroutine that called Terminal draws or prints.
type console struct {
	kernel     *cellrunner.Kernel
	terminal   *lineedit.Terminal
	printer    *termout.Printer
	interrupts <-chan os.Signal
	events     chan cellrunner.Event
	held       []cellrunner.Event // arrived while the editor was on the screen
	typedAhead []lineedit.Key
}

// Terminal edits and runs cells until Ctrl-D or the end of ctx. in and screen are the terminal. It
// returns a *Failed if the kernel cannot start.
func Terminal(ctx context.Context, sandbox *cellrunner.Sandbox, in, screen *os.File, printer *termout.Printer, interrupts <-chan os.Signal) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c := &console{printer: printer, interrupts: interrupts, events: make(chan cellrunner.Event)}
	c.kernel, err = sandbox.NewKernel(cellrunner.KernelOptions{OnLate: c.forward(ctx)})
	if err != nil {
		return err
	}
	c.terminal, err = lineedit.Open(ctx, in, screen)
	if err != nil {
		return err
	}
	defer c.terminal.Close()
	if err := c.start(ctx); err != nil {
		return err
	}
	past, err := openHistory(sandbox.Config().Language, sandbox.Workspace().Dir())
	c.warnUnsaved(err)

	for {
		code, outcome := c.edit(ctx, c.cellOptions(ctx, past.entries))
		if outcome == lineedit.Ended || outcome == lineedit.Entered && asksToLeave(code) {
			return ctx.Err()
		}
		code = strings.TrimRight(code, " \t\n")
		if outcome == lineedit.Abandoned || code == "" {
			continue
		}
		c.warnUnsaved(past.add(code))
		result, err := c.run(ctx, cellrunner.Cell{Code: code})
		if errors.Is(err, cellrunner.ErrInvalid) {
			printer.Log("%v", err)
		} else if err != nil {
			return err
		} else if leave := c.page(result); leave {
			return nil
		}
	}
}

func (c *console) forward(ctx context.Context) func(cellrunner.Event) {
	return func(event cellrunner.Event) {
		select {
		case c.events <- event:
		case <-ctx.Done():
		}
	}
}

// start runs an empty cell, which shows the output of --setup and any failure to start.
func (c *console) start(ctx context.Context) error {
	result, err := c.run(ctx, cellrunner.Cell{Silent: true})
	switch {
	case err != nil:
		return err
	case result.Fault != nil:
		return &Failed{result}
	case result.Failure() != nil:
		return ErrInterrupted
	}
	status := c.kernel.Status()
	c.printer.Log("%s in a %s box, network %s, %g s for each cell.\nTab completes, Ctrl-C interrupts, Ctrl-D leaves, and %%kern status shows the limits.",
		strings.TrimSpace(string(status.Language)+" "+status.Version), status.Engine, status.DescribeNetwork(), status.TimeoutS)
	return nil
}

func (c *console) warnUnsaved(err error) {
	if err != nil {
		c.printer.Log("History will not be saved: %v", err)
	}
}

func (c *console) page(result *cellrunner.Result) (leave bool) {
	pages, leave := payloads(result)
	for _, page := range pages {
		c.printer.Event(page)
	}
	c.printer.Flush()
	return leave
}

func (c *console) cellOptions(ctx context.Context, past []string) lineedit.Options {
	return lineedit.Options{
		Prompt: ">>> ", More: "... ", History: past,
		Incomplete: func(code string) (bool, string) {
			var answer cellrunner.Completeness
			c.await(ctx, func(ctx context.Context) { answer = completeness(ctx, c.kernel, code) })
			return answer.Status == statusIncomplete || answer.Status == statusUnknown && looksOpen(code), answer.Indent
		},
		Complete: func(code string, cursor int) ([]string, int, int) {
			var found cellrunner.Completions
			c.await(ctx, func(ctx context.Context) { found, _ = c.kernel.Complete(ctx, code, cursor) })
			return found.Matches, found.Start, found.End
		},
	}
}

// await asks the kernel something in the middle of editing. Ctrl-C gives up on the answer, and output
// is held back until the editor can make room for it.
func (c *console) await(ctx context.Context, ask func(context.Context)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		ask(ctx)
	}()
	for keys := c.terminal.Keys; ; {
		select {
		case <-done:
			return
		case event := <-c.events:
			c.held = append(c.held, event)
		case key, ok := <-keys:
			if ok {
				c.typedAhead = append(c.typedAhead, key)
			}
			if !ok || key.Action == lineedit.Interrupt {
				keys = nil
				cancel()
			}
		}
	}
}

// edit reads one piece of input, and prints above it what arrives meanwhile. The end of ctx and a
// terminal that hangs up both read as Ctrl-D.
func (c *console) edit(ctx context.Context, options lineedit.Options) (string, lineedit.Outcome) {
	editor := lineedit.New(c.terminal, options)
	for {
		if len(c.held) > 0 {
			editor.Hide()
			c.printHeld()
			editor.Draw()
		}
		var key lineedit.Key
		if len(c.typedAhead) > 0 {
			key, c.typedAhead = c.typedAhead[0], c.typedAhead[1:]
		} else {
			var open bool
			select {
			case key, open = <-c.terminal.Keys:
			case <-c.interrupts:
				key.Action, open = lineedit.Interrupt, true
			case event := <-c.events:
				c.gather(event)
				continue
			case <-ctx.Done():
			}
			if !open {
				editor.Hide()
				return "", lineedit.Ended
			}
		}
		if key.Action == lineedit.Suspend {
			editor.Hide()
			_ = c.terminal.Suspend() // a terminal that is gone shows in the next read
			editor.Draw()
		} else if outcome := editor.Press(key); outcome != lineedit.Editing {
			c.printHeld()
			return editor.Text(), outcome
		}
	}
}

// gather waits a moment for more output, since one print can arrive as several writes.
func (c *console) gather(first cellrunner.Event) {
	c.held = append(c.held, first)
	for enough := time.After(20 * time.Millisecond); ; {
		select {
		case event := <-c.events:
			c.held = append(c.held, event)
		case <-enough:
			return
		}
	}
}

func (c *console) printHeld() {
	for _, event := range c.held {
		c.printer.Event(event)
	}
	c.held = nil
	c.printer.Flush()
}
