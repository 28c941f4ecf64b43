// Package router is the front door of several workers, each a plain kern-kernel serve. It passes each
// request on to the worker that package fleet names, and joins the workers' listings.
//
// Host and Origin are passed on as they came, and the workers check them. A request is sent a second
// time only if it could not be sent at all, or if a worker refused it before doing anything.
package router

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
	"github.com/kern-kernel/kern-kernel/internal/portproxy"
	"github.com/kern-kernel/kern-kernel/internal/ratelog"
	"github.com/kern-kernel/kern-kernel/internal/router/fleet"
	"github.com/kern-kernel/kern-kernel/internal/stall"
	"github.com/kern-kernel/kern-kernel/internal/users"
)

// Router is an [http.Handler].
type Router struct {
	users    *users.Table
	log      *slog.Logger
	warn     *ratelog.Logger
	name     string // random; see [clusterapi.RouterHeader]
	mux      *http.ServeMux
	fleet    atomic.Pointer[fleet.Fleet]
	draining atomic.Bool
	links    atomic.Int64
}

// New returns a router that answers 503 until Start.
func New(table *users.Table, log *slog.Logger) *Router {
	rt := &Router{users: table, log: log, warn: ratelog.New(log), name: rand.Text(), mux: http.NewServeMux()}
	for pattern, way := range ways {
		rt.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { rt.serve(w, r, way) })
	}
	rt.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { writeStatus(w, nil) })
	rt.mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { writeStatus(w, rt.readiness()) })
	return rt
}

// way finds the answer to a request.
type way struct {
	send   func(*exchange) (*http.Response, error)
	public bool // the router need not know the caller
	port   bool
}

// ways has serve's routes. What is not listed goes to any worker, so it must depend on none.
var ways = map[string]way{
	"/":                                  {send: (*exchange).toAny, public: true},
	clusterapi.Prefix:                    {send: (*exchange).toNone, public: true},
	"POST /api/run":                      {send: (*exchange).run},
	"GET /api/status":                    {send: (*exchange).status},
	"/api/files":                         {send: (*exchange).refuseSharedFiles},
	"/api/files/":                        {send: (*exchange).refuseSharedFiles},
	"GET /metrics":                       {send: (*exchange).metrics},
	"GET /api/kernels":                   {send: (*exchange).joinLists},
	"POST /api/kernels":                  {send: (*exchange).startKernel},
	"/api/kernels/{id}":                  {send: (*exchange).toMaker},
	"/api/kernels/{id}/":                 {send: (*exchange).toMaker},
	"GET /api/sessions":                  {send: (*exchange).joinLists},
	"POST /api/sessions":                 {send: (*exchange).createSession},
	"/api/sessions/{id}":                 {send: (*exchange).toMaker},
	"PATCH /api/sessions/{id}":           {send: (*exchange).changeSession},
	"GET /api/sandboxes":                 {send: (*exchange).listSandboxes},
	"/api/sandboxes/{sandbox}":           {send: (*exchange).toHolder},
	"/api/sandboxes/{sandbox}/":          {send: (*exchange).toHolder},
	"PUT /api/sandboxes/{sandbox}":       {send: (*exchange).create},
	"DELETE /api/sandboxes/{sandbox}":    {send: (*exchange).remove},
	"GET /api/sandboxes/{sandbox}/link":  {send: (*exchange).link},
	"POST /api/sandboxes/{sandbox}/fork": {send: (*exchange).fork},
	"POST /mcp/{sandbox}":                {send: (*exchange).mcp},
}

// Start makes the router ready.
func (rt *Router) Start(f *fleet.Fleet) { rt.fleet.Store(f) }

// BeginDrain makes /readyz fail, and has clients close each connection after its answer.
func (rt *Router) BeginDrain() { rt.draining.Store(true) }

// CloseLinks returns once the libraries' links have closed, each between two calls, or ctx has ended.
// It comes after the listener has been closed.
func (rt *Router) CloseLinks(ctx context.Context) {
	for round := 0; rt.links.Load() > 0 && ctx.Err() == nil; round++ {
		if round%40 == 0 { // again, for a link that was still being opened
			rt.fleet.Load().Dismiss(ctx, rt.name)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

var errStarting = &fleet.Unavailable{Reason: "starting", Message: "The router is starting. Try again."}

func (rt *Router) readiness() error {
	if rt.draining.Load() {
		return &fleet.Unavailable{Reason: "shutting_down", Message: "The router is shutting down."}
	} else if rt.fleet.Load() == nil {
		return errStarting
	}
	return nil
}

func (rt *Router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if rt.draining.Load() && r.Header.Get("Upgrade") == "" {
		w.Header().Set("Connection", "close")
	}
	if r.ContentLength != 0 { // net/http drains a body that nothing reads, and would wait for it for ever
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(stall.Timeout))
	}
	target, isPort := portproxy.Match(r)
	switch {
	case isPort:
		rt.serve(w, r, way{send: func(x *exchange) (*http.Response, error) { return x.toPort(target.Label) }, public: true, port: true})
	case r.Method == http.MethodOptions: // a preflight has no token
		rt.serve(w, r, ways["/"])
	case strings.Contains(r.URL.Path, "..") && slices.Contains(strings.Split(r.URL.Path, "/"), ".."): // which ServeMux would resolve
		writeProblem(w, &fleet.Refusal{Status: http.StatusBadRequest, Reason: "bad_path", Message: `A path may not contain "..".`})
	default:
		rt.mux.ServeHTTP(w, r)
	}
}

func (rt *Router) serve(w http.ResponseWriter, r *http.Request, way way) {
	x := &exchange{router: rt, fleet: rt.fleet.Load(), in: r, isPort: way.port}
	if caller := rt.users.Identify(r); caller != nil {
		x.user = caller.Name
	}
	var err error
	switch {
	case x.user == "" && !way.public:
		err = &fleet.Refusal{Status: http.StatusForbidden, Reason: "bad_token", Message: users.BadToken}
		rt.warn.Warn("request refused", "route", r.Pattern, "reason", "bad_token", "client", r.RemoteAddr)
	case x.fleet == nil:
		err = errStarting
	default:
		err = x.relay(w, way.send)
	}
	if err == nil {
		return
	}
	// Only the workers know which sites may read their answers. This one has nothing of a sandbox.
	if origin := r.Header.Get("Origin"); origin != "" && x.user != "" {
		w.Header().Set("Access-Control-Allow-Origin", origin)
		w.Header().Set("Access-Control-Expose-Headers", "Retry-After")
	}
	rt.log.Debug("request failed", "route", r.Pattern, "error", err, "client", r.RemoteAddr)
	writeProblem(w, err)
}

func writeStatus(w http.ResponseWriter, err error) {
	if err != nil {
		writeProblem(w, err)
	} else {
		writeJSON(w, http.StatusOK, map[string]string{"status": "ok"})
	}
}

// writeProblem takes any unknown error to mean that the request may have been carried out.
func writeProblem(w http.ResponseWriter, err error) {
	status, reason, retryable := http.StatusBadGateway, "worker_lost", false
	message := "The connection to the worker was lost. The request may have been carried out, so check before you repeat it."
	if refusal, ok := errors.AsType[*fleet.Refusal](err); ok {
		status, reason, message = refusal.Status, refusal.Reason, refusal.Message
	} else if later, ok := errors.AsType[*fleet.Unavailable](err); ok {
		status, reason, message, retryable = http.StatusServiceUnavailable, later.Reason, later.Message, true
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, status, map[string]any{"message": message, "reason": reason, "retryable": retryable})
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // it fails only when the client has gone
}
