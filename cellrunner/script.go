package cellrunner

import (
	"context"
	"errors"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
)

// RunScript runs a whole file as [Sandbox.Run] does, but in the warm interpreter, where it sees the
// variables of earlier cells. It then closes the kernel. The cell must have a File.
func (k *Kernel) RunScript(ctx context.Context, cell Cell) (*Result, error) {
	if cell.File == "" {
		return nil, invalidf("a script needs a File, which is its name in the box")
	}
	cell.script = true
	result, err := k.Run(ctx, cell)
	return result, errors.Join(err, k.Close())
}

// Finish closes the kernel, and says how its interpreter ended: Node's process.exitCode and its failed
// tests give an exit code. It waits for tests that still run, and for no other background work.
// onEvent is as Cell.OnEvent.
func (k *Kernel) Finish(ctx context.Context, onEvent func(Event)) (*Result, error) {
	result, err := k.askToFinish(ctx, onEvent)
	return result, errors.Join(err, k.Close())
}

func (k *Kernel) askToFinish(ctx context.Context, onEvent func(Event)) (*Result, error) {
	t, err := k.hold(ctx, inOrder)
	if err != nil {
		return nil, err
	}
	defer k.scheduler.release(t)
	c := k.newCall(t, Cell{OnEvent: onEvent})
	if now := k.lifecycle.current(); now.phase == ready && k.language.Warm() { // a lasting shell has no shim to ask
		request := c.ask(&interp.Code{Silent: true, Closing: true}, k.sb.grants.timeouts().usual)
		if reply, done := now.interp.Do(ctx, request); done {
			k.sb.record(c, reply)
		} else {
			c.report(k.lose(now.interp), lostNothing)
		}
	}
	return c.finish(), ctx.Err()
}
