package pool

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

// This file has what the libraries need of a sandbox: more kernels than its own, and an end once they have gone.

const (
	// TemporaryLabel marks a sandbox that is deleted once no library has been linked to it for Config.CullIdle.
	TemporaryLabel = "kern-kernel/temporary"
	// OwnKernel is the id, for [Sandbox.KernelByID], of the kernel that the sandbox's other doors lead to.
	OwnKernel = "own"

	// abandonTime stands in for a Config.CullIdle of never.
	abandonTime = time.Hour
)

// Runner is one of a sandbox's kernels.
type Runner interface {
	Execute(context.Context, cellrunner.Cell) (*cellrunner.Result, error)
	Interrupt()
	Restart() error
}

// Attend keeps the sandbox from idling until leave is called.
func (s *Sandbox) Attend() (leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds++
	s.links++
	return func() {
		s.release()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.links--
		s.awaitReturn()
	}
}

// awaitReturn starts the time that a library has to come back. The caller holds s.mu, or is alone.
func (s *Sandbox) awaitReturn() {
	if s.absence != nil {
		s.absence.Stop()
	}
	if s.links == 0 && s.present {
		s.absence = time.AfterFunc(cmp.Or(s.pool.config.CullIdle, abandonTime), s.abandon)
	}
}

func (s *Sandbox) abandon() {
	s.mu.Lock()
	_, temporary := s.settings.Labels[TemporaryLabel]
	attended, r := s.links > 0, s.running
	s.mu.Unlock()
	switch {
	case attended:
	case temporary:
		_ = s.Delete() // it may be gone already, or the pool closed
	case r != nil:
		s.closeExtras(r)
	}
}

// Prepare waits for the set-up command, and starts a spare box. It returns the sandbox's warnings.
func (s *Sandbox) Prepare(ctx context.Context) ([]string, error) {
	r, err := s.use(false)
	if err != nil {
		return nil, err
	}
	defer s.release()
	r.reserve()
	return r.boxes.Warnings(), r.boxes.AwaitSetup(ctx)
}

// extraKernel is a kernel beside the sandbox's own, over the same files. It ends when the sandbox stops.
type extraKernel struct {
	home   *Sandbox
	place  place
	kernel *cellrunner.Kernel
}

func (k extraKernel) Interrupt() { k.kernel.Interrupt() }

func (k extraKernel) Restart() error { return k.kernel.Restart(k.home.pool.ctx) }

func (k extraKernel) Execute(ctx context.Context, cell cellrunner.Cell) (*cellrunner.Result, error) {
	return k.home.pool.watchCell(ctx, k.place, cell, k.kernel.Run)
}

func (k extraKernel) close() {
	_ = k.kernel.Close() // it has no error to give
	k.home.pool.freePlace(k.home.Owner)
}

type ownKernel struct{ *Sandbox }

func (k ownKernel) Interrupt() {
	if running := k.Running(); running != nil {
		running.Interrupt()
	}
}

// StartKernel starts one more kernel, which counts towards the quotas, and returns its id once it is ready.
func (s *Sandbox) StartKernel(ctx context.Context, language cellrunner.Language) (id string, err error) {
	r, err := s.use(false)
	if err != nil {
		return "", err
	}
	defer s.release()
	done, err := s.pool.claimRoom()
	if err != nil {
		return "", err
	}
	defer done()
	if err := s.pool.takePlace(s.Owner); err != nil {
		return "", err
	}
	k := extraKernel{home: s, place: r.place}
	k.kernel, err = r.boxes.NewKernel(cellrunner.KernelOptions{Language: language})
	if err != nil {
		s.pool.freePlace(s.Owner)
		return "", err
	}
	err = k.kernel.Ready(ctx)
	if err == nil {
		id, err = s.addExtra(r, k)
	}
	if err != nil {
		k.close()
	}
	return id, err
}

func (s *Sandbox) addExtra(r *running, k extraKernel) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running != r {
		return "", cellrunner.ErrClosed
	}
	id := uuid.NewString()
	r.extras[id] = k
	return id, nil
}

// KernelByID takes OwnKernel, or an id from StartKernel.
func (s *Sandbox) KernelByID(id string) (Runner, error) {
	if id == OwnKernel {
		return ownKernel{s}, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running != nil {
		if k, ok := s.running.extras[id]; ok {
			return k, nil
		}
	}
	return nil, errKernelGone
}

var errKernelGone = refuse(NoKernel, "The kernel is gone with its variables: it was closed, or its sandbox or the server was stopped. Start a new one.")

// StopKernel ends a kernel from StartKernel, if it is still there.
func (s *Sandbox) StopKernel(id string) {
	s.mu.Lock()
	var k extraKernel
	if s.running != nil {
		k = s.running.extras[id]
		delete(s.running.extras, id)
		s.running.timer.Reset(linger) // which no longer runs if the pool never culls
	}
	s.mu.Unlock()
	if k.kernel != nil {
		k.close()
	}
}

func (s *Sandbox) closeExtras(r *running) {
	s.mu.Lock()
	extras := r.extras
	r.extras = map[string]extraKernel{}
	s.mu.Unlock()
	for _, k := range extras {
		k.close()
	}
}

// ownSettings are those of Config.Sandbox that, with Config.Library, hold for sandboxes alone.
type ownSettings struct {
	workspace, setup string
	prewarm          int
}

// setAside takes them out of the pool's policy, so that the pool itself installs and starts nothing.
func setAside(policy *cellrunner.Config) *ownSettings {
	own := &ownSettings{policy.Workspace, policy.Setup, policy.Prewarm}
	policy.Workspace, policy.Setup, policy.Prewarm = "", "", 0
	return own
}

// isLibrarys reports whether s is the one that has the ownSettings. Its forks have only a copy of its files.
func (s *Sandbox) isLibrarys() bool { return s.pool.own != nil && s.parent == "" }

// openBoxes opens a sandbox's boxes. policy names its folder.
func (s *Sandbox) openBoxes(policy cellrunner.Config) (*cellrunner.Sandbox, error) {
	p := s.pool
	if p.own == nil {
		return p.openOwn(p.ctx, policy)
	} else if s.isLibrarys() {
		policy.Setup, policy.Prewarm, policy.OwnWorkspace = p.own.setup, p.own.prewarm, p.own.workspace == ""
	}
	policy.OnWarning = func(string) {} // Prepare returns them
	return p.openSandbox(p.ctx, policy)
}
