package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/termout"
	"github.com/kern-kernel/kern-kernel/internal/textfile"
)

const maxScript = 128 << 20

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
A file's language comes from its extension, unless --language is given. The code's standard input is empty.`,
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
	cell, err := o.cell(cmd, args, printer)
	if err != nil {
		return err
	}
	cfg.SkipFiles, cell.StreamOnly = !o.asJSON, !o.asJSON
	piped := termout.Width(cmd.OutOrStdout()) == 0
	cell.OnEvent = func(event cellrunner.Event) {
		switch {
		case o.asJSON && event.Kind != cellrunner.EventProgress:
		case piped && event.Kind == cellrunner.EventStdout: // it may be another program's data
			_, _ = io.WriteString(cmd.OutOrStdout(), event.Text)
		default:
			printer.Event(event)
		}
	}

	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	result, err := cellrunner.RunOnce(ctx, cfg, cell)
	printer.Flush()
	if result != nil && o.asJSON {
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetEscapeHTML(false)
		err = errors.Join(err, encoder.Encode(result))
	}
	if errors.Is(err, context.Canceled) {
		return exitWith(exitInterrupted)
	} else if err != nil {
		return err
	}
	return resultExit(result)
}

// cell reads what to run from whichever of the four forms was used.
func (o *execOptions) cell(cmd *cobra.Command, args []string, printer *termout.Printer) (cellrunner.Cell, error) {
	hasCode, dash := cmd.Flags().Changed("code"), cmd.ArgsLenAtDash()
	switch {
	case hasCode && len(args) == 0:
		return cellrunner.Cell{Code: o.code}, nil
	case !hasCode && dash == 0 && len(args) > 0:
		return cellrunner.Cell{Argv: args}, nil
	case hasCode || len(args) != 1:
		return cellrunner.Cell{}, usagef("give one thing to run: -c CODE, a FILE, - for standard input, or -- and a program")
	}

	name := args[0]
	var data []byte
	var err error
	if name == "-" {
		name = "standard input"
		data, err = textfile.ReadAll(cmd.InOrStdin(), maxScript)
	} else if filepath.Ext(name) == ".ipynb" {
		return cellrunner.Cell{}, usagef("%s is a notebook; use `kern-kernel run %[1]s`", name)
	} else if data, err = textfile.Read(name, maxScript); errors.Is(err, os.ErrNotExist) {
		return cellrunner.Cell{}, usagef("there is no file %s; to run a program, put -- before it, and for code, use -c", name)
	}
	var text, note string
	if err == nil {
		text, note, err = textfile.Decode(data)
	}
	if err != nil {
		return cellrunner.Cell{}, usagef("%s: %w", name, err)
	}
	if note != "" {
		printer.Log("%s: %s", name, note)
	}
	cell := cellrunner.Cell{Code: textfile.Newlines(text)}
	if !o.box.given("language") {
		switch filepath.Ext(name) {
		case ".js", ".mjs", ".cjs", ".ts", ".mts":
			cell.Language = cellrunner.Node
		case ".sh", ".bash":
			cell.Language = cellrunner.Bash
		}
	}
	return cell, nil
}
