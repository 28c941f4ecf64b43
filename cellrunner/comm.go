package cellrunner

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/units"
)

// SendComm gives the interpreter a message from a widget's front end, and returns once its handlers
// have run, under Config.Timeout. origin and onEvent are as Cell.Origin and Cell.OnEvent.
//
// It may be called while a cell runs: the message is then handled when the cell awaits, or after it.
// Under Config.Rollback, a fault in a handler is rolled back like a cell's.
func (k *Kernel) SendComm(ctx context.Context, comm Comm, origin []byte, onEvent func(Event)) error {
	message := &interp.Comm{
		Kind: string(comm.Kind), ID: comm.ID, TargetName: comm.TargetName, TargetModule: comm.TargetModule,
		Data: comm.Data, Metadata: comm.Metadata, Buffers: comm.Buffers, Origin: origin,
	}
	if err := cmp.Or(invalid(message.Check()), oneOf("the comm's kind", comm.Kind, CommOpen, CommMsg, CommClose)); err != nil {
		return err
	}
	missed, err := k.sendComm(ctx, besideCell, *message, onEvent)
	if missed {
		_, err = k.sendComm(ctx, inOrder, *message, onEvent)
	}
	return err
}

// sendComm reports whether the message went beside a cell, and has to be sent again after it.
func (k *Kernel) sendComm(ctx context.Context, lane lane, message interp.Comm, onEvent func(Event)) (missed bool, err error) {
	t, err := k.hold(ctx, lane)
	if err != nil {
		return false, err
	}
	defer k.scheduler.release(t)
	c := k.newCall(t, Cell{Origin: message.Origin, OnEvent: onEvent, StreamOnly: true})
	defer c.finish()
	request := c.ask(&message, k.sb.grants.timeouts().usual)
	request.InterruptAtDeadline = k.sb.cfg.OnTimeout == OnTimeoutInterrupt
	if t.beside != nil {
		// Once the cell has ended its copy is gone, and the handlers need one of their own.
		message.OnlyInCell = k.rollsBack()
		// An interrupt would reach the cell too. The cell, or watch, reports a lost interpreter.
		reply, _ := t.beside.Do(context.WithoutCancel(ctx), request)
		if reply.Late {
			c.report(callbackInterrupted(request.Timeout), keptState)
		}
		return reply.Missed && k.rollsBack(), nil
	}

	if kind := CommKind(message.Kind); !k.canDeliver(kind) {
		if kind == CommOpen {
			c.announce(Event{Kind: EventComm, Comm: &Comm{Kind: CommClose, ID: message.ID, Data: []byte("{}"), Metadata: []byte("{}")}})
		}
		return false, nil
	}
	warm, err := k.interpreter(ctx, c)
	if errors.Is(err, errInterrupted) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	k.runCallback(ctx, warm, c, request)
	return false, ctx.Err()
}

// runCallback has the interpreter handle a comm message while no cell runs.
func (k *Kernel) runCallback(ctx context.Context, warm interp.Interpreter, c *call, request *interp.Request) {
	var before interp.Copy
	if k.rollsBack() {
		before = copyBefore(warm, c, "callback")
	}
	request.KeepCopies = before != nil
	lastCell := k.lastCell
	// A front end may not show a comm's output, so the latest cell shows the fault too.
	report := func(why loss, consequence string) {
		why.what = "In a widget's callback: " + why.what
		c.report(why, consequence)
		if lastCell != nil {
			lastCell.announce(Event{Kind: EventError, Error: why.failure(consequence)})
		}
	}
	if reply, done := warm.Do(ctx, request); done {
		if before != nil {
			before.Discard()
		}
		if reply.Late {
			report(callbackInterrupted(request.Timeout), keptState)
		}
	} else if why, consequence, ok := k.rollBackFault(warm, before, c, "callback"); ok {
		report(why, consequence)
		k.lastCell = lastCell
	} else {
		report(k.lose(warm), lostState)
		c.announce(Event{Kind: EventReset})
	}
}

const keptState = "Variables and workspace files are kept."

func callbackInterrupted(timeout time.Duration) loss {
	return loss{fault: FaultTimeout, what: "The code passed its time limit of " + units.FormatDuration(timeout) + " and was interrupted."}
}

// canDeliver reports whether a comm message has anywhere to go. Without an interpreter no comm is open,
// and only a kernel that may start one can open one.
func (k *Kernel) canDeliver(kind CommKind) bool {
	if _, stopped := k.awaitsRestart(); stopped || k.ephemeral || !k.language.Warm() {
		return false
	}
	now := k.lifecycle.current()
	return kind == CommOpen || now.phase != empty && now.phase != lost
}
