package pool

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

// This file starts and stops a sandbox.

// linger is how long a sandbox that has run only ephemeral cells stays ready for the next.
const linger = 30 * time.Second

// running is a sandbox that can start boxes. kernel is written like the fields of its Sandbox, and only once.
type running struct {
	pool   *local
	place  place
	spec   Spec
	boxes  *cellrunner.Sandbox
	kernel *Kernel
	timer  *time.Timer            // calls stopIfIdle
	extras map[string]extraKernel // by id; under Sandbox.mu

	mu     sync.Mutex
	spare  *cellrunner.Reservation // for the next ephemeral cell
	closed bool
}

// use holds the sandbox, and starts what it lacks. The caller releases it.
func (s *Sandbox) use(withKernel bool) (*running, error) {
	if err := s.pool.Err(); err != nil {
		return nil, err
	}
	if r := s.hold(withKernel); r != nil {
		return r, nil
	}
	s.turn.Lock()
	defer s.turn.Unlock()
	switch {
	case s.isLeaving():
		return nil, errMoving
	case !s.present:
		return nil, errNoSandbox(s.Name)
	case s.damage != nil:
		return nil, s.errDamaged()
	case s.pool.Err() != nil: // Close may have passed this sandbox already
		return nil, errShuttingDown
	}
	if s.running == nil {
		if err := s.open(); err != nil {
			return nil, err
		}
	}
	if withKernel && s.running.kernel == nil {
		if err := s.startKernel(s.pool.admit); err != nil {
			return nil, err
		}
	}
	return s.hold(withKernel), nil
}

// hold returns nil if something must be started first.
func (s *Sandbox) hold(withKernel bool) *running {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil || withKernel && s.running.kernel == nil {
		return nil
	}
	s.holds++
	return s.running
}

func (s *Sandbox) open() error {
	p := s.pool
	policy, spec, err := p.ceiling.policyFor(s.settings)
	if err != nil {
		return err
	}
	s.tidy.Do(s.removeDrafts)
	policy.Workspace, policy.Prewarm = s.dir(), 0
	boxes, err := s.openBoxes(policy)
	if err != nil {
		return err
	}
	s.runWith(spec, boxes)
	return nil
}

// runWith makes a stopped sandbox a running one, which closes boxes when it stops. The caller holds s.turn.
func (s *Sandbox) runWith(spec Spec, boxes *cellrunner.Sandbox) {
	p := s.pool
	r := &running{pool: p, place: s.place(), spec: spec, boxes: boxes, extras: map[string]extraKernel{}}
	r.place.stopped, r.place.journal = new(atomic.Pointer[StopCause]), p.newJournal(boxes.Workspace())
	r.timer = time.AfterFunc(linger, s.stopIfIdle)
	s.update(func() { s.running, s.touched = r, time.Now() })
}

// startKernel has the kernel admitted by admit, which is [local.admit] unless it has its place already.
func (s *Sandbox) startKernel(admit func(place, func() (*Kernel, error)) (*Kernel, error)) error {
	p, r := s.pool, s.running
	k, err := admit(r.place, func() (*Kernel, error) {
		// Before any cell runs, so that a server that is killed still leaves word of the loss.
		if err := p.store.MarkStarted(s.Key, time.Now()); err != nil {
			return nil, storeProblem(err)
		}
		return p.newKernel(r.spec, r.boxes, s)
	})
	if err != nil {
		return err
	}
	s.update(func() {
		r.kernel = k
		r.timer.Reset(cmp.Or(s.idleTime(), linger))
	})
	p.config.Logger.Info("kernel started", "kernel", k.ID, "name", r.spec.Name, "user", s.Owner)
	return nil
}

// idleTime returns zero for never. The caller holds s.mu, and the sandbox is running.
func (s *Sandbox) idleTime() time.Duration {
	most := s.pool.config.CullIdle
	if s.running.kernel == nil && len(s.running.extras) == 0 {
		most = linger
	}
	if asked := duration(s.settings.IdleS); asked != 0 && (most == 0 || asked < most) {
		return asked
	}
	return most
}

func (s *Sandbox) stopIfIdle() {
	s.turn.Lock()
	defer s.turn.Unlock()
	if r := s.detachIfIdle(); r != nil {
		s.close(r, stopIdle)
	}
}

// detachIfIdle decides under the lock that hold takes, so that no caller is given a kernel that then idles.
func (s *Sandbox) detachIfIdle() *running {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.running
	if r == nil || s.idleTime() == 0 {
		return nil
	}
	quiet := time.Since(s.touched)
	if s.holds > 0 {
		quiet = 0
	} else if r.kernel != nil {
		quiet = min(quiet, s.pool.quietTime(r.kernel))
	}
	if left := s.idleTime() - max(0, quiet); left > 0 {
		r.timer.Reset(max(left, 10*time.Millisecond))
		return nil
	}
	s.touched, s.running = s.lastActivity(), nil
	return r
}

// stop does nothing to a sandbox that is stopped. The caller holds s.turn.
func (s *Sandbox) stop(cause StopCause) {
	if r := s.running; r != nil {
		s.update(func() { s.touched, s.running = s.lastActivity(), nil })
		s.close(r, cause)
	}
}

// stopKernel stops the sandbox if k is still its kernel.
func (s *Sandbox) stopKernel(k *Kernel, cause StopCause) {
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.kernel() == k {
		s.stop(cause)
	}
}

func (s *Sandbox) close(r *running, cause StopCause) {
	r.timer.Stop()
	r.place.stopped.Store(&cause)
	s.pool.auditChanges(r.place, &cellrunner.Result{})
	r.place.journal.end()
	r.takeSpare(true) // which ends with the other boxes
	if r.kernel != nil {
		s.update(func() { s.lost = cause.describe() })
		_ = s.pool.store.MarkStarted(s.Key, s.Info().LastActivity) // the mark is there, and only its time is new
		s.pool.stop(r.kernel, cause)
	}
	if err := r.boxes.Close(); err != nil {
		s.pool.config.Logger.Warn("a sandbox did not stop cleanly", "user", s.Owner, "error", err)
	}
	s.closeExtras(r)
}

// runFresh runs an ephemeral cell, and has a box wait for the next if the server keeps spares.
func (r *running) runFresh(ctx context.Context, cell cellrunner.Cell) (*cellrunner.Result, error) {
	run := r.boxes.Run
	if spare := r.takeSpare(false); spare != nil {
		defer spare.Close()
		run = spare.Run
	}
	defer r.reserve()
	return run(ctx, cell)
}

// reserve bounds the spares of all sandboxes by Config.MaxRuns.
func (r *running) reserve() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pool.config.Sandbox.Prewarm == 0 || r.spare != nil || r.closed || r.pool.container.Full(0) {
		return
	}
	select {
	case r.pool.reserved <- struct{}{}:
		r.spare = r.boxes.Reserve()
	default:
	}
}

// takeSpare may return nil. After the last call there are no more spares.
func (r *running) takeSpare(last bool) *cellrunner.Reservation {
	r.mu.Lock()
	defer r.mu.Unlock()
	spare := r.spare
	r.spare, r.closed = nil, r.closed || last
	if spare != nil {
		<-r.pool.reserved
	}
	return spare
}
