package web

import (
	"errors"
	"net/http"

	"github.com/kern-kernel/kern-kernel/internal/pool"
)

func (s *Server) health(w http.ResponseWriter, _ *http.Request) error {
	if err := s.pool.Err(); err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, map[string]string{"status": "ok"})
	return nil
}

// ready says whether a box can start. A full server still serves the boxes that it has, so a probe
// that takes it out of service asks with full=ok.
func (s *Server) ready(w http.ResponseWriter, r *http.Request) error {
	err := s.pool.Ready(r.Context())
	refusal, refused := errors.AsType[*pool.Error](err)
	excused := refused && refusal.Kind == pool.MemoryFull && r.URL.Query().Get("full") == "ok"
	if err != nil && !excused {
		return err
	}
	return s.health(w, r)
}
