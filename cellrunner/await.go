package cellrunner

import (
	"context"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
)

const (
	// interruptGrace is how long an interrupt of ours may take before the box is torn down.
	interruptGrace = 2 * time.Second
	// exitGrace is how long an interpreter that has closed its socket gets to exit by itself.
	exitGrace = time.Second
	// quickAnswer is how long a request's own goroutine reads for it, deaf to interrupts.
	quickAnswer = time.Millisecond

	endOfInput = `{"eof":true}`
)

// await follows an open request until it is done or the session has ended. It holds the deadline,
// relays prompts and passes on interrupts. late says that the request was done only because it was
// interrupted at its deadline.
//
// The stopping ladder: an ended ctx, or a deadline under OnTimeoutInterrupt, interrupts and then waits
// for interruptGrace; any other deadline ends the session at once.
func (s *session) await(ctx context.Context, r *request, timeout time.Duration, onTimeout OnTimeout) (done, late bool) {
	s.box.SetBusy(true)
	defer func() { s.box.SetBusy(s.runningCell() != nil) }()
	// A caller that streams has other goroutines at work, which a blocked thread would hold up.
	if r.kind == shimlink.Execute && r.call.cell.OnEvent == nil {
		if s.link.Serve(r.done, min(timeout, quickAnswer)); isClosed(r.done) {
			return true, false
		}
	}
	clock := startClock(timeout)
	defer clock.timer.Stop()
	var asking question
	defer asking.drop()

	cancelled, prompts, replaced := ctx.Done(), r.prompts, 0
	overdue := ending{why: endedByDeadline, timeout: timeout}
	var cellAhead <-chan struct{} // a comm may wait behind a cell, whose own deadline holds until it is done
	if r.kind == shimlink.CommIn {
		cellAhead = s.runningCell()
	} else if r.kind != shimlink.Execute {
		overdue.why = endedBySilence
	}
	// insist interrupts the request, and gives it only the grace from here on.
	insist := func() {
		cancelled, onTimeout = nil, OnTimeoutTeardown
		s.interrupt(r)
		asking.drop()
		clock.reset(interruptGrace)
	}
	for {
		select {
		case <-r.done:
			return true, late
		case <-s.ended:
			return isClosed(r.done), late
		case <-r.call.abort:
			s.stop(endedByHost, "")
		case <-r.call.interrupt:
			s.interrupt(r)
			asking.drop()
			clock.resume()
		case <-cancelled:
			overdue.why = endedByCancel
			insist()
		case <-cellAhead:
			cellAhead = nil
			clock.reset(timeout)
		case <-clock.timer.C:
			switch {
			case isClosed(r.done), cellAhead != nil:
			case onTimeout == OnTimeoutInterrupt:
				late = true
				r.call.update(func(*Result) { r.call.holdErrors = true })
				insist()
			default:
				s.stopFor(overdue)
			}
		case prompt := <-prompts:
			if asking.answer != nil {
				replaced++
			}
			if replaced > maxReplacedPrompts { // a stream of prompts would hold the clock for good, whoever answers
				prompts = nil
				asking.drop()
				clock.resume()
			}
			if late || overdue.why == endedByCancel || prompts == nil {
				s.tell(shimlink.InputReply, r.id, []byte(endOfInput))
				continue
			}
			clock.pause()
			asking.ask(ctx, r.call, prompt)
		case answer := <-asking.answer:
			asking.drop()
			clock.resume()
			s.tell(shimlink.InputReply, r.id, answer)
		}
	}
}

// interrupt is called only by the goroutine that awaits r, so the signal can never reach a later request.
func (s *session) interrupt(r *request) {
	if r.id != 0 {
		s.tell(shimlink.Interrupt, r.id, []byte(emptyObject))
	}
	_ = s.process.Interrupt() // fails only if the process has ended
}

// checkSent ends a session whose shim cannot be reached. Usually it is exiting, and that is the better report.
func (s *session) checkSent(err error) {
	if err == nil {
		return
	}
	select {
	case <-s.process.Done():
	case <-time.After(exitGrace):
		s.stop(endedByProtocol, "closed its control socket")
	}
}

// clock is a deadline that can be paused.
type clock struct {
	timer *time.Timer
	left  time.Duration
	since time.Time // zero while paused
}

func startClock(timeout time.Duration) clock {
	return clock{timer: time.NewTimer(timeout), left: timeout, since: time.Now()}
}

func (c *clock) reset(left time.Duration) {
	c.left, c.since = left, time.Now()
	c.timer.Reset(left)
}

func (c *clock) pause() {
	if !c.since.IsZero() {
		c.timer.Stop()
		c.left, c.since = c.left-time.Since(c.since), time.Time{}
	}
}

func (c *clock) resume() {
	if c.since.IsZero() {
		c.reset(c.left)
	}
}

// question is a prompt that waits for Cell.Input.
type question struct {
	answer chan []byte // the fields of the reply; nil when nothing is asked
	cancel context.CancelFunc
}

func (q *question) ask(ctx context.Context, c *call, prompt Prompt) {
	q.drop()
	ctx, q.cancel = context.WithCancel(ctx)
	answer, input := make(chan []byte, 1), c.cell.Input
	q.answer = answer
	go func() {
		c.out.flush() // the user sees the output that leads up to the prompt
		if ctx.Err() != nil {
			return
		}
		if value, err := input(ctx, prompt); err == nil {
			answer <- marshal(map[string]string{"value": value})
		} else if ctx.Err() == nil {
			answer <- []byte(endOfInput)
		}
	}()
}

func (q *question) drop() {
	if q.cancel != nil {
		q.cancel()
	}
	*q = question{}
}
