// Package doctor starts real boxes, and reports what works on this machine and how to fix the rest.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/pod"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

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

// Report is what Run found. Its JSON form is that of `doctor --json`.
type Report struct {
	OK      bool           `json:"ok"`
	Version string         `json:"version"`
	Engine  warmbox.Engine `json:"engine"`
	Checks  []check        `json:"checks"`
}

// Run tries each language. Report.OK says that cells in the language of cfg can run.
func Run(ctx context.Context, cfg cellrunner.Config, version string) (Report, error) {
	d := Report{Version: version}
	var box *cellrunner.Status
	var languages []check
	for _, lang := range language.All() {
		chosen := lang.Name == string(cfg.Language)
		status, notes, err := tryLanguage(ctx, cfg, lang)
		switch {
		case errors.Is(err, cellrunner.ErrInvalid) || ctx.Err() != nil:
			return d, err
		case err != nil && chosen:
			languages = append(languages, check{lang.Name, checkFailed, "cells cannot run", err.Error()})
		case err != nil:
			languages = append(languages, check{lang.Name, checkNote, "cells cannot run", err.Error()})
		default:
			d.OK = d.OK || chosen
			languages = slices.Concat(languages, languageChecks(status, cfg), notes)
			if box == nil {
				box = &status
			}
		}
	}
	if box != nil {
		d.Engine, d.Checks = box.Engine, boxChecks(ctx, *box, cfg)
	}
	if d.OK {
		languages = append(languages, forkChecks(ctx, cfg)...)
	}
	d.Checks = slices.Concat(d.Checks, languages, containerChecks(d.OK), homeChecks())
	d.Checks = append(d.Checks, gpuChecks(warmbox.GPUs(), box)...)
	return d, nil
}

// tryLanguage runs a cell in a real box.
func tryLanguage(ctx context.Context, cfg cellrunner.Config, lang *language.Language) (cellrunner.Status, []check, error) {
	name := cellrunner.Language(lang.Name)
	if name != cfg.Language {
		cfg.Setup = "" // it would run again for each, and its failure would hide theirs
	}
	cfg.Language, cfg.Ephemeral, cfg.Rollback, cfg.Prewarm, cfg.SkipFiles = name, false, false, 0, true
	cfg.OneRun = true // it is never forked, and so gets the engine that a notebook gets
	sandbox, err := cellrunner.Open(ctx, cfg)
	if err != nil {
		return cellrunner.Status{}, nil, err
	}
	defer sandbox.Close()
	kernel, err := sandbox.NewKernel(cellrunner.KernelOptions{})
	if err != nil {
		return cellrunner.Status{}, nil, err
	}
	err = probe(ctx, kernel, lang)
	status := kernel.Status()
	if err != nil || !lang.Warm() || lang.Shim.FindUncompiled == "" || cfg.Image != "" {
		return status, nil, err
	}
	return status, bytecodeChecks(ctx, kernel, lang.Shim, status.Interpreter), nil
}

func probe(ctx context.Context, kernel *cellrunner.Kernel, lang *language.Language) error {
	result, err := kernel.Run(ctx, cellrunner.Cell{Code: lang.Probe})
	switch {
	case err != nil:
		return err
	case result.Fault != nil:
		return result.Fault
	case result.Stdout != "42\n":
		return fmt.Errorf("a test cell printed %q and %q instead of 42; check the interpreter outside the box", result.Stdout, result.Stderr)
	}
	return nil
}

// bytecodeChecks notes packages that every box has to compile again, since it cannot write beside them.
func bytecodeChecks(ctx context.Context, kernel *cellrunner.Kernel, shim *language.Shim, interpreter string) []check {
	result, err := kernel.Run(ctx, cellrunner.Cell{Code: shim.FindUncompiled})
	if err != nil || result.Stdout == "" {
		return nil
	}
	return []check{{"bytecode", checkNote, "the installed packages have none, so every box imports them slowly",
		fmt.Sprintf(shim.CompileAdvice, interpreter, result.Stdout)}}
}

