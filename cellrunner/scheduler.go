package cellrunner

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
)

// preemptGrace is how long a request gets to answer the interrupt that precedes a restart or a close.
const preemptGrace = 300 * time.Millisecond

// lane says when a request may start.
type lane int

const (
	// inOrder waits until every earlier request is done, and then has the kernel to itself.
	inOrder lane = iota
	// besideCell may also start while a cell runs in the interpreter. It then leaves the state alone.
	besideCell
	// first goes ahead of the requests that wait, and does not wait for one that runs beside.
	// It is for replacing the interpreter.
	first
)

// ticket is one request's place with the scheduler.
type ticket struct {
	signals
	lane    lane
	decided chan struct{}
	// After decided, err says why the request may not start. beside is the running cell's interpreter
	// if the request starts beside that cell, and nil if it holds the kernel.
	err    error
	beside interp.Interpreter
}

// scheduler decides when each of a kernel's requests starts, and which one an interrupt reaches.
// One request at a time holds the kernel, and one more may run beside it.
type scheduler struct {
	mu      sync.Mutex
	waiting []*ticket
	holder  *ticket
	side    *ticket
	cell    interp.Interpreter // where the holder's cell is running, if it is
	closed  bool
}

func newTicket(lane lane) *ticket {
	return &ticket{signals: newSignals(), lane: lane, decided: make(chan struct{})}
}

// acquire waits until a request may start. The caller must release the ticket.
func (s *scheduler) acquire(ctx context.Context, lane lane) (*ticket, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	t := newTicket(lane)
	s.mu.Lock()
	s.enqueue(t)
	s.mu.Unlock()
	return t, s.await(ctx, t, nil)
}

// preempt acquires the kernel from whoever holds it: it interrupts, waits a moment, and then aborts.
// If final, every other request is refused from now on.
func (s *scheduler) preempt(ctx context.Context, final bool) (*ticket, error) {
	t := newTicket(first)
	s.mu.Lock()
	s.signalLocked(signals.sendInterrupt)
	s.enqueue(t)
	if final {
		s.refuseAllBut(t)
	}
	s.mu.Unlock()
	insist := time.NewTicker(preemptGrace)
	defer insist.Stop()
	return t, s.await(ctx, t, insist.C)
}

func (s *scheduler) await(ctx context.Context, t *ticket, insist <-chan time.Time) error {
	for !isClosed(t.decided) {
		select {
		case <-t.decided:
		case <-insist:
			s.signal(signals.sendAbort)
		case <-ctx.Done():
			s.release(t)
			return ctx.Err()
		}
	}
	return t.err
}

// enqueue needs s.mu.
func (s *scheduler) enqueue(t *ticket) {
	if s.closed {
		t.refuse()
		return
	}
	at := len(s.waiting)
	for t.lane == first && at > 0 && s.waiting[at-1].lane != first {
		at--
	}
	s.waiting = slices.Insert(s.waiting, at, t)
	s.dispatch()
}

func (t *ticket) refuse() {
	t.err = ErrClosed
	close(t.decided)
}

// refuseAllBut needs s.mu.
func (s *scheduler) refuseAllBut(last *ticket) {
	s.closed = true
	s.waiting = slices.DeleteFunc(s.waiting, func(t *ticket) bool {
		if t != last {
			t.refuse()
		}
		return t != last
	})
}

// release ends a request, or withdraws one that waits.
func (s *scheduler) release(t *ticket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch t {
	case s.holder:
		s.holder, s.cell = nil, nil
	case s.side:
		s.side = nil
	default:
		s.waiting = slices.DeleteFunc(s.waiting, func(other *ticket) bool { return other == t })
	}
	s.dispatch()
}

// setCell says that the holder's cell has reached an interpreter or, with nil, that it has ended.
func (s *scheduler) setCell(running interp.Interpreter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cell = running
	s.dispatch()
}

// dispatch starts whatever may start. It needs s.mu.
func (s *scheduler) dispatch() {
	s.waiting = slices.DeleteFunc(s.waiting, func(t *ticket) bool {
		switch {
		case s.holder == nil && (s.side == nil || t.lane == first):
			s.holder = t
		case t.lane == besideCell && s.side == nil && s.cell != nil && s.cell.Alive():
			s.side, t.beside = t, s.cell
		default:
			return false
		}
		close(t.decided)
		return true
	})
}

func (s *scheduler) interrupt() { s.signal(signals.sendInterrupt) }

func (s *scheduler) signal(send func(signals)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.signalLocked(send)
}

// signalLocked reaches the holder, or else the request that has outlasted its cell.
func (s *scheduler) signalLocked(send func(signals)) {
	if s.holder != nil {
		send(s.holder.signals)
	} else if s.side != nil {
		send(s.side.signals)
	}
}

// activity reports whether a cell, query or comm message is under way, and whether requests are refused.
func (s *scheduler) activity() (busy, closed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.holder != nil && s.holder.lane != first || s.side != nil, s.closed
}

// signals reach one request. Each channel holds one signal until the request is ready for it.
type signals struct {
	interrupt chan struct{}
	abort     chan struct{} // ends the interpreter
}

func newSignals() signals { return signals{make(chan struct{}, 1), make(chan struct{}, 1)} }

func (s signals) sendInterrupt() { offer(s.interrupt) }

func (s signals) sendAbort() { offer(s.abort) }

func offer(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
