package pool

import (
	"slices"
	"sync"
)

const maxSessions = 4096

// Session ties a document's path to a kernel, as VS Code and JupyterLab expect. The path is only a
// label: it names no file here.
type Session struct {
	ID, Path, Name, Type string
	Kernel               *Kernel
}

// SessionChange is what a client asks of a session. What is nil or empty stays as it is.
type SessionChange struct {
	Path, Name, Type *string
	// KernelID names a live kernel. Without it, SpecName is the kind of kernel to start.
	KernelID, SpecName string
}

func (c SessionChange) applyTo(s *Session) {
	for field, value := range map[*string]*string{&s.Path: c.Path, &s.Name: c.Name, &s.Type: c.Type} {
		if value != nil {
			*field = *value
		}
	}
}

// Sessions are one owner's Jupyter sessions. A session ends with its kernel, and a kernel
// is stopped when its last session lets go of it. The methods are safe for concurrent use.
type Sessions struct {
	pool  Pool
	owner string

	mu       sync.Mutex
	list     []Session
	creating map[string]chan struct{} // by path; closed when that Create returns
}

// NewSessions returns an empty table.
func NewSessions(pool Pool, owner string) *Sessions {
	return &Sessions{pool: pool, owner: owner, creating: map[string]chan struct{}{}}
}

// List returns the sessions, oldest first.
func (t *Sessions) List() []Session {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.prune()
	return slices.Clone(t.list)
}

// Find returns the session with that id.
func (t *Sessions) Find(id string) (Session, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i, err := t.index(id)
	if err != nil {
		return Session{}, err
	}
	return t.list[i], nil
}

// Create returns the session of change.Path, which must be set, and makes it if there is none. Calls for
// one path wait for each other, so that it never gets two kernels.
func (t *Sessions) Create(change SessionChange) (Session, error) {
	path := *change.Path
	for other := t.claim(path); other != nil; other = t.claim(path) {
		<-other
	}
	defer t.unclaim(path)

	existing, err := t.findOrCheckRoom(path)
	if err != nil || existing.ID != "" {
		return existing, err
	}
	kernel, err := t.kernelFor(change)
	if err != nil {
		return Session{}, err
	}
	session := Session{ID: sameWorker(kernel.ID), Type: "notebook", Kernel: kernel}
	change.applyTo(&session)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.list = append(t.list, session)
	return session, nil
}

// claim returns nil if the caller now has the path, or else a channel to wait on before trying again.
func (t *Sessions) claim(path string) <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if other, ok := t.creating[path]; ok {
		return other
	}
	t.creating[path] = make(chan struct{})
	return nil
}

func (t *Sessions) unclaim(path string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.creating[path])
	delete(t.creating, path)
}

// findOrCheckRoom returns the session of a claimed path, or the zero Session if there is room for one.
func (t *Sessions) findOrCheckRoom(path string) (Session, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.prune()
	i := slices.IndexFunc(t.list, func(s Session) bool { return s.Path == path })
	switch {
	case i >= 0:
		return t.list[i], nil
	case len(t.list)+len(t.creating) > maxSessions:
		return Session{}, refuse(TooManySessions, "You have %d sessions. Delete one first.", maxSessions)
	}
	return Session{}, nil
}

// Change relabels a session, and moves it to another kernel if change names one.
func (t *Sessions) Change(id string, change SessionChange) (Session, error) {
	if _, err := t.Find(id); err != nil {
		return Session{}, err
	}
	var kernel *Kernel
	if change.KernelID != "" || change.SpecName != "" {
		var err error
		kernel, err = t.kernelFor(change)
		if err != nil {
			return Session{}, err
		}
	}
	session, previous, err := t.update(id, change, kernel)
	switch {
	case err == nil:
		t.stopIfUnused(previous)
	case kernel != nil && change.KernelID == "": // the session ended while its new kernel started
		t.stopIfUnused(kernel)
	}
	return session, err
}

func (t *Sessions) update(id string, change SessionChange, kernel *Kernel) (_ Session, previous *Kernel, _ error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i, err := t.index(id)
	if err != nil {
		return Session{}, nil, err
	}
	session := &t.list[i]
	previous = session.Kernel
	change.applyTo(session)
	if kernel != nil {
		session.Kernel = kernel
	}
	return *session, previous, nil
}

// Delete ends a session.
func (t *Sessions) Delete(id string) error {
	kernel, err := t.remove(id)
	if err == nil {
		t.stopIfUnused(kernel)
	}
	return err
}

func (t *Sessions) remove(id string) (*Kernel, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i, err := t.index(id)
	if err != nil {
		return nil, err
	}
	kernel := t.list[i].Kernel
	t.list = slices.Delete(t.list, i, i+1)
	return kernel, nil
}

func (t *Sessions) kernelFor(change SessionChange) (*Kernel, error) {
	if change.KernelID != "" {
		return t.pool.Find(t.owner, change.KernelID)
	}
	return t.pool.Start(t.owner, change.SpecName)
}

func (t *Sessions) stopIfUnused(kernel *Kernel) {
	if !slices.ContainsFunc(t.List(), func(s Session) bool { return s.Kernel == kernel }) {
		t.pool.Stop(kernel)
	}
}

// index finds a session whose kernel is live. The caller holds t.mu.
func (t *Sessions) index(id string) (int, error) {
	t.prune()
	i := slices.IndexFunc(t.list, func(s Session) bool { return s.ID == id })
	if i < 0 {
		return i, refuse(NoSession, "There is no session %.40q.", id)
	}
	return i, nil
}

// prune drops the sessions whose kernels have gone. The caller holds t.mu.
func (t *Sessions) prune() {
	t.list = slices.DeleteFunc(t.list, func(s Session) bool {
		_, err := t.pool.Find(t.owner, s.Kernel.ID)
		return err != nil
	})
}
