package pool

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/audit"
	"github.com/kern-kernel/kern-kernel/internal/jsonio"
	"github.com/kern-kernel/kern-kernel/internal/names"
	"github.com/kern-kernel/kern-kernel/internal/store"
)

// This file has the pool's table of sandboxes.

// loadSandboxes is called before the pool is in use.
func (p *local) loadSandboxes() error {
	return p.store.Load(func(entry store.Entry) {
		s := &Sandbox{Key: entry.Key, pool: p}
		s.restore(entry, stopClosed)
		p.accountOf(s.Owner).sandboxes[s.Name] = s
	})
}

// restore fills in a sandbox that the store has. The caller holds both its locks, or is alone.
func (s *Sandbox) restore(entry store.Entry, cause StopCause) {
	s.present, s.created, s.touched, s.damage, s.moved = true, entry.Created, entry.Created, entry.Damage, entry.Moved
	s.parent = entry.Parent
	if s.moved.Copy != "" {
		s.pool.decided.Store(s, s.moved)
	}
	if !entry.Started.IsZero() {
		s.touched, s.lost = entry.Started, cause.describe()
	}
	if s.damage == nil {
		if settings, err := ParseSettings(entry.Settings); err != nil {
			s.damage = errors.New(strings.TrimSuffix("its settings are refused: "+err.Error(), "."))
		} else {
			s.settings = settings
		}
	}
	if s.damage != nil {
		s.pool.config.Logger.Warn("a sandbox's record is damaged; its files are kept", "user", s.Owner, "sandbox", s.Name, "error", s.damage)
	}
	if entry.PortKey != "" {
		s.portKey = entry.PortKey
		s.pool.withPorts.Store(placeOf(s.Key), s)
	}
	if _, temporary := s.settings.Labels[TemporaryLabel]; temporary {
		s.awaitReturn()
	}
}

func (p *local) Sandboxes(owner string) []*Sandbox {
	a := p.accountOf(owner)
	a.mu.Lock()
	all := slices.Collect(maps.Values(a.sandboxes))
	a.mu.Unlock()
	all = slices.DeleteFunc(all, func(s *Sandbox) bool { return !s.isPresent() })
	slices.SortFunc(all, func(a, b *Sandbox) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

func (s *Sandbox) isPresent() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.present
}

func checkName(name string) error {
	if !names.Valid(name) {
		return refuse(Invalid, "%.140q cannot be a sandbox's name: %s.", name, names.Rule)
	}
	return nil
}

func (p *local) Sandbox(owner, name string) (*Sandbox, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	a := p.accountOf(owner)
	a.mu.Lock()
	s := a.sandboxes[name]
	a.mu.Unlock()
	if s == nil || !s.isPresent() {
		return nil, errNoSandbox(name)
	}
	return s, nil
}

func (p *local) Check(settings Settings) error { return p.ceiling.check(settings) }

func (p *local) Ensure(owner, name string, settings Settings) (s *Sandbox, created bool, err error) {
	if p.config.Sandbox.Untrusted {
		return nil, false, refuse(Invalid, "This server has --untrusted, which keeps no files. Use /api/kernels or /api/run.")
	}
	if err := checkName(name); err != nil {
		return nil, false, err
	}
	if err := p.ceiling.check(settings); err != nil {
		return nil, false, err
	}
	for done := false; !done; { // again if it was deleted meanwhile
		s, err = p.claim(owner, name)
		if err != nil {
			return nil, false, err
		}
		created, done, err = s.ensure(settings)
	}
	return s, created, err
}

// claim returns the sandbox that has a name, which may be one that is yet to be created.
func (p *local) claim(owner, name string) (*Sandbox, error) {
	a := p.accountOf(owner)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sandboxes[name] == nil {
		if err := p.mayAdd(a, 1); err != nil {
			return nil, err
		}
		a.sandboxes[name] = &Sandbox{Key: store.Key{Owner: owner, Name: name}, pool: p}
		a.spend(name)
	}
	return a.sandboxes[name], nil
}

// mayAdd says whether an account can have that many more sandboxes. The caller holds a.mu.
func (p *local) mayAdd(a *account, count int) error {
	most := p.config.Quota.Sandboxes
	switch left := most - len(a.sandboxes) - a.sandboxesElsewhere.get(); {
	case p.member.retiring.Load():
		return errRetiring
	case most == 0 || count <= left:
		return nil
	case left > 0:
		return refuse(TooManySandboxes, "Your quota of %d sandboxes has room for %d more. Ask for fewer, delete some, or have --user-sandboxes raised.", most, left)
	}
	return refuse(TooManySandboxes, "You have your quota of %d sandboxes. Delete one, or have --user-sandboxes raised.", most)
}

// forget frees a sandbox's name. The caller holds s.turn.
func (p *local) forget(s *Sandbox) {
	a := p.accountOf(s.Owner)
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.sandboxes, s.Name)
	p.withPorts.CompareAndDelete(placeOf(s.Key), s)
	s.forgotten = true
}

func (s *Sandbox) ensure(settings Settings) (created, done bool, err error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	switch {
	case s.forgotten:
		return false, false, nil
	case s.isLeaving():
		return false, true, errMoving
	case s.damage != nil:
		return false, true, s.errDamaged()
	case s.present:
		return false, true, s.agrees(settings)
	}
	if err := s.create(settings); err != nil {
		s.pool.forget(s)
		return false, true, err
	}
	return true, true, nil
}

func (s *Sandbox) create(settings Settings) error {
	if err := cmp.Or(s.pool.Err(), s.pool.room()); err != nil {
		return err
	}
	now := time.Now().UTC()
	settings.Language = cmp.Or(settings.Language, s.pool.ceiling.policy.Language) // whatever a later server's default is
	if err := s.pool.store.Create(s.Key, s.record(now, settings, "")); err != nil {
		return storeProblem(err)
	}
	s.update(func() { s.present, s.settings, s.created, s.touched = true, settings, now, now })
	s.Audit(audit.Entry{Event: audit.Sandbox, Action: "created"})
	return nil
}

// agrees refuses settings that are not those in force.
func (s *Sandbox) agrees(settings Settings) error {
	inForce, _ := s.pool.ceiling.fit(s.settings)
	_, differing := inForce.with(settings)
	server := &s.pool.ceiling.policy
	hasMore := s.settings.Allow == nil && (server.Network || len(server.EgressAllow) > 0)
	if settings.Allow != nil && hasMore && !slices.Contains(differing, "allow") {
		differing = append(differing, "allow")
	}
	if len(differing) == 0 {
		return nil
	}
	return refuse(SettingsDiffer, "The sandbox %q exists with other settings: %s. Nothing was changed. "+
		"Leave those out to use it as it is, or change them with a PATCH.", s.Name, strings.Join(differing, ", "))
}

func (s *Sandbox) record(created time.Time, settings Settings, portKey string) store.Record {
	text, _ := jsonio.Marshal(settings) // it has only strings and finite numbers
	return store.Record{Created: created, Settings: text, PortKey: portKey, Parent: s.parent}
}

func storeProblem(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return refuse(StoreFull, "The server's disk is full, and nothing was changed. Delete files, or ask its operator.")
	}
	return err
}
