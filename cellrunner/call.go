package cellrunner

import (
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// call is one Run, query or comm message, as its caller sees it: it bounds the output, streams it,
// and collects the Result. It is the [interp.Sink] of its requests. Its lock is taken before the outbox's.
type call struct {
	signals
	cell      Cell
	out       *outbox
	maxOutput int64
	late      func(Event) // takes the events that come after finish; may be nil
	started   time.Time
	screen    screen
	ran       *outcome // nil unless the code ran to its own end

	mu             sync.Mutex
	result         Result
	stdout, stderr strings.Builder
	tail           string // the end of both streams
	budgets        [4]budget
	displays       map[string]shownDisplay
	clearPending   bool
	finished       bool
}

// budget counts one kind of output against the limit.
type budget struct {
	used     int64
	reported bool
}

const (
	stdoutBudget = iota
	stderrBudget
	richBudget
	errorBudget // apart, so that a cell which has used up the others still shows why it failed
)

// maxLateDisplays bounds the display ids that a finished call tracks.
const maxLateDisplays = 1024

// shownDisplay is the displays that share an id.
type shownDisplay struct {
	indexes []int // in Result.Results, while it is collected
	charged int64
}

func newCall(cell Cell, out *outbox, maxOutput int64) *call {
	if cell.MaxOutput > 0 {
		maxOutput = min(maxOutput, cell.MaxOutput)
	}
	return &call{signals: newSignals(), cell: cell, out: out, maxOutput: maxOutput, started: time.Now()}
}

// ask returns a request whose output and signals are c's.
func (c *call) ask(message interp.Message, timeout time.Duration) *interp.Request {
	return &interp.Request{Message: message, Sink: c, Timeout: timeout, Interrupt: c.interrupt, Abort: c.abort}
}

func (c *call) Put(output interp.Output) {
	if output.Kind != interp.TooLarge {
		c.emit(eventOf(output))
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.truncate(richBudget)
}

func (c *call) Deliver() { c.out.kick() }

// progress shows the set-up's output.
func (c *call) progress(text string) {
	c.announce(Event{Kind: EventProgress, Text: text})
	c.out.kick()
}

// note adds a remark of the host's own to the cell's stderr.
func (c *call) note(text string) {
	c.emit(Event{Kind: EventStderr, Text: "[kern-kernel: " + text + "]\n"})
}

func (c *call) lastOutput() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tail
}

func (c *call) warn(warnings []string) {
	for _, warning := range warnings {
		c.emit(Event{Kind: EventStderr, Text: warning + "\n"})
	}
}

// emit takes an event from the box, within the limits.
func (c *call) emit(event Event) { c.screen.pass(event, c.admit) }

func (c *call) admit(event Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch event.Kind {
	case EventStdout:
		c.addText(event, stdoutBudget, &c.stdout)
	case EventStderr:
		c.addText(event, stderrBudget, &c.stderr)
	case EventResult, EventDisplay, EventUpdate:
		c.addDisplay(event)
	case EventClear:
		c.clearPending = event.Wait
		if !event.Wait {
			c.clearDisplays()
		}
		c.send(event)
	case EventError:
		if c.spend(errorBudget, event.size()) {
			c.send(event)
		}
	default:
		c.send(event)
	}
}

// announce passes on an event of the host's own, which no limit drops and the Result does not hold.
func (c *call) announce(event Event) {
	c.screen.pass(event, func(event Event) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.send(event)
	})
}

func (c *call) send(event Event) {
	event.Origin = c.cell.Origin
	switch {
	case !c.finished && c.cell.OnEvent != nil:
		c.out.push(c.cell.OnEvent, event)
	case c.finished && c.late != nil:
		c.out.push(c.late, event)
	}
}

func (c *call) collecting() bool { return !c.finished && !c.cell.StreamOnly }

func (c *call) addText(event Event, kind int, collected *strings.Builder) {
	c.tail = lastBytes(c.tail+lastBytes(event.Text, maxEvidence), maxEvidence)
	b := &c.budgets[kind]
	room, whole := int(c.maxOutput-b.used), len(event.Text)
	if whole > room {
		for room > 0 && !utf8.RuneStart(event.Text[room]) {
			room--
		}
		event.Text = event.Text[:room]
	}
	b.used = min(c.maxOutput, b.used+int64(whole))
	if event.Text != "" {
		if c.collecting() {
			collected.Grow(len(event.Text)) // doubles, which copies less than append does
			collected.WriteString(event.Text)
		}
		c.send(event)
	}
	if len(event.Text) < whole {
		c.truncate(kind)
	}
}

