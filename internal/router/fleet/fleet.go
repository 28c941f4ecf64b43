package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
	"github.com/kern-kernel/kern-kernel/internal/ratelog"
)

// Config describes a fleet. Token and Logger are required.
type Config struct {
	// Token returns what the workers take from a router.
	Token  func() string
	Logger *slog.Logger
	// Records is nil for workers on plain machines.
	Records Records
	// Fate says what becomes of a worker that has been told to stop. Default: it will be back.
	Fate func(ctx context.Context, name string) (clusterapi.Fate, error)
}

// Fleet is safe for concurrent use.
type Fleet struct {
	ctx     context.Context
	config  Config
	warn    *ratelog.Logger
	view    atomic.Pointer[view]
	hints   hints
	counts  sync.Map      // of *count, by user
	strange *rate.Limiter // of searches for ports, which need no token
	swept   sync.Map      // of time.Time, by the worker's ID

	mu      sync.Mutex
	workers map[string]*Worker // by name
	kernels map[string]int     // on all workers, by user
}

// view is the list of workers at one moment, in the forms that requests need.
type view struct {
	all, up, ready []*Worker // by name. Of two addresses of one worker, only the first is in them.
	byID, byTag    map[string]*Worker
	quota          clusterapi.Usage
	quotaRuns      int
}

// New returns a fleet that has no workers yet, and lasts until ctx ends.
func New(ctx context.Context, config Config) *Fleet {
	f := &Fleet{
		ctx: ctx, config: config, warn: ratelog.New(config.Logger), strange: rate.NewLimiter(20, 100),
		workers: map[string]*Worker{}, kernels: map[string]int{},
	}
	f.view.Store(&view{})
	return f
}

// SetWorkers replaces the list of addresses, which are by name.
func (f *Fleet) SetWorkers(addresses map[string]*url.URL) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, w := range f.workers {
		if address := addresses[name]; address == nil || *address != *w.url {
			w.remove()
			f.addKernels(w.Status(), -1)
			delete(f.workers, name)
			f.config.Logger.Info("a worker has left the list", "worker", name)
		}
	}
	for name, address := range addresses {
		if f.workers[name] == nil {
			f.workers[name] = f.newWorker(name, address)
			go f.watch(f.workers[name])
		}
	}
	f.rebuild()
}

// Prepare asks every worker once, and gives a record to each sandbox that lacks one.
func (f *Fleet) Prepare(ctx context.Context) {
	Each(f.view.Load().all, func(_ int, w *Worker) { f.Refresh(ctx, w) })
	Each(f.Up(), func(_ int, w *Worker) { f.sweep(ctx, w) })
}

// Each calls do for all workers at once, and returns when they have returned.
func Each(workers []*Worker, do func(int, *Worker)) {
	var calls sync.WaitGroup
	for i, w := range workers {
		calls.Go(func() { do(i, w) })
	}
	calls.Wait()
}

func (f *Fleet) watch(w *Worker) {
	for {
		f.Refresh(w.ctx, w)
		if w.IsUp() && !w.tending.Swap(true) {
			go func() {
				defer w.tending.Store(false)
				f.tend(w.ctx, w)
			}()
		}
		select {
		case <-w.ctx.Done():
			return
		case <-time.After(clusterapi.StatusPeriod - rand.N(clusterapi.StatusPeriod/4)): // which spreads the calls
		}
	}
}

// Refresh asks a worker for its status now.
func (f *Fleet) Refresh(ctx context.Context, w *Worker) {
	if f.ask(ctx, w, "") != nil || !w.Status().Stopping || w.Status().Retiring {
		return
	}
	fate, err := clusterapi.Return, error(nil)
	if f.config.Fate != nil {
		fate, err = f.config.Fate(ctx, w.Name)
	}
	if err == nil {
		err = f.ask(ctx, w, fate)
	}
	if err != nil {
		f.warn.Warn("a worker that is stopping was not told whether it is retired", "worker", w.Name, "error", err)
	}
}

