package pool

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/audit"
	"github.com/kern-kernel/kern-kernel/internal/store"
)

// The states of a sandbox, besides those of its kernel.
const (
	StateStopped = "stopped"
	StateDamaged = "damaged"
)

// Sandbox is a name, an owner, settings and files. It has a kernel only while it is in use. Its methods
// are safe for concurrent use, and refuse with NoSandbox once it has been deleted.
type Sandbox struct {
	store.Key
	pool *local
	tidy sync.Once // see removeDrafts

	// turn is held while the sandbox is created, started, stopped, changed or deleted. A field below is
	// written under both locks, and so may be read under either, unless it says otherwise.
	turn      sync.Mutex
	forgotten bool // under turn alone: its name may be another sandbox's now

	mu       sync.Mutex
	present  bool // it is in the store
	settings Settings
	created  time.Time
	parent   string // what it was forked from, or ""
	portKey  string // empty until a port has been given a label
	damage   error
	lost     string    // why an earlier kernel's variables are gone, if there was one
	running  *running  // nil while it is stopped
	holds    int       // under mu alone
	touched  time.Time // under mu alone

	portRequests int         // under mu alone
	links        int         // of libraries; under mu alone
	absence      *time.Timer // calls abandon; under mu alone
	departure                // under mu alone
}

// Info describes a sandbox at one moment.
type Info struct {
	// State is StateStopped, StateDamaged, or the kernel's.
	State                 string
	Created, LastActivity time.Time
	Language              cellrunner.Language
	Labels                map[string]string
	// Parent names the sandbox that it was forked from, if it was.
	Parent string
	// Problem says why the state is StateDamaged.
	Problem string
}

// Info is cheap, and waits for nothing.
func (s *Sandbox) Info() Info {
	s.mu.Lock()
	defer s.mu.Unlock()
	info := Info{State: StateStopped, Created: s.created, LastActivity: s.lastActivity(), Language: s.settings.Language, Labels: s.settings.Labels}
	info.Parent = s.parent
	if s.damage != nil {
		info.State, info.Problem = StateDamaged, s.errDamaged().Error()
	} else if k := s.kernel(); k != nil {
		info.State = k.State()
	}
	return info
}

// Details is what takes longer to find than Info.
type Details struct {
	// Settings are those in force, with the server's filled in. Warnings names those that the server no
	// longer allows in full.
	Settings Settings
	Warnings []string
	// Network is as [cellrunner.Config.DescribeNetwork].
	Network string
	// Disk is the size of the files, as the limit counts it.
	Disk int64
}

// Details measures the sandbox's files.
func (s *Sandbox) Details() (d Details) {
	s.mu.Lock()
	asked := s.settings
	s.mu.Unlock()
	d.Settings, d.Warnings = s.pool.ceiling.fit(asked)
	policy, _ := s.Policy() // a warning has the error
	d.Network = policy.DescribeNetwork()
	if files, err := s.Browse(); err == nil {
		defer files.Close()
		d.Disk, _ = files.DiskUse()
	}
	return d
}

// Policy returns the settings of the sandbox's boxes, but for the workspace.
func (s *Sandbox) Policy() (cellrunner.Config, error) {
	s.mu.Lock()
	asked := s.settings
	s.mu.Unlock()
	policy, _, err := s.pool.ceiling.policyFor(asked)
	return policy, err
}

// Kernel returns the sandbox's kernel, and starts it if there is none. Its interpreter may still be
// starting. The sandbox does not idle until release is called.
func (s *Sandbox) Kernel() (k *Kernel, release func(), err error) {
	r, err := s.use(true)
	if err != nil {
		return nil, nil, err
	}
	return r.kernel, s.release, nil
}

// Running returns the sandbox's kernel, or nil if it has none. It starts nothing, and does not count as a use.
func (s *Sandbox) Running() *Kernel {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kernel()
}

// Execute runs a cell in the kernel's queue. An ephemeral one needs no kernel: it runs at once over the
// sandbox's files, and counts as one of its owner's runs.
func (s *Sandbox) Execute(ctx context.Context, cell cellrunner.Cell) (*cellrunner.Result, error) {
	r, err := s.use(!cell.Ephemeral)
	if err != nil {
		return nil, err
	}
	defer s.release()
	if !cell.Ephemeral {
		return r.kernel.Execute(ctx, cell)
	}
	return s.pool.runs.inTurn(ctx, s.Owner, func(ctx context.Context, _ *func() error) (*cellrunner.Result, error) {
		return s.pool.watchCell(ctx, r.place, cell, r.runFresh)
	})
}

