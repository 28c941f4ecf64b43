package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

func init() { register(newDoctorCommand) }

// The values of a check's status. A note is something missing that not everyone needs.
const (
	checkOK     = "ok"
	checkNote   = "note"
	checkFailed = "failed"
)

type check struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix"`
}

type diagnosis struct {
	OK      bool           `json:"ok"`
	Version string         `json:"version"`
	Engine  warmbox.Engine `json:"engine"`
	Checks  []check        `json:"checks"`
}

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [flags]",
		Short: "Start a real box, and report what works and how to fix the rest",
		Long: `Start a box for each language, run a cell in it, and report the engine, the interpreters, the shell
and how each limit is enforced. It exits 1 if cells in the chosen language cannot run.`,
		Example: `  kern-kernel doctor
  kern-kernel doctor --python .venv/bin/python --json`,
		Args: cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print the report as JSON")
	defaults := notebookDefaults
	defaults.workspace = scriptDefaults.workspace
	flags := addBoxFlags(cmd, defaults)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := flags.config()
		if err != nil {
			return err
		}
		ctx, stop := untilEnded(cmd.Context(), syscall.SIGINT)
		defer stop(nil)
		d, err := diagnose(ctx, cfg)
		if err = cmp.Or(context.Cause(ctx), err); err != nil {
			return err
		}
		if *asJSON {
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			err = encoder.Encode(d)
		} else {
			d.print(cmd.OutOrStdout())
		}
		if err == nil && !d.OK {
			return exitWith(exitFailed)
		}
		return err
	}
	return cmd
}

func diagnose(ctx context.Context, cfg cellrunner.Config) (diagnosis, error) {
	d := diagnosis{Version: version}
	var box *cellrunner.Status
	var languages []check
	for _, language := range []cellrunner.Language{cellrunner.Python, cellrunner.Node, cellrunner.Bash} {
		status, notes, err := tryLanguage(ctx, cfg, language)
		switch {
		case errors.Is(err, cellrunner.ErrInvalid) || ctx.Err() != nil:
			return d, err
		case err != nil && language == cfg.Language:
			languages = append(languages, check{string(language), checkFailed, "cells cannot run", err.Error()})
		case err != nil:
			languages = append(languages, check{string(language), checkNote, "cells cannot run", err.Error()})
		default:
			d.OK = d.OK || language == cfg.Language
			languages = slices.Concat(languages, languageChecks(status, cfg), notes)
			if box == nil {
				box = &status
			}
		}
	}
	if box != nil {
		d.Engine, d.Checks = box.Engine, boxChecks(*box, cfg)
	}
	d.Checks = append(d.Checks, languages...)
	return d, nil
}

// tryLanguage runs a cell in a real box.
func tryLanguage(ctx context.Context, cfg cellrunner.Config, language cellrunner.Language) (cellrunner.Status, []check, error) {
	if language != cfg.Language {
		cfg.Setup = "" // it would run again for each, and its failure would hide theirs
	}
	cfg.Language, cfg.Ephemeral, cfg.Rollback, cfg.Prewarm, cfg.SkipFiles = language, false, false, 0, true
	sandbox, err := cellrunner.Open(ctx, cfg)
	if err != nil {
		return cellrunner.Status{}, nil, err
	}
	defer sandbox.Close()
	kernel, err := sandbox.NewKernel(cellrunner.KernelOptions{})
	if err != nil {
		return cellrunner.Status{}, nil, err
	}
	code := map[cellrunner.Language]string{
		cellrunner.Python: "print(6 * 7)", cellrunner.Node: "console.log(String(6 * 7))", cellrunner.Bash: "echo $((6 * 7))",
	}[language]
	result, err := kernel.Run(ctx, cellrunner.Cell{Code: code})
	switch {
	case err != nil:
	case result.Fault != nil:
		err = result.Fault
	case result.Stdout != "42\n":
		err = fmt.Errorf("a test cell printed %q and %q instead of 42; check the interpreter outside the box", result.Stdout, result.Stderr)
	}
	status := kernel.Status()
	if err != nil || language != cellrunner.Python || cfg.Image != "" {
		return status, nil, err
	}
	return status, bytecodeChecks(ctx, kernel, status.Interpreter), nil
}

