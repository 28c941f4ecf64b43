package runfiles

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/internal/hostpath"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/notebook"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// ChooseInterpreter sets the interpreter of cfg, unless a flag has. It takes that of the notebook's
// kernelspec, or else the project's environment, and warns where it passes over one of them.
// The workspace must be set.
//
// A cell or a stranger may have written the notebook and the project. So they choose the interpreter
// and nothing more: no flag, no variable, and no folder for the box to see. An untrusted one chooses nothing.
func (f *Files) ChooseInterpreter(ctx context.Context, nb *notebook.Notebook, cfg *cellrunner.Config) {
	lang := language.Named(cfg.Language)
	name := notebook.Text(notebook.Child(nb.Metadata, "kernelspec"), "name")
	if lang.Shell != nil && name != "" { // a box with a lasting shell sees what a fresh one does
		kernel, _ := findKernel(name, lang, reachable(cfg))
		cfg.Commands = cfg.Commands || slices.Contains(kernel.otherFlags, "--lasting-shell") && !slices.Contains(kernel.otherFlags, "--ephemeral")
	}
	if !lang.Warm() || cfg.Untrusted || cfg.Image != "" || *cfg.Interpreter(cfg.Language) != "" {
		return
	}
	c := chooser{cfg: cfg, lang: lang, warn: f.Warn}
	c.policy = warmbox.Policy{Workspace: cfg.Workspace, WillWrite: reachable(cfg)}
	isStock := slices.Contains(lang.StockKernels, name) // which nearly every notebook names, whatever it ran on
	program := c.programOfKernel(name, isStock)
	source := fmt.Sprintf("the notebook's kernel %.60q", name)
	if lang.Environments == nil {
		c.useAsItIs(program, source)
		return
	}
	if program != "" && !isStock && c.use(ctx, program, "", source) {
		return
	}
	if venv := findEnvironment(hostpath.Absolute(f.Folder()), lang); venv != "" {
		c.useEnvironment(ctx, venv)
	} else if program != "" && isStock && !isActivated() && !isEnvironment(filepath.Dir(filepath.Dir(c.usual(ctx)))) {
		c.use(ctx, program, "", source)
	}
}

// chooser chooses the interpreter of one run.
type chooser struct {
	cfg    *cellrunner.Config
	lang   *language.Language
	policy warmbox.Policy // what cells are given counts as written by them
	warn   func(string)
}

func (c *chooser) warnf(format string, args ...any) { c.warn(fmt.Sprintf(format, args...)) }

// programOfKernel returns the interpreter of an installed kernelspec, or "".
func (c *chooser) programOfKernel(name string, isStock bool) string {
	if name == "" {
		return ""
	}
	kernel, found := findKernel(name, c.lang, c.policy.WillWrite)
	switch {
	case !found && !isStock && name != "kern-"+c.lang.Name && c.lang.Environments != nil:
		c.warnf("the notebook's kernel %.60q is not installed. To choose the interpreter, give --%s.", name, c.lang.Name)
	case kernel.wrapper != "" && c.lang.Environments != nil:
		c.warnf("the notebook's kernel %.60q starts %s, which is not used. To choose the interpreter, give --%s.", name, kernel.wrapper, c.lang.Name)
	case len(kernel.otherFlags) > 0:
		c.warnf("a notebook cannot choose its sandbox, so these flags of its kernel %.60q apply only if you give them to run: %s.",
			name, strings.Join(kernel.otherFlags, ", "))
	}
	return kernel.program
}

func (c *chooser) useEnvironment(ctx context.Context, venv string) {
	program := filepath.Join(venv, "bin", c.lang.Name)
	switch {
	case c.isUsual(ctx, program):
	case isActivated():
		c.warnf("the active environment is used, and not %s. To use that, give --%s %s.", venv, c.lang.Name, program)
	case c.cfg.Setup != "":
		c.warnf("%s is not used: a cell may have made it, and the set-up has the network. If it is yours, give --%s %s.", venv, c.lang.Name, program)
	default:
		c.use(ctx, program, filepath.Dir(venv), venv)
	}
}

// useAsItIs serves a language whose interpreter brings no folder of the user's into a box.
func (c *chooser) useAsItIs(program, source string) {
	if _, err := os.Stat(program); err == nil {
		*c.cfg.Interpreter(c.cfg.Language) = program
	} else if program != "" {
		c.warnf("%s is not used: %v. To choose the interpreter, give --%s.", source, err, c.lang.Name)
	}
}

// use makes program the Python, and reports whether it could. source says what suggested it.
func (c *chooser) use(ctx context.Context, program, unvetted, source string) bool {
	if c.isUsual(ctx, program) {
		return true
	}
	found, _, err := c.policy.FindSuggestedPython(ctx, program, unvetted)
	if err != nil {
		c.warnf("%s is not used: %v. To choose the interpreter, give --%s.", source, err, c.lang.Name)
		return false
	}
	c.cfg.Found = found
	return true
}

// reachable lists the host's paths that cells are given, to read or to write.
func reachable(cfg *cellrunner.Config) []string {
	paths, allowed := []string{cfg.Workspace}, slices.Clone(cfg.Allow)
	for _, mount := range cfg.Mounts {
		paths = append(paths, mount.Source)
	}
	if cfg.GrantStore != nil {
		stored, _ := cfg.GrantStore.Load() // the sandbox reports the warnings
		for _, g := range stored {
			allowed = append(allowed, g.Grant)
		}
	}
	for _, text := range allowed {
		g, _ := grant.Parse(text) // the sandbox reports a bad one
		switch g.Kind {
		case grant.Read, grant.Write:
			paths = append(paths, g.Value)
		case grant.Project:
			root, _ := grant.FindProject(cmp.Or(cfg.GrantDir, cfg.Workspace))
			paths = append(paths, root.Dir)
		}
	}
	return paths
}

// usual returns the Python on PATH, or "".
func (c *chooser) usual(ctx context.Context) string {
	if found, err := c.policy.FindPython(ctx, ""); err == nil {
		return found.Path
	}
	return ""
}

func (c *chooser) isUsual(ctx context.Context, program string) bool {
	usual := c.usual(ctx)
	return hostpath.SameFile(program, usual) && hostpath.SameFile(filepath.Dir(program), filepath.Dir(usual))
}

// isActivated reports whether the user has activated an environment. conda activates its base by itself.
func isActivated() bool {
	return os.Getenv("VIRTUAL_ENV") != "" || os.Getenv("CONDA_PREFIX") != "" && os.Getenv("CONDA_DEFAULT_ENV") != "base"
}

// findEnvironment returns the nearest environment in dir or above it, up to the top of a repository.
func findEnvironment(dir string, lang *language.Language) string {
	for ; warmbox.CheckSource(dir) == nil; dir = filepath.Dir(dir) {
		for _, name := range lang.Environments {
			if venv := filepath.Join(dir, name); isEnvironment(venv) && !belongsToAnother(venv) {
				return venv
			}
		}
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			break
		}
	}
	return ""
}

func isEnvironment(dir string) bool {
	return slices.ContainsFunc([]string{"pyvenv.cfg", "conda-meta"}, func(sign string) bool {
		_, err := os.Stat(filepath.Join(dir, sign))
		return err == nil
	})
}

// belongsToAnother recognises what another user has left in a shared folder.
func belongsToAnother(path string) bool {
	var status syscall.Stat_t
	return syscall.Lstat(path, &status) != nil || status.Uid != 0 && int(status.Uid) != os.Geteuid()
}
