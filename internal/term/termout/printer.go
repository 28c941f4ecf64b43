// Package termout shows a cell's events on standard output and standard error.
//
// Cell output is untrusted. Of its control sequences only colours and the moves that progress bars
// need are kept, on a terminal or off one, since a log is read on a terminal later.
package termout

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/term"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/term/ansi"
)

const (
	eraseLine  = "\r\x1b[K"
	resetStyle = "\x1b[0m"
)

// Printer writes results and displays to stdout, errors to stderr, and each stream to its own. It is
// safe for concurrent use.
type Printer struct {
	mu       sync.Mutex
	out, err stream

	updates     []cellrunner.Event // the latest update of each display, shown when the cell ends
	redrawable  string             // id of the one-line display that is last on the terminal
	status      string
	statusShown bool
}

type stream struct {
	w        io.Writer
	terminal bool
	colour   bool
	scanner  ansi.Scanner
	midLine  bool
	styled   bool
	failure  error // of the first write that failed
}

// New returns a Printer. It adds colour only on a terminal, and not if NO_COLOR is set.
func New(stdout, stderr io.Writer) *Printer {
	return &Printer{out: newStream(stdout), err: newStream(stderr)}
}

func newStream(w io.Writer) stream {
	terminal := Width(w) > 0
	return stream{w: w, terminal: terminal, colour: terminal && os.Getenv("NO_COLOR") == ""}
}

// Width returns the number of columns of w, or 0 if w is not a terminal that can redraw a line.
func Width(w io.Writer) int {
	f, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0
	}
	columns, _, err := term.GetSize(int(f.Fd()))
	if err == nil && columns == 0 {
		return 80
	}
	return max(columns, 0)
}

// Event shows e. It has the signature of cellrunner.Cell's OnEvent.
func (p *Printer) Event(e cellrunner.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e.Kind {
	case cellrunner.EventStdout:
		p.write(&p.out, e.Text)
	case cellrunner.EventStderr, cellrunner.EventProgress:
		p.write(&p.err, e.Text)
	case cellrunner.EventResult, cellrunner.EventDisplay:
		p.display(e)
	case cellrunner.EventUpdate:
		p.update(e)
	case cellrunner.EventError:
		p.block(&p.err, errorText(e.Error))
	default:
	}
}

// Flush ends a cell: it shows the last state of each updated display, and leaves a terminal at the
// start of a line in its normal style. It adds nothing to the text of a stream that is no terminal.
func (p *Printer) Flush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range p.updates {
		p.display(e)
	}
	p.updates, p.redrawable = nil, ""
	p.endTerminalLines()
}

// EndLines finishes any line that a cell left open, on a terminal or off one.
func (p *Printer) EndLines() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.out.endLine()
	p.err.endLine()
}

// Err says why output to stdout was lost, if it was. A reader that has left, as head does, is no loss.
func (p *Printer) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.out.failure == nil || errors.Is(p.out.failure, syscall.EPIPE) {
		return nil
	}
	return fmt.Errorf("the output could not be written: %w", p.out.failure)
}

// Log writes a line of the program's own to stderr. Its colours are kept on a terminal only.
func (p *Printer) Log(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.block(&p.err, fmt.Sprintf(format, args...))
}

// SetStatus keeps line, which must fit the terminal, below the output until the next call; ""
// removes it. It does nothing if stderr is not a terminal.
func (p *Printer) SetStatus(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err.terminal {
		p.hideStatus()
		p.status = line
		p.showStatus()
	}
}

func (p *Printer) hideStatus() {
	if p.statusShown {
		p.err.put(eraseLine)
		p.statusShown = false
	}
}

func (p *Printer) showStatus() {
	if p.status != "" && !p.err.midLine && (!p.out.terminal || !p.out.midLine) {
		p.err.put(p.status + "\r")
		p.statusShown = true
	}
}

func (p *Printer) display(e cellrunner.Event) {
	text := Text(e.Data)
	if text == "" {
		return
	}
	p.block(&p.out, text)
	if p.out.terminal && !strings.ContainsAny(text, "\n\t") && len(text) < Width(p.out.w) {
		p.redrawable = e.DisplayID
	}
}

func (p *Printer) update(e cellrunner.Event) {
	const maxHeld = 1000
	p.updates = slices.DeleteFunc(p.updates, func(held cellrunner.Event) bool { return held.DisplayID == e.DisplayID })
	switch {
	case p.redrawable != "" && p.redrawable == e.DisplayID:
		p.hideStatus()
		p.out.put("\x1b[A" + eraseLine)
		p.display(e)
	case len(p.updates) == maxHeld:
		p.display(e)
	default:
		p.updates = append(p.updates, e)
	}
}

// block writes text on lines of its own.
func (p *Printer) block(s *stream, text string) {
	p.endTerminalLines()
	s.endLine()
	if !s.colour {
		text = ansi.Strip(text)
	}
	p.write(s, strings.TrimSuffix(text, "\n")+"\n")
}

func (p *Printer) endTerminalLines() {
	for _, s := range []*stream{&p.out, &p.err} {
		if s.terminal {
			s.endLine()
		}
	}
}

func (p *Printer) write(s *stream, text string) {
	p.hideStatus()
	p.redrawable = ""
	s.write(text)
	p.showStatus()
}

func (s *stream) write(text string) {
	var safe strings.Builder
	s.scanner.Scan(text, func(t ansi.Token) {
		switch t.Final {
		case 0:
			safe.WriteString(t.Text)
			s.midLine = !strings.HasSuffix(t.Text, "\n")
		case 'm', 'K', 'G', 'A', 'B', 'C', 'D':
			safe.WriteString("\x1b[" + t.Text + string(t.Final))
			s.styled = s.styled || t.Final == 'm'
		}
	})
	s.put(safe.String())
}

func (s *stream) endLine() {
	s.scanner = ansi.Scanner{}
	if s.styled && s.terminal {
		s.put(resetStyle)
	}
	if s.midLine {
		s.put("\n")
	}
	s.midLine, s.styled = false, false
}

func (s *stream) put(text string) {
	if text != "" {
		_, err := io.WriteString(s.w, text)
		s.failure = cmp.Or(s.failure, err)
	}
}

func errorText(e *cellrunner.CellError) string {
	if len(e.Traceback) > 0 {
		return strings.Join(e.Traceback, "\n")
	}
	return e.Name + ": " + e.Value
}
