package cellrunner

import (
	"fmt"
	"slices"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
)

const (
	// maxRecent is how many finished requests can still be the owner of late output.
	maxRecent = 64
	// maxDiagnostics bounds what is kept of the text that precedes a shim's greeting.
	maxDiagnostics = 8 << 10
	// maxRefusedPrompts bounds the replies that a box can make the host queue without reading them.
	maxRefusedPrompts = 10_000
	// maxReplacedPrompts bounds the prompts of a cell that take the place of one still waiting for its answer.
	maxReplacedPrompts = 1000
)

// receiver is a session as its link sees it.
type receiver session

func (s *receiver) Text(stream shimlink.Stream, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.owner == nil {
		s.diagnostics = append(s.diagnostics, text...)
		s.diagnostics = s.diagnostics[max(0, len(s.diagnostics)-maxDiagnostics):]
		return
	}
	kind := EventStdout
	if stream == shimlink.Stderr {
		kind = EventStderr
	}
	s.emit(s.owner, Event{Kind: kind, Text: text})
}

func (s *receiver) emit(c *call, event Event) {
	c.emit(event)
	s.out = c.out
}

func (s *receiver) Frame(f shimlink.Frame) {
	var event Event
	var err error
	switch f.Type {
	case shimlink.Hello, shimlink.Done, shimlink.Fence, shimlink.Input, shimlink.Frozen:
	default:
		if f.Parts != nil {
			event, err = decodeEvent(f, errorLimit(s.cfg.MaxOutput)) // outside the lock, since it may be large
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	named := func(r *request) bool { return r.id == f.ID }
	at, c := slices.IndexFunc(s.open, named), s.latest
	if at >= 0 {
		c = s.open[at].call
	} else if i := slices.IndexFunc(s.recent, named); i >= 0 {
		c = s.recent[i].call
	}
	switch {
	case f.Type == shimlink.Hello && len(s.open) == 1 && s.open[0].kind == shimlink.Start:
		s.finish(0, f)
	case f.Type == shimlink.Done && at >= 0:
		s.finish(at, f)
	case f.Type == shimlink.Input:
		s.prompt(at, f)
	case c == nil:
	case f.Type == shimlink.Fence:
		s.owner = c
	case f.Parts == nil:
		c.dropDisplay()
		s.out = c.out
	case err != nil:
		s.emit(c, Event{Kind: EventStderr, Text: "[kern-kernel: dropped an output that is not valid JSON of the right shape.]\n"})
	case event.Kind != "":
		s.emit(c, event)
	}
}

func (s *receiver) finish(at int, f shimlink.Frame) {
	r := s.open[at]
	s.open = slices.Delete(s.open, at, at+1)
	if r.kind == shimlink.Execute || r.kind == shimlink.CommIn {
		if len(s.recent) == maxRecent {
			s.recent = slices.Delete(s.recent, 0, 1)
		}
		s.recent = append(s.recent, &request{id: r.id, call: r.call})
	}
	r.reply = f
	close(r.done)
}

func (s *receiver) prompt(at int, f shimlink.Frame) {
	var fields struct {
		Prompt   string `json:"prompt"`
		Password bool   `json:"password"`
	}
	if at < 0 || s.open[at].prompts == nil || decodeFields(f, &fields) != nil {
		if s.refused++; s.refused <= maxRefusedPrompts {
			(*session)(s).tell(shimlink.InputReply, f.ID, []byte(endOfInput))
		}
		return
	}
	prompts := s.open[at].prompts
	select {
	case <-prompts: // a newer prompt replaces one that was never shown
	default:
	}
	prompts <- Prompt{Text: fields.Prompt, Password: fields.Password}
}

func (s *receiver) Broken(err error) { (*session)(s).stop(endedByProtocol, fmt.Sprint("sent ", err)) }

func (s *receiver) Settle() {
	s.mu.Lock()
	out := s.out
	s.out = nil
	s.mu.Unlock()
	if out != nil {
		out.kick()
	}
}
