package pool

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
	"github.com/kern-kernel/kern-kernel/internal/store"
)

const (
	// verdictWait is how long a worker that has been told to stop waits to hear its fate.
	verdictWait = 10 * time.Second
	// newsLife is how long what a router said of the other workers stays in force.
	newsLife = 10 * time.Second
)

var errRetiring = refuse(Moving, "This worker is being retired, and takes nothing new. Try again.")

// Member is the pool as one of a router's workers. Package fleet explains its part. It is safe for
// concurrent use. Member.accepting comes before Sandbox.turn; its other lock is taken alone.
type Member struct {
	pool               *local
	id                 string
	stopping, retiring atomic.Bool
	released           atomic.Bool
	closing            atomic.Bool
	asked              news   // is 1 while a router asks for the status
	heard              func() // closes fate
	fate               chan struct{}
	accepting          sync.Mutex

	mu        sync.Mutex
	stored    bool // a server that never meets a router writes nothing
	peers     []clusterapi.Peer
	importing int
}

func newMember(p *local) (*Member, error) {
	worker, err := p.store.Worker()
	m := &Member{pool: p, id: cmp.Or(worker.ID, uuid.NewString()), stored: worker.ID != "", peers: worker.Peers, fate: make(chan struct{})}
	m.heard = sync.OnceFunc(func() { close(m.fate) })
	if err != nil || len(m.id) < clusterapi.TagLength {
		return nil, refuse(Invalid, "--state-dir: its worker.json is damaged, or is from a newer kern-kernel; restore that file")
	}
	return m, nil
}

func (p *local) Member() *Member { return p.member }

// ID lasts as long as the sandboxes do.
func (m *Member) ID() string { return m.id }

// newID returns a UUID by which a router can tell the worker.
func (m *Member) newID() string { return sameWorker(m.id) }

func sameWorker(id string) string {
	return id[:clusterapi.TagLength] + uuid.NewString()[clusterapi.TagLength:]
}

// forkName makes up a name that no worker has, and by which a router can tell this one.
func (m *Member) forkName(parent string) string {
	id := m.newID()
	parent, _, _ = strings.Cut(parent, clusterapi.ForkMark)
	return parent[:min(len(parent), 100)] + clusterapi.ForkMark + id[:clusterapi.TagLength] + id[len(id)-12:]
}

// Status takes a router's news, and describes the worker.
func (m *Member) Status(ctx context.Context, fate clusterapi.Fate, kernelsElsewhere map[string]int) (clusterapi.Status, error) {
	p := m.pool
	if err := m.ChangePeers(nil, ""); err != nil { // the ID is on disk before a router knows it
		return clusterapi.Status{}, err
	}
	m.asked.set(1)
	if fate == clusterapi.Retire && !m.retiring.Swap(true) {
		p.config.Logger.Info("retiring: the sandboxes move to other workers")
	}
	if fate == clusterapi.Released {
		m.released.Store(true)
	}
	if fate != "" && m.stopping.Load() || m.retiring.Load() {
		m.heard()
	}
	status := clusterapi.Status{
		ID: m.id, Lasts: p.store.Lasts(), Stopping: m.stopping.Load(), Retiring: m.retiring.Load(), Closing: m.closing.Load(),
		Kernels: map[string]int{}, Ready: m.ready(ctx), Load: m.load(), QuotaRuns: p.config.Quota.Runs,
		Quota: clusterapi.Usage{Sandboxes: p.config.Quota.Sandboxes, Kernels: p.config.Quota.Kernels},
	}
	for owner := range kernelsElsewhere {
		p.accountOf(owner)
	}
	for owner, value := range p.accounts.Range {
		a := value.(*account)
		if kernelsElsewhere != nil {
			a.kernels.elsewhere.estimate(kernelsElsewhere[owner.(string)])
		}
		if count := a.kernels.count(); count > 0 && status.Quota.Kernels > 0 {
			status.Kernels[owner.(string)] = count
		}
		a.mu.Lock()
		status.Sandboxes += len(a.sandboxes)
		a.mu.Unlock()
	}
	for _, move := range p.decided.Range {
		status.Moves = append(status.Moves, move.(clusterapi.Move))
	}
	incoming, err := p.store.Incoming()
	status.Moves = append(status.Moves, incoming...)
	return status, err
}