// findUncompiled prints the first folder whose packages mostly lack bytecode, as uv leaves them.
const findUncompiled = `import glob, os, site
for folder in site.getsitepackages():
    packages = [os.path.dirname(p) for p in glob.glob(glob.escape(folder) + "/*/__init__.py")]
    if 2 * sum(os.path.isdir(p + "/__pycache__") for p in packages) < len(packages):
        print(folder, end="")
        break`

// bytecodeChecks notes packages that every box has to compile again, since it cannot write beside them.
func bytecodeChecks(ctx context.Context, kernel *cellrunner.Kernel, python string) []check {
	result, err := kernel.Run(ctx, cellrunner.Cell{Code: findUncompiled})
	if err != nil || result.Stdout == "" {
		return nil
	}
	return []check{{"bytecode", checkNote, "the installed packages have none, so every box imports them slowly",
		fmt.Sprintf("Run `%s -m compileall -q -j0 %q` once, or install with UV_COMPILE_BYTECODE=1.", python, result.Stdout)}}
}

func boxChecks(s cellrunner.Status, cfg cellrunner.Config) []check {
	const getKern = "Install kern with `pip install kern-sandbox`, or set KERN_BIN."
	engine := check{"engine", checkOK, string(s.Engine) + ": a box started and ran a cell", ""}
	fixLimit := "For hard caps, run under a delegated cgroup v2, as in `systemd-run --user --scope -p Delegate=yes kern-kernel ...`."
	if s.Engine == warmbox.EngineBuiltin {
		fixLimit = "For hard caps, use the kern engine on a machine with delegated cgroup v2."
		if cfg.Engine != warmbox.EngineBuiltin {
			engine.Status, engine.Fix = checkNote, "kern was not found; it adds images, profiles, egress lists and cgroup limits. "+getKern
		}
	}
	limit := func(name, value, by string) check {
		if by == "watchdog" {
			return check{name, checkNote, value + ", enforced by the watchdog, which samples, so a burst can overshoot", fixLimit}
		}
		return check{name, checkOK, value + ", enforced by a " + by, ""}
	}
	return []check{
		engine,
		limit("memory", units.FormatSize(s.Limits.Memory), s.Limits.MemoryBy),
		limit("pids", fmt.Sprint(s.Limits.Pids), s.Limits.PidsBy),
		{"timeout", checkOK, units.FormatDuration(cfg.Timeout) + " for each cell, enforced by the host", ""},
		{"output", checkOK, units.FormatSize(s.MaxOutput) + " for each stream and cell, enforced by the host", ""},
	}
}

func languageChecks(s cellrunner.Status, cfg cellrunner.Config) []check {
	checks := []check{{string(s.Language), checkOK, strings.TrimSpace(s.Version + " " + s.Interpreter), ""}}
	switch {
	case s.Shell == cellrunner.ShellIPython:
		checks = append(checks, check{"shell", checkOK, "ipython " + s.ShellVersion, ""})
	case s.Shell != "" && cfg.Shell == cellrunner.ShellAuto:
		checks = append(checks, check{"shell", checkNote, "plain, since this Python has no IPython",
			"For every magic and for widgets, run `" + s.Interpreter + " -m pip install ipython`."})
	case s.Shell != "":
		checks = append(checks, check{"shell", checkOK, string(s.Shell), ""})
	}
	return checks
}

func (d diagnosis) print(w io.Writer) {
	fmt.Fprintln(w, "kern-kernel", d.Version)
	for i, c := range d.Checks {
		fmt.Fprintf(w, "%-7s %-8s %s\n", c.Status, c.Name, c.Detail)
		if c.Fix != "" && !slices.ContainsFunc(d.Checks[:i], func(earlier check) bool { return earlier.Fix == c.Fix }) {
			const indent = "                 "
			fmt.Fprintln(w, indent+strings.ReplaceAll(c.Fix, "\n", "\n"+indent))
		}
	}
}
