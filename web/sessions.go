package web

import (
	"net/http"

	"github.com/kern-kernel/kern-kernel/internal/pool"
)

const maxSessionField = 4096 // bytes in a path, name or type

// readSessionChange reads the body of a POST or a PATCH.
func readSessionChange(w http.ResponseWriter, r *http.Request) (pool.SessionChange, error) {
	var body struct {
		Path   *string       `json:"path"`
		Name   *string       `json:"name"`
		Type   *string       `json:"type"`
		Kernel kernelRequest `json:"kernel"`
	}
	if err := readModel(w, r, &body); err != nil {
		return pool.SessionChange{}, err
	}
	if err := body.Kernel.check(); err != nil {
		return pool.SessionChange{}, err
	}
	for _, field := range []*string{body.Path, body.Name, body.Type} {
		if field != nil && len(*field) > maxSessionField {
			return pool.SessionChange{}, badRequest("A session's path, name and type may have %d bytes each.", maxSessionField)
		}
	}
	return pool.SessionChange{Path: body.Path, Name: body.Name, Type: body.Type, KernelID: body.Kernel.ID, SpecName: body.Kernel.Name}, nil
}

func sessionModel(session pool.Session) map[string]any {
	return map[string]any{
		"id": session.ID, "path": session.Path, "name": session.Name, "type": session.Type,
		"kernel": newKernelModel(session.Kernel, false),
	}
}

func (s *Server) listSessions(w http.ResponseWriter, r *http.Request) error {
	models := []any{}
	for _, session := range s.sessionsOf(r).List() {
		models = append(models, sessionModel(session))
	}
	writeJSON(w, http.StatusOK, models)
	return nil
}

func (s *Server) createSession(w http.ResponseWriter, r *http.Request) error {
	change, err := readSessionChange(w, r)
	if err != nil {
		return err
	}
	if change.Path == nil {
		return badRequest(`A session needs a "path".`)
	}
	session, err := s.sessionsOf(r).Create(change)
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/api/sessions/"+session.ID)
	writeJSON(w, http.StatusCreated, sessionModel(session))
	return nil
}

func (s *Server) getSession(w http.ResponseWriter, r *http.Request) error {
	session, err := s.sessionsOf(r).Find(r.PathValue("id"))
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, sessionModel(session))
	return nil
}

func (s *Server) changeSession(w http.ResponseWriter, r *http.Request) error {
	change, err := readSessionChange(w, r)
	if err != nil {
		return err
	}
	session, err := s.sessionsOf(r).Change(r.PathValue("id"), change)
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, sessionModel(session))
	return nil
}

func (s *Server) deleteSession(w http.ResponseWriter, r *http.Request) error {
	if err := s.sessionsOf(r).Delete(r.PathValue("id")); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