func (f *Fleet) ask(ctx context.Context, w *Worker, fate clusterapi.Fate) error {
	wanted := time.Now()
	w.asking.Lock()
	defer w.asking.Unlock()
	before, next := w.state.Load(), &state{asked: time.Now()}
	if fate == "" && before.asked.After(wanted) { // so that no queue grows behind a worker that hangs
		return before.err
	}
	f.mu.Lock()
	elsewhere := maps.Clone(f.kernels)
	f.mu.Unlock()
	for user, count := range before.Kernels {
		elsewhere[user] -= count
	}
	next.err = w.call(ctx, clusterapi.CallStatus, clusterapi.Request{Fate: fate, Kernels: elsewhere}, &next.Status)
	if next.err == nil && len(next.ID) < clusterapi.TagLength {
		next.err = errors.New("it is no kern-kernel serve")
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case next.err != nil:
		next.Status = clusterapi.Status{ID: before.ID, Lasts: before.Lasts}
		if before.err == nil || before.err.Error() != next.err.Error() {
			f.warn.Warn("a worker is missing", "worker", w.Name, "error", next.err)
		}
	case before.err != nil || before.ID != next.ID:
		f.config.Logger.Info("a worker is up", "worker", w.Name, "id", next.ID)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.workers[w.Name] == w {
		f.addKernels(&before.Status, -1)
		f.addKernels(&next.Status, 1)
		w.state.Store(next)
		if before.summary() != next.summary() {
			f.rebuild()
		}
	}
	return next.err
}

// summary is what a view depends on.
func (s *state) summary() [6]any {
	return [...]any{s.ID, s.err == nil, s.Ready, s.Closing, s.Quota, s.QuotaRuns}
}

// The caller of the next two holds f.mu.

func (f *Fleet) addKernels(status *clusterapi.Status, sign int) {
	for user, count := range status.Kernels {
		f.kernels[user] += sign * count
		if f.kernels[user] == 0 {
			delete(f.kernels, user)
		}
	}
}

func (f *Fleet) rebuild() {
	v := &view{byID: map[string]*Worker{}, byTag: map[string]*Worker{}}
	sorted := slices.SortedFunc(maps.Values(f.workers), func(a, b *Worker) int { return cmp.Compare(a.Name, b.Name) })
	for _, up := range []bool{true, false} { // a worker that has a new address may still have its old one
		for _, w := range sorted {
			s := w.state.Load()
			if (s.err == nil) != up || v.byID[w.peer().ID] != nil {
				continue
			}
			v.all = append(v.all, w)
			if s.ID != "" {
				v.byID[w.peer().ID], v.byTag[s.ID[:clusterapi.TagLength]] = w, w
			}
			if up && !s.Closing {
				v.up, v.quota, v.quotaRuns = append(v.up, w), s.Quota, s.QuotaRuns
			}
			if s.Ready {
				v.ready = append(v.ready, w)
			}
		}
	}
	f.view.Store(v)
}

// Up returns the workers that answered last time. The caller must not change the list.
func (f *Fleet) Up() []*Worker { return f.view.Load().up }

// Missing names the workers that are listed or have records, and are not among those that answered.
func (f *Fleet) Missing(answered []*Worker) (names []string) {
	heard := map[string]bool{}
	for _, w := range answered {
		heard[w.peer().ID] = true
	}
	var known []clusterapi.Peer
	for _, w := range f.view.Load().all {
		known = append(known, w.peer())
	}
	if f.config.Records != nil {
		known = append(known, f.config.Records.Holders()...)
	} else if stranger := f.hints.stranger.Load(); stranger != nil {
		known = append(known, *stranger)
	}
	for _, peer := range known {
		if !heard[peer.ID] {
			names = append(names, peer.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ByTag returns the worker that made the id of a kernel or a session. It returns two nils if no worker can have it.
func (f *Fleet) ByTag(ctx context.Context, id string) (*Worker, error) {
	tag := id[:min(len(id), clusterapi.TagLength)]
	if w := f.view.Load().byTag[tag]; w != nil {
		return w, nil
	}
	var silent *Worker
	for _, w := range f.view.Load().all { // another router may have heard of it first
		if w.Status().ID == "" {
			silent = w
		}
	}
	if silent != nil {
		f.Refresh(ctx, silent)
	}
	if w := f.view.Load().byTag[tag]; w != nil || silent == nil || silent.Status().ID != "" {
		return w, nil
	}
	return nil, errMissing(silent.peer())
}

// Unavailable is an error after which nothing has been done, and which may pass.
type Unavailable struct{ Reason, Message string }

func (u *Unavailable) Error() string { return u.Message }

func unavailable(reason, format string, args ...any) error {
	return &Unavailable{reason, fmt.Sprintf(format, args...)}
}

// ErrNoRoom is the error when every worker is down or full.
var ErrNoRoom = unavailable("no_worker", "No worker is up and has room, so nothing was started. Try again later.")

var errMoving = unavailable("moving", "The sandbox is being moved or created, so nothing was started. Try again.")

func errMissing(peer clusterapi.Peer) error {
	return unavailable("worker_missing", "The worker %s (id %s) does not answer, so nothing was started. Try again later.",
		peer.Name, cmp.Or(peer.ID, "unknown"))
}

// ErrMissing is the error of a request that could not be sent to a worker.
func (w *Worker) ErrMissing() error { return errMissing(w.peer()) }

// Dismiss has the workers close, each between two calls, the links that came with this RouterHeader.
func (f *Fleet) Dismiss(ctx context.Context, router string) {
	Each(f.Up(), func(_ int, w *Worker) {
		_ = w.call(ctx, clusterapi.CallDismiss, clusterapi.Request{Router: router}, nil) // they end with the router anyway
	})
}
