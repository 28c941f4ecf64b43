package web

import (
	"net/http"
	"slices"
	"sync"

	"github.com/google/uuid"
)

const (
	maxSessions     = 4096
	maxSessionField = 4096 // bytes in a path, name or type
)

// session ties a document's path to a kernel, as VS Code and JupyterLab expect. The path is only a
// label: it names no file here.
type session struct {
	id, path, name, kind string
	kernel               *hosted
}

// sessionTable's lock is held while a kernel starts, so that one path never gets two.
type sessionTable struct {
	mu   sync.Mutex
	list []*session
}

// sessionChange is the body of a POST or a PATCH. What is absent stays as it is.
type sessionChange struct {
	Path   *string `json:"path"`
	Name   *string `json:"name"`
	Type   *string `json:"type"`
	Kernel struct {
		ID   string `json:"id"`
		Name string `json:"name"`
	} `json:"kernel"`
}

func readSessionChange(w http.ResponseWriter, r *http.Request) (change sessionChange, err error) {
	if err := readModel(w, r, &change); err != nil {
		return change, err
	}
	for _, field := range []*string{change.Path, change.Name, change.Type} {
		if field != nil && len(*field) > maxSessionField {
			return change, badRequest("A session's path, name and type may have %d bytes each.", maxSessionField)
		}
	}
	return change, nil
}

func (e *session) relabel(change sessionChange) {
	for field, value := range map[*string]*string{&e.path: change.Path, &e.name: change.Name, &e.kind: change.Type} {
		if value != nil {
			*field = *value
		}
	}
}

func (e *session) model() map[string]any {
	return map[string]any{"id": e.id, "path": e.path, "name": e.name, "type": e.kind, "kernel": e.kernel.model(false)}
}

// withSessions calls use with the table locked and rid of the sessions whose kernels have gone. It stops
// the kernel that use returns, if any, and sends the answer, both after unlocking.
func (s *Server) withSessions(w http.ResponseWriter, status int, use func() (answer any, unused *hosted, err error)) error {
	s.sessions.mu.Lock()
	s.sessions.list = slices.DeleteFunc(s.sessions.list, func(e *session) bool {
		_, err := s.kernels.find(e.kernel.id)
		return err != nil
	})
	answer, unused, err := use()
	shared := slices.ContainsFunc(s.sessions.list, func(e *session) bool { return e.kernel == unused })
	s.sessions.mu.Unlock()
	if err != nil {
		return err
	}
	if unused != nil && !shared {
		s.kernels.stop(unused, "deleted")
	}
	if answer == nil {
		w.WriteHeader(status)
	} else {
		writeJSON(w, status, answer)
	}
	return nil
}

func (t *sessionTable) find(id string) (*session, error) {
	if i := slices.IndexFunc(t.list, func(e *session) bool { return e.id == id }); i >= 0 {
		return t.list[i], nil
	}
	return nil, refuse(http.StatusNotFound, "no_session", "There is no session %.40q.", id)
}

func (s *Server) kernelFor(change sessionChange) (*hosted, error) {
	if change.Kernel.ID != "" {
		return s.kernels.find(change.Kernel.ID)
	}
	return s.startNamed(change.Kernel.Name)
}

func (s *Server) listSessions(w http.ResponseWriter, _ *http.Request) error {
	return s.withSessions(w, http.StatusOK, func() (any, *hosted, error) {
		models := []any{}
		for _, e := range s.sessions.list {
			models = append(models, e.model())
		}
		return models, nil, nil
	})
}

func (s *Server) createSession(w http.ResponseWriter, r *http.Request) error {
	change, err := readSessionChange(w, r)
	if err != nil {
		return err
	}
	if change.Path == nil {
		return badRequest(`A session needs a "path".`)
	}
	return s.withSessions(w, http.StatusCreated, func() (any, *hosted, error) {
		i := slices.IndexFunc(s.sessions.list, func(e *session) bool { return e.path == *change.Path })
		if i < 0 {
			if i = len(s.sessions.list); i >= maxSessions {
				return nil, nil, refuse(http.StatusTooManyRequests, "max_sessions", "The server has %d sessions. Delete one first.", i)
			}
			h, err := s.kernelFor(change)
			if err != nil {
				return nil, nil, err
			}
			s.sessions.list = append(s.sessions.list, &session{id: uuid.NewString(), kind: "notebook", kernel: h})
			s.sessions.list[i].relabel(change)
		}
		w.Header().Set("Location", "/api/sessions/"+s.sessions.list[i].id)
		return s.sessions.list[i].model(), nil, nil
	})
}

func (s *Server) getSession(w http.ResponseWriter, r *http.Request) error {
	return s.withSessions(w, http.StatusOK, func() (any, *hosted, error) {
		e, err := s.sessions.find(r.PathValue("id"))
		if err != nil {
			return nil, nil, err
		}
		return e.model(), nil, nil
	})
}

func (s *Server) changeSession(w http.ResponseWriter, r *http.Request) error {
	change, err := readSessionChange(w, r)
	if err != nil {
		return err
	}
	return s.withSessions(w, http.StatusOK, func() (any, *hosted, error) {
		e, err := s.sessions.find(r.PathValue("id"))
		if err != nil {
			return nil, nil, err
		}
		previous := e.kernel
		if change.Kernel.ID != "" || change.Kernel.Name != "" {
			h, err := s.kernelFor(change)
			if err != nil {
				return nil, nil, err
			}
			e.kernel = h
		}
		e.relabel(change)
		return e.model(), previous, nil
	})
}

func (s *Server) deleteSession(w http.ResponseWriter, r *http.Request) error {
	return s.withSessions(w, http.StatusNoContent, func() (any, *hosted, error) {
		e, err := s.sessions.find(r.PathValue("id"))
		if err != nil {
			return nil, nil, err
		}
		s.sessions.list = slices.DeleteFunc(s.sessions.list, func(other *session) bool { return other == e })
		return nil, e.kernel, nil
	})
}
