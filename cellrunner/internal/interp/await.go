package interp

import (
	"context"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/shimlink"
)

const (
	// interruptGrace is how long an interrupt of ours may take before the box is torn down.
	interruptGrace = 2 * time.Second
	// maxReplacedPrompts bounds the prompts that take the place of one still waiting for its answer.
	// A stream of them would otherwise hold the clock for good, whoever answers.
	maxReplacedPrompts = 1000

	// maxStall is how late a deadline may be noticed before the host takes itself to have been stopped.
	maxStall = 100 * time.Millisecond

	endOfInput = `{"eof":true}`
)

// await follows an exchange, and reports whether it was done before the process ended. It holds the
// deadline, relays prompts and passes on interrupts.
func (p *process) await(ctx context.Context, x *exchange) bool {
	p.box.SetBusy(true)
	defer func() { p.box.SetBusy(p.runningCell() != nil) }()
	clock := startClock(x.Timeout - x.WarnBefore)
	defer clock.timer.Stop()
	var asking question
	defer asking.drop()

	atDeadline := stopOrder{cause: Deadline, timeout: x.Timeout}
	var cellAhead <-chan struct{} // a comm may wait behind a cell, whose own deadline holds until it is done
	if x.kind == shimlink.CommIn {
		cellAhead = p.runningCell()
	} else if x.kind != shimlink.Execute {
		atDeadline.cause = Silence
	}
	cancelled, prompts := ctx.Done(), x.prompts
	replacedPrompts, warn := 0, x.Warn
	var inGrace, stalled bool
	startGrace := func() {
		cancelled, inGrace = nil, true
		p.interrupt(x)
		asking.drop()
		clock.reset(interruptGrace)
	}
	for {
		release, holdChanged := p.hold.watch()
		if asking.answer != nil || release != nil && !inGrace {
			clock.pause()
		} else {
			clock.resume()
		}
		select {
		case <-holdChanged:
		case <-x.done:
			return true
		case <-p.ended:
			return isClosed(x.done)
		case <-x.Abort:
			p.stop(stopOrder{cause: Stopped})
		case <-x.Interrupt:
			p.interrupt(x)
			asking.drop()
		case <-cancelled:
			atDeadline.cause = Cancelled
			startGrace()
		case <-cellAhead:
			cellAhead = nil
			clock.reset(x.Timeout)
		case <-clock.timer.C:
			switch {
			case isClosed(x.done), cellAhead != nil:
			case clock.overdue() > maxStall && !stalled: // the reply may be waiting unread
				stalled = true
				clock.reset(maxStall)
			case warn != nil && !inGrace:
				clock.reset(x.WarnBefore)
				warn()
				warn = nil
			case x.InterruptAtDeadline && !inGrace:
				p.markLate(x)
				startGrace()
			default:
				p.stop(atDeadline)
				<-p.ended // a reply that comes now is from a box that is being torn down
				return false
			}
		case prompt := <-prompts:
			if asking.answer != nil {
				replacedPrompts++
			}
			if replacedPrompts > maxReplacedPrompts {
				prompts = nil
				asking.drop()
			}
			if inGrace || prompts == nil {
				p.tell(shimlink.InputReply, x.id, []byte(endOfInput))
				continue
			}
			asking.ask(ctx, x.Input, prompt)
		case answer := <-asking.answer:
			asking.drop()
			p.tell(shimlink.InputReply, x.id, answer)
		}
	}
}

func (p *process) markLate(x *exchange) {
	p.mu.Lock()
	defer p.mu.Unlock()
	x.late = true
}

// interrupt is called only by the goroutine that awaits x, so the signal can never reach a later request.
func (p *process) interrupt(x *exchange) {
	if p.opts.Shim != nil {
		p.tell(shimlink.Interrupt, x.id, []byte(emptyObject))
	}
	_ = p.main.Interrupt() // fails only if the process has ended
	if release, _ := p.hold.watch(); release != nil {
		release()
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

func (c *clock) overdue() time.Duration { return time.Since(c.since) - c.left }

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

// question is a prompt that waits for Request.Input.
type question struct {
	answer chan []byte // the fields of the reply; nil when nothing is asked
	cancel context.CancelFunc
}

func (q *question) ask(ctx context.Context, input func(context.Context, Prompt) (string, error), prompt Prompt) {
	q.drop()
	ctx, q.cancel = context.WithCancel(ctx)
	answer := make(chan []byte, 1)
	q.answer = answer
	go func() {
		value, err := input(ctx, prompt)
		if err == nil {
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
