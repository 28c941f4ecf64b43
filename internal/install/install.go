// Package install adds kern-kernel's kernelspecs to Jupyter's folders, and removes them.
package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/internal/hostpath"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/usage"
	"github.com/kern-kernel/kern-kernel/kernelspec"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// Request says which kernelspecs to write.
type Request struct {
	Dir kernelspec.Dir
	// Prefix is the environment that Dir belongs to, or "".
	Prefix string
	// Args are the flags that give a kernel the settings in Config.
	Config cellrunner.Config
	Args   []string
	// Name, if set, asks for one kernelspec with that name.
	Name *string
	// OneLanguage leaves out the languages other than that of Config.
	OneLanguage bool
}

// Run writes the kernelspecs, and tells out of each.
func Run(ctx context.Context, r Request, out io.Writer) error {
	in := installer{out: out, dir: r.Dir, cfg: r.Config, args: withoutFlag(r.Args, "--language")}
	if r.Config.Image == "" {
		if err := in.pinInterpreters(ctx, r.Prefix); err != nil {
			return err
		}
	}
	first := language.Named(r.Config.Language)
	if r.Name != nil {
		return in.install(ctx, first, *r.Name)
	}
	err := in.install(ctx, first, in.usualName(first))
	if err != nil || r.OneLanguage || r.Config.Untrusted || r.Config.Image != "" { // an image is made for one language
		return err
	}
	for _, other := range language.All() {
		if other == first {
			continue
		}
		if err := in.optional(in.usualName(other), in.install(ctx, other, in.usualName(other))); err != nil {
			return err
		}
	}
	return in.optional(in.usualName(language.Default())+untrustedSuffix, in.installUntrusted(ctx))
}

// optional takes the outcome of installing a kernelspec that the user did not ask for by name.
func (in *installer) optional(name string, err error) error {
	if errors.Is(err, cellrunner.ErrInvalid) || errors.As(err, new(*cellrunner.Fault)) {
		fmt.Fprintf(in.out, "Skipped %s: %v\n", name, err)
		return nil
	}
	return err
}

// installer writes kernelspecs whose args give the settings in cfg.
type installer struct {
	out  io.Writer
	dir  kernelspec.Dir
	cfg  cellrunner.Config
	args []string
}

// pinInterpreters names each interpreter by its full path. It prefers those of the environment that
// is being installed into, then those of our own. Only one that the user named has to exist.
func (in *installer) pinInterpreters(ctx context.Context, prefix string) error {
	for _, lang := range language.AllWarm() {
		preferred := OwnInterpreter(lang.Program)
		if path := filepath.Join(prefix, "bin", lang.Program); prefix != "" && isProgram(path) {
			preferred = path
		}
		name, flag := cellrunner.Language(lang.Name), "--"+lang.Name
		path := in.cfg.Interpreter(name)
		found, err := cellrunner.FindInterpreter(ctx, name, cmp.Or(*path, preferred), in.cfg.Workspace)
		if err == nil {
			*path, in.args = found.Path, append(withoutFlag(in.args, flag), flag, found.Path)
		} else if *path != "" {
			return &cellrunner.Fault{Type: cellrunner.FaultStartupFailed, Message: err.Error()}
		}
	}
	return nil
}

func (in *installer) install(ctx context.Context, lang *language.Language, name string) error {
	program, temporary, err := ownProgram()
	if err != nil {
		return err
	}
	spec, err := kernelspec.New(in.template(lang), program)
	if err != nil {
		return err
	}
	if err := spec.Rename(name); err != nil {
		return usage.Errorf("--name: %w", err)
	}
	spec.Metadata["debugger"], err = in.check(ctx, lang)
	if err != nil {
		return err
	}
	if slices.Contains(in.args, "--untrusted") { // which the template may have too
		spec.Argv = slices.DeleteFunc(spec.Argv, func(arg string) bool { return arg == "--untrusted" })
	}
	spec.Argv = append(spec.Argv, in.args...)
	if kern := in.kernToPin(program); kern != "" {
		spec.Env = map[string]string{"KERN_BIN": kern}
	}
	ownCopy := filepath.Join(in.dir.Path(spec.Name), "kern-kernel")
	if temporary {
		spec.Argv[0] = ownCopy
	}

	replaced, err := in.dir.Write(spec)
	switch {
	case errors.Is(err, kernelspec.ErrForeign):
		return fmt.Errorf("%w; choose another --name, or remove it with `jupyter kernelspec remove %s`", err, spec.Name)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; --user needs no rights", err)
	case err != nil:
		return err
	case temporary:
		if err := copyProgram(program, ownCopy); err != nil {
			return errors.Join(err, in.dir.Remove(spec.Name))
		}
	case program != ownCopy:
		_ = os.Remove(ownCopy) // of an earlier install, if any
	}

	verb, runs := "Installed", lang.Program
	if replaced {
		verb = "Replaced"
	}
	if lang.Warm() {
		runs = *in.cfg.Interpreter(cellrunner.Language(lang.Name))
	}
	runs = cmp.Or(in.cfg.Image, runs, lang.Program)
	fmt.Fprintf(in.out, "%s %s in %s\n  %q runs %s\n", verb, spec.Name, in.dir.Path(spec.Name), spec.DisplayName, runs)
	return nil
}

// check finds a bad setting now, at a terminal, instead of in a notebook. It starts no box.
func (in *installer) check(ctx context.Context, lang *language.Language) (canDebug bool, err error) {
	cfg := in.cfg
	cfg.Language, cfg.Setup, cfg.Prewarm = cellrunner.Language(lang.Name), "", 0
	// The project is that of each notebook, not of the current folder.
	cfg.Allow = slices.DeleteFunc(slices.Clone(cfg.Allow), func(text string) bool { return text == string(grant.Project) })
	sandbox, err := cellrunner.Open(ctx, cfg)
	if err != nil {
		return false, err
	}
	return sandbox.CanDebug(cfg.Language, in.cfg.Setup), sandbox.Close()
}

// kernToPin returns a kern that only this shell's environment leads to, or "".
func (in *installer) kernToPin(program string) string {
	if in.cfg.Engine == warmbox.EngineBuiltin {
		return ""
	}
	if kern := os.Getenv("KERN_BIN"); kern != "" {
		if found, err := exec.LookPath(kern); err == nil {
			kern = found
		}
		return hostpath.Absolute(kern)
	}
	neighbours := []string{program}
	for _, lang := range language.AllWarm() {
		neighbours = append(neighbours, *in.cfg.Interpreter(cellrunner.Language(lang.Name)))
	}
	for _, neighbour := range neighbours {
		if neighbour != "" && isProgram(filepath.Join(filepath.Dir(neighbour), "kern")) {
			return ""
		}
	}
	if kern, err := exec.LookPath("kern"); err == nil {
		return hostpath.Absolute(kern)
	}
	return ""
}

func isProgram(path string) bool {
	_, err := exec.LookPath(path)
	return err == nil
}

// withoutFlag removes a flag and its value from args, in which the two are separate items.
func withoutFlag(args []string, flag string) []string {
	for i := range len(args) - 1 {
		if args[i] == flag {
			return append(args[:i:i], args[i+2:]...)
		}
	}
	return args
}
