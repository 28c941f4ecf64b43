package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/hostpath"
	"github.com/kern-kernel/kern-kernel/internal/notebook"
	"github.com/kern-kernel/kern-kernel/internal/notebook/runfiles"
	"github.com/kern-kernel/kern-kernel/internal/notebook/runner"
	"github.com/kern-kernel/kern-kernel/internal/notebookdir"
	"github.com/kern-kernel/kern-kernel/internal/scriptfile"
	"github.com/kern-kernel/kern-kernel/internal/signals"
)

func init() { register(newRunCommand) }

// runCommand is the flags of `run`, and one run's state.
type runCommand struct {
	box                           *boxFlags
	files                         runfiles.Files
	allowErrors, noTimings, quiet bool

	console *runner.Console
}

func newRunCommand() *cobra.Command {
	r := new(runCommand)
	cmd := &cobra.Command{
		Use:   "run NOTEBOOK|SCRIPT",
		Short: "Run a notebook or a script in a box, and save it or a report",
		Long: `Run the cells of a notebook (.ipynb) or a percent-format script (.py, .js) in order, and show their
output. "-" reads standard input. The file's folder is the workspace.

Nothing is written without -o. With it, the output is saved as the run goes, and holds all that ran
after an error, a timeout or Ctrl-C. Parameters are assigned in a new cell after the one tagged
"parameters". Cells tagged "skip-execution" do not run, and those tagged "raises-exception" may fail.`,
		Example: `  kern-kernel run analysis.ipynb
  kern-kernel run analysis.ipynb -o result.ipynb -p alpha=0.5 -p city=Oslo
  kern-kernel run analysis.py -f parameters.yaml -o report.html`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the notebook or script to run")
			} else if len(args) > 1 {
				return fmt.Errorf("%q is one argument too many; name the output with -o, and write parameters as -p NAME=VALUE", args[1])
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions([]string{"ipynb", "py", "js"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: func(cmd *cobra.Command, args []string) error {
			r.files.Input = hostpath.ExpandHome(args[0])
			return r.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&r.files.Outputs, "output", "o", nil, "save to this `FILE`: a notebook (.ipynb), a report (.html), or - for stdout; repeatable")
	flags.StringArrayVarP(&r.files.Parameters, "parameter", "p", nil, "set `NAME=VALUE`: a number, True, False or None, or else text; repeatable")
	flags.StringArrayVarP(&r.files.RawParameters, "parameter-raw", "r", nil, "set `NAME=VALUE`, always as text; repeatable")
	flags.StringArrayVarP(&r.files.ParameterFiles, "parameters-file", "f", nil, "read parameters from a JSON or YAML `FILE`; repeatable")
	flags.BoolVar(&r.allowErrors, "allow-errors", false, "go on after a cell fails")
	flags.BoolVar(&r.noTimings, "no-timings", false, "do not record when each cell ran, so that runs differ only where their outputs do")
	flags.BoolVarP(&r.quiet, "quiet", "q", false, "show only errors and warnings")
	r.box = addBoxFlags(cmd, notebookDefaults)
	return cmd
}

func (r *runCommand) run(ctx context.Context) error {
	cfg, here, err := r.box.notebookConfig(r.files.Folder())
	if err != nil {
		return err
	}
	var stdout io.Writer = os.Stdout
	if r.files.SavesToStdout() {
		stdout = os.Stderr
	}
	r.console = runner.NewConsole(stdout, os.Stderr, r.quiet)
	defer r.console.Close()

	r.files.Warn, r.files.KeepLanguage = r.console.Warn, r.box.given("language")
	nb, err := r.files.Load(&cfg)
	if err != nil {
		return r.refuse(err)
	}
	notice, err := notebookdir.Use(&cfg, r.files.Folder())
	if err != nil {
		return err
	}
	if notice != "" {
		r.console.Warn(notice)
	}
	if r.files.Input != "-" && !nb.FromScript {
		cfg.Env = append([]string{"JPY_SESSION_NAME=" + hostpath.Absolute(r.files.Input)}, cfg.Env...)
	}
	r.files.ChooseInterpreter(ctx, nb, &cfg)
	targets, err := r.files.Targets(cfg)
	if err != nil {
		return r.refuse(err)
	}
	ctx = signals.Watch(ctx, signals.Policy{
		DieOnBrokenPipe: len(targets) == 0, // a run that saves is still wanted once its reader, such as head, has left
		FatalAfter:      5 * time.Second,   // it may be stuck behind a pager
	})
	options := runner.Options{AllowErrors: r.allowErrors, NoTimings: r.noTimings, Targets: targets, Watcher: r.console}
	outcome, err := r.inSandbox(ctx, cfg, nb, options)
	r.console.Close()
	if !outcome.Ended.IsZero() {
		r.summarise(outcome, targets, err == nil)
	}
	if len(outcome.Refused) > 0 {
		r.console.Warn(suggest(here, outcome.Refused))
	}
	switch {
	case ctx.Err() != nil && (outcome.Ended.IsZero() || outcome.Interrupted && err == nil):
		return context.Cause(ctx)
	case err != nil:
		return err
	case outcome.Failed != nil:
		return exitWith(max(outcome.Failed.ExitCode, exitFailed))
	}
	return r.console.Err()
}

func (r *runCommand) inSandbox(ctx context.Context, cfg cellrunner.Config, nb *notebook.Notebook, o runner.Options) (runner.Outcome, error) {
	cfg.SkipFiles = true
	sandbox, err := cellrunner.Open(ctx, cfg)
	if err != nil {
		return runner.Outcome{}, err
	}
	defer sandbox.Close()
	if nb.FromScript && r.files.Input != "-" {
		o.Script = scriptfile.PathInBox(r.files.Input, cfg.Workspace, sandbox.Dir())
	}
	return runner.Run(ctx, sandbox, nb, o)
}

// refuse ends the command for a file or a value that it cannot use, where --help would not help.
func (r *runCommand) refuse(err error) error {
	r.console.Warn(err.Error())
	return exitWith(exitUsage)
}

func (r *runCommand) summarise(outcome runner.Outcome, targets []runner.Target, saved bool) {
	if r.quiet && outcome.Failed == nil && !outcome.Interrupted {
		return
	}
	text, joint := outcome.String(), "; saved "
	for _, target := range targets {
		if saved && !target.FinalOnly {
			text, joint = text+joint+target.Name, ", "
		}
	}
	r.console.Summary(text)
}
