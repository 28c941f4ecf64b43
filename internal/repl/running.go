package repl

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/term/ansi"
	"github.com/kern-kernel/kern-kernel/internal/term/lineedit"
)

// maxAfterInterrupt is how much text is still shown after Ctrl-C. A cell can print far faster than a
// terminal draws, and the backlog would hold up the prompt.
const maxAfterInterrupt = 32 << 10

// running is a cell under way at the terminal.
type running struct {
	*console
	cancel      context.CancelFunc
	interrupted bool
	shownSince  int // bytes of text since the interrupt
}

// question is a cell's prompt. Its answer channel is closed for the end of input.
type question struct {
	ctx    context.Context
	prompt cellrunner.Prompt
	answer chan string
}

// run shows a cell's output, answers its prompts, and keeps what is typed meanwhile for the next one.
func (c *console) run(ctx context.Context, cell cellrunner.Cell) (result *cellrunner.Result, err error) {
	cellCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &running{console: c, cancel: cancel}
	questions, done := make(chan question), make(chan struct{})
	cell.OnEvent, cell.StreamOnly, cell.Input = c.forward(ctx), true, askThrough(questions)
	go func() {
		defer close(done)
		result, err = c.kernel.Run(cellCtx, cell)
	}()
	if slices.ContainsFunc(c.typedAhead, func(key lineedit.Key) bool { return key.Action == lineedit.Interrupt }) {
		c.typedAhead = nil
		cancel() // the cell may not have started, so an interrupt could miss it
	}
	for keys := c.terminal.Keys; ; {
		select {
		case event := <-c.events:
			r.show(event)
		case q := <-questions:
			r.ask(q)
		case <-c.interrupts:
			r.interrupt()
		case key, open := <-keys:
			if !open {
				keys = nil
				cancel()
			} else if key.Action == lineedit.Interrupt {
				r.interrupt()
			} else if key.Action != lineedit.Suspend {
				c.typedAhead = append(c.typedAhead, key)
			}
		case <-done:
			c.printer.Flush()
			if errors.Is(err, context.Canceled) && ctx.Err() == nil {
				err = nil
				if result == nil {
					result = &cellrunner.Result{}
				}
			}
			return result, err
		}
	}
}

func askThrough(questions chan<- question) func(context.Context, cellrunner.Prompt) (string, error) {
	return func(ctx context.Context, prompt cellrunner.Prompt) (string, error) {
		q := question{ctx, prompt, make(chan string, 1)}
		select {
		case questions <- q:
		case <-ctx.Done():
		}
		select {
		case text, ok := <-q.answer:
			if !ok {
				return "", io.EOF
			}
			return text, nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

func (r *running) ask(q question) {
	text := ansi.Strip(q.prompt.Text)
	lastLine := strings.LastIndexByte(text, '\n') + 1
	r.printer.Event(cellrunner.Event{Kind: cellrunner.EventStdout, Text: text[:lastLine]})
	r.printer.Flush()
	switch answer, outcome := r.edit(q.ctx, lineedit.Options{Prompt: text[lastLine:], Hidden: q.prompt.Password}); outcome {
	case lineedit.Entered:
		q.answer <- answer
	case lineedit.Abandoned:
		r.kernel.Interrupt()
	default:
		close(q.answer)
	}
}

// interrupt asks the cell to stop. The second time it insists, which may cost the variables.
func (r *running) interrupt() {
	r.typedAhead = nil
	if r.interrupted {
		r.printer.Log("^C again: the box ends in two seconds unless the cell stops.")
		r.cancel()
		return
	}
	r.interrupted = true
	r.printer.Log("^C")
	r.kernel.Interrupt()
}

func (r *running) show(event cellrunner.Event) {
	if r.interrupted && event.Text != "" {
		before := r.shownSince
		r.shownSince += len(event.Text)
		if r.shownSince > maxAfterInterrupt {
			if before <= maxAfterInterrupt {
				r.printer.Log("[the rest of the interrupted cell's text is not shown]")
			}
			return
		}
	}
	r.printer.Event(event)
}
