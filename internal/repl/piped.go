package repl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/lines"
	"github.com/kern-kernel/kern-kernel/internal/term/termout"
)

// quietTime is how long a pipe must be quiet before a complete statement runs without a look at the next
// line, which could have continued it.
const quietTime = 100 * time.Millisecond

// Piped runs source code a statement at a time and shows each value, as a terminal would but with no
// prompts. It goes on after a failure, and returns the last one as a *Failed. An interrupt ends it.
func Piped(ctx context.Context, sandbox *cellrunner.Sandbox, in io.Reader, printer *termout.Printer, interrupts <-chan os.Signal) error {
	kernel, err := sandbox.NewKernel(cellrunner.KernelOptions{OnLate: printer.Event})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-interrupts:
			cancel(ErrInterrupted)
		case <-ctx.Done():
		}
	}()
	source := &statements{kernel: kernel, input: lines.Read(ctx, in, maxLine)}
	answer := func(ctx context.Context, prompt cellrunner.Prompt) (string, error) {
		printer.Event(cellrunner.Event{Kind: cellrunner.EventStdout, Text: prompt.Text})
		return source.line(ctx, nil)
	}

	var failed error
	for {
		code, err := source.next(ctx)
		if err == io.EOF || asksToLeave(code) {
			return failed
		}
		var result *cellrunner.Result
		if err == nil {
			result, err = kernel.Run(ctx, cellrunner.Cell{Code: code, OnEvent: printer.Event, StreamOnly: true, Input: answer})
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return err
		}
		pages, leave := payloads(result)
		for _, page := range pages {
			printer.Event(page)
		}
		printer.Flush()
		if result.ExitCode != 0 { // sys.exit(0) must not hide an earlier exit code
			failed = &Failed{result}
		}
		if leave || result.Fault != nil && result.Fault.Type == cellrunner.FaultStartupFailed {
			return failed
		}
	}
}

var errQuiet = errors.New("no line yet")

// statements splits source into cells. Unlike at a terminal, a blank line does not end a block, so a
// script's functions stay whole.
type statements struct {
	kernel *cellrunner.Kernel
	input  <-chan lines.Line

	mu    sync.Mutex // a prompt that was given up on may still be reading
	ahead *string    // a line that was read but belongs to what comes next
}

func (s *statements) line(ctx context.Context, quiet <-chan time.Time) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if line := s.ahead; line != nil {
		s.ahead = nil
		return *line, nil
	}
	select {
	case line, ok := <-s.input:
		if !ok {
			return "", io.EOF
		}
		if line.TooLong {
			return "", fmt.Errorf("a line is longer than %d MiB; put the data in a workspace file", maxLine>>20)
		}
		return string(line.Text), line.Err
	case <-quiet:
		return "", errQuiet
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (s *statements) unread(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ahead = &line
}

// next returns the next cell. With no interpreter to ask, all the input is one cell.
func (s *statements) next(ctx context.Context) (string, error) {
	whole := func(code string) bool {
		status := completeness(ctx, s.kernel, code).Status
		return status != statusIncomplete && status != statusUnknown
	}
	var cell []string
	var quiet <-chan time.Time
	for {
		line, err := s.line(ctx, quiet)
		quiet = nil
		switch {
		case err == io.EOF && cell != nil:
			return strings.Join(cell, "\n"), nil
		case err == errQuiet:
			if code := strings.Join(cell, "\n"); whole(code) {
				return code, nil
			}
		case err != nil:
			return "", err
		case cell == nil && strings.TrimSpace(line) == "":
		case cell != nil && !continues(cell, line) && whole(strings.Join(cell, "\n")+"\n"):
			s.unread(line)
			return strings.Join(cell, "\n"), nil
		default:
			cell, quiet = append(cell, line), time.After(quietTime)
		}
	}
}

// continues says whether a line belongs to the cell above it, even if that is complete by itself.
func continues(cell []string, line string) bool {
	if strings.HasPrefix(cell[0], "%%") {
		return cell[len(cell)-1] != ""
	}
	if line == "" || line[0] == '#' {
		return len(cell) > 1 // after a single line, it may be the answer to input()
	}
	return strings.ContainsAny(line[:1], " \t.") || startsClause(line)
}

func startsClause(line string) bool {
	word := line[:len(line)-len(strings.TrimLeftFunc(line, func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }))]
	return slices.Contains([]string{"else", "elif", "except", "finally", "catch"}, word)
}
