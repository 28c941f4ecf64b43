package pool

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// This file says whether a box can start: whether there is memory for it, and whether the host allows it.

const (
	// bootMemory is set aside for each kernel that is starting, so that a burst cannot fill the container.
	bootMemory = 32 << 20
	// The outcome of a trial box stands for this long.
	trustSuccess, trustFailure = time.Minute, 5 * time.Second
)

// guardMemory leaves a library's server alone: what fills its container is the caller's own program.
func (p *local) guardMemory() (err error) {
	if p.config.Library {
		return nil
	}
	p.container, err = warmbox.GuardContainer(func(held, limit int64) {
		p.crowdedOut.Add(1)
		p.config.Logger.Warn("memory was running out, so the box that held the most was ended",
			"held", units.DescribeSize(held), "limit", units.DescribeSize(limit))
	})
	if _, limit := p.container.Memory(); limit > 0 {
		p.config.Logger.Info("the server and its boxes share a memory limit", "limit", units.DescribeSize(limit))
	}
	return err
}

// checkDescriptors warns of a limit that would be reached before Config.MaxKernels is.
func (p *local) checkDescriptors() {
	const perKernel, besides = 19, 256
	var files syscall.Rlimit
	needed := uint64(p.config.MaxKernels)*perKernel + besides
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) == nil && files.Max < needed && !p.config.Library {
		p.config.Logger.Warn("the limit on open files is too low for --max-kernels; raise `ulimit -Hn`", "limit", files.Max, "needed", needed)
	}
}

// room refuses a new box while the container is nearly full. Call it before anything is created.
func (p *local) room() error { return p.roomBeside(p.admitting.Load()) }

// roomBeside also leaves room for a number of kernels that are not yet in the pool.
func (p *local) roomBeside(admitting int64) error {
	if p.container == nil || !p.container.Full((admitting+p.booting())*bootMemory) {
		return nil
	}
	return refuse(MemoryFull, "The server's memory is nearly full, so nothing was started. "+
		"Try again later, or stop a kernel or a sandbox.")
}

// booting counts the kernels whose interpreters have yet to take their memory.
func (p *local) booting() (n int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for k := range p.young {
		if k.jupyter.Starting() {
			n++
		} else {
			delete(p.young, k)
		}
	}
	return n
}

// claimRoom is room for a kernel, which counts as booting until done is called.
func (p *local) claimRoom() (done func(), err error) { return p.claimRoomFor(1) }

func (p *local) claimRoomFor(kernels int64) (done func(), err error) {
	done = func() { p.admitting.Add(-kernels) }
	if err := p.roomBeside(p.admitting.Add(kernels) - 1); err != nil {
		done()
		return nil, err
	}
	return done, nil
}

// trial remembers whether the last box that was started to find out could run a cell.
type trial struct {
	mu      sync.Mutex
	known   chan struct{} // closed when the first has ended; nil before it begins
	running bool
	stale   time.Time
	err     error
}

func (p *local) Ready(ctx context.Context) error {
	if err := p.Err(); err != nil {
		return err
	}
	select {
	case <-p.renewTrial():
	case <-ctx.Done():
		return ctx.Err()
	}
	p.trial.mu.Lock()
	err := p.trial.err
	p.trial.mu.Unlock()
	if err != nil { // whoever asks may have no token, so the cause is only logged
		return refuse(NoBox, "No box can start here. The server's log says why, and so does `kern-kernel doctor`.")
	}
	return p.room()
}

// renewTrial starts a trial if the last is stale, and returns a channel that is closed once there is an
// outcome. A full container keeps the last one.
func (p *local) renewTrial() <-chan struct{} {
	t := &p.trial
	t.mu.Lock()
	defer t.mu.Unlock()
	first := t.known == nil
	if first {
		t.known = make(chan struct{})
	} else if t.running || time.Now().Before(t.stale) || p.container.Full(0) {
		return t.known
	}
	t.running = true
	go func() {
		err := p.trials.acquire()
		if err == nil {
			defer p.trials.release()
			err = p.tryBox()
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		t.stale = time.Now().Add(trustSuccess)
		if err != nil {
			t.stale = time.Now().Add(trustFailure)
		}
		if err != nil && t.err == nil && p.ctx.Err() == nil {
			p.config.Logger.Error("no box can start", "error", err)
		}
		t.running, t.err = false, err
		if first {
			close(t.known)
		}
	}()
	return t.known
}

// tryBox runs a cell in a fresh box, with a workspace of its own. It is no user's, and is not audited.
func (p *local) tryBox() error {
	policy := p.config.Sandbox
	policy.Workspace, policy.Setup, policy.Prewarm, policy.OnWarning = "", "", 0, func(string) {}
	sandbox, err := cellrunner.Open(p.ctx, policy)
	if err != nil {
		return err
	}
	result, err := sandbox.Run(p.ctx, cellrunner.Cell{Code: p.specs[0].language.Probe, SkipFiles: true})
	switch {
	case err != nil || result.Success:
	case result.Fault == nil:
		err = fmt.Errorf("a trial cell failed: %s", result.Stderr)
	case result.Fault.Type != cellrunner.FaultTimeout: // which says only that the server is busy
		err = result.Fault
	}
	return errors.Join(err, sandbox.Close())
}
