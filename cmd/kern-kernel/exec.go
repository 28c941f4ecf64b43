package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/jsonio"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/scriptfile"
	"github.com/kern-kernel/kern-kernel/internal/signals"
	"github.com/kern-kernel/kern-kernel/internal/term/termout"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// outputGrace is how long a signal waits for a reader that has stopped reading. The box is killed at once.
const outputGrace = 3 * time.Second

func init() { register(newExecCommand) }

type execOptions struct {
	box    *boxFlags
	code   string
	asJSON bool
}

func newExecCommand() *cobra.Command {
	var o execOptions
	cmd := &cobra.Command{
		Use:   "exec [flags] (-c CODE | FILE | - | -- ARGV...)",
		Short: "Run code or a program once, in a fresh box",
		Long: `Run Python, Node or bash code, or a program, in a fresh box, and exit with its exit code.
A file's language comes from its extension or its #! line, unless --language is given.
The code's standard input is empty.`,
		Example: `  kern-kernel exec -c 'sum(range(10))'
  kern-kernel exec --json --workspace out report.py
  echo 'console.log(process.version)' | kern-kernel exec --language node -
  kern-kernel exec --setup 'pip install cowsay' -c 'import cowsay; cowsay.cow("hi")'
  kern-kernel exec -- ls -l /workspace`,
		RunE: o.run,
	}
	cmd.Flags().StringVarP(&o.code, "code", "c", "", "the code to run")
	cmd.Flags().BoolVar(&o.asJSON, "json", false, "print one JSON result instead of live output")
	o.box = addBoxFlags(cmd, scriptDefaults)
	return cmd
}

func (o *execOptions) run(cmd *cobra.Command, args []string) error {
	cfg, err := o.box.config()
	if err != nil {
		return err
	}
	if cfg.Rollback {
		return usagef("--rollback needs a warm kernel, and exec runs its code once in a fresh box; use `kern-kernel repl` or `run`")
	}
	printer := termout.New(cmd.OutOrStdout(), cmd.ErrOrStderr())
	cell, err := o.cell(cmd, args, cfg, printer)
	if err != nil {
		return err
	}
	cfg.SkipFiles, cell.StreamOnly, cell.OnlyRichValue = !o.asJSON, !o.asJSON, !o.asJSON
	ctx, stop := context.WithCancelCause(signals.Watch(cmd.Context(), signals.Policy{}))
	defer stop(nil)
	finished := make(chan error, 1)
	go func() { finished <- o.runCell(ctx, stop, cmd, cfg, cell, printer) }()
	select {
	case err := <-finished:
		return err
	case <-ctx.Done():
	}
	select {
	case <-finished:
	case <-time.After(outputGrace):
	}
	return context.Cause(ctx)
}

// runCell runs the cell and writes its output. It calls stop if that cannot be written.
func (o *execOptions) runCell(ctx context.Context, stop context.CancelCauseFunc, cmd *cobra.Command,
	cfg cellrunner.Config, cell cellrunner.Cell, printer *termout.Printer,
) error {
	piped := termout.Width(cmd.OutOrStdout()) == 0
	cell.OnEvent = func(event cellrunner.Event) {
		switch {
		case o.asJSON && event.Kind != cellrunner.EventProgress, errors.Is(context.Cause(ctx), errNoReader):
		case piped && event.Kind == cellrunner.EventStdout: // it may be another program's data
			if _, err := io.WriteString(cmd.OutOrStdout(), event.Text); err != nil {
				stop(outputFailure(err))
			}
		default:
			printer.Event(event)
		}
	}

	result, err := cellrunner.RunOnce(ctx, cfg, cell)
	printer.Flush()
	if result != nil && o.asJSON {
		if err := jsonio.WriteLine(cmd.OutOrStdout(), result); err != nil {
			stop(outputFailure(err))
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return err
	}
	return cmp.Or(printer.Err(), resultExit(result))
}

func outputFailure(err error) error {
	if errors.Is(err, syscall.EPIPE) {
		return errNoReader
	}
	return fmt.Errorf("the output could not be written: %w", err)
}

// cell reads what to run from whichever of the four forms was used.
func (o *execOptions) cell(cmd *cobra.Command, args []string, cfg cellrunner.Config, printer *termout.Printer) (cellrunner.Cell, error) {
	hasCode, dash := cmd.Flags().Changed("code"), cmd.ArgsLenAtDash()
	switch {
	case hasCode && len(args) == 0:
		return cellrunner.Cell{Code: o.code}, nil
	case !hasCode && dash == 0 && len(args) > 0:
		return cellrunner.Cell{Argv: args}, nil
	case !hasCode && len(args) > 1:
		return cellrunner.Cell{}, usagef("give one thing to run; a FILE takes no arguments. To pass some, run it as a program, " +
			"as in `kern-kernel exec --workspace . -- python3 FILE ARGS`")
	case hasCode || len(args) != 1:
		return cellrunner.Cell{}, usagef("give one thing to run: -c CODE, a FILE, - for standard input, or -- and a program")
	}

	links := scriptfile.Links{Writable: cfg.WritablePaths(), Warn: func(note string) { printer.Log("%s", note) }}
	code, note, err := scriptfile.Read(args[0], cmd.InOrStdin(), links)
	if err != nil {
		return cellrunner.Cell{}, err
	}
	if note != "" {
		printer.Log("%s", note)
	}
	cell := cellrunner.Cell{Code: code}
	if args[0] != "-" {
		cell.File = scriptfile.PathInBox(args[0], cfg.Workspace, warmbox.WorkspacePath)
	}
	if lang := language.ForScript(args[0], code); lang != nil && !o.box.given("language") {
		cell.Language = cellrunner.Language(lang.Name)
	}
	return cell, nil
}
