package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
	"github.com/kern-kernel/kern-kernel/internal/link"
	"github.com/kern-kernel/kern-kernel/internal/portproxy"
	"github.com/kern-kernel/kern-kernel/internal/stall"
	"github.com/kern-kernel/kern-kernel/internal/users"
)

// retryAfter is in seconds. The server cannot know when a user will make room.
const retryAfter = "5"

// handler answers a request, or returns an error and writes nothing.
type handler func(http.ResponseWriter, *http.Request) error

type route struct {
	method, path string
	serve        handler
	public       bool // needs no token
	forRouter    bool // needs the token of the operator, or of a router
}

// routes is the server's surface, but for what its sandboxes' ports serve. openapi.yaml describes each entry.
func (s *Server) routes() []route {
	const get, post, put, patch, del = "GET", "POST", "PUT", "PATCH", "DELETE"
	return []route{
		{method: get, path: "/healthz", serve: s.health, public: true},
		{method: get, path: "/readyz", serve: s.ready, public: true},
		{method: get, path: "/ui/{file...}", serve: servePage, public: true},

		{method: get, path: "/api/status", serve: s.serveStatus},
		{method: get, path: "/api/kernelspecs", serve: s.listSpecs},
		{method: get, path: "/api/kernelspecs/{name}", serve: s.getSpec},
		{method: get, path: "/kernelspecs/{name}/{file}", serve: s.getLogo},
		{method: get, path: "/api/kernels", serve: s.listKernels},
		{method: post, path: "/api/kernels", serve: s.startKernel},
		{method: get, path: "/api/kernels/{id}", serve: s.withKernel(getKernel)},
		{method: del, path: "/api/kernels/{id}", serve: s.withKernel(s.stopKernel)},
		{method: post, path: "/api/kernels/{id}/interrupt", serve: s.withKernel(interruptKernel)},
		{method: post, path: "/api/kernels/{id}/restart", serve: s.withKernel(s.restartKernel)},
		{method: get, path: "/api/kernels/{id}/channels", serve: s.withKernel(s.serveChannels)},
		{method: get, path: "/api/sessions", serve: s.listSessions},
		{method: post, path: "/api/sessions", serve: s.createSession},
		{method: get, path: "/api/sessions/{id}", serve: s.getSession},
		{method: patch, path: "/api/sessions/{id}", serve: s.changeSession},
		{method: del, path: "/api/sessions/{id}", serve: s.deleteSession},

		{method: post, path: "/api/run", serve: s.run},
		{method: post, path: "/api/kernels/{id}/execute", serve: s.withKernel(s.execute)},
		{method: get, path: "/api/kernels/{id}/files", serve: s.withKernelFiles(getFile)},
		{method: get, path: "/api/kernels/{id}/files/{path...}", serve: s.withKernelFiles(getFile)},
		{method: put, path: "/api/kernels/{id}/files/{path...}", serve: s.withKernelFiles(s.putFile)},
		{method: del, path: "/api/kernels/{id}/files/{path...}", serve: s.withKernelFiles(deleteFile)},
		{method: get, path: "/api/files", serve: s.withSharedFiles(getFile)},
		{method: get, path: "/api/files/{path...}", serve: s.withSharedFiles(getFile)},
		{method: put, path: "/api/files/{path...}", serve: s.withSharedFiles(s.putFile)},
		{method: del, path: "/api/files/{path...}", serve: s.withSharedFiles(deleteFile)},

		{method: get, path: "/api/sandboxes", serve: s.listSandboxes},
		{method: put, path: "/api/sandboxes/{sandbox}", serve: s.putSandbox},
		{method: get, path: "/api/sandboxes/{sandbox}", serve: s.withSandbox(getSandbox)},
		{method: patch, path: "/api/sandboxes/{sandbox}", serve: s.withSandbox(changeSandbox)},
		{method: del, path: "/api/sandboxes/{sandbox}", serve: s.withSandbox(deleteSandbox)},
		{method: post, path: "/api/sandboxes/{sandbox}/execute", serve: s.withSandbox(s.executeInSandbox)},
		{method: post, path: "/api/sandboxes/{sandbox}/interrupt", serve: s.withSandbox(interruptSandbox)},
		{method: post, path: "/api/sandboxes/{sandbox}/restart", serve: s.withSandbox(restartSandbox)},
		{method: post, path: "/api/sandboxes/{sandbox}/stop", serve: s.withSandbox(stopSandbox)},
		{method: post, path: "/api/sandboxes/{sandbox}/fork", serve: s.withSandbox(forkSandbox)},
		{method: get, path: "/api/sandboxes/{sandbox}/channels", serve: s.withSandbox(s.serveSandboxChannels)},
		{method: get, path: "/api/sandboxes/{sandbox}/link", serve: s.serveLink},
		{method: get, path: "/api/sandboxes/{sandbox}/commands", serve: s.withSandbox(listCommands)},
		{method: post, path: "/api/sandboxes/{sandbox}/commands", serve: s.withSandbox(s.startCommand)},
		{method: get, path: "/api/sandboxes/{sandbox}/commands/{command}", serve: s.withSandbox(getCommand)},
		{method: del, path: "/api/sandboxes/{sandbox}/commands/{command}", serve: s.withSandbox(killCommand)},
		{method: post, path: "/api/sandboxes/{sandbox}/ports", serve: s.withSandbox(s.exposePort)},
		{method: get, path: "/api/sandboxes/{sandbox}/files", serve: s.getSandboxFile},
		{method: get, path: "/api/sandboxes/{sandbox}/files/{path...}", serve: s.getSandboxFile},
		{method: put, path: "/api/sandboxes/{sandbox}/files/{path...}", serve: s.withSandboxFiles(s.putFile)},
		{method: del, path: "/api/sandboxes/{sandbox}/files/{path...}", serve: s.withSandboxFiles(deleteFile)},
		{method: get, path: "/api/sandboxes/{sandbox}/snapshot", serve: s.withSandboxFiles(getSnapshot)},
		{method: put, path: "/api/sandboxes/{sandbox}/snapshot", serve: s.withSandboxFiles(s.putSnapshot)},

		{method: post, path: "/mcp/{sandbox}", serve: s.serveMCP},

		{method: post, path: clusterapi.Prefix + "{call}", serve: s.serveCluster, forRouter: true},

		{method: post, path: "/api/markdown", serve: s.renderMarkdown},
		{method: get, path: "/api/openapi.yaml", serve: serveOpenAPI},
		{method: get, path: "/metrics", serve: s.serveMetrics},
	}
}

