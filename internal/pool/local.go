package pool

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/channels"
	"github.com/kern-kernel/kern-kernel/internal/jupyter"
	"github.com/kern-kernel/kern-kernel/internal/spares"
	"github.com/kern-kernel/kern-kernel/internal/store"
	"github.com/kern-kernel/kern-kernel/kernelproto"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// local is the Pool whose boxes are children of this process.
type local struct {
	config   Config
	specs    []Spec
	ceiling  *ceiling
	member   *Member
	store    *store.Store
	base     func() (string, error) // see runSetup
	own      *ownSettings           // nil without Config.Library
	runs     *runs
	origins  origins
	spares   *spares.Pool[spareKernel] // of the default spec
	reserved chan struct{}             // holds a value for each spare box of a sandbox
	places   quota                     // for kernels that are starting, live or stopping
	work     quota                     // for what Drain waits for
	accounts sync.Map                  // of *account, by owner
	warned   sync.Map                  // the warnings that have been logged
	draining atomic.Bool

	container  *warmbox.Container
	admitting  atomic.Int64 // see claimRoom
	crowdedOut atomic.Int64
	trial      trial
	trials     quota // for Close to wait on

	ctx    context.Context // ends when Close is called
	cancel context.CancelFunc
	culler sync.WaitGroup

	commands  quota    // those whose end the audit log has yet to get
	withPorts sync.Map // of *Sandbox, by the place in its labels
	decided   sync.Map // of clusterapi.Move, by the *Sandbox that has yet to be dropped
	close     func()

	mu      sync.Mutex
	kernels map[string]*Kernel // the live ones, by ID
	young   map[*Kernel]bool   // those that may still be starting; see booting
	started int
	stopped map[StopCause]int
}

// Open checks the policy, finds the interpreters, reads the stored sandboxes, runs the set-up command and
// starts the spares. ctx bounds all but the last.
func Open(ctx context.Context, config Config) (Pool, error) {
	p := &local{config: config, kernels: map[string]*Kernel{}, stopped: map[StopCause]int{}, reserved: make(chan struct{}, config.MaxRuns)}
	p.young = map[*Kernel]bool{}
	if config.Library {
		p.own = setAside(&p.config.Sandbox)
	}
	p.places.limit = config.MaxKernels
	p.places.errFull = refuse(TooManyKernels,
		"The server is at its limit of %d running kernels. Stop one, or raise --max-kernels.", config.MaxKernels)
	p.ctx, p.cancel = context.WithCancel(context.WithoutCancel(ctx))
	p.close = sync.OnceFunc(p.shutDown)
	if err := p.open(ctx); err != nil {
		p.cancel()
		p.origins.close()
		p.container.Close()
		if p.store != nil {
			_ = p.store.Close() // err is the one to report
		}
		return nil, err
	}
	p.spares = spares.New(p.config.spares(), func() (spareKernel, error) {
		k, err := p.openKernel("", p.specs[0])
		p.logSpareError(err)
		return spareKernel{k}, err
	})
	p.checkDescriptors()
	p.startOrigins()
	p.culler.Go(p.cull)
	return p, nil
}

func (p *local) open(ctx context.Context) (err error) {
	if p.config.Sandbox.Untrusted && p.config.StateDir != "" {
		return refuse(Invalid, "--untrusted throws all writes away, and --state-dir keeps them; give one of them")
	}
	if err := p.guardMemory(); err != nil {
		return err
	}
	probe, err := p.findSpecs(ctx)
	if err != nil {
		return err
	}
	defer probe.Close()
	p.ceiling = newCeiling(p.config, p.specs, probe)
	if err := p.checkPrivate(); err != nil {
		return err
	}
	p.store, err = store.Open(p.config.StateDir)
	if err != nil {
		return refuse(Invalid, "--state-dir: %v", err)
	}
	p.member, err = newMember(p)
	if err != nil {
		return err
	}
	if err := warmbox.CheckSource(p.store.SetupDir()); err != nil {
		return refuse(Invalid, "--state-dir %s cannot hold boxes' files: %v", filepath.Dir(p.store.SetupDir()), err)
	}
	if err := errors.Join(p.checkUnseen(ctx, probe), p.loadSandboxes()); err != nil {
		return err
	}
	p.base = sync.OnceValues(func() (string, error) { return p.runSetup(p.ctx) })
	if p.config.Sandbox.Setup != "" && !p.config.allShareOneWorkspace() { // there, kernels wait for it themselves
		defer context.AfterFunc(ctx, p.cancel)()
		if _, err := p.base(); err != nil {
			return err
		}
	}
	p.runs, err = newRuns(p)
	return err
}

