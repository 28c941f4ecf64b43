package main

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/repl"
	"github.com/kern-kernel/kern-kernel/internal/signals"
	"github.com/kern-kernel/kern-kernel/internal/term/termout"
)

func init() { register(newReplCommand) }

func newReplCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "repl",
		Short: "Run cells on a warm kernel, from a terminal or as lines of JSON",
		Long: `Repl keeps one interpreter in a box, so variables last from cell to cell.

At a terminal it edits blocks of code, with history and completion. Piped source runs a statement at a
time, and the exit code is that of the last one to fail.

With --json, each line of input is a request and gets one line of output, the result with the request's
"id". A request has "code", and may have "id", "timeout_s", "ephemeral" and "language"; or, in place of
"code", the name of a "checkpoint" or a "rollback".`,
		Example: `  kern-kernel repl
  kern-kernel repl --language node --workspace .
  echo '{"id": 1, "code": "6 * 7"}' | kern-kernel repl --json`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "read a JSON request from each line, and answer each with a line")
	flags := addBoxFlags(cmd, scriptDefaults)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := flags.config()
		if err != nil {
			return err
		}
		screens := []*os.File{os.Stdout, os.Stderr}
		screen := slices.IndexFunc(screens, func(f *os.File) bool { return term.IsTerminal(int(f.Fd())) })
		interactive := screen >= 0 && term.IsTerminal(int(os.Stdin.Fd()))
		if !flags.given("prewarm") && (asJSON || interactive) {
			cfg.Prewarm = 1
		}
		cfg.SkipFiles = !asJSON
		if asJSON {
			cfg.Audience = cellrunner.AudienceGuest
		}
		interrupts := make(chan os.Signal, 1)
		err = converse(cmd.Context(), cfg, signals.Policy{Interrupts: interrupts}, func(ctx context.Context, sandbox *cellrunner.Sandbox) error {
			if asJSON {
				return repl.JSON(ctx, sandbox, os.Stdin, os.Stdout, interrupts)
			}
			printer := termout.New(os.Stdout, os.Stderr)
			if interactive {
				return repl.Terminal(ctx, sandbox, os.Stdin, screens[screen], printer, interrupts)
			}
			return repl.Piped(ctx, sandbox, os.Stdin, printer, interrupts)
		})
		if failed, ok := errors.AsType[*repl.Failed](err); ok {
			return resultExit(failed.Result)
		}
		if errors.Is(err, repl.ErrInterrupted) {
			return exitWith(exitInterrupted)
		}
		return err
	}
	return cmd
}