// Restart gives the sandbox a new interpreter. Its next cell is told of no loss.
func (s *Sandbox) Restart() error {
	s.turn.Lock()
	before := s.kernel()
	s.update(func() { s.lost = "" })
	s.turn.Unlock()
	k, release, err := s.Kernel()
	if err != nil {
		return err
	}
	defer release()
	if k != before {
		return k.jupyter.Ready(context.Background())
	}
	return k.Restart()
}

// Audit records what was done in the sandbox. It fills in the user, the name and the secrets of its settings.
func (s *Sandbox) Audit(entry audit.Entry) { s.pool.audit(s.placeNow(), entry) }

func (s *Sandbox) placeNow() place {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running != nil {
		return s.running.place
	}
	return s.place()
}

// Stop ends the sandbox's boxes, and keeps its settings and files.
func (s *Sandbox) Stop() {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.stop(stopAsked)
}

// Change replaces the settings that change sets. If a box has one that differs, the sandbox is stopped.
// A damaged sandbox gets these settings and no others.
func (s *Sandbox) Change(change Settings) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	if !s.present {
		return errNoSandbox(s.Name)
	} else if s.isLeaving() {
		return errMoving
	}
	if err := cmp.Or(s.pool.Err(), s.pool.ceiling.check(change)); err != nil {
		return err
	}
	inForce, _ := s.pool.ceiling.fit(s.settings)
	_, differing := inForce.with(change)
	if change.Allow != nil && s.settings.Allow == nil { // which also takes the server's network away
		differing = append(differing, "allow")
	}
	next, _ := s.settings.with(change)
	next.Language = cmp.Or(next.Language, s.pool.ceiling.policy.Language)
	if err := s.pool.store.Replace(s.Key, s.record(s.created, next, s.portKey)); err != nil {
		return storeProblem(err)
	}
	s.update(func() { s.settings, s.damage = next, nil })
	if slices.ContainsFunc(differing, func(name string) bool { return name != "labels" && name != "idle_s" }) {
		s.stop(stopChanged)
	} else if s.running != nil {
		s.running.timer.Reset(0)
	}
	s.Audit(audit.Entry{Event: audit.Sandbox, Action: "changed"})
	return nil
}

// Delete ends the sandbox's boxes, and removes it with its files.
func (s *Sandbox) Delete() error {
	erase, err := s.remove(func() error {
		if s.isLeaving() {
			return errMoving
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.Audit(audit.Entry{Event: audit.Sandbox, Action: "deleted"})
	if err := erase(); err != nil {
		s.pool.config.Logger.Warn("a deleted sandbox's files are left until the next start", "user", s.Owner, "error", err)
	}
	return nil
}

// remove calls check under s.turn, and goes on if that has no error.
func (s *Sandbox) remove(check func() error) (erase func() error, err error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	if !s.present {
		return nil, errNoSandbox(s.Name)
	} else if s.pool.ctx.Err() != nil { // the store may be another server's by now
		return nil, errShuttingDown
	} else if err := check(); err != nil {
		return nil, err
	}
	s.stop(stopDeleted)
	s.update(func() { s.present = false }) // before its folder goes, which Browse would take for damage
	erase, err = s.pool.store.Delete(s.Key)
	if err != nil {
		s.update(func() { s.present = true })
		return nil, storeProblem(err)
	}
	s.update(s.awaitReturn) // which now only stops the timer
	s.pool.forget(s)
	return erase, nil
}

// update changes fields. The caller holds s.turn.
func (s *Sandbox) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *Sandbox) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds--
	s.touched = time.Now()
}

// The caller of the next four holds a lock.

func (s *Sandbox) kernel() *Kernel {
	if s.running == nil {
		return nil
	}
	return s.running.kernel
}

func (s *Sandbox) lastActivity() time.Time {
	if k := s.kernel(); k != nil && k.LastActivity().After(s.touched) {
		return k.LastActivity()
	}
	return s.touched
}

func (s *Sandbox) place() place {
	return place{home: s, owner: s.Owner, sandbox: s.Name, secrets: slices.Collect(maps.Values(s.settings.Env)), lasts: s.pool.store.Lasts()}
}

func (s *Sandbox) errDamaged() error {
	return refuse(Damaged, "The record of the sandbox %q is damaged: %v. Its files are kept, and can be downloaded. "+
		"PATCH it with its settings to use it again.", s.Name, s.damage)
}

func errNoSandbox(name string) error {
	return refuse(NoSandbox, "You have no sandbox %q. Create it with a PUT.", name)
}
