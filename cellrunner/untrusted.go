package cellrunner

import (
	"encoding/json"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/cellrunner/internal/outfilter"
)

// This file applies package outfilter to all that a box can show, under Config.Untrusted.

// widgets is what a kernel's screens know of its comms.
type widgets = outfilter.Widgets

// screen checks what one call passes on. The zero value lets everything through.
type screen struct {
	filter  *outfilter.Filter
	widgets *widgets
}

// newScreen takes the widgets of the call's kernel, or nil if it has none.
func (sb *Sandbox) newScreen(known *widgets) screen {
	if !sb.cfg.Untrusted {
		return screen{}
	}
	if known == nil {
		known = new(widgets)
	}
	return screen{outfilter.New(known), known}
}

// pass gives to what may be shown of an event, and then a note on what was dropped. The host's own
// events are checked too, since they quote the box.
func (s screen) pass(event Event, to func(Event)) {
	if s.filter == nil {
		to(event)
		return
	}
	if s.check(&event) {
		to(event)
	}
	s.tell(to)
}

func (s screen) tell(to func(Event)) {
	if notes := s.filter.Notes(); notes != "" {
		to(Event{Kind: EventStderr, Text: notes})
	}
}

// check reports whether anything is left of the event.
func (s screen) check(e *Event) bool {
	switch e.Kind {
	case EventStdout, EventStderr, EventProgress:
		e.Text = s.filter.Stream(string(e.Kind), e.Text)
		return e.Text != ""
	case EventResult, EventDisplay, EventUpdate:
		e.Data, e.Metadata = s.filter.Display(e.Data, e.Metadata)
		size := len(e.Metadata)
		for _, form := range e.Data {
			size += len(form)
		}
		e.frameSize = max(e.frameSize, size)
		return true
	case EventError:
		e.Error = screenError(e.Error)
		return true
	case EventComm:
		sent := e.Comm
		c, ok := s.filter.Comm(outfilter.Comm{
			Kind: string(sent.Kind), ID: sent.ID, TargetName: sent.TargetName, Data: sent.Data, Metadata: sent.Metadata, Buffers: sent.Buffers,
		})
		e.Comm = &Comm{Kind: sent.Kind, ID: c.ID, TargetName: c.TargetName, Data: c.Data, Metadata: c.Metadata, Buffers: c.Buffers}
		e.frameSize += len(c.Data)
		return ok
	case EventReset:
		s.widgets.Forget()
		return true
	case EventClear:
		return true
	}
	return false
}

func screenError(e *CellError) *CellError {
	checked := &CellError{Name: outfilter.ErrorText(e.Name), Value: outfilter.ErrorText(e.Value), Traceback: make([]string, len(e.Traceback))}
	for i, line := range e.Traceback {
		checked.Traceback[i] = outfilter.ErrorText(line)
	}
	return checked
}

// screenResult checks the parts of c's Result that no event has carried.
func (c *call) screenResult() {
	filter := c.screen.filter
	if filter == nil {
		return
	}
	c.update(func(r *Result) {
		r.Payload, r.UserExpressions = filter.Payload(r.Payload), filter.UserExpressions(r.UserExpressions)
		if r.Error != nil {
			r.Error = screenError(r.Error)
		}
		if r.Fault != nil {
			r.Fault = &Fault{r.Fault.Type, outfilter.ErrorText(r.Fault.Message)}
		}
	})
	c.screen.tell(c.admit)
}

func (s screen) prompt(p Prompt) Prompt {
	p.Text = s.text(p.Text)
	return p
}

func (s screen) text(text string) string {
	if s.filter != nil {
		return outfilter.Text(text)
	}
	return text
}

// debugBody returns a JSON object.
func (s screen) debugBody(body json.RawMessage) json.RawMessage {
	switch {
	case len(body) == 0 || body[0] != '{':
		return json.RawMessage("{}")
	case s.filter != nil:
		return s.filter.DebugBody(body)
	}
	return body
}

func (s screen) answer(a interp.Answer) interp.Answer {
	if s.filter == nil {
		return a
	}
	a.Matches, a.Metadata = s.filter.Completions(a.Matches, a.Metadata)
	if a.Data != nil {
		a.Data, _ = s.filter.Display(a.Data, nil)
	}
	a.Indent, a.History = outfilter.Indent(a.Indent), s.filter.History(a.History)
	return a
}

// screenHello checks what a shim said of itself, which a kernel's banner quotes. A folder's .deps can change it.
func (sb *Sandbox) screenHello(h interp.Hello) interp.Hello {
	if !sb.cfg.Untrusted {
		return h
	}
	return interp.Hello{
		Version: outfilter.Word(h.Version), Shell: outfilter.Word(h.Shell), ShellVersion: outfilter.Word(h.ShellVersion),
		Engine: h.Engine, FromTemplate: h.FromTemplate,
	}
}
