package pool

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/channels"
	"github.com/kern-kernel/kern-kernel/internal/jupyter"
	"github.com/kern-kernel/kern-kernel/internal/spares"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

// local is the Pool whose boxes are children of this process.
type local struct {
	config Config
	specs  []Spec
	runs   *runs
	spares *spares.Pool[spareKernel] // of the default spec
	places quota                     // for kernels that are starting, live or stopping
	warned sync.Map                  // the warnings that have been logged

	ctx    context.Context // ends when Close is called
	cancel context.CancelFunc
	culler sync.WaitGroup
	close  func()

	mu      sync.Mutex
	kernels map[string]*Kernel // the live ones, by ID
	started int
	stopped map[StopCause]int
}

// Open checks the policy, finds the interpreters and starts the spares. ctx bounds only the first two.
func Open(ctx context.Context, config Config) (Pool, error) {
	p := &local{config: config, kernels: map[string]*Kernel{}, stopped: map[StopCause]int{}}
	p.places.limit = config.MaxKernels
	p.places.errFull = refuse(TooManyKernels,
		"The server is at its limit of %d running kernels. Stop one, or raise --max-kernels.", config.MaxKernels)
	if err := p.findSpecs(ctx); err != nil {
		return nil, err
	}
	p.ctx, p.cancel = context.WithCancel(context.WithoutCancel(ctx))
	p.close = sync.OnceFunc(p.shutDown)
	var err error
	p.runs, err = newRuns(p.ctx, p.config, p.openSandbox)
	if err != nil {
		p.cancel()
		return nil, err
	}
	p.spares = spares.New(config.Sandbox.Prewarm, func() (spareKernel, error) {
		k, err := p.newKernel(p.specs[0])
		logSpareError(p.ctx, config, err)
		return spareKernel{k}, err
	})
	p.culler.Go(p.cull)
	return p, nil
}

func logSpareError(ctx context.Context, config Config, err error) {
	if err != nil && ctx.Err() == nil {
		config.Logger.Warn("a spare could not be started", "error", err)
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

// newKernel returns at once; the interpreter starts in the background.
func (p *local) newKernel(spec Spec) (*Kernel, error) {
	sandbox, err := p.openSandbox(p.ctx, spec.apply(p.config.Sandbox))
	if err != nil {
		return nil, err
	}
	session := kernelproto.NewSession()
	k := &Kernel{
		ID: uuid.NewString(), Spec: spec, sandbox: sandbox,
		hub: p.config.Channels.NewHub(session, channels.MaxBacklog(p.config.Sandbox.MaxOutput)),
	}
	log := p.config.Logger.With("kernel", k.ID)
	k.jupyter, err = jupyter.New(sandbox, jupyter.Options{
		Version: p.config.Version,
		Session: session,
		Publish: k.hub.Publish,
		Logger:  log,
		OnShutdown: func(restart bool) {
			if !restart {
				p.stop(k, stopShutdown)
			} else if err := k.Restart(); err != nil {
				log.Warn("kernel did not restart", "error", err)
			}
		},
	})
	if err != nil {
		return nil, errors.Join(err, sandbox.Close())
	}
	return k, nil
}

func (p *local) Start(specName string) (*Kernel, error) {
	spec, err := p.Spec(specName)
	if err != nil {
		return nil, err
	}
	if err := p.Err(); err != nil {
		return nil, err
	}
	if err := p.places.acquire(); err != nil {
		return nil, err
	}
	added := false // from then on, stop releases the place
	defer func() {
		if !added {
			p.places.release()
		}
	}()
	k, wasSpare, err := p.takeOrStart(spec)
	if err != nil {
		return nil, err
	}
	added = p.add(k)
	if !added {
		return nil, errors.Join(errShuttingDown, k.close())
	}
	p.config.Logger.Info("kernel started", "kernel", k.ID, "name", spec.Name, "spare", wasSpare)
	return k, nil
}

func (p *local) takeOrStart(spec Spec) (k *Kernel, wasSpare bool, err error) {
	if spec.Name == p.specs[0].Name {
		if spare, ok := p.spares.Take(); ok {
			return spare.Kernel, true, nil
		}
	}
	k, err = p.newKernel(spec)
	return k, false, err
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
	p.kernels[k.ID] = k
	p.started++
	return true
}

func (p *local) Stop(k *Kernel) { p.stop(k, stopDeleted) }

func (p *local) stop(k *Kernel, cause StopCause) {
	p.mu.Lock()
	_, live := p.kernels[k.ID]
	delete(p.kernels, k.ID)
	p.mu.Unlock()
	if !live {
		return
	}
	defer p.places.release()
	if err := k.close(); err != nil {
		p.config.Logger.Warn("kernel did not stop cleanly", "kernel", k.ID, "error", err)
	}
	p.mu.Lock()
	p.stopped[cause]++
	p.mu.Unlock()
	p.config.Logger.Info("kernel stopped", "kernel", k.ID, "cause", string(cause))
}

func (p *local) Find(id string) (*Kernel, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if k, ok := p.kernels[id]; ok {
		return k, nil
	}
	return nil, refuse(NoKernel, "There is no kernel %.40q. It may have been stopped, or culled while idle.", id)
}

func (p *local) List() []*Kernel {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.SortedFunc(maps.Values(p.kernels), func(a, b *Kernel) int { return a.started.Compare(b.started) })
}

func (p *local) Run(ctx context.Context, cell cellrunner.Cell) (*cellrunner.Result, error) {
	if err := p.Err(); err != nil {
		return nil, err
	}
	return p.runs.run(ctx, cell)
}

func (p *local) Policy() cellrunner.Config { return p.config.Sandbox }

func (p *local) Stats() Stats {
	runs := p.runs.places.count()
	p.mu.Lock()
	defer p.mu.Unlock()
	return Stats{Runs: runs, KernelsStarted: p.started, KernelsStopped: maps.Clone(p.stopped)}
}

// cull stops idle kernels and forgets clients that stay away, until the pool is closed.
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
			for _, k := range p.List() {
				k.hub.ForgetAbsent(now)
				if p.abandoned(k, now) {
					p.stop(k, stopIdle)
				}
			}
		}
	}
}

func (p *local) abandoned(k *Kernel, now time.Time) bool {
	if p.config.CullIdle == 0 || k.hub.Connections() > 0 {
		return false
	}
	quiet, state := now.Sub(k.LastActivity()), k.State()
	if state == jupyter.StateBusy || state == jupyter.StateStarting {
		// No cell outlasts its deadline, unless it waits for input from a client that has gone.
		quiet -= p.config.Sandbox.MaxTimeout
	}
	return quiet >= p.config.CullIdle
}

func (p *local) Err() error {
	if p.ctx.Err() != nil {
		return errShuttingDown
	}
	return nil
}

func (p *local) Close() { p.close() }

func (p *local) shutDown() {
	p.cancel()
	var closing sync.WaitGroup
	for _, k := range p.List() {
		closing.Go(func() { p.stop(k, stopClosed) })
	}
	closing.Go(p.runs.close)
	closing.Go(p.spares.Close)
	closing.Wait()
	p.places.close()
	p.culler.Wait()
}
