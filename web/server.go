// Package web serves sandboxed kernels over HTTP and WebSocket: Jupyter's kernel routes, routes that run
// a cell in one request, and a notebook page at /ui/. The server describes its routes at
// /api/openapi.yaml.
//
// The zero [Config] is the safe one, and each relaxation is a named field. The defences are:
//
//   - Every route but /healthz and the page's static files needs the token, which is compared in
//     constant time and never logged. There are no cookies, so a browser never sends it unasked.
//   - A Host that is not localhost or an IP address is refused, which stops DNS rebinding.
//   - An Origin other than the server's own is refused, on WebSockets too.
//   - No request changes the box's policy. Each kernel and each run has a workspace of its own.
//   - Workspace files are sent as downloads, and the page shows a cell's HTML only in sandboxed frames.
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
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/channels"
	"github.com/kern-kernel/kern-kernel/internal/markdown"
	"github.com/kern-kernel/kern-kernel/internal/metrics"
	"github.com/kern-kernel/kern-kernel/internal/pool"
	"github.com/kern-kernel/kern-kernel/internal/ratelog"
)

// Config describes a server. Every field may be left zero.
type Config struct {
	// Sandbox is the policy of every kernel and run. Its Language is that of the default kernelspec.
	// Its Prewarm is how many started kernels, and how many boxes for runs, wait for a request.
	// If it names a Workspace, all kernels and runs share that folder.
	Sandbox cellrunner.Config
	// Token is what clients must present. Default: a random one; see [Server.Token].
	Token string
	// AllowHosts are the names, besides localhost and IP addresses, by which the server may be reached.
	// "*" allows any.
	AllowHosts []string
	// AllowOrigins are the other sites, as https://host[:port], whose pages may use the server.
	// "*" allows any. They still need the token.
	AllowOrigins []string
	// MaxKernels is how many kernels may live at once, spares apart. Default: 64.
	MaxKernels int
	// MaxRuns is how many ephemeral runs go on at once. Further ones wait. Default: 16.
	MaxRuns int
	// MaxUpload limits one uploaded file, in bytes. Default: 1 GiB.
	MaxUpload int64
	// CullIdle stops a kernel that has had no client and no work for this long. Default: never.
	CullIdle time.Duration
	// Version is what kernels report as their implementation's version.
	Version string
	// Logger gets the server's events. Default: none are logged.
	Logger *slog.Logger
}

// Server hosts kernels. It must be closed: [http.Server.Shutdown] leaves its WebSockets and boxes alone.
type Server struct {
	config   Config
	log      *slog.Logger
	peerLog  *ratelog.Logger // for what clients do wrong
	guard    *guard
	mux      *http.ServeMux
	counters metrics.Counters
	markdown *markdown.Converter
	pool     pool.Pool
	sessions *pool.Sessions
	channels channels.Group
}

// New checks the configuration, finds the interpreters and starts the spares. ctx bounds only that.
// The error for a bad setting matches [cellrunner.ErrInvalid].
func New(ctx context.Context, config Config) (*Server, error) {
	config.Token = cmp.Or(config.Token, rand.Text())
	config.MaxKernels = cmp.Or(config.MaxKernels, 64)
	config.MaxRuns = cmp.Or(config.MaxRuns, 16)
	config.MaxUpload = cmp.Or(config.MaxUpload, 1<<30)
	if config.MaxKernels < 0 || config.MaxRuns < 0 || config.MaxUpload < 0 || config.CullIdle < 0 {
		return nil, invalidf("--max-kernels, --max-runs, --max-upload and --cull-idle must not be below zero")
	}
	logTo := cmp.Or(config.Logger, slog.New(slog.DiscardHandler)).Handler()
	s := &Server{config: config, log: slog.New(redactingHandler{logTo, config.Token})}
	s.peerLog = ratelog.New(s.log)
	var err error
	s.guard, err = newGuard(config)
	if err != nil {
		return nil, err
	}
	s.pool, err = pool.Open(ctx, pool.Config{
		Sandbox: config.Sandbox, MaxKernels: config.MaxKernels, MaxRuns: config.MaxRuns, CullIdle: config.CullIdle,
		Version: config.Version, Channels: &s.channels, Logger: s.log,
	})
	if err != nil {
		return nil, err
	}
	s.sessions, s.markdown, s.mux = pool.NewSessions(s.pool), markdown.New(), s.newMux()
	return s, nil
}

// Token returns what clients must present.
func (s *Server) Token() string { return s.config.Token }

// Close ends every kernel, run and WebSocket, and returns once no box is left. Later requests for a
// kernel or a run are refused. It may be called more than once.
func (s *Server) Close() error {
	s.pool.Close()
	s.channels.Close()
	return nil
}

// invalidf reports a bad setting.
func invalidf(format string, args ...any) error {
	return &pool.Error{Kind: pool.Invalid, Message: fmt.Sprintf(format, args...)}
}
