package supply

import (
	"debug/elf"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/hostpath"
	"github.com/kern-kernel/kern-kernel/internal/installenv"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

const (
	// childSite holds the module that each Python in a box runs first. It hands pip over to the installer.
	childSite = shimPath + "/python/_kern_shim/childsite"
	// toolsPath is where the set-up box sees the user's uv.
	toolsPath = "/.kern-kernel/tools"
)

// addInstallers mounts the shims from dir, and puts first on PATH the commands that stand in for the
// user's installers. languages are those whose interpreters the box has.
func (s *Supply) addInstallers(command *warmbox.Command, dir string, languages ...*language.Language) {
	command.Mounts = append(command.Mounts, warmbox.Mount{Source: dir, Target: shimPath, ReadOnly: true})
	command.Env = append(command.Env, "KERN_KERNEL_DEPS="+depsPath, "PIP_ROOT_USER_ACTION=ignore", "PIP_DISABLE_PIP_VERSION_CHECK=1")
	for _, l := range language.AllWarm() {
		beside := "/usr/bin"
		isPresent := slices.Contains(languages, l)
		if isPresent {
			program, _ := s.interpreterOf(l)
			beside = filepath.Dir(program)
			command.Env = append(command.Env, "_KERN_"+strings.ToUpper(l.Name)+"="+program)
		}
		for i, name := range l.Installers {
			if isPresent && i == 0 || findProgram(name) != "" || findProgram(filepath.Join(beside, name)) != "" {
				command.Path = append(command.Path, path.Join(shimPath, "commands", name))
			}
		}
	}
}

// findProgram returns the path of a program of the host's, or "".
func findProgram(name string) string {
	if program, err := exec.LookPath(name); err == nil {
		return program
	}
	return ""
}

// addCellPackages gives a box that runs cells what is in .deps, and the way to add to it. If it has a
// network, it also gets the user's index and certificates, but no credentials.
func (s *Supply) addCellPackages(command *warmbox.Command) error {
	command.Path = append(command.Path, depsPath+"/bin", depsPath+"/node_modules/.bin")
	command.Env = append(command.Env, "NODE_PATH="+depsPath+"/node_modules")
	if s.opts.Policy.OwnWorkspace {
		command.Env = append(command.Env, "GIT_CONFIG_SYSTEM="+shimPath+"/git/config")
	}
	if s.hasNetwork() {
		settings, _ := installenv.ReadPublic(settingsPath, s.writable())
		addSettings(command, settings)
	}
	return s.addInstallSocket(command)
}

func addSettings(command *warmbox.Command, settings installenv.Settings) {
	command.Env = append(command.Env, settings.Env...)
	for target, source := range settings.Files {
		command.Mounts = append(command.Mounts, warmbox.Mount{Source: source, Target: target, ReadOnly: true})
	}
}

// addUV lets the set-up run `uv pip`. The user's uv is mostly in the home folder, which no box sees.
// Where there is none, pip does the work.
func (s *Supply) addUV(command *warmbox.Command) {
	command.Path = append(command.Path, path.Join(shimPath, "commands", "uv"))
	program := findProgram("uv")
	if program == "" || s.opts.Policy.Image != "" || hostpath.PassesThrough(program, s.writable()...) {
		return
	}
	if binary, err := elf.Open(program); err == nil { // a version manager's script would not work in a box
		binary.Close()
		command.Mounts = append(command.Mounts, warmbox.Mount{Source: program, Target: toolsPath + "/uv", ReadOnly: true})
		command.Path = append(command.Path, toolsPath)
	}
}

func (s *Supply) hasNetwork() bool {
	return s.opts.Policy.Network || len(s.opts.Policy.EgressAllow) > 0
}

// writable lists the host's folders that cells can change now.
func (s *Supply) writable() []string {
	if s.launcher == nil { // during Open
		return s.opts.Policy.WillWrite
	}
	return s.launcher.Writable()
}

// writableInBox lists the other names that those folders have in a box.
func (s *Supply) writableInBox() []string {
	names := []string{warmbox.WorkspacePath}
	for _, m := range s.opts.Policy.Mounts {
		if !m.ReadOnly || hostpath.PassesThrough(m.Source, s.writable()...) {
			names = append(names, m.Target)
		}
	}
	return names
}
