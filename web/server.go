// Package web serves sandboxed kernels over HTTP and WebSocket: Jupyter's kernel routes, routes that run
// a cell in one request, and a notebook page at /ui/. The server describes its routes at
// /api/openapi.yaml.
//
// The zero [Config] is the safe one, and each relaxation is a named field. The defences are:
//
//   - Every route but /healthz, /readyz and the page's static files needs a token, which is looked up by its
//     digest and never logged. There are no cookies, so a browser never sends it unasked.
//   - A Host that is not localhost, an IP address or its own pod's name is refused, which stops DNS rebinding.
//   - An Origin other than the server's own is refused, on WebSockets too.
//   - No request widens the box's policy. Each sandbox, kernel and run has a workspace of its own.
//   - A user reaches only their own sandboxes, kernels and sessions.
//   - Workspace files are sent as downloads, and the page shows a cell's HTML only in sandboxed frames.
//   - A sandbox's port needs its secret URL instead of a token, and never runs in the server's origin.
//   - Bodies, frames, kernels, runs and each client's backlog are bounded.
//
// A Server is an [http.Handler]:
//
//	server, err := web.New(ctx, web.Config{})
//	if err != nil {
//		return err
//	}
//	defer server.Close()
//	fmt.Println("http://127.0.0.1:8888/ui/#token=" + server.Token())
//	return http.ListenAndServe("127.0.0.1:8888", server)
package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/audit"
	"github.com/kern-kernel/kern-kernel/internal/channels"
	"github.com/kern-kernel/kern-kernel/internal/markdown"
	"github.com/kern-kernel/kern-kernel/internal/mcpserver"
	"github.com/kern-kernel/kern-kernel/internal/metrics"
	"github.com/kern-kernel/kern-kernel/internal/pool"
	"github.com/kern-kernel/kern-kernel/internal/portproxy"
	"github.com/kern-kernel/kern-kernel/internal/ratelog"
)

// Config describes a server. Every field may be left zero.
type Config struct {
	// Sandbox is the policy of every kernel and run. Its Language is that of the default kernelspec.
	// Its Prewarm is how many started kernels, and how many boxes for runs, wait for a request.
	// If it names a Workspace, all kernels and runs share that folder; with Tokens, each user has a folder in it.
	Sandbox cellrunner.Config
	// Token is that of the user "default". Default: a random one, unless there are Tokens; see [Server.Token].
	Token string
	// Tokens is a file with a line "NAME TOKEN" for each user. [Server.Reload] reads it again.
	Tokens string
	// StateDir is a folder that keeps the sandboxes for the next server. Default: Close deletes them.
	StateDir string
	// AuditLog is a file that gets a JSON line for each cell, command, file change and refusal.
	AuditLog string
	// AllowHosts are the names, besides localhost and IP addresses, by which the server may be reached.
	// "*" allows any.
	AllowHosts []string
	// AllowOrigins are the other sites, as https://host[:port], whose pages may use the server.
	// "*" allows any. They still need the token.
	AllowOrigins []string
	// PortsDomain, as NAME or NAME:PORT, is a domain whose every subdomain leads to this server. It gives each
	// port of a sandbox an origin of its own. Default: only clients on the loopback get one, below localhost.
	PortsDomain string
	// MaxKernels is how many kernels may live at once, spares apart. Default: 64.
	MaxKernels int
	// MaxRuns is how many ephemeral runs go on at once. Further ones wait. Default: 16.
	MaxRuns int
	// UserSandboxes is how many sandboxes one user may keep. Default: 1000 with Tokens, and else no limit.
	UserSandboxes int
	// UserKernels and UserRuns are one user's share of MaxKernels and MaxRuns. Default: half with Tokens, and else all.
	UserKernels, UserRuns int
	// MaxUpload limits one uploaded file, in bytes. Default: 1 GiB.
	MaxUpload int64
	// CullIdle stops a kernel or a sandbox that has had no client and no work for this long. Default: never.
	CullIdle time.Duration
	// Private makes the server that of one library's Sandbox: Sandbox.Workspace is that sandbox's folder,
	// and the library's options are taken to be in Sandbox already.
	Private bool
	// Version is what kernels report as their implementation's version.
	Version string
	// Logger gets the server's events. Default: none are logged.
	Logger *slog.Logger
}

// Server hosts kernels. It must be closed: [http.Server.Shutdown] leaves its WebSockets and boxes alone.
type Server struct {
	config   Config
	started  time.Time
	log      *slog.Logger
	peerLog  *ratelog.Logger // for what clients do wrong
	guard    *guard
	mux      *http.ServeMux
	mcp      mcpserver.HTTP
	counters metrics.Counters
	markdown *markdown.Converter
	pool     pool.Pool
	ports    *portproxy.Proxy
	sessions sync.Map // of *pool.Sessions, by user
	audit    *audit.Log
	channels channels.Group
	links    links
	ushers   sync.Map // has the *usher of each link as a key
}

