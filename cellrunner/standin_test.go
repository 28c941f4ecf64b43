package cellrunner

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/cellrunner/internal/supply"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// standInSupply starts stand-in interpreters. Each start takes a second of the test's clock.
type standInSupply struct {
	life context.Context
	end  context.CancelFunc
	work sync.WaitGroup

	failNext atomic.Bool
	mu       sync.Mutex
	started  []*standIn
	copies   []*standInCopy
	requests []string // the code of each cell and query, and the id of each comm, as they arrive
}

func (s *standInSupply) Take(*language.Language) *supply.Boot {
	return supply.NewBoot(s.life, s.work.Go, func(ctx context.Context) (interp.Interpreter, error) {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if s.failNext.Swap(false) {
			return nil, errors.New("no box today")
		}
		return s.newStandIn(), nil
	})
}

func (s *standInSupply) newStandIn() *standIn {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started = append(s.started, &standIn{supply: s, ended: make(chan struct{})})
	return s.started[len(s.started)-1]
}

func (s *standInSupply) latest() *standIn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.started[len(s.started)-1]
}

func (s *standInSupply) note(request string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
}

func (s *standInSupply) StartProgram([]string, interp.Sink) *supply.Boot { return s.Take(nil) }
func (*standInSupply) AwaitSetup(context.Context, func(string)) error    { return nil }
func (*standInSupply) Describe(*language.Language) supply.Description    { return supply.Description{} }
func (*standInSupply) Folders() supply.Folders                           { return supply.Folders{} }
func (*standInSupply) Strays() []warmbox.Stray                           { return nil }
func (*standInSupply) Unseen() []string                                  { return nil }
func (*standInSupply) Locate(string, string) warmbox.Place               { return warmbox.Place{} }
func (*standInSupply) Warnings() []string                                { return nil }

func (s *standInSupply) Close() error {
	s.end()
	s.work.Wait()
	return nil
}

// standIn acts out a request's text: "wait" lasts a minute or until an interrupt, "hang" ignores
// interrupts, "crash" and "escape" end the interpreter, and anything else is done at once.
type standIn struct {
	supply *standInSupply
	once   sync.Once
	ended  chan struct{}
	ending interp.Ending
	// failResume makes a copy fail to wake.
	failResume bool
}

func (s *standIn) end(cause interp.Cause) {
	s.once.Do(func() {
		s.ending = interp.Ending{Cause: cause, What: "It ended.", ExitCode: 139}
		close(s.ended)
	})
}

func (s *standIn) Do(_ context.Context, r *interp.Request) (interp.Reply, bool) {
	var text string
	switch message := r.Message.(type) {
	case *interp.Code:
		text = message.Source
		if message.Last {
			defer s.end(interp.Stopped)
		}
	case *interp.Query:
		text = message.Code
	case *interp.Comm:
		text = message.ID
	}
	s.supply.note(text)
	if r.OnSent != nil {
		r.OnSent()
	}
	interrupt, done := r.Interrupt, time.After(time.Minute)
	switch text {
	case "wait":
	case "hang":
		interrupt, done = nil, nil
	case "crash":
		s.end(interp.Crashed)
	case "escape":
		s.end(interp.Seccomp)
	default:
		return interp.Reply{}, s.Alive()
	}
	select {
	case <-done:
		return interp.Reply{}, true
	case <-interrupt:
		return interp.Reply{ExitCode: 1, Error: &interp.Exception{Name: "KeyboardInterrupt"}}, true
	case <-r.Abort:
		s.end(interp.Stopped)
	case <-time.After(r.Timeout):
		s.end(interp.Deadline)
	case <-s.ended:
	}
	return interp.Reply{}, false
}

func (s *standIn) Freeze(<-chan struct{}) (interp.Copy, error) {
	s.supply.mu.Lock()
	defer s.supply.mu.Unlock()
	s.supply.copies = append(s.supply.copies, &standInCopy{})
	return s.supply.copies[len(s.supply.copies)-1], nil
}

func (s *standIn) Resume(from interp.Copy, _ interp.Sink, _ <-chan struct{}) (interp.Interpreter, interp.Revoked, error) {
	s.end(interp.Stopped)
	from.Discard()
	if s.failResume {
		return nil, interp.Revoked{}, errors.New("the copy did not wake")
	}
	return s.supply.newStandIn(), interp.Revoked{}, nil
}

func (*standIn) Spawn(warmbox.Program, interp.Sink) (*interp.Child, error) {
	return nil, errors.ErrUnsupported
}

func (*standIn) Dial(context.Context, int) (net.Conn, error) { return nil, errors.ErrUnsupported }

func (*standIn) Debug(interp.DebugSettings, <-chan struct{}) (*interp.DebugLink, error) {
	return nil, errors.ErrUnsupported
}

func (*standIn) Hello() interp.Hello  { return interp.Hello{Version: "1.0"} }
func (*standIn) Usage() warmbox.Usage { return warmbox.Usage{} }
func (s *standIn) Alive() bool        { return !isClosed(s.ended) }

func (s *standIn) Wait() interp.Ending {
	<-s.ended
	return s.ending
}

// Close spends all of its grace, as slow exit handlers would.
func (s *standIn) Close(grace time.Duration) {
	if s.Alive() {
		time.Sleep(grace)
	}
	s.end(interp.Stopped)
}

type standInCopy struct{ discards atomic.Int64 }

func (*standInCopy) Lacks() interp.Lacks { return interp.Lacks{} }
func (c *standInCopy) Alive() bool       { return c.discards.Load() == 0 }
func (c *standInCopy) Discard()          { c.discards.Add(1) }

func (*standIn) Stamp([]string) string { return "" }

func (*standIn) Fork(context.Context, interp.Destination) (interp.Interpreter, interp.Missing, error) {
	return nil, interp.Missing{}, interp.ErrCannotFork
}
