package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kern-kernel/kern-kernel/kernelspec"
)

func init() { register(newUninstallCommand) }

func newUninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall [--user | --sys-prefix | --prefix DIR] [--name NAME]",
		Short: "Remove the kernels from Jupyter",
		Long: `Remove the kernelspecs that install wrote: by default all of them, from this user's Jupyter folder
and the current Python environment. Workspaces, and other programs' kernelspecs, are never touched.`,
		Example: `  kern-kernel uninstall
  kern-kernel uninstall --name big
  kern-kernel uninstall --prefix /usr/local`,
		Args: cobra.NoArgs,
	}
	place := addPlaceFlags(cmd)
	name := cmd.Flags().String("name", "", "remove only the kernelspec with this `NAME`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("name") && *name == "" {
			return usagef("--name is empty; leave it out to remove all")
		}
		dir, prefix, err := place.dir(cmd)
		if err != nil {
			return err
		}
		dirs := []kernelspec.Dir{dir}
		if prefix == "" && !place.user {
			if prefix = currentEnvironment(); prefix == "" {
				prefix = pythonPrefix()
			}
			if other := kernelspec.PrefixDir(prefix); prefix != "" && other != dir {
				dirs = append(dirs, other)
			}
		}
		found, places := 0, []string{}
		for _, dir := range dirs {
			n, err := removeSpecs(cmd.OutOrStdout(), dir, *name)
			if err != nil {
				return err
			}
			found, places = found+n, append(places, string(dir))
		}
		if where := strings.Join(places, " or "); found == 0 && *name != "" {
			return fmt.Errorf("no kernelspec called %q is in %s", *name, where)
		} else if found == 0 {
			fmt.Fprintln(cmd.OutOrStdout(), "Nothing to remove in", where)
		}
		return nil
	}
	return cmd
}

// removeSpecs removes the kernelspec called name, or all of ours for "", and returns how many it found.
func removeSpecs(out io.Writer, dir kernelspec.Dir, name string) (found int, err error) {
	specs, err := dir.List()
	if err != nil {
		return 0, err
	}
	for _, spec := range specs {
		if name == "" && spec.Owner() == "" || name != "" && !strings.EqualFold(spec.Name, name) {
			continue
		}
		found++
		if spec.Owner() == kernelspec.OwnerWheel && name == "" {
			fmt.Fprintf(out, "Kept %s, which pip installed; `pip uninstall kern-kernel` removes it\n", dir.Path(spec.Name))
			continue
		}
		if err := dir.Remove(spec.Name); err != nil {
			return found, err
		}
		fmt.Fprintln(out, "Removed", dir.Path(spec.Name))
	}
	return found, nil
}