// addDisplay charges only for what would still be on show, so an animation is never cut off.
func (c *call) addDisplay(event Event) {
	if c.clearPending && event.Kind != EventUpdate {
		c.clearDisplays()
	}
	shown, tracked := c.displays[event.DisplayID]
	cost := event.size()
	if event.Kind == EventUpdate {
		cost = cost*int64(max(1, len(shown.indexes))) - shown.charged
	}
	if !c.spend(richBudget, cost) {
		return
	}
	shown.charged += cost
	switch {
	case !c.collecting():
	case event.Kind == EventUpdate:
		for _, index := range shown.indexes {
			c.result.Results[index] = event.Data
		}
	default:
		if event.DisplayID != "" {
			shown.indexes = append(shown.indexes, len(c.result.Results))
		}
		c.result.Results = append(c.result.Results, event.Data)
	}
	if event.DisplayID != "" && (tracked || !c.finished || len(c.displays) < maxLateDisplays) {
		if c.displays == nil {
			c.displays = map[string]shownDisplay{}
		}
		c.displays[event.DisplayID] = shown
	}
	c.send(event)
}

func (c *call) clearDisplays() {
	c.clearPending, c.displays, c.result.Results, c.budgets[richBudget] = false, nil, nil, budget{}
	c.budgets[errorBudget] = budget{}
}

func (c *call) limit(kind int) int64 {
	if kind == errorBudget {
		return max(c.maxOutput, 4*int64(interp.ErrorLimit(c.maxOutput)))
	}
	return c.maxOutput
}

func (c *call) spend(kind int, size int64) bool {
	if c.budgets[kind].used+size > c.limit(kind) {
		c.truncate(kind)
		return false
	}
	c.budgets[kind].used += size
	return true
}

func (c *call) truncate(kind int) {
	c.result.Truncated = true
	if b := &c.budgets[kind]; !b.reported {
		b.reported = true
		c.send(Event{Kind: EventStderr, Text: fmt.Sprintf(
			"\n[kern-kernel: this cell's %s passed the limit of %s, so the rest is dropped. Raise it with --max-output.]\n",
			[...]string{"stdout", "stderr", "rich output", "tracebacks"}[kind], units.FormatSize(c.limit(kind)))})
	}
}

// update changes the result.
func (c *call) update(change func(*Result)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.result)
}

// fail ends the cell with an error of the host's own.
func (c *call) fail(name, message string, exitCode int) {
	failure := newCellError(name, message)
	c.update(func(r *Result) { r.Error, r.ExitCode = failure, exitCode })
	c.announce(Event{Kind: EventError, Error: failure})
}

// fault ends the cell with a fault. where is a traceback to show above it, if there is one.
func (c *call) fault(fault *Fault, where ...string) {
	var failure *CellError
	c.update(func(r *Result) {
		r.Fault, r.Error, r.ExitCode = fault, nil, fault.ExitCode()
		failure = r.Failure()
	})
	failure.Traceback = append(where, failure.Traceback...)
	c.announce(Event{Kind: EventError, Error: failure})
}

func (c *call) failure() (failure *CellError) {
	c.update(func(r *Result) { failure = r.Failure() })
	return failure
}

func (c *call) failed() bool { return c.failure() != nil }

// finish returns the Result once every event so far has been delivered.
func (c *call) finish() *Result {
	c.screenResult()
	c.mu.Lock()
	r := c.result
	r.Stdout, r.Stderr = c.stdout.String(), c.stderr.String()
	// The call is kept for its late output, so it lets go of all that it held.
	c.finished, c.result, c.stdout, c.stderr = true, Result{}, strings.Builder{}, strings.Builder{}
	c.cell, c.ran, c.tail = Cell{Origin: c.cell.Origin}, nil, ""
	if len(c.displays) > maxLateDisplays {
		c.displays = nil
	}
	for id, shown := range c.displays {
		c.displays[id] = shownDisplay{charged: shown.charged}
	}
	c.mu.Unlock()

	r.Success = r.ExitCode == 0 // every fault has a code of its own
	r.DurationMS = float64(time.Since(c.started).Microseconds()) / 1000
	if r.Results == nil {
		r.Results = []Bundle{}
	}
	if r.Files == nil {
		r.Files = []warmbox.FileChange{}
	}
	c.out.flush()
	return &r
}
