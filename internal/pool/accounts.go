package pool

import "sync"

// Quota is what one user may have of a pool. A zero field sets no limit of its own.
type Quota struct {
	// Sandboxes counts the stopped ones too.
	Sandboxes int
	// Kernels counts those of sandboxes too.
	Kernels int
	// Runs go on at once. Further ones wait.
	Runs int
}

// maxWaitingPerUser keeps one user from filling the queue of runs.
const maxWaitingPerUser = maxWaitingRuns / 4

// account is what one user holds.
type account struct {
	kernels quota
	runs    *turns // nil without Quota.Runs

	sandboxesElsewhere news

	mu        sync.Mutex
	sandboxes map[string]*Sandbox
	tickets   map[string]*ticket // by id
	pins      map[string]int     // a router's requests under way, by name
}

func (p *local) accountOf(owner string) *account {
	if a, ok := p.accounts.Load(owner); ok {
		return a.(*account)
	}
	a, limits := &account{sandboxes: map[string]*Sandbox{}}, p.config.Quota
	a.tickets, a.pins = map[string]*ticket{}, map[string]int{}
	a.kernels.limit = limits.Kernels
	a.kernels.errFull = refuse(TooManyKernels,
		"You have your quota of %d running kernels and sandboxes. Stop one, or have --user-kernels raised.", limits.Kernels)
	if limits.Runs > 0 {
		a.runs = newTurns(limits.Runs, maxWaitingPerUser, refuse(TooManyRuns,
			"You have your quota of %d runs under way and %d waiting. Try again later, or have --user-runs raised.", limits.Runs, maxWaitingPerUser))
	}
	first, _ := p.accounts.LoadOrStore(owner, a)
	return first.(*account)
}

// allSandboxes includes those that are being created.
func (p *local) allSandboxes() (all []*Sandbox) {
	for _, value := range p.accounts.Range {
		a := value.(*account)
		a.mu.Lock()
		for _, s := range a.sandboxes {
			all = append(all, s)
		}
		a.mu.Unlock()
	}
	return all
}
