package cellrunner

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/jsonio"
)

// debugEvents are those that reach a front end. Others would have it act on the host, as by connecting
// to a port or watching a process.
var debugEvents = []string{"initialized", "stopped", "continued", "thread", "output", "breakpoint", "module"}

// debugSession lasts from a front end's "initialize" until it disconnects or the interpreter ends. It
// keeps what a front end needs after a reload. One goroutine reads the link. A nil session is off.
type debugSession struct {
	link    *interp.DebugLink
	screen  screen
	publish func(json.RawMessage)
	ended   chan struct{} // closed after the last event

	mu          sync.Mutex
	lastSeq     int
	waiting     map[int]func(debugMessage)   // each is called with mu
	breakpoints map[string][]debugBreakpoint // by path
	stopped     []int                        // empty, or the thread that all have stopped for
	setup       debugSetup
	letGo       bool // a front end has disconnected, or has asked and learnt of the end
}

type debugBreakpoint = map[string]json.RawMessage

// debugMessage is a response or an event from the box.
type debugMessage struct {
	Type       string          `json:"type"`
	RequestSeq int             `json:"request_seq"`
	Success    bool            `json:"success"`
	Message    string          `json:"message"`
	Event      string          `json:"event"`
	Body       json.RawMessage `json:"body"`
}

func toJSON(value any) json.RawMessage {
	data, _ := jsonio.Marshal(value) // it is made of values that came from JSON
	return data
}

func newDebugSession(link *interp.DebugLink, screen screen, publish func(json.RawMessage)) *debugSession {
	s := &debugSession{
		link: link, screen: screen, publish: publish, ended: make(chan struct{}),
		waiting: map[int]func(debugMessage){}, breakpoints: map[string][]debugBreakpoint{},
		setup: debugSetup{places: map[string]int{}},
	}
	go s.read()
	return s
}

func (s *debugSession) isOn() bool { return s != nil && !isClosed(s.ended) }

// isMissed reports whether front ends may take a session that has ended to be on.
func (s *debugSession) isMissed() bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.letGo
}

func (s *debugSession) noteLetGo() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.letGo = true
}

func (s *debugSession) setupRequests() []DebugRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.setup.requests)
}

func (s *debugSession) read() {
	defer close(s.ended)
	events := 0
	tell := func(name string, body json.RawMessage) {
		events++
		s.publish(toJSON(map[string]any{"seq": events, "type": "event", "event": name, "body": body}))
	}
	for {
		var m debugMessage
		if s.link.Receive(&m) != nil {
			break
		}
		m.Body = s.screen.debugBody(m.Body)
		if m.Type == "response" {
			s.deliver(m)
		} else if slices.Contains(debugEvents, m.Event) {
			s.follow(m)
			tell(m.Event, m.Body)
		}
	}
	s.link.Close()
	for _, thread := range s.setStopped() {
		tell("continued", toJSON(map[string]any{"threadId": thread, "allThreadsContinued": true}))
	}
	tell("terminated", json.RawMessage("{}"))
}

func (s *debugSession) deliver(response debugMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if to := s.waiting[response.RequestSeq]; to != nil {
		to(response)
		delete(s.waiting, response.RequestSeq)
	}
}

// follow holds the deadlines from a stop that front ends are told of, until they are told of its end.
func (s *debugSession) follow(event debugMessage) {
	switch event.Event {
	case "stopped":
		var body struct {
			Thread int `json:"threadId"`
		}
		if json.Unmarshal(event.Body, &body) == nil {
			s.setStopped(body.Thread)
		}
	case "continued":
		s.setStopped()
	}
}

func (s *debugSession) setStopped(threads ...int) (before []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, s.stopped = s.stopped, threads
	var resume any
	for _, thread := range threads {
		resume = map[string]any{"seq": 0, "type": "request", "command": "continue", "arguments": map[string]int{"threadId": thread}}
	}
	s.link.HoldDeadlines(resume)
	return before
}

// ask numbers the request anew, since each front end counts for itself.
func (s *debugSession) ask(ctx context.Context, r DebugRequest) (json.RawMessage, error) {
	if r.Arguments == nil {
		r.Arguments = map[string]json.RawMessage{}
	}
	answer := make(chan debugMessage, 1)
	s.mu.Lock()
	if err := s.setup.note(r); err != nil {
		s.mu.Unlock()
		return nil, err
	}
	s.lastSeq++
	seq := s.lastSeq
	s.waiting[seq] = func(response debugMessage) {
		if response.Success && r.Command == "setBreakpoints" {
			s.keepBreakpoints(r.Arguments, response.Body)
		}
		answer <- response
	}
	s.mu.Unlock()
	defer s.deliver(debugMessage{RequestSeq: seq}) // in case the box never does

	sent := make(chan error, 1)
	go func() { // a debugger that does not read holds this up until the link is closed
		sent <- s.link.Send(map[string]any{"seq": seq, "type": "request", "command": r.Command, "arguments": r.Arguments})
	}()
	for {
		select {
		case <-sent:
			if r.OnSent != nil {
				r.OnSent()
			}
		case response := <-answer:
			if !response.Success {
				return response.Body, errors.New(s.screen.text(response.Message))
			}
			return response.Body, nil
		case <-s.ended:
			return nil, errors.New("debugging has ended")
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// keepBreakpoints notes those that were asked for, at the lines where the debugger has put them. It needs s.mu.
func (s *debugSession) keepBreakpoints(arguments map[string]json.RawMessage, body json.RawMessage) {
	var source struct {
		Path string `json:"path"`
	}
	var asked []debugBreakpoint
	var placed struct {
		Breakpoints []struct {
			Line int `json:"line"`
		} `json:"breakpoints"`
	}
	// What cannot be read leaves no breakpoints, as it has in the debugger.
	_, _, _ = json.Unmarshal(arguments["source"], &source), json.Unmarshal(arguments["breakpoints"], &asked), json.Unmarshal(body, &placed)
	for i, point := range asked {
		if point != nil && i < len(placed.Breakpoints) && placed.Breakpoints[i].Line > 0 {
			point["line"] = toJSON(placed.Breakpoints[i].Line)
		}
	}
	s.breakpoints[source.Path] = asked
	if len(asked) == 0 {
		delete(s.breakpoints, source.Path)
	}
}

// describe returns the body of the response to "debugInfo".
func (s *debugSession) describe(folder string) json.RawMessage {
	breakpoints, stopped, on := []any{}, []int{}, s.isOn()
	if on {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, path := range slices.Sorted(maps.Keys(s.breakpoints)) {
			breakpoints = append(breakpoints, map[string]any{"source": path, "breakpoints": s.breakpoints[path]})
		}
		stopped = append(stopped, s.stopped...)
	} else if s != nil {
		s.noteLetGo()
	}
	return toJSON(map[string]any{
		"isStarted": on, "breakpoints": breakpoints, "stoppedThreads": stopped,
		"hashMethod": "Murmur2", "hashSeed": uint32(debugSeed), "tmpFilePrefix": folder, "tmpFileSuffix": ".py",
		"richRendering": true, "copyToGlobals": true, "exceptionPaths": []string{"Python Exceptions"},
	})
}

// disconnect gives the debugger a moment to drop its breakpoints, so that the next cell cannot meet one.
func (s *debugSession) disconnect(ctx context.Context) {
	if s == nil {
		return
	}
	s.noteLetGo()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, _ = s.ask(ctx, DebugRequest{Command: "disconnect"}) // closing the link does the same, but later
	s.close()
}

// close returns once the last event has been queued.
func (s *debugSession) close() {
	if s != nil {
		s.link.Close()
		<-s.ended
	}
}
