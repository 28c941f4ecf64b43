package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/hostpath"
	"github.com/kern-kernel/kern-kernel/internal/signals"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/web"
)

func init() { register(newServeCommand) }

type serveOptions struct {
	config              web.Config
	listen              string
	tlsCert, tlsKey     string
	logFormat, logLevel string
	drain, handover     time.Duration
}

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Host many sandboxed kernels over HTTP and WebSocket",
		Long: `Host many sandboxed kernels in one process: for JupyterLab as a gateway, for VS Code as an existing
server, for programs over HTTP, and for the notebook page at /ui/.

Programs keep files and variables in named sandboxes, under /api/sandboxes.

Every request needs a token. Without --token, KERN_KERNEL_TOKEN or --tokens, one is made up and printed once.
The box flags hold for every sandbox, kernel and run; no request can loosen them. Each flag has a variable:
--max-kernels is KERN_KERNEL_MAX_KERNELS.`,
		Example: `  kern-kernel serve
  KERN_KERNEL_TOKEN=$TOKEN kern-kernel serve --timeout 1m --memory 1g --max-kernels 20

  curl -H "Authorization: token $TOKEN" -d '{"code": "6 * 7"}' http://127.0.0.1:8888/api/run
  JUPYTER_GATEWAY_AUTH_TOKEN=$TOKEN jupyter lab --gateway-url http://127.0.0.1:8888`,
		Args: cobra.NoArgs,
	}
	o := serveOptions{
		config: web.Config{MaxKernels: 64, MaxRuns: 16, MaxUpload: 1 << 30, CullIdle: time.Hour, Version: version},
		listen: "127.0.0.1:8888", logFormat: "text", logLevel: "info",
	}
	own := &boxFlags{set: o.flags()}
	cmd.Flags().AddFlagSet(own.set)
	defaults := notebookDefaults
	defaults.audience = cellrunner.AudienceGuest
	defaults.workspace, defaults.reportsWarnings = "a temporary one for each kernel", true // in each kernel's first cell
	box := addBoxFlags(cmd, defaults)
	prewarm := cmd.Flags().Lookup("prewarm")
	prewarm.Usage, prewarm.DefValue = "keep N started kernels, and N boxes for runs", "1"

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := own.readEnv(); err != nil {
			return err
		}
		o.config.Sandbox, err = box.config()
		if err != nil {
			return err
		}
		if !box.given("prewarm") {
			o.config.Sandbox.Prewarm = 1
		}
		for _, path := range []*string{&o.config.Tokens, &o.config.StateDir, &o.config.AuditLog} {
			*path = hostpath.ExpandHome(*path)
		}
		o.config.Logger = o.logger(cmd.ErrOrStderr())
		return o.serve(cmd.Context(), cmd.OutOrStdout())
	}
	return cmd
}

func (o *serveOptions) flags() *pflag.FlagSet {
	timeOrNone := func(into *time.Duration, none string) pflag.Value {
		value := durationValue(into)
		value.parse = func(text string) (time.Duration, error) {
			if text == none || text == "0" {
				return 0, nil
			}
			return units.ParseDuration(text)
		}
		return value
	}
	set := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	set.SortFlags = false
	set.Var(textValue(&o.listen, "HOST:PORT"), "listen", "the address to serve on; port 0 takes a free one")
	set.Var(textValue(&o.config.Token, "T"), "token", "what clients must present; prefer KERN_KERNEL_TOKEN (default: a random one)")
	set.Var(textValue(&o.config.Tokens, "FILE"), "tokens", "several users: a line NAME TOKEN for each; SIGHUP reads it again")
	set.Var(textValue(&o.tlsCert, "FILE"), "tls-cert", "serve HTTPS with this PEM certificate")
	set.Var(textValue(&o.tlsKey, "FILE"), "tls-key", "the certificate's PEM key")
	set.Var(&listValue{&o.config.AllowHosts, "NAME,...", true}, "allow-host", "also answer to these names, besides localhost and IP addresses")
	set.Var(&listValue{&o.config.AllowOrigins, "ORIGIN,...", true}, "allow-origin", "let these sites' pages use the server (CORS)")
	set.Var(textValue(&o.config.PortsDomain, "DOMAIN"), "ports-domain", "show sandboxes' ports to browsers at *.DOMAIN, which must lead here")
	set.Var(countValue(&o.config.MaxKernels, 1), "max-kernels", "how many kernels may live at once")
	set.Var(countValue(&o.config.MaxRuns, 1), "max-runs", "how many ephemeral runs go on at once; more wait")
	set.Var(sizeValue(&o.config.MaxUpload), "max-upload", "the largest file that may be uploaded")
	set.Var(countValue(&o.config.UserSandboxes, 1), "user-sandboxes", "how many sandboxes a user may keep (default with --tokens: 1000)")
	set.Var(countValue(&o.config.UserKernels, 1), "user-kernels", "a user's share of --max-kernels (default with --tokens: half)")
	set.Var(countValue(&o.config.UserRuns, 1), "user-runs", "a user's share of --max-runs (default with --tokens: half)")
	set.Var(timeOrNone(&o.config.CullIdle, "never"), "cull-idle", `stop a kernel or a sandbox after this long with no client and no work, or "never"`)
	set.Var(textValue(&o.config.StateDir, "DIR"), "state-dir", "keep sandboxes in this folder (default: they end with the server)")
	set.Var(timeOrNone(&o.drain, "0s"), "drain", "at SIGTERM, let running cells go on for this long (default: end them at once)")
	set.Var(timeOrNone(&o.handover, "0s"), "handover", "at SIGTERM, first let kern-router move the sandboxes away for this long, if it retires this worker")
	set.Var(textValue(&o.config.AuditLog, "FILE"), "audit-log", "append a JSON line for each cell, command, file change and refusal")
	set.Var(choiceValue(&o.logFormat, "text", "json"), "log-format", "the form of the log on stderr")
	set.Var(choiceValue(&o.logLevel, "debug", "info", "warn", "error"), "log-level", "debug also logs each request")
	return set
}

