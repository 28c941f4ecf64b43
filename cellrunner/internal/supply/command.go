package supply

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner/internal/interp"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/shim"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

const (
	depsPath = warmbox.WorkspacePath + "/" + warmbox.DepsDir
	// shimPath is where a box sees the shims, and settingsPath the files of the user's index settings.
	shimPath     = "/.kern-kernel/shim"
	settingsPath = "/.kern-kernel/index"

	compileTimeout = 5 * time.Second
)

// command returns what a box runs to take one cell, or many, in a language.
func (s *Supply) command(l *language.Language) (warmbox.Command, error) {
	if !l.Warm() {
		command, err := s.programCommand(append([]string{l.Program}, l.Script.Args...)...)
		command.NoControl, command.NullStdin = false, true
		command.Spawns = l == language.WithShell().Shell.Holder
		return command, err
	}
	command, err := s.interpreterCommand(l)
	if err != nil {
		return command, err
	}
	dir, err := s.unpackShims()
	if err != nil {
		return command, err
	}
	mount := warmbox.Mount{Source: filepath.Join(dir, l.Name), Target: path.Join(shimPath, l.Name), ReadOnly: true}
	if l.Shim.CompileArgs != nil {
		s.compileShim.Do(func() { s.cacheBytecode(l, command, mount) })
	}
	command.Argv = append(command.Argv, l.Shim.Args(mount.Target, s.launcher.Memory())...)
	command.NullStdin = l.Shim.NullStdin
	present := []*language.Language{l}
	if s.opts.Commands { // a command finds what one in a fresh box does
		command.Spawns = true
		command.Interpreters, present = s.allInterpreters()
	}
	s.addInstallers(&command, dir, present...)
	err = s.addCellPackages(&command)
	return command, err
}

func (s *Supply) unpackShims() (string, error) {
	dir, err := shim.Unpack(s.opts.Policy.Image)
	if err != nil {
		return "", fmt.Errorf("writing the shim to the data folder: %w", err)
	}
	return dir, nil
}

// interpreterCommand returns a command that holds only a warm language's interpreter.
func (s *Supply) interpreterCommand(l *language.Language) (warmbox.Command, error) {
	if s.opts.Policy.Image != "" {
		return warmbox.Command{Argv: []string{cmp.Or(s.opts.Program(l), l.Program)}}, nil
	}
	interpreter, err := s.interpreters[l]()
	if err != nil {
		return warmbox.Command{}, err
	}
	return warmbox.Command{Argv: []string{interpreter.Path}, Interpreters: []*warmbox.Interpreter{interpreter}}, nil
}

// programCommand returns a command with no shim, which finds whichever interpreters the host has, and
// what the set-up installed for them.
func (s *Supply) programCommand(argv ...string) (warmbox.Command, error) {
	command, err := s.commandWithInterpreters(argv)
	command.Env = append(command.Env, programEnv()...)
	err = cmp.Or(err, s.addCellPackages(&command))
	return command, err
}

// commandWithInterpreters returns a command with the host's interpreters and their installers.
func (s *Supply) commandWithInterpreters(argv []string) (warmbox.Command, error) {
	command := warmbox.Command{Argv: argv, NoControl: true, Env: []string{"PYTHONUNBUFFERED=1"}}
	var present []*language.Language
	command.Interpreters, present = s.allInterpreters()
	dir, err := s.unpackShims()
	s.addInstallers(&command, dir, present...)
	return command, err
}

// allInterpreters returns those that the host has, and their languages.
func (s *Supply) allInterpreters() (all []*warmbox.Interpreter, present []*language.Language) {
	for _, l := range language.AllWarm() {
		if found, err := s.interpreterCommand(l); err == nil {
			all, present = append(all, found.Interpreters...), append(present, l)
		}
	}
	return all, present
}

// programEnv does for a Python that is started as a program what the shim does for itself.
func programEnv() []string {
	return []string{"PYTHONUNBUFFERED=1", "PYTHONPATH=" + childSite + ":" + depsPath}
}

// cacheBytecode compiles a shim, once for each interpreter: cells see it read-only, so it would be
// compiled again at every start. Every workspace's boxes run the result, so the box that writes it has
// nothing that a cell can write: no workspace, no variable of the user's, and no environment.
func (s *Supply) cacheBytecode(l *language.Language, command warmbox.Command, mount warmbox.Mount) {
	program, version := s.interpreterOf(l)
	if len(command.Interpreters) > 0 {
		base := command.Interpreters[0].Installation()
		if base == nil {
			return
		}
		program, command.Interpreters = base.Path, []*warmbox.Interpreter{base}
	}
	name := sha256.Sum256(fmt.Appendln(nil, program, version))
	marker := filepath.Join(filepath.Dir(mount.Source), fmt.Sprintf("compiled-%x", name[:8]))
	if _, err := os.Stat(marker); err == nil {
		return
	}
	mount.ReadOnly = false
	command.Argv = append([]string{program}, l.Shim.CompileArgs(mount.Target)...)
	command.Mounts, command.NoControl, command.Bare = []warmbox.Mount{mount}, true, true
	s.work.Go(func() {
		box, err := s.launcher.Start(s.life, command)
		if err != nil {
			return // the cell's own box reports why
		}
		opts := s.interpOptions()
		opts.Life = context.Background() // Close waits for this, or a short command would never get the benefit
		compiler, err := interp.Start(s.life, box, opts)
		if err != nil {
			return
		}
		compiler.Do(context.Background(), &interp.Request{Message: &interp.Code{}, Timeout: compileTimeout})
		if end := compiler.Wait(); end.Cause == interp.Exited && end.ExitCode == 0 {
			_ = os.WriteFile(marker, nil, 0o600) // without it, the next start compiles again
		}
	})
}

// interpreterOf returns a language's interpreter, and its version if that is known without starting a box.
func (s *Supply) interpreterOf(l *language.Language) (program, version string) {
	if !l.Warm() {
		return l.Program, ""
	}
	command, err := s.interpreterCommand(l)
	if err != nil {
		return "", ""
	}
	if len(command.Interpreters) > 0 {
		version = command.Interpreters[0].Version
	}
	return command.Argv[0], version
}
