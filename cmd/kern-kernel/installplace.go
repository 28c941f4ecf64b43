package main

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kern-kernel/kern-kernel/kernelspec"
)

// placeFlags choose a folder of kernelspecs, as they do for Jupyter's own commands.
type placeFlags struct {
	user, sysPrefix bool
	prefix          string
}

func addPlaceFlags(cmd *cobra.Command) *placeFlags {
	var p placeFlags
	cmd.Flags().BoolVar(&p.user, "user", false, "this user's Jupyter folder")
	cmd.Flags().BoolVar(&p.sysPrefix, "sys-prefix", false, "the current Python environment")
	cmd.Flags().StringVar(&p.prefix, "prefix", "", "`DIR`/share/jupyter; /usr/local serves every user")
	_ = cmd.MarkFlagDirname("prefix") // the flag exists
	return &p
}

// dir returns the chosen folder, by default the user's, and its prefix if it has one.
func (p *placeFlags) dir(cmd *cobra.Command) (dir kernelspec.Dir, prefix string, err error) {
	switch hasPrefix := cmd.Flags().Changed("prefix"); {
	case p.user && p.sysPrefix, hasPrefix && (p.user || p.sysPrefix):
		return "", "", usagef("give only one of --user, --sys-prefix and --prefix")
	case hasPrefix && p.prefix == "":
		return "", "", usagef("--prefix is empty; give a folder")
	case hasPrefix:
		prefix = absolute(p.prefix)
	case p.sysPrefix:
		if prefix = cmp.Or(currentEnvironment(), pythonPrefix()); prefix == "" {
			return "", "", usagef("--sys-prefix found no Python environment; activate one, or use --prefix DIR")
		}
	default:
		dir, err = kernelspec.UserDir()
		return dir, "", err
	}
	return kernelspec.PrefixDir(prefix), prefix, nil
}

// currentEnvironment returns the Python environment that holds this program, or the active one, or "".
func currentEnvironment() string {
	if self, err := os.Executable(); err == nil {
		prefix := filepath.Dir(filepath.Dir(self))
		for _, sign := range []string{"pyvenv.cfg", "conda-meta"} {
			if _, err := os.Stat(filepath.Join(prefix, sign)); err == nil {
				return prefix
			}
		}
	}
	return cmp.Or(os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX"))
}

// pythonPrefix returns sys.prefix of the Python on PATH, or "".
func pythonPrefix() string {
	out, _ := exec.Command("python3", "-I", "-c", "import sys; print(sys.prefix)").Output()
	return strings.TrimSpace(string(out))
}
