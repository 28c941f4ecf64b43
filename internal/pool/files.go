package pool

import (
	"errors"

	"github.com/kern-kernel/kern-kernel/warmbox"
)

// This file gives the host a sandbox's files, with no box.

// Files is Browse for a use of the sandbox, which neither idles nor moves until release is called.
func (s *Sandbox) Files() (files *warmbox.Workspace, release func(), err error) {
	leave, err := s.Enter()
	if err != nil {
		return nil, nil, err
	}
	files, err = s.Browse()
	if err != nil {
		leave()
		return nil, nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds++
	return files, func() {
		_ = files.Close() // it holds nothing unwritten
		s.release()
		leave()
	}, nil
}

// Browse opens the sandbox's files, also those of a damaged one. It starts no box, and does not count as
// a use. The caller closes them.
func (s *Sandbox) Browse() (*warmbox.Workspace, error) {
	s.tidy.Do(s.removeDrafts)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.present {
		return nil, errNoSandbox(s.Name)
	} else if s.pool.ctx.Err() != nil {
		return nil, errShuttingDown
	}
	files, err := warmbox.OpenWorkspace(s.dir())
	if err != nil {
		return nil, refuse(Conflict, "The sandbox's folder cannot be opened: %v. Ask the server's operator.", rootCause(err))
	}
	settings, _ := s.pool.ceiling.fit(s.settings)
	files.SetLimit(settings.Disk)
	files.SetOwn(!s.isLibrarys()) // a library's folder may be its user's
	return files, nil
}

// AuditWrites records what the caller has done to files.
func (s *Sandbox) AuditWrites(action string, paths ...string) {
	s.pool.auditWrites(s.placeNow(), action, paths)
}

func (s *Sandbox) dir() string {
	if s.isLibrarys() && s.pool.own.workspace != "" {
		return s.pool.own.workspace
	}
	return s.pool.store.Files(s.Key)
}

// removeDrafts clears away the uploads that an earlier server was killed in. It comes before the first use
// of the files, so that a server with many sandboxes starts fast.
func (s *Sandbox) removeDrafts() {
	if s.isLibrarys() { // another program may be writing to the same folder
		return
	}
	files, err := warmbox.OpenWorkspace(s.dir())
	if err != nil {
		return
	}
	defer files.Close()
	if s.isPresent() { // or the folder is a later sandbox's
		files.RemoveDrafts()
	}
}

// rootCause leaves out the host's paths.
func rootCause(err error) error {
	for inner := err; inner != nil; inner = errors.Unwrap(err) {
		err = inner
	}
	return err
}
