package pool

import (
	"context"
	"io"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/audit"
	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
	"github.com/kern-kernel/kern-kernel/internal/store"
)

// This file has a worker's steps in the move of a sandbox. Each may be repeated, or come late.

const (
	// workWait is how long a move waits for the cells and requests under way. Then it ends the cells.
	workWait = time.Minute
	// sealLife is how long a sandbox stays sealed after its export, if the router is not heard of again.
	// The other worker may need much of it to get the copy to its disk.
	sealLife = 3 * time.Minute
)

var errMoving = refuse(Moving, "The sandbox is moving to another worker, so nothing was started. Try again.")

// departure is the part of a Sandbox that a move changes. It is under Sandbox.mu.
type departure struct {
	working int             // cells and requests under way
	seal    string          // the Copy for which the sandbox is kept unchanged, or ""
	packed  bool            // the export for that seal has been written whole
	moved   clusterapi.Move // the chosen copy; once set, the sandbox is sealed for good
}

func (d *departure) isSealed() bool { return d.seal != "" || d.moved.Copy != "" }

func (s *Sandbox) isLeaving() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.isSealed()
}

// Enter counts work that a move waits for, until leave is called. s may be nil.
func (s *Sandbox) Enter() (leave func(), err error) {
	if s == nil {
		return func() {}, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isSealed() {
		return nil, errMoving
	}
	s.working++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.working--
	}, nil
}

// awaitQuiet reports whether the work under way has ended in time.
func (s *Sandbox) awaitQuiet(ctx context.Context) bool {
	for deadline := time.Now().Add(workWait); ctx.Err() == nil && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		s.mu.Lock()
		working := s.working
		s.mu.Unlock()
		if working == 0 {
			return true
		}
	}
	return false
}

func (m *Member) sandboxOf(move clusterapi.Move) (*Sandbox, error) {
	return m.pool.Sandbox(move.Key.Owner, move.Key.Name)
}

// Export seals a sandbox, lets its work end, stops it, and writes it out. It writes nothing before a refusal.
func (m *Member) Export(ctx context.Context, move clusterapi.Move, to io.Writer) (err error) {
	s, err := m.sandboxOf(move)
	if err != nil {
		return err
	} else if !m.retiring.Load() { // or a request that has the name pinned could create it again
		return refuse(Conflict, "Only a worker that is being retired gives sandboxes away.")
	}
	s.mu.Lock()
	taken := s.isSealed()
	if !taken {
		s.seal, s.packed = move.Copy, false
	}
	s.mu.Unlock()
	if taken {
		return errMoving
	}
	defer func() {
		if err != nil {
			m.Unseal(move)
		}
	}()
	s.awaitQuiet(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.turn.Lock()
	s.stop(stopMoved)
	s.turn.Unlock()
	if !s.awaitQuiet(ctx) {
		return refuse(Conflict, "The sandbox has a request that does not end.")
	} else if !s.isPresent() {
		return errNoSandbox(s.Name)
	}
	if err := m.pool.store.Export(s.Key, to); err != nil {
		return err
	}
	s.update(func() { s.packed = s.seal == move.Copy })
	time.AfterFunc(sealLife, func() { m.Unseal(move) })
	return nil
}

// Unseal lets a sandbox be used again, after which that copy can never be chosen.
func (m *Member) Unseal(move clusterapi.Move) {
	if s, err := m.sandboxOf(move); err == nil {
		s.turn.Lock()
		defer s.turn.Unlock()
		s.update(func() {
			if s.seal == move.Copy {
				s.seal = ""
			}
		})
	}
}

// Decide chooses a copy that has arrived, if the sandbox has been sealed for it since its export. It
// returns the move that is chosen, which is the zero Move if there is none.
func (m *Member) Decide(move clusterapi.Move) (clusterapi.Move, error) {
	s, err := m.sandboxOf(move)
	if err != nil {
		return clusterapi.Move{}, nil
	}
	s.turn.Lock()
	defer s.turn.Unlock()
	s.mu.Lock()
	state := s.departure
	s.mu.Unlock()
	switch {
	case !s.present:
		return clusterapi.Move{}, nil
	case state.moved.Copy != "" || state.seal != move.Copy:
		return state.moved, nil
	case !state.packed: // the last bytes have overtaken Export's return
		return clusterapi.Move{}, errMoving
	case m.pool.ctx.Err() != nil: // the store may be another server's by now
		return clusterapi.Move{}, errShuttingDown
	}
	if err := m.pool.store.Decide(move); err != nil {
		return clusterapi.Move{}, storeProblem(err)
	}
	s.update(func() { s.moved = move })
	m.pool.decided.Store(s, move)
	return move, nil
}

// Drop removes a sandbox whose chosen copy has been accepted.
func (m *Member) Drop(move clusterapi.Move) error {
	s, err := m.sandboxOf(move)
	if err != nil {
		return nil
	}
	erase, err := s.remove(func() error {
		if chosen, _ := m.pool.decided.Load(s); chosen != move {
			return refuse(Conflict, "That copy was not chosen.")
		}
		return storeProblem(m.pool.store.MarkLeft(move))
	})
	if err != nil {
		if !s.isPresent() { // another router was first
			return nil
		}
		return err
	}
	m.pool.decided.Delete(s)
	s.Audit(audit.Entry{Event: audit.Sandbox, Action: "left"})
	_ = erase() // the next start tries again
	return nil
}

// Import keeps a copy aside, where no request finds it.
func (m *Member) Import(move clusterapi.Move, from io.Reader) error {
	m.mu.Lock()
	m.importing++
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.importing--
	}()
	done, err := m.pool.Begin()
	if err != nil {
		return err
	}
	defer done()
	if m.retiring.Load() {
		return errRetiring
	} else if _, err := m.sandboxOf(move); err == nil {
		return errNameTaken(move)
	}
	return storeProblem(m.pool.store.Import(move, from))
}

func errNameTaken(move clusterapi.Move) error {
	return refuse(Conflict, "This worker has a sandbox %q of %q too. Delete one of the two at its worker.", move.Key.Name, move.Key.Owner)
}

// Accept makes a chosen copy a sandbox, whatever the quotas are. Only the first call does anything.
func (m *Member) Accept(move clusterapi.Move) error {
	p, a := m.pool, m.pool.accountOf(move.Key.Owner)
	m.accepting.Lock()
	defer m.accepting.Unlock()
	done, err := p.Begin()
	if err != nil {
		return err
	}
	defer done()
	if waits, err := p.store.HasCopy(move); err != nil {
		return err
	} else if !waits {
		return p.store.Discard(move)
	}
	// It is sealed until it is whole, or a request would be let in and find no sandbox.
	s := &Sandbox{Key: store.Key(move.Key), pool: p, departure: departure{seal: move.Copy}}
	s.turn.Lock()
	defer s.turn.Unlock()
	a.mu.Lock()
	taken := a.sandboxes[s.Name] != nil
	if !taken {
		a.sandboxes[s.Name] = s
	}
	a.mu.Unlock()
	if taken {
		return errNameTaken(move)
	}
	entry, err := p.store.Accept(move)
	if err != nil {
		p.forget(s)
		return storeProblem(err)
	}
	s.update(func() {
		s.restore(entry, stopMoved)
		s.seal = ""
	})
	s.Audit(audit.Entry{Event: audit.Sandbox, Action: "arrived"})
	return p.store.Discard(move)
}

// Discard removes a copy that was not chosen.
func (m *Member) Discard(move clusterapi.Move) error {
	m.accepting.Lock()
	defer m.accepting.Unlock()
	return m.pool.store.Discard(move)
}
