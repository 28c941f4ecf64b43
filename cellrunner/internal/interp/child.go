package interp

import (
	"context"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/warmbox"
)

// Child is a program that runs in an interpreter's box, beside it. It ends with the interpreter.
type Child struct {
	host      *process
	spawned   *warmbox.Spawned
	input     *os.File
	pipes     [2]*pipe
	checkDisk warmbox.DiskCheck
	sink      atomic.Pointer[Sink]
}

// ChildEnding is how a Child ended.
type ChildEnding struct {
	Ending
	// WithHost says that the interpreter has ended too. The Ending is then the interpreter's.
	WithHost bool
}

func (p *process) Spawn(program warmbox.Program, sink Sink) (*Child, error) {
	// The interpreter's own goroutine holds Work until it has ended, so this adds to a count above zero.
	p.mu.Lock()
	alive := p.Alive()
	if alive {
		p.opts.Work.Add(1)
		defer p.opts.Work.Done()
	}
	p.mu.Unlock()
	if !alive {
		return nil, warmbox.ErrEnded
	}
	p.box.Reguard()
	program.Defaults = p.opts.ChildEnv
	checkDisk := p.box.CheckDisk()
	spawned, err := p.box.Spawn(program)
	if err != nil {
		return nil, err
	}
	c := &Child{host: p, checkDisk: checkDisk, spawned: spawned, input: os.NewFile(uintptr(spawned.Stdin), "input")}
	c.sink.Store(&sink)
	current := func() Sink { return *c.sink.Load() }
	c.pipes = [2]*pipe{
		readPipe(spawned.Stdout, textTo{Stdout, current}, p.opts.Work),
		readPipe(spawned.Stderr, textTo{Stderr, current}, p.opts.Work),
	}
	p.opts.Work.Go(func() {
		<-spawned.Done()
		c.input.Close()
	})
	return c, nil
}

func (p *process) Dial(ctx context.Context, port int) (net.Conn, error) { return p.box.Dial(ctx, port) }

// Run gives the program its input, and follows it to its end. Once ctx ends, it kills the program and
// its descendants, and reports that. Descendants that outlive the program still write to the Sink.
func (c *Child) Run(ctx context.Context, input string) (end ChildEnding, killed bool) {
	defer c.host.box.HoldBusy()()
	go func() {
		_, _ = c.input.WriteString(input) // it need not read all; its end closes the file
		c.input.Close()
	}()
	select {
	case <-c.spawned.Done():
	case <-ctx.Done():
		killed = !isClosed(c.spawned.Done())
		c.Kill()
	}
	end = c.wait()
	if !end.WithHost {
		end.Ending = end.orDisk(c.checkDisk)
	}
	return end, killed
}

// Kill ends the program and its descendants, also those that have outlived it.
func (c *Child) Kill() {
	c.spawned.Signal(syscall.SIGKILL)
	c.host.box.KillTagged(c.spawned.Tag, nil)
}

func (c *Child) flush() {
	for _, p := range c.pipes {
		p.flush()
	}
}

// wait returns once the program has ended and its output has been read.
func (c *Child) wait() ChildEnding {
	<-c.spawned.Done()
	c.flush()
	exit, host := c.spawned.Exit(), c.host
	if exit.Signal == syscall.SIGKILL && exit.Cause != warmbox.CauseKilled {
		select { // at a limit the whole box is killed, unless a cgroup picks one process
		case <-host.main.Done():
		case <-time.After(interruptGrace):
		}
	}
	if exit.Signal != syscall.SIGKILL || host.Alive() {
		return ChildEnding{Ending: explainExit(exit, host.box.Limits())}
	}
	end := host.Wait()
	if host.dismissed.Load() {
		end = explain(stopOrder{cause: Stopped}, exit, warmbox.Limits{})
	}
	return ChildEnding{end, true}
}
