package main

import (
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/signals"
	"github.com/kern-kernel/kern-kernel/internal/zmqkernel"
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
	defaults := notebookDefaults
	defaults.maxTimeout, defaults.ownInterpreters = kernelMaxTimeout, true
	defaults.reportsWarnings = true // in the first cell, since a notebook's user does not see stderr
	defaults.fromKernelspec, defaults.audience = true, cellrunner.AudienceNotebook
	flags := addBoxFlags(cmd, defaults)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *path == "" {
			return usagef("no connection file: give -f FILE, or run `kern-kernel install` and pick the kernel in Jupyter")
		}
		cfg, here, err := flags.notebookConfig(".")
		if err != nil {
			return err
		}
		logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)).With("from", "kern-kernel")
		if unknown := unknownFlags(cmd.Flags(), os.Args[1:]); len(unknown) > 0 {
			logger.Warn("ignored unknown flags", "flags", strings.Join(unknown, " "))
		}
		interrupts := make(chan os.Signal, 4)
		return zmqkernel.Run(signals.Watch(cmd.Context(), signals.Policy{Interrupts: interrupts}), zmqkernel.Options{
			ConnectionFile: *path, Config: cfg, Project: here, Version: version, Logger: logger, Interrupts: interrupts,
		})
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
