// Package runfiles reads what `run` is given, a notebook and its parameters, and prepares its outputs.
package runfiles

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/hostpath"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/notebook"
	"github.com/kern-kernel/kern-kernel/internal/notebook/params"
	"github.com/kern-kernel/kern-kernel/internal/notebook/report"
	"github.com/kern-kernel/kern-kernel/internal/notebook/runner"
	"github.com/kern-kernel/kern-kernel/internal/outfile"
	"github.com/kern-kernel/kern-kernel/internal/scriptfile"
	"github.com/kern-kernel/kern-kernel/internal/textfile"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// Files names the files of one run.
type Files struct {
	// Input is the notebook or script, or "-" for standard input.
	Input string
	// Outputs are the values of -o.
	Outputs []string
	// ParameterFiles, Parameters and RawParameters are the values of -f, -p and -r.
	ParameterFiles, Parameters, RawParameters []string
	// KeepLanguage says that the user chose the language, so the notebook's own does not count.
	KeepLanguage bool
	// Warn is told of what was repaired or assumed. It must be set.
	Warn func(message string)
}

// Load reads the notebook, sets the language of cfg from it, and injects the parameters.
func (f *Files) Load(cfg *cellrunner.Config) (*notebook.Notebook, error) {
	writable := cfg.WritablePaths()
	if cfg.Workspace == "" && warmbox.CheckSource(f.Folder()) == nil { // which is to be the workspace
		writable = append(writable, f.Folder())
	}
	links := scriptfile.Links{Writable: writable, Warn: f.Warn}
	var nb *notebook.Notebook
	err := withContent(links, f.Input, notebook.MaxSize, true, func(data []byte) (err error) {
		var notes []string
		nb, notes, err = notebook.Parse(f.Input, data)
		for _, note := range notes {
			f.Warn(f.Input + ": " + note)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if name := nb.Language(); name != "" && !f.KeepLanguage {
		lang := language.ForAlias(name)
		if lang == nil {
			return nil, fmt.Errorf("cannot run %s: its language is %.40q, and only Python, JavaScript and bash can run; if that is wrong, give --language", f.Input, name)
		}
		cfg.Language = cellrunner.Language(lang.Name)
	}
	if nb.Whole != nil && f.Input != "-" && cfg.Shell == cellrunner.ShellAuto {
		cfg.Shell = cellrunner.ShellPlain // libraries must not take a script for a notebook
	}
	return nb, f.inject(nb, language.Named(cfg.Language), links)
}

func withContent(links scriptfile.Links, path string, limit int64, isCode bool, use func([]byte) error) error {
	var data []byte
	var err error
	if path == "-" {
		path = "standard input"
		data, err = textfile.ReadAll(os.Stdin, limit)
	} else {
		data, err = links.Read(hostpath.ExpandHome(path), limit, isCode)
	}
	if err == nil {
		err = use(data)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", path, err)
	}
	return nil
}

// inject applies the files, then -p, then -r, which is papermill's order.
func (f *Files) inject(nb *notebook.Notebook, lang *language.Language, links scriptfile.Links) error {
	if lang.Syntax == nil && len(f.ParameterFiles)+len(f.Parameters)+len(f.RawParameters) > 0 {
		return fmt.Errorf("%s cells share no variables, so they take no parameters; use --env NAME=VALUE", lang.Name)
	}
	set := params.Set{Language: lang, Warn: f.Warn}
	files, pairs := slices.Clone(f.ParameterFiles), []string{}
	for _, value := range f.Parameters {
		if !strings.Contains(value, "=") && slices.Contains([]string{".json", ".yaml", ".yml"}, extension(value)) {
			files = append(files, value)
		} else {
			pairs = append(pairs, value)
		}
	}
	for _, path := range files {
		if err := withContent(links, path, params.MaxFileSize, false, func(data []byte) error { return set.AddFile(path, data) }); err != nil {
			return err
		}
	}
	for _, pair := range pairs {
		if err := set.Add(pair); err != nil {
			return fmt.Errorf("-p: %w", err)
		}
	}
	for _, pair := range f.RawParameters {
		if err := set.AddRaw(pair); err != nil {
			return fmt.Errorf("-r: %w", err)
		}
	}
	set.Inject(nb)
	return nil
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

func isStdout(path string) bool { return path == "-" || path == "/dev/stdout" }

// SavesToStdout reports whether standard output is one of the outputs.
func (f *Files) SavesToStdout() bool { return slices.ContainsFunc(f.Outputs, isStdout) }

// Targets checks each output, and returns how to save to it.
func (f *Files) Targets(cfg cellrunner.Config) (targets []runner.Target, err error) {
	writable := cfg.WritablePaths()
	for _, path := range f.Outputs {
		target := runner.Target{Name: path, Render: func(nb *notebook.Notebook, _ runner.Outcome) []byte { return nb.Marshal() }}
		switch ext := extension(path); {
		case path == os.DevNull:
			continue
		case isStdout(path):
			target.FinalOnly = true
			target.Write = func(content []byte, _ bool) error {
				_, err := os.Stdout.Write(content)
				return err
			}
			targets = append(targets, target)
			continue
		case ext == ".html", ext == ".htm":
			target.Render = f.renderReport(cfg)
		case ext != ".ipynb" && ext != ".json" && ext != "":
			return nil, fmt.Errorf("cannot write %s: the output is a notebook (.ipynb) or a report (.html)", path)
		}
		file, err := outfile.Prepare(hostpath.ExpandHome(path), writable)
		if err != nil {
			return nil, fmt.Errorf("cannot write %s: %w", path, err)
		}
		target.Write = file.Save
		targets = append(targets, target)
	}
	return targets, nil
}

func (f *Files) renderReport(cfg cellrunner.Config) func(*notebook.Notebook, runner.Outcome) []byte {
	return func(nb *notebook.Notebook, outcome runner.Outcome) []byte {
		o := report.Options{
			Name:      filepath.Base(f.Input),
			Status:    outcome.Started.Format("2006-01-02 15:04 MST") + " · " + outcome.String(),
			Failed:    outcome.Failed != nil || outcome.Interrupted || outcome.Ended.IsZero(),
			NoScripts: cfg.Untrusted,
		}
		if files, err := warmbox.OpenWorkspace(cfg.Workspace); err == nil { // otherwise pictures are only named
			defer files.Close()
			o.ReadFile = files.ReadFile
		}
		return report.Render(nb, o)
	}
}

// Folder returns the folder of the input, or the current one if the input is a pipe.
func (f *Files) Folder() string {
	if dir := filepath.Dir(f.Input); dir != "/dev" && dir != "/dev/fd" && dir != "/proc/self/fd" {
		return dir
	}
	return "."
}
