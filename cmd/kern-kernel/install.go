package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/atomicfile"
	"github.com/kern-kernel/kern-kernel/kernelspec"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

func init() { register(newInstallCommand) }

func newInstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install [--user | --sys-prefix | --prefix DIR] [--name NAME] [flags]",
		Short: "Add the kernels to Jupyter and VS Code",
		Long: `Write the kernelspec kern-python, and kern-node if Node is found. With --name or --language, write
just one. The box flags are checked now, and apply whenever the kernel starts.

The kernels keep the Python, Node and kern that are found now, whatever Jupyter's PATH is later.
Installing again replaces them. A kernelspec that another program wrote is never replaced.`,
		Example: `  kern-kernel install
  kern-kernel install --sys-prefix
  kern-kernel install --name big --memory 16g --timeout 1h
  kern-kernel install --name project --python .venv/bin/python`,
		Args: cobra.NoArgs,
	}
	place := addPlaceFlags(cmd)
	name := cmd.Flags().String("name", "", "write one kernelspec with this `NAME`, for --language")
	flags := addBoxFlags(cmd, notebookDefaults)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dir, prefix, err := place.dir(cmd)
		if err != nil {
			return err
		}
		cfg, err := flags.config()
		if err != nil {
			return err
		}
		in := installer{cmd: cmd, dir: dir, cfg: cfg, args: withoutFlag(flags.args(), "--language")}
		if cfg.Image == "" {
			if err := in.pinInterpreters(cmd.Context(), prefix); err != nil {
				return err
			}
		}
		if cmd.Flags().Changed("name") {
			return in.install(cfg.Language, *name)
		}
		if err := in.install(cfg.Language, "kern-"+string(cfg.Language)); err != nil || flags.given("language") {
			return err
		}
		if cfg.Image != "" {
			return nil // an image is made for one language
		}
		err = in.install(cellrunner.Node, "kern-node")
		if errors.Is(err, cellrunner.ErrInvalid) || errors.As(err, new(*cellrunner.Fault)) {
			fmt.Fprintln(cmd.OutOrStdout(), "Skipped kern-node:", err)
			return nil
		}
		return err
	}
	return cmd
}

// installer writes kernelspecs whose args give the settings in cfg.
type installer struct {
	cmd  *cobra.Command
	dir  kernelspec.Dir
	cfg  cellrunner.Config
	args []string
}

// pinInterpreters names each interpreter by its full path. It prefers those of the environment that
// is being installed into, then those of our own. Only one that the user named has to exist.
func (in *installer) pinInterpreters(ctx context.Context, prefix string) error {
	for _, it := range []struct {
		flag, program string
		path          *string
		find          func(ctx context.Context, path, workspace string) (*warmbox.Interpreter, error)
	}{
		{"--python", "python3", &in.cfg.Python, warmbox.FindPython},
		{"--node", "node", &in.cfg.Node, warmbox.FindNode},
	} {
		preferred := ownInterpreter(it.program)
		if path := filepath.Join(prefix, "bin", it.program); prefix != "" && isProgram(path) {
			preferred = path
		}
		found, err := it.find(ctx, cmp.Or(*it.path, preferred), in.cfg.Workspace)
		if err == nil {
			*it.path, in.args = found.Path, append(withoutFlag(in.args, it.flag), it.flag, found.Path)
		} else if *it.path != "" {
			return &cellrunner.Fault{Type: cellrunner.FaultStartupFailed, Message: err.Error()}
		}
	}
	return nil
}

func (in *installer) install(language cellrunner.Language, name string) error {
	program, temporary, err := ownProgram()
	if err != nil {
		return err
	}
	spec, err := kernelspec.New(string(language), program)
	if err != nil {
		return err
	}
	if err := spec.Rename(name); err != nil {
		return usagef("--name: %w", err)
	}
	if err := in.check(language); err != nil {
		return err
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

	verb, runs := "Installed", in.cfg.Image
	if replaced {
		verb = "Replaced"
	}
	if runs == "" {
		runs = cmp.Or(map[cellrunner.Language]string{cellrunner.Python: in.cfg.Python, cellrunner.Node: in.cfg.Node}[language], "bash")
	}
	fmt.Fprintf(in.cmd.OutOrStdout(), "%s %s in %s\n  %q runs %s\n", verb, spec.Name, in.dir.Path(spec.Name), spec.DisplayName, runs)
	return nil
}

// check finds a bad setting now, at a terminal, instead of in a notebook. It starts no box.
func (in *installer) check(language cellrunner.Language) error {
	cfg := in.cfg
	cfg.Language, cfg.Setup, cfg.Prewarm = language, "", 0
	sandbox, err := cellrunner.Open(in.cmd.Context(), cfg)
	if err != nil {
		return err
	}
	return sandbox.Close()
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
		return absolute(kern)
	}
	for _, neighbour := range []string{program, in.cfg.Python, in.cfg.Node} {
		if neighbour != "" && isProgram(filepath.Join(filepath.Dir(neighbour), "kern")) {
			return ""
		}
	}
	if kern, err := exec.LookPath("kern"); err == nil {
		return absolute(kern)
	}
	return ""
}

func isProgram(path string) bool {
	_, err := exec.LookPath(path)
	return err == nil
}

// withoutFlag removes a flag and its value from the result of boxFlags.args.
func withoutFlag(args []string, flag string) []string {
	for i := range len(args) - 1 {
		if args[i] == flag {
			return append(args[:i:i], args[i+2:]...)
		}
	}
	return args
}

// ownProgram returns this program's path, and whether it is one that `go run` will delete. A link
// that started it is kept, since an upgrade may move what the link points to.
func ownProgram() (path string, temporary bool, err error) {
	if path, err = os.Executable(); err != nil {
		return "", false, err
	}
	// Go runs programs from go-build123/b001/exe, or from a folder HASH-d of its cache.
	folder := filepath.Base(filepath.Dir(path))
	if folder == "exe" && strings.Contains(path, "/go-build") || len(folder) == 66 && strings.HasSuffix(folder, "-d") {
		return path, true, nil
	}
	if link, err := exec.LookPath(os.Args[0]); err == nil {
		if target, _ := filepath.EvalSymlinks(absolute(link)); target == path {
			path = absolute(link)
		}
	}
	return path, false, nil
}

// copyProgram replaces dst by renaming, since a kernel may be running it.
func copyProgram(src, dst string) error {
	content, err := os.ReadFile(src)
	if err != nil {
		return err
	}
	return atomicfile.Write(dst, content, 0o755)
}
