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

// session is a REPL at a terminal. Only the goroutine that called Terminal draws or prints.
type session struct {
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
	s := &session{printer: printer, interrupts: interrupts, events: make(chan cellrunner.Event)}
	if s.kernel, err = sandbox.NewKernel(cellrunner.KernelOptions{OnLate: s.forward(ctx)}); err != nil {
		return err
	}
	if s.terminal, err = lineedit.Open(ctx, in, screen); err != nil {
		return err
	}
	defer s.terminal.Close()
	if err := s.start(ctx); err != nil {
		return err
	}
	past, err := openHistory(sandbox.Config().Language, sandbox.Workspace().Dir())
	s.warnUnsaved(err)

	for {
		code, outcome := s.edit(ctx, s.cellOptions(ctx, past.entries))
		if outcome == lineedit.Ended || outcome == lineedit.Entered && asksToLeave(code) {
			return ctx.Err()
		}
		if code = strings.TrimRight(code, " \t\n"); outcome == lineedit.Abandoned || code == "" {
			continue
		}
		s.warnUnsaved(past.add(code))
		result, err := s.run(ctx, cellrunner.Cell{Code: code})
		if errors.Is(err, cellrunner.ErrInvalid) {
			printer.Log("%v", err)
		} else if err != nil {
			return err
		} else if leave := s.page(result); leave {
			return nil
		}
	}
}

func (s *session) forward(ctx context.Context) func(cellrunner.Event) {
	return func(event cellrunner.Event) {
		select {
		case s.events <- event:
		case <-ctx.Done():
		}
	}
}

// start runs an empty cell, which shows the output of --setup and any failure to start.
func (s *session) start(ctx context.Context) error {
	result, err := s.run(ctx, cellrunner.Cell{Silent: true})
	switch {
	case err != nil:
		return err
	case result.Fault != nil:
		return &Failed{result}
	case !result.Success:
		return ErrInterrupted
	}
	status := s.kernel.Status()
	network := "no network"
	if status.Network {
		network = "network on"
	}
	s.printer.Log("%s in a %s box, %s, %g s for each cell.\nTab completes, Ctrl-C interrupts, Ctrl-D leaves, and %%kern status shows the limits.",
		strings.TrimSpace(string(status.Language)+" "+status.Version), status.Engine, network, status.TimeoutS)
	return nil
}

func (s *session) warnUnsaved(err error) {
	if err != nil {
		s.printer.Log("History will not be saved: %v", err)
	}
}

func (s *session) page(result *cellrunner.Result) (leave bool) {
	pages, leave := payloads(result)
	for _, page := range pages {
		s.printer.Event(page)
	}
	s.printer.Flush()
	return leave
}

func (s *session) cellOptions(ctx context.Context, past []string) lineedit.Options {
	return lineedit.Options{
		Prompt: ">>> ", More: "... ", History: past,
		Incomplete: func(code string) (bool, string) {
			var answer cellrunner.Completeness
			s.await(ctx, func(ctx context.Context) { answer = completeness(ctx, s.kernel, code) })
			return answer.Status == statusIncomplete || answer.Status == statusUnknown && looksOpen(code), answer.Indent
		},
		Complete: func(code string, cursor int) ([]string, int, int) {
			var found cellrunner.Completions
			s.await(ctx, func(ctx context.Context) { found, _ = s.kernel.Complete(ctx, code, cursor) })
			return found.Matches, found.Start, found.End
		},
	}
}

// await asks the kernel something in the middle of editing. Ctrl-C gives up on the answer, and output
// is held back until the editor can make room for it.
func (s *session) await(ctx context.Context, ask func(context.Context)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		ask(ctx)
	}()
	for keys := s.terminal.Keys; ; {
		select {
		case <-done:
			return
		case event := <-s.events:
			s.held = append(s.held, event)
		case key, ok := <-keys:
			if ok {
				s.typedAhead = append(s.typedAhead, key)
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
func (s *session) edit(ctx context.Context, options lineedit.Options) (string, lineedit.Outcome) {
	editor := lineedit.New(s.terminal, options)
	for {
		if len(s.held) > 0 {
			editor.Hide()
			s.printHeld()
			editor.Draw()
		}
		var key lineedit.Key
		if len(s.typedAhead) > 0 {
			key, s.typedAhead = s.typedAhead[0], s.typedAhead[1:]
		} else {
			var open bool
			select {
			case key, open = <-s.terminal.Keys:
			case <-s.interrupts:
				key.Action, open = lineedit.Interrupt, true
			case event := <-s.events:
				s.gather(event)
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
			_ = s.terminal.Suspend() // a terminal that is gone shows in the next read
			editor.Draw()
		} else if outcome := editor.Press(key); outcome != lineedit.Editing {
			s.printHeld()
			return editor.Text(), outcome
		}
	}
}

// gather waits a moment for more output, since one print can arrive as several writes.
func (s *session) gather(first cellrunner.Event) {
	s.held = append(s.held, first)
	for enough := time.After(20 * time.Millisecond); ; {
		select {
		case event := <-s.events:
			s.held = append(s.held, event)
		case <-enough:
			return
		}
	}
}

func (s *session) printHeld() {
	for _, event := range s.held {
		s.printer.Event(event)
	}
	s.held = nil
	s.printer.Flush()
}
