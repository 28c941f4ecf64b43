package web

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/jupyter"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

// hosted is one kernel, with the sandbox that it alone uses and its WebSocket clients.
type hosted struct {
	id      string
	spec    spec
	sandbox *cellrunner.Sandbox
	kernel  *jupyter.Kernel
	hub     *hub
	started time.Time
	touched atomic.Int64 // the last use that the kernel itself does not see, in Unix nanoseconds
}

func (h *hosted) touch() { h.touched.Store(time.Now().UnixNano()) }

func (h *hosted) lastActivity() time.Time {
	return time.Unix(0, max(h.touched.Load(), h.kernel.LastActivity().UnixNano()))
}

// Close ends the kernel, tells its clients, and removes a temporary workspace.
func (h *hosted) Close() error {
	err := h.kernel.Close()
	h.hub.close()
	return errors.Join(err, h.sandbox.Close())
}

// registry owns the live kernels and the spare ones.
type registry struct {
	life      context.Context
	config    Config
	meters    *meters
	log       *slog.Logger
	spareSpec spec
	spares    *spares[*hosted]

	mu     sync.Mutex
	byID   map[string]*hosted
	places int            // kernels that are starting, live or stopping
	held   sync.WaitGroup // the same, for close to wait on
}

func newRegistry(life context.Context, config Config, spareSpec spec, meters *meters, log *slog.Logger) *registry {
	g := &registry{life: life, config: config, meters: meters, log: log, spareSpec: spareSpec, byID: map[string]*hosted{}}
	g.spares = keepSpares(life, config.Sandbox.Prewarm, log, func() (*hosted, error) {
		h, err := g.boot(spareSpec)
		if err == nil {
			if err = h.kernel.Ready(life); err != nil {
				h.Close()
			}
		}
		return h, err
	})
	return g
}

// boot returns at once; the interpreter starts in the background.
func (g *registry) boot(spec spec) (*hosted, error) {
	sandbox, err := cellrunner.Open(g.life, spec.apply(g.config.Sandbox))
	if err != nil {
		return nil, err
	}
	session := kernelproto.NewSession()
	h := &hosted{id: uuid.NewString(), spec: spec, sandbox: sandbox}
	h.hub = &hub{session: session, meters: g.meters, maxBacklog: maxBacklog(g.config.Sandbox)}
	h.kernel, err = jupyter.New(sandbox, jupyter.Options{
		Version: g.config.Version,
		Session: session,
		Publish: h.hub.publish,
		Logger:  g.log.With("kernel", h.id),
		OnShutdown: func(restart bool) {
			if !restart {
				g.stop(h, "shutdown_request")
			} else if err := h.kernel.Restart(g.life); err != nil {
				g.log.Warn("kernel did not restart", "kernel", h.id, "error", err)
			}
		},
	})
	if err != nil {
		return nil, errors.Join(err, sandbox.Close())
	}
	return h, nil
}

func (g *registry) start(spec spec) (*hosted, error) {
	if err := g.reserve(); err != nil {
		return nil, err
	}
	var h *hosted
	var spare bool
	if spec.Name == g.spareSpec.Name {
		h, spare = g.spares.take()
	}
	if !spare {
		var err error
		if h, err = g.boot(spec); err != nil {
			g.release()
			return nil, err
		}
	}
	h.started = time.Now()
	h.touch()
	g.mu.Lock()
	g.byID[h.id] = h
	g.mu.Unlock()
	if g.life.Err() != nil { // close may have listed the kernels already
		g.stop(h, "server_closed")
		return nil, errShuttingDown()
	}
	g.meters.kernelsStarted.Inc()
	g.log.Info("kernel started", "kernel", h.id, "name", spec.Name, "spare", spare)
	return h, nil
}

func (g *registry) reserve() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.life.Err() != nil {
		return errShuttingDown()
	}
	if g.places >= g.config.MaxKernels {
		return refuse(http.StatusTooManyRequests, "max_kernels",
			"The server is at its limit of %d running kernels. Stop one, or raise --max-kernels.", g.config.MaxKernels)
	}
	g.places++
	g.held.Add(1)
	return nil
}

func (g *registry) release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.places--
	g.held.Done()
}

// stop returns once the kernel's box is gone, or at once if someone else is stopping it.
func (g *registry) stop(h *hosted, cause string) {
	g.mu.Lock()
	_, live := g.byID[h.id]
	delete(g.byID, h.id)
	g.mu.Unlock()
	if !live {
		return
	}
	defer g.release()
	if err := h.Close(); err != nil {
		g.log.Warn("kernel did not stop cleanly", "kernel", h.id, "error", err)
	}
	g.meters.kernelStopped(cause)
	g.log.Info("kernel stopped", "kernel", h.id, "cause", cause)
}

func (g *registry) find(id string) (*hosted, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if h, ok := g.byID[id]; ok {
		return h, nil
	}
	return nil, refuse(http.StatusNotFound, "no_kernel", "There is no kernel %.40q. It may have been stopped, or culled while idle.", id)
}

// list returns the kernels, oldest first.
func (g *registry) list() []*hosted {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.SortedFunc(maps.Values(g.byID), func(a, b *hosted) int { return a.started.Compare(b.started) })
}

// tidy culls idle kernels and forgets clients that stay away, until ctx ends.
func (g *registry) tidy(ctx context.Context) {
	period := time.Minute
	if g.config.CullIdle > 0 {
		period = min(period, max(g.config.CullIdle/4, 10*time.Millisecond))
	}
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			for _, h := range g.list() {
				h.hub.forget(now.Add(-awayTime))
				if g.abandoned(h, now) {
					g.stop(h, "idle")
				}
			}
		}
	}
}

func (g *registry) abandoned(h *hosted, now time.Time) bool {
	if g.config.CullIdle == 0 || h.hub.connections() > 0 {
		return false
	}
	quiet := now.Sub(h.lastActivity())
	if state := h.kernel.State(); state == jupyter.StateBusy || state == jupyter.StateStarting {
		// No cell outlasts its deadline, unless it waits for input from a client that has gone.
		quiet -= g.config.Sandbox.MaxTimeout
	}
	return quiet >= g.config.CullIdle
}

// close stops every kernel. The registry's life must have ended.
func (g *registry) close() {
	for _, h := range g.list() {
		go g.stop(h, "server_closed")
	}
	g.held.Wait()
	g.spares.wait()
}
