package pool

import (
	"context"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/jupyter"
)

// This file ends kernels that are idle, and the pool itself.

// cull stops idle kernels and forgets clients that stay away, until the pool is closed. A sandbox has its own timer.
func (p *local) cull() {
	period := time.Minute
	if p.config.CullIdle > 0 {
		period = min(period, max(p.config.CullIdle/4, 10*time.Millisecond))
	}
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-p.ctx.Done():
			return
		case now := <-ticker.C:
			p.origins.dropIdle(now)
			for _, k := range p.all() {
				k.hub.ForgetAbsent(now)
				if k.home == nil && p.config.CullIdle > 0 && p.quietTime(k) >= p.config.CullIdle {
					p.stop(k, stopIdle)
				}
			}
		}
	}
}

// quietTime returns how long a kernel has had no client and no work. It may be below zero.
func (p *local) quietTime(k *Kernel) time.Duration {
	if k.hub.Connections() > 0 {
		return 0
	}
	quiet, state := time.Since(k.LastActivity()), k.State()
	if state == jupyter.StateBusy || state == jupyter.StateStarting {
		// No cell outlasts its deadline, unless it waits for input from a client that has gone.
		quiet -= p.config.Sandbox.MaxTimeout
	}
	return quiet
}

func (p *local) Begin() (done func(), err error) {
	if err := p.work.acquire(); err != nil {
		return nil, err
	}
	return p.work.release, nil
}

func (p *local) Drain(ctx context.Context) {
	p.draining.Store(true)
	p.work.shut()
	drained := make(chan struct{})
	go func() { // Close ends the work, if nothing else does
		p.work.close()
		close(drained)
	}()
	select {
	case <-drained:
	case <-ctx.Done():
	}
}

func (p *local) Err() error {
	if p.draining.Load() {
		return errShuttingDown
	}
	return nil
}

func (p *local) StopSandboxes(picked func(owner string) bool) {
	var stopping sync.WaitGroup
	p.stopSandboxes(&stopping, picked, stopAsked)
	stopping.Wait()
}

func (p *local) stopSandboxes(stopping *sync.WaitGroup, picked func(owner string) bool, cause StopCause) {
	for _, s := range p.allSandboxes() {
		if s.turn.TryLock() { // most are stopped, and need no goroutine
			stopped := s.running == nil
			s.turn.Unlock()
			if stopped {
				continue
			}
		}
		if picked(s.Owner) {
			stopping.Go(func() {
				s.turn.Lock()
				defer s.turn.Unlock()
				s.stop(cause)
			})
		}
	}
}

func (p *local) Close() { p.close() }

func (p *local) shutDown() {
	p.draining.Store(true)
	p.work.shut()
	p.cancel()
	var closing sync.WaitGroup
	p.stopSandboxes(&closing, func(string) bool { return true }, stopClosed)
	for _, k := range p.all() {
		if k.home == nil {
			closing.Go(func() { p.stop(k, stopClosed) })
		}
	}
	closing.Go(p.runs.close)
	closing.Go(p.spares.Close)
	closing.Go(p.trials.close)
	closing.Wait()
	p.origins.close()
	p.container.Close()
	p.commands.close()
	p.places.close()
	p.culler.Wait()
	if err := p.store.Close(); err != nil {
		p.config.Logger.Warn("the sandboxes' temporary folder was not removed", "error", err)
	}
}
