package web

import (
	"context"
	"log/slog"
	"net/http"
	"sync"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

// maxWaitingRuns bounds the runs that wait for one of Config.MaxRuns to end.
const maxWaitingRuns = 1024

// runner runs ephemeral cells. Each gets a sandbox of its own, so that it sees no other's files, unless
// the operator has named a workspace for all.
type runner struct {
	life   context.Context
	policy cellrunner.Config
	log    *slog.Logger
	shared *cellrunner.Sandbox
	spares *spares[*cellrunner.Sandbox]
	slots  chan struct{}

	mu       sync.Mutex
	admitted int            // runs that wait, go on or are being cleared away
	held     sync.WaitGroup // the same, for close to wait on
}

func newRunner(life context.Context, config Config, log *slog.Logger) (*runner, error) {
	n := &runner{life: life, policy: config.Sandbox, log: log, slots: make(chan struct{}, config.MaxRuns)}
	count := n.policy.Prewarm
	if n.policy.Workspace != "" {
		var err error
		if n.shared, err = cellrunner.Open(life, n.policy); err != nil {
			return nil, err
		}
		count = 0
	}
	n.spares = keepSpares(life, count, log, func() (*cellrunner.Sandbox, error) { return n.open(1) })
	return n, nil
}

func (n *runner) open(prewarm int) (*cellrunner.Sandbox, error) {
	policy := n.policy
	policy.Prewarm = prewarm
	return cellrunner.Open(n.life, policy)
}

func (n *runner) run(ctx context.Context, cell cellrunner.Cell) (*cellrunner.Result, error) {
	if err := n.admit(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.life, cancel)()
	select {
	case n.slots <- struct{}{}:
	case <-ctx.Done():
		n.leave()
		return nil, ctx.Err()
	}

	var own *cellrunner.Sandbox
	defer func() {
		go n.clear(own) // the answer need not wait for that
	}()
	if n.shared != nil {
		return n.shared.Run(ctx, cell)
	}
	own, ok := n.spares.take()
	if !ok {
		var err error
		if own, err = n.open(0); err != nil {
			return nil, err
		}
	}
	return own.Run(ctx, cell)
}

// clear frees a run's slot, and its sandbox if it had its own.
func (n *runner) clear(own *cellrunner.Sandbox) {
	if own != nil {
		if err := own.Close(); err != nil {
			n.log.Warn("a run was not cleared away", "error", err)
		}
	}
	<-n.slots
	n.leave()
}

func (n *runner) admit() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.life.Err() != nil {
		return errShuttingDown()
	}
	if n.admitted >= cap(n.slots)+maxWaitingRuns {
		return refuse(http.StatusTooManyRequests, "max_runs",
			"%d runs are under way and %d are waiting. Try again later, or raise --max-runs.", cap(n.slots), maxWaitingRuns)
	}
	n.admitted++
	n.held.Add(1)
	return nil
}

func (n *runner) leave() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.admitted--
	n.held.Done()
}

func (n *runner) count() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.admitted
}

// close returns once every run is gone. The runner's life must have ended.
func (n *runner) close() {
	if n.count() > 0 { // taking the lock also waits for an admit that saw the runner alive
		n.held.Wait()
	}
	n.spares.wait()
	if n.shared != nil {
		n.shared.Close()
	}
}