func (o *serveOptions) logger(out io.Writer) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(o.logLevel)) // the flag takes only slog's names
	options := &slog.HandlerOptions{Level: level}
	if o.logFormat == "json" {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}

// open returns the listener, and the address that a user should visit.
func (o *serveOptions) open() (net.Listener, *url.URL, error) {
	address := o.listen
	if _, err := strconv.ParseUint(address, 10, 16); err == nil {
		address = "127.0.0.1:" + address
	}
	host, _, err := net.SplitHostPort(address)
	if err != nil || strings.Contains(address, "/") {
		return nil, nil, usagef("--listen %q is not an address; write it like 127.0.0.1:8888", o.listen)
	}
	var secure *tls.Config
	if o.tlsCert != "" || o.tlsKey != "" {
		if o.tlsCert == "" || o.tlsKey == "" {
			return nil, nil, usagef("--tls-cert and --tls-key go together; give both or neither")
		}
		pair, err := tls.LoadX509KeyPair(hostpath.ExpandHome(o.tlsCert), hostpath.ExpandHome(o.tlsKey))
		if err != nil {
			return nil, nil, usagef("--tls-cert and --tls-key cannot be used: %w", err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}

	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, nil, usagef("%w; choose another address with --listen", err)
	}
	bound := listener.Addr().(*net.TCPAddr)
	if bound.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	o.config.AllowHosts = append(o.config.AllowHosts, net.JoinHostPort(host, strconv.Itoa(bound.Port)))
	public := &url.URL{Scheme: "http", Host: net.JoinHostPort(host, strconv.Itoa(bound.Port))}
	if secure != nil {
		listener, public.Scheme = tls.NewListener(listener, secure), "https"
	} else if !bound.IP.IsLoopback() {
		o.config.Logger.Warn("other machines can reach this server, and the token travels in clear; use --tls-cert, or a proxy with TLS")
	}
	return listener, public, nil
}

func (o *serveOptions) serve(ctx context.Context, out io.Writer) error {
	// After a second signal the boxes die with the process.
	policy, hangups := signals.Policy{FatalAfter: signals.AtOnce}, make(chan os.Signal, 1)
	if o.config.Tokens != "" || o.config.AuditLog != "" {
		policy.Hangups = hangups
	}
	ctx = signals.Watch(ctx, policy)

	listener, address, err := o.open()
	if err != nil {
		return err
	}
	defer listener.Close()
	handler, err := web.New(ctx, o.config)
	if err != nil {
		return err
	}
	log := o.config.Logger
	log.Info("serving", "url", address.String(), "version", version)
	if link := address.String() + "/ui/"; o.config.Token == "" && o.config.Tokens == "" {
		fmt.Fprintf(out, "\nOpen this link. Other clients need its token, which is shown only here:\n\n    %s#token=%s\n\n", link, handler.Token())
	} else {
		fmt.Fprintf(out, "The page is at %s\n", link)
	}

	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	for ctx.Err() == nil && err == nil {
		select {
		case err = <-failed:
		case <-ctx.Done():
		case <-hangups:
			if err := handler.Reload(); err != nil {
				log.Error("a file could not be reloaded, so what was there before stays in force", "error", err)
			} else {
				log.Info("reloaded")
			}
		}
	}
	log.Info("shutting down")
	if o.handover > 0 && err == nil {
		moving, stop := context.WithTimeout(context.WithoutCancel(ctx), o.handover)
		defer stop()
		handler.HandOver(moving)
	}
	draining, stop := context.WithTimeout(context.WithoutCancel(ctx), o.drain)
	defer stop()
	handler.Drain(draining)
	err = errors.Join(err, handler.Close())
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		server.Close()
	}
	return err
}