// ready does not wait long for a trial box, so that a busy worker is not taken for a missing one.
func (m *Member) ready(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, clusterapi.StatusPeriod)
	defer cancel()
	return !m.stopping.Load() && !m.retiring.Load() && m.pool.Ready(ctx) == nil
}

func (m *Member) load() float64 {
	load := float64(m.pool.places.count()) / float64(m.pool.config.MaxKernels)
	if used, limit := m.pool.container.Memory(); limit > 0 {
		return max(load, float64(used)/float64(limit))
	}
	return load
}

// ChangePeers records workers that may have sandboxes, and forgets the one whose ID is leave.
func (m *Member) ChangePeers(join []clusterapi.Peer, leave string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	byID := map[string]clusterapi.Peer{}
	for _, peer := range slices.Concat(m.peers, join) {
		byID[peer.ID] = peer
	}
	delete(byID, leave)
	peers := slices.SortedFunc(maps.Values(byID), func(a, b clusterapi.Peer) int { return cmp.Compare(a.ID, b.ID) })
	if m.stored && slices.Equal(peers, m.peers) {
		return nil
	}
	if err := m.pool.store.SetWorker(store.Worker{ID: m.id, Peers: peers}); err != nil {
		return storeProblem(err)
	}
	m.stored, m.peers = true, peers
	return nil
}

// Peers returns what ChangePeers has recorded. The caller must not change it.
func (m *Member) Peers() []clusterapi.Peer {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.peers
}

// Keys lists the sandboxes of all users.
func (m *Member) Keys() []clusterapi.Key {
	keys := []clusterapi.Key{}
	for _, s := range m.pool.allSandboxes() {
		keys = append(keys, clusterapi.Key(s.Key))
	}
	return keys
}

// HandOver comes before Drain. It returns when a router has said that the worker will be back, or none
// has spoken, or the worker has been retired and has no sandbox left, or ctx has ended.
func (m *Member) HandOver(ctx context.Context) {
	m.stopping.Store(true)
	select {
	case <-m.fate:
	case <-time.After(verdictWait):
	case <-ctx.Done():
	}
	for m.retiring.Load() && (!m.released.Load() || !m.isEmpty()) {
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			m.pool.config.Logger.Error("the time of --handover is up; start this worker again to move the rest", "sandboxes", len(m.Keys()))
			return
		}
	}
}

// Depart comes between Drain and Close. It gives the routers, if there are any, time to stop sending.
func (m *Member) Depart() {
	if !m.closing.Swap(true) && m.asked.get() > 0 {
		time.Sleep(2 * clusterapi.StatusPeriod)
	}
}

func (m *Member) isEmpty() bool {
	m.accepting.Lock()
	defer m.accepting.Unlock()
	m.mu.Lock()
	importing := m.importing
	m.mu.Unlock()
	incoming, err := m.pool.store.Incoming()
	return importing == 0 && err == nil && len(incoming) == 0 && len(m.pool.allSandboxes()) == 0
}

// news is a count that a router gave. It lapses, so that a worker that is used alone again is not held to it.
type news struct {
	latest atomic.Pointer[datedCount]
}

type datedCount struct {
	count int
	at    time.Time
	exact bool
}

func (n *news) set(count int) { n.latest.Store(&datedCount{max(0, count), time.Now(), true}) }

// estimate is set for a count that is a few seconds old, and so does not replace one that has just been made.
func (n *news) estimate(count int) {
	if latest := n.latest.Load(); latest == nil || !latest.exact || time.Since(latest.at) > 3*clusterapi.StatusPeriod {
		n.latest.CompareAndSwap(latest, &datedCount{max(0, count), time.Now(), false})
	}
}

func (n *news) get() int {
	if latest := n.latest.Load(); latest != nil && time.Since(latest.at) < newsLife {
		return latest.count
	}
	return 0
}
