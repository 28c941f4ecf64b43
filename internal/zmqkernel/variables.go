package zmqkernel

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/hostpath"
	"github.com/kern-kernel/kern-kernel/kernelspec"
)

// launcherVariables returns the variables that Jupyter set for this kernel's code: the notebook's name,
// and the `env` of the kernelspec called name, which may be empty. A kernelspec in one of the writable
// folders could name any variable of the host's, so it counts only if Jupyter itself is installed with it.
func launcherVariables(name string, writable []string) []string {
	var env []string
	if notebook := os.Getenv("JPY_SESSION_NAME"); notebook != "" {
		env = append(env, "JPY_SESSION_NAME="+notebook)
	}
	for _, dir := range kernelspecDirs() {
		specs, _ := dir.List() // Jupyter cannot have read it either
		for _, spec := range specs {
			if startedThisProcess(spec, name) && !isCells(dir, spec, writable) {
				return append(env, variablesOf(spec)...)
			}
		}
	}
	return env
}

func isCells(dir kernelspec.Dir, spec kernelspec.Spec, writable []string) bool {
	return hostpath.PassesThrough(filepath.Join(dir.Path(spec.Name), "kernel.json"), writable...) &&
		dir != kernelspec.PrefixDir(filepath.Dir(filepath.Dir(launcherPython())))
}

// kernelspecDirs lists the folders that Jupyter may have found the kernelspec in.
func kernelspecDirs() []kernelspec.Dir {
	var dirs []kernelspec.Dir
	for _, data := range filepath.SplitList(os.Getenv("JUPYTER_PATH")) {
		if filepath.IsAbs(data) {
			dirs = append(dirs, kernelspec.Dir(filepath.Join(data, "kernels")))
		}
	}
	if user, err := kernelspec.UserDir(); err == nil {
		dirs = append(dirs, user)
	}
	self, _ := os.Executable()
	for _, program := range []string{launcherPython(), self, "/usr/local/bin/python", "/usr/bin/python"} {
		if filepath.IsAbs(program) && filepath.Base(filepath.Dir(program)) == "bin" {
			dirs = append(dirs, kernelspec.PrefixDir(filepath.Dir(filepath.Dir(program))))
		}
	}
	return dirs
}

// launcherPython returns the Python that started this process, with its links unresolved, or "".
func launcherPython() string {
	commandLine, _ := os.ReadFile("/proc/" + strconv.Itoa(os.Getppid()) + "/cmdline")
	program, _, _ := strings.Cut(string(commandLine), "\x00")
	if !strings.HasPrefix(filepath.Base(program), "python") {
		return ""
	}
	path, _ := exec.LookPath(program)
	return path
}

// startedThisProcess reports whether the name, the arguments and the variables of this process fit spec.
// A value such as "${TOKEN}" fits anything, so it counts only where the launcher gave the name.
func startedThisProcess(spec kernelspec.Spec, name string) bool {
	at := slices.Index(spec.Argv, "kernel") // a wrapper may come before this program
	if at < 0 || name != "" && !strings.EqualFold(name, spec.Name) {
		return false
	}
	for _, arg := range spec.Argv[at:] {
		// The values of --env have been blanked by now.
		if !slices.Contains(os.Args, arg) && !strings.ContainsAny(arg, "{=") {
			return false
		}
	}
	for variable, value := range spec.Env {
		actual, isSet := os.LookupEnv(variable)
		if !isSet || actual != value && (name == "" || !strings.Contains(value, "$")) {
			return false
		}
	}
	return name != "" || len(spec.Env) > 0
}

// variablesOf returns spec's variables as Jupyter expanded them, but for kern-kernel's own settings.
func variablesOf(spec kernelspec.Spec) []string {
	const nameCharacters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789"
	var env []string
	for _, name := range slices.Sorted(maps.Keys(spec.Env)) {
		isName := name != "" && strings.Trim(name, nameCharacters) == "" && name[0] > '9'
		if isName && name != "KERN_BIN" && name != "KERN_CONFIG" && !strings.HasPrefix(name, "KERN_KERNEL_") {
			env = append(env, name+"="+os.Getenv(name))
		}
	}
	return env
}
