package runfiles

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/hostpath"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/kernelspec"
)

// installedKernel is what `run` reads from a kernelspec.
type installedKernel struct {
	// program is the absolute path of its interpreter, or "" if it names none.
	program string
	// wrapper is what it starts, if that is neither an interpreter nor kern-kernel.
	wrapper string
	// otherFlags are the names of the further flags that it gives kern-kernel.
	otherFlags []string
}

// findKernel looks for a kernelspec where Jupyter does, but not in the folders that cells are given.
// An environment there counts if the user has activated it.
func findKernel(name string, lang *language.Language, given []string) (installedKernel, bool) {
	active := []string{os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX")}
	for _, dir := range kernelDirs() {
		specs, _ := dir.List() // Jupyter too skips a folder that it cannot read
		for _, spec := range specs {
			file := filepath.Join(dir.Path(spec.Name), "kernel.json")
			if !strings.EqualFold(spec.Name, name) || len(spec.Argv) == 0 {
				continue
			}
			if !hostpath.PassesThrough(file, given...) || hostpath.PassesThrough(file, active...) {
				return readKernel(spec, lang), true
			}
		}
	}
	return installedKernel{}, false
}

func kernelDirs() []kernelspec.Dir {
	var dirs []kernelspec.Dir
	for _, data := range filepath.SplitList(os.Getenv("JUPYTER_PATH")) {
		dirs = append(dirs, kernelspec.Dir(filepath.Join(data, "kernels")))
	}
	self, _ := os.Executable() // without it, one folder less is searched
	for _, prefix := range []string{os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX"), filepath.Dir(filepath.Dir(self))} {
		dirs = append(dirs, kernelspec.PrefixDir(prefix))
	}
	if dir, err := kernelspec.UserDir(); err == nil {
		dirs = append(dirs, dir)
	}
	dirs = append(dirs, kernelspec.PrefixDir("/usr/local"), kernelspec.PrefixDir("/usr"))
	return slices.DeleteFunc(dirs, func(dir kernelspec.Dir) bool { return !filepath.IsAbs(string(dir)) })
}

func readKernel(spec kernelspec.Spec, lang *language.Language) (kernel installedKernel) {
	program := spec.Argv[0]
	if spec.Owner() != "" || filepath.Base(program) == "kern-kernel" {
		program, kernel.otherFlags = readFlags(spec.Argv[1:], "--"+lang.Name)
	} else if !strings.HasPrefix(filepath.Base(program), lang.Name) {
		return installedKernel{wrapper: program}
	}
	if program := hostpath.ExpandHome(program); filepath.IsAbs(program) {
		kernel.program = program
	}
	return kernel
}

// readFlags returns the value of one of kern-kernel's flags, and the names of those that describe the box.
func readFlags(args []string, wanted string) (value string, others []string) {
	for i, arg := range args {
		name, joined, isJoined := strings.Cut(arg, "=")
		switch {
		case name == wanted && isJoined:
			value = joined
		case name == wanted && i+1 < len(args):
			value = args[i+1]
		case strings.HasPrefix(name, "--") && name != "--language" && language.Named(name[2:]) == nil:
			others = append(others, name)
		}
	}
	return value, slices.Compact(others)
}
