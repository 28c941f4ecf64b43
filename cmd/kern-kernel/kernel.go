package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/jupyter"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

func init() { register(newKernelCommand) }

func newKernelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kernel -f CONNECTION_FILE [flags]",
		Short: "Be a Jupyter kernel (Jupyter starts this for you)",
		Long: `Serve Jupyter's protocol over ZeroMQ, and run each cell in a sandbox.

The kernelspecs that "kern-kernel install" writes run this command. The folder that it
starts in, which is the notebook's, becomes the workspace. It ends on a shutdown request,
on SIGTERM, or with the process that JPY_PARENT_PID names. SIGINT interrupts the running cell.
Launchers add arguments of their own, so unknown ones are logged and ignored.`,
		Example:            "  kern-kernel kernel -f kernel.json --timeout 1h --memory 8g",
		Args:               cobra.ArbitraryArgs,
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
	}
	path := cmd.Flags().StringP("connection-file", "f", "", "the JSON `file` with the ports and the key")
	flags := addBoxFlags(cmd, notebookDefaults)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *path == "" {
			return usagef("no connection file: give -f FILE, or run `kern-kernel install` and pick the kernel in Jupyter")
		}
		cfg, err := flags.config()
		if err != nil {
			return err
		}
		logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)).With("from", "kern-kernel")
		if unknown := unknownFlags(cmd.Flags(), os.Args[1:]); len(unknown) > 0 {
			logger.Warn("ignored unknown flags", "flags", strings.Join(unknown, " "))
		}
		return runKernel(cmd.Context(), *path, cfg, logger)
	}
	return cmd
}

// unknownFlags returns the names, but not the values, of the long flags in args that known lacks.
func unknownFlags(known *pflag.FlagSet, args []string) []string {
	var unknown []string
	for _, arg := range args {
		flag, _, _ := strings.Cut(arg, "=")
		if name, isLong := strings.CutPrefix(flag, "--"); isLong && name != "" && known.Lookup(name) == nil {
			unknown = append(unknown, flag)
		}
	}
	return unknown
}

func runKernel(ctx context.Context, connectionFile string, cfg cellrunner.Config, logger *slog.Logger) error {
	connection, err := kernelproto.ReadConnectionFile(connectionFile)
	if err != nil {
		return usagef("%v", err)
	}
	// Bind before all else: a client that is refused waits 100 ms before it tries again.
	session := kernelproto.NewSession()
	server, err := kernelproto.Listen(connection, session, logger)
	if err != nil {
		return err
	}
	defer server.Close()
	// A request is a chain of short steps, and a second thread would only be woken to find nothing to do.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}

	ctx, stop := signal.NotifyContext(ctx, endingSignals()...)
	defer stop()
	// Catching SIGPIPE keeps a log line from ending the kernel once its launcher has closed stderr.
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGPIPE)
	launcherGone, err := watchLauncher(os.Getenv("JPY_PARENT_PID"))
	if err != nil {
		return err
	}

	// The heartbeat is answered from here on; messages wait until the sandbox has been opened.
	var k *jupyter.Kernel
	opened := make(chan struct{})
	server.Serve(func(channel kernelproto.Channel, m *kernelproto.Message, from *kernelproto.Client) {
		if <-opened; k != nil {
			k.Handle(channel, m, from)
		}
	})
	shutdown, requestShutdown := context.WithCancel(ctx)
	defer requestShutdown()
	k, sandbox, err := openKernel(ctx, cfg, append(connection.SocketFiles(), connectionFile), jupyter.Options{
		Language: cfg.Language, Version: version, Session: session, Logger: logger,
		Publish: server.Publish, SeparateChannels: true,
		OnShutdown: func(bool) { requestShutdown() }, // to restart, the launcher starts a new process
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
		case received := <-signals:
			if received == syscall.SIGINT {
				k.Interrupt()
			}
		case <-launcherGone:
			logger.Warn("shutting down, because the process that launched this kernel has ended")
			requestShutdown()
		case <-shutdown.Done():
		}
	}
	if err = k.Close(); sandbox != nil {
		err = errors.Join(err, sandbox.Close())
	}
	return err
}

// endingSignals leaves SIGHUP ignored under nohup.
func endingSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{syscall.SIGTERM}
	}
	return []os.Signal{syscall.SIGTERM, syscall.SIGHUP}
}

// openKernel starts a kernel over the current folder, whose box cannot reach the private files. If no
// sandbox can be had on this machine, it returns none, and a kernel whose cells say why.
func openKernel(ctx context.Context, cfg cellrunner.Config, private []string, opts jupyter.Options) (*jupyter.Kernel, *cellrunner.Sandbox, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, nil, fmt.Errorf("cannot find the notebook's folder: %w", err)
	}
	if opts.Notice, err = useFolder(&cfg, dir); err != nil {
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
	opts.Notice = strings.TrimSpace(strings.Join(append([]string{opts.Notice}, sandbox.Warnings()...), "\n"))
	k, err := jupyter.New(sandbox, opts)
	if err != nil {
		return nil, nil, errors.Join(err, sandbox.Close())
	}
	return k, sandbox, nil
}