func (s *Server) newMux() *http.ServeMux {
	mux := http.NewServeMux()
	methods := map[string][]string{}
	for _, route := range s.routes() {
		mux.Handle(route.method+" "+route.path, s.wrap(route))
		methods[route.path] = append(methods[route.path], route.method)
	}
	for path, allowed := range methods {
		mux.Handle(path, s.wrap(route{method: "other", path: path, serve: wrongMethod(allowed)}))
	}
	// VS Code takes any answer but 404 from /, /tree and /hub/api to mean that a password is needed.
	mux.Handle("/", s.wrap(route{method: "other", path: "other", serve: notFound, public: true}))
	return mux
}

// ServeHTTP serves the API and the page.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")

	if r.ContentLength != 0 { // net/http drains a body that no route reads, and would wait for it for ever
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(stall.Timeout))
	}

	if target, ok := portproxy.Match(r); ok {
		s.wrap(s.portRoute(target))(w, r)
		return
	}
	err := cmp.Or(s.guard.checkHost(r), s.guard.checkOrigin(w, r), checkPath(r.URL.Path))
	switch {
	case err != nil:
		s.wrap(route{method: "other", path: "other", public: true,
			serve: func(http.ResponseWriter, *http.Request) error { return err }})(w, r)
	case r.Method == http.MethodOptions && header.Get("Access-Control-Allow-Origin") != "":
		// A preflight carries no token, so it gets the same answer for every path.
		header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
		header.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, Range, X-XSRFToken, Cache-Control, Pragma")
		header.Set("Access-Control-Max-Age", "600")
		w.WriteHeader(http.StatusNoContent)
	default:
		s.mux.ServeHTTP(w, r)
	}
}

// checkPath refuses "..". ServeMux would redirect instead, and turn a DELETE of files/.. into a DELETE
// of the kernel.
func checkPath(path string) error {
	if strings.Contains(path, "..") && slices.Contains(strings.Split(path, "/"), "..") {
		return refuse(http.StatusBadRequest, "bad_path", `A path may not contain "..".`)
	}
	return nil
}

// wrap adds the token check, the error body, the count and the log line. What a client chose (path,
// query, headers) is never logged, since it may hold the token.
func (s *Server) wrap(route route) http.HandlerFunc {
	name := route.method + " " + route.path
	return func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		var caller *users.Caller
		var err error
		if route.forRouter {
			caller, err = s.guard.identifyRouter(r)
		} else if !route.public {
			caller, err = s.guard.identify(r)
		}
		if caller != nil {
			var done func()
			r, done = asCaller(r, caller)
			defer done()
		}
		if err == nil {
			err = s.fromRouter(w, r, route)
		}
		outcome := "ok"
		if err != nil {
			problem := asProblem(err)
			outcome = problem.Reason
			// Redacting any other token would tell which of many guesses was right.
			if caller != nil && len(caller.Token) >= minRedactedToken {
				problem.Message = redact(problem.Message, caller.Token)
			}
			if s.config.Private { // whose flags are a library's options
				problem.Message = link.Reword(problem.Message)
			}
			if problem.status != http.StatusMisdirectedRequest && (caller == nil || !route.forRouter) { // no user was refused
				s.auditRefusal(r, caller, name, problem)
			}
			if problem.status == http.StatusTooManyRequests || problem.status == http.StatusServiceUnavailable {
				w.Header().Set("Retry-After", retryAfter)
			}
			writeJSON(w, problem.status, problem)
			switch problem.status {
			case http.StatusInternalServerError:
				s.log.Error("request failed", "route", name, "error", err)
			case http.StatusForbidden, http.StatusTooManyRequests:
				s.peerLog.Warn("request refused", "route", name, "reason", outcome, "client", r.RemoteAddr)
			}
		}
		s.countRequest(name, outcome)
		s.log.Debug("request", "route", name, "outcome", outcome, "client", r.RemoteAddr, "took", time.Since(start))
	}
}

func wrongMethod(allowed []string) handler {
	list := strings.Join(allowed, ", ")
	return func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("Allow", list)
		return refuse(http.StatusMethodNotAllowed, "bad_method", "This route takes %s.", list)
	}
}

func notFound(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Dest") == "document" {
		w.Header().Set("Location", "ui/")
		w.WriteHeader(http.StatusFound)
		return nil
	}
	return refuse(http.StatusNotFound, "not_found", "There is no such route. The page is at /ui/, and /api/openapi.yaml lists the rest.")
}
