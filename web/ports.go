package web

import (
	"errors"
	"net/http"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/cellrequest"
	"github.com/kern-kernel/kern-kernel/internal/pool"
	"github.com/kern-kernel/kern-kernel/internal/portproxy"
)

type portModel struct {
	Port       int    `json:"port"`
	URL        string `json:"url"`
	BrowserURL string `json:"browser_url,omitempty"`
	Warning    string `json:"warning,omitempty"`
}

func (s *Server) exposePort(w http.ResponseWriter, r *http.Request, sandbox *pool.Sandbox) error {
	body, err := readBody(w, r, maxModelBytes)
	if err != nil {
		return err
	}
	var model portModel
	model.Port, err = cellrequest.ParsePort(body)
	if err != nil {
		return err
	}
	label, err := sandbox.PortLabel(model.Port)
	if err != nil {
		return err
	}
	model.URL, model.BrowserURL = s.ports.URLs(r, label)
	if model.BrowserURL == "" {
		model.Warning = "In a browser, this port's absolute paths, cookies and storage do not work. " +
			"For those, the server needs --ports-domain, or must be reached over plain HTTP at 127.0.0.1."
	}
	writeJSON(w, http.StatusOK, model)
	return nil
}

// portRoute serves a request for a port. Its label stands in for a token, and its origin is the box's business.
func (s *Server) portRoute(target portproxy.Target) route {
	return route{method: "other", path: portproxy.Prefix + "{label}", public: true, serve: func(w http.ResponseWriter, r *http.Request) error {
		if !target.HasOwnOrigin() {
			if err := s.guard.checkHost(r); err != nil {
				return err
			}
		}
		if err := s.portElsewhere(r, target.Label); err != nil {
			return err
		}
		port, err := s.pool.Port(target.Label)
		if err != nil {
			return err
		} else if !s.guard.users.Has(port.Sandbox.Owner) {
			return refuse(http.StatusNotFound, "no_port", "This port's sandbox belongs to a user who has no token now.")
		}
		done, err := port.Begin()
		if err != nil {
			return err
		}
		defer done()
		if r.ContentLength != 0 {
			r = r.WithContext(r.Context()) // net/http needs the body of its own copy as it was
			r.Body = newDeadlineReader(w, r)
		}
		return portProblem(s.ports.Serve(w, r, target, port.Dial), port.Number)
	}}
}

// portProblem quotes no error, since one may hold what the box sent.
func portProblem(err error, port int) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, portproxy.ErrFromServersPage):
		return refuse(http.StatusForbidden, "bad_origin", "The server's own pages may not load what a port serves.")
	case errors.Is(err, cellrunner.ErrNotListening):
		return refuse(http.StatusBadGateway, "not_listening", "Nothing in the sandbox listens on port %d of 127.0.0.1, ::1 or 0.0.0.0. "+
			"Start a server there. A stop or a restart of the sandbox ends its servers.", port)
	}
	return refuse(http.StatusBadGateway, "bad_answer", "The server on port %d of the sandbox gave no answer in plain HTTP.", port)
}
