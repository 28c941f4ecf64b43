package cellrunner

import (
	"cmp"
	"context"
	"errors"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
)

// SendComm gives the interpreter a message from a widget's front end, and returns once its handlers
// have run, under Config.Timeout. origin and onEvent are as Cell.Origin and Cell.OnEvent.
//
// It may be called while a cell runs: the message is then handled when the cell awaits, or after it.
func (k *Kernel) SendComm(ctx context.Context, comm Comm, origin []byte, onEvent func(Event)) error {
	message := &interp.Comm{
		Kind: string(comm.Kind), ID: comm.ID, TargetName: comm.TargetName, TargetModule: comm.TargetModule,
		Data: comm.Data, Metadata: comm.Metadata, Buffers: comm.Buffers, Origin: origin,
	}
	if err := cmp.Or(invalid(message.Check()), oneOf("the comm's kind", comm.Kind, CommOpen, CommMsg, CommClose)); err != nil {
		return err
	}
	t, err := k.hold(ctx, besideCell)
	if err != nil {
		return err
	}
	defer k.scheduler.release(t)
	c := k.newCall(t, Cell{Origin: origin, OnEvent: onEvent, StreamOnly: true})
	defer c.finish()
	request := c.ask(message, k.sb.grants.timeouts().usual)
	request.InterruptAtDeadline = k.sb.cfg.OnTimeout == OnTimeoutInterrupt
	if t.beside != nil {
		// An interrupt would reach the cell too. The cell, or watch, reports a lost interpreter.
		t.beside.Do(context.WithoutCancel(ctx), request)
		return nil
	}

	if !k.canDeliver(comm.Kind) {
		if comm.Kind == CommOpen {
			c.announce(Event{Kind: EventComm, Comm: &Comm{Kind: CommClose, ID: comm.ID, Data: []byte("{}"), Metadata: []byte("{}")}})
		}
		return nil
	}
	warm, err := k.interpreter(ctx, c)
	if errors.Is(err, errInterrupted) {
		return nil
	} else if err != nil {
		return err
	}
	if _, done := warm.Do(ctx, request); !done {
		// A front end may not show a comm's output, so the next cell tells of the loss too.
		c.report(k.lose(warm), lostState)
		c.announce(Event{Kind: EventReset})
	}
	return ctx.Err()
}

// canDeliver reports whether a comm message has anywhere to go. Without an interpreter no comm is open,
// and only a kernel that may start one can open one.
func (k *Kernel) canDeliver(kind CommKind) bool {
	if _, stopped := k.awaitsRestart(); stopped || k.ephemeral {
		return false
	}
	now := k.lifecycle.current()
	return kind == CommOpen || now.phase != empty && now.phase != lost
}
