package zmqkernel

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/jupyter"
	"github.com/kern-kernel/kern-kernel/internal/notebookdir"
	"github.com/kern-kernel/kern-kernel/internal/project"
	"github.com/kern-kernel/kern-kernel/internal/usage"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

// Options configure Run. All are required.
type Options struct {
	ConnectionFile string
	Config         cellrunner.Config
	// Project is the GrantStore of Config, or nil if that has none.
	Project *project.Project
	// Version is kern-kernel's own.
	Version string
	Logger  *slog.Logger
	// Interrupts each interrupt the running cell.
	Interrupts <-chan os.Signal
}

// Run serves until ctx ends, a client asks for a shutdown, or the process that JPY_PARENT_PID names ends.
func Run(ctx context.Context, o Options) error {
	connection, err := kernelproto.ReadConnectionFile(o.ConnectionFile)
	if err != nil {
		return usage.Errorf("%v", err)
	}
	// Bind before all else: a client that is refused waits 100 ms before it tries again.
	session := kernelproto.NewSession()
	server, err := kernelproto.Listen(connection, session, o.Logger)
	if err != nil {
		return err
	}
	defer server.Close()
	// A request is a chain of short steps, and a second thread would only be woken to find nothing to do.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}

	launcherGone, err := watchLauncher(os.Getenv("JPY_PARENT_PID"))
	if err != nil {
		return err
	}

	writable := o.Config.WritablePaths()
	if o.Config.Workspace == "" { // it is to be the notebook's folder
		writable = append(writable, ".")
	}
	o.Config.Env = append(launcherVariables(connection.KernelName, writable), o.Config.Env...)

	// The heartbeat is answered from here on; messages wait until the sandbox has been opened.
	var k *jupyter.Kernel
	opened := make(chan struct{})
	server.Serve(func(channel kernelproto.Channel, m *kernelproto.Message, from *kernelproto.Client) {
		<-opened
		if k != nil {
			k.Handle(channel, m, from)
		}
	})
	shutdown, requestShutdown := context.WithCancel(ctx)
	defer requestShutdown()
	o.passGrants((*project.Project).TakeOver, connection)
	k, sandbox, err := openKernel(ctx, o.Config, append(connection.SocketFiles(), o.ConnectionFile), jupyter.Options{
		Language: o.Config.Language, Version: o.Version, Session: session, Logger: o.Logger,
		Publish: server.Publish, SeparateChannels: true,
		OnShutdown: func(restart bool) { // to restart, the launcher starts a new process
			if restart {
				o.passGrants((*project.Project).HandOver, connection)
			}
			requestShutdown()
		},
	})
	close(opened)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}

	for shutdown.Err() == nil {
		select {
		case <-o.Interrupts:
			k.Interrupt()
		case <-launcherGone:
			o.Logger.Warn("shutting down, because the process that launched this kernel has ended")
			requestShutdown()
		case <-shutdown.Done():
		}
	}
	err = k.Close()
	if sandbox != nil {
		err = errors.Join(err, sandbox.Close())
	}
	return err
}

// passGrants carries the grants that last for this kernel across a restart, which keeps its connection file.
func (o Options) passGrants(pass func(*project.Project, string) error, connection kernelproto.Connection) {
	if o.Project == nil {
		return
	}
	if err := pass(o.Project, o.ConnectionFile+"\x00"+connection.Key); err != nil {
		o.Logger.Warn("grants that were given once did not outlast the restart", "reason", err)
	}
}

// openKernel starts a kernel over the current folder, whose box cannot reach the private files. If no
// sandbox can be had on this machine, it returns none, and a kernel whose cells say why.
func openKernel(ctx context.Context, cfg cellrunner.Config, private []string, opts jupyter.Options) (*jupyter.Kernel, *cellrunner.Sandbox, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, nil, fmt.Errorf("cannot find the notebook's folder: %w", err)
	}
	opts.Notice, err = notebookdir.Use(&cfg, dir)
	if err != nil {
		return nil, nil, err
	}
	for _, path := range private {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		cfg.Hide = append(cfg.Hide, path)
	}
	cfg.SkipFiles = true

	sandbox, err := cellrunner.Open(ctx, cfg)
	if fault, ok := errors.AsType[*cellrunner.Fault](err); ok {
		return jupyter.NewUnavailable(fault, opts), nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	k, err := jupyter.New(sandbox, opts)
	if err != nil {
		return nil, nil, errors.Join(err, sandbox.Close())
	}
	return k, sandbox, nil
}