// whyNotKern asks for the engine that `auto` passed over, and returns its objection.
func whyNotKern(ctx context.Context, cfg cellrunner.Config, lang *language.Language) string {
	cfg.Engine, cfg.Setup = warmbox.EngineKern, ""
	if _, _, err := tryLanguage(ctx, cfg, lang); err != nil {
		return err.Error()
	}
	return "it failed to start one box, though it starts them now"
}

func boxChecks(ctx context.Context, s cellrunner.Status, cfg cellrunner.Config) []check {
	engine := check{"engine", checkOK, string(s.Engine) + ": a box started and ran a cell", ""}
	fixLimit := "For hard caps, run under a delegated cgroup v2, as in `systemd-run --user --scope -p Delegate=yes kern-kernel ...`."
	if pod.Inside() {
		fixLimit = "A pod's cgroup cannot be divided. Give the container a memory limit: `serve` keeps all its boxes within it."
	}
	if s.Engine == warmbox.EngineBuiltin && cfg.Engine != warmbox.EngineBuiltin {
		engine.Status = checkNote
		engine.Fix = "kern adds images and profiles, but is not in use: " + whyNotKern(ctx, cfg, language.Named(string(s.Language)))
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

// homeChecks says how much the notebooks' private homes hold.
func homeChecks() []check {
	dir, err := warmbox.Homes()
	if err != nil {
		return []check{{"homes", checkNote, "what notebooks save under ~ cannot be kept: " + err.Error(), "Set XDG_DATA_HOME to a folder that you can write."}}
	}
	homes, _ := os.ReadDir(dir) // there is none before the first notebook
	if len(homes) == 0 {
		return []check{{"homes", checkOK, "no notebook has a private home yet; they will be in " + dir, ""}}
	}
	size, complete := warmbox.DiskUse(dir)
	total := units.DescribeSize(size)
	if !complete {
		total = "at least " + total
	}
	return []check{{"homes", checkOK, fmt.Sprintf("%s in the notebooks' private homes (%d), in %s", total, len(homes), dir),
		"To clear them, shut the kernels down and run `rm -rf " + grant.Quote(dir) + "`. `%kern status` names one notebook's."}}
}

// gpuChecks says whether cells can use the kinds of GPU that the machine has. box may be nil.
func gpuChecks(kinds []string, box *cellrunner.Status) []check {
	names, wanted := strings.Join(kinds, " and "), grant.Grant{Kind: grant.GPU}
	switch {
	case len(kinds) == 0:
		return nil
	case box != nil && slices.Contains(box.Grants, wanted.String()):
		return []check{{"gpu", checkOK, names + ", shown to cells", ""}}
	}
	return []check{{"gpu", checkNote, names + ", hidden from cells",
		"To use it, run `" + wanted.Directive() + "` in a cell, or add `" + wanted.Flag() + "`."}}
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
	switch {
	case !language.Named(s.Language).HasDebugger():
	case cfg.Ephemeral:
		checks = append(checks, check{"debugger", checkNote, "not offered, since it needs a warm kernel", "Leave out --ephemeral."})
	case s.Debugger:
		checks = append(checks, check{"debugger", checkOK, "debugpy is installed", ""})
	case cfg.Image != "":
		checks = append(checks, check{"debugger", checkNote, "not offered, since this image has no debugpy", "Add --setup 'pip install debugpy'."})
	default:
		checks = append(checks, check{"debugger", checkNote, "not offered, since this Python has no debugpy",
			"To debug in JupyterLab or VS Code, run `" + s.Interpreter + " -m pip install debugpy`, and then `kern-kernel install` again."})
	}
	return checks
}

// Print writes the report for a person.
func (d Report) Print(w io.Writer) {
	fmt.Fprintln(w, "kern-kernel", d.Version)
	for i, c := range d.Checks {
		fmt.Fprintf(w, "%-7s %-8s %s\n", c.Status, c.Name, c.Detail)
		if c.Fix != "" && !slices.ContainsFunc(d.Checks[:i], func(earlier check) bool { return earlier.Fix == c.Fix }) {
			const indent = "                 "
			fmt.Fprintln(w, indent+strings.ReplaceAll(c.Fix, "\n", "\n"+indent))
		}
	}
}
