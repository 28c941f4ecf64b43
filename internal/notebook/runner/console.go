package runner

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/notebook"
	"github.com/kern-kernel/kern-kernel/internal/term/ansi"
	"github.com/kern-kernel/kern-kernel/internal/term/termout"
)

const redrawEvery = 100 * time.Millisecond

// Console is the Watcher of the command line. It prints the cells' output as it comes. On a
// terminal it adds the notebook's headings, a label above each cell's output, and a progress bar.
type Console struct {
	printer *termout.Printer
	width   int // of stderr; 0 off a terminal
	quiet   bool

	mu          sync.Mutex
	next        int         // the first cell whose heading has not been printed
	label       string      // of the running cell, until it has output
	done, total int         // code cells
	started     time.Time   // of the first cell
	redraw      *time.Timer // nil once closed
}

// NewConsole returns a Console for one run, which the caller must Close. A quiet one leaves out
// all output but errors.
func NewConsole(stdout, stderr io.Writer, quiet bool) *Console {
	return &Console{printer: termout.New(stdout, stderr), width: termout.Width(stderr), quiet: quiet}
}

// StartCell implements Watcher.
func (c *Console) StartCell(nb *notebook.Notebook, index int, progress Outcome) {
	if c.width == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for ; c.next < index; c.next++ {
		if heading := nb.Cells[c.next].Heading(); heading != "" && !c.quiet {
			c.printer.Log("\n\x1b[1m%s\x1b[0m", ansi.Strip(heading))
		}
	}
	first, _, more := strings.Cut(strings.TrimSpace(ansi.Strip(nb.Cells[index].Source)), "\n")
	c.label = "[" + strconv.Itoa(progress.Ran+1) + "] " + strings.TrimSpace(first)
	if room := []rune(c.label); more || len(room) > c.width-2 {
		c.label = string(room[:max(0, min(len(room), c.width-2))]) + " …"
	}
	c.done, c.total = progress.Ran, progress.Total
	if c.started.IsZero() {
		c.started = time.Now()
		c.redraw = time.AfterFunc(redrawEvery, c.drawBar)
	}
}

func (c *Console) drawBar() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.redraw == nil {
		return
	}
	line := []rune(progressBar(c.done, c.total, min(30, c.width/4), time.Since(c.started)))
	c.printer.SetStatus(string(line[:min(len(line), c.width-1)]))
	c.redraw.Reset(redrawEvery)
}

// progressBar returns a line such as "25% |█   | (1/4) [3s]".
func progressBar(done, total, width int, elapsed time.Duration) string {
	filled := width * done / total
	return fmt.Sprintf("%d%% |%s%s| (%d/%d) [%s]", 100*done/total,
		strings.Repeat("█", filled), strings.Repeat(" ", width-filled), done, total, elapsed.Truncate(time.Second))
}

// Event implements Watcher.
func (c *Console) Event(e cellrunner.Event) {
	isOutput := e.Text != "" || e.Data != nil || e.Error != nil
	if !isOutput || c.quiet && e.Error == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.label != "" {
		c.printer.Log("\x1b[2m%s\x1b[0m", c.label)
		c.label = ""
	}
	c.printer.Event(e)
}

// EndCell implements Watcher.
func (c *Console) EndCell() {
	c.printer.Flush()
	c.printer.EndLines()
}

// Warn implements Watcher.
func (c *Console) Warn(message string) { c.printer.Log("kern-kernel: %s", message) }

// Err says why output was lost, if it was.
func (c *Console) Err() error { return c.printer.Err() }

// Summary writes the run's last line.
func (c *Console) Summary(text string) {
	if c.width > 0 && !c.quiet {
		c.printer.Log("")
	}
	c.Warn(text)
}

// Close removes the progress bar, and shows what came after the last cell. It may be called again.
func (c *Console) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.redraw != nil {
		c.redraw.Stop()
		c.redraw = nil
	}
	c.printer.SetStatus("")
	c.EndCell()
}
