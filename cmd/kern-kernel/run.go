package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/notebook"
	"github.com/kern-kernel/kern-kernel/internal/notebook/runner"
)

func init() { register(newRunCommand) }

// runCommand is the flags of `run`, and one run's state.
type runCommand struct {
	box                           *boxFlags
	outputs, values, raw, files   []string
	allowErrors, noTimings, quiet bool

	input   string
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
			r.input = expandHome(args[0])
			return r.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&r.outputs, "output", "o", nil, "save to this `FILE`: a notebook (.ipynb), a report (.html), or - for stdout; repeatable")
	flags.StringArrayVarP(&r.values, "parameter", "p", nil, "set `NAME=VALUE`: a number, True, False or None, or else text; repeatable")
	flags.StringArrayVarP(&r.raw, "parameter-raw", "r", nil, "set `NAME=VALUE`, always as text; repeatable")
	flags.StringArrayVarP(&r.files, "parameters-file", "f", nil, "read parameters from a JSON or YAML `FILE`; repeatable")
	flags.BoolVar(&r.allowErrors, "allow-errors", false, "go on after a cell fails")
	flags.BoolVar(&r.noTimings, "no-timings", false, "do not record when each cell ran, so that runs differ only where their outputs do")
	flags.BoolVarP(&r.quiet, "quiet", "q", false, "show only errors and warnings")
	r.box = addBoxFlags(cmd, notebookDefaults)
	return cmd
}

func (r *runCommand) run(ctx context.Context) error {
	cfg, err := r.box.config()
	if err != nil {
		return err
	}
	var stdout io.Writer = os.Stdout
	if r.savesToStdout() {
		stdout = os.Stderr
	}
	r.console = runner.NewConsole(stdout, os.Stderr, r.quiet)
	defer r.console.Close()

	nb, err := r.load(&cfg)
	if err != nil {
		return r.refuse(err)
	}
	notice, err := useFolder(&cfg, r.folder())
	if err != nil {
		return err
	}
	if notice != "" {
		r.console.Warn(notice)
	}
	targets, err := r.targets(cfg)
	if err != nil {
		return r.refuse(err)
	}
	if len(targets) > 0 { // the run is still wanted when whoever reads its output, such as head, has left
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	}
	ctx = untilSignal(ctx)
	options := runner.Options{AllowErrors: r.allowErrors, NoTimings: r.noTimings, Targets: targets, Watcher: r.console}
	if nb.FromScript && r.input != "-" {
		options.Script = scriptPath(r.input, cfg.Workspace)
	}
	outcome, err := r.inSandbox(ctx, cfg, nb, options)
	r.console.Close()
	if !outcome.Ended.IsZero() {
		r.summarise(outcome, targets, err == nil)
	}
	switch {
	case ctx.Err() != nil && (outcome.Ended.IsZero() || outcome.Interrupted && err == nil):
		return context.Cause(ctx)
	case err != nil:
		return err
	case outcome.Failed != nil:
		return exitWith(max(outcome.Failed.ExitCode, exitFailed))
	}
	return nil
}

func (r *runCommand) inSandbox(ctx context.Context, cfg cellrunner.Config, nb *notebook.Notebook, o runner.Options) (runner.Outcome, error) {
	cfg.SkipFiles = true
	sandbox, err := cellrunner.Open(ctx, cfg)
	if err != nil {
		return runner.Outcome{}, err
	}
	defer sandbox.Close()
	for _, warning := range sandbox.Warnings() {
		r.console.Warn(warning)
	}
	return runner.Run(ctx, sandbox, nb, o)
}

// folder returns the folder of the input, or the current one if the input is a pipe.
func (r *runCommand) folder() string {
	if dir := filepath.Dir(r.input); dir != "/dev" && dir != "/dev/fd" && dir != "/proc/self/fd" {
		return dir
	}
	return "."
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

// untilSignal returns a context that a request to stop ends, with the exit code as its cause. If the
// run is stuck a while later, as behind a pager, another such signal ends the process at once.
func untilSignal(ctx context.Context) context.Context {
	const patience = 5 * time.Second
	ctx, cancel := context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, append(endingSignals(), syscall.SIGINT)...)
	go func() {
		number, _ := (<-signals).(syscall.Signal)
		cancel(exitWith(128 + int(number)))
		time.AfterFunc(patience, func() { signal.Stop(signals) })
	}()
	return ctx
}
