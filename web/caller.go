package web

import (
	"context"
	"net/http"

	"github.com/kern-kernel/kern-kernel/internal/audit"
	"github.com/kern-kernel/kern-kernel/internal/names"
	"github.com/kern-kernel/kern-kernel/internal/pool"
	"github.com/kern-kernel/kern-kernel/internal/users"
)

type callerKey struct{}

// asCaller returns the request with its caller, and with a context that ends if their token is revoked.
func asCaller(r *http.Request, caller *users.Caller) (_ *http.Request, done func()) {
	ctx := context.WithValue(r.Context(), callerKey{}, caller)
	if caller.Operator {
		return r.WithContext(ctx), func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(caller.Valid, cancel)
	return r.WithContext(ctx), func() {
		stop()
		cancel()
	}
}

// callerOf may be called on any route that is not public.
func callerOf(r *http.Request) *users.Caller { return r.Context().Value(callerKey{}).(*users.Caller) }

// userOf returns the name of the owner of all that a request can reach.
func userOf(r *http.Request) string { return callerOf(r).Name }

func (s *Server) sessionsOf(r *http.Request) *pool.Sessions {
	sessions, ok := s.sessions.Load(userOf(r))
	if !ok {
		sessions, _ = s.sessions.LoadOrStore(userOf(r), pool.NewSessions(s.pool, userOf(r)))
	}
	return sessions.(*pool.Sessions)
}

// auditRefusal leaves the message out, since it may quote the request. caller is nil without a token.
func (s *Server) auditRefusal(r *http.Request, caller *users.Caller, route string, refusal *problem) {
	entry := audit.Entry{Event: audit.Refusal, Route: route, Status: refusal.status, Outcome: refusal.Reason, Client: r.RemoteAddr}
	if caller != nil {
		entry.User = caller.Name
		if name := r.PathValue("sandbox"); names.Valid(name) {
			entry.Sandbox = name
		}
	}
	s.audit.Record(entry)
}