func (p *local) logSpareError(err error) {
	if err != nil && p.ctx.Err() == nil {
		p.config.Logger.Warn("a spare could not be started", "error", err)
	}
}

// openSandbox logs each warning once for the operator, however many sandboxes have it. A kernel
// shows them to its user, in the first cell's stderr.
func (p *local) openSandbox(ctx context.Context, policy cellrunner.Config) (*cellrunner.Sandbox, error) {
	sandbox, err := cellrunner.Open(ctx, policy)
	if err != nil {
		return nil, err
	}
	for _, warning := range sandbox.Warnings() {
		if _, logged := p.warned.LoadOrStore(warning, nil); !logged {
			p.config.Logger.Warn("the sandbox has a warning", "warning", warning)
		}
	}
	return sandbox, nil
}

// openKernel returns a kernel that is no sandbox's.
func (p *local) openKernel(owner string, spec Spec) (*Kernel, error) {
	sandbox, err := p.openFor(p.ctx, owner, spec.apply(p.config.Sandbox))
	if err != nil {
		return nil, err
	}
	k, err := p.newKernel(spec, sandbox, nil)
	if err != nil {
		return nil, errors.Join(err, sandbox.Close())
	}
	return k, nil
}

// newKernel returns at once; the interpreter starts in the background. If there is a home, the caller holds its turn.
func (p *local) newKernel(spec Spec, sandbox *cellrunner.Sandbox, home *Sandbox) (_ *Kernel, err error) {
	session := kernelproto.NewSession()
	k := &Kernel{
		ID: p.member.newID(), Spec: spec, pool: p, home: home, sandbox: sandbox,
		hub: p.config.Channels.NewHub(session, channels.MaxBacklog(p.config.Sandbox.MaxOutput)),
	}
	log, lost := p.config.Logger.With("kernel", k.ID), ""
	if home != nil {
		lost = home.lost
	}
	k.jupyter, err = jupyter.New(sandbox, jupyter.Options{
		Version: p.config.Version,
		Session: session,
		Publish: k.hub.Publish,
		Logger:  log,
		Lost:    lost,
		Around: func(ctx context.Context, cell cellrunner.Cell, run runFunc) (*cellrunner.Result, error) {
			return p.watchCell(ctx, k.place, cell, run)
		},
		OnShutdown: func(restart bool) {
			switch {
			case restart:
				if err := k.Restart(); err != nil {
					log.Warn("kernel did not restart", "error", err)
				}
			case home != nil:
				home.stopKernel(k, stopShutdown)
			default:
				p.stop(k, stopShutdown)
			}
		},
	})
	return k, err
}

func (p *local) Start(owner, specName string) (*Kernel, error) {
	spec, err := p.Spec(specName)
	if err != nil {
		return nil, err
	}
	wasSpare := false
	k, err := p.admit(place{owner: owner, lasts: p.config.Sandbox.Workspace != ""}, func() (*Kernel, error) {
		if spec.Name == p.specs[0].Name {
			if spare, ok := p.spares.Take(); ok {
				wasSpare = true
				return spare.Kernel, nil
			}
		}
		return p.openKernel(owner, spec)
	})
	if err == nil {
		p.config.Logger.Info("kernel started", "kernel", k.ID, "name", spec.Name, "spare", wasSpare, "user", owner)
	}
	return k, err
}

