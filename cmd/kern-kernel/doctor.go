package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/kern-kernel/kern-kernel/internal/doctor"
	"github.com/kern-kernel/kern-kernel/internal/jsonio"
	"github.com/kern-kernel/kern-kernel/internal/signals"
)

func init() { register(newDoctorCommand) }

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [flags]",
		Short: "Start a real box, and report what works and how to fix the rest",
		Long: `Start a box for each language, run a cell in it, and report the engine, the interpreters, the shell,
how each limit is enforced and whether kernels can be forked. It exits 1 if cells in the chosen language cannot run.`,
		Example: `  kern-kernel doctor
  kern-kernel doctor --python .venv/bin/python --json`,
		Args: cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print the report as JSON")
	defaults := notebookDefaults
	defaults.workspace = scriptDefaults.workspace
	defaults.ownInterpreters = true // as the kernels do
	flags := addBoxFlags(cmd, defaults)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := flags.config()
		if err != nil {
			return err
		}
		ctx := signals.Watch(cmd.Context(), signals.Policy{})
		report, err := doctor.Run(ctx, cfg, version)
		if err := cmp.Or(context.Cause(ctx), err); err != nil {
			return err
		}
		if *asJSON {
			err = jsonio.WriteLine(cmd.OutOrStdout(), report, jsonio.Indent, jsonio.EscapeHTML)
		} else {
			report.Print(cmd.OutOrStdout())
		}
		if err == nil && !report.OK {
			return exitWith(exitFailed)
		}
		return err
	}
	return cmd
}
