package main

import (
	"github.com/spf13/cobra"

	"github.com/kern-kernel/kern-kernel/internal/hostpath"
	"github.com/kern-kernel/kern-kernel/internal/install"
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
		prefix = hostpath.Absolute(p.prefix)
	case p.sysPrefix:
		prefix = install.Environment()
		if prefix == "" {
			return "", "", usagef("--sys-prefix found no Python environment; activate one, or use --prefix DIR")
		}
	default:
		dir, err = kernelspec.UserDir()
		return dir, "", err
	}
	return kernelspec.PrefixDir(prefix), prefix, nil
}
