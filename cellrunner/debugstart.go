package cellrunner

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
)

// This file starts debugging sessions, which takes the kernel.

// debugPatience bounds the debug requests that are made while the kernel is held.
const debugPatience = 30 * time.Second

// startDebugging starts a session if there is none, and sends it setup before any cell can run.
func (k *Kernel) startDebugging(ctx context.Context, setup []DebugRequest) (session *debugSession, err error) {
	err = k.holdForDebugger(ctx, func(ctx context.Context, c *call, warm interp.Interpreter) error {
		_, session = k.debugger.current()
		if session.isOn() {
			return nil
		}
		session, err = k.openDebugger(c, warm, k.publishDebugEvent)
		if err != nil {
			return err
		}
		k.debugger.replace(session) // the previous one has sent its last event
		for _, r := range setup {
			_, _ = session.ask(ctx, r) // what fails now, such as a file that has gone, must not cost the rest
		}
		return nil
	})
	return session, err
}

// askOnce serves a request in a session of its own, which no front end hears of and no cell runs under.
func (k *Kernel) askOnce(ctx context.Context, r DebugRequest) (body json.RawMessage, err error) {
	err = k.holdForDebugger(ctx, func(ctx context.Context, c *call, warm interp.Interpreter) error {
		_, session := k.debugger.current()
		if !session.isOn() {
			session, err = k.openDebugger(c, warm, func(json.RawMessage) {})
			if err != nil {
				return err
			}
			defer session.disconnect(ctx)
		}
		body, err = session.ask(ctx, r)
		return err
	})
	return body, err
}

// holdForDebugger calls use with the kernel held. Its context also ends for a restart or a close.
func (k *Kernel) holdForDebugger(ctx context.Context, use func(context.Context, *call, interp.Interpreter) error) error {
	switch {
	case !k.language.HasDebugger():
		return invalidf("only Python kernels have a debugger")
	case k.ephemeral:
		return invalidf("the debugger needs a warm kernel; leave out --ephemeral")
	}
	t, err := k.hold(ctx, inOrder)
	if err != nil {
		return err
	}
	defer k.scheduler.release(t)
	if _, stopped := k.awaitsRestart(); stopped {
		return invalidf("the kernel has lost its interpreter; run `%%kern restart` first")
	}
	c := k.newCall(t, Cell{})
	defer c.finish()
	warm, err := k.interpreter(ctx, c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, debugPatience)
	defer cancel()
	go func() {
		select {
		case <-c.abort:
			cancel()
		case <-ctx.Done():
		}
	}()
	return use(ctx, c, warm)
}

func (k *Kernel) openDebugger(c *call, warm interp.Interpreter, publish func(json.RawMessage)) (*debugSession, error) {
	const least, most = 1 << 20, 64 << 20
	folder, _ := k.debugger.current()
	link, err := warm.Debug(interp.DebugSettings{
		Folder: folder, Seed: debugSeed, Workspace: k.sb.cfg.Workspace, MaxMessage: int(min(max(k.sb.cfg.MaxOutput, least), most)),
	}, c.abort)
	if err != nil {
		return nil, errors.New(c.screen.text(err.Error()))
	}
	return newDebugSession(link, k.sb.newScreen(nil), publish), nil
}

func (k *Kernel) publishDebugEvent(event json.RawMessage) {
	if tell := k.debugger.onEvent; tell != nil {
		k.out.push(func(e Event) { tell(e.Metadata) }, Event{Metadata: event, frameSize: len(event)})
		k.out.kick()
	}
}