// admit makes a new kernel live, if its owner and the pool have room for it.
func (p *local) admit(at place, start func() (*Kernel, error)) (*Kernel, error) {
	if err := p.Err(); err != nil {
		return nil, err
	}
	done, err := p.claimRoom()
	if err != nil {
		return nil, err
	}
	defer done()
	if err := p.takePlace(at.owner); err != nil {
		return nil, err
	}
	return p.seat(at, start)
}

// takePlace counts one more kernel towards the limits of its owner and of the pool.
func (p *local) takePlace(owner string) error {
	own := &p.accountOf(owner).kernels
	if err := own.acquire(); err != nil {
		return err
	} else if err := p.places.acquire(); err != nil {
		own.release()
		return err
	}
	return nil
}

func (p *local) freePlace(owner string) {
	p.accountOf(owner).kernels.release()
	p.places.release()
}

// seat makes a new kernel live in a place that has been taken. It frees the place if it fails.
func (p *local) seat(at place, start func() (*Kernel, error)) (*Kernel, error) {
	added := false // from then on, stop frees the place
	defer func() {
		if !added {
			p.freePlace(at.owner)
		}
	}()
	k, err := start()
	if err != nil {
		return nil, err
	}
	k.place = at
	if k.home == nil {
		k.place.kernel, k.place.stopped = k.ID, new(atomic.Pointer[StopCause])
	}
	added = p.add(k)
	if !added {
		return nil, errors.Join(errShuttingDown, k.close())
	}
	return k, nil
}

// add makes k live, unless Close has been called and may have listed the kernels already.
func (p *local) add(k *Kernel) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return false
	}
	k.started = time.Now()
	k.Touch()
	p.kernels[k.ID], p.young[k] = k, true
	p.started++
	return true
}

func (p *local) Stop(k *Kernel) { p.stop(k, stopDeleted) }

func (p *local) stop(k *Kernel, cause StopCause) {
	p.mu.Lock()
	_, live := p.kernels[k.ID]
	delete(p.kernels, k.ID)
	delete(p.young, k)
	p.mu.Unlock()
	if !live {
		return
	}
	defer p.freePlace(k.Owner())
	k.place.stopped.Store(&cause)
	if err := k.close(); err != nil {
		p.config.Logger.Warn("kernel did not stop cleanly", "kernel", k.ID, "error", err)
	}
	p.mu.Lock()
	p.stopped[cause]++
	p.mu.Unlock()
	p.config.Logger.Info("kernel stopped", "kernel", k.ID, "cause", string(cause))
}

func (p *local) Find(owner, id string) (*Kernel, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if k, ok := p.kernels[id]; ok && k.isOwn(owner) {
		return k, nil
	}
	return nil, refuse(NoKernel, "There is no kernel %.40q. It may have been stopped, or culled while idle.", id)
}

// isOwn reports whether owner can reach k by its id.
func (k *Kernel) isOwn(owner string) bool { return k.home == nil && k.Owner() == owner }

func (p *local) List(owner string) []*Kernel {
	return slices.DeleteFunc(p.all(), func(k *Kernel) bool { return !k.isOwn(owner) })
}

func (p *local) all() []*Kernel {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.SortedFunc(maps.Values(p.kernels), func(a, b *Kernel) int { return a.started.Compare(b.started) })
}

func (p *local) Run(ctx context.Context, owner string, cell cellrunner.Cell) (*cellrunner.Result, error) {
	if err := p.Err(); err != nil {
		return nil, err
	}
	return p.runs.run(ctx, owner, cell)
}

func (p *local) Policy() cellrunner.Config { return p.config.Sandbox }

func (p *local) Stats() Stats {
	stats := Stats{Runs: p.runs.turns.places.count(), Kernels: p.all(), Sandboxes: len(p.allSandboxes())}
	stats.MemoryUsed, stats.MemoryLimit = p.container.Memory()
	stats.SpareKernels = p.spares.Count(spareKernel.isReady)
	stats.CrowdedOut = p.crowdedOut.Load()
	p.mu.Lock()
	defer p.mu.Unlock()
	stats.KernelsStarted, stats.KernelsStopped = p.started, maps.Clone(p.stopped)
	return stats
}
