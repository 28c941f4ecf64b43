package pool

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
)

// This file says which names a worker holds. It holds a name while it has the sandbox, or a ticket for
// it, or a router's request that came in while it had either. Only such a request can create the sandbox.

// ticketLife is how long a ticket waits for its request.
const ticketLife = 30 * time.Second

var errElsewhere = refuse(Elsewhere, "This worker does not have the sandbox.")

// ticket is under the lock of its account.
type ticket struct {
	names   []string
	expires time.Time // zero once its request has come
}

// dropExpired is called with a.mu held.
func (a *account) dropExpired() {
	maps.DeleteFunc(a.tickets, func(_ string, t *ticket) bool { return !t.expires.IsZero() && time.Now().After(t.expires) })
}

// Reserve lets one request that has the ticket create these names.
func (m *Member) Reserve(owner, id string, names []string) error {
	for _, name := range names {
		if err := checkName(name); err != nil {
			return err
		}
	}
	if err := cmp.Or(m.pool.Err(), m.pool.room()); err != nil {
		return err
	} else if m.retiring.Load() {
		return errRetiring
	}
	a := m.pool.accountOf(owner)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.dropExpired()
	a.tickets[id] = &ticket{names, time.Now().Add(ticketLife)}
	return nil
}

// Cancel voids a ticket whose request has not come.
func (m *Member) Cancel(owner, id string) {
	a := m.pool.accountOf(owner)
	a.mu.Lock()
	defer a.mu.Unlock()
	if t := a.tickets[id]; t != nil && !t.expires.IsZero() {
		delete(a.tickets, id)
	}
}

// Admit lets a router's request for a sandbox in, and holds its names until done is called. The ticket
// may be "". A request that is finite is one that a move waits for.
func (m *Member) Admit(key clusterapi.Key, id string, finite bool) (done func(), err error) {
	if id == clusterapi.NoSandbox {
		return nil, errNoSandbox(key.Name)
	}
	a := m.pool.accountOf(key.Owner)
	s, names, err := a.pin(key.Name, id)
	if err != nil {
		return nil, err
	}
	leave := func() {}
	if s != nil {
		leave, err = s.Enter()
	}
	if err != nil {
		a.unpin(names, id)
		return nil, err
	} else if !finite {
		leave()
		leave = func() {}
	}
	return func() {
		leave()
		a.unpin(names, id)
	}, nil
}

func (a *account) pin(name, id string) (s *Sandbox, names []string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s, names = a.sandboxes[name], []string{name}
	t := a.tickets[id]
	switch {
	case id == "" && s == nil, id != "" && (t == nil || time.Now().After(t.expires)):
		return nil, nil, errElsewhere
	case id != "" && s == nil && !slices.Contains(t.names, name):
		return nil, nil, errElsewhere
	case id != "":
		t.expires, names = time.Time{}, append(names, t.names...)
	}
	for _, name := range names {
		a.pins[name]++
	}
	return s, names, nil
}

func (a *account) unpin(names []string, id string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.tickets, id)
	for _, name := range names {
		a.pins[name]--
		if a.pins[name] == 0 {
			delete(a.pins, name)
		}
	}
}

// spend stops counting a name that has been created as one that is reserved. The caller holds a.mu.
func (a *account) spend(name string) {
	for _, t := range a.tickets {
		if t.expires.IsZero() { // so its request has the name pinned
			t.names = slices.DeleteFunc(t.names, func(other string) bool { return other == name })
		}
	}
}

// Find says what the worker has of a name.
func (m *Member) Find(key clusterapi.Key) (clusterapi.Finding, error) {
	a := m.pool.accountOf(key.Owner)
	a.mu.Lock()
	a.dropExpired()
	s, reserved := a.sandboxes[key.Name], a.pins[key.Name] > 0
	for _, t := range a.tickets {
		reserved = reserved || slices.Contains(t.names, key.Name)
	}
	reserved = reserved && !m.retiring.Load() // which claim checks under this lock
	a.mu.Unlock()
	return m.finding(key.Place(), s, reserved)
}

// FindPorts is Find for a sandbox whose ports have labels with that place.
func (m *Member) FindPorts(place string) (clusterapi.Finding, error) {
	found, _ := m.pool.withPorts.Load(place)
	s, _ := found.(*Sandbox)
	return m.finding(place, s, false)
}

func (m *Member) finding(place string, s *Sandbox, reserved bool) (clusterapi.Finding, error) {
	left, err := m.pool.store.Left(place) // read second: it is written before the sandbox goes
	finding := clusterapi.Finding{Left: left.Copy, Retiring: m.retiring.Load()}
	switch {
	case s != nil && s.isLeaving():
		finding.Holding = clusterapi.Leaving
	case s != nil:
		finding.Holding = clusterapi.Present
	case reserved:
		finding.Holding = clusterapi.Reserved
	}
	return finding, err
}

// Usage counts what a user has here.
func (m *Member) Usage(owner string) clusterapi.Usage {
	a := m.pool.accountOf(owner)
	kernels := a.kernels.count()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.dropExpired()
	reserved := map[string]bool{}
	for _, t := range a.tickets {
		for _, name := range t.names {
			if a.sandboxes[name] == nil {
				reserved[name] = true
			}
		}
	}
	return clusterapi.Usage{Sandboxes: len(a.sandboxes) + len(reserved), Kernels: kernels}
}

// NeedsCount reports whether starting a sandbox would count towards a quota.
func (m *Member) NeedsCount(key clusterapi.Key) bool {
	if m.pool.config.Quota.Kernels == 0 {
		return false
	}
	s, err := m.pool.Sandbox(key.Owner, key.Name)
	return err == nil && s.Running() == nil
}

// SetElsewhere counts what a user has on the other workers towards their quotas here.
func (m *Member) SetElsewhere(owner string, usage clusterapi.Usage) {
	a := m.pool.accountOf(owner)
	a.sandboxesElsewhere.set(usage.Sandboxes)
	a.kernels.elsewhere.set(usage.Kernels)
}
