package cellrunner

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/kern-kernel/kern-kernel/shim"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

const (
	depsPath = warmbox.WorkspacePath + "/" + warmbox.DepsDir
	// shimPath is where a box sees the shims.
	shimPath = "/.kern-kernel"

	pythonBoot = "import sys; sys.path[0] = '" + shimPath + "/python'; import _kern_shim; _kern_shim.main()"
	// bashBoot reads the code from the control socket. So the box can start before the code is known,
	// and the code is neither seen by ps nor bound by the limit on one argument.
	bashBoot = `IFS= read -rd '' -u3 BASH_EXECUTION_STRING; exec 3<&-; eval "$BASH_EXECUTION_STRING"`
)

// pipEnv makes pip install into .deps, since the interpreter's own folders are read-only.
func pipEnv() []string {
	return []string{"PIP_TARGET=" + depsPath, "PIP_ROOT_USER_ACTION=ignore", "PIP_DISABLE_PIP_VERSION_CHECK=1"}
}

// depsPrograms returns where the set-up's packages put their commands.
func depsPrograms() []string { return []string{depsPath + "/bin", depsPath + "/node_modules/.bin"} }

// command returns what a box runs to take one cell, or many, in a language.
func (sb *Sandbox) command(language Language) (warmbox.Command, error) {
	if language == Bash {
		command := sb.programCommand("bash", "-c", bashBoot)
		command.NoControl, command.NullStdin = false, true
		return command, nil
	}
	command, err := sb.interpreterCommand(language)
	if err != nil {
		return command, err
	}
	dir, err := shim.Unpack(sb.cfg.Image)
	if err != nil {
		return command, fmt.Errorf("writing the shim to the cache: %w", err)
	}
	mount := warmbox.Mount{Source: filepath.Join(dir, string(language)), Target: path.Join(shimPath, string(language)), ReadOnly: true}
	command.Env, command.Path, command.Mounts = pipEnv(), depsPrograms(), []warmbox.Mount{mount}
	if language == Python {
		sb.compileShim.Do(func() { sb.cacheBytecode(command, mount) })
		command.Argv = append(command.Argv, "-u", "-c", pythonBoot) // -u also unbuffers the printf of C code
		return command, nil
	}
	command.NullStdin = true
	command.Argv = slices.Concat(command.Argv, sb.nodeHeapFlags(), shim.NodeFlags(), []string{mount.Target + "/main.js"})
	return command, nil
}

// nodeHeapFlags fits V8's heap to the box. V8 collects harder as its old space nears its size, so
// garbage stays under the limit. The young space and Node's own memory come on top, so a cell that
// keeps too much is seen by the host first: an abort by V8 could not be told from a cell's own.
func (sb *Sandbox) nodeHeapFlags() []string {
	mib := sb.launcher.Memory() >> 20
	return []string{fmt.Sprintf("--max-old-space-size=%d", mib), fmt.Sprintf("--max-semi-space-size=%d", min(max(mib/32, 2), 32))}
}

// interpreterCommand returns a command that holds only the language's interpreter.
func (sb *Sandbox) interpreterCommand(language Language) (warmbox.Command, error) {
	if sb.cfg.Image != "" {
		if language == Python {
			return warmbox.Command{Argv: []string{cmp.Or(sb.cfg.Python, "python3")}}, nil
		}
		return warmbox.Command{Argv: []string{cmp.Or(sb.cfg.Node, "node")}}, nil
	}
	interpreter, err := sb.interpreters[language]()
	if err != nil {
		return warmbox.Command{}, err
	}
	return warmbox.Command{Argv: []string{interpreter.Path}, Interpreters: []*warmbox.Interpreter{interpreter}}, nil
}

// programCommand returns a command with no shim, which finds whichever interpreters the host has, and
// what the set-up installed for them.
func (sb *Sandbox) programCommand(argv ...string) warmbox.Command {
	command := warmbox.Command{
		Argv: argv, NoControl: true, Path: depsPrograms(),
		Env: append(pipEnv(), "PYTHONPATH="+depsPath, "PYTHONUNBUFFERED=1", "NODE_PATH="+depsPath+"/node_modules"),
	}
	for _, language := range []Language{Python, Node} {
		if found, err := sb.interpreterCommand(language); err == nil {
			command.Interpreters = append(command.Interpreters, found.Interpreters...)
		}
	}
	return command
}

// cacheBytecode compiles the Python shim, once for each interpreter: cells see it read-only, so Python
// would compile it again at every start. The box that may write it runs no user code.
func (sb *Sandbox) cacheBytecode(python warmbox.Command, mount warmbox.Mount) {
	_, version := sb.describe(Python)
	name := sha256.Sum256(fmt.Appendln(nil, python.Argv[0], version))
	marker := filepath.Join(filepath.Dir(mount.Source), fmt.Sprintf("compiled-%x", name[:8]))
	if _, err := os.Stat(marker); err == nil {
		return
	}
	mount.ReadOnly = false
	command := warmbox.Command{
		Argv:         []string{python.Argv[0], "-I", "-S", "-m", "compileall", "-q", mount.Target},
		Interpreters: python.Interpreters, Mounts: []warmbox.Mount{mount}, NoControl: true,
	}
	sb.work.Go(func() {
		box, err := sb.launcher.Start(sb.ctx, command)
		if err != nil {
			return // the cell's own box reports why
		}
		defer releaseBox(box)
		select { // Close waits for this, or a short command would never get the benefit
		case <-box.Main().Done():
			if box.Main().Exit().Code == 0 {
				_ = os.WriteFile(marker, nil, 0o600) // without it, the next start compiles again
			}
		case <-time.After(5 * time.Second):
		}
	})
}

// describe returns a language's interpreter, and its version if that is known without starting a box.
func (sb *Sandbox) describe(language Language) (program, version string) {
	if language == Bash {
		return "bash", ""
	}
	command, err := sb.interpreterCommand(language)
	if err != nil {
		return "", ""
	}
	if len(command.Interpreters) > 0 {
		version = command.Interpreters[0].Version
	}
	return command.Argv[0], version
}
