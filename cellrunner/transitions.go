package cellrunner

import (
	"context"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/cellrunner/internal/supply"
)

// This file has every move of a kernel's state. The caller of each function must hold the kernel.

// start takes a box from the supply.
func (k *Kernel) start() {
	k.sb.followWorkspace()
	l := k.language
	if l.Shell != nil {
		l = l.Shell.Holder
	}
	k.startWith(k.sb.supply().Take(l))
}

func (k *Kernel) startWith(boot *supply.Boot) {
	k.lifecycle.moveTo(state{phase: starting, boot: boot})
	go func() {
		if started, err := boot.Wait(); err == nil {
			k.watch(started)
		}
	}()
}

// interpreter returns the kernel's interpreter, starting one if there is none.
func (k *Kernel) interpreter(ctx context.Context, c *call) (interp.Interpreter, error) {
	for {
		switch now := k.lifecycle.current(); now.phase {
		case ready:
			return now.interp, nil
		case failed:
			k.lifecycle.moveTo(state{phase: empty})
			return nil, now.err
		case starting:
			if err := k.sb.awaitBoot(ctx, c, now.boot); err != nil {
				return nil, err
			}
		default:
			k.start()
		}
	}
}

// awaitsRestart returns the loss that keeps the kernel from starting another interpreter, if there is one.
func (k *Kernel) awaitsRestart() (loss, bool) {
	now := k.lifecycle.current()
	return now.loss, now.phase == lost && k.sb.cfg.AfterFault != AfterFaultRestart
}

// stop lets the interpreter exit as a script would, and reports whether there was one.
func (k *Kernel) stop() bool {
	k.lifecycle.current() // a box that has just started may exit in peace too
	previous := k.lifecycle.moveTo(state{phase: stopping})
	switch previous.phase {
	case starting:
		_ = previous.boot.Close()
	case ready:
		previous.interp.Close(shutdownGrace)
	}
	k.checkpoints.discardAll()
	k.lastCell, k.untold, k.damage = nil, nil, damage{}
	k.shell = nil
	k.lostUntold.Store(false)
	return previous.phase != empty && previous.phase != lost
}

// restart tells c that the variables are gone.
func (k *Kernel) restart(c *call) {
	k.endDebugging()
	hadInterpreter := k.stop()
	defer k.out.flush()
	c.warn(k.sb.reloadGrants(context.Background()))
	if hadInterpreter {
		c.announce(Event{Kind: EventReset})
	}
	if k.ephemeral {
		k.lifecycle.moveTo(state{phase: empty})
	} else {
		k.start()
	}
}

// resume makes a copy the interpreter, in place of from. Output from then on belongs to c.
// After an error, from has ended, and the caller must lose it.
func (k *Kernel) resume(from interp.Interpreter, copied interp.Copy, c *call) (damage, error) {
	k.endDebugging()
	next, revoked, err := from.Resume(copied, c, c.abort)
	if err != nil {
		return damage{}, err
	}
	found := damage{copied.Lacks(), revoked}
	k.damage = k.damage.with(found)
	k.lifecycle.moveTo(state{phase: ready, interp: next})
	k.lastCell = c
	go k.watch(next)
	return found, nil
}

// lose clears away an interpreter that has ended, and returns why it did.
func (k *Kernel) lose(ended interp.Interpreter) loss {
	return k.loseFor(ended, k.lossOf(ended.Wait()))
}

func (k *Kernel) loseFor(ended interp.Interpreter, why loss) loss {
	k.endDebugging()
	if k.ephemeral {
		k.lifecycle.moveTo(state{phase: empty})
	} else {
		k.lifecycle.moveTo(state{phase: lost, loss: why})
		k.untold = &why
	}
	ended.Close(0)
	k.checkpoints.discardAll()
	k.lastCell, k.damage = nil, damage{}
	return why
}

// noticeIdleLoss deals with an interpreter that has ended while no cell ran.
func (k *Kernel) noticeIdleLoss() {
	now := k.lifecycle.current()
	if now.phase != ready || now.interp.Alive() {
		return
	}
	lastCell := k.lastCell
	why := k.lose(now.interp)
	if lastCell != nil {
		lastCell.announce(Event{Kind: EventError, Error: why.failure(lostState)})
	}
	k.announceReset()
}

// announceReset tells KernelOptions.OnLate that the variables are gone.
func (k *Kernel) announceReset() {
	k.widgets.Forget()
	k.out.push(k.late, Event{Kind: EventReset})
	k.out.flush()
}