// New checks the configuration, finds the interpreters, runs the set-up command and starts the spares.
// ctx bounds only that. The error for a bad setting matches [cellrunner.ErrInvalid].
func New(ctx context.Context, config Config) (_ *Server, err error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	s := &Server{config: config, started: time.Now()}
	s.guard, err = newGuard(config)
	if err != nil {
		return nil, err
	}
	s.ports = portproxy.New(config.PortsDomain, func(text string) bool { return s.guard.users.Find(text) != nil })
	logTo := cmp.Or(config.Logger, slog.New(slog.DiscardHandler)).Handler()
	s.log = slog.New(redactingHandler{logTo, s.guard.users.Tokens})
	s.peerLog, s.mcp.Version = ratelog.New(s.log), config.Version
	variables := variableValues(config.Sandbox)
	secrets := func() []string { return append(s.guard.users.Tokens(), variables...) }
	s.audit, err = audit.Open(config.AuditLog, secrets, func(err error) {
		s.counters.Add("kern_kernel_audit_lines_lost_total", 1)
		s.peerLog.Warn("a line of the audit log was lost", "error", err)
	})
	if err != nil {
		return nil, invalidf("%v", err)
	}
	s.pool, err = pool.Open(ctx, pool.Config{
		Sandbox: config.Sandbox, MaxKernels: config.MaxKernels, MaxRuns: config.MaxRuns, CullIdle: config.CullIdle,
		StateDir: config.StateDir, SeveralUsers: config.Tokens != "", Audit: s.audit, Library: config.Private,
		Quota:   pool.Quota{Sandboxes: config.UserSandboxes, Kernels: config.UserKernels, Runs: config.UserRuns},
		Private: map[string]string{"--tokens": config.Tokens, "--audit-log": config.AuditLog},
		Version: config.Version, Channels: &s.channels, Logger: s.log,
	})
	if err != nil {
		_ = s.audit.Close() // it has no line yet
		return nil, err
	}
	s.markdown, s.mux = markdown.New(), s.newMux()
	return s, nil
}

func (c *Config) complete() error {
	c.MaxKernels = cmp.Or(c.MaxKernels, 64)
	c.MaxRuns = cmp.Or(c.MaxRuns, 16)
	c.MaxUpload = cmp.Or(c.MaxUpload, 1<<30)
	if c.Tokens == "" {
		c.Token = cmp.Or(c.Token, rand.Text())
	} else {
		c.UserSandboxes = cmp.Or(c.UserSandboxes, 1000)
		c.UserKernels = cmp.Or(c.UserKernels, (c.MaxKernels+1)/2)
		c.UserRuns = cmp.Or(c.UserRuns, (c.MaxRuns+1)/2)
	}
	if err := portproxy.CheckDomain(c.PortsDomain); err != nil {
		return invalidf("--ports-domain %v", err)
	}
	if min(c.MaxKernels, c.MaxRuns, c.UserSandboxes, c.UserKernels, c.UserRuns) < 0 || c.MaxUpload < 0 || c.CullIdle < 0 {
		return invalidf("--max-kernels, --max-runs, --max-upload, --cull-idle and the users' quotas must not be below zero")
	}
	return nil
}

// Token returns Config.Token, or the one that was made up. It is empty if there are only Config.Tokens.
func (s *Server) Token() string { return s.config.Token }

// Reload reads Config.Tokens again, and opens Config.AuditLog again. The requests and WebSockets of a
// token that has gone are ended, and the sandboxes of a user who has none left are stopped. If a file
// cannot be used, what was there before stays in force.
func (s *Server) Reload() error {
	err := errors.Join(s.guard.users.Reload(), s.audit.Reopen())
	s.pool.StopSandboxes(func(owner string) bool { return !s.guard.users.Has(owner) })
	return err
}

// Drain refuses new work, and returns when the cells and commands under way have ended, or ctx has.
// Files can still be read and written. Close comes next. A worker of kern-router takes two seconds more.
func (s *Server) Drain(ctx context.Context) {
	s.pool.Drain(ctx)
	s.pool.Member().Depart()
}

// Close ends every kernel, run and WebSocket, and returns once no box is left. Later requests for a
// kernel or a run are refused. It may be called more than once.
func (s *Server) Close() error {
	s.pool.Close()
	s.ports.Close()
	s.channels.Close()
	s.links.close()
	return s.audit.Close()
}

// invalidf reports a bad setting.
func invalidf(format string, args ...any) error {
	return &pool.Error{Kind: pool.Invalid, Message: fmt.Sprintf(format, args...)}
}
